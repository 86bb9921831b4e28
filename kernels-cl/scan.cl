// Prefix sums of any length. Every total must fit in 32 bits.

#define SCAN_CHUNK 2048
// Leaves a word out after every 32, which spreads the shares over the memory banks.
#define STAGED(index) ((index) + (index) / 32)

// Scans a few counts.
//
// Launch: one group.
// Writes: sums[length + 1], each the sum of the counts before it.
__kernel void scan_counts(const Slice slice, __global const uint *restrict counts,
                          const uint length, __global uint *restrict sums)
{
    __local GroupScratch scratch;
    const Range share = my_share(length);
    uint mine = 0;
    for (uint index = share.first; index < share.end; index++)
        mine += counts[index];

    const PrefixSum sum = group_prefix_sum(mine, &scratch);
    uint next = sum.before;
    for (uint index = share.first; index < share.end; index++) {
        sums[index] = next;
        next += counts[index];
    }
    if (local_index() == 0)
        sums[length] = sum.total;
}

// For a kernel with a count for each group: the sum of those before this group's. A few are added
// up here, which saves a launch. Many must have been scanned.
INLINE uint sum_before_group(const Slice slice, __global const uint *counts, const uint are_scanned,
                             LOCAL_POINTER GroupScratch *scratch)
{
    const Range added = {are_scanned ? group_index(slice) : 0, group_index(slice) + are_scanned};
    uint mine = 0;
    FOR_EACH_ROW(group, added)
        mine += counts[group];
    return group_sum(mine, scratch);
}

// Launch: one group per chunk.
// Writes: chunk_totals by chunk.
__kernel void scan_total_chunks(const Slice slice, __global const uint *restrict counts,
                                const uint length, __global uint *restrict chunk_totals)
{
    __local GroupScratch scratch;
    const uint first = group_index(slice) * SCAN_CHUNK;
    uint mine = 0;
    FOR_EACH_IN_GROUP(index, min(length - first, (uint)SCAN_CHUNK))
        mine += counts[first + index];
    const uint total = group_sum(mine, &scratch);
    if (local_index() == 0)
        chunk_totals[group_index(slice)] = total;
}

// Scans many counts, given their chunks' totals as sum_before_group takes them.
//
// Launch: one group per chunk, and at least one count.
// Writes: sums[length + 1].
__kernel void scan_chunks(const Slice slice, __global const uint *restrict counts,
                          const uint length, __global const uint *restrict chunk_totals,
                          const uint are_scanned, __global uint *restrict sums)
{
    __local GroupScratch scratch;
    const uint start = sum_before_group(slice, chunk_totals, are_scanned, &scratch);
    // A work-item's share is consecutive. Through here, neighbours still reach neighbouring words.
    __local uint staged[STAGED(SCAN_CHUNK)];
    const uint first = group_index(slice) * SCAN_CHUNK;
    const uint chunk = min(length - first, (uint)SCAN_CHUNK);
    FOR_EACH_IN_GROUP(index, chunk)
        staged[STAGED(index)] = counts[first + index];
    barrier(CLK_LOCAL_MEM_FENCE);

    const Range share = my_share(chunk);
    uint mine = 0;
    for (uint index = share.first; index < share.end; index++) {
        const uint count = staged[STAGED(index)];
        staged[STAGED(index)] = mine;
        mine += count;
    }
    const PrefixSum sum = group_prefix_sum(mine, &scratch);
    for (uint index = share.first; index < share.end; index++)
        staged[STAGED(index)] += sum.before;
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(index, chunk)
        sums[first + index] = start + staged[STAGED(index)];
    if (local_index() == 0 && first + chunk == length)
        sums[length] = start + sum.total;
}

// Divides a table into events, given the scan of how many of its rows each row of another makes.
//
// Launch: one work-item per offset.
// Writes: new_offsets[events + 1].
__kernel void scan_pick_offsets(const Slice slice, __global const uint *restrict offsets,
                                const uint events, __global const uint *restrict sums,
                                __global uint *restrict new_offsets)
{
    const uint event = global_index(slice);
    if (event <= events)
        new_offsets[event] = sums[offsets[event]];
}
