// Faults modelled on the root causes in public bug reports; none of the code is from those projects.
// The launch, FAULT and the markers are as in shapes.cu.
#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *scratch, int n)

// Shared memory is reset for the next vertex while still read: https://github.com/cms-sw/cmssw/pull/45655
// Finds: race
KERNEL(shared_count_reset_while_read) {
    __shared__ int tracks;
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    for (int vertex = 0; vertex < 3; ++vertex) {
        if (t == 0) tracks = 0; // !
        __syncthreads();
        if (in[i] % 3 == vertex) atomicAdd(&tracks, 1);
        __syncthreads();
        if (in[i] % 3 == vertex) out[i] = tracks; // !
        if (!FAULT) __syncthreads();
    }
}

// Only threads with a candidate seed reach a barrier: https://github.com/acts-project/acts/pull/307
// Finds: barrier-divergence
KERNEL(barrier_only_for_threads_with_candidate) {
    __shared__ int seeds;
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (t == 0) seeds = 0;
    __syncthreads();
    if (in[i] % 3 != 0) { // !
        atomicAdd(&seeds, 1);
        if (FAULT) __syncthreads(); // !
    }
    __syncthreads(); // !
    out[i] = seeds;
}

// A shared word that atomics update is read by a plain load: https://github.com/acts-project/acts/pull/6111
// Finds: race
KERNEL(plain_load_of_shared_atomic) {
    __shared__ int best;
    int t = threadIdx.x, quality = in[blockIdx.x * blockDim.x + t];
    if (t == 0) best = 0;
    __syncthreads();
    int seen = FAULT ? best : atomicAdd(&best, 0); // !
    while (seen < quality) seen = atomicCAS(&best, seen, quality); // !
    __syncthreads();
    if (t == 0) out[blockIdx.x] = best;
}

// A seed's weight depends on the order of the triplets: https://github.com/acts-project/traccc/issues/163
// Finds: order-dependence
KERNEL(weight_follows_triplet_order) {
    __shared__ int count, radius[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (t == 0) count = 0;
    __syncthreads();
    int slot = atomicAdd(&count, 1); // !
    radius[FAULT ? slot : t] = in[i]; // !
    __syncthreads();
    int weight = 0, counted = -1000;
    for (int j = 0; j < count; ++j) {
        if (abs(radius[j] - in[i]) > 60 || abs(radius[j] - counted) < 25) continue; // !
        counted = radius[j];
        weight += counted;
    }
    out[i] = weight; // !
}

// A prefix scan shuffles in a warp that is only partly there: https://github.com/cms-sw/cmssw/pull/43811
// Finds: barrier-divergence
KERNEL(scan_shuffles_in_incomplete_warp) {
    __shared__ int sums[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, size = n / 16 + 1;
    unsigned present = __ballot_sync(0xffffffffu, t < size);
    if (t < size) { // !
        int sum = in[i];
        for (int step = 1; step < 32; step *= 2) {
            int below = __shfl_up_sync(FAULT ? 0xffffffffu : present, sum, step); // !
            if (t % 32 >= step) sum += below;
        }
        sums[t] = sum;
    }
    __syncthreads(); // !
    if (t < size) out[i] = sums[t] + (t >= 32 ? sums[31] : 0);
}

struct Measurement {
    int position = 0, variance = 0, dimensions = 2, surface = 0;
};

// No constructor runs, so two fields stay unset: https://github.com/acts-project/traccc/pull/464
// Finds: uninitialized
KERNEL(defaults_of_raw_buffer_relied_on) {
    Measurement *all = reinterpret_cast<Measurement *>(scratch);
    int t = threadIdx.x, m = blockIdx.x * 32 + t;
    if (t >= 32) return;
    if (!FAULT) all[m] = Measurement();
    all[m].position = in[m];
    all[m].variance = in[m] % 7;
    __syncthreads();
    Measurement other = all[m ^ 1]; // !
    out[m] = other.position * other.dimensions + other.variance + other.surface; // !
}
