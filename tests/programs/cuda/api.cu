// What CUDA's two APIs return, and in which order things happen. This one program passes both on a real
// GPU and under `coincide run`. It prints each expectation that fails, and then "ok" or "wrong".
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static int failures;

static void expect(long long got, long long wanted, const char *what, int line) {
    if (got != wanted) failures++, printf("line %d: %s is %lld, and should be %lld\n", line, what, got, wanted);
}

#define IS(value, wanted) expect((long long)(value), (long long)(wanted), #value, __LINE__)
#define HOLDS(condition) IS(bool(condition), true)
#define OK(call) IS(call, 0)
// A failure is also the thread's last error, once.
#define FAILS(call, error) (IS(call, error), IS(cudaGetLastError(), error), OK(cudaGetLastError()))
#define LAUNCH_FAILS(error, ...) (__VA_ARGS__, IS(cudaPeekAtLastError(), error), IS(cudaGetLastError(), error))

#define TEXT(name) #name
// The macros of cuda.h give each name its version before it becomes text.
#define DRIVER(name) ((decltype(&name))dlsym(dlopen("libcuda.so.1", RTLD_NOW), TEXT(name)))

constexpr int N = 256, BYTES = N * sizeof(int);
constexpr cudaError_t BAD_SHAPE = CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;

__device__ int variable[4] = {1, 2, 3, 4};
__constant__ int constant = 7;
__managed__ int shared_variable = 5;

struct Mixed { char tag; double scale; short offset; };

__global__ void set(int *out, int value) { out[threadIdx.x] = value; }
__global__ void append(int *out, int digit) { out[threadIdx.x] = out[threadIdx.x] * 10 + digit; }
__global__ void mix(char small, Mixed mixed, int *out) { *out = small + mixed.tag * mixed.scale + mixed.offset; }
__global__ void sum_variables(int *out) { *out = variable[1] + constant + shared_variable++; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void wait_for(volatile int *flag) { while (!*flag) {} }
__global__ void stop() { __trap(); }

__global__ void use_shared(int *out) {
    __shared__ int fixed[256];
    extern __shared__ int dynamic[];
    fixed[threadIdx.x] = dynamic[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = fixed[31 - threadIdx.x] + dynamic[31 - threadIdx.x];
}

static int *a, *b;

static int first(const void *device) {
    int value = -1;
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static void devices() {
    int count, value, least, greatest;
    size_t free, total;
    cudaDeviceProp properties;
    OK(cudaGetDeviceCount(&count));
    OK(cudaGetDevice(&value)), IS(value, 0);
    FAILS(cudaSetDevice(count), cudaErrorInvalidDevice);
    FAILS(cudaGetDeviceProperties(&properties, -1), cudaErrorInvalidDevice);
    OK(cudaGetDeviceProperties(&properties, 0));
    IS(properties.warpSize, 32), IS(properties.maxThreadsPerBlock, 1024), IS(properties.maxThreadsDim[2], 64);
    IS(properties.maxGridSize[0], 0x7fffffff), IS(properties.maxGridSize[1], 65535);
    IS(properties.sharedMemPerBlock, 48 << 10), IS(properties.totalConstMem, 64 << 10);
    IS(properties.unifiedAddressing, 1), IS(properties.managedMemory, 1), IS(properties.memoryPoolsSupported, 1);
    IS(properties.reservedSharedMemPerBlock, 1024), HOLDS(properties.major >= 8), HOLDS(strlen(properties.name));
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0)), IS(value, properties.multiProcessorCount);
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0)), IS(value, properties.sharedMemPerBlockOptin);
    FAILS(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)100000, 0), cudaErrorInvalidValue);
    OK(cudaMemGetInfo(&free, &total)), HOLDS(free <= total), IS(total, properties.totalGlobalMem);
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest)), IS(least, 0), HOLDS(greatest < 0);
    OK(cudaDeviceCanAccessPeer(&value, 0, 0)), IS(value, 0);
    FAILS(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessUnsupported);
    OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    OK(cudaDeviceGetLimit(&total, cudaLimitMallocHeapSize)), IS(total, 16 << 20);
    OK(strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));
    OK(strcmp(cudaGetErrorString(cudaErrorInvalidValue), "invalid argument"));
}

static void last_errors() {
    IS(cudaSetDevice(-1), cudaErrorInvalidDevice);
    OK(cudaDeviceSynchronize());
    std::thread([] { OK(cudaGetLastError()); }).join();
    IS(cudaPeekAtLastError(), cudaErrorInvalidDevice);
    FAILS(cudaMalloc(nullptr, 1), cudaErrorInvalidValue);
}

static cudaMemoryType type_of(const void *pointer) {
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static void allocations() {
    int local, *p = &local, *host, *mapped;
    OK(cudaMalloc(&p, 0)), IS(p, 0), OK(cudaFree(nullptr)), OK(cudaFreeHost(nullptr));
    FAILS(cudaMalloc(&p, size_t(1) << 50), cudaErrorMemoryAllocation);
    FAILS(cudaFree(&local), cudaErrorInvalidValue), FAILS(cudaFree(a + 1), cudaErrorInvalidValue);
    FAILS(cudaFreeHost(a), cudaErrorInvalidValue);
    IS((size_t)a % 256, 0), IS(type_of(a + 3), cudaMemoryTypeDevice), IS(type_of(&local), cudaMemoryTypeUnregistered);

    OK(cudaHostAlloc(&host, BYTES, cudaHostAllocMapped)), IS(type_of(host), cudaMemoryTypeHost);
    OK(cudaHostGetDevicePointer(&mapped, host, 0)), IS(mapped, host);
    FAILS(cudaHostGetDevicePointer(&mapped, &local, 0), cudaErrorInvalidValue);
    FAILS(cudaFree(host), cudaErrorInvalidValue), OK(cudaFreeHost(host));

    FAILS(cudaMallocManaged(&p, BYTES, 0), cudaErrorInvalidValue);
    OK(cudaMallocManaged(&p, BYTES)), IS(type_of(p), cudaMemoryTypeManaged);
    set<<<1, N>>>(p, 4);
    OK(cudaStreamSynchronize(0)), IS(p[N - 1], 4), OK(cudaFree(p));

    std::vector<int> plain(3 * N + 1, 1);
    OK(cudaHostRegister(&plain[1], 3 * BYTES, cudaHostRegisterMapped)), IS(type_of(&plain[2]), cudaMemoryTypeHost);
    FAILS(cudaHostRegister(&plain[1], BYTES, 0), cudaErrorHostMemoryAlreadyRegistered);
    OK(cudaHostGetDevicePointer(&mapped, &plain[1], 0));
    append<<<1, N>>>(mapped, 2);
    OK(cudaDeviceSynchronize()), IS(plain[0], 1), IS(plain[N], 12), IS(plain[N + 1], 1);
    OK(cudaHostUnregister(&plain[1])), FAILS(cudaHostUnregister(&plain[1]), cudaErrorHostMemoryNotRegistered);

    cudaStream_t stream = new_stream();
    cudaMemPool_t pool;
    unsigned long long used;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0)), OK(cudaMallocAsync(&p, BYTES, stream));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used)), IS(used, BYTES);
    OK(cudaFreeAsync(p, stream)), OK(cudaStreamSynchronize(stream));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used)), IS(used, 0);
    FAILS(cudaMemPoolDestroy(pool), cudaErrorInvalidValue);
}

static void copies() {
    int host[N], back[N] = {};
    for (int i = 0; i < N; i++) host[i] = i;
    OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    FAILS(cudaMemcpy(a, host, BYTES, (cudaMemcpyKind)9), cudaErrorInvalidMemcpyDirection);
    FAILS(cudaMemcpy(back, a, BYTES, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(a, host, BYTES, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(a, nullptr, BYTES, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    FAILS(cudaMemset(host, 0, BYTES), cudaErrorInvalidValue);

    // Pageable memory is read before the call returns, and written too.
    OK(cudaMemcpyAsync(a, host, BYTES, cudaMemcpyDefault));
    host[0] = -1;
    OK(cudaMemcpy(b, a, BYTES, cudaMemcpyHostToDevice));
    OK(cudaMemcpyAsync(back, b, BYTES, cudaMemcpyDeviceToHost)), IS(back[0], 0), IS(back[N - 1], N - 1);
    OK(cudaMemcpy(back, host, 4, cudaMemcpyHostToHost)), IS(back[0], -1);
    OK(cudaMemset(a, 0x101, 4)), IS(first(a), 0x01010101);
    OK(cudaMemcpyPeer(b, 0, a, 0, 4)), IS(first(b), 0x01010101);

    char *rows;
    size_t pitch;
    OK(cudaMallocPitch(&rows, &pitch, 40, 8)), IS(pitch, 512);
    OK(cudaMemset2D(rows, pitch, 0, 40, 8)), OK(cudaMemcpy2D(rows, pitch, host, 64, 8, 8, cudaMemcpyHostToDevice));
    IS(first(rows + 3 * pitch + 4), 49), IS(first(rows + 3 * pitch + 8), 0);
    FAILS(cudaMemcpy2D(rows, pitch, host, 4, 8, 8, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);

    cudaMemcpy3DParms box = {};
    OK(cudaMalloc3D(&box.dstPtr, make_cudaExtent(16, 4, 4))), IS(box.dstPtr.ysize, 4);
    OK(cudaMemset3D(box.dstPtr, 0, make_cudaExtent(16, 4, 4)));
    box.srcPtr = make_cudaPitchedPtr(host, 32, 32, 8), box.srcPos = make_cudaPos(4, 1, 1), box.dstPos = make_cudaPos(0, 0, 2);
    box.extent = make_cudaExtent(8, 2, 2), box.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&box)), IS(first((char *)box.dstPtr.ptr + (3 * 4 + 1) * box.dstPtr.pitch), 1 + 2 * 8 + 2 * 64);
    OK(cudaFree(rows)), OK(cudaFree(box.dstPtr.ptr));
}

static void symbols() {
    int value = 20, *address;
    size_t size;
    OK(cudaMemcpyToSymbol(variable, &value, 4, 4)), OK(cudaMemcpyFromSymbol(&value, variable, 4, 8)), IS(value, 3);
    OK(cudaGetSymbolSize(&size, variable)), IS(size, 16), OK(cudaGetSymbolAddress((void **)&address, variable)), IS(first(address), 1);
    FAILS(cudaMemcpyToSymbol(value, &value, 4), cudaErrorInvalidSymbol);
    FAILS(cudaMemcpyToSymbol(variable, &value, 4, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
    IS(shared_variable, 5);
    sum_variables<<<1, 1>>>(a);
    IS(first(a), 32), IS(shared_variable, 6);
}

static void launches() {
    LAUNCH_FAILS(BAD_SHAPE, set<<<0, 1>>>(a, 0)), LAUNCH_FAILS(BAD_SHAPE, set<<<1, 1025>>>(a, 0));
    LAUNCH_FAILS(BAD_SHAPE, set<<<dim3(1, 65536), 1>>>(a, 0)), LAUNCH_FAILS(BAD_SHAPE, set<<<1, dim3(1, 1, 65)>>>(a, 0));
    LAUNCH_FAILS(cudaErrorInvalidValue, bounded<<<1, 65>>>());
    FAILS(cudaLaunchKernel((void *)devices, 1, 1, nullptr), cudaErrorInvalidResourceHandle);
    mix<<<1, 1>>>(1, {2, 1.5, 300}, a);
    IS(first(a), 304);

    int value = 8, blocks, threads;
    void *arguments[] = {&a, &value};
    OK(cudaLaunchKernel((void *)set, 1, 1, arguments)), IS(first(a), 8);
    OK(cudaLaunchCooperativeKernel((void *)append, 1, 1, arguments)), IS(first(a), 88);
    FAILS(cudaLaunchCooperativeKernel((void *)set, 1 << 20, 1, arguments), cudaErrorCooperativeLaunchTooLarge);
    cudaLaunchConfig_t configuration = {dim3(1), dim3(1)};
    OK(cudaLaunchKernelEx(&configuration, set, a, 9)), IS(first(a), 9);

    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, bounded)), IS(attributes.maxThreadsPerBlock, 64), IS(attributes.ptxVersion, 80);
    OK(cudaFuncGetAttributes(&attributes, use_shared)), IS(attributes.sharedSizeBytes, 1024), IS(attributes.maxDynamicSharedSizeBytes, 47 << 10);
    LAUNCH_FAILS(cudaErrorInvalidValue, use_shared<<<1, 32, 48 << 10>>>(a));
    FAILS(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20), cudaErrorInvalidValue);
    OK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
    use_shared<<<1, 32, 64 << 10>>>(a);
    IS(first(a), 62);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, set, 1024, 0)), IS(blocks, 2);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, set, 32, 1 << 20)), IS(blocks, 0);
    OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, set)), IS(threads, 1024);
}

static void streams_and_events() {
    cudaStream_t stream, blocking = new_stream(cudaStreamDefault), other = new_stream();
    cudaEvent_t start, end, untimed;
    unsigned flags;
    int priority, least, greatest, *flag;
    float time;
    FAILS(cudaStreamCreateWithFlags(&stream, 2), cudaErrorInvalidValue), FAILS(cudaStreamDestroy(0), cudaErrorInvalidResourceHandle);
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest)), OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
    OK(cudaStreamGetPriority(stream, &priority)), IS(priority, greatest), OK(cudaStreamGetFlags(stream, &flags)), IS(flags, 1);

    // The legacy stream orders the blocking streams, and a thread's own stream is one of those.
    set<<<1, N, 0, blocking>>>(a, 1), append<<<1, N>>>(a, 2);
    append<<<1, N, 0, cudaStreamPerThread>>>(a, 3), append<<<1, N, 0, cudaStreamLegacy>>>(a, 4);
    IS(first(a), 1234);

    OK(cudaEventCreate(&start)), OK(cudaEventCreate(&end)), OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    FAILS(cudaEventCreateWithFlags(&untimed, cudaEventInterprocess), cudaErrorInvalidValue);
    OK(cudaEventQuery(start)), OK(cudaEventSynchronize(start)), OK(cudaStreamWaitEvent(stream, start));
    FAILS(cudaEventElapsedTime(&time, start, end), cudaErrorInvalidResourceHandle);

    // Work that waits for the host is not ready, which is no error.
    OK(cudaMallocHost(&flag, 4));
    *flag = 0;
    OK(cudaEventRecord(start, stream));
    wait_for<<<1, 1, 0, stream>>>(flag), append<<<1, N, 0, stream>>>(a, 5);
    OK(cudaEventRecord(end, stream)), OK(cudaEventRecord(untimed, stream));
    OK(cudaStreamWaitEvent(other, end)), append<<<1, N, 0, other>>>(a, 6);
    IS(cudaStreamQuery(stream), cudaErrorNotReady), IS(cudaEventQuery(end), cudaErrorNotReady), IS(cudaStreamQuery(other), cudaErrorNotReady);
    IS(cudaEventElapsedTime(&time, start, end), cudaErrorNotReady), OK(cudaGetLastError());
    OK(cudaStreamSynchronize(blocking)), OK(cudaStreamDestroy(stream));
    *(volatile int *)flag = 1;
    while (cudaStreamQuery(other) == cudaErrorNotReady) {}
    IS(first(a), 123456), OK(cudaEventElapsedTime(&time, start, end)), HOLDS(time > 0);
    FAILS(cudaEventElapsedTime(&time, start, untimed), cudaErrorInvalidResourceHandle);
    OK(cudaFreeHost(flag));

    static int calls;
    OK(cudaLaunchHostFunc(other, [](void *) { usleep(1000), calls = calls * 10 + 1; }, nullptr));
    OK(cudaStreamAddCallback(other, [](cudaStream_t, cudaError_t status, void *) { OK(status), calls = calls * 10 + 2; }, nullptr, 0));
    OK(cudaStreamSynchronize(other)), IS(calls, 12);
}

static void graphs() {
    cudaStream_t stream = new_stream(cudaStreamDefault), other = new_stream();
    cudaStreamCaptureStatus status;
    cudaGraph_t graph, second;
    cudaGraphExec_t ready;
    cudaGraphExecUpdateResultInfo update;
    cudaGraphNode_t nodes[4];
    cudaGraphNodeType type;
    cudaEvent_t event;
    size_t count = 4;
    int *p;
    auto begin = [&] { OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); };
    auto capture = [&](cudaGraph_t *made, int digit) {
        begin(), OK(cudaMemsetAsync(a, 0, BYTES, stream));
        append<<<1, N, 0, stream>>>(a, digit), append<<<1, N, 0, stream>>>(a, 1);
        OK(cudaStreamIsCapturing(stream, &status)), IS(status, cudaStreamCaptureStatusActive), OK(cudaStreamEndCapture(stream, made));
    };
    set<<<1, N>>>(a, 5);
    capture(&graph, 2), IS(first(a), 5);
    OK(cudaGraphGetNodes(graph, nodes, &count)), IS(count, 3), OK(cudaGraphGetRootNodes(graph, nullptr, &count)), IS(count, 1);
    OK(cudaGraphNodeGetType(nodes[0], &type)), IS(type, cudaGraphNodeTypeMemset);
    OK(cudaGraphInstantiate(&ready, graph, 0)), OK(cudaGraphLaunch(ready, stream)), IS(first(a), 21);
    capture(&second, 3), OK(cudaGraphExecUpdate(ready, second, &update)), OK(cudaGraphLaunch(ready, stream)), IS(first(a), 31);
    OK(cudaGraphNodeSetEnabled(ready, nodes[0], 0)), OK(cudaGraphLaunch(ready, stream)), IS(first(a), 3131);
    OK(cudaGraphAddEmptyNode(&nodes[3], second, nullptr, 0));
    FAILS(cudaGraphExecUpdate(ready, second, &update), cudaErrorGraphExecUpdateFailure), IS(update.result, cudaGraphExecUpdateErrorTopologyChanged);
    OK(cudaGraphExecDestroy(ready)), OK(cudaGraphDestroy(graph)), OK(cudaGraphDestroy(second));

    begin(), OK(cudaMallocAsync(&p, BYTES, stream)), set<<<1, N, 0, stream>>>(p, 7);
    OK(cudaMemcpyAsync(a, p, BYTES, cudaMemcpyDeviceToDevice, stream)), OK(cudaFreeAsync(p, stream)), OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&ready, graph, 0)), OK(cudaGraphLaunch(ready, stream)), OK(cudaGraphLaunch(ready, stream)), IS(first(a), 7);
    size_t held;
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &held)), HOLDS(held >= BYTES);

    FAILS(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);
    FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorIllegalState);
    auto is_spoilt = [&] { FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated), IS(graph, 0); };
    begin(), FAILS(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported), is_spoilt();
    begin(), FAILS(cudaMalloc(&p, 4), cudaErrorStreamCaptureUnsupported), is_spoilt();
    begin(), FAILS(cudaMemsetAsync(a, 0, 4), cudaErrorStreamCaptureImplicit), is_spoilt();
    OK(cudaEventCreate(&event));
    begin(), OK(cudaEventRecord(event, stream)), OK(cudaStreamWaitEvent(other, event)), set<<<1, 1, 0, other>>>(a, 1);
    FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);
    OK(cudaStreamIsCapturing(other, &status)), IS(status, cudaStreamCaptureStatusNone);
}

static const char PTX[] = ".version 7.0\n.target sm_80\n.address_size 64\n.global .u32 base = 40;\n"
    ".visible .entry add(.param .u64 out, .param .u32 value) { .reg .b64 %a; .reg .b32 %v, %b; ld.param.u64 %a, [out];\n"
    "ld.param.u32 %v, [value]; ld.global.u32 %b, [base]; add.u32 %v, %v, %b; st.u32 [%a], %v; }\n";

static void driver() {
    CUcontext current, primary, popped;
    CUmodule module;
    CUfunction function;
    CUdeviceptr p, base;
    CUlinkState link;
    size_t size;
    void *image;
    struct { CUdeviceptr out; int value; } packed;
    OK(DRIVER(cuCtxGetCurrent)(&current)), OK(DRIVER(cuDevicePrimaryCtxRetain)(&primary, 0)), IS(current, primary);
    std::thread([&] { IS(DRIVER(cuMemAlloc)(&p, 4), CUDA_ERROR_INVALID_CONTEXT); }).join();
    OK(DRIVER(cuCtxPushCurrent)(primary)), OK(DRIVER(cuCtxPopCurrent)(&popped)), IS(popped, primary);
    IS(DRIVER(cuMemAlloc)(&p, 0), CUDA_ERROR_INVALID_VALUE), OK(cudaGetLastError());
    OK(DRIVER(cuMemAlloc)(&p, 64)), OK(DRIVER(cuMemGetAddressRange)(&base, &size, p + 8)), IS(base, p), IS(size, 64);
    OK(DRIVER(cuMemsetD16)(p, 0x102, 32)), IS(first((void *)p), 0x01020102);

    OK(DRIVER(cuLinkCreate)(0, nullptr, nullptr, &link));
    OK(DRIVER(cuLinkAddData)(link, CU_JIT_INPUT_PTX, (void *)PTX, sizeof PTX, "add", 0, nullptr, nullptr));
    OK(DRIVER(cuLinkComplete)(link, &image, &size)), OK(DRIVER(cuModuleLoadData)(&module, image)), OK(DRIVER(cuLinkDestroy)(link));
    IS(DRIVER(cuModuleGetFunction)(&function, module, "absent"), CUDA_ERROR_NOT_FOUND), OK(DRIVER(cuModuleGetFunction)(&function, module, "add"));
    OK(DRIVER(cuModuleGetGlobal)(&base, &size, module, "base")), IS(size, 4), IS(first((void *)base), 40);
    packed = {p, 2}, size = 12;
    void *pointers[] = {&packed.out, &packed.value}, *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    IS(DRIVER(cuLaunchKernel)(function, 0, 1, 1, 1, 1, 1, 0, nullptr, pointers, nullptr), CUDA_ERROR_INVALID_VALUE);
    OK(DRIVER(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, nullptr)), IS(first((void *)p), 42);
    packed.value = 3;
    OK(DRIVER(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra)), IS(first((void *)p), 43);
    OK(DRIVER(cuModuleUnload)(module)), OK(DRIVER(cuMemFree)(p)), OK(DRIVER(cuDevicePrimaryCtxRelease)(0));
}

// Runs `test` in a child process.
static void forked(void (*test)()) {
    int status;
    fflush(stdout);
    if (fork() == 0) failures = 0, test(), fflush(stdout), _exit(failures != 0);
    wait(&status), OK(status);
}

static void abandoned_capture() {
    cudaStream_t stream = new_stream();
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)), OK(cudaStreamDestroy(stream));
    OK(cudaMalloc(&a, 4)), OK(cudaFree(a));
}

static void sticky_errors() {
    stop<<<1, 1>>>();
    OK(cudaGetLastError()), IS(cudaDeviceSynchronize(), cudaErrorLaunchFailure), IS(cudaGetLastError(), cudaErrorLaunchFailure);
    OK(cudaGetLastError());
    IS(cudaMalloc(&a, 4), cudaErrorLaunchFailure), IS(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
}

int main() {
    forked(sticky_errors), forked(abandoned_capture);
    devices(), last_errors();
    forked([] { IS(cudaMalloc(&a, 4), cudaErrorInitializationError); });
    OK(cudaMalloc(&a, BYTES)), OK(cudaMalloc(&b, BYTES));
    allocations(), copies(), symbols(), launches(), streams_and_events(), graphs(), driver();
    OK(cudaDeviceReset());
    int value;
    OK(cudaMemcpyFromSymbol(&value, variable, 4, 4)), IS(value, 2);
    puts(failures ? "wrong" : "ok");
    return failures != 0;
}
