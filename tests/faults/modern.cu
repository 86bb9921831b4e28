// Faults with asynchronous copies, mbarriers, matrix products, halves and grid barriers. Correct with
// -DFAULT=0, one planted fault each with -DFAULT=1. main.rs explains the markers, and case.rs has the launch.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *scratch, int n)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
namespace cg = cooperative_groups;
using namespace nvcuda::wmma;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

// Finds: race
KERNEL(copy_waits_for_one_group_too_few) {
    __shared__ int tiles[2][128];
    for (int stage = 0; stage < 2; stage++) {
        __pipeline_memcpy_async(&tiles[stage][threadIdx.x], &in[(ID + stage) % n], 4); // !
        __pipeline_commit();
    }
    __pipeline_wait_prior(FAULT);
    out[ID] = tiles[0][threadIdx.x] + 3 * tiles[1][threadIdx.x]; // !
    __pipeline_wait_prior(0);
}

// Finds: race
KERNEL(copy_of_another_thread_needs_a_barrier_after_the_wait) {
    __shared__ int tile[128];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[ID], 4); // !
    __pipeline_commit();
    if (FAULT) __syncthreads();
    __pipeline_wait_prior(0);
    if (!FAULT) __syncthreads();
    out[ID] = tile[127 - threadIdx.x]; // !
}

// Finds: out-of-bounds
KERNEL(copy_reads_past_the_end) {
    __shared__ int tile[128];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[ID + FAULT], 4); // !
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[ID] = tile[threadIdx.x];
}

// Finds: out-of-bounds
KERNEL(copy_past_the_end_that_nothing_waits_for) {
    __shared__ int ahead[128];
    if (FAULT || ID + 128 < n) __pipeline_memcpy_async(&ahead[threadIdx.x], &in[ID + 128], 4); // !
    out[ID] = in[ID];
}

// Finds: misaligned
KERNEL(copy_of_a_part_from_off_its_alignment) {
    __shared__ int4 tile[128];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[4 * threadIdx.x + FAULT], 16, 4); // !
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[ID] = tile[threadIdx.x].z + tile[threadIdx.x].w;
}

// Finds: uninitialized
KERNEL(copy_brings_what_nothing_wrote) {
    __shared__ int tile[128];
    __pipeline_memcpy_async(&tile[threadIdx.x], FAULT ? &scratch[ID] : &in[ID], 4); // !
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[ID] = in[tile[threadIdx.x] & 511]; // !
}

// Finds: race
KERNEL(mbarrier_arrival_is_no_wait) {
    __shared__ int tile[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ Barrier filled;
    if (threadIdx.x == 0) init(&filled, blockDim.x);
    __syncthreads();
    tile[threadIdx.x] = in[ID]; // !
    auto token = filled.arrive();
    if (!FAULT) filled.wait(cuda::std::move(token));
    out[ID] = tile[127 - threadIdx.x]; // !
}

// Finds: race
KERNEL(mbarrier_used_before_all_know_its_count) {
    __shared__ Barrier all;
    if (threadIdx.x == 0) init(&all, blockDim.x); // !
    if (!FAULT) __syncthreads();
    all.arrive_and_wait(); // !
    out[ID] = in[ID];
}

// Finds: race
KERNEL(mbarrier_wait_for_an_earlier_phase_than_the_copys) {
    __shared__ int tile[128];
    __shared__ Barrier filled;
    if (threadIdx.x == 0) init(&filled, blockDim.x);
    __syncthreads();
    auto token = filled.arrive();
    __syncthreads();
    if (!FAULT) filled.wait(cuda::std::move(token));
    cuda::memcpy_async(&tile[threadIdx.x], &in[ID], cuda::aligned_size_t<4>(4), filled); // !
    filled.wait(FAULT ? cuda::std::move(token) : filled.arrive());
    out[ID] = tile[threadIdx.x]; // !
}

// Finds: hang
KERNEL(mbarrier_expects_one_more) {
    __shared__ Barrier all;
    if (threadIdx.x == 0) init(&all, blockDim.x + FAULT);
    __syncthreads();
    all.arrive_and_wait(); // !
    out[ID] = in[ID];
}

// Finds: race
KERNEL(pipeline_stage_released_before_it_is_read) {
    __shared__ int tile[128];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
    const auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int part = 0; part < 4; part++) {
        pipeline.producer_acquire();
        cuda::memcpy_async(block, tile, in + 128 * part, sizeof tile, pipeline); // !
        pipeline.producer_commit();
        pipeline.consumer_wait();
        if (FAULT) pipeline.consumer_release();
        sum = 3 * sum + tile[(threadIdx.x + 33) % 128]; // !
        if (!FAULT) pipeline.consumer_release();
    }
    out[ID] = sum;
}

static __device__ void fill(half *tile, const int *in, int count) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) tile[i] = in[(i + blockIdx.x) % 512] % 7;
    __syncthreads();
}

// Finds: barrier-divergence
KERNEL(matrix_product_by_half_a_warp) {
    __shared__ __align__(32) half tile[256];
    fill(tile, in, 256);
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 1), load_matrix_sync(a, tile, 16), load_matrix_sync(b, tile, 16);
    if (!FAULT || threadIdx.x % 32 < 16) mma_sync(c, a, b, c); // !
    out[ID] = c.x[0] + c.x[7];
}

// Finds: uninitialized
KERNEL(matrix_with_a_row_never_written) {
    __shared__ __align__(32) half tile[256];
    fill(tile, in, FAULT ? 240 : 256);
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0), load_matrix_sync(a, tile, 16), load_matrix_sync(b, tile, 16); // !
    mma_sync(c, a, b, c);
    out[ID] = in[int(c.x[0]) % 512]; // !
}

// Finds: out-of-bounds
KERNEL(matrix_stride_too_long) {
    __shared__ __align__(32) half tile[256];
    fill(tile, in, 256);
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    load_matrix_sync(a, tile, FAULT ? 24 : 16); // !
    out[ID] = a.x[0] + a.x[7];
}

// Finds: order-dependence
KERNEL(half_sum_by_atomics) {
    const half term = FAULT ? 1.0f / (1 + in[ID]) : in[ID] % 3;
    atomicAdd(reinterpret_cast<half *>(out), term); // !
}

// Finds: misaligned
KERNEL(vector_from_an_array_that_follows_three_bytes) {
    __shared__ volatile char flags[3];
    __shared__ __align__(FAULT ? 4 : 16) int words[512];
    if (threadIdx.x < 3) flags[threadIdx.x] = threadIdx.x;
    for (int i = threadIdx.x; i < 512; i += 128) words[i] = in[i];
    __syncthreads();
    int4 four;
    const unsigned from = __cvta_generic_to_shared(&words[4 * (in[ID] % 128)]);
    asm("ld.shared.v4.s32 {%0, %1, %2, %3}, [%4];" : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w) : "r"(from)); // !
    out[ID] = four.x + four.y + four.z + four.w + flags[ID % 3];
}

// Finds: hang
KERNEL(grid_barrier_that_one_block_leaves_before) {
    scratch[ID] = in[ID];
    if (FAULT && blockIdx.x == 2) return;
    cg::this_grid().sync(); // !
    out[ID] = scratch[n - 1 - ID];
}

// Finds: race
KERNEL(grid_barrier_left_out) {
    scratch[ID] = in[ID]; // !
    if (FAULT) cg::this_thread_block().sync();
    else cg::this_grid().sync();
    out[ID] = scratch[n - 1 - ID]; // !
}
