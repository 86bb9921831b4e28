// The exact product 10 z, cut toward zero and clamped to a signed byte.
int tie_bin(const float z)
{
    const float product = fmin(fmax(z * 10.0f, -129.0f), 129.0f);
    const int bin = (int)product;
    const bool rounded_outward = (float)bin == product && fma(z, 10.0f, -product) * product < 0.0f;
    return min(max(rounded_outward ? bin - (bin > 0 ? 1 : -1) : bin, -128), 127);
}

// Between equally close tracks, the higher bin wins, and then the lower row.
bool wins_tie(const Slots slots, const uint slot, const uint rival)
{
    const int bin = tie_bin(slots.measurement[slot].z);
    const int rival_bin = tie_bin(slots.measurement[rival].z);
    return bin != rival_bin ? bin > rival_bin : slots.track[slot] < slots.track[rival];
}

// The closest compatible neighbour in `window` that has more than `density` neighbours itself, or
// exactly so many and a z below `below_z`. The slot itself if there is none. `has_tie` is set if the
// order of the slots may have decided, which `breaks_ties` prevents at a cost.
INLINE uint search_above(const uint slot, const Range window, const uint step, const Slots slots, const Rules rules,
                         const int density, const float below_z, const bool breaks_ties, bool *has_tie)
{
    const Measurement me = slots.measurement[slot];
    uint closest = slot;
    float least = rules.eps;
    for (uint other = window.first; other < window.end; other += step) {
        const Measurement found = slots.measurement[other];
        const float distance = fabs(me.z - found.z);
        const bool is_above = slots.density[other] + (found.z < below_z) > density;
        const bool fits = is_above & compatible(distance, me.variance, found.variance, rules.chi2max);
        const bool is_tied = fits & (distance == least);
        *has_tie |= is_tied;
        if (breaks_ties && is_tied && (closest == slot || wins_tie(slots, other, closest)))
            closest = other;
        const bool is_closer = fits & (distance < least);
        closest = is_closer ? other : closest;
        least = is_closer ? distance : least;
    }
    return closest;
}

// Whether the track's parent is its closest neighbour of a higher standing.
INLINE bool joins_closest(const uint slot, const Slots slots, const Rules rules)
{
    return rules.algorithm == BY_DENSITY || slots.density[slot] < rules.min_tracks;
}

// That neighbour among every `step`th slot of `window`, or the slot itself.
INLINE uint closest_above(const uint slot, const Range window, const uint step, const Slots slots, const Rules rules)
{
    const bool by_density = rules.algorithm == BY_DENSITY;
    const int density = by_density ? slots.density[slot] : rules.min_tracks - 1;
    const float below_z = by_density ? slots.measurement[slot].z : -FLT_MAX;
    // Ties are rare, and a loop without their branch can have several loads in flight.
    bool has_tie = false;
    const uint closest = search_above(slot, window, step, slots, rules, density, below_z, false, &has_tie);
    return has_tie ? search_above(slot, window, step, slots, rules, density, below_z, true, &has_tie) : closest;
}

// The core neighbour with the lowest z below the slot's own; of several, the highest row.
uint lowest_core(const uint slot, const Slots slots, const Rules rules, const bool is_sorted)
{
    const Range window = slots.window[slot];
    const float my_z = slots.measurement[slot].z;
    uint lowest = slot;
    float least = my_z;
    #pragma unroll 1
    for (uint other = window.first; other < window.end; other++) {
        const float z = slots.measurement[other].z;
        if (is_sorted && (z > least || z >= my_z))
            break;
        if (z >= my_z || my_z - z > rules.eps || slots.density[other] < rules.min_tracks)
            continue;
        if (z < least || (z == least && slots.track[other] > slots.track[lowest])) {
            lowest = other;
            least = z;
        }
    }
    return lowest;
}

void unite_with_cores(const uint slot, const Slots slots, const Rules rules, __global uint *parent)
{
    const Measurement me = slots.measurement[slot];
    // Each pair is met once, from its later slot.
    #pragma unroll 1
    for (uint other = slots.window[slot].first; other < slot; other++) {
        const Measurement found = slots.measurement[other];
        const float distance = fabs(me.z - found.z);
        if (slots.density[other] >= rules.min_tracks && distance <= rules.eps
            && compatible(distance, me.variance, found.variance, rules.chi2max))
            unite(parent, slots.track[slot], slots.track[other]);
    }
}

// Links a track that does not join its closest neighbour. Only the roots of the trees are defined: the
// iterative algorithm's paths to them depend on order.
INLINE void link_core(const uint slot, const Slots slots, const Rules rules, const bool is_sorted, __global uint *parent)
{
    if (rules.algorithm == DBSCAN)
        parent[slots.track[slot]] = slots.track[lowest_core(slot, slots, rules, is_sorted)];
    else
        unite_with_cores(slot, slots, rules, parent);
}
