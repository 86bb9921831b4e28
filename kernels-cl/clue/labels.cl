// Each pass walks this far over the leaders of the last, so a chain of n takes log n passes.
#define STEPS_PER_PASS 128
#define NO_CLUSTER (-1)

// Makes each point a seed, an outlier or a follower.
//
// Launch: one work-item for each of the `points` that there is room for.
// Reads:  scale by point, which multiplies rhoc, only if has_scale is set.
// Writes: is_seed, and leader: a follower's nearest higher, and any other point itself. The
//         out_ columns are copies, for the chain's result.
__kernel void clue_classify(
    const Slice slice, const uint points, __global const uint *restrict offsets, const uint events,
    __global const float *restrict rho, __global const float *restrict delta,
    __global const int *restrict nearest, __global const float *restrict scale,
    const uint has_scale, const float rhoc, const float seed_delta, const float outlier_delta,
    __global uint *restrict is_seed, __global uint *restrict leader, __global float *restrict out_rho,
    __global float *restrict out_delta, __global int *restrict out_nearest)
{
    const uint point = global_index(slice);
    if (point >= offsets[events]) {
        if (point < points)
            is_seed[point] = 0;
        return;
    }
    const bool is_dense = rho[point] >= (has_scale ? rhoc * scale[point] : rhoc);
    const bool is_alone = delta[point] > (is_dense ? seed_delta : outlier_delta);
    is_seed[point] = is_dense & is_alone;
    leader[point] = is_alone ? point : event_with(point, offsets, events).rows.first + nearest[point];
    out_rho[point] = rho[point];
    out_delta[point] = delta[point];
    out_nearest[point] = nearest[point];
}

uint walk_up(__global const uint *restrict leader, uint point)
{
    #pragma unroll 1
    for (uint step = 0; step < STEPS_PER_PASS && leader[point] != point; step++)
        point = leader[point];
    return point;
}

// Launch: one work-item per point.
// Writes: further_leader by point.
__kernel void clue_shorten_chains(const Slice slice, __global const uint *restrict offsets, const uint events,
                                  __global const uint *restrict leader,
                                  __global uint *restrict further_leader)
{
    const uint point = global_index(slice);
    if (point < offsets[events])
        further_leader[point] = walk_up(leader, point);
}

// Gives each point the number that the seed of its chain has in the event.
//
// Launch: one work-item per point.
// Reads:  leader, whose chains end within one pass; seeds_before[points + 1].
// Writes: seed and cluster by point.
__kernel void clue_label(
    const Slice slice, __global const uint *restrict offsets, const uint events,
    __global const uint *restrict leader, __global const uint *restrict seeds_before,
    __global uchar *restrict seed, __global int *restrict cluster)
{
    const uint point = global_index(slice);
    if (point >= offsets[events])
        return;
    const uint root = walk_up(leader, point);
    const bool is_seeded = seeds_before[root + 1] > seeds_before[root];
    const uint first_cluster = seeds_before[event_with(point, offsets, events).rows.first];
    seed[point] = is_seeded & (root == point);
    cluster[point] = is_seeded ? (int)(seeds_before[root] - first_cluster) : NO_CLUSTER;
}
