// Sorts the rows of each event by a float, and equal ones by row. Every row has a work-item, which
// finds its new place by counting the rows that belong before it.

#define FIRST_RUN 16
#define MERGED_RUNS 8
#define UNSELECTED_KEY 0xffffffffu

INLINE uint key_at(const uint row, __global const float *value, __global const uchar *selected, const uint has_selected)
{
    return has_selected && !selected[row] ? UNSELECTED_KEY : key_of(value[row]);
}

// Sorts runs of FIRST_RUN rows.
//
// Launch: one work-item per row.
// Reads:  selected by row, only if has_selected is set. The other rows go last.
// Writes: keys, and the rows that they belong to.
__kernel void vertex_sort_runs(
    const Slice slice, __global const uint *restrict offsets, const uint events, __global const float *restrict value,
    __global const uchar *restrict selected, const uint has_selected, __global uint *restrict keys,
    __global uint *restrict rows)
{
    const uint row = global_index(slice);
    if (row >= offsets[events])
        return;
    const Range event = event_with(row, offsets, events).rows;
    const uint first = row - (row - event.first) % FIRST_RUN, key = key_at(row, value, selected, has_selected);
    uint place = first;
    for (uint other = first; other < min(first + FIRST_RUN, event.end); other++) {
        const uint found = key_at(other, value, selected, has_selected);
        place += (found < key) | ((found == key) & (other < row));
    }
    keys[place] = key;
    rows[place] = row;
}

// Merges MERGED_RUNS sorted runs at a time, whose `width` is a power of two.
//
// Launch: one work-item per row.
// Writes: merged_keys and merged_rows.
__kernel void vertex_merge_runs(
    const Slice slice, __global const uint *restrict offsets, const uint events, const uint width,
    __global const uint *restrict keys, __global const uint *restrict rows, __global uint *restrict merged_keys,
    __global uint *restrict merged_rows)
{
    const uint at = global_index(slice);
    if (at >= offsets[events])
        return;
    const Range event = event_with(at, offsets, events).rows;
    const uint first = event.first + ((at - event.first) & ~(width * MERGED_RUNS - 1)), key = keys[at];
    // The searches of all runs go in step, so that their loads are in flight together.
    uint before[MERGED_RUNS] = {0};
    for (uint step = width; step > 0; step /= 2) {
        #pragma unroll
        for (uint run = 0; run < MERGED_RUNS; run++) {
            const uint other = first + run * width + before[run] + step - 1;
            const bool exists = (before[run] + step <= width) & (other < event.end);
            const uint found = keys[exists ? other : at];
            before[run] += exists & ((found < key) | ((found == key) & (other < at))) ? step : 0;
        }
    }
    uint place = first;
    #pragma unroll
    for (uint run = 0; run < MERGED_RUNS; run++)
        place += before[run];
    merged_keys[place] = key;
    merged_rows[place] = rows[at];
}
