// Moving parts to the planes on which they are compared.

// The passes of matching.
enum { WITHIN, SHALLOW, STEEP, INNER, OVER_ONE, OVER_TWO, ELECTRODE };

#define MIDDLE_X 135.2f
#define SINE_60 0.8660254f
// The limit in place of that at the central electrode.
#define ELECTRODE_SINE 0.99f

float capped(TPC, const float value, const float most) { return tpc->is_extended ? value : limited(value, most); }

// Sets the state and the variances of `border` from `start`, in a frame turned by this many times
// 10 degrees and at x. If that fails, it changes nothing.
INLINE bool project(Border *border, TPC, const Estimate start, const int tens, const float x, const uint pass)
{
    Filter filter = {start};
    reset_reference(&filter);
    if (!((tens == 0 || turn_frame(&filter, tpc, tens, true))
          && step_to(&filter, tpc, x, pass == ELECTRODE ? ELECTRODE_SINE : SINE_60, false) && is_sound(&filter.now)))
        return false;
    const Estimate end = filter.now;
    const float q = end.state.q;
    const bool may_not_shrink = tens == 0 && fabs(q) > 6.66f;
    border->state = end.state;
    border->yy = capped(tpc, may_not_shrink ? fmax(COV(end, Y, Y), COV(start, Y, Y)) : COV(end, Y, Y), 5.0f);
    border->zz = capped(tpc, may_not_shrink ? fmax(COV(end, Z, Z), COV(start, Z, Z)) : COV(end, Z, Z), 5.0f);
    border->ss = capped(tpc, COV(end, S, S), 0.5f);
    border->tt = capped(tpc, COV(end, T, T), 0.5f);
    border->qq = capped(tpc, COV(end, Q, Q), pass == WITHIN ? fmax(0.25f * q * q, 0.5f) : 0.5f);
    border->ys = capped(tpc, COV(end, Y, S), 0.5f);
    border->zt = capped(tpc, COV(end, Z, T), 0.5f);
    border->yq = COV(end, Y, Q);
    border->sq = COV(end, S, Q);
    return true;
}

// The innermost of the parts that follow `part` in its chain and its sector.
int innermost(const Parts all, const Table joins, int part)
{
    const int sector = part_at(all, part).sector;
    int found = part;
    for (; part != NONE && part_at(all, part).sector == sector; part = joined(joins, NEXT, part))
        if (refit_of(all, part).first_row < refit_of(all, found).first_row)
            found = part;
    return found;
}

// is_second looks toward the sector before, and not the one after.
INLINE Border border_of(TPC, const Parts all, const Table joins, const int index, const uint pass, const bool is_second)
{
    Border border = {NONE};
    const Part part = part_at(all, index);
    Estimate start = refit_of(all, index).outer;
    const float soft = softness(tpc, start.state.q);
    const int previous = joined(joins, PREVIOUS, index);
    const bool is_continued = previous != NONE && part_at(all, previous).sector == part.sector;
    const bool has_leg = joined(joins, is_second ? PREVIOUS_LEG : NEXT_LEG, index) != NONE;
    if (part.parent != NONE || (pass != WITHIN && is_continued && !tpc->is_extended)
        || (pass == STEEP && soft < 2.0f && has_leg) || (pass >= INNER && soft < 4.0f))
        return border;
    if (pass == INNER) {
        const Refit refit = refit_of(all, innermost(all, joins, index));
        if (!refit.has_inner)
            return border;
        start = refit.inner;
    }
    const int sectors_apart = pass == WITHIN ? 0 : pass == OVER_ONE ? 2 : pass == OVER_TWO ? 3 : 1;
    const int half_way = is_second ? -sectors_apart : sectors_apart;
    if (project(&border, tpc, start, pass <= SHALLOW ? half_way : half_way - 9, pass <= SHALLOW ? MIDDLE_X : 0.0f, pass)) {
        border.list = is_second ? neighbour(part.sector, -sectors_apart) : part.sector;
        border.size = part.size;
    }
    return border;
}

// Launch: one work-item per part.
// Writes: firsts and seconds; for a part that is left out, the list NONE and zeros.
__kernel void tpc_make_borders(const Slice slice, const Shape shape, TPC, const uint pass, IN parts, IN refits,
                               IN joins, OUT firsts, OUT seconds)
{
    TAKE_ROW(global_index(slice), parts);
    const Parts all = {OPEN(parts), OPEN(refits)};
    for (int is_second = 0; is_second < 2; is_second++)
        store_Border(OPEN(is_second ? seconds : firsts), row.index, border_of(tpc, all, OPEN(joins), row.index, pass, is_second));
}
