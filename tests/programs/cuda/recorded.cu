// Programs to record: `./recorded NAME NUMBER`. Each checks its own result.
#include "../scenario.h"

template <class T> static T *on_device(int count, const T *from = nullptr) {
    T *memory;
    cudaMalloc(&memory, count * sizeof(T));
    if (from) cudaMemcpy(memory, from, count * sizeof(T), cudaMemcpyHostToDevice);
    return memory;
}

template <class T> static T fetched(const T *from) {
    T value{};
    cudaMemcpy(&value, from, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

static float *ramp() {
    float values[N];
    for (int i = 0; i < N; i++) values[i] = 1.0f / (i + 3);
    return on_device(N, values);
}

__global__ void advance(int step, unsigned *state) { state[blockIdx.x * 32 + threadIdx.x] += step; }

// Each launch builds on the one before it.
static int steps(int count) {
    unsigned zeros[64] = {}, *state = on_device(64, zeros);
    for (int step = 1; step <= count; step++) advance<<<2, 32>>>(step, state);
    return fetched(state) == count * (count + 1) / 2u;
}

// The host passes another value to the third launch, if it is asked to.
static int detour(int extra) {
    unsigned zeros[64] = {}, *state = on_device(64, zeros);
    for (int step = 1; step <= 4; step++) advance<<<2, 32>>>(step + (step == 3) * extra, state);
    return fetched(state) == 10u + extra;
}

struct Node { int value; Node *next; };
struct Job { char tag; Node *first; int *total; };
__constant__ int weight;
__device__ int *last_total;

__global__ void thread_list(Node *nodes, Node *tail) {
    nodes[threadIdx.x] = {(int)threadIdx.x, threadIdx.x == 7 ? tail : nodes + threadIdx.x + 1};
}
__global__ void walk(Job job) {
    int total = job.tag;
    for (Node *node = job.first; node; node = node->next) total += weight * node->value;
    *job.total = total, last_total = job.total;
}
__global__ void twice() { *last_total *= 2; }

// Pointers lie in a struct argument, in a buffer and in a variable, and lead into the middle of buffers.
static int pointers(int) {
    const Node end = {100, nullptr};
    const int three = 3;
    Node *nodes = on_device<Node>(8), *tail = on_device(1, &end);
    int *totals = on_device<int>(4);
    cudaMemcpyToSymbol(weight, &three, sizeof three);
    thread_list<<<1, 8>>>(nodes, tail);
    walk<<<1, 1>>>({1, nodes + 2, totals + 3});
    twice<<<1, 1>>>();
    return fetched(totals + 3) == 2 * (1 + 3 * 127);
}

struct Padded { char flag; int value; };
__global__ void even_only(Padded *out) {
    if (threadIdx.x % 2 == 0) out[threadIdx.x].flag = 1, out[threadIdx.x].value = threadIdx.x;
}
__global__ void copy_all(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }

// The second launch copies bytes that nothing has written.
static int undefined(int) {
    Padded *first = on_device<Padded>(32), *second = on_device<Padded>(32);
    even_only<<<1, 32>>>(first);
    copy_all<<<1, 64>>>((int *)first, (int *)second);
    return fetched(&second[6].value) == 6;
}

__global__ void add_up(const float *values, float *sum) {
    atomicAdd(sum, values[blockIdx.x * 64 + threadIdx.x]); // The float atomic.
}
__global__ void compact(int *count, int *list) {
    const int item = blockIdx.x * 64 + threadIdx.x;
    if (item % 3 == 0) list[atomicAdd(count, 1)] = item;
}
__global__ void elect(int *winner) { atomicCAS(winner, 0, 1 + blockIdx.x * 64 + threadIdx.x); }
__global__ void tally(int *count) { atomicAdd(count, 1); }

static int atomics(int) {
    const float nothing = 0;
    const int zero = 0;
    int *count = on_device(1, &zero);
    add_up<<<N / 64, 64>>>(ramp(), on_device(1, &nothing));
    compact<<<N / 64, 64>>>(count, on_device<int>(N));
    elect<<<N / 64, 64>>>(on_device(1, &zero));
    tally<<<N / 64, 64>>>(count);
    return fetched(count) == 342 + N;
}

__global__ void polynomial(const float *x, float *y) {
    const int i = blockIdx.x * 64 + threadIdx.x;
    y[i] = __sinf(x[i]) + __expf(x[i]);
}

static int rounding(int) {
    float *y = on_device<float>(N);
    polynomial<<<N / 64, 64>>>(ramp(), y);
    return fetched(y) > 1.7f;
}

__global__ void scratch(int *out) {
    int *volatile own = (int *)malloc(sizeof(int));
    *own = 5, *out = *own;
    free(own);
}

// Its first launch cannot be recorded.
static int heap(int) {
    int *out = on_device<int>(1);
    scratch<<<1, 1>>>(out);
    tally<<<1, 1>>>(out);
    return fetched(out) == 6;
}

// It ends as a job does that has run out of time.
static int killed(int count) { return steps(count) && system("kill -9 $PPID"); }

MAIN(SCENARIO(steps), SCENARIO(detour), SCENARIO(pointers), SCENARIO(undefined), SCENARIO(atomics), SCENARIO(rounding),
     SCENARIO(heap), SCENARIO(killed))
