// A large event has large vertices, and few such events would leave most of a device idle. So these
// kernels give each vertex a whole group, which lays its terms out a tile at a time.

#define TILE_TERMS 256
#define TILE_SUMS 4
// So many are loaded at once. Zeros fill up the last run.
#define TERMS_IN_RUN 16

// A track that is not to count has zeros. They change no sum, since none of these is ever -0.
typedef struct __attribute__((aligned(16))) {
    float terms[TILE_SUMS][TILE_TERMS + 4]; // the spare ones spread the rows over the memory banks
    float sums[TILE_SUMS];
} Tile;

typedef struct {
    __global const int *members;
    uint size;
    uint first_track;
    int vertex; // its number in the event
} List;

INLINE List list_of(const uint vertex, const uint events, __global const uint *track_offsets,
                    __global const uint *vertex_offsets, __global const int *members,
                    __global const uint *first, __global const uint *size)
{
    const Event event = event_with(vertex, vertex_offsets, events);
    const uint first_track = track_offsets[event.number];
    const List list = {members + first_track + first[vertex], size[vertex], first_track,
                       (int)(vertex - event.rows.first)};
    return list;
}

#define FOR_EACH_TILE(start, list) for (uint start = 0; start < (list).size; start += TILE_TERMS)
#define TERMS_FROM(start, list) min((list).size - (start), (uint)TILE_TERMS)

// The whole group calls it. One work-item for each sum adds that tile's terms in their order.
INLINE void add_tile(LOCAL_POINTER Tile *tile, const uint sums, const uint start, const List list)
{
    const uint spare = TERMS_FROM(start, list) + local_index();
    for (uint sum = 0; sum < sums && local_index() < (0u - TERMS_FROM(start, list)) % TERMS_IN_RUN; sum++)
        tile->terms[sum][spare] = 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (local_index() < sums) {
        float sum = start == 0 ? 0.0f : tile->sums[local_index()];
        #pragma unroll 1
        for (uint run = 0; run < TERMS_FROM(start, list); run += TERMS_IN_RUN) {
            #pragma unroll
            for (uint place = 0; place < TERMS_IN_RUN; place++)
                sum += tile->terms[local_index()][run + place];
        }
        tile->sums[local_index()] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// As vertex_fit. It counts in floats, which is exact for up to 2^24 tracks in a vertex.
//
// Launch: any number of groups, which share out the vertices.
__kernel void vertex_fit_large(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, const uint events, __global const float *restrict z,
    __global const float *restrict variance, const float cut, __global int *restrict new_label,
    __global float *restrict vertex_z, __global float *restrict weight, __global float *restrict chi2,
    __global int *restrict ndof)
{
    __local Tile tile;
    for (uint track = global_index(slice); track < track_offsets[events]; track += slice.all_groups[0] * group_size())
        if (label[track] == NO_VERTEX)
            new_label[track] = NO_VERTEX;

    for (uint vertex = group_index(slice); vertex < vertex_offsets[events]; vertex += slice.all_groups[0]) {
        const List list = list_of(vertex, events, track_offsets, vertex_offsets, members, first, size);
        FOR_EACH_TILE(start, list) {
            FOR_EACH_IN_GROUP(place, TERMS_FROM(start, list)) {
                const uint track = list.first_track + list.members[start + place];
                const float track_weight = 1.0f / variance[track], moment = z[track] * track_weight;
                const bool counts = label[track] == list.vertex;
                tile.terms[0][place] = counts ? track_weight : 0.0f;
                tile.terms[1][place] = counts ? moment : 0.0f;
            }
            add_tile(&tile, 2, start, list);
        }
        const float weight_sum = tile.sums[0], mean = tile.sums[1] / weight_sum;

        FOR_EACH_TILE(start, list) {
            FOR_EACH_IN_GROUP(place, TERMS_FROM(start, list)) {
                const uint track = list.first_track + list.members[start + place];
                const float track_chi2 = chi2_from(mean, z[track], variance[track]);
                const bool is_listed = label[track] == list.vertex, counts = is_listed & !(track_chi2 > cut);
                tile.terms[0][place] = counts ? track_chi2 : 0.0f;
                tile.terms[1][place] = counts ? 1.0f : 0.0f;
                if (is_listed)
                    new_label[track] = counts ? list.vertex : NO_VERTEX;
            }
            add_tile(&tile, 2, start, list);
        }
        if (local_index() == 0) {
            vertex_z[vertex] = mean;
            store_fit(vertex, weight_sum, tile.sums[0], (int)tile.sums[1], weight, chi2, ndof);
        }
    }
}

// A track as the rounds of a split see it. One that is not to count has zeros.
typedef struct {
    float offset;
    float weight;
} Pull;

// Finds the sides of each vertex for vertex_split.
//
// Launch: any number of groups, which share out the vertices.
// Writes: sides by vertex.
__kernel void vertex_find_sides(
    const Slice slice, __global const uint *restrict track_offsets,
    __global const uint *restrict vertex_offsets, __global const int *restrict members,
    __global const uint *restrict first, __global const uint *restrict size,
    __global const int *restrict label, const uint events, __global const float *restrict z,
    __global const float *restrict variance, __global const float *restrict vertex_z,
    __global const float *restrict chi2, __global const int *restrict ndof, __global Sides *restrict sides)
{
    __local Tile tile;
    // Each work-item keeps its own for the later rounds. Only outliers can make a list longer.
    __local Pull kept[SPLIT_NDOF_LIMIT];
    for (uint vertex = group_index(slice); vertex < vertex_offsets[events]; vertex += slice.all_groups[0]) {
        const List list = list_of(vertex, events, track_offsets, vertex_offsets, members, first, size);
        TwoMeans means = start_two_means(may_split(chi2[vertex], ndof[vertex]));
        while (means.goes_on) {
            FOR_EACH_TILE(start, list) {
                FOR_EACH_IN_GROUP(place, TERMS_FROM(start, list)) {
                    const bool is_kept = start < SPLIT_NDOF_LIMIT;
                    Pull pull;
                    if (is_kept && means.rounds > 0) {
                        pull = kept[start + place];
                    } else {
                        const uint track = list.first_track + list.members[start + place];
                        const bool counts = label[track] == list.vertex;
                        pull.offset = counts ? z[track] - vertex_z[vertex] : 0.0f;
                        pull.weight = counts ? 1.0f / variance[track] : 0.0f;
                        if (is_kept)
                            kept[start + place] = pull;
                    }
                    const uint side = is_upper_now(pull.offset, means) ? 2 : 0;
                    tile.terms[side][place] = pull.weight;
                    tile.terms[side + 1][place] = pull.offset * pull.weight;
                    tile.terms[2 - side][place] = tile.terms[3 - side][place] = 0.0f;
                }
                add_tile(&tile, 4, start, list);
            }
            const Sums lower = {{tile.sums[0], tile.sums[1]}, 0}, upper = {{tile.sums[2], tile.sums[3]}, 0};
            means = next_means(means, lower, upper);
        }
        if (local_index() == 0)
            sides[vertex] = sides_of(means, list.vertex);
    }
}
