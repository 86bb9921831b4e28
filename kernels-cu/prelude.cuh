// The part of OpenCL C that the bodies use, in CUDA. Compile with
// --device-as-default-execution-space. get_group_id() and its kin are missing on purpose: a body
// that used them could not be sliced.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
static_assert(sizeof(long) == 8, "OpenCL C's long has 64 bits");

#define __kernel extern "C" __global__
#define __global
#define __local __shared__
#define LOCAL_POINTER
#define INLINE __forceinline__
// Without the 1, ptxas spills to make room for two such groups.
#define ROOM_FOR(items) __launch_bounds__(items, 1)
#define restrict __restrict__
#define FLT_MAX 0x1.fffffep127f

uint group_in_slice() { return blockIdx.x; }
uint local_index() { return threadIdx.x; }
uint group_size() { return blockDim.x; }

uint as_uint(float value) { return __float_as_uint(value); }
float as_float(uint bits) { return __uint_as_float(bits); }

// CUDA's barrier orders both kinds of memory.
enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };
void barrier(int) { __syncthreads(); }

uint atomic_inc(uint *counter) { return atomicAdd(counter, 1u); }
uint atomic_min(uint *target, uint value) { return atomicMin(target, value); }
uint atomic_max(uint *target, uint value) { return atomicMax(target, value); }
uint atomic_add(uint *target, uint value) { return atomicAdd(target, value); }

uint along(uint axis, uint x, uint y, uint z) { return axis == 0 ? x : axis == 1 ? y : z; }
uint group_in_slice_along(uint axis) { return along(axis, blockIdx.x, blockIdx.y, blockIdx.z); }
uint local_index_along(uint axis) { return along(axis, threadIdx.x, threadIdx.y, threadIdx.z); }
uint group_size_along(uint axis) { return along(axis, blockDim.x, blockDim.y, blockDim.z); }

// Dynamic shared memory is no parameter in CUDA.
#define AND_LOCAL_WORDS
extern __shared__ uint local_words[];
