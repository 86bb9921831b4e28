// A scenario for each rule on the host's side. See scenario.h for how one is run.
#include <assert.h>
#include <cuda.h>
#include <future>
#include <unistd.h>

#include "kernels.cuh"

__device__ int table[N];
__managed__ int total;

struct Padded { char tag; long long value; };

__global__ void pack(Padded *out) { out[threadIdx.x].tag = 1, out[threadIdx.x].value = 2; }
__global__ void unpack(const Padded *in, int *out) { if (in[threadIdx.x].value == 2) out[threadIdx.x] = 1; }
__global__ void accumulate() { atomicAdd(&total, 1); }
__global__ void require(int holds) { assert(holds); }
__global__ void one_past(int *out, int past) { out[threadIdx.x + N - blockDim.x + past] = 1; }
__global__ void raise_flag(volatile int *flag, int *data) { *data = 5; __threadfence_system(); *flag = 1; }
__global__ void await_flag(volatile int *flag) { while (!*flag) {} }

static int *zeroed() { int *p = on_device(); cudaMemset(p, 0, BYTES); cudaDeviceSynchronize(); return p; }
static int *managed(size_t bytes = BYTES) { int *p; cudaMallocManaged(&p, bytes); return p; }
static int *filled(int *host, int value, int count = N) { while (count--) host[count] = value; return host; }

static cudaGraphExec_t instantiated(cudaGraph_t graph) {
    cudaGraphExec_t ready;
    cudaGraphInstantiate(&ready, graph, 0);
    return ready;
}

int two_copies(int fault) {
    int *a = zeroed(), *b = on_device(), *host = filled(pinned(), 3);
    cudaStream_t first = new_stream(), second = new_stream();
    cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice, first);
    if (!fault) order(first, second);
    cudaMemcpyAsync(b, a, BYTES, cudaMemcpyDeviceToDevice, second);
    return holds(b, 3);
}

// The rows of the two fills lie between each other, unless the second is one byte too wide.
int pitched_fills(int fault) {
    char *a = (char *)on_device();
    cudaMemset2DAsync(a + 64, 128, 0, 64, 32, new_stream());
    cudaMemset2DAsync(a, 128, 0, 64 + fault, 32, new_stream());
    return holds((int *)a, 0);
}

// A copy from pageable memory returns once the bytes are staged.
int staged_copy(int fault) {
    static int host[N];
    int *a = on_device();
    cudaStream_t stream = new_stream(fault ? cudaStreamNonBlocking : cudaStreamDefault);
    cudaMemcpy(a, filled(host, 1), BYTES, cudaMemcpyHostToDevice);
    add<<<4, 256, 0, stream>>>(a, a, 1);
    return holds(a, 2);
}

int allocated_on_another_stream(int fault) {
    int *a;
    cudaStream_t first = new_stream(), second = new_stream();
    cudaMallocAsync(&a, BYTES, first);
    if (!fault) order(first, second);
    set<<<4, 256, 0, second>>>(a, 1);
    return holds(a, 1);
}

// For memory from a pool, `cudaFree` waits for nothing.
int pooled_freed_at_once(int fault) {
    int *a;
    cudaStream_t stream = new_stream();
    cudaMallocAsync(&a, BYTES, stream);
    set<<<4, 256, 0, stream>>>(a, 1);
    if (!fault) cudaStreamSynchronize(stream);
    return cudaFree(a) == cudaSuccess;
}

int built_graph(int fault) {
    int *a = on_device(), *b = on_device(), one = 1;
    void *arguments[] = {&a, &b, &one};
    cudaGraph_t graph;
    cudaGraphNode_t fill, launch;
    cudaMemsetParams zeros = {a, 0, 0, 4, N, 1};
    cudaKernelNodeParams sum = {(void *)add, dim3(4), dim3(256), 0, arguments, nullptr};
    cudaGraphCreate(&graph, 0);
    cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &zeros);
    cudaGraphAddKernelNode(&launch, graph, &fill, !fault, &sum);
    cudaGraphLaunch(instantiated(graph), new_stream());
    return holds(b, 1);
}

int captured_graph(int fault) {
    int *a = on_device(), *b = on_device();
    cudaStream_t first = new_stream(), second = new_stream();
    cudaGraph_t graph;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    order(first, second);
    set<<<4, 256, 0, first>>>(a, 1);
    if (!fault) order(first, second);
    add<<<4, 256, 0, second>>>(a, b, 1);
    order(second, first);
    cudaStreamEndCapture(first, &graph);
    cudaGraphLaunch(instantiated(graph), first);
    return holds(b, 2);
}

int managed_written_early(int fault) {
    int *a = filled(managed(), 1), *b = on_device();
    add<<<4, 256>>>(a, b, 1);
    if (!fault) cudaDeviceSynchronize();
    a[7] = 1;
    return holds(b, 2);
}

int managed_variable(int fault) {
    total = 0;
    accumulate<<<1, 32>>>();
    if (!fault) cudaDeviceSynchronize();
    return total == 32;
}

// The host works on the bytes beside those of a pending copy, on the same page.
int beside_a_copy(int fault) {
    int *a = zeroed(), *host = filled(pinned(), 1);
    cudaMemcpyAsync(host, a, 10 * sizeof(int), cudaMemcpyDeviceToHost, new_stream());
    for (int i = 30; i >= 10 - fault; i--) ((volatile int *)host)[i] = 2;
    return cudaDeviceSynchronize() == cudaSuccess && all_are(host, 9, 0) && all_are(host + 10, 21, 2);
}

// The system writes one half of a buffer while the other is being copied.
int read_beside_a_copy(int fault) {
    const size_t half = 3 * BYTES + 100;
    char *host, *a;
    int ends[2];
    cudaMallocHost(&host, 2 * half), cudaMalloc(&a, half), memset(host, 1, half);
    cudaMemcpyAsync(a, host, half, cudaMemcpyHostToDevice, new_stream());
    if (fault) host[BYTES] = 2;
    return pipe(ends) == 0 && write(ends[1], "abcd", 4) == 4 && read(ends[0], host + half, 4) == 4 && cudaDeviceSynchronize() == cudaSuccess;
}

int registered_reused(int fault) {
    int *a = on_device(), *host = filled((int *)malloc(8 * BYTES), 1, 8 * N), *far;
    cudaStream_t stream = new_stream();
    cudaMalloc(&far, 8 * BYTES);
    cudaHostRegister(host, 8 * BYTES, cudaHostRegisterDefault);
    cudaMemcpyAsync(far, host, 8 * BYTES, cudaMemcpyHostToDevice, stream);
    if (!fault) cudaStreamSynchronize(stream);
    host[4 * N] = 2;
    add<<<4, 256, 0, stream>>>(far + 4 * N, a, 1);
    return holds(a, 2) && cudaHostUnregister(host) == cudaSuccess;
}

// A callback may use what the work before it has written, and what the work after it will read.
int callback(int fault) {
    static std::promise<int> seen;
    int *a = on_device(), *host = pinned();
    cudaStream_t first = new_stream(), second = new_stream();
    set<<<4, 256, 0, first>>>(a, 1);
    cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, first);
    cudaLaunchHostFunc(fault ? second : first, [](void *host) { const int was = all_are((int *)host, N, 1); filled((int *)host, 2), seen.set_value(was); }, host);
    if (!fault) cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice, first);
    return seen.get_future().get() && holds(a, 2);
}

int call_in_callback(int fault) {
    int *a = zeroed();
    if (fault) cudaLaunchHostFunc(0, [](void *a) { cudaFree(a); usleep(1); }, a);
    return holds(a, 0);
}

// Kernel and host signal to each other through flags, with no call between.
int flags(int fault) {
    int *shared = filled(pinned(), 0);
    raise_flag<<<1, 1>>>(shared, shared + 2);
    await_flag<<<1, 1>>>(shared + 1);
    cudaStreamQuery(0);
    while (!((volatile int *)shared)[0]) {}
    ((volatile int *)shared)[1] = !fault;
    return ((volatile int *)shared)[2] == 5 && cudaDeviceSynchronize() == cudaSuccess;
}

// With one device, there is no other to get wrong.
int other_device(int fault) {
    int count, can = 0, *a = zeroed();
    cudaGetDeviceCount(&count);
    if (count > 1) cudaSetDevice(1), cudaDeviceCanAccessPeer(&can, 1, 0);
    if (can && !fault) cudaDeviceEnablePeerAccess(0, 0);
    int *b = on_device();
    add<<<4, 256>>>(a, b, 1);
    return holds(b, 1);
}

int copy_beyond_the_end(int fault) {
    static int host[N + 1];
    int *a = on_device();
    return cudaMemcpy(a + fault, host, BYTES, cudaMemcpyHostToDevice) == cudaSuccess || fault;
}

int copy_beyond_a_symbol(int fault) {
    static int host[N + 1];
    return cudaMemcpyToSymbol(table, host, BYTES + fault) == cudaSuccess || fault;
}

int copy_after_free(int fault) {
    int *a = zeroed();
    if (fault) cudaFree(a);
    return holds(a, 0) || fault;
}

int double_free(int fault) {
    int *a = on_device();
    return cudaFree(a) == cudaSuccess && (!fault || cudaFree(a) != cudaSuccess);
}

int host_uses_device_memory(int fault) {
    volatile int *a = fault ? zeroed() : filled(managed(), 0);
    return *a == 0;
}

int host_uses_freed_memory(int fault) {
    int *host = filled(pinned(), 0);
    if (fault) cudaFreeHost(host);
    return holds(zeroed(), *(volatile int *)host);
}

int managed_never_set(int fault) {
    int *a = managed(), *b = on_device();
    filled(a, 0, fault ? N / 2 : N);
    sign<<<4, 256>>>(a, b);
    return holds(b, 0);
}

int pinned_never_set(int fault) {
    int *a = on_device(), *b = on_device();
    cudaMemcpy(a, filled(pinned(), 0, fault ? N / 2 : N), BYTES, cudaMemcpyHostToDevice);
    sign<<<4, 256>>>(a, b);
    return holds(b, 0);
}

// Padding is undefined, and is only copied.
int padding(int fault) {
    Padded *a = (Padded *)on_device(), *b = (Padded *)on_device(), host[32];
    pack<<<1, 32 - fault>>>(a);
    cudaMemcpy(host, a, sizeof host, cudaMemcpyDeviceToHost);
    cudaMemcpy(b, a, sizeof host, cudaMemcpyDeviceToDevice);
    unpack<<<1, 32>>>(b, on_device());
    return host[0].value == 2 && cudaDeviceSynchronize() == cudaSuccess;
}

int ignored_result(int fault) {
    int *a = zeroed(), *huge = nullptr;
    if (fault) cudaMalloc(&huge, size_t(1) << 50);
    else if (cudaMalloc(&huge, size_t(1) << 50) != cudaErrorMemoryAllocation) return 0;
    return holds(a, 0);
}

int asked_later(int fault) {
    int *a = zeroed();
    set<<<1, 2048>>>(a, 1);
    return (fault || cudaGetLastError() != cudaSuccess) && holds(a, 0);
}

int failed_assertion(int fault) {
    require<<<1, 1>>>(0);
    return fault || cudaDeviceSynchronize() == cudaErrorAssert;
}

int ten_thousand_times(int fault) {
    int *a = on_device();
    for (int i = 0; i < 10000; i++) one_past<<<1, 32>>>(a, fault);
    return cudaDeviceSynchronize() == cudaSuccess;
}

// The runtime's stream and memory, used through the driver API.
int both_apis(int fault) {
    auto find = [](const char *name) { void *found; cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault); return found; };
    auto fill = (CUresult(*)(CUdeviceptr, unsigned, size_t, CUstream))find("cuMemsetD32Async");
    int *a = on_device();
    cudaStream_t first = new_stream(), second = new_stream();
    if (fill((CUdeviceptr)a, 0x10203, N, first) != CUDA_SUCCESS) return 0;
    if (!fault) order(first, second);
    add<<<4, 256, 0, second>>>(a, a, 1);
    return holds(a, 0x10204);
}

// Each thread has its own part of one page.
int neighbours_in_two_threads(int fault) {
    int *a = zeroed(), *host = filled(pinned(), 0);
    auto work = [=](int part) {
        cudaStream_t stream = new_stream();
        for (int round = 1; round <= 200; round++) {
            host[32 * part] = round;
            cudaMemcpyAsync(a + 32 * part, host + 32 * part, 128, cudaMemcpyHostToDevice, stream);
            cudaMemcpyAsync(host + 32 * part + 1, a + 32 * part, 4, cudaMemcpyDeviceToHost, stream);
            if (!fault) cudaStreamSynchronize(stream);
            if (host[32 * part + 1] != round) return false;
        }
        return true;
    };
    auto other = std::async(std::launch::async, work, 1);
    return work(0) & other.get();
}

int query_not_looked_at(int fault) {
    int *a = zeroed(), *host = pinned();
    cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost);
    cudaStreamQuery(0);
    while (!fault && cudaStreamQuery(0) == cudaErrorNotReady) {}
    return all_are(host, N, 0);
}

static int *set_by_a_graph(cudaStream_t stream, int frees) {
    int *p;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&p, BYTES, stream);
    set<<<4, 256, 0, stream>>>(p, 1);
    if (frees) cudaFreeAsync(p, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphLaunch(ready, stream);
    return frees || cudaGraphLaunch(ready, stream) == cudaErrorInvalidValue ? p : nullptr;
}

int graph_memory_after_its_free(int fault) {
    cudaStream_t stream = new_stream();
    int *a = on_device(), *p = set_by_a_graph(stream, fault);
    set<<<4, 256, 0, stream>>>(p, 2), add<<<4, 256, 0, stream>>>(p, a, 1);
    return holds(a, 3);
}

int graph_memory_copied_late(int fault) { return holds(set_by_a_graph(new_stream(), fault), 1); }

static int last_device() { int count; cudaGetDeviceCount(&count); return count - 1; }

int pool_of_another_device(int fault) {
    int *p;
    cudaMemPool_t pool;
    const cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, last_device()}, cudaMemAccessFlagsProtReadWrite};
    cudaMallocAsync(&p, BYTES, 0), cudaDeviceSynchronize(), cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaSetDevice(last_device());
    if (fault) cudaDeviceEnablePeerAccess(0, 0);
    else if (cudaMemPoolSetAccess(pool, &access, 1) != cudaSuccess) return 0;
    set<<<4, 256>>>(p, 1);
    return holds(p, 1);
}

// A copy between devices that takes no stream is ordered with the work of both.
int copy_to_a_peer(int fault) {
    int *a = zeroed();
    cudaSetDevice(last_device());
    int *b = on_device();
    cudaSetDevice(0);
    if (fault) cudaMemcpyAsync(b, a, BYTES, cudaMemcpyDefault, new_stream());
    else cudaMemcpy(b, a, BYTES, cudaMemcpyDefault);
    cudaSetDevice(last_device());
    add<<<4, 256>>>(b, b, 1);
    return holds(b, 1);
}

// The kernel could signal to the host, but its flag is in device memory.
int volatile_kernel_after_a_copy(int fault) {
    int *a = on_device(), *b = on_device(), *host = filled(pinned(), 1);
    cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice);
    raise_flag<<<1, 1>>>(b, b + 1);
    if (!fault) cudaStreamSynchronize(0);
    host[0] = 2;
    return holds(a, 1);
}

int error_hidden_by_another(int fault) {
    int *a = zeroed(), *huge;
    set<<<fault ? 0 : 4, 256>>>(a, 0);
    if (cudaMalloc(&huge, 1ull << 50) != cudaSuccess) cudaGetLastError();
    return holds(a, 0);
}

int overlapping_copy(int fault) {
    int *a = zeroed();
    return cudaMemcpy(a + 8 - fault, a, 32, cudaMemcpyDeviceToDevice) == cudaSuccess && holds(a, 0);
}

int negative_size(int fault) {
    int from = 1, to = 0;
    return zeroed() && cudaMemcpy(&to, &from, fault ? -4 : 4, cudaMemcpyHostToHost) == cudaSuccess && to == 1;
}

MAIN(SCENARIO(two_copies), SCENARIO(pitched_fills), SCENARIO(staged_copy), SCENARIO(allocated_on_another_stream),
     SCENARIO(pooled_freed_at_once), SCENARIO(built_graph), SCENARIO(captured_graph), SCENARIO(managed_written_early),
     SCENARIO(managed_variable), SCENARIO(beside_a_copy), SCENARIO(read_beside_a_copy), SCENARIO(registered_reused),
     SCENARIO(callback), SCENARIO(call_in_callback), SCENARIO(flags), SCENARIO(other_device),
     SCENARIO(copy_beyond_the_end), SCENARIO(copy_beyond_a_symbol), SCENARIO(copy_after_free), SCENARIO(double_free),
     SCENARIO(host_uses_device_memory), SCENARIO(host_uses_freed_memory), SCENARIO(managed_never_set),
     SCENARIO(pinned_never_set), SCENARIO(padding), SCENARIO(ignored_result), SCENARIO(asked_later),
     SCENARIO(failed_assertion), SCENARIO(ten_thousand_times), SCENARIO(both_apis),
     SCENARIO(neighbours_in_two_threads), SCENARIO(query_not_looked_at), SCENARIO(graph_memory_after_its_free),
     SCENARIO(graph_memory_copied_late), SCENARIO(pool_of_another_device), SCENARIO(copy_to_a_peer),
     SCENARIO(volatile_kernel_after_a_copy), SCENARIO(error_hidden_by_another), SCENARIO(overlapping_copy),
     SCENARIO(negative_size))
