// Claiming the clusters that lie near a track and are on none. A cluster on a track has a greater
// claim than any of these, so only the others are looked at.

#define SLICES 128

// The place of a point among all sectors, rows and 4 cm slices of z, scaled to the event's bins, of
// which it has one for each cluster.
uint spare_bin(const int sector, const int row, const float z, const Range event)
{
    const uint place = (sector * ROWS + row) * SLICES + (uint)fmin(fmax(z * 0.25f + 64.0f, 0.0f), (float)(SLICES - 1));
    return event.first + (uint)((ulong)place * (event.end - event.first) / (SECTORS * ROWS * SLICES));
}

// Launch: one work-item per cluster.
// Writes: bin by cluster; NO_BIN for one that `tracks` counts.
__kernel void tpc_bin_spare_clusters(const Slice slice, const uint clusters, IN offsets, const uint events,
                                     __global const Hit *restrict hits, IN tracks, OUT bin)
{
    const uint at = global_index(slice);
    if (at >= clusters)
        return;
    bin[at] = tracks[at] > 0 ? NO_BIN : spare_bin(hit_sector(hits[at]), hit_row(hits[at]), hits[at].z, event_with(at, offsets, events).rows);
}

// The spare clusters of one event, and the track that claims them.
typedef struct {
    Range clusters;
    __global const Hit *hits; // of the batch
    IN bin_first;
    IN members;
    OUT claims;
    uint claim;
} Spares;

#define SPARES_PARAMETERS IN cluster_offsets, __global const Hit *restrict hits, IN restrict bin_first, \
    IN restrict members, OUT claims, IN ranks
#define OPEN_SPARES(track) {{cluster_offsets[row.event], cluster_offsets[row.event + 1]}, hits, bin_first, members, \
    claims, ATTACHED | NEARBY | value_at(OPEN(ranks), track)}

// Claims those of a row around a point with these variances.
INLINE void claim_around(const Spares *spares, const int sector, const int row, const float y, const float z, const Pair variances)
{
    const float ty = fmin(25.0f * variances.y, 6.25f), tz = fmin(25.0f * variances.z, 6.25f);
    if (!(ty > 0.0f && tz > 0.0f))
        return;
    const float reach = 1.2f * sqrt(tz);
    const uint end = spares->bin_first[spare_bin(sector, row, z + reach, spares->clusters) + 1];
    for (uint at = spares->bin_first[spare_bin(sector, row, z - reach, spares->clusters)]; at < end; at++) {
        const uint cluster = spares->members[at];
        const Hit hit = spares->hits[cluster];
        const float dy = hit.y - y, dz = hit.z - z;
        if (hit_sector(hit) == sector && hit_row(hit) == row && dy * dy * tz + dz * dz * ty <= 1.4142135f * ty * tz)
            atomic_max(&spares->claims[cluster], spares->claim);
    }
}
