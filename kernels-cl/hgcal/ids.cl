// The id of a silicon cell, and what the geometry makes of it.

// A rechit's flags: good, or else the first part of its id that is impossible.
#define GOOD 1
#define BAD_DETECTOR 2
#define BAD_TYPE 4
#define BAD_LAYER 8
#define BAD_WAFER 16
#define BAD_CELL 32

#define EE 8
#define HADRONIC 9
#define TYPES 3
#define FINE 0

typedef struct {
    uint ee_layers;
    uint hadronic_layers;
    uint wafer_reach; // wafer_type has a row for each U, and a column for each V, within this of 0
} Shape;

typedef struct {
    uint flags;
    bool is_hadronic;
    bool is_backward;
    uint own_layer; // from 1 in its subdetector
    uint layer;     // from 0, through both subdetectors
    uint kind;      // of sensor: the types of EE, then the hadronic ones
    uint type;
    int wafer_u;
    int wafer_v;
    int u;
    int v;
    int half_width; // u and v are below twice this
} Cell;

int signed_field(const uint bits)
{
    return bits & 16 ? -(int)(bits & 15) : (int)(bits & 15);
}

// Unless the flags are GOOD, nothing else in the result may index a table.
Cell decode(const uint id, const Shape shape, __global const int *restrict wafer_type)
{
    Cell cell;
    cell.u = id & 31;
    cell.v = id >> 5 & 31;
    cell.wafer_u = signed_field(id >> 10);
    cell.wafer_v = signed_field(id >> 15);
    cell.own_layer = id >> 20 & 31;
    cell.is_backward = id >> 25 & 1;
    cell.type = id >> 26 & 3;
    cell.is_hadronic = id >> 28 == HADRONIC;
    cell.layer = cell.own_layer - 1 + (cell.is_hadronic ? shape.ee_layers : 0);
    cell.kind = cell.type + (cell.is_hadronic ? TYPES : 0);
    const int n = cell.half_width = cell.type == FINE ? 12 : 8;

    const uint side = 2 * shape.wafer_reach + 1;
    const uint row = cell.wafer_u + shape.wafer_reach, column = cell.wafer_v + shape.wafer_reach;
    if (id >> 28 != EE && !cell.is_hadronic)
        cell.flags = BAD_DETECTOR;
    else if (cell.type >= TYPES)
        cell.flags = BAD_TYPE;
    else if (cell.own_layer - 1 >= (cell.is_hadronic ? shape.hadronic_layers : shape.ee_layers))
        cell.flags = BAD_LAYER;
    else if (row >= side || column >= side || wafer_type[row * side + column] != (int)cell.type)
        cell.flags = BAD_WAFER;
    else if ((max(cell.u, cell.v) >= 2 * n) | (cell.v - cell.u >= n) | (cell.u - cell.v > n))
        cell.flags = BAD_CELL;
    else
        cell.flags = GOOD;
    return cell;
}

// Its place among the cells of its wafer, which are listed by u and then by v.
uint cell_rank(const Cell cell)
{
    const int n = cell.half_width, u = cell.u, rows_left = 2 * n - u;
    return u <= n ? u * n + u * (u - 1) / 2 + cell.v
                  : 3 * n * n - rows_left * n - rows_left * (rows_left + 1) / 2 + cell.v - (u - n);
}

// Finds the centre of each hit's cell.
//
// Launch: one work-item per hit from `first` to `end`.
// Writes: x, y, z, and layer, from 1 and with the sign of z, by hit; all zero for an impossible id.
__kernel void hgcal_locate(
    const Slice slice, const uint first, const uint end, __global const uint *restrict id,
    __global const Shape *restrict shape, __global const int *restrict wafer_type,
    __global const float *restrict wafer_pitch, __global const float *restrict fine_x,
    __global const float *restrict fine_y, __global const float *restrict coarse_x,
    __global const float *restrict coarse_y, __global const float *restrict layer_z,
    __global float *restrict x, __global float *restrict y, __global float *restrict z,
    __global int *restrict layer)
{
    const uint hit = first + global_index(slice);
    if (hit >= end)
        return;
    const Cell cell = decode(id[hit], *shape, wafer_type);
    if (cell.flags != GOOD) {
        x[hit] = y[hit] = z[hit] = 0.0f;
        layer[hit] = 0;
        return;
    }
    const float radius = *wafer_pitch * 0.57735026f;
    const float shift = !cell.is_hadronic ? 0.0f : cell.own_layer % 2 ? radius : -radius;
    const float cell_x = (cell.type == FINE ? fine_x : coarse_x)[cell_rank(cell)];
    const float cell_y = (cell.type == FINE ? fine_y : coarse_y)[cell_rank(cell)];
    const int side = cell.is_backward ? -1 : 1;
    x[hit] = (float)side * ((float)(cell.wafer_v - 2 * cell.wafer_u) * (0.5f * *wafer_pitch) + cell_x);
    y[hit] = (shift + 1.5f * (float)cell.wafer_v * radius) + cell_y;
    z[hit] = (float)side * layer_z[cell.layer];
    layer[hit] = side * (int)(cell.layer + 1);
}
