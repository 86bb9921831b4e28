// Turns the number of rows in each event into a table's offsets.
//
// Launch: one group.
// Reads:  counts[events], whose sum must fit in 32 bits.
// Writes: offsets[events + 1].
__kernel void scan_counts(const Slice slice, __global const uint *restrict counts,
                          const uint events, __global uint *restrict offsets)
{
    __local GroupScratch scratch;
    const Range share = my_share(events);
    uint mine = 0;
    for (uint event = share.first; event < share.end; event++)
        mine += counts[event];

    const PrefixSum sum = group_prefix_sum(mine, &scratch);
    uint offset = sum.before;
    for (uint event = share.first; event < share.end; event++) {
        offsets[event] = offset;
        offset += counts[event];
    }
    if (local_index() == 0)
        offsets[events] = sum.total;
}
