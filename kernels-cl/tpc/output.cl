// Selecting the final tracks and their clusters.

// Launch: LANES work-items per track.
// Writes: is_kept by entry: 1 if it was fitted, is on the primary leg, and its claim is a primary leg's.
__kernel void tpc_keep_clusters(const Slice slice, const Shape shape, IN tracks, IN entries, IN verdicts, IN claims, OUT is_kept)
{
    TAKE_ROW(global_index(slice) / LANES, tracks);
    const Candidate track = load_Candidate(OPEN(tracks), row.index);
    const Table listed = OPEN(entries), judged = OPEN(verdicts), claimed = OPEN(claims);
    FOR_EACH_IN_LANES(index, track.size) {
        const Entry entry = load_Entry(listed, track.first + index);
        is_kept[listed.first + track.first + index] = value_at(judged, track.first + index) == 0 && entry.leg == track.legs - 1
                                                   && (value_at(claimed, entry.cluster) & PRIMARY_LEG);
    }
}

// Launch: one work-item per track.
// Writes: 1 and its kept clusters for each valid track that has enough of them, and zeros for the others.
__kernel void tpc_keep_tracks(const Slice slice, const Shape shape, TPC, IN tracks, IN entry_offsets, IN fits,
                              IN kept_before, OUT is_track, OUT size)
{
    TAKE_ROW(global_index(slice), tracks);
    const Candidate track = load_Candidate(OPEN(tracks), row.index);
    const Fit fit = load_Fit(OPEN(fits), row.index);
    IN before = kept_before + entry_offsets[row.event] + track.first;
    const int kept = before[track.size] - before[0];
    const bool is_kept = fit.is_valid && kept + 2 >= min_length(tpc, fit.result.inner.state.q);
    is_track[row.at] = is_kept;
    size[row.at] = is_kept ? kept : 0;
}

// Launch: LANES work-items per candidate.
// Reads:  the scans of what the two kernels above wrote.
// Writes: tracks and clusters.
__kernel void tpc_write_tracks(
    const Slice slice, const Shape shape, IN candidates, IN entries, IN fits, IN loopers, IN cluster_offsets,
    __global const uchar *restrict sector, __global const uchar *restrict pad_row, IN kept_before,
    IN tracks_before, IN clusters_before, OUT tracks, OUT clusters)
{
    TAKE_ROW(global_index(slice) / LANES, candidates);
    if (tracks_before[row.at + 1] == tracks_before[row.at])
        return;
    const Candidate candidate = load_Candidate(OPEN(candidates), row.index);
    const Table from = OPEN(entries), to = OPEN(clusters);
    IN before = kept_before + from.first + candidate.first;
    const int first = clusters_before[row.at] - to.first;
    FOR_EACH_IN_LANES(index, candidate.size) {
        const int cluster = load_Entry(from, candidate.first + index).cluster;
        const uint at = cluster_offsets[row.event] + cluster;
        const TrackCluster kept = {cluster, sector[at], pad_row[at]};
        if (before[index + 1] > before[index])
            store_TrackCluster(to, first + before[index] - before[0], kept);
    }
    if (global_index(slice) % LANES == 0) {
        const Track track = {row.index, first, (int)(before[candidate.size] - before[0]), value_at(OPEN(loopers), row.index),
                             load_Fit(OPEN(fits), row.index).result};
        store_Track(OPEN(tracks), tracks_before[row.at] - tracks[row.event], track);
    }
}
