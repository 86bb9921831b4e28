// Clusters a small event in one launch. large_clusters.cl has a kernel for each of its steps.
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
    FOR_EACH_ROW(slot, tracks) {
        const int near = has_neighbours(slot, slots, rules) ? count_near(slot, slots.window[slot], 1, slots, rules) : 1;
        store_density(slot, near - 1, slots, density, parent);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    FOR_EACH_ROW(slot, tracks) {
        if (joins_closest(slot, slots, rules))
            parent[slots.track[slot]] = slots.track[closest_above(slot, slots.window[slot], 1, slots, rules)];
        else
            link_core(slot, slots, rules, false, parent);
    }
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
