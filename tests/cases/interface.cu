// What real code needs of a case: structs of pointers, views, symbols, templates, shared memory.

#include "hits.h"

namespace calibration {
__constant__ float gain[2];
}
__device__ int launches = 10;

namespace ns {
using Index = unsigned;

template <typename T, int Step = STEP> __global__ void reverse(T *values)
{
    extern __shared__ unsigned char bytes[];
    T *tile = reinterpret_cast<T *>(bytes + 60000);
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x] + Step;
}
}

__global__ void select(Hits hits, int *group)
{
    const int i = threadIdx.x;
    const bool is_kept = hits.energy[i] * calibration::gain[i % 2] > hits.threshold;
    if (is_kept)
        hits.selection.kept[atomicAdd(hits.selection.count, 1)] = i;
    group[i] = is_kept ? 40 - i / 3 : 9999;
}

__global__ void count(const Hits *hits) { launches += *hits->selection.count; }
__global__ void count(int by) { launches += by; }
