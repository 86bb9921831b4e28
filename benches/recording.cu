// Makes launches that share one large table, for benches/recording.rs: `./recording LAUNCHES THREADS`.
#include <cstdint>
#include <cstdlib>
#include <vector>

constexpr size_t ENTRIES = 250'000'000;
constexpr int GROUP = 256;

// Each group looks up a value for each of its threads, and adds those up.
__global__ void look_up(const uint32_t *table, uint32_t event, uint32_t *sums) {
    __shared__ uint32_t values[GROUP];
    const uint32_t item = blockIdx.x * GROUP + threadIdx.x;
    values[threadIdx.x] = table[(event * 7919ull * GROUP + item) % ENTRIES];
    for (int step = GROUP / 2; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) values[threadIdx.x] += values[threadIdx.x + step];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = values[0];
}

int main(int, char **argv) {
    const int launches = std::atoi(argv[1]), groups = std::atoi(argv[2]) / GROUP;
    std::vector<uint32_t> values(ENTRIES);
    for (size_t i = 0; i < ENTRIES; i++) values[i] = i * 2654435761u;
    uint32_t *table, *sums;
    cudaMalloc(&table, ENTRIES * sizeof(uint32_t));
    cudaMalloc(&sums, groups * sizeof(uint32_t));
    cudaMemcpy(table, values.data(), ENTRIES * sizeof(uint32_t), cudaMemcpyHostToDevice);
    for (int event = 0; event < launches; event++) look_up<<<groups, GROUP>>>(table, event, sums);
    return cudaDeviceSynchronize();
}
