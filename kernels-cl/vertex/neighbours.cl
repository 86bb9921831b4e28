// Tracks are moved into slots, ordered roughly by z, so that all the neighbours of one lie in a
// window of slots. The order within a cell is that of arrival, and no product depends on it.

#define CELLS 512
#define UNSELECTED_CELL CELLS
#define UNSELECTED_DENSITY (-1)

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

// Gives each track a slot among those of its event, and each slot a window.
//
// Launch: one group per event.
// Writes: for each slot, its track's row in the batch, z and variance, and a window that holds
//         every selected track within eps. The window of an unselected track is empty.
__kernel void vertex_find_windows(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uchar *restrict selected, __global const float *restrict z,
    __global const float *restrict variance, const float eps, __global uint *restrict slot_track,
    __global float *restrict slot_z, __global float *restrict slot_variance,
    __global uint *restrict window_first, __global uint *restrict window_end)
{
    __local GroupScratch scratch;
    __local uint cell_first[CELLS + 1];
    __local uint cell_filled[CELLS + 1];
    const Range tracks = event_rows(slice, track_offsets);
    // The cells cover the beam spot, and more when a large eps suggests another scale.
    const float cells_per_cm = 1.0f / fmax(0.05f, 0.5f * eps);
    // A distance just above eps can round down to it.
    const float reach = eps * 1.001f;

    FOR_EACH_IN_GROUP(cell, CELLS + 1)
        cell_filled[cell] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(index, tracks.end - tracks.first) {
        const uint track = tracks.first + index;
        atomic_inc(&cell_filled[selected[track] ? cell_of(z[track], cells_per_cm) : UNSELECTED_CELL]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const Range cells = my_share(CELLS + 1);
    uint mine = 0;
    for (uint cell = cells.first; cell < cells.end; cell++)
        mine += cell_filled[cell];
    uint next_slot = tracks.first + group_prefix_sum(mine, &scratch).before;
    for (uint cell = cells.first; cell < cells.end; cell++) {
        const uint count = cell_filled[cell];
        cell_first[cell] = next_slot;
        cell_filled[cell] = next_slot;
        next_slot += count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(index, tracks.end - tracks.first) {
        const uint track = tracks.first + index;
        const bool keep = selected[track];
        const float my_z = z[track];
        const uint slot = atomic_inc(&cell_filled[keep ? cell_of(my_z, cells_per_cm) : UNSELECTED_CELL]);
        slot_track[slot] = track;
        slot_z[slot] = my_z;
        slot_variance[slot] = variance[track];
        window_first[slot] = keep ? cell_first[cell_of(my_z - reach, cells_per_cm)] : 0;
        window_end[slot] = keep ? cell_first[cell_of(my_z + reach, cells_per_cm) + 1] : 0;
    }
}

// Counts the neighbours of each track whose variance is at most max_variance, and makes every
// track its own parent.
//
// Launch: one work-item per slot.
// Writes: the count by slot and by track, -1 for an unselected one; parent by track.
__kernel void vertex_count_neighbours(
    const Slice slice, const uint slots, __global const uint *restrict slot_track,
    __global const float *restrict slot_z, __global const float *restrict slot_variance,
    __global const uint *restrict window_first, __global const uint *restrict window_end,
    const float eps, const float chi2max, const float max_variance,
    __global int *restrict slot_density, __global int *restrict density,
    __global uint *restrict parent)
{
    const uint slot = global_index(slice);
    if (slot >= slots)
        return;
    const Range window = {window_first[slot], window_end[slot]};
    const float my_z = slot_z[slot];
    const float my_variance = slot_variance[slot];

    int neighbours = window.first == window.end ? UNSELECTED_DENSITY : 0;
    if (neighbours == 0 && my_variance <= max_variance) {
        neighbours = -1; // the loop meets the track itself
        for (uint other = window.first; other < window.end; other++) {
            const float distance = fabs(my_z - slot_z[other]);
            neighbours += (distance <= eps) & compatible(distance, my_variance, slot_variance[other], chi2max);
        }
    }
    const uint track = slot_track[slot];
    slot_density[slot] = neighbours;
    density[track] = neighbours;
    parent[track] = track;
}
