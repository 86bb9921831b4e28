// What ordinary CUDA compiles to. Each kernel fills its own buffer, whose expected file is a GPU's.

#define ID (blockIdx.x * blockDim.x + threadIdx.x)

struct Hit {
    char layer;
    double energy;
    short cells[3];
};

__device__ __noinline__ int ackermann(int m, int n)
{
    return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

__device__ __noinline__ Hit shifted(Hit hit, int by)
{
    hit.layer += by;
    hit.energy *= by;
    hit.cells[by % 3] -= by;
    return hit;
}

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int (*const operations[])(int) = {twice, square};

struct Shape {
    __device__ virtual ~Shape() {}
    __device__ virtual int area() const { return -1; }
};

struct Square : Shape {
    int side;
    __device__ explicit Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

__global__ void calls(int *out, Hit given)
{
    const int i = ID;
    const Hit hit = shifted(given, i);
    const Shape plain;
    const Shape *other = new Square(i);
    const Shape *volatile shape = i % 3 ? &plain : other;
    out[4 * i] = ackermann(i % 3, i % 2);
    out[4 * i + 1] = hit.layer + int(hit.energy) + hit.cells[0] + 3 * hit.cells[1] + 5 * hit.cells[2];
    out[4 * i + 2] = operations[i % 2](i);
    out[4 * i + 3] = shape->area();
    delete other;
}

__device__ int primes[] = {2, 3, 5, 7, 11, 13};
__constant__ short steps[2][3] = {{-1, -2}, {4, 5, 6}};
__device__ struct { char tag; int *prime; const char *word; } entries[] = {{1, primes + 4, "four"}, {2, primes, "ten"}};
__device__ unsigned launches_so_far;

__device__ __noinline__ int swap_in(int *anywhere, int value)
{
    const int old = *anywhere;
    *anywhere = value;
    return old;
}

__global__ void memory(int *out)
{
    __shared__ int tile[64];
    const int i = ID;
    int own[5];
    for (int k = 0; k < 5; k++)
        own[k] = i * k;
    tile[threadIdx.x] = -i;
    out[4 * i] = 1000 + i;
    int *const places[] = {own + i % 5, tile + threadIdx.x, out + 4 * i};
    int4 result;
    result.x = swap_in(places[i % 3], 7) + own[(i + 5) % 5] + tile[threadIdx.x];
    result.y = *entries[i % 2].prime + entries[i % 2].word[i % 3] + steps[i % 2][i % 3];
    result.z = __isShared(places[i % 3]) + 2 * __isGlobal(places[i % 3]);
    result.w = i == 0 ? atomicAdd(&launches_so_far, 1) : 0;
    reinterpret_cast<int4 *>(out)[i] = result;
}

__global__ void widths(long long *out)
{
    const int i = ID;
    const long long wide = (i - 70) * 0x123456789abll;
    const signed char narrow = i * 37;
    long long chosen;
    switch (i % 9) {
    case 0: chosen = wide / (i + 3); break;
    case 1: chosen = (unsigned long long)wide % (i + 1); break;
    case 2: chosen = narrow >> 2; break;
    case 3: chosen = (unsigned short)(narrow * narrow * 9); break;
    case 4: chosen = __mul64hi(wide, wide); break;
    case 5: chosen = __popcll(wide) + __clz(i) + __ffs(i) + __brev(i); break;
    case 6: chosen = __double2ll_ru(__dsqrt_rd(i) * 1e15); break;
    case 7: chosen = __float_as_int(__fdiv_rz(1.0f, i)) + __float2int_rd(-0.1f * i); break;
    default: chosen = __byte_perm(i, ~i, 0x4051) + __sad(i, 50, 1);
    }
    out[i] = chosen;
}

__global__ void together(unsigned *out)
{
    const unsigned i = ID, lane = i % 32;
    unsigned value = i * i;
    // The halves of a warp meet at different instructions.
    if (lane % 2)
        value += __shfl_xor_sync(~0u, 3 * value, 1);
    else
        value -= __shfl_xor_sync(~0u, value + 1, 1);
    const unsigned voters = __ballot_sync(~0u, lane % 3 == 0);
    if (lane % 3 == 0)
        value ^= __match_any_sync(voters, lane / 8);
    __syncwarp();
    out[2 * i] = value;
    out[2 * i + 1] = __syncthreads_count(value % 2) + 100 * __syncthreads_or(i == 5) + 200 * __syncthreads_and(i < 100);
}

// Lanes of one warp take a lock in turn, and a group waits for a later one.
__global__ void waiting(volatile int *state)
{
    while (atomicCAS(const_cast<int *>(state), 0, 1) != 0) {}
    __threadfence();
    state[1] = state[1] + 1 + ID;
    __threadfence();
    atomicExch(const_cast<int *>(state), 0);

    if (threadIdx.x == 0 && blockIdx.x + 1 < gridDim.x)
        while (atomicAdd(const_cast<int *>(state + 2), 0) != gridDim.x - 1 - blockIdx.x) {}
    if (threadIdx.x == 0)
        atomicAdd(const_cast<int *>(state + 2), 1);
}
