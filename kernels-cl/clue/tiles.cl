// Finding the points near a point, with no limit on the plane or on the number of layers.
//
// The plane is cut into strips along x, and each strip into square tiles. An event has two bins
// for each of its points. A strip of a layer starts at a bin that a hash picks, and its tiles take
// the following ones, going round. So bins are shared, and a search checks what it finds there.

#define BINS_PER_POINT 2
// A bin with more points is crowded.
#define CROWDED 256
#define MIDDLE_TILE 0x40000000u

// `value` is what a search needs to know of a neighbour.
typedef struct __attribute__((aligned(16))) {
    float x;
    float y;
    int layer;
    float value;
} Point;

// Never falls as the coordinate rises, which is all that a search relies on. Adding 2^23 rounds to
// a whole number of tiles, and where floats are further apart than that, each is a tile.
uint tile_of(const float coordinate, const float tiles_per_length)
{
    const float shifted = fmin(fabs(coordinate) * tiles_per_length + 0x1p23f, FLT_MAX);
    const uint tiles = as_uint(shifted) - as_uint(0x1p23f);
    return coordinate < 0.0f ? MIDDLE_TILE - tiles : MIDDLE_TILE + tiles;
}

// Counted from the event's first bin.
uint bin_of(const int layer, const uint strip, const uint tile, const Range event)
{
    uint hash = (uint)layer * 0x9e3779b1u + strip;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return ((hash >> 1) + tile) % (BINS_PER_POINT * (event.end - event.first));
}

// Counted from the batch's first bin.
uint own_bin(const float x, const float y, const int layer, const float tiles_per_length, const Range event)
{
    return BINS_PER_POINT * event.first + bin_of(layer, tile_of(y, tiles_per_length), tile_of(x, tiles_per_length), event);
}

// Launch:  one work-item per point. There is room for `points`, and the offsets say how many there are.
// Updates: sizes by bin, and after them the largest size if that is crowded. The caller zeroes them.
// Writes:  each point's bin, and its place in that, which is by arrival.
__kernel void clue_find_bins(
    const Slice slice, const uint points, __global const uint *restrict offsets, const uint events,
    __global const float *restrict x, __global const float *restrict y,
    __global const int *restrict layer, const float tiles_per_length, __global uint *sizes,
    __global uint *restrict bin, __global uint *restrict place)
{
    const uint point = global_index(slice);
    if (point >= offsets[events])
        return;
    const uint own = own_bin(x[point], y[point], layer[point], tiles_per_length, event_with(point, offsets, events).rows);
    const uint earlier = atomic_inc(&sizes[own]);
    bin[point] = own;
    place[point] = earlier;
    if (earlier >= CROWDED)
        atomic_max(&sizes[BINS_PER_POINT * points], earlier + 1);
}

uint largest_crowd(__global const uint *sizes, const uint points) { return sizes[BINS_PER_POINT * points]; }

// Copies the points to slots, in the order of their bins. An event's slots are its own rows.
//
// Launch: one work-item per point.
// Writes: slot_point and slots.
__kernel void clue_fill_slots(
    const Slice slice, __global const uint *restrict offsets, const uint events, __global const uint *restrict bin,
    __global const uint *restrict place, __global const float *restrict x, __global const float *restrict y,
    __global const int *restrict layer, __global const float *restrict value,
    __global const uint *restrict bin_first, __global uint *restrict slot_point, __global Point *restrict slots)
{
    const uint point = global_index(slice);
    if (point >= offsets[events])
        return;
    const Point copy = {x[point], y[point], layer[point], value[point]};
    const uint slot = bin_first[bin[point]] + place[point];
    slot_point[slot] = point;
    slots[slot] = copy;
}

// A walk over the tiles within `reach` of a point, one run of bins at a time.
typedef struct {
    Range event;
    int layer;
    float tiles_per_length;
    Range tiles;
    uint last_strip;
    uint strip;
    uint next_tile;
    Range slots; // of the current run
} Search;

Search search_around(const Point centre, const Range event, const float reach, const float tiles_per_length)
{
    const uint first = tile_of(centre.x - reach, tiles_per_length);
    const uint count = tile_of(centre.x + reach, tiles_per_length) - first + 1;
    // No bin is visited twice for one strip.
    const uint end = first + min(count, BINS_PER_POINT * (event.end - event.first));
    const Search search = {event, centre.layer, tiles_per_length, {first, end},
                           tile_of(centre.y + reach, tiles_per_length),
                           tile_of(centre.y - reach, tiles_per_length), first, {0, 0}};
    return search;
}

bool next_run(Search *search, __global const uint *restrict bin_first)
{
    if (search->next_tile == search->tiles.end) {
        if (search->strip == search->last_strip)
            return false;
        search->strip++;
        search->next_tile = search->tiles.first;
    }
    const Range event = search->event;
    const uint bin = bin_of(search->layer, search->strip, search->next_tile, event);
    const uint run = min(search->tiles.end - search->next_tile, BINS_PER_POINT * (event.end - event.first) - bin);
    search->slots.first = bin_first[BINS_PER_POINT * event.first + bin];
    search->slots.end = bin_first[BINS_PER_POINT * event.first + bin + run];
    search->next_tile += run;
    return true;
}

// Whether a point of the current run is there for the strip that is being searched.
bool is_in_strip(const Search *search, const Point found)
{
    return (found.layer == search->layer) & (tile_of(found.y, search->tiles_per_length) == search->strip);
}

float distance_squared(const Point a, const Point b)
{
    const float dx = a.x - b.x, dy = a.y - b.y;
    return dx * dx + dy * dy;
}
