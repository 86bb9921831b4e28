// Tracks are moved into slots in the order of z, so that all the neighbours of one lie in a window of
// slots. A small event is only ordered by cell. The order within a cell is that of arrival, and no
// product depends on it.

#define BY_DENSITY 0
#define DBSCAN 1
#define ITERATIVE 2

#define CELLS 512
#define UNSELECTED_CELL CELLS
#define UNSELECTED_DENSITY (-1)

typedef struct {
    uint algorithm;
    float eps;
    float chi2max;
    float max_variance;
    int min_tracks;
} Rules;

typedef struct __attribute__((aligned(8))) {
    float z;
    float variance;
} Measurement;

typedef struct {
    __global uint *track; // its row in the batch
    __global Measurement *measurement;
    __global Range *window; // holds every selected track within eps; empty for an unselected one
    __global int *density;
} Slots;

typedef struct {
    uint first[CELLS + 1];
    uint filled[CELLS + 1];
} Cells;

// Never falls as z rises, which is all that the windows rely on.
uint cell_of(const float z, const float cells_per_cm)
{
    const float cell = z * cells_per_cm + (float)(CELLS / 2);
    return (uint)fmin(fmax(cell, 0.0f), (float)(CELLS - 1));
}

// Negated so that a NaN limit, 0 times infinity, counts as compatible.
bool compatible(const float distance, const float variance_a, const float variance_b,
                const float chi2max)
{
    return !(distance * distance > chi2max * (variance_a + variance_b));
}

// The whole group gives each track of an event a slot among that event's, and each slot a window.
INLINE void find_windows(const Range tracks, __global const uchar *selected, __global const float *z,
                         __global const float *variance, const float eps, const Slots slots,
                         LOCAL_POINTER Cells *cells, LOCAL_POINTER GroupScratch *scratch)
{
    // The cells cover the beam spot, and more when a large eps suggests another scale.
    const float cells_per_cm = 1.0f / fmax(0.05f, 0.5f * eps);
    // A distance just above eps can round down to it.
    const float reach = eps * 1.001f;

    FOR_EACH_IN_GROUP(cell, CELLS + 1)
        cells->filled[cell] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_ROW(track, tracks) {
        const uint cell = cell_of(z[track], cells_per_cm);
        atomic_inc(&cells->filled[selected[track] ? cell : UNSELECTED_CELL]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const Range share = my_share(CELLS + 1);
    uint mine = 0;
    for (uint cell = share.first; cell < share.end; cell++)
        mine += cells->filled[cell];
    uint next_slot = tracks.first + group_prefix_sum(mine, scratch).before;
    for (uint cell = share.first; cell < share.end; cell++) {
        const uint count = cells->filled[cell];
        cells->first[cell] = next_slot;
        cells->filled[cell] = next_slot;
        next_slot += count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_ROW(track, tracks) {
        const bool keep = selected[track];
        const Measurement me = {z[track], variance[track]};
        const uint slot = atomic_inc(&cells->filled[keep ? cell_of(me.z, cells_per_cm) : UNSELECTED_CELL]);
        const Range window = {keep ? cells->first[cell_of(me.z - reach, cells_per_cm)] : 0,
                              keep ? cells->first[cell_of(me.z + reach, cells_per_cm) + 1] : 0};
        slots.track[slot] = track;
        slots.measurement[slot] = me;
        slots.window[slot] = window;
    }
}

// Only a selected track with a small enough variance has neighbours of its own.
INLINE bool has_neighbours(const uint slot, const Slots slots, const Rules rules)
{
    return slots.window[slot].first != slots.window[slot].end && slots.measurement[slot].variance <= rules.max_variance;
}

// Counts those at every `step`th slot of `window`, with the track itself if it is one of them.
INLINE int count_near(const uint slot, const Range window, const uint step, const Slots slots, const Rules rules)
{
    const Measurement me = slots.measurement[slot];
    // DBSCAN counts by distance alone.
    const float chi2max = rules.algorithm == DBSCAN ? as_float(0x7f800000u) : rules.chi2max;
    int neighbours = 0;
    for (uint other = window.first; other < window.end; other += step) {
        const Measurement found = slots.measurement[other];
        const float distance = fabs(me.z - found.z);
        neighbours += (distance <= rules.eps) & compatible(distance, me.variance, found.variance, chi2max);
    }
    return neighbours;
}

// Stores a density by slot and by track, and makes the track its own parent.
INLINE void store_density(const uint slot, const int neighbours, const Slots slots, __global int *density,
                          __global uint *parent)
{
    const uint track = slots.track[slot];
    const int value = slots.window[slot].first == slots.window[slot].end ? UNSELECTED_DENSITY : neighbours;
    slots.density[slot] = value;
    density[track] = value;
    parent[track] = track;
}
