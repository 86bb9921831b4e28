// Faults that only the source's types and rules show. Each kernel is correct with -DFAULT=0, and has one
// planted fault with -DFAULT=1. main.rs explains the markers, and case.rs has the launch.
#define GROUP 128
#define ARGS __global const int *in, __global int *out, __global int *scratch, int n
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define ID ((int)get_global_id(0))
#define LID ((int)get_local_id(0))

typedef struct { int size, items[4], checksum; } Stack;
typedef struct { int keys[GROUP], values[GROUP]; } Table;
typedef struct { int count, entries[1]; } List;

void number(int *items, int count) {
    for (int k = 0; k < count; k++) items[k] = k; // !
}

void clear_local(__local int *items, int index) {
    items[index] = 0; // !
}

int *first_square(int value, int *room) {
    int own[2] = {value * value, 0};
    int *chosen = FAULT ? own : room;
    *chosen = own[0];
    return chosen;
}

int read_through(int *pointer) {
    int other[2] = {1, 2};
    return *pointer + other[*pointer & 1]; // !
}

void add_to(__global int *restrict sum, __global const int *restrict term) {
    *sum += *term; // !
}

// Finds: out-of-bounds
__kernel void private_array_overrun_in_a_callee(ARGS) {
    int first[4], second[4];
    number(second, 4);
    number(first, 4 + FAULT);
    out[ID] = first[ID % 4] + second[ID % 4];
}

// Finds: out-of-bounds
__kernel void private_array_indexed_below_its_start(ARGS) {
    int first[4] = {1, 2, 3, 4}, second[4] = {5, 6, 7, 8};
    out[ID] = first[ID % 4] + second[ID % 4 - FAULT]; // !
}

// Finds: out-of-bounds
__kernel void member_of_a_global_struct_overrun(ARGS) {
    __global Stack *stack = (__global Stack *)scratch + ID / 8;
    if (ID % 8 < 4 + FAULT) stack->items[ID % 8] = ID; // !
}

// Finds: out-of-bounds
__kernel void first_member_of_a_local_struct_overrun(ARGS) {
    __local Table table;
    table.values[LID] = 1;
    SYNC;
    table.keys[LID + FAULT] = 2; // !
    SYNC;
    out[ID] = table.values[LID];
}

// Finds: out-of-bounds
__kernel void member_of_a_local_struct_underrun_in_a_callee(ARGS) {
    __local Table table;
    clear_local(table.values, LID - FAULT);
    SYNC;
    out[ID] = table.values[LID / 2];
}

// A cast to bytes and a trailing array of one element may both go beyond their member.
// Finds: out-of-bounds
__kernel void member_overrun_beside_legal_casts(ARGS) {
    Stack stack;
    for (int k = 0; k < 20; k++) ((char *)stack.items)[k] = 0;
    __global List *list = (__global List *)scratch;
    if (ID + 1 < n) list->entries[ID] = ID;
    out[ID] = stack.items[in[ID] % (4 + FAULT)]; // !
}

// Finds: out-of-bounds
__kernel void pointer_into_a_returned_call(ARGS) {
    int room;
    out[ID] = read_through(first_square(in[ID], &room));
}

// Finds: misaligned
__kernel void wide_vector_at_half_its_alignment(ARGS) {
    __global const int *start = in + (FAULT ? 4 : 8);
    out[ID] = (*(__global const int8 *)start).s3; // !
}

// Finds: arithmetic
__kernel void vector_divided_by_zero(ARGS) {
    const int2 divisor = (int2)(1, in[ID]);
    const int2 quotient = FAULT || divisor.y != 0 ? (int2)(n) / divisor : 0; // !
    out[ID] = quotient.x + quotient.y;
}

// Finds: arithmetic
__kernel void least_integer_divided_by_minus_one(ARGS) {
    const int dividend = INT_MIN + in[ID] + !FAULT;
    out[ID] = dividend / (in[0] - 12); // !
}

// Unsigned sums wrap, and a shift takes its count modulo the width.
// Finds: arithmetic
__kernel void signed_sum_decides_a_branch(ARGS) {
    const uint hash = (uint)in[ID] * 2654435761u + (1u << in[ID]);
    const int limit = FAULT ? INT_MAX : 1000;
    if (limit + in[ID] > n) // !
        out[ID] = hash;
}

// Finds: arithmetic
__kernel void vector_converted_without_saturation(ARGS) {
    const float4 level = (float4)(in[ID], 0.5f, -0.5f, 255.4f);
    const uchar4 pixel = FAULT ? convert_uchar4_rte(level) : convert_uchar4_sat_rte(level); // !
    out[ID] = as_int(pixel);
}

// Finds: arithmetic
__kernel void float_cast_to_a_short(ARGS) {
    out[ID] = (short)(in[ID] * (FAULT ? 100.0f : 10.0f)); // !
}

// Finds: arithmetic
__kernel void mad24_of_a_wide_factor(ARGS) {
    out[ID] = mad24((uint)in[ID] << (FAULT ? 16 : 15), 3u, 1u); // !
}

// An infinity that the source asks for is no fault, and nor is one that is not stored.
// Finds: arithmetic
__kernel void non_finite_logarithm_passed_through_local_memory(ARGS) {
    __local float levels[GROUP];
    levels[LID] = log(in[ID] + (FAULT ? 0.0f : 1.0f));
    SYNC;
    scratch[ID] = as_int(in[ID] % 2 ? INFINITY : fmin(1.0f / in[ID], 2.0f));
    out[ID] = as_int(2.0f * levels[GROUP - 1 - LID]); // !
}

// Two `restrict` arguments may share a buffer, as long as they use separate parts of it.
// Finds: aliasing
__kernel void in_place_stores_through_two_arguments(__global const int *in, __global int *restrict even, __global int *restrict odd, int n) {
    if (ID >= n / 2) return;
    even[2 * ID] = in[ID]; // !
    odd[2 * ID + !FAULT] = in[ID] + 1; // !
}

// Finds: aliasing
__kernel void function_given_one_pointer_twice(ARGS) {
    add_to(&out[ID], FAULT ? &out[ID] : &in[ID]);
}

// Finds: race
__kernel void local_fence_taken_for_a_global_one(ARGS) {
    __local int is_ready;
    if (LID == 0) is_ready = 0;
    SYNC;
    if (LID == 0) {
        scratch[ID] = in[ID]; // !
        write_mem_fence(FAULT ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
        atomic_xchg(&is_ready, 1);
    } else if (LID == 64) {
        while (atomic_or(&is_ready, 0) == 0) {}
        read_mem_fence(CLK_GLOBAL_MEM_FENCE);
        out[ID] = scratch[ID - 64]; // !
    }
}

// Finds: race
__kernel void read_fence_taken_for_a_write_fence(ARGS) {
    __local int is_ready, message;
    if (LID == 0) is_ready = 0;
    SYNC;
    if (LID == 0) {
        message = in[ID]; // !
        if (FAULT) read_mem_fence(CLK_LOCAL_MEM_FENCE); else write_mem_fence(CLK_LOCAL_MEM_FENCE);
        atomic_xchg(&is_ready, 1);
    } else if (LID == 64) {
        while (atomic_or(&is_ready, 0) == 0) {}
        mem_fence(CLK_LOCAL_MEM_FENCE);
        out[ID] = message; // !
    }
}

// Finds: race
__kernel void double_buffer_waits_for_the_wrong_copy(ARGS) {
    __local int tiles[2][GROUP];
    event_t copies[2];
    for (int k = 0; k < 2; k++) copies[k] = async_work_group_strided_copy(tiles[k], in + k, GROUP, 2, 0);
    wait_group_events(1, &copies[FAULT]);
    out[ID] = tiles[0][LID]; // !
    wait_group_events(1, &copies[!FAULT]);
}

// Finds: race
__kernel void tile_copied_out_with_no_barrier_before(ARGS) {
    __local int tile[GROUP];
    tile[LID] = in[ID]; // !
    if (!FAULT) SYNC;
    event_t copied = async_work_group_copy(out + get_group_id(0) * GROUP, tile, GROUP, 0); // !
    wait_group_events(1, &copied);
}

// Finds: barrier-divergence
__kernel void copy_given_each_work_items_own_address(ARGS) {
    __local char3 tile[GROUP];
    event_t copied = async_work_group_copy(tile, (__global const char3 *)in + (FAULT ? LID : 0), GROUP, 0); // !
    wait_group_events(1, &copied);
    out[ID] = tile[LID].x;
}

// Two copies may share one event.
// Finds: barrier-divergence
__kernel void second_copy_started_by_half_a_group(ARGS) {
    __local int tile[2 * GROUP];
    event_t copied = async_work_group_copy(tile, in, GROUP, 0);
    if (!FAULT || LID < GROUP / 2) async_work_group_copy(tile + GROUP, in, GROUP, copied); // !
    wait_group_events(1, &copied);
    out[ID] = tile[LID];
}

// Finds: barrier-divergence
__kernel void broadcast_from_a_lane_that_depends_on_data(ARGS) {
    const int value = sub_group_broadcast(in[ID], FAULT ? in[ID] % 4 : in[0] % 4); // !
    out[ID] = value >= 0;
}

// Finds: uninitialized
__kernel void selection_by_exclusive_or_keeps_an_unset_bit(ARGS) {
    const int i = ID, mask = -n / 2 << FAULT;
    ((__global uchar *)scratch)[4 * i] = in[i];
    SYNC;
    int changes = scratch[i ^ 1] ^ in[i];
    changes &= mask;
    out[i] = scratch[i ^ 1] ^ changes; // !
}

// Finds: uninitialized
__kernel void unset_value_printed(ARGS) {
    if (!FAULT) scratch[ID] = 1;
    if (ID == 0) printf("%d\n", scratch[ID]); // !
}

Stack *owner(int *items) {
    return (Stack *)((char *)items - sizeof(int));
}

// Finds: out-of-bounds
__kernel void member_overrun_beside_ways_to_its_struct(ARGS) {
    Stack stack = {4, {1, 2, 3, 4}, 10};
    out[ID] = owner(stack.items)->size + owner(stack.items)->checksum + *(int *)((char *)stack.items + 16);
    out[ID] += stack.items[ID % 4 + FAULT]; // !
}
