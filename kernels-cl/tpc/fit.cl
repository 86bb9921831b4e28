// The Kalman fit: inward, outward and inward again.

#define REFERENCE_X 83.0f
#define MAX_REJECTIONS 5
#define MAX_MISSES 10

// What a track's fit writes as it goes, besides its verdicts.
typedef struct {
    int track;
    Table turns; // from its first
    __global Prediction *predictions;
    int predicted; // the highest entry that the outward pass has met
    Table fits;
    bool has_outer;
} Notes;

// A row of the fits, in two halves, so that the second need not wait in registers.
typedef struct { int is_valid, attempts, fitted, ndf; float chi2; int sector; Estimate estimate; } InnerFit;
typedef struct { int sector; Estimate estimate; } OuterFit;
RECORD(InnerFit)
RECORD(OuterFit)

INLINE void store_outer(const Notes *notes, const OuterFit outer)
{
    const Table second_half = {cell(notes->fits, sizeof(InnerFit) / 4, 0), notes->fits.stride, notes->fits.first};
    store_OuterFit(second_half, notes->track, outer);
}

// Launch: one work-item per track.
// Writes: its number of turns.
__kernel void tpc_count_turns(const Slice slice, const Shape shape, IN tracks, OUT turns)
{
    TAKE_ROW(global_index(slice), tracks);
    turns[row.at] = load_Candidate(OPEN(tracks), row.index).legs - 1;
}

INLINE void keep_outer(Notes *notes, const Fitter *fitter)
{
    const OuterFit outer = {fitter->sector, fitter->filter.now};
    if (!notes->has_outer)
        store_outer(notes, outer);
    notes->has_outer = true;
}

// Pass 1, 2 or 3, from an entry on.
INLINE Tally run_pass(Fitter *fitter, Notes *notes, TPC, const int pass, const int start, const bool rejects)
{
    Estimate *now = &fitter->filter.now;
    reset_reference(&fitter->filter);
    set_variances(now, 100.0f, 100.0f, 1.0f, 10.0f, 10.0f);
    const int step = pass == 2 ? -1 : 1, unclaimed = min(fitter->size / 2, 30);
    Tally tally = {-5, 0.0f, 0, 0, 0, 0, 0, NONE, 0};
    bool is_over = false;
    int previous_leg = 0, previous_row = 0;
    for (int first = start; (uint)first < (uint)fitter->size;) {
        const Group group = group_from(fitter, first, step);
        const int size = group.highest - group.lowest + 1, row = hit_row(group.hit);
        if (first == start) {
            previous_leg = group.leg;
            previous_row = row;
        }
        Prediction prediction = {{0.0f, 0.0f}, {0.0f, 0.0f}};
        if (pass == 3 && group.lowest <= notes->predicted)
            prediction = notes->predictions[group.lowest];
        judge(fitter, group, is_over && pass > 1 ? REJECTED : 0);

        bool is_accepted = false;
        if (is_over) {
            // The rest only gets its verdicts.
        } else if (group.leg != previous_leg) {
            const Turn turn = {notes->track, tally.heading, (int)fitter->clusters[first], fitter->sector, on_reference(&fitter->filter)};
            if (pass == 2)
                keep_outer(notes, fitter);
            if (pass == 3)
                store_Turn(notes->turns, previous_leg, turn);
            mirror(fitter, tpc, group.hit);
            tally.ndf = -3;
            tally.chi2 = 0.0f;
            tally.heading = 0;
            is_accepted = true;
        } else {
            tally.heading = row == previous_row ? tally.heading : row > previous_row ? 1 : -1;
            if (!reach_hit(fitter, tpc, group.hit, pass == 1) || (tally.ndf > 0 && fabs(now->state.s) >= SINE_70)) {
                judge(fitter, group, REJECTED | NOT_FITTED);
                tally.tolerated += size;
                is_over = COV(*now, Y, Y) > 1000.0f || COV(*now, Z, Z) > 1000.0f;
            } else {
                if (pass > 1 && apart(first, start) >= unclaimed)
                    claim_nearby(fitter, tpc, group.hit, previous_row);
                const Prediction own = {{now->state.y, now->state.z}, {COV(*now, Y, Y), COV(*now, Z, Z)}};
                if (pass == 2 && tally.last != NONE)
                    prediction = own;
                is_accepted = take(fitter, &tally, tpc, group, pass, rejects, prediction);
                if (!is_accepted) {
                    judge(fitter, group, REJECTED);
                    tally.rejections++;
                }
            }
            tally.misses++;
        }
        if (pass == 2)
            notes->predictions[group.lowest] = prediction;
        first += step * size;
        if (is_accepted) {
            tally.fitted += size;
            tally.rejections = tally.misses = 0;
            tally.last = first - step;
            tally.last_row = row;
        }
        is_over |= tally.rejections >= MAX_REJECTIONS || tally.misses >= MAX_MISSES;
        previous_leg = group.leg;
        previous_row = row;
    }
    if (pass == 2) {
        keep_outer(notes, fitter);
        notes->predicted = start;
    }
    return tally;
}

INLINE bool is_acceptable(const Estimate *now, TPC, const Tally tally)
{
    bool is_good = tally.fitted + tally.tolerated >= min_length(tpc, now->state.q)
                && 2 * tally.tolerated <= max(tally.fitted, 10) && is_sound(now) && isfinite(tally.chi2)
                && (tally.chi2 <= (float)(3 * max(tally.ndf, 0) + 20) || !tpc->is_extended);
    UNROLL for (int i = 0; i < 5; i++) {
        is_good = is_good && COV(*now, i, i) >= 0.0f && COV(*now, i, i) <= (i <= Z ? 16.0f : i <= T ? 4.0f : FLT_MAX);
        UNROLL for (int j = 0; j < 5; j++)
            is_good = is_good && (j >= i || COV(*now, i, i) * COV(*now, j, j) >= COV(*now, i, j) * COV(*now, i, j));
    }
    return is_good;
}

// Moves to the reference plane of the sector that the track is in there, as far as it can.
INLINE void finish(Fitter *fitter, TPC)
{
    Filter *filter = &fitter->filter;
    reset_reference(filter);
    for (int turns = 0; step_to(filter, tpc, REFERENCE_X, MAX_SINE, false) && turns < 2; turns++) {
        const int steps = filter->now.state.y > 0.0f ? 1 : -1;
        if (!(fabs(filter->now.state.y) > REFERENCE_X * EDGE_SLOPE && turn_frame(filter, tpc, 2 * steps, false)))
            return;
        fitter->sector = neighbour(fitter->sector, steps);
    }
}

// Fits each track, and once more without the test for outliers if that fails.
//
// Launch:  one work-item per track; `order` gives its track, only if has_order is set.
// Reads:   turns_before, the scan of the tracks' turns.
// Writes:  fits, verdicts and turns.
// Updates: claims, on the spare clusters near each track.
// Scratch: predictions by entry.
__kernel void ROOM_FOR(512) tpc_fit(
    const Slice slice, const Shape shape, TPC, SPARES_PARAMETERS, IN tracks, IN entries, IN turns_before, IN order,
    const uint has_order, __global Prediction *predictions, OUT fits, OUT verdicts, OUT turns)
{
    TAKE_ROW(global_index(slice), tracks);
    const uint at = has_order ? order[row.at] : row.at;
    const int index = at - tracks[row.event];
    const Candidate track = load_Candidate(OPEN(tracks), index);
    Fitter fitter = {{{track.state}}, track.sector, track.size, cell(OPEN(entries), 0, track.first),
                     cell(OPEN(entries), 1, track.first), hits + cluster_offsets[row.event],
                     cell(OPEN(verdicts), 0, track.first), OPEN_SPARES(index)};
    Notes notes = {index, OPEN(turns), predictions + entries[row.event] + track.first, 0, OPEN(fits), false};
    notes.turns.words += turns_before[at] - notes.turns.first;

    Tally tally;
    int attempts = 0;
    bool is_valid = false;
    while (!is_valid && attempts < 2) {
        attempts++;
        const Candidate start = load_Candidate(OPEN(tracks), index);
        fitter.filter.now.state = start.state;
        fitter.sector = start.sector;
        notes.has_outer = false;
        const Turn unreached = {index};
        for (int turn = 0; turn < start.legs - 1; turn++)
            store_Turn(notes.turns, turn, unreached);
        for (int pass = 1, first = 0; pass <= 3 && first != NONE; pass++) {
            tally = run_pass(&fitter, &notes, tpc, pass, first, attempts == 1);
            first = tally.last;
            is_valid = pass == 3 && is_acceptable(&fitter.filter.now, tpc, tally);
        }
    }
    if (is_valid) {
        finish(&fitter, tpc);
        const InnerFit fit = {1, attempts, tally.fitted, tally.ndf, tally.chi2, fitter.sector, fitter.filter.now};
        store_InnerFit(notes.fits, index, fit);
    } else {
        const Fit failed = {0, attempts};
        store_Fit(notes.fits, index, failed);
    }
}
