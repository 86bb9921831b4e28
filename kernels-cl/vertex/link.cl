#define BY_DENSITY 0
#define DBSCAN 1
#define ITERATIVE 2

// One slot, and everything needed to look at its neighbours.
typedef struct {
    uint slot;
    Range window;
    __global const uint *track;
    __global const float *z;
    __global const float *variance;
    __global const int *density;
    float eps;
    float chi2max;
    int min_tracks;
} Neighbourhood;

// The exact product 10 z, cut toward zero and clamped to a signed byte.
int tie_bin(const float z)
{
    const float product = fmin(fmax(z * 10.0f, -129.0f), 129.0f);
    const int bin = (int)product;
    const bool rounded_outward = (float)bin == product && fma(z, 10.0f, -product) * product < 0.0f;
    return min(max(rounded_outward ? bin - (bin > 0 ? 1 : -1) : bin, -128), 127);
}

// Between equally close tracks, the higher bin wins, and then the lower row.
bool wins_tie(const Neighbourhood near, const uint slot, const uint rival)
{
    const int bin = tie_bin(near.z[slot]);
    const int rival_bin = tie_bin(near.z[rival]);
    return bin != rival_bin ? bin > rival_bin : near.track[slot] < near.track[rival];
}

// The closest compatible neighbour that has more than `density` neighbours itself, or exactly so
// many and a z below `below_z`. The slot itself if there is none.
uint closest_above(const Neighbourhood near, const int density, const float below_z)
{
    const float my_z = near.z[near.slot];
    const float my_variance = near.variance[near.slot];
    uint closest = near.slot;
    float least = near.eps;
    for (uint other = near.window.first; other < near.window.end; other++) {
        const float distance = fabs(my_z - near.z[other]);
        const bool is_above = near.density[other] + (near.z[other] < below_z) > density;
        const bool fits = is_above & compatible(distance, my_variance, near.variance[other], near.chi2max);
        if (fits & (distance == least) && (closest == near.slot || wins_tie(near, other, closest)))
            closest = other;
        const bool is_closer = fits & (distance < least);
        closest = is_closer ? other : closest;
        least = is_closer ? distance : least;
    }
    return closest;
}

// The core neighbour with the lowest z below the slot's own; of several, the highest row.
uint lowest_core(const Neighbourhood near)
{
    const float my_z = near.z[near.slot];
    uint lowest = near.slot;
    for (uint other = near.window.first; other < near.window.end; other++) {
        const float z = near.z[other];
        if (z >= my_z || my_z - z > near.eps || near.density[other] < near.min_tracks)
            continue;
        if (z < near.z[lowest] || (z == near.z[lowest] && near.track[other] > near.track[lowest]))
            lowest = other;
    }
    return lowest;
}

void unite_with_cores(const Neighbourhood near, __global uint *parent)
{
    // Each pair is met once, from its later slot.
    for (uint other = near.window.first; other < near.slot; other++) {
        const float distance = fabs(near.z[near.slot] - near.z[other]);
        if (near.density[other] >= near.min_tracks && distance <= near.eps
            && compatible(distance, near.variance[near.slot], near.variance[other], near.chi2max))
            unite(parent, near.track[near.slot], near.track[other]);
    }
}

// Links the tracks into trees, one per cluster, by the chosen algorithm.
//
// Launch:  one work-item per slot.
// Updates: parent by track, in which every track starts as its own.
// Agrees:  on the root of each track. The iterative algorithm's paths to it depend on order.
__kernel void vertex_link(
    const Slice slice, const uint slots, __global const uint *restrict slot_track,
    __global const float *restrict slot_z, __global const float *restrict slot_variance,
    __global const uint *restrict window_first, __global const uint *restrict window_end,
    __global const int *restrict slot_density, const uint algorithm, const float eps,
    const float chi2max, const int min_tracks, __global uint *parent)
{
    const uint slot = global_index(slice);
    if (slot >= slots)
        return;
    const Neighbourhood near = {slot, {window_first[slot], window_end[slot]}, slot_track, slot_z,
                                slot_variance, slot_density, eps, chi2max, min_tracks};
    const uint track = slot_track[slot];
    if (algorithm == BY_DENSITY)
        parent[track] = slot_track[closest_above(near, slot_density[slot], slot_z[slot])];
    else if (slot_density[slot] < min_tracks)
        parent[track] = slot_track[closest_above(near, min_tracks - 1, -FLT_MAX)];
    else if (algorithm == DBSCAN)
        parent[track] = slot_track[lowest_core(near)];
    else
        unite_with_cores(near, parent);
}
