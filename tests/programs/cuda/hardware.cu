// Scenarios with arrays, textures, surfaces, cooperative launches and the limits of a kernel.
#include <cooperative_groups.h>
#include <cuda/barrier>

#include "kernels.cuh"

__global__ void fetch(cudaTextureObject_t map, int *out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = tex1Dfetch<int>(map, i) == 7;
}

__global__ void sample(cudaTextureObject_t map, int *out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (out[i] = 0; out[i] < 3 && tex2D<int>(map, i % 32, i / 32) == 7;) out[i]++;
}

__global__ void paint(cudaSurfaceObject_t map, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    surf2Dwrite(7, map, i % width * sizeof(int), i / width);
}

__global__ void mirror(int *data) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = 1;
    cooperative_groups::this_grid().sync();
    const int other = data[N - 1 - i];
    cooperative_groups::this_grid().sync();
    data[i] += other;
}

__global__ void meet(int *out, int count) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> all;
    if (threadIdx.x == 0) init(&all, count);
    __syncthreads();
    all.arrive_and_wait();
    out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

__device__ __noinline__ int descend(int depth) {
    volatile int frame[32];
    frame[depth % 32] = 1;
    return depth ? descend(depth - 1) * frame[depth % 32] : 1;
}

__global__ void recurse(int *out, int depth) { out[blockIdx.x * blockDim.x + threadIdx.x] = descend(depth); }

// It keeps more values at once than fit into 64 registers.
__global__ void hoard(volatile int *data, int *out) {
    int values[100], sum = 0;
#pragma unroll
    for (int i = 0; i < 100; i++) values[i] = data[i];
#pragma unroll
    for (int i = 99; i >= 0; i--) sum = sum * data[i] + values[i];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

static cudaResourceDesc new_array() {
    cudaResourceDesc made = {};
    const auto format = cudaCreateChannelDesc<int>();
    cudaMallocArray(&made.res.array.array, &format, 32, 32, cudaArraySurfaceLoadStore);
    return made;
}

static cudaTextureObject_t texture_of(const cudaResourceDesc &memory) {
    cudaTextureObject_t map;
    const cudaTextureDesc plain = {};
    cudaCreateTextureObject(&map, &memory, &plain, nullptr);
    return map;
}

static cudaSurfaceObject_t surface_of(const cudaResourceDesc &memory) {
    cudaSurfaceObject_t map;
    cudaCreateSurfaceObject(&map, &memory);
    return map;
}

static int shows_sevens(cudaTextureObject_t map, cudaStream_t stream = 0) {
    int *out = on_device();
    sample<<<4, 256, 0, stream>>>(map, out);
    return holds(out, 3);
}

int texture_of_freed_memory(int fault) {
    int *in = on_device(), *out = on_device();
    set<<<4, 256>>>(in, 7);
    cudaResourceDesc memory = {cudaResourceTypeLinear};
    memory.res.linear = {in, cudaCreateChannelDesc<int>(), BYTES};
    const auto map = texture_of(memory);
    if (fault) cudaFree(in);
    fetch<<<4, 256>>>(map, out);
    return holds(out, 1);
}

int array_half_written(int fault) {
    const auto array = new_array();
    paint<<<fault ? 2 : 4, 256>>>(surface_of(array), 32);
    return shows_sevens(texture_of(array));
}

int array_read_on_another_stream(int fault) {
    const auto array = new_array();
    const auto map = texture_of(array);
    const cudaStream_t first = new_stream(), second = new_stream();
    paint<<<4, 256, 0, first>>>(surface_of(array), 32);
    if (!fault) order(first, second);
    return shows_sevens(map, second);
}

int beyond_a_surface(int fault) {
    const auto array = new_array();
    paint<<<4, 256>>>(surface_of(array), 32 + fault);
    return shows_sevens(texture_of(array));
}

int grid_barrier_in_a_plain_launch(int fault) {
    int *data = on_device();
    void *arguments[] = {&data};
    if (fault) mirror<<<4, 256>>>(data);
    else cudaLaunchCooperativeKernel((void *)mirror, 4, 256, arguments);
    cudaDeviceSynchronize();
    return fault || holds(data, 2);
}

int array_fetched_by_index(int fault) {
    const auto array = new_array();
    paint<<<4, 256>>>(surface_of(array), 32);
    if (fault) fetch<<<4, 256>>>(texture_of(array), on_device());
    return shows_sevens(texture_of(array));
}

int array_as_a_pointer(int fault) {
    const auto array = new_array();
    if (fault) set<<<4, 256>>>((int *)array.res.array.array, 7);
    else paint<<<4, 256>>>(surface_of(array), 32);
    return shows_sevens(texture_of(array));
}

// The wait reads the clock as it spins, so its comparisons never repeat.
int barrier_that_expects_one_more(int fault) {
    int *out = on_device();
    meet<<<4, 256>>>(out, 256 + fault);
    return holds(out, 1);
}

int deep_recursion(int fault) {
    int *out = on_device();
    if (!fault) cudaDeviceSetLimit(cudaLimitStackSize, 8192);
    recurse<<<4, 256>>>(out, 20);
    cudaDeviceSynchronize();
    return fault || holds(out, 1);
}

int too_many_registers(int fault) {
    int *zeros = on_device(), *out = on_device();
    set<<<4, 256>>>(zeros, 0);
    hoard<<<fault ? 1 : 4, fault ? 1024 : 256>>>(zeros, out);
    return holds(out, 0);
}

MAIN(SCENARIO(texture_of_freed_memory), SCENARIO(array_half_written), SCENARIO(array_read_on_another_stream),
     SCENARIO(beyond_a_surface), SCENARIO(grid_barrier_in_a_plain_launch), SCENARIO(deep_recursion),
     SCENARIO(array_fetched_by_index),
     SCENARIO(too_many_registers), SCENARIO(array_as_a_pointer), SCENARIO(barrier_that_expects_one_more))
