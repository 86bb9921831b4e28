// Gathering the clusters of each ladder into a track.

#define MAX_PARTS 400
#define MAX_CLUSTERS 1000
// A track whose end is further from the central electrode than this does not cross it.
#define NEAR_ELECTRODE 10.0f
// The fewest clusters that can still be joined there.
#define MIN_HALF 10
#define Q_WITHOUT_FIELD 1.6666666f

// Launch:  one work-item per part.
// Updates: children, set to NONE by the caller: for each part, its first extrapolated part further
//          in, and its first one further out.
__kernel void tpc_adopt(const Slice slice, const Shape shape, IN parts, IN refits, OUT children)
{
    TAKE_ROW(global_index(slice), parts);
    const Parts all = {OPEN(parts), OPEN(refits)};
    const int parent = part_at(all, row.index).parent;
    if (parent != NONE) {
        const bool is_outer = refit_of(all, row.index).first_row > refit_of(all, parent).first_row;
        atomic_min(&children[2 * (all.parts.first + parent) + is_outer], (uint)row.index);
    }
}

// A walk over the parts of a ladder, from its primary leg on.
typedef struct {
    uint way; // to the next leg
    int head;
    int owner; // the local part that is, or has as a child, the current one
    int slot;
    int part;
    int away; // the legs between this one and the primary one
    int parts;
    int clusters;
} Walk;

float distance_to_electrode(const Vector extent) { return fmin(fabs(extent.x), fabs(extent.y)); }

Walk walk_from(const Parts all, const Table joins, const int bottom)
{
    const int top = end_of(joins, NEXT_LEG, bottom);
    const bool is_upward = distance_to_electrode(z_extent(all, joins, bottom)) <= distance_to_electrode(z_extent(all, joins, top));
    const int head = is_upward ? bottom : top;
    const Walk walk = {(uint)(is_upward ? NEXT_LEG : PREVIOUS_LEG), head, head, -1, NONE, 0, 0, 0};
    return walk;
}

// False at the end of the ladder, or at a limit.
INLINE bool next_part(Walk *walk, const Parts all, const Table joins, IN children)
{
    do {
        if (++walk->slot == 3) {
            walk->slot = 0;
            walk->owner = joined(joins, NEXT, walk->owner);
        }
        if (walk->owner == NONE) {
            walk->owner = walk->head = joined(joins, walk->way, walk->head);
            walk->away++;
            if (walk->head == NONE)
                return false;
        }
        walk->part = walk->slot == 0 ? walk->owner : (int)children[2 * (all.parts.first + walk->owner) + walk->slot - 1];
    } while (walk->part == NONE);
    walk->clusters += part_at(all, walk->part).size;
    return ++walk->parts <= MAX_PARTS && walk->clusters <= MAX_CLUSTERS;
}

// Of two parts, of which the first may be NONE, the second only if it has more clusters.
int longer_of(const Parts all, const int first, const int second)
{
    return first == NONE || part_at(all, second).size > part_at(all, first).size ? second : first;
}

// Launch: one work-item per part.
// Writes: for the part that starts each ladder that is long enough, 1 and its clusters with any
//         repeats; zeros for the others.
__kernel void tpc_count_clusters(const Slice slice, const Shape shape, TPC, IN parts, IN refits, IN joins,
                                 IN children, OUT is_track, OUT raw_size)
{
    TAKE_ROW(global_index(slice), parts);
    const Parts all = {OPEN(parts), OPEN(refits)};
    const Joins own = load_Joins(OPEN(joins), row.index);
    int size = 0, longest = NONE;
    bool may_cross = false;
    if (part_at(all, row.index).parent == NONE && own.previous == NONE && own.previous_leg == NONE) {
        Walk walk = walk_from(all, OPEN(joins), row.index);
        while (next_part(&walk, all, OPEN(joins), children)) {
            const Refit refit = refit_of(all, walk.part);
            size = walk.clusters;
            longest = longer_of(all, longest, walk.part);
            may_cross |= fmin(fabs(refit.low_z), fabs(refit.high_z)) <= NEAR_ELECTRODE;
        }
    }
    const bool is_kept = size >= MIN_HALF
                      && ((may_cross && tpc->is_extended) || size >= min_length(tpc, refit_of(all, longest).outer.state.q));
    is_track[row.at] = is_kept;
    raw_size[row.at] = is_kept ? size : 0;
}

// Gives a track the state of its first part, moved to a row if it gets there. Under the extended
// rules a track with one leg takes the curvature of its longest part.
INLINE void set_start(Candidate *track, TPC, const Parts all, const int row)
{
    track->sector = part_at(all, track->first_part).sector;
    track->state = refit_of(all, track->first_part).outer.state;
    move_to(&track->state, tpc, tpc->row_x[row]);
    if (tpc->is_extended && track->legs == 1)
        track->state.q = refit_of(all, track->longest_part).outer.state.q;
    if (tpc->b == 0.0f)
        track->state.q = Q_WITHOUT_FIELD;
}

// Rises through a track: the furthest leg first, rows falling and rising in turn, and then ids falling.
ulong entry_key(const int away, const uint row, const uint cluster)
{
    return (ulong)(0xffff - away) << 48 | (ulong)(away % 2 ? row : 0xff - row) << 32 | ~cluster;
}

// So many loads are in flight at once.
#define KEYS_AT_ONCE 4

// Puts the clusters of each track in order, by merging in each part from the back.
//
// Launch: one work-item per part.
// Reads:  tracks_before and raw_before, the scans of what tpc_count_clusters wrote.
// Writes: raw, each entry's leg and cluster; raw_first and size by track; tracks, but for `first`.
__kernel void tpc_order_clusters(
    const Slice slice, const Shape shape, TPC, IN parts, IN refits, IN joins, IN children, IN listed,
    IN cluster_offsets, __global const uchar *restrict pad_row, IN tracks_before, IN raw_before,
    __global ulong *raw, OUT raw_first, OUT size, OUT tracks)
{
    TAKE_ROW(global_index(slice), parts);
    const uint at = tracks_before[row.at];
    if (tracks_before[row.at + 1] == at)
        return;
    const Parts all = {OPEN(parts), OPEN(refits)};
    raw += raw_before[row.at];
    pad_row += cluster_offsets[row.event];

    Candidate track = {0, 0, 0, 0, NONE, NONE, NONE};
    ulong lowest = ~(ulong)0, highest = 0;
    int count = 0;
    Walk walk = walk_from(all, OPEN(joins), row.index);
    while (next_part(&walk, all, OPEN(joins), children)) {
        IN own = cell(OPEN(listed), 0, refit_of(all, walk.part).first);
        const int length = walk.clusters - count;
        int unmoved = count;
        ulong last_unmoved = unmoved > 0 ? raw[unmoved - 1] : 0;
        for (int end = length; end > 0; end -= KEYS_AT_ONCE) {
            ulong keys[KEYS_AT_ONCE];
            UNROLL for (int index = 0; index < KEYS_AT_ONCE; index++) {
                const int left = max(end - index, 1);
                const uint cluster = own[walk.away % 2 ? left - 1 : length - left];
                keys[index] = entry_key(walk.away, pad_row[cluster], cluster);
            }
            UNROLL for (int index = 0; index < KEYS_AT_ONCE; index++) {
                const int left = end - index;
                const ulong key = keys[index];
                if (left <= 0)
                    break;
                while (last_unmoved > key) {
                    raw[--unmoved + left] = last_unmoved;
                    last_unmoved = unmoved > 0 ? raw[unmoved - 1] : 0;
                }
                raw[unmoved - 1 + left] = key;
                track.first_part = key < lowest ? walk.part : track.first_part;
                track.last_part = key > highest ? walk.part : track.last_part;
                lowest = key < lowest ? key : lowest;
                highest = key > highest ? key : highest;
            }
        }
        count = walk.clusters;
        track.legs = walk.away + 1;
        track.longest_part = longer_of(all, track.longest_part, walk.part);
    }
    set_start(&track, tpc, all, pad_row[~(uint)lowest]);

    uint previous = NONE;
    for (int start = 0; start < count; start += KEYS_AT_ONCE) {
        ulong keys[KEYS_AT_ONCE];
        UNROLL for (int index = 0; index < KEYS_AT_ONCE; index++)
            keys[index] = raw[min(start + index, count - 1)];
        UNROLL for (int index = 0; index < KEYS_AT_ONCE; index++) {
            const uint cluster = ~(uint)keys[index], away = 0xffff - (uint)(keys[index] >> 48);
            if (cluster != previous)
                raw[track.size++] = (ulong)(track.legs - 1 - away) << 32 | cluster;
            previous = cluster;
        }
    }
    raw_first[at] = raw_before[row.at];
    size[at] = track.size;
    store_Candidate(OPEN(tracks), at - tracks[row.event], track);
}

// Notes where a track's entries start, and returns that.
int start_entries(const Slice slice, const Row row, const Table tracks, IN entries_before, IN entry_offsets)
{
    const int first = entries_before[row.at] - entry_offsets[row.event];
    if (global_index(slice) % LANES == 0)
        *cell(tracks, 0, row.index) = first;
    return first;
}

// Launch: LANES work-items per track.
// Writes: entries, and each track's `first`.
__kernel void tpc_list_clusters(const Slice slice, const Shape shape, __global const ulong *restrict raw,
                                IN raw_first, IN entries_before, OUT tracks, OUT entries)
{
    TAKE_ROW(global_index(slice) / LANES, tracks);
    const int first = start_entries(slice, row, OPEN(tracks), entries_before, entries);
    const Table table = OPEN(entries);
    FOR_EACH_IN_LANES(index, (int)(entries_before[row.at + 1] - entries_before[row.at])) {
        const ulong packed = raw[raw_first[row.at] + index];
        const Entry entry = {(int)(uint)packed, (int)(packed >> 32)};
        store_Entry(table, first + index, entry);
    }
}
