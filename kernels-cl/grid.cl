// Where a work-item is, and what is its to do.

// Every kernel's first parameter. A launch may run as slices in any order, so ids come from here
// and no group waits for another.
typedef struct {
    uint first_group[3];
    uint all_groups[3];
} Slice;

uint group_index(const Slice slice) { return slice.first_group[0] + group_in_slice(); }
uint global_index(const Slice slice) { return group_index(slice) * group_size() + local_index(); }

typedef struct {
    uint first;
    uint end;
} Range;

// The rows of a table that belong to the event of this group.
Range event_rows(const Slice slice, __global const uint *offsets)
{
    const Range rows = {offsets[group_index(slice)], offsets[group_index(slice) + 1]};
    return rows;
}

// This work-item's consecutive share of `count` things. Shares ascend with the local index, so
// one group_prefix_sum() over them scans any number of things.
Range my_share(const uint count)
{
    const uint each = (count + group_size() - 1) / group_size();
    const uint first = min(local_index() * each, count);
    const Range share = {first, min(first + each, count)};
    return share;
}

// Deals `0..count` out to the group, neighbours to neighbouring work-items.
#define FOR_EACH_IN_GROUP(index, count) \
    for (uint index = local_index(); index < (count); index += group_size())

// The same for the rows of a Range.
#define FOR_EACH_ROW(row, rows) for (uint row = (rows).first + local_index(); row < (rows).end; row += group_size())

// The rows of the event that has `row`, and that event's number.
typedef struct {
    Range rows;
    uint number;
} Event;

Event event_with(const uint row, __global const uint *offsets, const uint events)
{
    uint low = 0, high = events;
    while (high - low > 1) {
        const uint middle = (low + high) / 2;
        if (offsets[middle] <= row)
            low = middle;
        else
            high = middle;
    }
    const Event event = {{offsets[low], offsets[low + 1]}, low};
    return event;
}
