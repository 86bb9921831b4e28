// Makes spin.cl CUDA.
typedef unsigned uint;
#define __global
#define __kernel extern "C" __global__
#define HELPER __device__
#define get_global_id(axis) (blockIdx.x * blockDim.x + threadIdx.x)
