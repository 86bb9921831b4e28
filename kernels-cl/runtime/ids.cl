// The probe of the ids that work-items are given.

// Writes what each work-item is told of its place.
//
// Launch:  shape[0..3] groups of shape[3..6] work-items.
// Writes:  twelve words for each work-item, in the order of its ids with x fastest: its group's id,
//          its local id, the size of the grid and that of the group, each along the three axes.
__kernel void report_ids(const Slice slice, __global const uint *shape, __global uint *ids)
{
    uint group = 0, item = 0;
    for (uint axis = 3; axis-- > 0;) {
        const uint group_id = slice.first_group[axis] + group_in_slice_along(axis);
        // Wrong ids must not lead out of bounds.
        if (group_id >= shape[axis] || local_index_along(axis) >= shape[3 + axis])
            return;
        group = group * shape[axis] + group_id;
        item = item * shape[3 + axis] + local_index_along(axis);
    }
    __global uint *own = ids + 12 * (group * shape[3] * shape[4] * shape[5] + item);
    for (uint axis = 0; axis < 3; axis++) {
        own[axis] = slice.first_group[axis] + group_in_slice_along(axis);
        own[3 + axis] = local_index_along(axis);
        own[6 + axis] = slice.all_groups[axis];
        own[9 + axis] = group_size_along(axis);
    }
}
