INLINE float chi2_from(const float mean, const float z, const float variance)
{
    return (mean - z) * ((mean - z) / variance);
}

INLINE void store_fit(const uint vertex, const float weight_sum, const float chi2_sum, const int tracks,
                      __global float *weight, __global float *chi2, __global int *ndof)
{
    weight[vertex] = tracks > 1 ? weight_sum * ((float)(tracks - 1) / chi2_sum) : weight_sum;
    chi2[vertex] = chi2_sum;
    ndof[vertex] = tracks - 1;
}

// Fits each vertex to its tracks, and rejects those whose chi2 is above the cut.
//
// Launch:  one group per event.
// Writes:  new_label by track; vertex_z, weight, chi2 and ndof by vertex. A vertex that keeps no
//          track has an ndof of -1.
// Scratch: terms by track.
// Agrees:  bit for bit, because one work-item sums a whole vertex in the order of its rows.
__kernel void ROOM_FOR(1024) vertex_fit(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global Term *terms, __global const float *restrict z,
    __global const float *restrict variance, const float cut, __global int *new_label,
    __global float *vertex_z, __global float *weight, __global float *restrict chi2,
    __global int *restrict ndof)
{
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);

    FOR_EACH_MEMBER(place, track, tracks, members) {
        const float track_weight = 1.0f / variance[track];
        const Term term = {{track_weight, z[track] * track_weight}, 0.0f, label[track]};
        terms[place] = term;
    }
    FOR_EACH_ROW(track, tracks)
        new_label[track] = label[track];
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_ROW(vertex, vertices) {
        const Sums sums = sum_terms(terms + tracks.first + first[vertex], size[vertex], vertex - vertices.first);
        weight[vertex] = sums.of[0];
        vertex_z[vertex] = sums.of[1] / sums.of[0];
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_MEMBER(place, track, tracks, members) {
        const int number = label[track];
        if (number == NO_VERTEX)
            continue;
        const float track_chi2 = chi2_from(vertex_z[vertices.first + number], z[track], variance[track]);
        const bool is_outlier = track_chi2 > cut;
        const Term term = {{track_chi2, 0.0f}, 0.0f, is_outlier ? NO_VERTEX : number};
        terms[place] = term;
        if (is_outlier)
            new_label[track] = NO_VERTEX;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_ROW(vertex, vertices) {
        const float weight_sum = weight[vertex];
        const Sums sums = sum_terms(terms + tracks.first + first[vertex], size[vertex], vertex - vertices.first);
        store_fit(vertex, weight_sum, sums.of[0], sums.terms, weight, chi2, ndof);
    }
}
