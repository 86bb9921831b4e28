// The Kalman filter of a helix.

// The squared scattering angle in 1 cm of gas, at a momentum times velocity of 1 GeV.
#define SCATTERING 6.900322e-9f
#define PION_MASS_SQUARED 0.019479785f

// The parameters, as rows and columns of a covariance, which is kept as its lower triangle.
enum { Y, Z, S, T, Q };
#define COV(estimate, i, j) (estimate).c[(i) > (j) ? (i) * ((i) + 1) / 2 + (j) : (j) * ((j) + 1) / 2 + (i)]

typedef struct {
    State state;
    float c[15];
} Estimate;

// With the slopes of the reference helix that its steps are linearised about.
typedef struct {
    Estimate now;
    float s0;
    float t0;
    float q0;
} Filter;

INLINE void set_variances(Estimate *estimate, const float y, const float z, const float s, const float t, const float q)
{
    UNROLL for (int k = 0; k < 15; k++)
        estimate->c[k] = 0.0f;
    COV(*estimate, Y, Y) = y;
    COV(*estimate, Z, Z) = z;
    COV(*estimate, S, S) = s;
    COV(*estimate, T, T) = t;
    COV(*estimate, Q, Q) = q;
}

// For parameter i gaining `factor` times parameter j.
INLINE void shear(Estimate *e, const int i, const int j, const float factor)
{
    COV(*e, i, i) += factor * (2.0f * COV(*e, i, j) + factor * COV(*e, j, j));
    UNROLL for (int k = 0; k < 5; k++)
        if (k != i)
            COV(*e, i, k) += factor * COV(*e, j, k);
}

// For parameter i being multiplied by `factor`.
INLINE void scale(Estimate *e, const int i, const float factor)
{
    UNROLL for (int k = 0; k < 5; k++)
        COV(*e, i, k) *= k == i ? factor * factor : factor;
}

INLINE void reset_reference(Filter *filter)
{
    filter->s0 = limited(filter->now.state.s, MAX_SINE);
    filter->t0 = filter->now.state.t;
    filter->q0 = filter->now.state.q;
}

// The state, with the sine of the reference, which is always in range.
INLINE State on_reference(const Filter *filter)
{
    State state = filter->now.state;
    state.s = filter->s0;
    return state;
}

INLINE bool is_sound(const Estimate *estimate)
{
    bool is_finite = is_usable(estimate->state);
    UNROLL for (int k = 0; k < 15; k++)
        is_finite = is_finite && isfinite(estimate->c[k]);
    return is_finite;
}

INLINE void scatter(Filter *f, const float angle2, const float secant2)
{
    COV(f->now, S, S) += angle2 * secant2 * (1.0f - f->s0 * f->s0);
    COV(f->now, T, T) += angle2 * secant2 * secant2;
    COV(f->now, Q, Q) += angle2 * (f->t0 * f->q0) * (f->t0 * f->q0);
}

// Moves to x, or fails and changes nothing. Unless it is_full, the bending plane and z stay independent.
INLINE bool step_to(Filter *f, TPC, const float x, const float max_sine, const bool is_full)
{
    State *state = &f->now.state;
    const float dx = x - state->x;
    Arc arc;
    if (!find_arc(&arc, f->s0, f->q0, tpc->b, dx, max_sine))
        return false;
    const float ds = state->s - f->s0, dq = state->q - f->q0;
    const float dz_ds = f->t0 * arc.dlength_ds, dz_dq = f->t0 * arc.dlength_dq, ds_dq = -tpc->b * dx;
    state->x = x;
    state->y += arc.dy + arc.dy_ds * ds + arc.dy_dq * dq;
    state->z += state->t * arc.length + dz_ds * ds + dz_dq * dq;
    state->s = arc.s + ds + ds_dq * dq;

    // Half of the gas scatters at each end of the step.
    const float secant2 = 1.0f + f->t0 * f->t0;
    const float over_p2 = f->q0 * f->q0 / secant2;
    const float angle2 = 0.5f * SCATTERING * over_p2 * (1.0f + PION_MASS_SQUARED * over_p2) * (fabs(arc.length) * sqrt(secant2));
    scatter(f, angle2, secant2);
    shear(&f->now, Y, S, arc.dy_ds);
    shear(&f->now, Y, Q, arc.dy_dq);
    shear(&f->now, Z, T, arc.length);
    if (is_full) {
        shear(&f->now, Z, S, dz_ds);
        shear(&f->now, Z, Q, dz_dq);
    }
    shear(&f->now, S, Q, ds_dq);
    f->s0 = arc.s;
    scatter(f, angle2, secant2);
    return true;
}

// Turns the frame by this many times 10 degrees, or fails and changes nothing. A helix that then
// moves toward lower x is followed backward, if it may_reverse.
INLINE bool turn_frame(Filter *f, TPC, const int tens, const bool may_reverse)
{
    State *state = &f->now.state;
    const float c0 = cosine_of(f->s0);
    const Vector direction = turned(tpc, c0, f->s0, tens), place = turned(tpc, state->x, state->y, tens);
    const float c = direction.x, s = direction.y, way = c > 0.0f ? 1.0f : -1.0f;
    if (!(fabs(s) <= MAX_SINE && (c > 0.0f || may_reverse)))
        return false;
    const State next = {place.x, place.y, state->z, way * (s + (state->s - f->s0) * (c / c0)), way * state->t, way * state->q};
    *state = next;
    f->s0 = way * s;
    f->t0 *= way;
    f->q0 *= way;
    scale(&f->now, Y, c0 / c);
    scale(&f->now, S, way * (c / c0));
    scale(&f->now, T, way);
    scale(&f->now, Q, way);
    return true;
}

// Takes its position from a first cluster, and forgets all but these variances of its slopes.
INLINE void anchor(Estimate *e, const float y, const float z, const Pair variances, const float vs, const float vt, const float vq)
{
    e->state.y = y;
    e->state.z = z;
    set_variances(e, variances.y, variances.z, vs, vt, vq);
}

INLINE float measure(Estimate *e, TPC, const int i, const float residual, const float variance)
{
    // Beyond three standard deviations, a cluster counts for as little as makes it three.
    const float least = tpc->is_extended ? residual * residual * 0.11111111f : 0.0f;
    const float weight = 1.0f / fmax(COV(*e, i, i) + variance, least);
    float column[5];
    UNROLL for (int k = 0; k < 5; k++)
        column[k] = COV(*e, k, i);
    e->state.y += column[Y] * weight * residual;
    e->state.z += column[Z] * weight * residual;
    e->state.s += column[S] * weight * residual;
    e->state.t += column[T] * weight * residual;
    e->state.q += column[Q] * weight * residual;
    UNROLL for (int k = 0; k < 5; k++)
        UNROLL for (int l = 0; l < 5; l++)
            if (l <= k)
                COV(*e, k, l) -= column[k] * weight * column[l];
    return residual * residual * weight;
}

// Adds a cluster, and returns its chi2.
INLINE float update(Filter *f, TPC, const float y, const float z, const Pair variances)
{
    const float chi2_y = measure(&f->now, tpc, Y, y - f->now.state.y, variances.y);
    const float chi2_z = measure(&f->now, tpc, Z, z - f->now.state.z, variances.z);
    // Once the direction is known, a reference that has strayed from it would bias the steps.
    if (COV(f->now, S, S) < 1e-4f && fabs(f->now.state.s - f->s0) > 0.01f)
        reset_reference(f);
    return chi2_y + chi2_z;
}
