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

INLINE bool may_split(const float chi2, const int ndof)
{
    return ndof >= SPLIT_MIN_NDOF && ndof < SPLIT_NDOF_LIMIT && !(chi2 < SPLIT_MIN_CHI2_PER_NDOF * (float)ndof);
}

// Two-means along z. The twin stops when no track has changed sides. This stops a round later, when
// the means come out the same again, and so needs no memory of the tracks' sides.
typedef struct {
    Sides sides;
    float weights[2];
    int rounds;
    int goes_on;
} TwoMeans;

INLINE TwoMeans start_two_means(const bool goes_on)
{
    const TwoMeans means = {{0.0f, 0.0f, NO_VERTEX}, {0.0f, 0.0f}, 0, goes_on};
    return means;
}

INLINE bool is_upper_now(const float offset, const TwoMeans means)
{
    // A branch here would keep the loads of the next terms waiting.
    const bool is_first = means.rounds == 0;
    return (is_first & !(offset < 0.0f)) | (!is_first & is_upper(offset, means.sides));
}

// Each side has the sum of its weights, and then that of its weighted offsets.
INLINE TwoMeans next_means(const TwoMeans last, const Sums lower, const Sums upper)
{
    const float low = lower.of[1] / lower.of[0], high = upper.of[1] / upper.of[0];
    const bool moved = last.rounds == 0 || low != last.sides.lower || high != last.sides.upper;
    const TwoMeans next = {{low, high, NO_VERTEX}, {lower.of[0], upper.of[0]}, last.rounds + 1,
                           moved && last.rounds + 1 < SPLIT_MAX_ROUNDS};
    return next;
}

INLINE Sides sides_of(const TwoMeans means, const int vertex)
{
    const float gap = means.sides.lower - means.sides.upper;
    const bool is_one = means.weights[0] == 0.0f || means.weights[1] == 0.0f
                     || gap * gap / (1.0f / means.weights[0] + 1.0f / means.weights[1]) < SPLIT_MIN_SEPARATION;
    const Sides sides = {means.sides.lower, means.sides.upper, is_one ? NO_VERTEX : vertex};
    return sides;
}

INLINE Sides find_two_sides(TwoMeans means, __global const Term *list, const uint size, const int vertex)
{
    #pragma unroll 1
    while (means.goes_on) {
        Sums lower = {{0.0f, 0.0f}, 0}, upper = lower;
        FOR_EACH_PLACE(place, size) {
            const Term term = term_at(list, size, place);
            const bool side = is_upper_now(term.offset, means);
            lower = add_if(lower, term, (term.vertex == vertex) & !side);
            upper = add_if(upper, term, (term.vertex == vertex) & side);
        }
        means = next_means(means, lower, upper);
    }
    return sides_of(means, vertex);
}

// Finds the badly fitting vertices that are really two, and moves the upper side of each to a new
// one, numbered after the old ones.
//
// Launch:  one group per event.
// Writes:  new_label by track; spread lists of the new vertices. Both halves keep the whole list.
// Scratch: terms by track; sides by vertex, which vertex_find_sides has written if has_sides is set.
__kernel void ROOM_FOR(1024) vertex_split(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global Term *terms, __global const float *restrict z,
    __global const float *restrict variance, __global const float *restrict vertex_z,
    __global const float *restrict chi2, __global const int *restrict ndof, __global Sides *sides,
    const uint has_sides, __global int *restrict new_label, __global uint *restrict spread_first,
    __global uint *restrict spread_size, __global uint *restrict counts)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);
    const uint old_count = vertices.end - vertices.first;

    const Range staged = {tracks.first, has_sides ? tracks.first : tracks.end};
    FOR_EACH_MEMBER(place, track, staged, members) {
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
        if (!has_sides)
            sides[vertex] = find_two_sides(start_two_means(may_split(chi2[vertex], ndof[vertex])),
                                           terms + tracks.first + first[vertex], size[vertex], number);
        my_splits += sides[vertex].upper_vertex != NO_VERTEX;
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
