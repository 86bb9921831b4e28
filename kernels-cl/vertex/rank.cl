// The ptv2 of a vertex without tracks, which then ranks below no other.
#define DROPPED as_float(0x7fc00000u)

// The whole group sums pt squared over each vertex's tracks, and closes up the numbers of the
// vertices that have any. With is_alone, `counts` are the offsets of the result.
INLINE void sum_vertices(
    const Slice slice, const Range tracks, const Range vertices, __global const int *members,
    __global const uint *first, __global const uint *size, __global const int *label, __global Term *terms,
    __global const float *pt2, __global const int *ndof, __global float *ptv2, __global int *new_number,
    __global int *out_label, __global uint *counts, const bool is_alone,
    LOCAL_POINTER GroupScratch *scratch)
{
    FOR_EACH_MEMBER(place, track, tracks, members) {
        const Term term = {{pt2[track], 0.0f}, 0.0f, label[track]};
        terms[place] = term;
    }
    const Range share = my_share(vertices.end - vertices.first);
    uint my_kept = 0;
    for (uint number = share.first; number < share.end; number++)
        my_kept += ndof[vertices.first + number] >= 0;
    const PrefixSum kept = group_prefix_sum(my_kept, scratch);
    if (is_alone)
        store_end(slice, kept.total, counts);
    else if (local_index() == 0)
        counts[group_index(slice)] = kept.total;
    int next_number = kept.before;
    for (uint number = share.first; number < share.end; number++)
        new_number[vertices.first + number] = ndof[vertices.first + number] >= 0 ? next_number++ : NO_VERTEX;
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_ROW(vertex, vertices) {
        const Sums sums = sum_terms(terms + tracks.first + first[vertex], size[vertex], vertex - vertices.first);
        ptv2[vertex] = ndof[vertex] >= 0 ? sums.of[0] : DROPPED;
    }
    FOR_EACH_ROW(track, tracks)
        out_label[track] = label[track] == NO_VERTEX ? NO_VERTEX : new_number[vertices.first + label[track]];
}

// The whole group writes the vertices that are kept, ranked by ptv2 and then by number. If
// has_order is set, `order` lists them so. Otherwise each counts the lower ones.
INLINE void rank_vertices(
    const Range vertices, const uint out_first, __global const uint *order, const uint has_order,
    __global const int *ndof, __global const float *ptv2,
    __global const int *new_number, __global const float *z, __global const float *weight,
    __global const float *chi2, __global float *out_z, __global float *out_weight, __global float *out_chi2,
    __global int *out_ndof, __global float *out_ptv2, __global int *out_rank)
{
    FOR_EACH_ROW(place, vertices) {
        const uint vertex = has_order ? order[place] : place;
        if (new_number[vertex] == NO_VERTEX)
            continue;
        const uint out = out_first + new_number[vertex];
        const float sum = ptv2[vertex];
        out_z[out] = z[vertex];
        out_weight[out] = weight[vertex];
        out_chi2[out] = chi2[vertex];
        out_ndof[out] = ndof[vertex];
        out_ptv2[out] = sum;
        int rank = has_order ? place - vertices.first : 0;
        #pragma unroll 8
        for (uint other = has_order ? vertices.end : vertices.first; other < vertices.end; other++)
            rank += (ptv2[other] < sum) | ((ptv2[other] == sum) & (other < vertex));
        out_rank[out] = rank;
    }
}

// Launch:  one group per event.
// Writes:  ptv2 and new_number by vertex; out_label by track; the counts of kept vertices.
// Scratch: terms by track.
__kernel void ROOM_FOR(1024) vertex_sum(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global Term *terms, __global const float *restrict pt2,
    __global const int *restrict ndof, __global float *ptv2, __global int *new_number,
    __global int *restrict out_label, __global uint *restrict counts)
{
    __local GroupScratch scratch;
    const Range vertices = event_rows(slice, vertex_offsets);
    sum_vertices(slice, event_rows(slice, track_offsets), vertices, members, first, size, label, terms, pt2, ndof,
                 ptv2, new_number, out_label, counts, false, &scratch);
}

// Launch: one group per event.
// Reads:  counts by event, and as `earlier` the same for sum_before_group.
// Writes: out_offsets, and the out_ columns by kept vertex.
__kernel void vertex_rank(
    const Slice slice, __global const uint *restrict vertex_offsets, __global const uint *counts,
    __global const uint *earlier, const uint are_scanned, __global const uint *restrict order, const uint has_order,
    __global uint *restrict out_offsets,
    __global const int *restrict ndof, __global const float *restrict ptv2, __global const int *restrict new_number,
    __global const float *restrict z, __global const float *restrict weight, __global const float *restrict chi2,
    __global float *restrict out_z, __global float *restrict out_weight, __global float *restrict out_chi2,
    __global int *restrict out_ndof, __global float *restrict out_ptv2, __global int *restrict out_rank)
{
    __local GroupScratch scratch;
    const uint start = sum_before_group(slice, earlier, are_scanned, &scratch);
    store_end(slice, start + counts[group_index(slice)], out_offsets);
    rank_vertices(event_rows(slice, vertex_offsets), start, order, has_order, ndof, ptv2, new_number,
                  z, weight, chi2, out_z, out_weight, out_chi2, out_ndof, out_ptv2, out_rank);
}

// Both, for an event that is alone.
//
// Launch: one group.
__kernel void ROOM_FOR(1024) vertex_sum_and_rank(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, __global Term *terms, __global const float *restrict pt2,
    __global const int *restrict ndof, __global float *ptv2, __global int *new_number,
    __global int *restrict out_label, __global uint *restrict counts,
    __global const float *restrict z, __global const float *restrict weight, __global const float *restrict chi2,
    __global float *restrict out_z, __global float *restrict out_weight, __global float *restrict out_chi2,
    __global int *restrict out_ndof, __global float *restrict out_ptv2, __global int *restrict out_rank)
{
    __local GroupScratch scratch;
    const Range vertices = event_rows(slice, vertex_offsets);
    sum_vertices(slice, event_rows(slice, track_offsets), vertices, members, first, size, label, terms, pt2, ndof,
                 ptv2, new_number, out_label, counts, true, &scratch);
    barrier(CLK_GLOBAL_MEM_FENCE);
    rank_vertices(vertices, 0, 0, false, ndof, ptv2, new_number, z, weight, chi2, out_z, out_weight, out_chi2, out_ndof,
                  out_ptv2, out_rank);
}
