// Sums pt squared over each vertex's tracks, and counts the vertices that have any.
//
// Launch: one group per event.
// Writes: ptv2 by vertex; kept_counts by event.
__kernel void vertex_sum(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global const float *restrict pt2,
    __global const int *restrict ndof, __global float *restrict ptv2,
    __global uint *restrict kept_counts)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);

    uint my_kept = 0;
    FOR_EACH_IN_GROUP(number, vertices.end - vertices.first) {
        const uint vertex = vertices.first + number;
        const VertexTracks mine = vertex_tracks(tracks, members, first[vertex], size[vertex], label, number);
        float sum = 0.0f;
        FOR_EACH_TRACK(track, mine)
            sum += pt2[track];
        ptv2[vertex] = sum;
        my_kept += ndof[vertex] >= 0;
    }
    const uint kept = group_sum(my_kept, &scratch);
    if (local_index() == 0)
        kept_counts[group_index(slice)] = kept;
}

// Drops the vertices without tracks, closes up the numbers, and ranks by ptv2 and then by number.
//
// Launch:  one group per event.
// Writes:  out_label by track, and the other out_ columns by kept vertex.
// Scratch: new_number by vertex.
__kernel void vertex_rank(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict label,
    __global const float *restrict z, __global const float *restrict weight,
    __global const float *restrict chi2, __global const int *restrict ndof,
    __global const float *restrict ptv2, __global int *new_number,
    __global const uint *restrict out_offsets, __global int *restrict out_label,
    __global float *restrict out_z, __global float *restrict out_weight,
    __global float *restrict out_chi2, __global int *restrict out_ndof,
    __global float *restrict out_ptv2, __global int *restrict out_rank)
{
    __local GroupScratch scratch;
    const Range tracks = event_rows(slice, track_offsets);
    const Range vertices = event_rows(slice, vertex_offsets);
    const uint out_first = event_rows(slice, out_offsets).first;

    const Range share = my_share(vertices.end - vertices.first);
    uint my_kept = 0;
    for (uint number = share.first; number < share.end; number++)
        my_kept += ndof[vertices.first + number] >= 0;
    uint next_number = group_prefix_sum(my_kept, &scratch).before;

    for (uint vertex = vertices.first + share.first; vertex < vertices.first + share.end; vertex++) {
        if (ndof[vertex] < 0)
            continue;
        const float sum = ptv2[vertex];
        int rank = 0;
        for (uint other = vertices.first; other < vertices.end; other++)
            rank += (ndof[other] >= 0) & ((ptv2[other] < sum) | ((ptv2[other] == sum) & (other < vertex)));
        const uint out = out_first + next_number;
        new_number[vertex] = next_number++;
        out_z[out] = z[vertex];
        out_weight[out] = weight[vertex];
        out_chi2[out] = chi2[vertex];
        out_ndof[out] = ndof[vertex];
        out_ptv2[out] = sum;
        out_rank[out] = rank;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(index, tracks.end - tracks.first) {
        const int number = label[tracks.first + index];
        out_label[tracks.first + index] = number == NO_VERTEX ? NO_VERTEX : new_number[vertices.first + number];
    }
}
