// Large events are clustered with a launch for each step, so that the costly ones spread over the
// device. Their slots are sorted by z exactly.

// This many work-items share a long search. Each takes every TEAM-th slot.
#define TEAM 8
// The slots on each side in which a track first looks for its parent.
#define FIRST_REACH 8

// Searches sorted slots for the first where z - my_z > limit, or >= limit if `or_equal` is set.
INLINE uint first_beyond(Range slots, __global const uint *keys, const float my_z, const float limit, const bool or_equal)
{
    while (slots.first < slots.end) {
        const uint middle = slots.first + (slots.end - slots.first) / 2;
        const float offset = value_of(keys[middle]) - my_z;
        // The key of an unselected track gives NaN, which is beyond everything.
        if (or_equal ? offset < limit : offset <= limit)
            slots.first = middle + 1;
        else
            slots.end = middle;
    }
    return slots.first;
}

// Launch: one work-item per slot.
// Reads:  keys and slot_track, sorted by z.
// Writes: each slot's measurement, and its window, which has just the tracks within eps.
__kernel void vertex_find_windows(
    const Slice slice, __global const uint *restrict track_offsets, const uint events, __global const uint *restrict keys,
    __global const uint *restrict slot_track, __global const float *restrict variance, const float eps,
    __global Measurement *restrict slot_measurement, __global Range *restrict slot_window)
{
    const uint slot = global_index(slice);
    if (slot >= track_offsets[events])
        return;
    const Range event = event_with(slot, track_offsets, events).rows;
    const bool is_selected = keys[slot] != UNSELECTED_KEY;
    const Measurement me = {is_selected ? value_of(keys[slot]) : 0.0f, variance[slot_track[slot]]};
    const Range below = {event.first, slot}, above = {slot, event.end};
    const Range window = {is_selected ? first_beyond(below, keys, me.z, -eps, true) : slot,
                          is_selected ? first_beyond(above, keys, me.z, eps, false) : slot};
    slot_measurement[slot] = me;
    slot_window[slot] = window;
}

// The slots of a group that need a long search. Only a few do, and the others should not wait beside them.
typedef struct {
    GroupScratch scratch;
    uint slots[1024];
    uint answers[1024]; // by work-item
} Backlog;

// The whole group lists those slots, and returns their number.
INLINE uint fill_backlog(const uint slot, const bool needs_search, LOCAL_POINTER Backlog *backlog)
{
    const PrefixSum needing = group_prefix_sum(needs_search, &backlog->scratch);
    if (needs_search)
        backlog->slots[needing.before] = slot;
    return needing.total;
}

// The whole group runs the statement that follows, until each of the `tasks` has had a team.
#define FOR_EACH_TASK(task, tasks) \
    for (uint start = 0, task = local_index() / TEAM; start < (tasks); start += group_size() / TEAM, task += group_size() / TEAM)

// Launch: one work-item per slot.
// Writes: slot_density; density and parent by track.
__kernel void vertex_count_neighbours(
    const Slice slice, __global uint *slot_track, __global Measurement *slot_measurement,
    __global Range *slot_window, __global int *slot_density,
    const uint algorithm, const float eps, const float chi2max, const float max_variance, const int min_tracks,
    __global const uint *restrict track_offsets, const uint events, __global int *density, __global uint *parent)
{
    __local Backlog backlog;
    const Slots slots = {slot_track, slot_measurement, slot_window, slot_density};
    const Rules rules = {algorithm, eps, chi2max, max_variance, min_tracks};
    const uint own = global_index(slice);
    const bool exists = own < track_offsets[events], counts = exists && has_neighbours(own, slots, rules);
    const bool needs_search = counts && algorithm != DBSCAN;
    if (exists && !needs_search)
        store_density(own, counts ? slot_window[own].end - slot_window[own].first - 1 : 0, slots, density, parent);
    const uint tasks = fill_backlog(own, needs_search, &backlog), member = local_index() % TEAM;
    FOR_EACH_TASK(task, tasks) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint slot = backlog.slots[min(task, tasks - 1)];
        const Range share = {slot_window[slot].first + member, task < tasks ? slot_window[slot].end : 0};
        backlog.answers[local_index()] = count_near(slot, share, TEAM, slots, rules);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (task < tasks && member == 0) {
            int near = 0;
            for (uint other = 0; other < TEAM; other++)
                near += backlog.answers[local_index() + other];
            store_density(slot, near - 1, slots, density, parent);
        }
    }
}

// Looks for a track's parent up to `reach` slots away, in the slots where slot % step == number. It sets
// `is_final` if no slot further away can be as close.
INLINE uint closest_within(const uint slot, const uint reach, const uint step, const uint number, const Slots slots,
                           const Rules rules, bool *is_final)
{
    const Range window = slots.window[slot];
    const Range near = {slot - min(reach, slot - window.first), slot + min(reach + 1, window.end - slot)};
    const Range share = {near.first + (number - near.first) % step, near.end};
    const uint closest = closest_above(slot, share, step, slots, rules);
    const float z = slots.measurement[slot].z, least = closest == slot ? rules.eps : fabs(slots.measurement[closest].z - z);
    *is_final = (near.first == window.first || z - slots.measurement[near.first - 1].z > least)
             && (near.end == window.end || slots.measurement[near.end].z - z > least);
    return closest;
}

// Chooses between two candidates for a slot's parent. The slot's own number stands for no candidate.
INLINE uint better_parent(const uint slot, const uint a, const uint b, const Slots slots)
{
    const float z = slots.measurement[slot].z, to_a = fabs(z - slots.measurement[a].z), to_b = fabs(z - slots.measurement[b].z);
    return b == slot || (a != slot && (to_a < to_b || (to_a == to_b && wins_tie(slots, a, b)))) ? a : b;
}

// Launch:  one work-item per slot.
// Updates: parent by track.
__kernel void vertex_link(
    const Slice slice, __global uint *slot_track, __global Measurement *slot_measurement,
    __global Range *slot_window, __global int *slot_density,
    const uint algorithm, const float eps, const float chi2max, const float max_variance, const int min_tracks,
    __global const uint *restrict track_offsets, const uint events, __global uint *parent)
{
    __local Backlog backlog;
    const Slots slots = {slot_track, slot_measurement, slot_window, slot_density};
    const Rules rules = {algorithm, eps, chi2max, max_variance, min_tracks};
    const uint own = global_index(slice);
    const bool exists = own < track_offsets[events], joins = exists && joins_closest(own, slots, rules);
    if (exists && !joins)
        link_core(own, slots, rules, true, parent);
    bool is_final = true;
    if (joins) {
        const uint closest = closest_within(own, FIRST_REACH, 1, 0, slots, rules, &is_final);
        if (is_final)
            parent[slot_track[own]] = slot_track[closest];
    }

    const uint tasks = fill_backlog(own, !is_final, &backlog), member = local_index() % TEAM;
    FOR_EACH_TASK(task, tasks) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint slot = backlog.slots[min(task, tasks - 1)];
        uint closest = slot;
        is_final = task >= tasks;
        for (uint reach = TEAM * FIRST_REACH; !is_final; reach *= 4)
            closest = closest_within(slot, reach, TEAM, member, slots, rules, &is_final);
        backlog.answers[local_index()] = closest;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (task < tasks && member == 0) {
            for (uint other = 1; other < TEAM; other++)
                closest = better_parent(slot, closest, backlog.answers[local_index() + other], slots);
            parent[slot_track[slot]] = slot_track[closest];
        }
    }
}

// Launch: one work-item per track.
// Writes: shortcut by track.
__kernel void vertex_find_shortcuts(const Slice slice, __global const uint *restrict track_offsets, const uint events,
                                    __global const uint *restrict parent, __global uint *restrict shortcut)
{
    if (global_index(slice) < track_offsets[events])
        shortcut[global_index(slice)] = shortcut_from(global_index(slice), parent);
}

// Launch:  one group per event.
// Writes:  label by track; the event's rough lists, which replace the shortcuts in `spare`; the start
//          and the size of each list. All positions count from the start of the event.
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
    const Slice slice, __global const uint *restrict track_offsets, const uint events,
    __global const uint *restrict rough_members, __global const int *restrict label,
    __global const uint *restrict vertex_offsets, __global const uint *restrict first,
    __global const uint *restrict size, __global int *restrict members)
{
    if (global_index(slice) >= track_offsets[events])
        return;
    const Event event = event_with(global_index(slice), track_offsets, events);
    const uint start = event.rows.first, first_cluster = vertex_offsets[event.number], largest_group = 1024;
    place_member(global_index(slice) - start, largest_group, rough_members + start, label + start,
                 first + first_cluster, size + first_cluster, members + start);
}
