// The rows of the input and of the products. chains/src/tpc/tables.rs says what each field is.
// Every index counts from the start of its event.

#define IN __global const uint *
#define OUT __global uint *

// This many work-items share the entries of one track, so that they read and write neighbours.
#define LANES 32
#define FOR_EACH_IN_LANES(index, count) \
    for (int index = global_index(slice) % LANES; index < (count); index += LANES)

// What became of a segment in the refit.
enum { DROPPED, REFITTED, CRUDE, EXTRAPOLATED };

// What the fit made of a track's cluster.
#define REJECTED 1
#define NOT_FITTED 2

// The bits of a claim on a cluster. The greatest claim wins.
#define ATTACHED 0x40000000u
#define USED 0x20000000u
#define PRIMARY_LEG 0x10000000u
#define NEARBY 0x08000000u
#define INCLINED 0x04000000u
#define OWNER (INCLINED - 1)

typedef struct { int sector, parent, size; State state; } Segment;
RECORD(Segment)

typedef struct { int status, has_inner, first, first_row; float low_z, high_z; Estimate outer, inner; } Refit;
RECORD(Refit)

typedef struct { int segment, sector, size, parent; } Part;
RECORD(Part)

// Its fields are also reached one by one, by these columns.
typedef struct { int component, previous, next, previous_leg, next_leg; } Joins;
enum { PREVIOUS = 1, NEXT, PREVIOUS_LEG, NEXT_LEG };
RECORD(Joins)

typedef struct { int list, size, row; State state; float yy, zz, ss, tt, qq, ys, zt, yq, sq; } Border;
RECORD(Border)

typedef struct { int first, size, legs, crosses, first_part, last_part, longest_part, sector; State state; } Candidate;
RECORD(Candidate)

typedef struct { int cluster, leg; } Entry;
RECORD(Entry)

typedef struct { int ndf; float chi2; int sector; Estimate inner; int outer_sector; Estimate outer; } Fitted;

typedef struct { int is_valid, attempts, fitted; Fitted result; } Fit;
RECORD(Fit)

typedef struct { int track, heading, target, sector; State state; } Turn;
RECORD(Turn)

typedef struct { int candidate, first, size, is_looper; Fitted result; } Track;
RECORD(Track)

typedef struct { int cluster, sector, row; } TrackCluster;
RECORD(TrackCluster)

// A cluster as the kernels read it, in one load.
typedef struct __attribute__((aligned(16))) {
    float y;
    float z;
    float charge;
    uint place; // the row, the sector and the flags, a byte each from the lowest
} Hit;

int hit_row(const Hit hit) { return hit.place & 0xff; }
int hit_sector(const Hit hit) { return hit.place >> 8 & 0xff; }
uint hit_flags(const Hit hit) { return hit.place >> 16 & 0xff; }

// An event's parts, with the refits of their segments.
typedef struct {
    Table parts;
    Table refits;
} Parts;

INLINE Part part_at(const Parts all, const int part) { return load_Part(all.parts, part); }
INLINE Refit refit_of(const Parts all, const int part) { return load_Refit(all.refits, part_at(all, part).segment); }

int joined(const Table joins, const uint way, const int part) { return *cell(joins, way, part); }

// The last part that a column of the joins leads to.
int end_of(const Table joins, const uint way, int part)
{
    while (joined(joins, way, part) != NONE)
        part = joined(joins, way, part);
    return part;
}

// The least z, as x, and the greatest, as y, of the chain from `part` on.
Vector z_extent(const Parts all, const Table joins, int part)
{
    Vector extent = {FLT_MAX, -FLT_MAX};
    for (; part != NONE; part = joined(joins, NEXT, part)) {
        const Refit refit = refit_of(all, part);
        extent.x = fmin(extent.x, refit.low_z);
        extent.y = fmax(extent.y, refit.high_z);
    }
    return extent;
}
