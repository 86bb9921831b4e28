// Faults in other shapes than planted.cl's, with its conventions and launch: each kernel is correct with
// -DFAULT=0 and has one fault with -DFAULT=1. The line above a kernel gives the finding, and a comment of
// one exclamation mark ends each line that takes part in the fault.
#define GROUP 128
#define ARGS __global const int *in, __global int *out, __global int *scratch, int n
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// Records of three bytes share words, also across groups.
// Finds: race
__kernel void byte_written_into_next_record(ARGS) {
    __global uchar *bytes = (__global uchar *)out;
    int i = get_global_id(0);
    for (int b = 0; b < 3 + FAULT; ++b) bytes[3 * i + b] = in[i] + b; // !
}

// Finds: race
__kernel void short_read_with_its_neighbour(ARGS) {
    __local short counts[GROUP] __attribute__((aligned(4)));
    int t = get_local_id(0), i = get_global_id(0);
    counts[t] = in[i];
    SYNC;
    if (t % 2) counts[t] += 1000; // !
    else out[i] = FAULT ? as_int(vload2(t / 2, counts)) : counts[t]; // !
    SYNC;
    out[i] += counts[t ^ 1];
}

// Finds: race
__kernel void vector_stores_overlap(ARGS) {
    int i = get_global_id(0);
    if (3 * i + 4 > n) return;
    int4 point = in[i] + (int4)(0, 1, 2, 3);
    if (FAULT) vstore4(point, 0, out + 3 * i); // !
    else vstore3(point.xyz, i, out);
}

// Finds: race
__kernel void local_fence_for_global_data(ARGS) {
    int i = get_global_id(0);
    out[i] = in[i]; // !
    barrier(FAULT ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE); // !
    int other = out[i ^ 64]; // !
    SYNC;
    out[i] = other;
}

// Finds: race
__kernel void global_fence_for_local_data(ARGS) {
    __local int tile[GROUP];
    int t = get_local_id(0), i = get_global_id(0);
    tile[t] = 0;
    SYNC;
    tile[t] = in[i]; // !
    barrier(FAULT ? CLK_GLOBAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE); // !
    out[i] = tile[t ^ 64]; // !
}

// Every group reads the last element, which nobody writes.
// Finds: race
__kernel void overwritten_while_another_group_reads(ARGS) {
    int i = get_global_id(0), last = out[n - 1];
    int old = out[FAULT && i == 5 ? GROUP + 5 : i ^ 64]; // !
    SYNC;
    if (i < n - 1) out[i] = last + old + in[i]; // !
}

// Finds: out-of-bounds
__kernel void negative_index_left_of_halo(ARGS) {
    __local int padded[GROUP + 2];
    __local int *tile = padded + 1;
    int t = get_local_id(0), i = get_global_id(0);
    tile[t] = in[i];
    if (t == 0) tile[-1] = tile[GROUP] = 0;
    SYNC;
    out[i] = tile[t - 1 - FAULT] + tile[t + 1]; // !
}

__constant int gains[6] = {3, 1, 4, 1, 5, 9};
__constant int pedestals[6] = {2, 7, 1, 8, 2, 8};

// Finds: out-of-bounds
__kernel void constant_table_read_past_end(ARGS) {
    int i = get_global_id(0), layer = min(in[i] / 64, 5 + FAULT);
    out[i] = gains[layer] * in[i]; // !
    out[i] -= pedestals[in[i] % 6];
}

// The last vload3 ends exactly where the buffer does.
// Finds: out-of-bounds
__kernel void vector_load_straddles_end(ARGS) {
    int i = get_global_id(0);
    if (i + 3 > n) return;
    int4 window = FAULT ? vload4(0, in + i) : (int4)(vload3(0, in + i), 0); // !
    out[i] = window.x + window.y + window.z + window.w;
}

// vload2 needs only the alignment of an element.
// Finds: misaligned
__kernel void local_pair_off_alignment(ARGS) {
    __local int tile[GROUP] __attribute__((aligned(16)));
    int t = get_local_id(0), i = get_global_id(0), at = in[i] % (GROUP - 1);
    tile[t] = in[i];
    SYNC;
    int2 pair = FAULT ? *(__local int2 *)(tile + at) : vload2(0, tile + at); // !
    out[i] = pair.x * pair.y;
}

__attribute__((noinline)) bool calibrate(int raw, int *energy) {
    if (raw < 20) return false;
    *energy = 3 * raw;
    return true;
}

__attribute__((noinline)) int doubled(int value) {
    return 2 * value; // !
}

// Finds: uninitialized
__kernel void result_of_failed_call_used(ARGS) {
    int i = get_global_id(0), energy; // !
    bool valid = calibrate(in[i], &energy);
    if (FAULT || valid) out[i] = doubled(energy); // !
}

typedef struct {
    char layer;
    int charge;
    short width;
} Hit;

// The copies carry five bytes of padding that nobody sets.
// Finds: uninitialized
__kernel void padded_struct_field_not_set(ARGS) {
    __local Hit hits[GROUP];
    int t = get_local_id(0), i = get_global_id(0);
    Hit mine; // !
    mine.layer = in[i] % 4;
    mine.charge = in[i];
    if (!FAULT || mine.layer != 3) mine.width = in[i] % 9;
    hits[t] = mine; // !
    SYNC;
    Hit other = hits[t ^ 1]; // !
    out[i] = other.layer + other.charge + other.width; // !
}

// Finds: uninitialized
__kernel void select_picks_unset_side(ARGS) {
    int i = get_global_id(0);
    if (in[i] > 100) scratch[i] = -in[i];
    int cached = scratch[i]; // !
    out[i] = select(in[i], cached, in[i] > 100 - FAULT); // !
}

// The mask keeps the address within the buffer, whatever the index holds.
// Finds: uninitialized
__kernel void unset_index_used_as_address(ARGS) {
    __local int source[GROUP];
    int t = get_local_id(0), i = get_global_id(0);
    if (!FAULT || t != 77) source[t] = in[i];
    SYNC;
    out[i] = in[source[GROUP - 1 - t] & (n - 1)]; // !
}

// Only the low byte of each word is written, and only that byte is used.
// Finds: uninitialized
__kernel void unset_byte_used_as_loop_bound(ARGS) {
    int i = get_global_id(0), sum = 0;
    ((__global uchar *)scratch)[4 * i] = in[i] % 8;
    int count = (scratch[i] >> (FAULT ? 8 : 0)) & 0xff; // !
    for (int j = 0; j < count; ++j) sum += in[j]; // !
    out[i] = sum; // !
}

// The number of rounds may differ between groups.
// Finds: barrier-divergence
__kernel void barrier_in_loop_of_uneven_length(ARGS) {
    int t = get_local_id(0), size = 200 + 70 * get_group_id(0), sum = 0;
    for (int base = 0; base + (FAULT ? t : 0) < size; base += GROUP) { // !
        if (base + t < size) sum += in[base + t];
        SYNC; // !
    }
    out[get_global_id(0)] = sum;
}

// Finds: barrier-divergence
__kernel void barrier_in_both_arms(ARGS) {
    __local int tile[GROUP];
    int t = get_local_id(0), i = get_global_id(0);
    if ((FAULT ? t / 64 : in[get_group_id(0)]) % 2) { // !
        tile[t] = in[i];
        SYNC; // !
        out[i] = tile[t ^ 1];
    } else {
        scratch[i] = -in[i];
        SYNC; // !
        out[i] = 3 * scratch[i ^ 2];
    }
}

__attribute__((noinline)) int from_neighbour(__local int *tile, int value) {
    tile[get_local_id(0)] = value;
    SYNC; // !
    return tile[get_local_id(0) ^ 1];
}

// Finds: barrier-divergence
__kernel void barrier_in_helper_called_from_two_places(ARGS) {
    __local int tile[GROUP];
    int i = get_global_id(0);
    if (i < (FAULT ? n / 2 + 64 : n / 2)) out[i] = from_neighbour(tile, in[i]) / 3; // !
    else atomic_sub(&out[i], from_neighbour(tile, i)); // !
}

// Finds: hang
__kernel void loop_with_barriers_never_settles(ARGS) {
    __local int changed;
    int t = get_local_id(0), value = in[get_global_id(0)], again;
    do { // !
        if (t == 0) changed = 0; // !
        SYNC; // !
        if (value > 1 - FAULT) atomic_or(&changed, 1); // !
        value = (value + 1) / 2; // !
        SYNC; // !
        again = changed; // !
        SYNC; // !
    } while (again); // !
    out[get_global_id(0)] = value;
}

// Finds: hang
__kernel void linked_list_has_a_cycle(ARGS) {
    __local int next[GROUP];
    int t = get_local_id(0), i = get_global_id(0), sum = 0;
    next[t] = t + 1 < GROUP ? t + 1 : FAULT ? 100 : -1;
    SYNC;
    for (int node = t; node >= 0; node = next[node]) sum ^= in[node]; // !
    out[i] = sum;
}

// The correct loop runs 200,000 rounds and writes no memory.
// Finds: hang
__kernel void long_loop_step_rounds_to_zero(ARGS) {
    if (get_global_id(0) != 0) return;
    int step = in[0] / (FAULT ? n : 11), at = 0;
    for (int done = 0; done < 200000; done += step) at = in[(at + done / 7) % n]; // !
    out[0] = at;
}

// Finds: order-dependence
__kernel void first_compare_and_swap_wins(ARGS) {
    int i = get_global_id(0), seen = 0, expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg(&out[in[i] % 8], expected, i + 1); // !
    } while (!FAULT && seen != expected && seen < i + 1);
}

#ifdef cl_khr_subgroups
// Finds: race on simd16
__kernel void sub_group_barrier_assumed_to_span_32(ARGS) {
    __local int tile[GROUP];
    int t = get_sub_group_id() * get_sub_group_size() + get_sub_group_local_id();
    int i = get_group_id(0) * GROUP + t;
    tile[t] = 0;
    SYNC;
    tile[t] = in[i]; // !
    sub_group_barrier(CLK_LOCAL_MEM_FENCE); // !
    out[i] = tile[t ^ (FAULT ? 16 : 4)]; // !
}

// A whole sub-group may skip the reduction.
// Finds: barrier-divergence
__kernel void sub_group_reduction_skipped_by_some_lanes(ARGS) {
    int i = get_global_id(0), charge = i < 203 ? in[i] : 0;
    if (FAULT ? i < 203 : sub_group_any(i < 203)) { // !
        int sum = sub_group_reduce_add(charge); // !
        if (get_sub_group_local_id() == 0) atomic_add(&out[0], sum);
    }
}
#endif

// Finds: race
__kernel void component_written_beside_one_that_is_read(ARGS) {
    __local int4 tile[128];
    int t = get_local_id(0), i = get_global_id(0);
    tile[t] = (int4)(in[i], t, i, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[t].w = FAULT ? tile[127 - t].w + t : tile[127 - t].x; // !
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[t ^ 1].w;
}
