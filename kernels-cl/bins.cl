// Lists items by bin. The order within a bin is that of arrival, so no product may depend on it.

#define NO_BIN 0xffffffffu

// Launch:  one work-item per item.
// Updates: sizes by bin, zeroed by the caller.
// Writes:  each item's place in its bin, unless it has NO_BIN.
__kernel void bins_count(const Slice slice, const uint items, __global const uint *restrict bin,
                         __global uint *sizes, __global uint *restrict place)
{
    const uint item = global_index(slice);
    if (item < items && bin[item] != NO_BIN)
        place[item] = atomic_inc(&sizes[bin[item]]);
}

// Launch: one work-item per item.
// Writes: members, the items of one bin after those of another.
__kernel void bins_list(const Slice slice, const uint items, __global const uint *restrict bin,
                        __global const uint *restrict place, __global const uint *restrict first,
                        __global uint *restrict members)
{
    const uint item = global_index(slice);
    if (item < items && bin[item] != NO_BIN)
        members[first[bin[item]] + place[item]] = item;
}
