// Faults in other shapes than planted.cu's, with its conventions and launch: each kernel is correct with
// -DFAULT=0 and has one fault with -DFAULT=1. The line above a kernel gives the finding, and a comment of
// one exclamation mark ends each line that takes part in the fault.
#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *scratch, int n)
#define ALL 0xffffffffu

// Each half of a warp synchronises on its own.
// Finds: race
KERNEL(syncwarp_mask_leaves_out_partner) {
    __shared__ int slot[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    slot[t] = 0;
    __syncthreads();
    slot[t] = in[i]; // !
    __syncwarp(t % 32 < 16 ? 0x0000ffffu : 0xffff0000u); // !
    out[i] = slot[t ^ (FAULT ? 16 : 8)]; // !
}

// Finds: race
KERNEL(shuffle_taken_for_a_memory_barrier) {
    __shared__ int slot[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    slot[t] = 0;
    __syncthreads();
    slot[t] = in[i]; // !
    int partner = __shfl_xor_sync(ALL, t, 1);
    if (!FAULT) __syncwarp();
    out[i] = slot[partner]; // !
}

// Two pairs of warps, each with a barrier of its own. The producer does not wait.
// Finds: race
KERNEL(named_barrier_reached_before_write) {
    __shared__ int slot[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, name = 1 + t / 64;
    slot[t] = 0;
    __syncthreads();
    if (t % 64 < 32) {
        if (!FAULT) slot[t] = in[i];
        asm volatile("bar.arrive %0, 64;" : : "r"(name) : "memory");
        if (FAULT) slot[t] = in[i]; // !
    } else {
        asm volatile("bar.sync %0, 64;" : : "r"(name) : "memory");
        out[i] = slot[t - 32]; // !
    }
}

// The first block to start sends the message, so nobody waits for a block that is not yet resident.
__device__ bool starts_first(int *tickets) {
    return atomicAdd(tickets, 1) == 0;
}

// Finds: race
KERNEL(message_without_release_fence) {
    if (threadIdx.x != 0) return;
    if (starts_first(&out[0])) {
        out[2] = in[0]; // !
        if (!FAULT) __threadfence();
        atomicExch(&out[1], 1);
    }
    while (atomicAdd(&out[1], 0) == 0) {}
    __threadfence();
    out[3 + blockIdx.x] = out[2]; // !
}

// Other threads than the one that saw the flag read the message, after a barrier.
// Finds: race
KERNEL(message_without_acquire_fence) {
    int t = threadIdx.x;
    if (t == 0) {
        if (starts_first(&out[0])) {
            out[2] = in[0]; // !
            __threadfence();
            atomicExch(&out[1], 1);
        }
        while (atomicAdd(&out[1], 0) == 0) {}
        if (!FAULT) __threadfence();
    }
    __syncthreads();
    if (t == 100) out[3 + blockIdx.x] = out[2]; // !
}

// Finds: race
KERNEL(volatile_flag_with_block_scoped_fence) {
    volatile int *ready = &out[1];
    if (threadIdx.x != 0) return;
    if (starts_first(&out[0])) {
        out[2] = in[0]; // !
        if (FAULT) __threadfence_block(); // !
        else __threadfence();
        *ready = 1;
    }
    while (*ready == 0) {}
    __threadfence();
    out[3 + blockIdx.x] = out[2]; // !
}

// Within one block, block-scoped fences are enough.
// Finds: race
KERNEL(volatile_flag_raised_before_data) {
    __shared__ volatile int ready;
    __shared__ int message;
    int t = threadIdx.x;
    if (t == 0) ready = message = 0;
    __syncthreads();
    if (t == 96) {
        if (!FAULT) message = in[blockIdx.x];
        __threadfence_block();
        ready = 1;
        if (FAULT) message = in[blockIdx.x]; // !
    } else if (t == 0) {
        while (ready == 0) {}
        __threadfence_block();
        out[blockIdx.x] = message; // !
    }
}

// Finds: race
KERNEL(spin_lock_released_without_fence) {
    if (threadIdx.x % 32 != 0) return;
    while (atomicCAS(&out[0], 0, 1) != 0) {}
    __threadfence();
    out[1] += in[blockIdx.x * blockDim.x + threadIdx.x]; // !
    if (!FAULT) __threadfence();
    atomicExch(&out[0], 0);
}

// The scheme of the CUDA programming guide: the partial sums are volatile, and the reader has no fence.
// Finds: race
KERNEL(last_block_verdict_read_before_barrier) {
    __shared__ bool is_last;
    volatile int *partial = scratch;
    int t = threadIdx.x;
    if (t == 0) is_last = false;
    __syncthreads();
    if (t == 0) {
        partial[blockIdx.x] = in[blockIdx.x];
        __threadfence();
        is_last = atomicInc(reinterpret_cast<unsigned *>(out), gridDim.x) == gridDim.x - 1; // !
    }
    if (!FAULT) __syncthreads();
    if (is_last && t < gridDim.x) atomicAdd(&out[1], partial[t]); // !
}

// Finds: race
KERNEL(volatile_reduction_assumes_lockstep) {
    __shared__ volatile int part[128];
    int t = threadIdx.x;
    part[t] = in[blockIdx.x * blockDim.x + t];
    __syncthreads();
    if (t >= 32) return;
    for (int step = 64; step > 0; step /= 2) {
        for (int j = t; j < step; j += 32) part[j] = part[j] + part[j + step]; // !
        if (!FAULT) __syncwarp();
    }
    if (t == 0) out[blockIdx.x] = part[0];
}

// Finds: out-of-bounds
KERNEL(shared_tile_transposed_past_last_row) {
    __shared__ int tile[8][17];
    __shared__ int after[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t / 16][t % 16] = in[i];
    after[t] = i;
    __syncthreads();
    out[i] = tile[t % 8 + FAULT][t / 8] + after[t ^ 1]; // !
}

// Finds: out-of-bounds
KERNEL(malloc_block_one_short) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = 2 + in[i] % 5;
    if (threadIdx.x % 32 != 0) return;
    int *list = static_cast<int *>(malloc((count - FAULT) * sizeof(int)));
    for (int j = 0; j < count; ++j) list[j] = in[i + j]; // !
    out[i] = list[in[i + 1] % (count - 1)];
    free(list);
}

// Finds: out-of-bounds
KERNEL(block_read_after_free) {
    __shared__ int *list;
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (t == 0) list = static_cast<int *>(malloc(128 * sizeof(int)));
    __syncthreads();
    list[t] = in[i];
    __syncthreads();
    if (FAULT && t == 64) free(list); // !
    __syncthreads();
    out[i] = list[127 - t]; // !
    __syncthreads();
    if (!FAULT && t == 64) free(list);
}

// Freeing the null pointer is legal.
// Finds: out-of-bounds
KERNEL(block_freed_twice) {
    __shared__ int *list;
    int t = threadIdx.x;
    if (t == 0) list = static_cast<int *>(malloc(16));
    __syncthreads();
    if (t == 32) {
        free(list); // !
        if (!FAULT) list = nullptr;
    }
    __syncthreads();
    if (t == 64) free(list); // !
    out[blockIdx.x * blockDim.x + t] = t;
}

// Finds: misaligned
KERNEL(private_pair_off_alignment) {
    alignas(16) int window[8];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int j = 0; j < 8; ++j) window[j] = in[(i + j) % n];
    int2 pair = *reinterpret_cast<int2 *>(window + in[i] % 4 * (FAULT ? 1 : 2)); // !
    out[i] = pair.x * pair.y;
}

struct Digi {
    unsigned row : 7, column : 9, gain : 3, spare : 13;
};

// Setting a field reads and writes back its unset neighbours, and spare is never set.
// Finds: uninitialized
KERNEL(bit_field_not_set) {
    Digi *digis = reinterpret_cast<Digi *>(scratch);
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    digis[i].row = in[i] % 128;
    digis[i].column = i;
    if (!FAULT) digis[i].gain = in[i] % 8;
    __syncthreads();
    Digi other = digis[i ^ 1]; // !
    out[i] = other.row + other.column + other.gain; // !
}

// The odd lanes offer unset values, which no lane should ask for.
// Finds: uninitialized
KERNEL(shuffle_fetches_unset_value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i % 2 == 0) scratch[i] = in[i];
    int offered = scratch[i]; // !
    out[i] = __shfl_sync(ALL, offered, (in[i] % 16) * 2 + FAULT); // !
}

// An exchange sets a word whatever it held, and a maximum does not.
// Finds: uninitialized
KERNEL(atomic_maximum_over_unset_word) {
    int t = threadIdx.x, *best = &scratch[blockIdx.x];
    if (!FAULT && t == 0) atomicExch(best, 0);
    __syncthreads();
    atomicMax(best, in[blockIdx.x * blockDim.x + t]); // !
    __syncthreads();
    if (t == 0) out[blockIdx.x] = *best; // !
}

// The threads that return early are no fault.
// Finds: barrier-divergence
KERNEL(syncthreads_under_thread_condition) {
    __shared__ int slot[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (t >= 100) return;
    if (FAULT ? t < 64 : blockIdx.x < 2) { // !
        slot[t] = in[i];
        __syncthreads(); // !
        out[i] = slot[t ^ 1];
    }
    __syncthreads(); // !
    out[i] += 1;
}

// Finds: hang
KERNEL(counted_spin_awaits_one_too_many) {
    __shared__ int arrived;
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (t == 0) arrived = 0;
    __syncthreads();
    if (t % 32 != 0) return;
    atomicAdd(&arrived, 1);
    unsigned spins = 0;
    while (atomicAdd(&arrived, 0) < 4 + FAULT) ++spins; // !
    scratch[i] = spins;
    out[i] = 1;
}

// Finds: hang
KERNEL(back_off_awaits_skipped_turn) {
    if (threadIdx.x != 0) return;
    int ticket = atomicAdd(&out[0], 1 + FAULT);
    for (unsigned pause = 8; atomicAdd(&out[1], 0) != ticket; pause = min(2 * pause, 256u)) // !
        __nanosleep(pause); // !
    atomicAdd(&out[1], 1);
}

__device__ void lock(int *word) {
    while (atomicCAS(word, 0, 1) != 0) {} // !
    __threadfence();
}

__device__ void unlock(int *word) {
    __threadfence();
    atomicExch(word, 0);
}

// Finds: hang
KERNEL(lock_kept_on_early_return) {
    if (threadIdx.x != 0) return;
    lock(&out[0]); // !
    if (in[blockIdx.x] % 2 == 0) {
        if (!FAULT) unlock(&out[0]);
        return;
    }
    out[1] += in[blockIdx.x];
    unlock(&out[0]);
}

// Each warp holds one lock and wants the next. A chain unwinds from its end, and a ring cannot.
// Finds: hang
KERNEL(locks_taken_in_a_ring) {
    __shared__ int locks[5], totals[5];
    int t = threadIdx.x, first = t / 32, second = (first + 1) % (FAULT ? 4 : 5);
    if (t < 5) locks[t] = totals[t] = 0;
    __syncthreads();
    if (t % 32 == 0) lock(&locks[first]);
    __syncthreads();
    if (t % 32 == 0) {
        lock(&locks[second]); // !
        totals[first] -= in[t];
        totals[second] += in[t];
        unlock(&locks[second]);
        unlock(&locks[first]);
    }
    __syncthreads(); // !
    if (t < 5) out[blockIdx.x * 5 + t] = totals[t];
}

// Each exchange returns the value before it. Their sum with the last is the same in any order.
// Finds: order-dependence
KERNEL(last_exchange_wins) {
    __shared__ int latest;
    int t = threadIdx.x;
    if (t == 0) latest = 0;
    __syncthreads();
    int before = atomicExch(&latest, in[blockIdx.x * blockDim.x + t]); // !
    if (!FAULT) atomicAdd(&out[blockIdx.x], before);
    __syncthreads();
    if (t == 0) out[blockIdx.x] += latest; // !
}

// Finds: order-dependence
KERNEL(arms_of_branch_assumed_in_order) {
    int t = threadIdx.x, *cell = &out[blockIdx.x];
    if (t >= 2) return;
    if (t == 0) {
        atomicExch(cell, in[blockIdx.x]); // !
        if (!FAULT) __syncwarp(3);
    } else {
        if (!FAULT) __syncwarp(3);
        atomicAdd(cell, 1000); // !
    }
}

// Finds: barrier-divergence
KERNEL(half_the_group_goes_round_the_only_barrier) {
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (t == 127) {
        out[i] = 1;
        return;
    }
    if (!FAULT || t < 64) __syncthreads(); // !
    out[i] = in[i];
}

// Finds: uninitialized
KERNEL(variable_set_in_one_arm) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, charge;
    if (in[i] > 5) charge = 7;
    else if (!FAULT) charge = -7;
    out[i] = charge; // !
}

// Finds: race
KERNEL(one_thread_fences_for_all_before_the_barrier) {
    __shared__ bool is_last;
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    scratch[i] = in[i]; // !
    if (!FAULT || t == 0) __threadfence();
    __syncthreads();
    if (t == 0) is_last = atomicAdd(&out[0], 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    out[1 + t] = scratch[4 * t]; // !
}

// Finds: race
KERNEL(volatile_counter_after_a_fence) {
    volatile int *counter = out;
    __threadfence();
    if (FAULT) *counter = *counter + 1; // !
    else atomicAdd(out, 1);
}

struct __align__(16) Particle { int x, y, z, density; };

// Finds: race
KERNEL(field_written_beside_fields_that_are_read) {
    __shared__ Particle all[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, sum = 0;
    all[t] = {in[i], t, i, 0};
    __syncthreads();
    for (int other = 0; other < n / 64; ++other) {
        sum += all[other].x * all[other].y + all[other].z; // !
    }
    (FAULT ? all[t].z : all[t].density) = sum; // !
    __syncthreads();
    out[i] = all[t ^ 1].density;
}

// Finds: race
KERNEL(volatile_store_under_a_lock_without_a_release_fence) {
    volatile int *data = out + 1;
    if (threadIdx.x != 0) return;
    while (atomicCAS(out, 0, 1) != 0) {}
    __threadfence();
    *data = blockIdx.x + 1; // !
    *data = 0; // !
    if (!FAULT) __threadfence();
    atomicExch(out, 0);
}

// Finds: race
KERNEL(volatile_store_after_a_lock_is_given_back) {
    volatile int *lock = out, *data = out + 1;
    if (threadIdx.x != 0) return;
    while (atomicCAS(out, 0, 1) != 0) {}
    __threadfence();
    out[2 + blockIdx.x] = *data & 8; // !
    if (!FAULT) *data = 1;
    __threadfence();
    *lock = 0;
    if (FAULT) *data = 1; // !
}

// Finds: race
KERNEL(slot_won_by_a_swap_is_published_with_a_volatile_flag) {
    volatile int *ready = out + 1;
    if (threadIdx.x != 0) return;
    if (atomicCAS(out, 0, 1) == 0) {
        out[2] = n; // !
        if (!FAULT) __threadfence();
        *ready = 1; // !
    }
    while (*ready == 0) {} // !
    __threadfence();
    out[3 + blockIdx.x] = out[2]; // !
}
