// Decides which hits stand above the noise.
//
// Launch:  one work-item per hit from `first` to `end`.
// Writes:  is_kept and noise by hit.
// Updates: first_bad_row, for an energy that is too large to cluster.
__kernel void hgcal_cut_noise(
    const Slice slice, const uint first, const uint end, __global const uint *restrict id,
    __global const Shape *restrict shape, __global const int *restrict wafer_type,
    __global const float *restrict layer_weight, __global const Response *restrict responses,
    __global const float *restrict energy, const float noise_cut, __global uint *restrict is_kept,
    __global float *restrict noise, __global uint *first_bad_row)
{
    const uint hit = first + global_index(slice);
    if (hit >= end)
        return;
    const Cell cell = decode(id[hit], *shape, wafer_type);
    const float sigma = cell.flags == GOOD ? noise_energy(layer_weight[cell.layer], responses[cell.kind]) : 0.0f;
    if (energy[hit] > MAX_WEIGHT)
        atomic_min(first_bad_row, hit);
    is_kept[hit] = (energy[hit] >= MIN_WEIGHT) & (energy[hit] >= noise_cut * sigma) & (energy[hit] <= MAX_WEIGHT);
    noise[hit] = sigma;
}

// Packs the kept hits into points for CLUE.
//
// Launch: one work-item per hit.
// Reads:  kept_before[hits + 1].
// Writes: by point, its hit's index in the event, and that hit's values.
__kernel void hgcal_pack(
    const Slice slice, const uint hits, __global const uint *restrict offsets, const uint events,
    __global const uint *restrict kept_before, __global const float *restrict x,
    __global const float *restrict y, __global const float *restrict z,
    __global const int *restrict layer, __global const float *restrict energy,
    __global const float *restrict noise, __global int *restrict point_hit,
    __global float *restrict point_x, __global float *restrict point_y,
    __global float *restrict point_z, __global int *restrict point_layer,
    __global float *restrict point_weight, __global float *restrict point_noise)
{
    const uint hit = global_index(slice);
    if (hit >= hits || kept_before[hit + 1] == kept_before[hit])
        return;
    const uint point = kept_before[hit];
    point_hit[point] = hit - event_with(hit, offsets, events).rows.first;
    point_x[point] = x[hit];
    point_y[point] = y[hit];
    point_z[point] = z[hit];
    point_layer[point] = layer[hit];
    point_weight[point] = energy[hit];
    point_noise[point] = noise[hit];
}
