// Clustering has four steps. Small events go through all of them in one launch, and large ones in a
// launch for each, so that the two costly ones spread over the device.

// Launch: one group per event.
// Writes: the slots, but for their density.
__kernel void ROOM_FOR(1024) vertex_find_windows(
    const Slice slice, __global uint *slot_track, __global Measurement *slot_measurement,
    __global Range *slot_window, __global int *slot_density,
    __global const uint *restrict track_offsets, __global const uchar *restrict selected,
    __global const float *restrict z, __global const float *restrict variance, const float eps)
{
    __local GroupScratch scratch;
    __local Cells cells;
    const Slots slots = {slot_track, slot_measurement, slot_window, slot_density};
    find_windows(event_rows(slice, track_offsets), selected, z, variance, eps, slots, &cells, &scratch);
}

// Launch: one work-item per slot.
// Writes: slot_density; density and parent by track.
__kernel void vertex_count_neighbours(
    const Slice slice, __global uint *slot_track, __global Measurement *slot_measurement,
    __global Range *slot_window, __global int *slot_density,
    const uint algorithm, const float eps, const float chi2max, const float max_variance, const int min_tracks,
    const uint slot_count, __global int *density, __global uint *parent)
{
    const Slots slots = {slot_track, slot_measurement, slot_window, slot_density};
    const Rules rules = {algorithm, eps, chi2max, max_variance, min_tracks};
    if (global_index(slice) < slot_count)
        count_neighbours(global_index(slice), slots, rules, density, parent);
}

// Launch:  one work-item per slot.
// Updates: parent by track.
__kernel void vertex_link(
    const Slice slice, __global uint *slot_track, __global Measurement *slot_measurement,
    __global Range *slot_window, __global int *slot_density,
    const uint algorithm, const float eps, const float chi2max, const float max_variance, const int min_tracks,
    const uint slot_count, __global uint *parent)
{
    const Slots slots = {slot_track, slot_measurement, slot_window, slot_density};
    const Rules rules = {algorithm, eps, chi2max, max_variance, min_tracks};
    if (global_index(slice) < slot_count)
        link_track(global_index(slice), slots, rules, parent);
}

// Launch:  one group per event.
// Writes:  label by track; members by track: an event's lists one after another, then -1; each
//          cluster's part of that, as spread lists. All count from the start of the event.
// Scratch: parent, once it has been read, and spare, by track.
__kernel void ROOM_FOR(1024) vertex_list_clusters(
    const Slice slice, __global const uint *restrict track_offsets, __global uint *spare, const int min_tracks,
    __global const int *density, __global uint *parent, __global int *label, __global int *members,
    __global uint *spread_first, __global uint *spread_size, __global uint *counts)
{
    __local GroupScratch scratch;
    list_clusters(slice, event_rows(slice, track_offsets), parent, spare, density, min_tracks, label, members,
                  spread_first, spread_size, counts, &scratch);
}

// All four.
//
// Launch: one group per event.
__kernel void ROOM_FOR(1024) vertex_cluster(
    const Slice slice, __global uint *slot_track, __global Measurement *slot_measurement,
    __global Range *slot_window, __global int *slot_density,
    const uint algorithm, const float eps, const float chi2max, const float max_variance, const int min_tracks,
    __global const uint *restrict track_offsets, __global const uchar *restrict selected,
    __global const float *restrict z, __global const float *restrict variance,
    __global int *density, __global uint *parent, __global int *label, __global int *members,
    __global uint *spread_first, __global uint *spread_size, __global uint *counts)
{
    __local GroupScratch scratch;
    __local Cells cells;
    const Slots slots = {slot_track, slot_measurement, slot_window, slot_density};
    const Rules rules = {algorithm, eps, chi2max, max_variance, min_tracks};
    const Range tracks = event_rows(slice, track_offsets);

    find_windows(tracks, selected, z, variance, eps, slots, &cells, &scratch);
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ROW(slot, tracks)
        count_neighbours(slot, slots, rules, density, parent);
    barrier(CLK_GLOBAL_MEM_FENCE);
    FOR_EACH_ROW(slot, tracks)
        link_track(slot, slots, rules, parent);
    barrier(CLK_GLOBAL_MEM_FENCE);
    list_clusters(slice, tracks, parent, slot_track, density, min_tracks, label, members, spread_first,
                  spread_size, counts, &scratch);
}
