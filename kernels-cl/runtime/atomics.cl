// Probes of atomics. A value's bin is its remainder by `bins`. A bin's tally is four words: how
// many values it has, their sum, their least and their greatest. A value's ticket is the count that
// it found there, so that a bin's tickets are 0, 1, 2 and so on, in any order.

#define MAX_LOCAL_BINS 8

// Launch:  one work-item per value, in whole groups.
// Updates: tallies[4 * bins].
__kernel void tally_globally(const Slice slice, __global const uint *values, const uint bins,
                             __global uint *tallies, __global uint *tickets)
{
    const uint value = values[global_index(slice)];
    __global uint *tally = tallies + 4 * (value % bins);
    tickets[global_index(slice)] = atomic_inc(&tally[0]);
    atomic_add(&tally[1], value);
    atomic_min(&tally[2], value);
    atomic_max(&tally[3], value);
}

// Each group has bins of its own, at most MAX_LOCAL_BINS.
//
// Launch:  one work-item per value, in whole groups of `size`.
// Updates: tallies[4 * bins] for each group.
__kernel void tally_locally(const Slice slice, __global const uint *values, const uint bins,
                            __global uint *tallies, __global uint *tickets, const uint size)
{
    __local uint own[4 * MAX_LOCAL_BINS];
    const uint start = group_index(slice) * 4 * bins, item = group_index(slice) * size + local_index();
    FOR_EACH_IN_GROUP(index, 4 * bins)
        own[index] = tallies[start + index];
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint value = values[item];
    LOCAL_POINTER uint *tally = own + 4 * (value % bins);
    tickets[item] = atomic_inc(&tally[0]);
    atomic_add(&tally[1], value);
    atomic_min(&tally[2], value);
    atomic_max(&tally[3], value);
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(index, 4 * bins)
        tallies[start + index] = own[index];
}
