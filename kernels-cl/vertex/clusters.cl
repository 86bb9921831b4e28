// Walking to a root in two legs keeps a chain of n tracks from costing n * n steps.
#define SHORTCUT_STEPS 256

// Numbers each event's clusters by their roots, and labels the tracks.
//
// Launch:  one group per event.
// Reads:   parent and density by track. A root with fewer than min_tracks neighbours is noise.
// Writes:  label by track; cluster_counts by event.
// Scratch: shortcut by track.
__kernel void vertex_label_tracks(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict parent, __global const int *restrict density,
    const int min_tracks, __global uint *shortcut, __global int *label,
    __global uint *restrict cluster_counts)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range share = my_share(tracks.end - tracks.first);

    uint seeds = 0;
    for (uint track = tracks.first + share.first; track < tracks.first + share.end; track++) {
        uint ancestor = parent[track];
        seeds += (ancestor == track) & (density[track] >= min_tracks);
        for (uint step = 0; step < SHORTCUT_STEPS && parent[ancestor] != ancestor; step++)
            ancestor = parent[ancestor];
        shortcut[track] = ancestor;
    }

    const PrefixSum sum = group_prefix_sum(seeds, &scratch);
    int next_number = sum.before;
    for (uint track = tracks.first + share.first; track < tracks.first + share.end; track++)
        if (parent[track] == track)
            label[track] = density[track] >= min_tracks ? next_number++ : NO_VERTEX;
    if (local_index() == 0)
        cluster_counts[group_index(slice)] = sum.total;
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(index, tracks.end - tracks.first) {
        const uint track = tracks.first + index;
        uint root = shortcut[track];
        while (shortcut[root] != root)
            root = shortcut[root];
        if (root != track)
            label[track] = label[root];
    }
}

// Lists each cluster's tracks in ascending order, which is the order of every later sum.
//
// Tracks take places in their cluster one group's worth at a time, so a track ends up less than a
// group's size from where it belongs, and counting the lower ones within that reach puts it there.
//
// Launch:  one group per event.
// Writes:  members by track: an event's lists one after another, then -1. For each cluster, first
//          and size, its part of that. All count from the start of the event.
// Scratch: rough_place and rough_members by track.
__kernel void vertex_list_members(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict cluster_offsets, __global const int *restrict label,
    __global uint *rough_place, __global uint *rough_members, __global int *restrict members,
    __global uint *first, __global uint *size)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range clusters = event_rows(slice, cluster_offsets);
    const uint track_count = tracks.end - tracks.first;

    FOR_EACH_IN_GROUP(index, clusters.end - clusters.first)
        size[clusters.first + index] = 0;
    for (uint start = 0; start < track_count; start += group_size()) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        const uint track = tracks.first + start + local_index();
        if (track < tracks.end && label[track] != NO_VERTEX)
            rough_place[track] = atomic_inc(&size[clusters.first + label[track]]);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    const Range share = my_share(clusters.end - clusters.first);
    uint mine = 0;
    for (uint index = share.first; index < share.end; index++)
        mine += size[clusters.first + index];
    const PrefixSum listed = group_prefix_sum(mine, &scratch);
    uint next_place = listed.before;
    for (uint index = share.first; index < share.end; index++) {
        first[clusters.first + index] = next_place;
        next_place += size[clusters.first + index];
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(index, track_count) {
        const uint track = tracks.first + index;
        if (label[track] != NO_VERTEX)
            rough_members[tracks.first + first[clusters.first + label[track]] + rough_place[track]] = index;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(place, track_count) {
        if (place >= listed.total) {
            members[tracks.first + place] = -1;
            continue;
        }
        const uint member = rough_members[tracks.first + place];
        const uint cluster = clusters.first + label[tracks.first + member];
        const uint from = max(first[cluster], place - min(place, group_size()));
        const uint to = min(first[cluster] + size[cluster], place + group_size());
        uint true_place = from;
        for (uint other = tracks.first + from; other < tracks.first + to; other++)
            true_place += rough_members[other] < member;
        members[tracks.first + true_place] = member;
    }
}
