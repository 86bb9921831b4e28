#define NO_VERTEX (-1)
#define MIN_HITS 4
#define LOOSE_QUALITY 2

// Decides which tracks take part.
//
// Launch: one work-item per track.
// Reads:  z, ez, pt by track; hits and quality by track only where their flags are set.
// Writes: selected, variance, pt2 by track; all zero for a track that is not selected.
__kernel void vertex_select(const Slice slice, __global const uint *restrict track_offsets,
                            const uint events, __global const float *restrict z,
                            __global const float *restrict ez, __global const float *restrict pt,
                            __global const int *restrict hits, const uint has_hits,
                            __global const int *restrict quality, const uint has_quality,
                            const float pt_min, __global uchar *restrict selected,
                            __global float *restrict variance, __global float *restrict pt2)
{
    const uint track = global_index(slice);
    if (track >= track_offsets[events])
        return;
    const float error = ez[track];
    const float momentum = pt[track];
    const bool keep = isfinite(z[track]) && isfinite(error) && isfinite(momentum)
                   && error > 0.0f && momentum >= pt_min
                   && (!has_hits || hits[track] >= MIN_HITS)
                   && (!has_quality || quality[track] >= LOOSE_QUALITY);
    selected[track] = keep;
    variance[track] = keep ? error * error : 0.0f;
    pt2[track] = keep ? momentum * momentum : 0.0f;
}
