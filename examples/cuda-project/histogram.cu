// Counts values in bins, and checks the counts. With the argument `hasty`, it forgets to order the fill
// before the kernel. On a GPU the test then still passes nearly every time.
#include <cstdio>
#include <string>
#include <vector>

constexpr int BINS = 32, VALUES = 4096;

__global__ void count(int *bins) {
    const int value = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&bins[value % BINS], 1);
}

int main(int argc, char **argv) {
    const bool is_hasty = argc > 1 && std::string(argv[1]) == "hasty";
    int *bins;
    cudaStream_t fills, kernels;
    cudaEvent_t cleared;
    cudaMalloc(&bins, BINS * sizeof(int));
    cudaStreamCreate(&fills);
    cudaStreamCreate(&kernels);
    cudaEventCreate(&cleared);

    cudaMemsetAsync(bins, 0, BINS * sizeof(int), fills);
    cudaEventRecord(cleared, fills);
    if (!is_hasty) cudaStreamWaitEvent(kernels, cleared);
    count<<<VALUES / 256, 256, 0, kernels>>>(bins);

    std::vector<int> counts(BINS);
    const cudaError_t status = cudaMemcpy(counts.data(), bins, BINS * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(bins);
    const bool is_right = status == cudaSuccess && counts == std::vector<int>(BINS, VALUES / BINS);
    std::puts(is_right ? "right" : "wrong");
    return !is_right;
}
