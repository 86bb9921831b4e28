// `max_squared` is the largest float whose root is within the radius, and `reach` is a little more
// than the radius.

#define MIN_WEIGHT 0x1p-32f
#define MAX_WEIGHT 1.0e9f
#define NO_POINT (-1)
// The most points that a bin may have when densities are summed, which needs every pair.
#define MAX_CROWD 65536

// Points that are not would all share one tile, so nothing is searched for around them.
bool is_somewhere(const Point point)
{
    return isfinite(point.x) && isfinite(point.y);
}

// Sums the weights around each point.
//
// Launch:  one work-item per slot, whose value is its weight.
// Reads:   bin_sizes, from clue_find_bins; if has_origin is set, each point's row in its event of the input.
// Writes:  rho by point, which is NaN for all of them if a bin has more than MAX_CROWD.
// Updates: first_bad_row, for a point that is nowhere, whose weight is out of range, or whose bin is so full.
__kernel void clue_density(
    const Slice slice, const uint points, __global const uint *restrict offsets, const uint events,
    __global const uint *restrict bin_first, __global const uint *restrict slot_point,
    __global const Point *restrict slots, const float reach, const float tiles_per_length,
    const float max_squared, __global const uint *restrict bin_sizes, const float neighbour_weight,
    __global float *restrict rho, __global uint *first_bad_row, __global const uint *restrict input_offsets,
    __global const int *restrict origin, const uint has_origin)
{
    const uint slot = global_index(slice);
    if (slot >= offsets[events])
        return;
    const Point me = slots[slot];
    const float size = fabs(me.value);
    const Event event = event_with(slot, offsets, events);
    bool is_good = is_somewhere(me) && size <= MAX_WEIGHT && (size >= MIN_WEIGHT || size == 0.0f);
    const bool is_refused = largest_crowd(bin_sizes, points) > MAX_CROWD;
    if (is_refused) {
        const uint bin = own_bin(me.x, me.y, me.layer, tiles_per_length, event.rows);
        is_good &= bin_first[bin + 1] - bin_first[bin] <= MAX_CROWD;
    }
    if (!is_good)
        atomic_min(first_bad_row, has_origin ? input_offsets[event.number] + origin[slot_point[slot]] : slot_point[slot]);
    if (is_refused) {
        rho[slot_point[slot]] = as_float(0x7fc00000u);
        return;
    }

    ExactSum sum = {0, 0};
    Search search = search_around(me, event.rows, reach, tiles_per_length);
    while (is_somewhere(me) && next_run(&search, bin_first)) {
        for (uint other = search.slots.first; other < search.slots.end; other++) {
            const Point found = slots[other];
            const bool counts = (distance_squared(me, found) <= max_squared) & is_in_strip(&search, found) & (other != slot);
            sum = add_exactly(sum, counts ? neighbour_weight * found.value : 0.0f);
        }
    }
    rho[slot_point[slot]] = round_sum(add_exactly(sum, me.value));
}

// Finds each point's nearest higher: the closest that is denser, or as dense and later. Of equally
// close ones it is the earliest.
//
// Launch: one work-item per slot, whose value is its density. The launch does nothing if
//         the largest crowd is above max_crowd. With is_wider, it leaves the points that have found one.
// Writes: delta, and nearest as an index in the event, by point; FLT_MAX and NO_POINT for none.
__kernel void clue_nearest_higher(
    const Slice slice, const uint points, __global const uint *restrict offsets, const uint events,
    __global const uint *restrict bin_first, __global const uint *restrict slot_point,
    __global const Point *restrict slots, const float reach, const float tiles_per_length,
    const float max_squared, __global const uint *restrict bin_sizes, const uint max_crowd,
    const uint is_wider, __global float *restrict delta, __global int *restrict nearest)
{
    const uint slot = global_index(slice);
    if (slot >= offsets[events] || largest_crowd(bin_sizes, points) > max_crowd)
        return;
    const Point me = slots[slot];
    const uint point = slot_point[slot];
    if (is_wider && nearest[point] != NO_POINT)
        return;
    const Range event = event_with(slot, offsets, events).rows;

    uint closest = point;
    float least = FLT_MAX;
    float limit = max_squared;
    Search search = search_around(me, event, reach, tiles_per_length);
    while (me.value == me.value && is_somewhere(me) && next_run(&search, bin_first)) {
        for (uint other = search.slots.first; other < search.slots.end; other++) {
            const Point found = slots[other];
            const float squared = distance_squared(me, found);
            // Meeting a point twice does no harm here, so its strip need not be checked.
            if (!((squared <= limit) & (found.layer == me.layer) & (found.value >= me.value)))
                continue;
            const uint candidate = slot_point[other];
            if (found.value == me.value && candidate <= point)
                continue;
            const float distance = sqrt(squared);
            if (distance < least || (distance == least && candidate < closest)) {
                closest = candidate;
                least = distance;
                // A slightly larger square can still have the same root.
                limit = fmin(limit, squared * 1.000001f);
            }
        }
    }
    delta[point] = least;
    nearest[point] = closest == point ? NO_POINT : (int)(closest - event.first);
}
