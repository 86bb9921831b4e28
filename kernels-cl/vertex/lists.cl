// A kernel with a group for each event cannot know where the event's vertices start in the batch.
// It puts them at the event's first track, and they are moved together once their counts have been
// scanned. The vertices of an event that is alone are in place at once.

// Writes this group's part of a table's offsets.
INLINE void store_end(const Slice slice, const uint end, __global uint *offsets)
{
    if (local_index() == 0)
        offsets[group_index(slice) + 1] = end;
    if (local_index() == 0 && group_index(slice) == 0)
        offsets[0] = 0;
}

// `counts` is the table's offsets if the event is alone.
INLINE void store_count(const Slice slice, const uint count, __global uint *counts)
{
    if (slice.all_groups[0] == 1)
        store_end(slice, count, counts);
    else if (local_index() == 0)
        counts[group_index(slice)] = count;
}

// Launch: one group per event.
// Reads:  counts by event, and as `earlier` the same for sum_before_group.
// Writes: vertex_offsets; first and size by vertex.
__kernel void vertex_pack_lists(
    const Slice slice, __global const uint *restrict track_offsets, __global const uint *counts,
    __global const uint *earlier, const uint are_scanned, __global const uint *restrict spread_first,
    __global const uint *restrict spread_size, __global uint *restrict vertex_offsets,
    __global uint *restrict first, __global uint *restrict size)
{
    __local GroupScratch scratch;
    const uint event = group_index(slice), start = sum_before_group(slice, earlier, are_scanned, &scratch);
    FOR_EACH_IN_GROUP(number, counts[event]) {
        first[start + number] = spread_first[track_offsets[event] + number];
        size[start + number] = spread_size[track_offsets[event] + number];
    }
    store_end(slice, start + counts[event], vertex_offsets);
}

// One work-item must sum a whole vertex, to keep the order of the sum. So the group first lays the
// terms out in the order of `members`, and leaves that work-item only the additions.
typedef struct __attribute__((aligned(16))) {
    float summed[2];
    float offset; // from the vertex, where a split needs it
    int vertex;   // outliers and the other half of a split stay in a list under other labels
} Term;

// Runs the statement that follows for each `place` of an event's `members` that holds a `track`.
#define FOR_EACH_MEMBER(place, track, tracks, members)                                              \
    for (uint place = (tracks).first + local_index(), track; place < (tracks).end; place += group_size()) \
        if (track = (tracks).first + (members)[place], (members)[place] >= 0)

// So many loads are in flight at once.
#define TERMS_AT_ONCE 8

// Runs the statement that follows for each `place` of a list, and for a few beyond its end.
#define FOR_EACH_PLACE(place, size)                             \
    _Pragma("unroll 1") for (uint start = 0; start < (size); start += TERMS_AT_ONCE) \
        _Pragma("unroll") for (uint step = 0, place = start; step < TERMS_AT_ONCE; step++, place++)

// A place beyond the end holds a term of no vertex.
INLINE Term term_at(__global const Term *list, const uint size, const uint place)
{
    Term term = list[min(place, size - 1)];
    term.vertex = place < size ? term.vertex : NO_VERTEX;
    return term;
}

typedef struct {
    float of[2];
    int terms;
} Sums;

INLINE Sums add_if(const Sums sums, const Term term, const bool counts)
{
    const Sums more = {{counts ? sums.of[0] + term.summed[0] : sums.of[0],
                        counts ? sums.of[1] + term.summed[1] : sums.of[1]}, sums.terms + counts};
    return more;
}

INLINE Sums sum_terms(__global const Term *list, const uint size, const int vertex)
{
    Sums sums = {{0.0f, 0.0f}, 0};
    FOR_EACH_PLACE(place, size) {
        const Term term = term_at(list, size, place);
        sums = add_if(sums, term, term.vertex == vertex);
    }
    return sums;
}
