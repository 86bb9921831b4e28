// Turning links into chains of parts and ladders of legs.

// A stiffer track does not turn back.
#define LEAST_LOOPER 2.0f

// Launch: one work-item per part.
// Writes: parent, in which each is its own.
__kernel void tpc_start_components(const Slice slice, const uint parts, OUT parent)
{
    if (global_index(slice) < parts)
        parent[global_index(slice)] = global_index(slice);
}

// Launch:  one work-item per part.
// Updates: parent, over the new links and the joins so far.
// Agrees:  on the root of each part, the lowest of its component. The paths to it depend on order.
__kernel void tpc_unite(const Slice slice, const Shape shape, IN links, IN joins, OUT parent)
{
    TAKE_ROW(global_index(slice), joins);
    for (uint edge = 0; edge < 3; edge++) {
        const int other = edge == 0 ? value_at(OPEN(links), row.index) : joined(OPEN(joins), edge == 1 ? NEXT : NEXT_LEG, row.index);
        if (other != NONE)
            unite(parent, row.at, joins[row.event] + other);
    }
}

// Launch: one work-item per part.
// Writes: joins, as the earlier ones with their new component, and that as the bin of a link's source.
__kernel void tpc_find_components(const Slice slice, const Shape shape, IN links, IN earlier, IN parent, OUT joins, OUT bin)
{
    TAKE_ROW(global_index(slice), earlier);
    uint root = row.at;
    while (parent[root] != root)
        root = parent[root];
    Joins own = load_Joins(OPEN(earlier), row.index);
    own.component = root - earlier[row.event];
    store_Joins(OPEN(joins), row.index, own);
    bin[row.at] = value_at(OPEN(links), row.index) == NONE ? NO_BIN : root;
}

void append(const Table joins, const int head, const int other)
{
    const int tail = end_of(joins, NEXT, head);
    *cell(joins, NEXT, tail) = other;
    *cell(joins, PREVIOUS, other) = tail;
}

// Makes two chains of different ladders one leg, and likewise their neighbours.
void join(const Table joins, const int head, const int other)
{
    append(joins, head, other);
    for (uint way = PREVIOUS_LEG; way <= NEXT_LEG; way++) {
        const uint back = PREVIOUS_LEG + NEXT_LEG - way;
        for (int ours = head, theirs = other; joined(joins, way, theirs) != NONE;) {
            const int our_next = joined(joins, way, ours), their_next = joined(joins, way, theirs);
            *cell(joins, way, theirs) = NONE;
            if (our_next == NONE) {
                *cell(joins, way, ours) = their_next;
                *cell(joins, back, their_next) = ours;
                break;
            }
            *cell(joins, back, their_next) = NONE;
            append(joins, our_next, their_next);
            ours = our_next;
            theirs = their_next;
        }
    }
}

// Whether the sign of its charge may be an accident.
INLINE bool is_doubtful(TPC, const Estimate estimate)
{
    return tpc->is_extended && estimate.state.q * estimate.state.q < 9.0f * COV(estimate, Q, Q);
}

void apply(TPC, const Parts all, const Table joins, const int source, const int partner)
{
    const int a = end_of(joins, PREVIOUS, source), b = end_of(joins, PREVIOUS, partner);
    if (end_of(joins, PREVIOUS_LEG, a) == end_of(joins, PREVIOUS_LEG, b))
        return;
    const Estimate one = refit_of(all, source).outer, two = refit_of(all, partner).outer;
    const float longer = part_at(all, source).size > part_at(all, partner).size ? one.state.q : two.state.q;
    if ((one.state.q > 0.0f) == (two.state.q > 0.0f) || is_doubtful(tpc, one) || is_doubtful(tpc, two)
        || softness(tpc, longer) < LEAST_LOOPER) {
        join(joins, a, b);
        return;
    }
    const Vector extent_a = z_extent(all, joins, a), extent_b = z_extent(all, joins, b);
    const bool is_b_next = extent_b.x + extent_b.y > extent_a.x + extent_a.y;
    const int lower = is_b_next ? a : b, upper = is_b_next ? b : a;
    const int above = joined(joins, NEXT_LEG, lower), below = joined(joins, PREVIOUS_LEG, upper);
    if (above != NONE) {
        join(joins, above, upper);
    } else if (below != NONE) {
        join(joins, below, lower);
    } else {
        *cell(joins, NEXT_LEG, lower) = upper;
        *cell(joins, PREVIOUS_LEG, upper) = lower;
    }
}

// Applies the links of each component in the order of their sources.
//
// Launch:  one work-item per part, which has the component that it is the root of.
// Reads:   sources, in any order, which `first` divides by component.
// Updates: joins.
__kernel void tpc_resolve(const Slice slice, const Shape shape, TPC, IN parts, IN refits, IN links, IN first,
                          IN sources, OUT joins)
{
    TAKE_ROW(global_index(slice), parts);
    const Parts all = {OPEN(parts), OPEN(refits)};
    const Range own = {first[row.at], first[row.at + 1]};
    uint from = 0;
    for (uint left = own.end - own.first; left > 0; left--) {
        uint next = NO_BIN;
        for (uint at = own.first; at < own.end; at++)
            next = sources[at] >= from ? min(next, sources[at]) : next;
        from = next + 1;
        const int source = next - all.parts.first;
        apply(tpc, all, OPEN(joins), source, value_at(OPEN(links), source));
    }
}
