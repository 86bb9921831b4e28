// A program with the faults that only other shapes and other schedules show. Its argument picks a kernel.
#include <cstdio>
#include <cstdlib>

__global__ void reverse(int *data, int items) {
    __shared__ int tile[64];
    for (int item = blockIdx.x; item < items; item += gridDim.x) {
        tile[threadIdx.x] = item + threadIdx.x;
        __syncthreads();
        data[item * 64 + threadIdx.x] += tile[63 - threadIdx.x];
    }
}

__global__ void append(int *data) {
    data[1 + atomicAdd(data, 1)] = threadIdx.x;
}

__global__ void overrun(int *data) {
    data[250 + threadIdx.x] = 1;
}

__global__ void idle(int *data) { data[0] = 1; }

int main(int, char **words) {
    int *data, first;
    cudaMalloc(&data, 256 * sizeof(int));
    cudaMemset(data, 0, 256 * sizeof(int));
    switch (atoi(words[1])) {
        case 0: reverse<<<4, 64>>>(data, 4); break;
        case 1: append<<<1, 64>>>(data); break;
        case 2: overrun<<<1, 64>>>(data); break;
        default: idle<<<1, 1>>>(data);
    }
    cudaMemcpy(&first, data, sizeof first, cudaMemcpyDeviceToHost);
    printf("%d\n", first);
    return cudaFree(data);
}
