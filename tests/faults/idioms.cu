// Everyday idioms of CUDA, which must raise no alarm with -DFAULT=0, and have one planted fault each with -DFAULT=1.
// main.rs explains the markers, and case.rs has the launch.
#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *scratch, int n)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

// The plain load is good enough as a guess, but a plain store is no part of the idiom.
// Finds: race
KERNEL(double_add_by_swaps_meets_a_plain_store) {
    unsigned long long *sum = reinterpret_cast<unsigned long long *>(out);
    if (FAULT && ID == 0) *sum = 0; // !
    unsigned long long seen = *sum, expected; // !
    do {
        expected = seen;
        seen = atomicCAS(sum, expected, __double_as_longlong(__longlong_as_double(expected) + in[ID])); // !
    } while (seen != expected);
}

// A thread that leaves early has acted on its guess, and no swap has confirmed that.
// Finds: race
KERNEL(float_maximum_left_on_its_first_guess) {
    const float mine = 0.5f * in[ID];
    int seen = out[0], expected; // !
    if (FAULT && __int_as_float(seen) >= mine) return;
    do {
        expected = seen;
        seen = atomicCAS(out, expected, __float_as_int(fmaxf(__int_as_float(expected), mine))); // !
    } while (seen != expected);
}

struct __align__(4) Cell {
    unsigned char kind, count, spare[2];
};

// Only the count of each cell is ever used, and the last one is not cleared.
// Finds: uninitialized
KERNEL(byte_added_to_through_its_word_was_never_cleared) {
    __shared__ Cell cells[8];
    if (threadIdx.x < 8 - FAULT) cells[threadIdx.x].count = 0;
    __syncthreads();
    const size_t address = reinterpret_cast<size_t>(&cells[in[ID] % 8].count);
    unsigned *word = reinterpret_cast<unsigned *>(address & ~size_t(3));
    const unsigned shift = 8 * (address & 3);
    unsigned seen = *word, expected; // !
    do {
        expected = seen;
        const unsigned byte = ((expected >> shift) + 1) & 255;
        seen = atomicCAS(word, expected, (expected & ~(255u << shift)) | byte << shift); // !
    } while (seen != expected); // !
    __syncthreads();
    out[ID] = in[cells[threadIdx.x % 8].count]; // !
}

__device__ unsigned finished = 0;

// The last block reads the parts as volatile, with no fence of its own, and clears the counter for the next launch.
// Finds: race
KERNEL(ticket_drawn_before_the_part_is_stored) {
    __shared__ bool is_last;
    volatile int *parts = scratch;
    if (threadIdx.x == 0) {
        if (!FAULT) parts[blockIdx.x] = in[ID];
        __threadfence();
        is_last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
        if (FAULT) scratch[blockIdx.x] = in[ID]; // !
    }
    __syncthreads();
    if (!is_last) return;
    if (threadIdx.x < gridDim.x) atomicAdd(out, parts[threadIdx.x]); // !
    if (threadIdx.x == 0) finished = 0;
}

// The first block to start sends the message, and the others record how long they waited for it.
// Finds: race
KERNEL(flag_polled_with_a_counter_is_raised_without_a_fence) {
    if (threadIdx.x != 0) return;
    volatile int *flag = &out[5];
    int spins = 0;
    if (atomicAdd(&out[4], 1) == 0) {
        scratch[0] = in[7]; // !
        if (!FAULT) __threadfence();
        *flag = 1; // !
    } else {
        while (*flag == 0) spins++; // !
        __threadfence();
    }
    out[blockIdx.x] = scratch[0]; // !
    scratch[1 + blockIdx.x] = spins;
}

// Finds: race
KERNEL(ticket_lock_passed_on_without_a_fence) {
    if (threadIdx.x % 16 != 0) return;
    volatile int *serving = &out[2];
    const int ticket = atomicAdd(&out[1], 1);
    while (*serving != ticket) {}
    __threadfence();
    out[0] += in[ID]; // !
    if (!FAULT) __threadfence();
    *serving = ticket + 1;
}

// Lane 0 need not be among the active lanes.
// Finds: uninitialized
KERNEL(aggregated_atomic_takes_lane_0_for_the_leader) {
    if (in[ID] % 3 != 0) return;
    const unsigned active = __activemask(), lane = threadIdx.x % 32;
    const int rank = __popc(active & ((1u << lane) - 1));
    int first;
    if (rank == 0) first = atomicAdd(&out[n - 1], __popc(active));
    first = __shfl_sync(active, first, FAULT ? 0 : __ffs(active) - 1); // !
    out[first + rank] += 1; // !
}

struct Tally {
    int bins[6];
    char mark;
    short flags[3];
    int total;
};

// Finds: uninitialized
KERNEL(struct_cleared_as_words_but_for_the_last) {
    __shared__ Tally tally;
    if (threadIdx.x < sizeof tally / sizeof(int) - FAULT) reinterpret_cast<int *>(&tally)[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&tally.bins[in[ID] % 6], 1);
    atomicAdd(&tally.total, in[ID]); // !
    __syncthreads();
    out[ID] = in[tally.total & 511] + tally.bins[ID % 6] + tally.flags[ID % 3] + tally.mark; // !
}

// Finds: out-of-bounds
KERNEL(struct_cleared_as_bytes_and_one_more) {
    __shared__ Tally tally;
    char *bytes = reinterpret_cast<char *>(&tally);
    for (int i = threadIdx.x; i < sizeof tally + FAULT; i += blockDim.x) bytes[i] = 0; // !
    __syncthreads();
    atomicAdd(&tally.bins[in[ID] % 6], 1);
    __syncthreads();
    out[ID] = tally.total + tally.bins[ID % 6] + tally.flags[ID % 3] + tally.mark;
}

// Finds: out-of-bounds
KERNEL(tile_walked_from_its_first_element_as_if_it_were_square) {
    __shared__ int tile[16][17];
    int *flat = &tile[0][0];
    for (int i = threadIdx.x; i < (16 + FAULT) * 17; i += blockDim.x) flat[i] = in[i + blockIdx.x]; // !
    __syncthreads();
    out[ID] = tile[threadIdx.x % 16][threadIdx.x / 16] + (&tile[0][0])[271 - threadIdx.x];
}

struct List {
    int count;
    int items[1];
};

// The room for a list has to hold its count too.
// Finds: out-of-bounds
KERNEL(trailing_array_of_one_element_outgrows_its_room) {
    __shared__ int room[128];
    List *near = reinterpret_cast<List *>(room), *far = reinterpret_cast<List *>(scratch + 128 * blockIdx.x);
    if (threadIdx.x == 0) near->count = far->count = 127;
    if (threadIdx.x < 127 + FAULT) near->items[threadIdx.x] = in[ID]; // !
    __syncthreads();
    if (threadIdx.x < near->count) far->items[threadIdx.x] = near->items[126 - threadIdx.x];
    __syncthreads();
    out[ID] = far->items[(threadIdx.x + 1) % far->count];
}
