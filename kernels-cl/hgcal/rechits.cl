// Several loads in flight from each work-item keep the memory busy.
#define HITS_PER_ITEM 4
#define MAX_SON 32.0f

// Of one kind of sensor.
typedef struct __attribute__((aligned(16))) {
    float inverse_thickness;
    float gain;  // that over the charge collection efficiency
    float noise; // in MIPs
    float padding;
} Response;

typedef struct {
    float min_son;
    float max_son;
    float noise_term;
    float constant_term;
} Timing;

// In GeV, for a layer's weight in MeV per MIP.
float noise_energy(const float weight, const Response response)
{
    return 0.001f * weight * response.inverse_thickness * response.noise;
}

// From 0 to 255 for a signal over noise from 0 to MAX_SON, with halves rounded up. NaN is 255.
uchar pack_son(const float son)
{
    const float steps = fmax(fmin(son, MAX_SON), 0.0f) * (1.0f / MAX_SON) * 255.0f;
    const uint whole = (uint)steps;
    return whole + (steps - (float)whole >= 0.5f);
}

// Turns amplitudes into energies, and gives each time its error.
//
// Launch: one work-item for each HITS_PER_ITEM hits from `first` to `end`.
// Writes: energy, time, time_error, son and flags by hit. For an impossible id, the flags say why,
//         both times are -1 and the rest is zero.
__kernel void hgcal_calibrate(
    const Slice slice, const uint first, const uint end, __global const uint *restrict id,
    __global const Shape *restrict shape, __global const int *restrict wafer_type,
    __global const float *restrict layer_weight, __global const Response *restrict responses,
    __global const Timing *restrict timing, __global const float *restrict amplitude,
    __global const float *restrict jitter, __global float *restrict energy,
    __global float *restrict time, __global float *restrict time_error,
    __global uchar *restrict son, __global uchar *restrict flags)
{
    const uint my_first = first + group_index(slice) * group_size() * HITS_PER_ITEM + local_index();
    uint ids[HITS_PER_ITEM];
    float amplitudes[HITS_PER_ITEM], jitters[HITS_PER_ITEM];
#pragma unroll
    for (uint turn = 0; turn < HITS_PER_ITEM; turn++) {
        const uint hit = min(my_first + turn * group_size(), end - 1);
        ids[turn] = id[hit];
        amplitudes[turn] = amplitude[hit];
        jitters[turn] = jitter[hit];
    }
    const Shape geometry = *shape;
    const Timing clock = *timing;

#pragma unroll
    for (uint turn = 0; turn < HITS_PER_ITEM; turn++) {
        const uint hit = my_first + turn * group_size();
        if (hit >= end)
            return;
        const Cell cell = decode(ids[turn], geometry, wafer_type);
        float calibrated = 0.0f, arrival = -1.0f, error = -1.0f;
        uchar packed = 0;
        if (cell.flags == GOOD) {
            const float weight = layer_weight[cell.layer];
            const Response response = responses[cell.kind];
            calibrated = amplitudes[turn] * weight * 0.001f * response.gain;
            const float significance = calibrated / noise_energy(weight, response);
            const float spread = clock.noise_term / fmin(fmax(significance, clock.min_son), clock.max_son);
            packed = pack_son(significance);
            arrival = jitters[turn];
            error = arrival < 0.0f ? -1.0f : sqrt(spread * spread + clock.constant_term * clock.constant_term);
        }
        energy[hit] = calibrated;
        time[hit] = arrival;
        time_error[hit] = error;
        son[hit] = packed;
        flags[hit] = cell.flags;
    }
}

// Counts each event's hits, and those with an impossible id.
//
// Launch:  one work-item per hit, and at least one for each offset.
// Reads:   lumi by hit, only if has_lumi is set.
// Writes:  count_offsets, which give each event one row, and hits by event.
// Updates: impossible by event, zeroed by the caller; first_bad_row, for a hit at which its event's lumi changes.
__kernel void hgcal_count(
    const Slice slice, __global const uint *restrict offsets, const uint events, __global const uchar *restrict flags,
    __global const uint *restrict lumi, const uint has_lumi, __global uint *restrict count_offsets,
    __global uint *restrict hits, __global uint *impossible, __global uint *first_bad_row)
{
    const uint at = global_index(slice);
    if (at <= events)
        count_offsets[at] = at;
    if (at < events)
        hits[at] = offsets[at + 1] - offsets[at];
    if (at >= offsets[events])
        return;
    if (flags[at] != GOOD)
        atomic_inc(&impossible[event_with(at, offsets, events).number]);
    if (has_lumi && at > 0 && lumi[at] != lumi[at - 1] && at != event_with(at, offsets, events).rows.first)
        atomic_min(first_bad_row, at);
}
