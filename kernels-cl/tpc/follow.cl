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

// Follows a looper round its turn, where no segment has its clusters, until it passes the next leg's first.
//
// Launch:  one work-item per turn.
// Updates: claims, on the spare clusters near the way.
__kernel void tpc_follow(const Slice slice, const Shape shape, TPC, SPARES_PARAMETERS,
                         __global const Hit *restrict hits, IN turns)
{
    TAKE_ROW(global_index(slice), turns);
    const Turn turn = load_Turn(OPEN(turns), row.index);
    const Spares spares = OPEN_SPARES(turn.track);
    const Hit target = hits[spares.clusters.first + turn.target];
    const Pair widest = {0.25f, 0.25f};
    // A chord of 1 cm turns the direction by twice the angle with this sine.
    const float heading = turn.heading, half_sine = -0.5f * heading * turn.state.q * tpc->b;
    if (turn.heading == 0 || !(fabs(half_sine) <= 0.5f * MAX_CURVATURE))
        return;
    const float half_cosine = cosine_of(half_sine);

    Vector place = {turn.state.x, turn.state.y}, direction = {heading * cosine_of(turn.state.s), heading * turn.state.s};
    float z = turn.state.z;
    int sector = turn.sector, first_row = 0;
    bool was_ahead = false;
    for (int step = 0; step < MAX_STEPS; step++) {
        direction = bend(direction, half_cosine, half_sine);
        place.x += direction.x;
        place.y += direction.y;
        z += heading * turn.state.t;
        direction = bend(direction, half_cosine, half_sine);
        if (fabs(place.y) > place.x * EDGE_SLOPE) {
            const int steps = place.y > 0.0f ? 1 : -1;
            place = turned(tpc, place.x, place.y, 2 * steps);
            direction = turned(tpc, direction.x, direction.y, 2 * steps);
            sector = neighbour(sector, steps);
        }
        const Vector goal = turned(tpc, tpc->row_x[hit_row(target)], target.y, turn_between(hit_sector(target), sector));
        const bool is_ahead = (goal.x - place.x) * direction.x + (goal.y - place.y) * direction.y > 0.0f;
        if (was_ahead && !is_ahead)
            return;
        was_ahead = is_ahead;

        while (first_row > 0 && place.x - tpc->row_x[first_row - 1] <= ROW_REACH)
            first_row--;
        while (first_row < ROWS && place.x - tpc->row_x[first_row] > ROW_REACH)
            first_row++;
        for (int pad_row = first_row; pad_row < ROWS && tpc->row_x[pad_row] - place.x <= ROW_REACH; pad_row++)
            claim_around(&spares, sector, pad_row, place.y, z, widest);
    }
}
