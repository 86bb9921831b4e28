// Clustering has six steps. Small events go through all of them in one launch, and large ones in a
// launch for each, so that the costly ones spread over the device.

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

// Launch: one work-item per track.
// Writes: shortcut by track.
__kernel void vertex_find_shortcuts(const Slice slice, const uint tracks, __global const uint *restrict parent,
                                    __global uint *restrict shortcut)
{
    if (global_index(slice) < tracks)
        shortcut[global_index(slice)] = shortcut_from(global_index(slice), parent);
}

// Launch:  one group per event.
// Writes:  label by track; in place of the shortcuts an event's rough lists one after another; each
//          cluster's part of that, as spread lists. All count from the start of the event.
// Scratch: parent, once it has been read.
__kernel void ROOM_FOR(1024) vertex_list_clusters(
    const Slice slice, __global const uint *restrict track_offsets, __global uint *spare, const int min_tracks,
    __global const int *density, __global uint *parent, __global int *label,
    __global uint *spread_first, __global uint *spread_size, __global uint *counts)
{
    __local GroupScratch scratch;
    list_clusters(slice, event_rows(slice, track_offsets), parent, spare, density, min_tracks, label,
                  spread_first, spread_size, counts, &scratch);
}

// Launch: one work-item per track.
// Writes: members by track.
__kernel void vertex_sort_members(
    const Slice slice, const uint tracks, __global const uint *restrict track_offsets, const uint events,
    __global const uint *restrict rough_members, __global const int *restrict label,
    __global const uint *restrict vertex_offsets, __global const uint *restrict first,
    __global const uint *restrict size, __global int *restrict members)
{
    if (global_index(slice) >= tracks)
        return;
    const Event event = event_with(global_index(slice), track_offsets, events);
    const uint start = event.rows.first, first_cluster = vertex_offsets[event.number], largest_group = 1024;
    place_member(global_index(slice) - start, largest_group, rough_members + start, label + start,
                 first + first_cluster, size + first_cluster, members + start);
}

// All six.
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
    FOR_EACH_ROW(track, tracks)
        slot_track[track] = shortcut_from(track, parent);
    list_clusters(slice, tracks, parent, slot_track, density, min_tracks, label, spread_first, spread_size,
                  counts, &scratch);
    barrier(CLK_GLOBAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(place, tracks.end - tracks.first)
        place_member(place, group_size(), slot_track + tracks.first, label + tracks.first,
                     spread_first + tracks.first, spread_size + tracks.first, members + tracks.first);
}
