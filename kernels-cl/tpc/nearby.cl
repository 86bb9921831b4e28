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

typedef struct __attribute__((aligned(16))) {
    float y;
    float z;
    uint cluster; // in the batch
    uint place;   // the row and the sector, as in a Hit
} Spare;

// Launch: one work-item per cluster.
// Writes: spares, those of one bin after those of another.
__kernel void tpc_list_spare_clusters(const Slice slice, const uint clusters, __global const Hit *restrict hits,
                                      IN bin, IN place, IN bin_first, __global Spare *restrict spares)
{
    const uint at = global_index(slice);
    if (at >= clusters || bin[at] == NO_BIN)
        return;
    const Spare spare = {hits[at].y, hits[at].z, at, hits[at].place & 0xffff};
    spares[bin_first[bin[at]] + place[at]] = spare;
}

// The spare clusters of one event, and the track that claims them.
typedef struct {
    Range clusters;
    IN bin_first;
    __global const Spare *listed;
    OUT claims;
    uint claim;
} Spares;

#define SPARES_PARAMETERS IN cluster_offsets, IN restrict bin_first, __global const Spare *restrict listed, OUT claims, IN ranks
#define OPEN_SPARES(track) {{cluster_offsets[row.event], cluster_offsets[row.event + 1]}, bin_first, listed, \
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
        const Spare spare = spares->listed[at];
        const float dy = spare.y - y, dz = spare.z - z;
        if (spare.place == (uint)(row | sector << 8) && dy * dy * tz + dz * dz * ty <= 1.4142135f * ty * tz)
            atomic_max(&spares->claims[spare.cluster], spares->claim);
    }
}

// Where the fit has taken a track through a row. Each search for spares waits for memory several times,
// so the fit only notes these, and another kernel makes all the searches side by side.
typedef struct __attribute__((aligned(16))) {
    float y, z, s, t, q;
    Pair variances;
    uint place; // the row, the sector and the row that it came from, a byte each from the lowest
} Passage;

// Claims what is near a passage, in its row and in those that the track has crossed on its way there.
INLINE void claim_along(const Spares *spares, TPC, const Passage passage)
{
    const int row = passage.place & 0xff, sector = passage.place >> 8 & 0xff, previous_row = passage.place >> 16;
    claim_around(spares, sector, row, passage.y, passage.z, passage.variances);
    for (int crossed = min(row, previous_row) + 1; crossed < max(row, previous_row); crossed++) {
        State there = {tpc->row_x[row], passage.y, passage.z, passage.s, passage.t, passage.q};
        if (move_to(&there, tpc, tpc->row_x[crossed]))
            claim_around(spares, sector, crossed, there.y, there.z, passage.variances);
    }
}
