// Sorts lists of items by key and then by item. Runs are merged in pairs: each entry finds its place
// by a search in the other run.
//
// Launch:  one group per list; group g has the list first_list + g * step.
// Updates: members, which `first` divides into lists.
// Scratch: from and to, by member.
__kernel void sort_lists(const Slice slice, const uint first_list, const uint step,
                         __global const uint *restrict first, __global const uint *restrict key,
                         __global uint *members, __global ulong *from, __global ulong *to)
{
    const uint list = first_list + group_index(slice) * step;
    const uint start = first[list], length = first[list + 1] - start;
    FOR_EACH_IN_GROUP(index, length)
        from[start + index] = (ulong)key[members[start + index]] << 32 | members[start + index];

    for (uint width = 1; width < length; width *= 2) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        FOR_EACH_IN_GROUP(index, length) {
            const ulong entry = from[start + index];
            const uint own = index & ~(width - 1), other = min(own ^ width, length);
            uint low = other, high = min(other + width, length);
            while (low < high) {
                const uint middle = (low + high) / 2;
                if (from[start + middle] < entry)
                    low = middle + 1;
                else
                    high = middle;
            }
            const uint place = start + (own & ~width) + (index - own) + (low - other);
            to[place] = entry;
            if (2 * width >= length)
                members[place] = (uint)entry;
        }
        __global ulong *merged = to;
        to = from;
        from = merged;
    }
}
