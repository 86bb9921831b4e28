// More than any interval is wide.
#define WIDEST 32.0f

// Half of the interval in z in which a border looks for partners.
INLINE float reach_of(TPC, const Border border)
{
    const float reach = fmax(3.5f * sqrt(fmin(border.zz, 5.0f)), 0.5f);
    return softness(tpc, border.state.q) >= VERY_SOFT ? 2.0f * reach : fmin(reach, 3.0f);
}

INLINE float upper_end(TPC, const Border border) { return border.state.z + reach_of(tpc, border); }

// Launch: one work-item per border.
// Writes: the event's and the list's bin, and the upper end of the interval as key.
__kernel void tpc_order_borders(const Slice slice, const Shape shape, TPC, IN seconds, OUT bin, OUT key)
{
    TAKE_ROW(global_index(slice), seconds);
    const Border border = load_Border(OPEN(seconds), row.index);
    bin[row.at] = border.list == NONE ? NO_BIN : row.event * SECTORS + border.list;
    key[row.at] = key_of(upper_end(tpc, border));
}

// Links each first border to the best of the second ones whose intervals overlap its own. Of equal
// costs, the lower index wins.
//
// Launch: one work-item per border.
// Reads:  sorted, which list_first divides by event and list, in the order of the upper ends.
// Writes: links.
__kernel void tpc_match(const Slice slice, const Shape shape, TPC, const uint pass, IN firsts, IN seconds,
                        IN list_first, IN sorted, OUT links)
{
    TAKE_ROW(global_index(slice), firsts);
    const Border first = load_Border(OPEN(firsts), row.index);
    const Table others = OPEN(seconds);
    const float low = first.state.z - reach_of(tpc, first), high = upper_end(tpc, first);
    const int spread = tpc->is_extended && pass == ELECTRODE;

    float least = NO_MATCH;
    int partner = NONE;
    for (int steps = -spread; steps <= spread && first.list != NONE; steps++) {
        const uint list = row.event * SECTORS + neighbour(first.list, steps);
        uint start = list_first[list];
        for (uint end = list_first[list + 1]; start < end;) {
            const uint middle = (start + end) / 2;
            if (upper_end(tpc, load_Border(others, sorted[middle] - others.first)) < low)
                start = middle + 1;
            else
                end = middle;
        }
        for (uint at = start; at < list_first[list + 1]; at++) {
            const int other = sorted[at] - others.first;
            const Border second = load_Border(others, other);
            if (upper_end(tpc, second) > high + WIDEST)
                break;
            if (second.state.z - reach_of(tpc, second) > high || (pass == WITHIN && other <= row.index))
                continue;
            const float cost = cost_of(tpc, pass, first, second);
            if (cost < least || (cost == least && other < partner)) {
                least = cost;
                partner = other;
            }
        }
    }
    *cell(OPEN(links), 0, row.index) = partner;
}
