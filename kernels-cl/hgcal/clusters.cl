#define LOG_WEIGHT_OFFSET 2.9f
// Just below exp(-LOG_WEIGHT_OFFSET), so at most 20 hits of a cluster have this much of its energy.
#define LEAST_SHARE 0.05f
// The sum's resolution can halve the total of tiny hits, and so double that number.
#define MAX_COUNTING 48

// Launch: one work-item for each of the `points` that there is room for.
// Writes: is_seed for each of them, wide enough to scan.
__kernel void hgcal_mark_seeds(const Slice slice, const uint points, __global const uint *restrict offsets, const uint events,
                               __global const uchar *restrict seed, __global uint *restrict is_seed)
{
    const uint point = global_index(slice);
    if (point < points)
        is_seed[point] = point < offsets[events] ? seed[point] : 0;
}

// Launch:  one work-item for each of the `points` that there is room for.
// Writes:  bin by point: its cluster's row in the batch.
// Updates: hit_cluster by hit, which the caller has set to NO_CLUSTER.
__kernel void hgcal_assign(
    const Slice slice, const uint points, __global const uint *restrict offsets, const uint events,
    __global const uint *restrict hit_offsets, __global const uint *restrict cluster_offsets,
    __global const int *restrict point_hit, __global const int *restrict cluster,
    __global uint *restrict bin, __global int *restrict hit_cluster)
{
    const uint point = global_index(slice);
    if (point >= offsets[events]) {
        if (point < points)
            bin[point] = NO_BIN;
        return;
    }
    const uint event = event_with(point, offsets, events).number;
    bin[point] = cluster[point] == NO_CLUSTER ? NO_BIN : cluster_offsets[event] + cluster[point];
    hit_cluster[hit_offsets[event] + point_hit[point]] = cluster[point];
}

// Gives each cluster its energy, and the mean position of the hits near its most energetic one,
// weighted by the logarithm of their share of the energy.
//
// Launch: one work-item per cluster.
// Reads:  first, which divides members, in any order, among the clusters.
// Writes: every column by cluster.
__kernel void hgcal_sum_clusters(
    const Slice slice, __global const uint *restrict offsets, const uint events, __global const uint *restrict first,
    __global const uint *restrict members, __global const int *restrict point_hit,
    __global const float *restrict point_x, __global const float *restrict point_y,
    __global const float *restrict point_z, __global const int *restrict point_layer,
    __global const float *restrict point_weight, const float max_squared,
    __global int *restrict layer, __global uint *restrict size, __global int *restrict peak_hit,
    __global float *restrict energy, __global float *restrict x, __global float *restrict y,
    __global float *restrict z)
{
    const uint cluster = global_index(slice);
    if (cluster >= offsets[events])
        return;
    const Range list = {first[cluster], first[cluster + 1]};
    ExactSum sum = {0, 0};
    uint peak = NO_BIN;
    float highest = 0.0f;
    #pragma unroll 4
    for (uint member = list.first; member < list.end; member++) {
        const uint point = members[member];
        const float weight = point_weight[point];
        sum = add_exactly(sum, weight);
        peak = (weight > highest) | ((weight == highest) & (point < peak)) ? point : peak;
        highest = fmax(highest, weight);
    }
    // The sum's resolution can take it below a tiny hit.
    const float total = fmax(round_sum(sum), highest);

    // The few hits that count are taken in ascending order.
    uint counting[MAX_COUNTING], count = 0;
    #pragma unroll 4
    for (uint member = list.first; member < list.end; member++) {
        const uint point = members[member];
        counting[count] = point;
        count += point_weight[point] > LEAST_SHARE * total;
    }
    float sum_x = 0.0f, sum_y = 0.0f, sum_weights = 0.0f;
    for (uint taken = 0, from = 0; taken < count; taken++) {
        uint next = NO_BIN;
        for (uint index = 0; index < count; index++)
            next = counting[index] >= from ? min(next, counting[index]) : next;
        from = next + 1;
        const float dx = point_x[next] - point_x[peak], dy = point_y[next] - point_y[peak];
        const float weight = LOG_WEIGHT_OFFSET + natural_log(point_weight[next] / total);
        if (dx * dx + dy * dy <= max_squared && weight > 0.0f) {
            sum_x += point_x[next] * weight;
            sum_y += point_y[next] * weight;
            sum_weights += weight;
        }
    }
    layer[cluster] = point_layer[peak];
    size[cluster] = list.end - list.first;
    peak_hit[cluster] = point_hit[peak];
    energy[cluster] = total;
    x[cluster] = sum_weights > 0.0f ? sum_x / sum_weights : point_x[peak];
    y[cluster] = sum_weights > 0.0f ? sum_y / sum_weights : point_y[peak];
    z[cluster] = point_z[peak];
}
