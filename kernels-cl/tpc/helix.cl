// A helix in a uniform field.

#define MAX_SINE 0.999f

// A point of it, in the frame of a sector, as it moves toward greater x.
typedef struct {
    float x;
    float y;
    float z;
    float s; // the sine of its angle to the x axis
    float t; // dz over the length in the bending plane
    float q; // the charge over the transverse momentum
} State;

// Within `most` of zero, even if it is NaN.
float limited(const float value, const float most) { return fmin(fmax(value, -most), most); }

float cosine_of(const float sine) { return sqrt((1.0f - sine) * (1.0f + sine)); }

// asin(x) / x, given x squared. Each round halves the angle, until the series is exact enough.
float arc_over_chord(float squared)
{
    float factor = 1.0f;
    while (squared > 0.02f) {
        const float shrink = 0.5f / (1.0f + sqrt(fmax(1.0f - squared, 0.0f)));
        factor *= 2.0f * sqrt(shrink);
        squared = fmin(squared, 1.0f) * shrink;
    }
    return factor * (1.0f + squared * (0.16666667f + squared * 0.075f));
}

// (x - sin(x)) / x cubed, given x squared, for up to half a turn.
float sine_shortfall(const float squared)
{
    const float tail = 2.7557319e-6f - squared * (2.5052108e-8f - squared * 1.6059044e-10f);
    return 0.16666667f - squared * (0.008333334f - squared * (1.984127e-4f - squared * tail));
}

// A step along a helix in the bending plane.
typedef struct {
    float s; // at its end
    float dy;
    float length; // negative for a step toward lower x
    float dy_ds;
    float dy_dq;
    float dlength_ds;
    float dlength_dq;
} Arc;

// False if it would end with a sine beyond max_sine.
INLINE bool find_arc(Arc *arc, const float s0, const float q, const float b, const float dx, const float max_sine)
{
    const float curvature = -q * b;
    const float s = s0 + curvature * dx;
    if (!(fabs(s) <= max_sine))
        return false;
    const float c0 = cosine_of(s0), c = cosine_of(s);
    const float w = dx / (c0 + c), n = 1.0f + s0 * s + c0 * c;
    const float dy = w * (s0 + s), chord = w * sqrt(2.0f * n);
    const float half_turn = 0.5f * curvature * chord;
    const float length = chord * arc_over_chord(half_turn * half_turn);
    const float over_c0 = 1.0f / c0, over_c = 1.0f / c, turn = curvature * length;
    const float h = w * n * over_c;
    const float shortening = turn * length * length * sine_shortfall(turn * turn);
    const Arc found = {s, dy, length, h * over_c0, -b * w * h, dy * over_c0 * over_c,
                       -b * (0.5f * s * over_c * (chord * chord) - shortening)};
    *arc = found;
    return true;
}

// Whether a filter can start from it.
bool is_usable(const State state)
{
    return isfinite(state.x) && isfinite(state.y) && isfinite(state.z) && isfinite(state.t) && isfinite(state.q)
        && fabs(state.s) <= MAX_SINE;
}

// Takes the same helix to another x, or fails and changes nothing.
INLINE bool move_to(State *state, TPC, const float x)
{
    Arc arc;
    if (!find_arc(&arc, state->s, state->q, tpc->b, x - state->x, MAX_SINE))
        return false;
    state->x = x;
    state->y += arc.dy;
    state->z += state->t * arc.length;
    state->s = arc.s;
    return true;
}

// The centre of its circle, in a frame that is turned by this many times 10 degrees.
Vector centre_of(const State state, TPC, const int tens)
{
    const float radius = 1.0f / (state.q * tpc->b);
    return turned(tpc, state.x + radius * state.s, state.y - radius * cosine_of(state.s), tens);
}
