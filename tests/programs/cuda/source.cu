// Scenarios that need a build with -G, and those of an allocator that describes its blocks.
#include "../../../frontends/client/include/coincide.h"
#include "kernels.cuh"

struct Tally { int counts[N], total; };

template <typename Work> __global__ void for_each(Work work) { work(blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void count(Tally *tally, int shift) { tally->counts[blockIdx.x * blockDim.x + threadIdx.x + shift] = 1; }

__global__ void shift(int *out, int by) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1 << by; }

__global__ void smooth(cudaTextureObject_t map, int *data, bool writes_first) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (writes_first) data[i] = 1;
    data[i] = tex1Dfetch<int>(map, i) + 1;
}

// Cuts blocks from one allocation, with no gap between them.
struct Pool {
    char *start = nullptr;
    Pool() { cudaMalloc(&start, 4 * BYTES); }
    int *block(int index) { return static_cast<int *>(coincide_hand_out(start + index * BYTES, BYTES)); }
    bool release(int *pointer, int index) { return coincide_take_back(pointer) == start + index * BYTES; }
};

int member_overrun(int fault) {
    Tally *tally;
    cudaMalloc(&tally, sizeof(Tally));
    count<<<4, N / 4>>>(tally, fault);
    return holds(tally->counts, 1);
}

int wide_shift(int fault) {
    int *out = on_device();
    shift<<<4, N / 4>>>(out, fault ? 32 : 3);
    return holds(out, 8);
}

int race_in_a_lambda(int fault) {
    int *out = on_device();
    for_each<<<4, N / 4>>>([=] __device__(int i) { out[fault ? 0 : i] = fault ? i : 1; });
    return holds(out, 1);
}

int texture_written_first(int fault) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t map;
    int *data = on_device();
    resource.res.linear = {data, cudaCreateChannelDesc<int>(), BYTES};
    cudaCreateTextureObject(&map, &resource, &sampling, nullptr);
    set<<<4, N / 4>>>(data, 1);
    smooth<<<4, N / 4>>>(map, data, fault);
    return holds(data, 2);
}

int block_overrun_into_its_neighbour(int fault) {
    Pool pool;
    int *first = pool.block(0), *second = pool.block(1);
    set<<<4, N / 4>>>(second, 2);
    set<<<4, N / 4>>>(first + fault, 1);
    return holds(second, 2) && pool.release(first, 0);
}

// Work that is already enqueued may still use a block that is taken back.
int block_used_after_its_reuse(int fault) {
    Pool pool;
    int *stale = pool.block(0);
    set<<<4, N / 4>>>(stale, 1);
    const bool is_back = pool.release(stale, 0);
    int *fresh = pool.block(0);
    set<<<4, N / 4>>>(fault ? stale : fresh, 2);
    return is_back && holds(fresh, 2);
}

int block_reused_and_never_set(int fault) {
    Pool pool;
    int *earlier = pool.block(0), *out = on_device();
    set<<<4, N / 4>>>(earlier, 1);
    pool.release(earlier, 0);
    int *later = pool.block(0);
    if (!fault) cudaMemset(later, 1, BYTES);
    sign<<<4, N / 4>>>(later, out);
    return holds(out, 3);
}

int block_reused_on_another_stream(int fault) {
    Pool pool;
    cudaStream_t first = new_stream(), second = new_stream();
    int *earlier = pool.block(0);
    set<<<4, N / 4, 0, first>>>(earlier, 1);
    pool.release(earlier, 0);
    if (!fault) order(first, second);
    int *later = pool.block(0);
    set<<<4, N / 4, 0, second>>>(later, 2);
    return holds(later, 2);
}

// A graph may use its blocks after the allocator has taken them back.
int block_overrun_in_a_captured_graph(int fault) {
    Pool pool;
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    int *out = on_device();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    int *scratch = pool.block(0);
    set<<<4, N / 4, 0, stream>>>(scratch, 1);
    set<<<4, N / 4, 0, stream>>>(scratch + fault, 2);
    cudaMemcpyAsync(out, scratch, BYTES, cudaMemcpyDeviceToDevice, stream);
    cudaStreamEndCapture(stream, &graph);
    const bool is_back = pool.release(scratch, 0) && pool.release(pool.block(0), 0);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphLaunch(ready, stream);
    cudaStreamSynchronize(stream);
    return is_back && holds(out, 2) && cudaFree(pool.start) == cudaSuccess;
}

int block_handed_out_twice(int fault) {
    Pool pool;
    int *first = pool.block(1), *second = pool.block(fault ? 1 : 2);
    set<<<4, N / 4>>>(second, 2);
    return pool.release(first, 1) && holds(second, 2);
}

int block_taken_back_twice(int fault) {
    Pool pool;
    int *block = pool.block(0);
    set<<<4, N / 4>>>(block, 1);
    if (fault) pool.release(block, 0);
    return pool.release(block, 0) && cudaFree(pool.start) == cudaSuccess;
}

MAIN(SCENARIO(member_overrun), SCENARIO(wide_shift), SCENARIO(race_in_a_lambda), SCENARIO(texture_written_first),
     SCENARIO(block_overrun_into_its_neighbour), SCENARIO(block_used_after_its_reuse),
     SCENARIO(block_reused_and_never_set), SCENARIO(block_reused_on_another_stream), SCENARIO(block_handed_out_twice),
     SCENARIO(block_taken_back_twice), SCENARIO(block_overrun_in_a_captured_graph))
