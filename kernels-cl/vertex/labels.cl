// Walking to a root in several legs keeps a chain of n tracks from costing n * n steps.
#define SHORTCUT_STEPS 256
#define NO_MEMBER 0xffffffffu
// The number of loads that are in flight at once, on each side of a member.
#define MEMBERS_AT_ONCE 4

INLINE uint shortcut_from(const uint track, __global const uint *parent)
{
    uint ancestor = parent[track];
    #pragma unroll 1
    for (uint step = 0; step < SHORTCUT_STEPS && parent[ancestor] != ancestor; step++)
        ancestor = parent[ancestor];
    return ancestor;
}

// The whole group numbers an event's clusters by their roots, labels its tracks, and returns the
// number of clusters. A root with fewer than min_tracks neighbours is noise.
INLINE uint label_tracks(const Range tracks, __global const uint *parent, __global const int *density,
                         const int min_tracks, __global const uint *shortcut, __global int *label,
                         LOCAL_POINTER GroupScratch *scratch)
{
    const Range share = my_share(tracks.end - tracks.first);
    uint seeds = 0;
    for (uint track = tracks.first + share.first; track < tracks.first + share.end; track++)
        seeds += (parent[track] == track) & (density[track] >= min_tracks);
    const PrefixSum sum = group_prefix_sum(seeds, scratch);
    int next_number = sum.before;
    for (uint track = tracks.first + share.first; track < tracks.first + share.end; track++)
        if (parent[track] == track)
            label[track] = density[track] >= min_tracks ? next_number++ : NO_VERTEX;
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);

    FOR_EACH_ROW(track, tracks) {
        uint root = shortcut[track];
        while (shortcut[root] != root)
            root = shortcut[root];
        if (root != track)
            label[track] = label[root];
    }
    return sum.total;
}

// The whole group lists the tracks of each cluster, and fills the rest with NO_MEMBER. `first` and `size`
// start at the event's first cluster. The tracks take their places in turns of one group's size, so only
// tracks of the same turn can be out of order.
INLINE void list_roughly(const Range tracks, const uint clusters, __global const int *label,
                         __global uint *rough_place, __global uint *rough_members,
                         __global uint *first, __global uint *size, LOCAL_POINTER GroupScratch *scratch)
{
    const uint track_count = tracks.end - tracks.first;
    FOR_EACH_IN_GROUP(cluster, clusters)
        size[cluster] = 0;
    for (uint start = 0; start < track_count; start += group_size()) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        const uint track = tracks.first + start + local_index();
        if (track < tracks.end && label[track] != NO_VERTEX)
            rough_place[track] = atomic_inc(&size[label[track]]);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    const Range share = my_share(clusters);
    uint mine = 0;
    for (uint cluster = share.first; cluster < share.end; cluster++)
        mine += size[cluster];
    const PrefixSum listed = group_prefix_sum(mine, scratch);
    uint next_place = listed.before;
    for (uint cluster = share.first; cluster < share.end; cluster++) {
        first[cluster] = next_place;
        next_place += size[cluster];
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_ROW(track, tracks)
        if (label[track] != NO_VERTEX)
            rough_members[tracks.first + first[label[track]] + rough_place[track]] = track - tracks.first;
    const Range unlisted = {tracks.first + listed.total, tracks.end};
    FOR_EACH_ROW(place, unlisted)
        rough_members[place] = NO_MEMBER;
}

// Moves a member to its place in ascending order, in which every later sum is taken. It needs to look only
// at the members of its own turn. `turn_size` is a power of two, and at least the size of the group that made the lists.
// `place` and all arrays count from the start of the event.
INLINE void place_member(const uint place, const uint turn_size, __global const uint *rough_members,
                         __global const int *label, __global const uint *first, __global const uint *size,
                         __global int *members)
{
    const uint member = rough_members[place];
    uint true_place = place;
    if (member != NO_MEMBER) {
        const uint cluster = label[member], last = first[cluster] + size[cluster] - 1;
        bool goes_on = true;
        // A place beyond the list stands for the member itself.
        for (uint reach = 1; goes_on; reach += MEMBERS_AT_ONCE) {
            #pragma unroll
            for (uint away = reach; away < reach + MEMBERS_AT_ONCE; away++) {
                const bool has_before = away <= place - first[cluster], has_after = away <= last - place;
                const uint before = rough_members[has_before ? place - away : place], after = rough_members[has_after ? place + away : place];
                true_place += (after < member) - (before > member);
                goes_on = (has_before & ((before ^ member) < turn_size)) | (has_after & ((after ^ member) < turn_size));
            }
        }
    }
    members[true_place] = member;
}

// Labels an event's tracks and lists them roughly. It overwrites `parent`. `spare` holds the shortcuts
// at the start, and the rough lists at the end.
INLINE void list_clusters(const Slice slice, const Range tracks, __global uint *parent, __global uint *spare,
                          __global const int *density, const int min_tracks, __global int *label,
                          __global uint *first, __global uint *size, __global uint *counts,
                          LOCAL_POINTER GroupScratch *scratch)
{
    const uint clusters = label_tracks(tracks, parent, density, min_tracks, spare, label, scratch);
    store_count(slice, clusters, counts);
    list_roughly(tracks, clusters, label, parent, spare, first + tracks.first, size + tracks.first, scratch);
}
