// A filter omits the last cluster, and needs three.
#define MIN_CLUSTERS 4

// Launch: one work-item per cluster.
// Reads:  the number of tracks that use each cluster, only if has_tracks is set.
// Writes: hits by cluster.
__kernel void tpc_pack_clusters(
    const Slice slice, const uint clusters, __global const uchar *restrict sector,
    __global const uchar *restrict row, __global const uchar *restrict flags,
    __global const float *restrict y, __global const float *restrict z,
    __global const float *restrict charge, IN tracks, const uint has_tracks, __global Hit *restrict hits)
{
    const uint at = global_index(slice);
    if (at >= clusters)
        return;
    const uint all_flags = flags[at] | (has_tracks && tracks[at] > 1 ? SHARED : 0);
    const Hit hit = {y[at], z[at], charge[at], row[at] | (uint)sector[at] << 8 | all_flags << 16};
    hits[at] = hit;
}

// Filters all but the last of `count` clusters, outward with the full covariance or else inward.
INLINE bool filter_segment(Filter *filter, TPC, __global const Hit *restrict hits, IN listed, const int count, const bool is_outward)
{
    reset_reference(filter);
    set_variances(&filter->now, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f);
    Hit ahead = hits[listed[is_outward ? 0 : count - 1]];
    for (int number = 0; number < count - 1; number++) {
        const Hit hit = ahead;
        ahead = hits[listed[is_outward ? number + 1 : count - 2 - number]];
        if (!step_to(filter, tpc, tpc->row_x[hit_row(hit)], MAX_SINE, is_outward))
            return false;
        const Pair variances = cluster_variances(tpc, hit_row(hit), hit.z, hit_flags(hit), filter->s0, filter->t0);
        if (number == 0)
            anchor(&filter->now, hit.y, hit.z, variances, 1.0f, 10.0f, 10.0f);
        else
            update(filter, tpc, hit.y, hit.z, variances);
    }
    return count >= MIN_CLUSTERS && is_sound(&filter->now);
}

// Bins each event's segments by falling work, so that neighbouring work-items of the refit have about as much.
//
// Launch: one work-item per segment.
// Writes: bin by segment, with `classes` bins for each event.
__kernel void tpc_bin_segments(const Slice slice, const Shape shape, const uint classes, IN segments, OUT bin)
{
    TAKE_ROW(global_index(slice), segments);
    const Segment segment = load_Segment(OPEN(segments), row.index);
    const int work = segment.parent == NONE ? min(segment.size / 3, (int)classes - 1) : 0;
    bin[row.at] = (row.event + 1) * classes - 1 - work;
}

// Gives each local segment a state at its outer end, and one at its inner end.
//
// Launch: one work-item per segment, which `order` gives.
// Reads:  listed_before, the scan of the segments' sizes.
// Writes: refits.
__kernel void tpc_refit(const Slice slice, const Shape shape, TPC, IN segments, IN listed, IN listed_before,
                        IN cluster_offsets, __global const Hit *restrict hits, IN order, OUT refits)
{
    if (global_index(slice) >= segments[shape.events])
        return;
    TAKE_ROW(order[global_index(slice)], segments);
    const Segment segment = load_Segment(OPEN(segments), row.index);
    const int first = listed_before[row.at] - listed[row.event];
    IN own = cell(OPEN(listed), 0, first);
    hits += cluster_offsets[row.event];

    const float inner_z = hits[own[0]].z, outer_z = hits[own[segment.size - 1]].z;
    Refit refit = {DROPPED, 0, first, hit_row(hits[own[0]]), inner_z < outer_z ? inner_z : outer_z,
                   inner_z < outer_z ? outer_z : inner_z};
    if (is_usable(segment.state) && segment.parent != NONE) {
        refit.status = EXTRAPOLATED;
        refit.outer.state = segment.state;
        set_variances(&refit.outer, 1.0f, 1.0f, 1.0f, 1.0f, 10.0f);
    } else if (is_usable(segment.state)) {
        Filter filter;
        filter.now.state = segment.state;
        refit.status = filter_segment(&filter, tpc, hits, own, segment.size, true) ? REFITTED : CRUDE;
        if (refit.status == CRUDE) {
            filter.now.state = segment.state;
            set_variances(&filter.now, 1.0f, 1.0f, 0.01f, 0.01f, 1.0f);
        }
        refit.outer = filter.now;
        refit.has_inner = filter_segment(&filter, tpc, hits, own, segment.size, false);
        if (refit.has_inner)
            refit.inner = filter.now;
    }
    store_Refit(OPEN(refits), row.index, refit);
}

// Launch: one work-item per segment.
// Writes: the event as the bin of each survivor, and a key that puts local ones first, by sector.
__kernel void tpc_order_parts(const Slice slice, const Shape shape, IN segments, IN refits, OUT bin, OUT key)
{
    TAKE_ROW(global_index(slice), segments);
    const Segment segment = load_Segment(OPEN(segments), row.index);
    const bool is_local = segment.parent == NONE;
    const bool survives = load_Refit(OPEN(refits), row.index).status != DROPPED
                       && (is_local || load_Refit(OPEN(refits), segment.parent).status != DROPPED);
    bin[row.at] = survives ? row.event : NO_BIN;
    key[row.at] = segment.sector + (is_local ? 0 : SECTORS);
}

// Launch:  one work-item per part, whose segment `order` gives.
// Updates: map by segment, which the caller has set to NONE.
__kernel void tpc_map_parts(const Slice slice, const Shape shape, IN part_offsets, IN order, OUT map)
{
    TAKE_ROW(global_index(slice), part_offsets);
    *cell(OPEN(map), 0, order[row.at] - map[row.event]) = row.index;
}

// Launch: one work-item per part.
// Writes: parts, and joins in which each stands alone.
__kernel void tpc_unpack(const Slice slice, const Shape shape, IN segments, IN order, IN map, OUT parts, OUT joins)
{
    TAKE_ROW(global_index(slice), parts);
    const int index = order[row.at] - segments[row.event];
    const Segment segment = load_Segment(OPEN(segments), index);
    const Part part = {index, segment.sector, segment.size, segment.parent == NONE ? NONE : value_at(OPEN(map), segment.parent)};
    const Joins alone = {row.index, NONE, NONE, NONE, NONE};
    store_Part(OPEN(parts), row.index, part);
    store_Joins(OPEN(joins), row.index, alone);
}
