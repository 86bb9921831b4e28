// Flagging tracks that are further turns of one looper.

// Keeps z from changing its sign, and is also the furthest that two turns can be apart.
#define SHIFT 100.0f

typedef struct {
    State state;
    int side;
    float depth;   // |z|, shifted
    Vector centre; // in the global frame
    float phase;   // of its direction, in turns
} Loop;

INLINE Loop loop_of(TPC, const Fit fit)
{
    const State state = fit.result.inner.state;
    const int sector = fit.result.sector, tens = 2 * (sector % SECTORS_PER_SIDE) + 1;
    const Loop loop = {state, side(sector), fabs(state.z + (side(sector) == 0 ? SHIFT : -SHIFT)), centre_of(state, tpc, -tens),
                       (float)tens / 36.0f + state.s * arc_over_chord(state.s * state.s) * 0.15915494f};
    return loop;
}

// How far from this many half-turns apart two tracks may be.
float turn_limit(const int halves, const bool is_one_side)
{
    if (!is_one_side)
        return halves == 0 ? 0.012f : 0.025f;
    return halves == 0 ? 0.018f : halves == 1 ? 0.12f : halves == 2 ? 0.14f : 0.15f;
}

// Whether `later`, which is no nearer to the electrode, is a further turn of `first`.
INLINE bool leads_to(TPC, const Loop first, const Loop later)
{
    const State a = first.state, b = later.state;
    const float dx = first.centre.x - later.centre.x, dy = first.centre.y - later.centre.y;
    const float distance2 = dx * dx + dy * dy;
    if (distance2 > 15.0f || (fabs(a.t) > 0.03f && fabs(b.t) > 0.03f && (a.t * b.t) * (a.q * b.q) < 0.0f))
        return false;
    const float pitch = 6.2831855f * (fabs(a.t) + fabs(b.t)) / ((fabs(a.q) + fabs(b.q)) * fabs(tpc->b));
    float phase = first.phase - later.phase;
    while (phase >= 0.5f)
        phase -= 1.0f;
    while (phase < -0.5f)
        phase += 1.0f;
    const bool is_clockwise = (a.q * a.t * tpc->b > 0.0f) == (later.side == 0);
    const float turns = (later.depth - first.depth) / pitch - (is_clockwise ? phase : -phase);
    for (int halves = 0; halves < (first.side == later.side ? 4 : 2); halves++) {
        const float miss = fabs(turns - 0.5f * (float)halves) / turn_limit(halves, first.side == later.side);
        if (miss <= 1.0f) {
            const float dt = (a.t - (a.q * b.q > 0.0f ? b.t : -b.t)) / 0.03f;
            const float dq = (fabs(a.q) - fabs(b.q)) / fmin(fabs(a.q), fabs(b.q)) / 0.04f;
            return dt * dt + dq * dq + 0.25f * distance2 + miss / 0.3f < 6.0f;
        }
    }
    return false;
}

// Launch: one work-item per track.
// Writes: the event as the bin of each that may be a looper, and its depth as key.
__kernel void tpc_order_loopers(const Slice slice, const Shape shape, TPC, IN fits, OUT bin, OUT key)
{
    TAKE_ROW(global_index(slice), fits);
    const Fit fit = load_Fit(OPEN(fits), row.index);
    const float soft = softness(tpc, fit.result.inner.state.q);
    const bool may_loop = fit.is_valid && soft > 5.0f && soft <= 22.0f;
    bin[row.at] = may_loop ? row.event : NO_BIN;
    key[row.at] = may_loop ? key_of(loop_of(tpc, fit).depth) : 0;
}

// Launch:  at least `team` work-items for each of `sorted`, which list_first divides into events.
// Updates: loopers, zeroed by the caller.
__kernel void tpc_flag_loopers(const Slice slice, const Shape shape, const uint team, TPC, IN fits, IN list_first,
                               IN sorted, OUT loopers)
{
    TAKE_ROW(global_index(slice) / team, list_first);
    const Table fitted = OPEN(fits), flags = OPEN(loopers);
    const int track = sorted[row.at] - fitted.first;
    const Loop first = loop_of(tpc, load_Fit(fitted, track));
    for (uint at = row.at + 1 + global_index(slice) % team; at < list_first[row.event + 1]; at += team) {
        const int other = sorted[at] - fitted.first;
        const Loop later = loop_of(tpc, load_Fit(fitted, other));
        if (!(later.depth - first.depth <= SHIFT))
            return;
        if (leads_to(tpc, first, later)) {
            atomic_max(cell(flags, 0, other), 1u);
            if (softness(tpc, later.state.q) >= 20.0f)
                atomic_max(cell(flags, 0, track), 1u);
        }
    }
}
