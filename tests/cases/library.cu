// NVIDIA's own headers, which only nvcc has. The expected files are a GPU's.

#include <cassert>
#include <cmath>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda_fp16.h>

namespace cg = cooperative_groups;

__global__ void sort_and_scan(const int *in, int *out, int *total)
{
    using Sort = cub::BlockRadixSort<int, 64, 2>;
    using Scan = cub::BlockScan<int, 64>;
    __shared__ typename Sort::TempStorage for_sort;
    __shared__ typename Scan::TempStorage for_scan;
    int items[2] = {in[2 * threadIdx.x], in[2 * threadIdx.x + 1]};
    Sort(for_sort).Sort(items);
    assert(items[0] <= items[1]);
    Scan(for_scan).ExclusiveSum(items, items);
    out[2 * threadIdx.x] = items[0];
    out[2 * threadIdx.x + 1] = items[1];

    const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    const int largest = cg::reduce(tile, items[1], cg::greater<int>());
    if (tile.thread_rank() == 0)
        cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_add(largest);
}

__global__ void functions(const float *in, float *singles, double *doubles, float *halves)
{
    const int i = threadIdx.x;
    const float x = in[i];
    const double y = x;
    const float of_x[] = {sinf(x * 1e5f), expf(x), logf(x), atan2f(x, 2), powf(x, 1.5f), erff(x), rsqrtf(x), fmodf(x, 0.3f)};
    const double of_y[] = {sin(y * 1e9), exp(y), log(y), atan2(y, 2.0), pow(y, 1.5), erf(y), cbrt(y), 1 / y};
    for (int k = 0; k < 8; k++) {
        singles[8 * i + k] = of_x[k];
        doubles[8 * i + k] = of_y[k];
    }
    const float2 rounded = __half22float2(__floats2half2_rn(x, 1e4f * x));
    halves[i] = rounded.x + __half2float(__float2half_rd(-x)) + rounded.y;
}
