// The Kalman fit: inward, outward and inward again.
//
// Tracks differ in length a hundredfold. So the fit runs in rounds, each of which takes the unfinished
// tracks a limited number of steps further. That keeps a group's work-items busy, and every launch short.

#define REFERENCE_X 83.0f
#define MAX_REJECTIONS 5
#define MAX_MISSES 10

// Where a track's fit stands, besides its filter.
typedef struct {
    int attempts;
    int pass;      // 1, 2 or 3
    int start;     // the first entry of the pass
    int next;
    int is_over;   // the pass has given up, and the rest of its entries only get their verdicts
    int previous_row;
    int predicted; // the highest entry that the outward pass has met
    int has_outer;
    Tally tally;
} Course;

// What a track keeps from one round to the next.
typedef struct __attribute__((aligned(16))) {
    Filter filter;
    int sector;
    Course course;
    int passages; // of the latest round
    int padding;
} Progress;

// What a track's fit reads and writes now and then.
typedef struct {
    int track;
    Table entries; // from its first
    Table turns;   // likewise
    __global Prediction *predictions;
    Table fits;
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

// Launch: LANES work-items per track.
// Writes: track_hits by entry, which say how they relate to their neighbours.
__kernel void tpc_list_hits(const Slice slice, const Shape shape, IN tracks, IN entries, IN cluster_offsets,
                            __global const Hit *restrict hits, __global Hit *restrict track_hits)
{
    TAKE_ROW(global_index(slice) / LANES, tracks);
    const Candidate track = load_Candidate(OPEN(tracks), row.index);
    const Table listed = OPEN(entries);
    hits += cluster_offsets[row.event];
    FOR_EACH_IN_LANES(index, track.size) {
        const Entry own = load_Entry(listed, track.first + index);
        Hit hit = hits[own.cluster];
        UNROLL for (int after = 0; after < 2; after++) {
            const int beside = index - 1 + 2 * after;
            if ((uint)beside >= (uint)track.size)
                continue;
            const Entry other = load_Entry(listed, track.first + beside);
            const bool is_in_row = ((hits[other.cluster].place ^ hit.place) & 0xffff) == 0;
            hit.place |= (other.leg != own.leg ? IN_OTHER_LEG : is_in_row ? IN_SAME_GROUP : 0) << after;
        }
        track_hits[listed.first + track.first + index] = hit;
    }
}

INLINE void keep_outer(Course *course, const Notes *notes, const Fitter *fitter)
{
    const OuterFit outer = {fitter->sector, fitter->filter.now};
    if (!course->has_outer)
        store_outer(notes, outer);
    course->has_outer = true;
}

INLINE void start_pass(Fitter *fitter, Course *course, const int pass, const int start)
{
    reset_reference(&fitter->filter);
    set_variances(&fitter->filter.now, 100.0f, 100.0f, 1.0f, 10.0f, 10.0f);
    const Tally tally = {-5, 0.0f, 0, 0, 0, 0, 0, NONE, 0};
    course->pass = pass;
    course->start = course->next = start;
    course->is_over = false;
    course->tally = tally;
}

INLINE void start_attempt(Fitter *fitter, Course *course, const Notes *notes, const Candidate track)
{
    fitter->filter.now.state = track.state;
    fitter->sector = track.sector;
    course->attempts++;
    course->has_outer = false;
    const Turn unreached = {notes->track};
    for (int turn = 0; turn < track.legs - 1; turn++)
        store_Turn(notes->turns, turn, unreached);
    start_pass(fitter, course, 1, 0);
}

// Takes the pass over its next group, whose first hit is `ahead`. It loads the following one into that early.
INLINE void fit_group(Fitter *fitter, Course *course, const Notes *notes, TPC, Hit *ahead)
{
    Estimate *now = &fitter->filter.now;
    Tally *tally = &course->tally;
    const int pass = course->pass, first = course->next, step = pass == 2 ? -1 : 1;
    const Group group = group_from(fitter, first, *ahead, step);
    const int size = group.highest - group.lowest + 1, row = hit_row(group.hit);
    const int previous_row = first == course->start ? row : course->previous_row;
    course->next += step * size;
    course->previous_row = row;
    *ahead = fitter->hits[min(max(course->next, 0), fitter->size - 1)];
    Prediction prediction = {{0.0f, 0.0f}, {0.0f, 0.0f}};
    if (pass == 3 && group.lowest <= course->predicted)
        prediction = notes->predictions[group.lowest];
    judge(fitter, group, course->is_over && pass > 1 ? REJECTED : 0);

    bool is_accepted = false;
    if (course->is_over) {
        // The rest only gets its verdicts.
    } else if (first != course->start && is_next(group.hit, -step, IN_OTHER_LEG)) {
        if (pass == 2)
            keep_outer(course, notes, fitter);
        if (pass == 3) {
            const Turn turn = {notes->track, tally->heading, load_Entry(notes->entries, first).cluster, fitter->sector,
                               on_reference(&fitter->filter)};
            store_Turn(notes->turns, load_Entry(notes->entries, first - 1).leg, turn);
        }
        mirror(fitter, tpc, group.hit);
        tally->ndf = -3;
        tally->chi2 = 0.0f;
        tally->heading = 0;
        is_accepted = true;
    } else {
        tally->heading = row == previous_row ? tally->heading : row > previous_row ? 1 : -1;
        if (!reach_hit(fitter, tpc, group.hit, pass == 1) || (tally->ndf > 0 && fabs(now->state.s) >= SINE_70)) {
            judge(fitter, group, REJECTED | NOT_FITTED);
            tally->tolerated += size;
            course->is_over = COV(*now, Y, Y) > 1000.0f || COV(*now, Z, Z) > 1000.0f;
        } else {
            if (pass > 1 && apart(first, course->start) >= min(fitter->size / 2, 30))
                note_passage(fitter, tpc, group.hit, previous_row);
            const Prediction own = {{now->state.y, now->state.z}, {COV(*now, Y, Y), COV(*now, Z, Z)}};
            if (pass == 2 && tally->last != NONE)
                prediction = own;
            is_accepted = take(fitter, tally, tpc, group, pass, course->attempts == 1, prediction);
            if (!is_accepted) {
                judge(fitter, group, REJECTED);
                tally->rejections++;
            }
        }
        tally->misses++;
    }
    if (pass == 2)
        notes->predictions[group.lowest] = prediction;
    if (is_accepted) {
        tally->fitted += size;
        tally->rejections = tally->misses = 0;
        tally->last = course->next - step;
        tally->last_row = row;
    }
    course->is_over |= tally->rejections >= MAX_REJECTIONS || tally->misses >= MAX_MISSES;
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

typedef struct {
    uint steps;  // the most groups of clusters that a track takes
    uint spread; // work-items for each track, of which one works
} Pace;

// The tracks of a round: all in their own order, all in that of the queue, or the `queued` ones of the queue.
enum { ALL_TRACKS, ALL_QUEUED, SOME_QUEUED };

// The track at a place in the round, or NONE.
INLINE uint track_in_round(const uint place, const Shape shape, IN tracks, const uint source, IN queue, IN queued)
{
    if (place >= (source == SOME_QUEUED ? *queued : tracks[shape.events]))
        return NONE;
    return source == ALL_TRACKS ? place : queue[place];
}

// One round of the fit. A track whose fit fails is fitted once more, without the test for outliers.
//
// Launch:  pace.spread work-items per track of the round. Tracks that share a sub-group wait for each
//          other's branches, so a round that leaves the device room spreads them out.
// Reads:   turns_before, the scan of the tracks' turns. Only the twin uses the spares: it makes the claims itself.
// Writes:  fits, verdicts and turns; next_queue, with the tracks that are not finished; up to pace.steps
//          passages for each place in the round.
// Updates: next_queued, zeroed by the caller.
// Scratch: predictions by entry, and progress by track.
__kernel void ROOM_FOR(512) tpc_fit(
    const Slice slice, const Shape shape, TPC, SPARES_PARAMETERS, IN tracks, const Pace pace, const uint source, IN queue,
    IN queued, __global Progress *progress, __global Passage *passages, IN entries, __global const Hit *restrict track_hits,
    IN turns_before, __global Prediction *predictions, OUT fits, OUT verdicts, OUT turns, OUT next_queue, OUT next_queued)
{
    const uint place = global_index(slice) / pace.spread;
    if (global_index(slice) % pace.spread != 0)
        return;
    TAKE_ROW(track_in_round(place, shape, tracks, source, queue, queued), tracks);
    passages += (ulong)place * pace.steps;
    const Candidate track = load_Candidate(OPEN(tracks), row.index);
    const uint first_entry = entries[row.event] + track.first;
    Fitter fitter = {{{track.state}}, track.sector, track.size, track_hits + first_entry,
                     cell(OPEN(verdicts), 0, track.first), passages};
    Notes notes = {row.index, OPEN(entries), OPEN(turns), predictions + first_entry, OPEN(fits)};
    notes.entries.words += track.first;
    notes.turns.words += turns_before[row.at] - notes.turns.first;
    Course course = {0};
    if (source != SOME_QUEUED) {
        start_attempt(&fitter, &course, &notes, track);
    } else {
        const Progress saved = progress[row.at];
        fitter.filter = saved.filter;
        fitter.sector = saved.sector;
        course = saved.course;
    }

    // A candidate that was joined to another has no clusters left, and fails both attempts.
    bool is_valid = false, is_done = fitter.size == 0;
    course.attempts += is_done;
    Hit ahead = {0.0f, 0.0f, 0.0f, 0};
    if (!is_done)
        ahead = fitter.hits[course.next];
    #pragma unroll 1
    for (uint step = 0; step < pace.steps && !is_done; step++) {
        fit_group(&fitter, &course, &notes, tpc, &ahead);
        if ((uint)course.next < (uint)fitter.size)
            continue;
        if (course.pass == 2) {
            keep_outer(&course, &notes, &fitter);
            course.predicted = course.start;
        }
        if (course.pass < 3 && course.tally.last != NONE) {
            start_pass(&fitter, &course, course.pass + 1, course.tally.last);
        } else {
            is_valid = course.pass == 3 && is_acceptable(&fitter.filter.now, tpc, course.tally);
            is_done = is_valid || course.attempts == 2;
            if (!is_done)
                start_attempt(&fitter, &course, &notes, load_Candidate(OPEN(tracks), row.index));
        }
        ahead = fitter.hits[is_done ? 0 : course.next];
    }

    if (!is_done) {
        const Progress saved = {fitter.filter, fitter.sector, course};
        progress[row.at] = saved;
        next_queue[atomic_inc(next_queued)] = row.at;
    } else if (is_valid) {
        finish(&fitter, tpc);
        const InnerFit fit = {1, course.attempts, course.tally.fitted, course.tally.ndf, course.tally.chi2, fitter.sector,
                              fitter.filter.now};
        store_InnerFit(notes.fits, row.index, fit);
    } else {
        const Fit failed = {0, course.attempts};
        store_Fit(notes.fits, row.index, failed);
    }
    progress[row.at].passages = fitter.passages - passages;
}

// Launch:  LANES work-items per track of the round that tpc_fit has just run.
// Updates: claims, on the spare clusters near each track.
__kernel void tpc_claim_nearby(
    const Slice slice, const Shape shape, TPC, SPARES_PARAMETERS, IN tracks, const Pace pace, const uint source, IN queue,
    IN queued, __global const Progress *restrict progress, __global const Passage *restrict passages)
{
    const uint place = global_index(slice) / LANES, at = track_in_round(place, shape, tracks, source, queue, queued);
    if (at == (uint)NONE || (int)(global_index(slice) % LANES) >= progress[at].passages)
        return;
    TAKE_ROW(at, tracks);
    const Spares spares = OPEN_SPARES(row.index);
    FOR_EACH_IN_LANES(index, progress[at].passages)
        claim_along(&spares, tpc, passages[(ulong)place * pace.steps + index]);
}
