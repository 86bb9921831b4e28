// The geometry, the field and the cluster errors. Lengths are in cm.

#define SECTORS 36
#define SECTORS_PER_SIDE 18
#define ROWS 152
#define DRIFT_LENGTH 249.725f
#define EDGE_SLOPE 0.17632698f

// The flags of a cluster.
#define EDGE 1
#define SINGLE_PAD 2
#define SPLIT 4
#define SINGLE 8
#define SHARED 16

typedef struct {
    float cosines[36]; // in steps of 10 degrees
    float row_x[ROWS];
    float pad_height[ROWS];
    float b;           // a track's curvature is -q times this
    float field_ratio; // to the nominal field
    uint is_extended;  // whether the rules that go beyond the original's apply
} Detector;

#define TPC __global const Detector *restrict tpc

typedef struct {
    float x;
    float y;
} Vector;

// Two positions, or their variances.
typedef struct {
    float y;
    float z;
} Pair;

// A vector in a frame that is turned by this many times 10 degrees, from -36 on.
Vector turned(TPC, const float x, const float y, const int tens)
{
    const float cosine = tpc->cosines[(uint)(tens + 36) % 36], sine = tpc->cosines[(uint)(tens + 63) % 36];
    const Vector result = {x * cosine + y * sine, y * cosine - x * sine};
    return result;
}

// The size of a q in the nominal field that curves as much as this one does here.
float softness(TPC, const float q) { return fabs(q) * tpc->field_ratio; }

// The fewest clusters of a track.
int min_length(TPC, const float q)
{
    return softness(tpc, q) > 10.0f ? 10 : softness(tpc, q) > 5.0f ? 15 : 29;
}

float flagged_variance(float variance, const uint flags, const float at_edge)
{
    if (flags & EDGE)
        variance += at_edge;
    if (flags & SINGLE_PAD)
        variance += 0.04f;
    return flags & (SPLIT | SHARED | SINGLE) ? 3.0f * (variance + 0.03f) : variance;
}

// Of a cluster, for a track with the slopes s and t.
Pair cluster_variances(TPC, const int row, const float z, const uint flags, const float s, const float t)
{
    const float height = tpc->pad_height[row];
    const float diffusion = fmax(DRIFT_LENGTH - fabs(z), 0.0f) / (DRIFT_LENGTH * height);
    const float s2 = fmin(s * s, 0.9025f);
    const float angular = 0.0576f * height / (1.0f - s2);
    const Pair variances = {flagged_variance(0.0036f + angular * s2 + 0.0144f * diffusion, flags, 0.35f),
                            flagged_variance(0.0036f + angular * (t * t) + 0.0225f * diffusion, flags, 0.15f)};
    return variances;
}

// 0 for side A, at positive z, and 1 for side C.
int side(const int sector) { return sector >= SECTORS_PER_SIDE; }

// The sector this many further round, on the same side, for `steps` from -18 on.
int neighbour(const int sector, const int steps)
{
    return side(sector) * SECTORS_PER_SIDE + (sector + steps + SECTORS_PER_SIDE) % SECTORS_PER_SIDE;
}

// The angle from one sector's frame to another's, in steps of 10 degrees.
int turn_between(const int from, const int to)
{
    return 2 * (to - from - (side(to) - side(from)) * SECTORS_PER_SIDE);
}

int apart(const int a, const int b) { return max(a, b) - min(a, b); }
