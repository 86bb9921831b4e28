// Faults that only the source's types and rules show. Each kernel is correct with -DFAULT=0, and has one
// planted fault with -DFAULT=1. main.rs explains the markers, and case.rs has the launch.
#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *scratch, int n)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

struct Stack {
    int items[4], size;
    __device__ void push(int item) { items[size++] = item; } // !
};
struct Histogram { int total, bins[6], overflow; };
struct Workspace { int round; Histogram histograms[3]; int next; };
struct Pair { int keys[128], values[128]; };
__constant__ Histogram weights = {1, {2, 3, 4, 5, 6, 7}, 8};

__device__ void number(int *items, int count) {
    for (int k = 0; k < count; k++) items[k] = k; // !
}

__device__ const int &larger(const int &first, int second) {
    return first < second ? second : first;
}

__device__ int doubled(const int &value) {
    int terms[2] = {1, 1};
    return value + value * terms[value & 1]; // !
}

__device__ void add_to(int *__restrict__ sum, const int *__restrict__ term) {
    *sum += *term; // !
}

__device__ void add_through_volatile(int *volatile to, const int *volatile from) { *to += *from; }

// Finds: out-of-bounds
KERNEL(private_array_overrun_in_a_callee) {
    int first[4], second[4];
    number(second, 4);
    number(first, 4 + FAULT);
    out[ID] = first[ID % 4] + second[ID % 4];
}

// Finds: out-of-bounds
KERNEL(stack_pushed_onto_its_own_size) {
    Stack stack = {};
    for (int k = 0; k < in[ID] % (5 + FAULT); k++) stack.push(k);
    out[ID] = stack.size;
}

// Finds: out-of-bounds
KERNEL(bin_beyond_a_nested_histogram) {
    Workspace *ws = reinterpret_cast<Workspace *>(out);
    atomicAdd(&ws->histograms[ID % 3].bins[in[ID] % (6 + FAULT)], 1); // !
}

// Finds: out-of-bounds
KERNEL(member_of_a_constant_indexed_below_its_start) {
    out[ID] = weights.bins[in[ID] % 6 - FAULT]; // !
}

// Finds: out-of-bounds
KERNEL(first_member_overrun_in_a_callee) {
    Stack stack = {};
    number(stack.items, 4 + FAULT);
    out[ID] = stack.items[ID % 4];
}

// The end of one member is the start of the next, and may be counted back from.
// Finds: out-of-bounds
KERNEL(second_shared_member_underrun) {
    __shared__ Pair pair;
    const int t = threadIdx.x;
    int *end = pair.keys + 128;
    end[-1 - t] = t;
    pair.values[t] = in[ID];
    __syncthreads();
    out[ID] = pair.values[t - FAULT]; // !
}

// Finds: out-of-bounds
KERNEL(reference_to_a_parameter_outlives_its_call) {
    out[ID] = doubled(larger(in[ID], FAULT ? 100 : -1));
}

// One memory may serve under two names in turn, and a value may be passed from one name to the other.
// Finds: aliasing
KERNEL(dynamic_array_reused_too_early) {
    extern __shared__ float sums[];
    extern __shared__ unsigned char marks[];
    extern __shared__ float halves[];
    const int t = threadIdx.x;
    sums[t] = in[ID];
    __syncthreads();
    halves[t] *= 0.5f;
    __syncthreads();
    if (!FAULT) out[ID] = sums[t];
    __syncthreads();
    halves[t] = 1.0f;
    marks[4 * t] = 1;
    if (FAULT) out[ID] = halves[t]; // !
    scratch[ID] = marks[4 * t];
}

// Intrinsics and inline assembly mean what PTX says.
// Finds: arithmetic
KERNEL(rotation_by_zero_shifts_by_the_width) {
    const unsigned by = in[ID] % 32, word = ID;
    unsigned clamped;
    asm("shl.b32 %0, %1, %2;" : "=r"(clamped) : "r"(word), "r"(in[ID]));
    scratch[ID] = clamped + __float2int_rz(1e30f * by) + __float2uint_rn(-5.0f * by) + __mul24(in[ID] << 20, 3);
    out[ID] = FAULT ? word << by | word >> (32 - by) : __funnelshift_l(word, word, by); // !
}

// Finds: arithmetic
KERNEL(wide_shift_by_a_negative_count) {
    const int by = in[ID] % 8 - FAULT;
    out[ID] = (1ull << by) % 1000; // !
}

// Finds: arithmetic
KERNEL(bin_of_a_nan_gives_an_address) {
    const double share = static_cast<double>(in[ID]) / in[ID];
    const int bin = FAULT || in[ID] != 0 ? static_cast<int>(share) : 0; // !
    out[ID] = in[bin & 1];
}

// A quotient that is never used is no fault.
// Finds: arithmetic
KERNEL(mean_of_no_items_added_atomically) {
    const long long count = in[ID], mean = n / count; // !
    if (FAULT || count != 0) atomicAdd(out, mean);
}

// Finds: arithmetic
KERNEL(non_finite_exponential_summed_over_a_warp) {
    float sum = expf(FAULT ? in[ID] : -in[ID]);
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, step);
    reinterpret_cast<float *>(out)[ID] = sum; // !
}

// Finds: aliasing
extern "C" __global__ void in_place_stores_through_two_arguments(const int *in, int *__restrict__ even, int *__restrict__ odd, int n) {
    if (ID >= n / 2) return;
    even[2 * ID] = in[ID]; // !
    odd[2 * ID + !FAULT] = in[ID] + 1; // !
}

// Finds: aliasing
KERNEL(function_given_one_pointer_twice) {
    add_to(&out[ID], FAULT ? &out[ID] : &in[ID]);
}

// The cache may serve the parts of a buffer that the launch leaves alone.
// Finds: aliasing
KERNEL(cached_load_of_what_is_written_later) {
    if (ID % 2 == 0) out[ID] = __ldg(&out[ID + !FAULT]) + 1; // !
}

// Finds: race
KERNEL(acquire_of_another_word) {
    if (threadIdx.x != 0 || blockIdx.x > 1) return;
    if (blockIdx.x == 0) {
        scratch[0] = in[0]; // !
        asm volatile("st.release.gpu.s32 [%0], 1;" ::"l"(&out[0]) : "memory");
        return;
    }
    int seen = 0;
    while (!seen) asm volatile("ld.relaxed.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(&out[0]) : "memory");
    asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(&out[FAULT]) : "memory");
    out[2] = scratch[0]; // !
}

// Finds: race
KERNEL(volatile_data_read_after_a_stray_fence) {
    volatile int *data = out;
    if (threadIdx.x != 0) return;
    __threadfence();
    data[blockIdx.x] = 1; // !
    scratch[blockIdx.x] = data[FAULT ? 3 - blockIdx.x : blockIdx.x]; // !
}

// Only the block that happens to come first lacks the fence.
// Finds: race
KERNEL(lock_taken_without_a_fence_by_one_block) {
    if (threadIdx.x != 0) return;
    while (atomicCAS(&out[0], 0, 1) != 0) {}
    if (!FAULT || blockIdx.x != 0) __threadfence();
    *static_cast<volatile int *>(&out[1]) += 1; // !
    __threadfence();
    atomicExch(&out[0], 0);
}

// Finds: order-dependence
KERNEL(active_lanes_counted_as_the_branchs) {
    const bool is_chosen = in[ID] % 5 == 0;
    const unsigned chosen = __ballot_sync(0xffffffffu, is_chosen);
    if (is_chosen) out[ID] = __popc(FAULT ? __activemask() : chosen); // !
}

// Finds: barrier-divergence
KERNEL(two_halves_of_a_warp_give_different_masks) {
    const bool is_low = threadIdx.x % 32 < 16;
    out[ID] = __ballot_sync(is_low ? 0x0000ffffu : FAULT ? 0xffff8000u : 0xffff0000u, in[ID] & 1); // !
    __syncthreads();
}

// The bits above the lowest one that is set do not matter.
// Finds: uninitialized
KERNEL(first_set_bit_sought_beyond_the_set_byte) {
    reinterpret_cast<unsigned char *>(scratch)[4 * ID] = in[ID] | (FAULT ? 0 : 0x80);
    const int word = scratch[ID];
    out[ID] = __ffs(word) + (word ^ ((word ^ in[ID]) & n * -2 >> 2)); // !
}

struct Header {
    int counts[4], total;
};

// Finds: out-of-bounds
KERNEL(first_member_beside_a_cast_of_its_struct) {
    Header header = {{1, 2, 3, 4}, 10};
    const int *words = reinterpret_cast<const int *>(&header);
    out[ID] = words[ID % 5] * header.counts[0];
    out[ID] += words[ID % 5] + header.counts[ID % 4];
    const int *counts = in, *first = header.counts;
    out[ID] += words[ID % 5] + counts[ID];
    out[ID] += first[ID % 4 + FAULT]; // !
}

struct Node {
    int key, links[2], value;
};

__device__ const Node *node_of(const int *links) {
    return reinterpret_cast<const Node *>(reinterpret_cast<const char *>(links) - sizeof(int));
}

// Finds: out-of-bounds
KERNEL(member_overrun_beside_ways_to_its_struct) {
    Node node = {1, {2, 3}, 4};
    const char *bytes = (const char *)node.links;
    out[ID] = node_of(node.links)->value + *(const int *)(bytes + 8);
    out[ID] += node.links[ID % 2 + FAULT]; // !
}

// Finds: out-of-bounds
KERNEL(pointer_stepped_back_before_its_member) {
    Histogram histogram = {0, {1, 2, 3, 4, 5, 6}, 0};
    const int *bin = histogram.bins + 5;
    int sum = 0;
    for (int k = 0; k < 6 + FAULT; k++) {
        sum += *bin; // !
        bin--;
    }
    out[ID] = sum;
}

// Finds: aliasing
KERNEL(restrict_beside_volatile_pointers) {
    add_through_volatile(&out[ID], &out[ID]);
    add_to(&out[ID], FAULT ? &out[ID] : &in[ID]);
}
