// What a pass of the fit does at each cluster.

#define SINE_70 0.9396926f

// These bits in a listed hit's `place` relate it to the entry before it. The next higher bit of each
// relates it to the entry after it.
#define IN_SAME_GROUP 0x1000000u
#define IN_OTHER_LEG 0x4000000u

// What the outward pass expected at a cluster. There is none unless variances.y is positive.
typedef struct __attribute__((aligned(16))) {
    Pair place;
    Pair variances;
} Prediction;

// Consecutive entries in one row, sector and leg.
typedef struct {
    int lowest;
    int highest;
    Hit hit; // the first in the order of the pass
} Group;

// The counts of one pass.
typedef struct {
    int ndf;
    float chi2;
    int fitted;
    int tolerated;
    int rejections; // in a row
    int misses;
    int heading;    // the way that the rows of this leg go
    int last;       // the far end of the last group that was accepted, or NONE
    int last_row;
} Tally;

// One track during its fit. Entries count from its first.
typedef struct {
    Filter filter;
    int sector;
    int size;
    __global const Hit *hits; // by entry
    OUT verdicts;
    __global Passage *passages; // the next free one
} Fitter;

// Whether one of the relations above holds to the entry that is one `step` away.
INLINE bool is_next(const Hit hit, const int step, const uint relation) { return hit.place & (step > 0 ? 2 * relation : relation); }

// The group that starts at the entry `first`, whose hit is `hit`.
INLINE Group group_from(const Fitter *fitter, const int first, const Hit hit, const int step)
{
    int last = first;
    for (bool goes_on = is_next(hit, step, IN_SAME_GROUP); goes_on; goes_on = is_next(fitter->hits[last], step, IN_SAME_GROUP))
        last += step;
    const Group group = {min(first, last), max(first, last), hit};
    return group;
}

INLINE Pair variances_of(const Fitter *fitter, TPC, const Hit hit)
{
    return cluster_variances(tpc, hit_row(hit), hit.z, hit_flags(hit), fitter->filter.s0, fitter->filter.t0);
}

INLINE void judge(const Fitter *fitter, const Group group, const int flags)
{
    for (int entry = group.lowest; entry <= group.highest; entry++)
        fitter->verdicts[entry] = flags;
}

// Moves to the row of `hit`.
INLINE bool reach_hit(Fitter *fitter, TPC, const Hit hit, const bool is_full)
{
    const int tens = turn_between(fitter->sector, hit_sector(hit));
    if (tens != 0 && !turn_frame(&fitter->filter, tpc, tens, false))
        return false;
    if (side(fitter->sector) != side(hit_sector(hit)))
        COV(fitter->filter.now, Z, Z) = fmax(COV(fitter->filter.now, Z, Z), 0.5f);
    fitter->sector = hit_sector(hit);
    return step_to(&fitter->filter, tpc, tpc->row_x[hit_row(hit)], MAX_SINE, is_full);
}

// Goes to the other half of its circle, at `hit`.
INLINE void mirror(Fitter *fitter, TPC, const Hit hit)
{
    Filter *filter = &fitter->filter;
    reset_reference(filter);
    const State old = on_reference(filter);
    const Vector centre = centre_of(old, tpc, turn_between(fitter->sector, hit_sector(hit)));
    const float x = tpc->row_x[hit_row(hit)], dx = x - centre.x, dy = hit.y - centre.y;
    const float s = (old.q * tpc->b > 0.0f ? dx : -dx) / sqrt(dx * dx + dy * dy);
    const State state = {x, hit.y, hit.z, limited(s, 0.95f), -old.t, -old.q};
    filter->now.state = state;
    reset_reference(filter);
    fitter->sector = hit_sector(hit);
    anchor(&filter->now, hit.y, hit.z, variances_of(fitter, tpc, hit), 0.05f, 4.0f * COV(filter->now, T, T) + 1e-4f,
           4.0f * COV(filter->now, Q, Q) + 1e-4f * state.q * state.q);
}

// The charge-weighted mean of a group's hits that are near the track. It has no charge if none is.
INLINE Hit combine(const Fitter *fitter, TPC, const Group group)
{
    if (group.lowest == group.highest)
        return group.hit;
    const Estimate *now = &fitter->filter.now;
    Hit sum = {0.0f, 0.0f, 0.0f, 0};
    for (int entry = group.lowest; entry <= group.highest; entry++) {
        const Hit hit = fitter->hits[entry];
        const Pair variances = variances_of(fitter, tpc, hit);
        const float dy = hit.y - now->state.y, dz = hit.z - now->state.z;
        if (dy * dy > 20.0f * (variances.y + COV(*now, Y, Y)) || dz * dz > 20.0f * (variances.z + COV(*now, Z, Z))) {
            fitter->verdicts[entry] = REJECTED;
        } else {
            const Hit more = {sum.y + hit.y * hit.charge, sum.z + hit.z * hit.charge, sum.charge + hit.charge, sum.place | hit.place};
            sum = more;
        }
    }
    sum.y /= sum.charge;
    sum.z /= sum.charge;
    return sum;
}

// Whether one coordinate is too far from the weighted mean of both passes' predictions.
bool is_far(const float measured, const float error2, const float cut, float mean, float variance,
            const bool has_other, const float other, const float other_variance)
{
    if (has_other) {
        const float share = variance / (variance + other_variance);
        mean += share * (other - mean);
        variance = share * other_variance;
    }
    return (measured - mean) * (measured - mean) > cut * (variance + error2);
}

INLINE bool is_outlier(const Estimate *now, const Hit hit, const Pair variances, const Prediction outward)
{
    const bool is_poor = hit_flags(hit) & (EDGE | SINGLE_PAD), is_mixed = hit_flags(hit) & (SPLIT | SHARED);
    const float cut = is_poor || is_mixed ? 6.25f : 9.0f;
    const bool has_other = outward.variances.y > 0.0f;
    return is_far(hit.y, variances.y, is_poor ? 1.0f : cut, now->state.y, COV(*now, Y, Y), has_other, outward.place.y, outward.variances.y)
        || is_far(hit.z, variances.z, cut, now->state.z, COV(*now, Z, Z), has_other, outward.place.z, outward.variances.z);
}

// Notes that the track has reached the row of `hit` from another.
INLINE void note_passage(Fitter *fitter, TPC, const Hit hit, const int previous_row)
{
    const Filter *filter = &fitter->filter;
    const State there = on_reference(filter);
    const Pair own = cluster_variances(tpc, hit_row(hit), hit.z, 0, filter->s0, filter->t0);
    const Passage passage = {there.y, there.z, there.s, there.t, there.q,
                             {own.y + COV(filter->now, Y, Y), own.z + COV(filter->now, Z, Z)},
                             (hit.place & 0xffff) | previous_row << 16};
    *fitter->passages++ = passage;
}

// Tests a group that the track has reached, and adds it unless it is rejected.
INLINE bool take(Fitter *fitter, Tally *tally, TPC, const Group group, const int pass, const bool rejects, const Prediction outward)
{
    const Hit hit = combine(fitter, tpc, group);
    if (!(hit.charge > 0.0f))
        return false;
    Estimate *now = &fitter->filter.now;
    const State state = now->state;
    const Pair variances = variances_of(fitter, tpc, hit);
    const bool is_first = tally->last == NONE;
    const float limit = 3.0f + 0.5f * (is_first ? 0.0f : fabs(state.x - tpc->row_x[tally->last_row]));
    if ((tally->ndf > 5 && (fabs(hit.y - state.y) > limit || fabs(hit.z - state.z) > limit))
        || (pass == 3 && rejects && is_outlier(now, hit, variances, outward)))
        return false;

    const float vq = fmax(fabs(state.q), 0.5f);
    if (is_first && !tpc->is_extended) {
        anchor(now, hit.y, hit.z, variances, pass == 1 ? 1.0f : fmax(0.5f * fabs(state.s), 0.2f),
               pass == 1 ? 10.0f : fmax(0.5f * fabs(state.t), 0.5f), pass == 1 ? 10.0f : vq);
    } else {
        // Wide enough to add nothing to the result, and too narrow for an early outlier to mislead.
        if (is_first)
            set_variances(now, 0.25f, 0.25f, 0.0025f, 0.0025f, vq);
        const float chi2 = update(&fitter->filter, tpc, hit.y, hit.z, variances);
        tally->chi2 += is_first ? 0.0f : chi2;
    }
    tally->ndf += 2;
    return true;
}
