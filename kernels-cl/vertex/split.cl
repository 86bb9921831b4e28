#define SPLIT_MIN_NDOF 4
#define SPLIT_NDOF_LIMIT 512
#define SPLIT_MIN_CHI2_PER_NDOF 9.0f
#define SPLIT_MIN_SEPARATION 4.0f
#define SPLIT_MAX_ROUNDS 20

// Two-means along z. Marks the tracks of the upper side, and says whether the sides are distinct.
// Each comparison is written so that a NaN takes the same branch as in the twin.
bool find_two_sides(const VertexTracks mine, const float centre, __global const float *z,
                    __global const float *variance, __global uchar *upper)
{
    FOR_EACH_TRACK(track, mine)
        upper[track] = !(z[track] - centre < 0.0f);

    float lower_weight, upper_weight, lower_mean, upper_mean;
    bool moved = true;
    for (int round = 0; moved && round < SPLIT_MAX_ROUNDS; round++) {
        float lower_moment = 0.0f, upper_moment = 0.0f;
        lower_weight = upper_weight = 0.0f;
        FOR_EACH_TRACK(track, mine) {
            const float weight = 1.0f / variance[track];
            const float moment = (z[track] - centre) * weight;
            if (upper[track]) {
                upper_weight += weight;
                upper_moment += moment;
            } else {
                lower_weight += weight;
                lower_moment += moment;
            }
        }
        lower_mean = lower_moment / lower_weight;
        upper_mean = upper_moment / upper_weight;

        moved = false;
        FOR_EACH_TRACK(track, mine) {
            const float offset = z[track] - centre;
            const uchar side = !(fabs(offset - lower_mean) < fabs(offset - upper_mean));
            moved |= side != upper[track];
            upper[track] = side;
        }
    }
    if (lower_weight == 0.0f || upper_weight == 0.0f)
        return false;
    const float gap = lower_mean - upper_mean;
    return !(gap * gap / (1.0f / lower_weight + 1.0f / upper_weight) < SPLIT_MIN_SEPARATION);
}

// Decides which badly fitting vertices are really two.
//
// Launch: one group per event.
// Writes: splits by vertex; upper for the tracks of those that split; new_counts by event, the
//         vertices that there will be.
__kernel void vertex_find_splits(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global const float *restrict z,
    __global const float *restrict variance, __global const float *restrict vertex_z,
    __global const float *restrict chi2, __global const int *restrict ndof,
    __global uchar *restrict splits, __global uchar *restrict upper,
    __global uint *restrict new_counts)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);

    uint my_count = 0;
    FOR_EACH_IN_GROUP(number, vertices.end - vertices.first) {
        const uint vertex = vertices.first + number;
        const VertexTracks mine = vertex_tracks(tracks, members, first[vertex], size[vertex], label, number);
        const bool is_two = ndof[vertex] >= SPLIT_MIN_NDOF && ndof[vertex] < SPLIT_NDOF_LIMIT
                         && !(chi2[vertex] < SPLIT_MIN_CHI2_PER_NDOF * (float)ndof[vertex])
                         && find_two_sides(mine, vertex_z[vertex], z, variance, upper);
        splits[vertex] = is_two;
        my_count += is_two ? 2 : 1;
    }
    const uint count = group_sum(my_count, &scratch);
    if (local_index() == 0)
        new_counts[group_index(slice)] = count;
}

// Moves the upper side of each vertex that splits to a new one, numbered after the old ones.
//
// Launch: one group per event.
// Writes: new_label by track; new_first and new_size by new vertex. Both halves keep the whole list.
__kernel void vertex_apply_splits(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global const uchar *restrict splits,
    __global const uchar *restrict upper, __global const uint *restrict new_offsets,
    __global int *restrict new_label, __global uint *restrict new_first,
    __global uint *restrict new_size)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);
    const uint new_event_first = event_rows(slice, new_offsets).first;
    const uint old_count = vertices.end - vertices.first;
    copy_unlabelled(tracks, label, new_label);

    const Range share = my_share(old_count);
    uint my_splits = 0;
    for (uint number = share.first; number < share.end; number++)
        my_splits += splits[vertices.first + number];
    uint next_number = old_count + group_prefix_sum(my_splits, &scratch).before;

    for (uint number = share.first; number < share.end; number++) {
        const uint vertex = vertices.first + number;
        const bool is_two = splits[vertex];
        const VertexTracks mine = vertex_tracks(tracks, members, first[vertex], size[vertex], label, number);
        FOR_EACH_TRACK(track, mine)
            new_label[track] = is_two && upper[track] ? next_number : number;
        new_first[new_event_first + number] = first[vertex];
        new_size[new_event_first + number] = size[vertex];
        if (is_two) {
            new_first[new_event_first + next_number] = first[vertex];
            new_size[new_event_first + next_number] = size[vertex];
            next_number++;
        }
    }
}
