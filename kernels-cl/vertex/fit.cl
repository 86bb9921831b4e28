// The tracks of one vertex: those of a cluster's list that carry its label. Outliers and the other
// half of a split stay in the list under other labels.
typedef struct {
    __global const int *list;
    uint length;
    uint event_first_track;
    __global const int *label;
    int vertex;
} VertexTracks;

VertexTracks vertex_tracks(const Range tracks, __global const int *members, const uint first,
                           const uint size, __global const int *label, const uint vertex)
{
    const VertexTracks mine = {members + tracks.first + first, size, tracks.first, label, (int)vertex};
    return mine;
}

// Runs the statement that follows for each row `track` of a vertex, in ascending order.
#define FOR_EACH_TRACK(track, mine)                                                         \
    for (uint place = 0, track; place < (mine).length; place++)                             \
        if (track = (mine).event_first_track + (mine).list[place], (mine).label[track] == (mine).vertex)

// Carries over the labels that no vertex will write.
void copy_unlabelled(const Range tracks, __global const int *label, __global int *new_label)
{
    FOR_EACH_IN_GROUP(index, tracks.end - tracks.first)
        if (label[tracks.first + index] == NO_VERTEX)
            new_label[tracks.first + index] = NO_VERTEX;
}

// Fits each vertex to its tracks, and rejects those whose chi2 is above the cut.
//
// Launch: one group per event.
// Writes: new_label by track; vertex_z, weight, chi2 and ndof by vertex. A vertex that keeps no
//         track has an ndof of -1.
// Agrees: bit for bit, because one work-item sums a whole vertex in the order of its rows.
__kernel void vertex_fit(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global const float *restrict z,
    __global const float *restrict variance, const float cut, __global int *restrict new_label,
    __global float *restrict vertex_z, __global float *restrict weight,
    __global float *restrict chi2, __global int *restrict ndof)
{
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);
    copy_unlabelled(tracks, label, new_label);

    FOR_EACH_IN_GROUP(number, vertices.end - vertices.first) {
        const uint vertex = vertices.first + number;
        const VertexTracks mine = vertex_tracks(tracks, members, first[vertex], size[vertex], label, number);
        float weight_sum = 0.0f;
        float moment = 0.0f;
        FOR_EACH_TRACK(track, mine) {
            const float track_weight = 1.0f / variance[track];
            weight_sum += track_weight;
            moment += z[track] * track_weight;
        }
        const float mean = moment / weight_sum;

        float chi2_sum = 0.0f;
        int freedom = -1;
        FOR_EACH_TRACK(track, mine) {
            const float residual = mean - z[track];
            const float track_chi2 = residual * (residual / variance[track]);
            const bool is_outlier = track_chi2 > cut;
            new_label[track] = is_outlier ? NO_VERTEX : mine.vertex;
            if (!is_outlier) {
                chi2_sum += track_chi2;
                freedom++;
            }
        }
        vertex_z[vertex] = mean;
        weight[vertex] = freedom > 0 ? weight_sum * ((float)freedom / chi2_sum) : weight_sum;
        chi2[vertex] = chi2_sum;
        ndof[vertex] = freedom;
    }
}
