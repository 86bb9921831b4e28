// Six shapes of ordinary kernel, for timing the simulator. Each is free of faults.
// They run as n threads in blocks of 128. `in` has n values below n, which is a power of two.

#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *scratch, int n)

__device__ int global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Streaming loads and stores.
KERNEL(stream)
{
    const int i = global_id();
    scratch[i] = in[i];
    for (int round = 0; round < 16; round++) {
        __syncthreads();
        const int value = scratch[i ^ 1] + in[i];
        __syncthreads();
        scratch[i] = value;
    }
    out[i] = scratch[i];
}

// Float arithmetic in registers.
KERNEL(forces)
{
    float x = in[global_id()] * 0.001f, v = 0.0f;
    for (int step = 0; step < 64; step++) {
        const float r = sqrtf(fmaf(x, x, 0.25f));
        v = fmaf(-x / (r * r * r), 0.01f, v);
        x = fminf(fmaf(v, 0.01f, x), 1000.0f);
    }
    out[global_id()] = __float_as_int(x);
}

// Shared memory and barriers.
KERNEL(scan)
{
    __shared__ int partial[128];
    const int own = threadIdx.x;
    int value = in[global_id()] & 255;
    for (int round = 0; round < 4; round++) {
        partial[own] = value & 255;
        for (int step = 1; step < 128; step *= 2) {
            __syncthreads();
            const int left = own >= step ? partial[own - step] : 0;
            __syncthreads();
            partial[own] += left;
        }
        value = partial[own];
    }
    out[global_id()] = value;
}

// Scattered loads.
KERNEL(chase)
{
    int at = global_id();
    for (int step = 0; step < 32; step++)
        at = (in[at] + step) & (n - 1);
    out[global_id()] = at;
}

// Global atomics.
KERNEL(histogram)
{
    unsigned key = in[global_id()];
    for (int step = 0; step < 16; step++) {
        key = key * 1664525u + 1013904223u;
        atomicAdd(&out[key >> 22], 1);
    }
}

// Lanes that part and leave at different times.
KERNEL(collatz)
{
    unsigned long long value = in[global_id()] + 1;
    int steps = 0;
    for (; value != 1; steps++)
        value = value & 1 ? 3 * value + 1 : value / 2;
    out[global_id()] = steps;
}
