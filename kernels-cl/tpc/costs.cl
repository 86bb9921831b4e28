// How well two borders match: the lower the cost the better, and NO_MATCH if they do not.

#define NO_MATCH FLT_MAX
#define MIN_SIZE 10
#define MAX_CHI2 50.0f
// Softer tracks get wider cuts.
#define VERY_SOFT 20.0f

// Whether the chi2 of two differences is below `cut`, given their variances and covariance.
bool is_within(const float d1, const float d2, const float v11, const float v22, const float v12, const float cut)
{
    return fabs(v22 * d1 * d1 - 2.0f * v12 * d1 * d2 + v11 * d2 * d2) < cut * fabs(v11 * v22 - v12 * v12);
}

// The original's cuts. Of the pairs that pass, the one with the longest b is the best.
INLINE float original_cost(TPC, const Border a, const Border b)
{
    const float dy = a.state.y - b.state.y, dq = a.state.q - b.state.q, vy = a.yy + b.yy;
    const float cut = softness(tpc, a.state.q) >= VERY_SOFT ? 110.25f : 55.125f;
    const bool passes = dy * dy < 27.5625f * vy && dq * dq < 49.0f * (a.qq + b.qq)
                     && !(fabs(dq) > 0.3f && fabs(dq) > 0.5f * fmin(fabs(a.state.q), fabs(b.state.q)))
                     && is_within(dy, a.state.s - b.state.s, vy, a.ss + b.ss, a.ys + b.ys, cut)
                     && is_within(a.state.z - b.state.z, a.state.t - b.state.t, a.zz + b.zz, a.tt + b.tt, a.zt + b.zt, cut);
    return passes ? (float)-b.size : NO_MATCH;
}

// -2 ln of the likelihood of the differences, but for a constant.
INLINE float likelihood_cost(const uint pass, const Border a, const Border b)
{
    // Each difference in turn, less what the earlier ones explain of it.
    const float vq = a.qq + b.qq, vt = a.tt + b.tt, dq = a.state.q - b.state.q, dt = a.state.t - b.state.t;
    const float sq = a.sq + b.sq, yq = a.yq + b.yq, zt = a.zt + b.zt;
    const float vs = a.ss + b.ss - sq / vq * sq, ds = a.state.s - b.state.s - sq / vq * dq;
    const float vz = a.zz + b.zz - zt / vt * zt, dz = a.state.z - b.state.z - zt / vt * dt;
    const float ys = a.ys + b.ys - yq / vq * sq;
    const float vy = a.yy + b.yy - yq / vq * yq - ys / vs * ys, dy = a.state.y - b.state.y - yq / vq * dq - ys / vs * ds;
    const float chi2 = dq * dq / vq + dt * dt / vt + ds * ds / vs + dz * dz / vz + dy * dy / vy;
    const float volume = vq * vt * vs * vz * vy;
    if (!(vs > 0.0f && vz > 0.0f && vy > 0.0f && volume > 1e-30f && volume < 1e30f && chi2 < MAX_CHI2))
        return NO_MATCH;
    const float limit = pass == OVER_ONE || pass == OVER_TWO ? 4.0f : pass == INNER || pass == ELECTRODE ? 0.0f : -4.0f;
    const float cost = chi2 + natural_log(volume);
    return cost < limit ? cost : NO_MATCH;
}

// Two halves at the electrode lie on planes of their own, so the better known one goes to the other.
INLINE float halves_cost(TPC, Border mover, const Border host)
{
    Estimate start = {mover.state};
    set_variances(&start, mover.yy, mover.zz, mover.ss, mover.tt, mover.qq);
    COV(start, Y, S) = mover.ys;
    COV(start, Z, T) = mover.zt;
    COV(start, Y, Q) = mover.yq;
    COV(start, S, Q) = mover.sq;
    if (!project(&mover, tpc, start, turn_between(mover.list, host.list), host.state.x, ELECTRODE))
        return NO_MATCH;
    return likelihood_cost(ELECTRODE, mover, host);
}

INLINE float cost_of(TPC, const uint pass, const Border a, const Border b)
{
    if (a.size < MIN_SIZE || (b.size < MIN_SIZE && (tpc->is_extended || softness(tpc, a.state.q) < VERY_SOFT)))
        return NO_MATCH;
    if (tpc->is_extended && pass == ELECTRODE)
        return a.qq < b.qq ? halves_cost(tpc, a, b) : halves_cost(tpc, b, a);
    if (tpc->is_extended)
        return likelihood_cost(pass, a, b);
    const bool do_halves_meet = apart(a.row, b.row) <= (a.list < SECTORS_PER_SIDE ? 3 : 1)
                             && fabs(a.state.s - b.state.s) <= 0.5f && fabs(a.state.t - b.state.t) <= 0.5f;
    return do_halves_meet || pass != ELECTRODE ? original_cost(tpc, a, b) : NO_MATCH;
}
