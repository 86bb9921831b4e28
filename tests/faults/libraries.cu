// Misuse of CUB, cooperative groups, libcu++ and the atomics of 16-bit floats. Correct with -DFAULT=0, one planted
// fault each with -DFAULT=1. main.rs explains the markers, and case.rs has the launch.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/atomic>
#include <cuda/semaphore>
#include <cuda/std/array>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *scratch, int n)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
namespace cg = cooperative_groups;

// Finds: race
KERNEL(raking_scan_storage_reused_for_a_tile) {
    using Scan = cub::BlockScan<int, 128, cub::BLOCK_SCAN_RAKING>;
    __shared__ union { Scan::TempStorage scan; int tile[128]; } storage;
    int before, total;
    Scan(storage.scan).ExclusiveSum(in[ID], before, total); // !
    if (!FAULT) __syncthreads();
    storage.tile[127 - threadIdx.x] = total - before; // !
    __syncthreads();
    out[ID] = storage.tile[threadIdx.x];
}

// Finds: race
KERNEL(scan_by_warps_repeated_without_a_barrier) {
    using Scan = cub::BlockScan<int, 128, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    int sum = in[ID];
    for (int round = 0; round < 2; round++) {
        Scan(storage).InclusiveSum(sum, sum); // !
        if (!FAULT) __syncthreads();
    }
    out[ID] = sum;
}

// The reduction is not told that only some threads have an item.
// Finds: uninitialized
KERNEL(partial_tile_reduced_as_a_full_one) {
    using Reduce = cub::BlockReduce<int, 128>;
    __shared__ Reduce::TempStorage storage;
    const int valid = n / 8 + 13 * blockIdx.x;
    int item;
    if (threadIdx.x < valid) item = in[ID];
    const int sum = FAULT ? Reduce(storage).Sum(item) : Reduce(storage).Sum(item, valid); // !
    if (threadIdx.x == 0) out[blockIdx.x] = in[sum & 511]; // !
}

// Finds: race
KERNEL(radix_sort_repeated_without_a_barrier) {
    using Sort = cub::BlockRadixSort<unsigned, 128, 2>;
    __shared__ Sort::TempStorage storage;
    for (int round = 0; round < n / 256; round++) {
        unsigned keys[2] = {unsigned(in[ID]) >> round, unsigned(in[n - 1 - ID])};
        Sort(storage).Sort(keys, 0, 9); // !
        if (!FAULT) __syncthreads();
        out[ID] += keys[0] + 3 * keys[1];
    }
}

using Load = cub::BlockLoad<int, 128, 2, cub::BLOCK_LOAD_TRANSPOSE>;
using Store = cub::BlockStore<int, 128, 2, cub::BLOCK_STORE_TRANSPOSE>;

// Finds: race
KERNEL(union_passes_from_load_to_scan_without_a_barrier) {
    using Scan = cub::BlockScan<int, 128>;
    __shared__ union { Load::TempStorage load; Scan::TempStorage scan; Store::TempStorage store; } storage;
    if (256 * blockIdx.x >= n) return;
    int items[2];
    Load(storage.load).Load(in + 256 * blockIdx.x, items); // !
    if (!FAULT) __syncthreads();
    Scan(storage.scan).ExclusiveSum(items, items); // !
    __syncthreads();
    Store(storage.store).Store(out + 256 * blockIdx.x, items);
}

// Finds: out-of-bounds
KERNEL(partial_tile_loaded_as_a_full_one) {
    __shared__ union { Load::TempStorage load; Store::TempStorage store; } storage;
    const int first = 128 * blockIdx.x, valid = n / 4 - 1;
    int items[2];
    Load(storage.load).Load(in + first, items, FAULT ? 256 : valid); // !
    __syncthreads();
    for (int &item : items) item ^= 5;
    Store(storage.store).Store(out + first, items, valid);
}

// Finds: race
KERNEL(histogram_by_sorting_read_without_a_barrier) {
    using Histogram = cub::BlockHistogram<unsigned char, 128, 2, 128, cub::BLOCK_HISTO_SORT>;
    __shared__ Histogram::TempStorage storage;
    __shared__ unsigned bins[128];
    unsigned char samples[2] = {(unsigned char)(in[ID] % 128), (unsigned char)(in[ID] % 50)};
    Histogram(storage).Histogram(samples, bins); // !
    if (!FAULT) __syncthreads();
    out[ID] = bins[127 - threadIdx.x]; // !
}

// Finds: out-of-bounds
KERNEL(histogram_by_atomics_given_a_sample_beyond_its_bins) {
    using Histogram = cub::BlockHistogram<int, 128, 1, 32, cub::BLOCK_HISTO_ATOMIC>;
    __shared__ Histogram::TempStorage storage;
    __shared__ unsigned bins[32];
    int samples[1] = {in[ID] % (32 + FAULT)};
    Histogram(storage).Histogram(samples, bins); // !
    __syncthreads();
    out[ID] = bins[threadIdx.x % 32];
}

// A width that is no power of two makes CUB use the storage, so each warp needs its own.
// Finds: race
KERNEL(warps_of_24_lanes_share_one_storage) {
    using Reduce = cub::WarpReduce<int, 24>;
    using Scan = cub::WarpScan<int, 24>;
    __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; } storage[4];
    if (threadIdx.x % 32 >= 24) return;
    auto &mine = storage[FAULT ? 0 : threadIdx.x / 32];
    int running;
    Scan(mine.scan).InclusiveSum(in[ID], running); // !
    __syncwarp(0xffffff);
    const int sum = Reduce(mine.reduce).Sum(running); // !
    out[ID] = threadIdx.x % 32 == 0 ? sum : running;
}

// The last lanes have no item, which spoils the scan's total but not the earlier lanes' sums.
// Finds: uninitialized
KERNEL(total_of_a_warp_scan_includes_lanes_without_an_item) {
    __shared__ cub::WarpScan<int>::TempStorage scans[4];
    __shared__ cub::WarpReduce<int>::TempStorage reductions[4];
    __shared__ int items[128];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, valid = n / 25;
    if (lane < valid) items[threadIdx.x] = in[ID];
    __syncwarp();
    int running, total;
    cub::WarpScan<int>(scans[warp]).InclusiveSum(items[threadIdx.x], running, total); // !
    if (!FAULT) total = cub::WarpReduce<int>(reductions[warp]).Sum(items[threadIdx.x], valid);
    if (lane < valid) out[ID] = in[(lane == 0 ? total : running) & 511]; // !
}

// Finds: race
KERNEL(sums_of_tiles_of_32_read_after_a_sync_of_the_tile) {
    __shared__ int sums[4];
    const auto block = cg::this_thread_block();
    const auto tile = cg::tiled_partition<32>(block);
    const int sum = cg::reduce(tile, in[ID], cg::plus<int>());
    int running = cg::inclusive_scan(tile, in[ID]);
    if (tile.thread_rank() == 0) sums[tile.meta_group_rank()] = sum; // !
    if (FAULT) tile.sync();
    else block.sync();
    for (int earlier = 0; earlier < tile.meta_group_rank(); earlier++) running += sums[earlier]; // !
    out[ID] = running;
}

// Finds: race
KERNEL(tile_of_64_reads_what_the_other_tile_reduced) {
    __shared__ int shares[128];
    const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    const int sum = cg::reduce(tile, in[ID], cg::plus<int>());
    shares[threadIdx.x] = sum - in[ID]; // !
    tile.sync();
    out[ID] = shares[threadIdx.x ^ (FAULT ? 64 : 32)]; // !
}

// The scan comes before the store, so it cannot order the store and the load.
// Finds: race
KERNEL(scan_over_a_tile_of_64_exchanged_without_a_sync) {
    __shared__ int sums[128];
    const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    const int running = cg::inclusive_scan(tile, in[ID]);
    sums[threadIdx.x] = running; // !
    if (!FAULT) tile.sync();
    out[ID] = sums[threadIdx.x ^ 63]; // !
}

// Finds: hang
KERNEL(one_warp_leaves_out_a_reduction_over_a_tile_of_128) {
    const auto tile = cg::tiled_partition<128>(cg::this_thread_block());
    const int running = cg::inclusive_scan(tile, in[ID]);
    const int least = cg::reduce(tile, in[ID], cg::less<int>());
    float sum = 0;
    if (!FAULT || threadIdx.x < 96) sum = cg::reduce(tile, float(in[ID] - least), cg::plus<float>()); // !
    out[ID] = running + int(sum);
}

// Finds: uninitialized
KERNEL(tile_of_128_broadcasts_from_a_thread_without_an_item) {
    __shared__ int items[128];
    const auto tile = cg::tiled_partition<128>(cg::this_thread_block());
    const bool has_any = tile.any(in[ID] > 400);
    if (threadIdx.x < 100) items[threadIdx.x] = in[ID];
    tile.sync();
    const int last = tile.shfl(items[threadIdx.x], 99 + FAULT); // !
    out[ID] = in[last & 511] + has_any; // !
}

// The leader reserves one slot, and not one for each thread.
// Finds: race
KERNEL(coalesced_threads_reserve_too_few_slots) {
    if (in[ID] % 3 != 0) return;
    const auto active = cg::coalesced_threads();
    int first;
    if (active.thread_rank() == 0) first = atomicAdd(&out[n - 1], FAULT ? 1 : active.size());
    const int slot = active.shfl(first, 0) + active.thread_rank();
    scratch[slot] = in[ID]; // !
    out[slot] += 1; // !
}

// A label has one leader in each warp, and not one in the block.
// Finds: race
KERNEL(leaders_of_labeled_partitions_share_a_sum) {
    __shared__ int sums[4][5];
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    if (threadIdx.x < 20) sums[threadIdx.x / 5][threadIdx.x % 5] = 0;
    __syncthreads();
    const int label = in[ID] % 5;
    const auto peers = cg::labeled_partition(warp, label);
    const int sum = cg::reduce(peers, in[ID], cg::plus<int>()), running = cg::inclusive_scan(peers, in[ID]);
    if (peers.thread_rank() == 0) sums[FAULT ? 0 : warp.meta_group_rank()][label] += sum; // !
    __syncthreads();
    out[ID] = running + sums[threadIdx.x % 4][label];
}

// The first block to start sends the message, so nobody waits for a block that is not yet resident.
// Finds: race
KERNEL(atomic_ref_raises_a_flag_with_relaxed_order) {
    if (threadIdx.x != 0) return;
    cuda::atomic_ref<int, cuda::thread_scope_device> tickets(out[4]), flag(out[5]);
    if (tickets.fetch_add(1, cuda::memory_order_relaxed) == 0) {
        scratch[0] = in[7]; // !
        flag.store(1, FAULT ? cuda::memory_order_relaxed : cuda::memory_order_release);
        flag.notify_all();
    } else {
        flag.wait(0, cuda::memory_order_acquire);
    }
    out[blockIdx.x] = scratch[0]; // !
}

// Finds: race
KERNEL(atomic_ref_of_block_scope_counts_blocks) {
    __shared__ bool is_last;
    cuda::atomic_ref<int, FAULT ? cuda::thread_scope_block : cuda::thread_scope_device> done(out[n - 1]);
    scratch[ID] = in[ID]; // !
    __syncthreads();
    if (threadIdx.x == 0) is_last = done.fetch_add(1, cuda::memory_order_acq_rel) == gridDim.x - 1; // !
    __syncthreads();
    if (!is_last) return;
    for (int i = threadIdx.x; i < n; i += blockDim.x) out[threadIdx.x] += scratch[i]; // !
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> turn(1);

// Finds: race
KERNEL(semaphore_released_before_the_update) {
    if (threadIdx.x % 16 != 0) return;
    turn.acquire();
    const int sum = out[0] + in[ID]; // !
    if (FAULT) turn.release();
    out[0] = sum; // !
    if (!FAULT) turn.release();
}

struct Track {
    char layers;
    cuda::std::array<int, 3> hits;
    short charge;
};

// Finds: uninitialized
KERNEL(array_in_a_struct_summed_beyond_what_was_set) {
    __shared__ Track tracks[128];
    Track &mine = tracks[threadIdx.x];
    mine.layers = 1 + in[ID] % 3, mine.charge = 1;
    cuda::std::array<int, 3>::iterator hit = mine.hits.begin();
    for (int layer = 0; layer < mine.layers; layer++) *hit++ = in[(ID + layer) % n];
    __syncthreads();
    const Track other = tracks[127 - threadIdx.x]; // !
    int sum = other.charge;
    for (int layer = 0; layer < (FAULT ? other.hits.size() : other.layers); layer++) sum += other.hits[layer]; // !
    out[ID] = in[sum & 511]; // !
}

// All sums are whole numbers up to 256, so they are exact in any order.
// Finds: race
KERNEL(bfloat16_sums_read_while_others_add) {
    __shared__ __nv_bfloat16 sums[4];
    if (threadIdx.x < 3) sums[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&sums[threadIdx.x % 3], __nv_bfloat16(in[ID] % 2)); // !
    if (!FAULT) __syncthreads();
    if (threadIdx.x < 3) atomicAdd(reinterpret_cast<__nv_bfloat16 *>(out) + threadIdx.x, sums[threadIdx.x]); // !
}

// Finds: uninitialized
KERNEL(half_added_to_a_sum_that_was_never_cleared) {
    __shared__ __half sums[4];
    if (threadIdx.x < 3 - FAULT) sums[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&sums[threadIdx.x % 3], __half(in[ID] % 4)); // !
    __syncthreads();
    out[ID] = in[int(sums[threadIdx.x % 3]) & 511]; // !
}
