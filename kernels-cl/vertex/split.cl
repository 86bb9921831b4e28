#define SPLIT_MIN_NDOF 4
#define SPLIT_NDOF_LIMIT 512
#define SPLIT_MIN_CHI2_PER_NDOF 9.0f
#define SPLIT_MIN_SEPARATION 4.0f
#define SPLIT_MAX_ROUNDS 20

// The means of a vertex's two sides, as offsets from it.
typedef struct {
    float lower;
    float upper;
    int upper_vertex; // NO_VERTEX unless it splits
} Sides;

// Each comparison is written so that a NaN takes the same branch as in the twin.
INLINE bool is_upper(const float offset, const Sides sides)
{
    return !(fabs(offset - sides.lower) < fabs(offset - sides.upper));
}

// Two-means along z. The twin stops when no track has changed sides. This stops a round later, when
// the means come out the same again, and so needs no memory of the tracks' sides.
INLINE Sides find_two_sides(__global const Term *list, const uint size, const int vertex)
{
    Sides sides = {0.0f, 0.0f, NO_VERTEX};
    Sums lower, upper;
    bool moved = true;
    #pragma unroll 1
    for (int round = 0; moved && round < SPLIT_MAX_ROUNDS; round++) {
        const Sums nothing = {{0.0f, 0.0f}, 0};
        lower = upper = nothing;
        FOR_EACH_PLACE(place, size) {
            const Term term = term_at(list, size, place);
            const bool side = round == 0 ? !(term.offset < 0.0f) : is_upper(term.offset, sides);
            lower = add_if(lower, term, (term.vertex == vertex) & !side);
            upper = add_if(upper, term, (term.vertex == vertex) & side);
        }
        const Sides next = {lower.of[1] / lower.of[0], upper.of[1] / upper.of[0], NO_VERTEX};
        moved = round == 0 || next.lower != sides.lower || next.upper != sides.upper;
        sides = next;
    }
    const float gap = sides.lower - sides.upper;
    const bool is_one = lower.of[0] == 0.0f || upper.of[0] == 0.0f
                     || gap * gap / (1.0f / lower.of[0] + 1.0f / upper.of[0]) < SPLIT_MIN_SEPARATION;
    sides.upper_vertex = is_one ? NO_VERTEX : vertex;
    return sides;
}

// Finds the badly fitting vertices that are really two, and moves the upper side of each to a new
// one, numbered after the old ones.
//
// Launch:  one group per event.
// Writes:  new_label by track; spread lists of the new vertices. Both halves keep the whole list.
// Scratch: terms by track; sides by vertex.
__kernel void ROOM_FOR(1024) vertex_split(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global Term *terms, __global const float *restrict z,
    __global const float *restrict variance, __global const float *restrict vertex_z,
    __global const float *restrict chi2, __global const int *restrict ndof, __global Sides *sides,
    __global int *restrict new_label, __global uint *restrict spread_first,
    __global uint *restrict spread_size, __global uint *restrict counts)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);
    const uint old_count = vertices.end - vertices.first;

    FOR_EACH_MEMBER(place, track, tracks, members) {
        const int number = label[track];
        const float offset = number == NO_VERTEX ? 0.0f : z[track] - vertex_z[vertices.first + number];
        const float weight = 1.0f / variance[track];
        const Term term = {{weight, offset * weight}, offset, number};
        terms[place] = term;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    const Range share = my_share(old_count);
    uint my_splits = 0;
    for (uint number = share.first; number < share.end; number++) {
        const uint vertex = vertices.first + number;
        Sides found = {0.0f, 0.0f, NO_VERTEX};
        if (ndof[vertex] >= SPLIT_MIN_NDOF && ndof[vertex] < SPLIT_NDOF_LIMIT
            && !(chi2[vertex] < SPLIT_MIN_CHI2_PER_NDOF * (float)ndof[vertex]))
            found = find_two_sides(terms + tracks.first + first[vertex], size[vertex], number);
        sides[vertex] = found;
        my_splits += found.upper_vertex != NO_VERTEX;
    }

    const PrefixSum splits = group_prefix_sum(my_splits, &scratch);
    store_count(slice, old_count + splits.total, counts);
    uint next_number = old_count + splits.before;
    for (uint number = share.first; number < share.end; number++) {
        const uint vertex = vertices.first + number;
        spread_first[tracks.first + number] = first[vertex];
        spread_size[tracks.first + number] = size[vertex];
        if (sides[vertex].upper_vertex != NO_VERTEX) {
            spread_first[tracks.first + next_number] = first[vertex];
            spread_size[tracks.first + next_number] = size[vertex];
            sides[vertex].upper_vertex = next_number++;
        }
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_ROW(track, tracks) {
        int number = label[track];
        if (number != NO_VERTEX) {
            const Sides own = sides[vertices.first + number];
            const float offset = z[track] - vertex_z[vertices.first + number];
            number = own.upper_vertex != NO_VERTEX && is_upper(offset, own) ? own.upper_vertex : number;
        }
        new_label[track] = number;
    }
}
