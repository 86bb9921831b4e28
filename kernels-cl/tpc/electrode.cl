// Joining the two halves of a track that crosses the central electrode.

#define END_ROWS 5

// An event's tracks, with what leads to the clusters at their ends.
typedef struct {
    Parts all;
    Table tracks;
    Table entries;
    __global const uchar *row;
    __global const float *z;
} Ends;

#define ENDS_PARAMETERS IN parts, IN refits, IN tracks, IN entries, IN cluster_offsets, \
    __global const uchar *restrict pad_row, __global const float *restrict z
#define OPEN_ENDS {{OPEN(parts), OPEN(refits)}, OPEN(tracks), OPEN(entries), \
    pad_row + cluster_offsets[row.event], z + cluster_offsets[row.event]}

// The cluster at one end of a track.
typedef struct {
    int is_last;
    int part;
    int row;
    float distance;
} End;

INLINE End end_at(const Ends *event, const Candidate track, const bool is_last)
{
    const int cluster = load_Entry(event->entries, track.first + (is_last ? track.size - 1 : 0)).cluster;
    const End end = {is_last, is_last ? track.last_part : track.first_part, event->row[cluster], fabs(event->z[cluster])};
    return end;
}

// Whether the track is about to leave the pad rows there.
bool is_at_rim(const End end) { return end.row < END_ROWS || end.row >= ROWS - END_ROWS; }

// The end that may be at the electrode.
INLINE End crossing_of(TPC, const Ends *event, const Candidate track)
{
    const bool is_last_nearer = end_at(event, track, true).distance < end_at(event, track, false).distance;
    const End nearer = end_at(event, track, is_last_nearer), further = end_at(event, track, !is_last_nearer);
    // The z of a flat track says little, and one that leaves the pad rows needs no other half.
    if (tpc->is_extended && is_at_rim(nearer) && !is_at_rim(further) && further.distance <= NEAR_ELECTRODE)
        return further;
    return nearer;
}

// Launch: one work-item per track.
// Writes: its border in firsts if it is on side A, and otherwise in seconds; none in the other.
__kernel void tpc_make_electrode_borders(const Slice slice, const Shape shape, TPC, ENDS_PARAMETERS, OUT firsts, OUT seconds)
{
    TAKE_ROW(global_index(slice), tracks);
    const Ends event = OPEN_ENDS;
    const Candidate track = load_Candidate(event.tracks, row.index);
    const End end = crossing_of(tpc, &event, track);
    const int sector = part_at(event.all, end.part).sector;
    const int best = tpc->is_extended && track.legs == 1 ? track.longest_part : end.part;
    const int tens = turn_between(part_at(event.all, best).sector, sector);
    const bool may_cross = end.distance <= NEAR_ELECTRODE && !(softness(tpc, track.state.q) < 0.3f && is_at_rim(end));

    const Border none = {NONE};
    Border border = none;
    for (int set = tpc->is_extended; set < 2 && may_cross && border.list == NONE; set++) {
        if (project(&border, tpc, refit_of(event.all, best).outer, tens, set == 0 ? MIDDLE_X : tpc->row_x[end.row], ELECTRODE)) {
            border.list = sector % SECTORS_PER_SIDE + (tpc->is_extended ? 0 : set * SECTORS_PER_SIDE);
            border.size = track.size;
            border.row = end.row;
        }
    }
    store_Border(OPEN(side(sector) ? seconds : firsts), row.index, border);
    store_Border(OPEN(side(sector) ? firsts : seconds), row.index, none);
}

// Launch:  one work-item per track.
// Updates: back by track, set to NONE by the caller: the first track that links to it.
__kernel void tpc_link_back(const Slice slice, const Shape shape, IN links, OUT back)
{
    TAKE_ROW(global_index(slice), links);
    const int partner = value_at(OPEN(links), row.index);
    if (partner != NONE)
        atomic_min(&back[links[row.event] + partner], (uint)row.index);
}

// A run of the earlier entries that goes into a track.
typedef struct {
    int first;
    int size;
    int step; // 1, or -1 to copy from `first` backward
    int leg;  // an entry's leg becomes this plus `step` times its old one
} Piece;

INLINE Piece whole_track(const Candidate track, const bool is_reversed, const int first_leg)
{
    const Piece piece = {track.first + (is_reversed ? track.size - 1 : 0), track.size, is_reversed ? -1 : 1,
                         first_leg + (is_reversed ? track.legs - 1 : 0)};
    return piece;
}

// Gives `track`, which is on side A if is_on_a, the clusters of `other`, or takes its own away, or
// leaves it as it is if the two cannot be one.
INLINE void join_halves(Candidate *track, Piece pieces[2], TPC, const Ends *event, const Candidate other, const bool is_on_a)
{
    const End own_end = crossing_of(tpc, event, *track), other_end = crossing_of(tpc, event, other);
    const State own = refit_of(event->all, own_end.part).outer.state, theirs = refit_of(event->all, other_end.part).outer.state;
    const bool turns = (own.q > 0.0f) != (theirs.q > 0.0f) && softness(tpc, is_on_a ? own.q : theirs.q) > 1.0f && !tpc->is_extended;
    const bool is_looper = turns || track->legs > 1 || other.legs > 1;
    if (!(is_looper || own.t * theirs.t >= 0.0f || tpc->is_extended))
        return;
    const End start = end_at(event, *track, !own_end.is_last), finish = end_at(event, other, !other_end.is_last);
    const float own_reach = is_looper ? start.distance : start.row, other_reach = is_looper ? finish.distance : finish.row;
    if (is_on_a ? own_reach <= other_reach : own_reach < other_reach) {
        track->legs = 1;
        pieces[0] = pieces[1];
        return;
    }
    const int rear_leg = track->legs - 1 + turns, surplus = max(track->size + other.size - MAX_CLUSTERS, 0);
    pieces[0] = whole_track(*track, start.is_last, 0);
    pieces[0].first += pieces[0].step * surplus;
    pieces[0].size -= surplus;
    pieces[1] = whole_track(other, !finish.is_last, rear_leg);
    track->legs = rear_leg + other.legs;
    track->crosses = 1;
    track->first_part = start.part;
    track->last_part = finish.part;
    track->longest_part = longer_of(event->all, track->longest_part, other.longest_part);
    set_start(track, tpc, event->all, start.row);
}

// Launch: one work-item per track.
// Writes: two pieces and a size for each track, and joined, but for `first`.
__kernel void tpc_join_sides(const Slice slice, const Shape shape, TPC, ENDS_PARAMETERS, IN links, IN back,
                             __global Piece *restrict pieces, OUT size, OUT joined_tracks)
{
    TAKE_ROW(global_index(slice), tracks);
    const Ends event = OPEN_ENDS;
    Candidate track = load_Candidate(event.tracks, row.index);
    Piece own[2] = {whole_track(track, false, 0), {0, 0, 0, 0}};
    const int link = value_at(OPEN(links), row.index);
    const bool is_on_a = link != NONE && back[event.tracks.first + link] == (uint)row.index;
    const int other = is_on_a ? link : (int)back[row.at];
    if (other != NONE)
        join_halves(&track, own, tpc, &event, load_Candidate(event.tracks, other), is_on_a);
    pieces[2 * row.at] = own[0];
    pieces[2 * row.at + 1] = own[1];
    track.first = 0;
    size[row.at] = track.size = own[0].size + own[1].size;
    store_Candidate(OPEN(joined_tracks), row.index, track);
}

// Launch: LANES work-items per track.
// Writes: entries, and each track's `first`.
__kernel void tpc_copy_clusters(const Slice slice, const Shape shape, IN earlier, __global const Piece *restrict pieces,
                                IN entries_before, OUT tracks, OUT entries)
{
    TAKE_ROW(global_index(slice) / LANES, tracks);
    int first = start_entries(slice, row, OPEN(tracks), entries_before, entries);
    const Table from = OPEN(earlier), to = OPEN(entries);
    for (uint which = 0; which < 2; which++) {
        const Piece piece = pieces[2 * row.at + which];
        FOR_EACH_IN_LANES(index, piece.size) {
            Entry entry = load_Entry(from, piece.first + piece.step * index);
            entry.leg = piece.leg + piece.step * entry.leg;
            store_Entry(to, first + index, entry);
        }
        first += piece.size;
    }
}
