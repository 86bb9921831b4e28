// Ranking the tracks, and settling which one each cluster belongs to.

// Launch: one work-item per track.
// Writes: the event as bin, and a key for falling |q|, or for the most work first.
__kernel void tpc_order_tracks(const Slice slice, const Shape shape, const uint by_work, IN tracks, OUT bin, OUT key)
{
    TAKE_ROW(global_index(slice), tracks);
    const Candidate track = load_Candidate(OPEN(tracks), row.index);
    bin[row.at] = row.event;
    key[row.at] = ~(by_work ? (uint)(track.crosses << 24 | track.legs << 12 | track.size) : as_uint(fabs(track.state.q)));
}

// Launch:  LANES work-items per rank, whose track `order` gives.
// Writes:  ranks.
// Updates: uses, zeroed by the caller: the count and the first claim of each cluster.
__kernel void tpc_rank(const Slice slice, const Shape shape, IN tracks, IN entries, IN order, OUT ranks, OUT uses)
{
    TAKE_ROW(global_index(slice) / LANES, tracks);
    const int own = order[row.at] - tracks[row.event];
    const Candidate track = load_Candidate(OPEN(tracks), own);
    const Table listed = OPEN(entries), counts = OPEN(uses);
    if (global_index(slice) % LANES == 0)
        *cell(OPEN(ranks), 0, own) = row.index;
    FOR_EACH_IN_LANES(index, track.size) {
        const int cluster = load_Entry(listed, track.first + index).cluster;
        atomic_inc(cell(counts, 0, cluster));
        atomic_max(cell(counts, 1, cluster), ATTACHED | USED | row.index);
    }
}

// Launch: one work-item per cluster.
// Writes: claims, as the earlier ones but for those of clusters on tracks.
__kernel void tpc_clear_claims(const Slice slice, const uint clusters, IN earlier, OUT claims)
{
    const uint cluster = global_index(slice);
    if (cluster < clusters)
        claims[cluster] = earlier[cluster] & USED ? 0 : earlier[cluster];
}

// Launch:  LANES work-items per track.
// Writes:  track_of_rank.
// Updates: claims, by each valid track on its clusters.
__kernel void tpc_claim_again(const Slice slice, const Shape shape, IN tracks, IN entries, IN ranks, IN fits,
                              IN verdicts, OUT track_of_rank, OUT claims)
{
    TAKE_ROW(global_index(slice) / LANES, tracks);
    const Candidate track = load_Candidate(OPEN(tracks), row.index);
    const int rank = value_at(OPEN(ranks), row.index), size = load_Fit(OPEN(fits), row.index).is_valid * track.size;
    const Table listed = OPEN(entries), judged = OPEN(verdicts), claimed = OPEN(claims);
    if (global_index(slice) % LANES == 0)
        track_of_rank[tracks[row.event] + rank] = row.index;
    FOR_EACH_IN_LANES(index, size) {
        const Entry entry = load_Entry(listed, track.first + index);
        const int flags = value_at(judged, track.first + index);
        const uint standing = !(flags & REJECTED) ? USED : flags & NOT_FITTED ? INCLINED : 0;
        atomic_max(cell(claimed, 0, entry.cluster), ATTACHED | standing | (entry.leg == track.legs - 1 ? PRIMARY_LEG : 0) | rank);
    }
}

// Launch:  one work-item per cluster.
// Updates: claims, whose ranks become the indices of their tracks.
__kernel void tpc_name_owners(const Slice slice, const Shape shape, IN track_offsets, IN track_of_rank, OUT claims)
{
    TAKE_ROW(global_index(slice), claims);
    OUT claim = cell(OPEN(claims), 0, row.index);
    if (*claim != 0)
        *claim = (*claim & ~OWNER) | track_of_rank[track_offsets[row.event] + (*claim & OWNER)];
}
