// Each step is 1 cm, and together they go round the widest looper.
#define MAX_STEPS 800
// Rows within this of the walk are searched.
#define ROW_REACH 1.5f
// A walk cannot follow a smaller circle.
#define MAX_CURVATURE 0.5f

Vector bend(const Vector direction, const float cosine, const float sine)
{
    const Vector bent = {direction.x * cosine - direction.y * sine, direction.y * cosine + direction.x * sine};
    return bent;
}

// Where a step of a walk has ended.
typedef struct {
    Vector place;
    float z;
    int sector;
} Stop;

// Claims the spares around a stop. `first_row` is where the last search began, which is near this one.
INLINE void claim_at(const Spares *spares, TPC, const Stop stop, int *first_row)
{
    const Pair widest = {0.25f, 0.25f};
    while (*first_row > 0 && stop.place.x - tpc->row_x[*first_row - 1] <= ROW_REACH)
        --*first_row;
    while (*first_row < ROWS && stop.place.x - tpc->row_x[*first_row] > ROW_REACH)
        ++*first_row;
    for (int pad_row = *first_row; pad_row < ROWS && tpc->row_x[pad_row] - stop.place.x <= ROW_REACH; pad_row++)
        claim_around(spares, stop.sector, pad_row, stop.place.y, stop.z, widest);
}

// Follows a looper round its turn, where no segment has its clusters, until it passes the next leg's first.
//
// Launch:  `team` work-items per turn, a number that divides MAX_STEPS. Each takes every step, which is
//          cheap, but searches at only its share of the stops.
// Updates: claims, on the spare clusters near the way.
__kernel void tpc_follow(const Slice slice, const Shape shape, const uint team, TPC, SPARES_PARAMETERS,
                         __global const Hit *restrict hits, IN turns)
{
    TAKE_ROW(global_index(slice) / team, turns);
    const Turn turn = load_Turn(OPEN(turns), row.index);
    const Spares spares = OPEN_SPARES(turn.track);
    const Hit target = hits[spares.clusters.first + turn.target];
    // A chord of 1 cm turns the direction by twice the angle with this sine.
    const float heading = turn.heading, half_sine = -0.5f * heading * turn.state.q * tpc->b;
    if (turn.heading == 0 || !(fabs(half_sine) <= 0.5f * MAX_CURVATURE))
        return;
    const float half_cosine = cosine_of(half_sine);

    Vector direction = {heading * cosine_of(turn.state.s), heading * turn.state.s};
    Stop now = {{turn.state.x, turn.state.y}, turn.state.z, turn.sector}, mine = now;
    const uint member = global_index(slice) % team;
    int first_row = 0;
    bool was_ahead = false, has_passed = false;
    for (uint taken = 0; taken < MAX_STEPS && !has_passed; taken += team) {
        uint stops = 0;
        #pragma unroll 1
        for (; stops < team; stops++) {
            direction = bend(direction, half_cosine, half_sine);
            now.place.x += direction.x;
            now.place.y += direction.y;
            now.z += heading * turn.state.t;
            direction = bend(direction, half_cosine, half_sine);
            if (fabs(now.place.y) > now.place.x * EDGE_SLOPE) {
                const int steps = now.place.y > 0.0f ? 1 : -1;
                now.place = turned(tpc, now.place.x, now.place.y, 2 * steps);
                direction = turned(tpc, direction.x, direction.y, 2 * steps);
                now.sector = neighbour(now.sector, steps);
            }
            const Vector goal = turned(tpc, tpc->row_x[hit_row(target)], target.y, turn_between(hit_sector(target), now.sector));
            const bool is_ahead = (goal.x - now.place.x) * direction.x + (goal.y - now.place.y) * direction.y > 0.0f;
            has_passed = was_ahead && !is_ahead;
            if (has_passed)
                break;
            was_ahead = is_ahead;
            if (stops == member)
                mine = now;
        }
        if (member < stops)
            claim_at(&spares, tpc, mine, &first_row);
    }
}
