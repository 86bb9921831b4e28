// Makes a faulty launch, and then ends in the way that its argument names.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

__global__ void overrun(int *out) { out[threadIdx.x] = 1; }
__global__ void greet() { printf("from the device\n"); }
__global__ void count(unsigned long long *out) { out[1] = 0; for (unsigned long long i = 0; i != *out; i++) asm volatile("" ::: "memory"); }

int main(int, char **argv) {
    const std::string ending = argv[1];
    if (ending == "unused") return 0;
    if (ending == "fork" && fork() != 0) return wait(nullptr) < 0;
    int *out;
    cudaMalloc(&out, 8);
    if (ending == "print") return printf("before\n"), greet<<<1, 1>>>(), cudaFree(out), printf("after\n"), 0;
    if (ending == "unsupported") return cudaMallocMipmappedArray(nullptr, nullptr, {}, 1) == cudaSuccess;
    if (ending == "long") return cudaMemset(out, 0xff, 8), count<<<1, 1>>>((unsigned long long *)out), cudaDeviceSynchronize();
    overrun<<<1, 3>>>(out);
    if (ending == "crash") *(volatile int *)nullptr = 0;
    if (ending == "kill") raise(SIGKILL);
    if (ending == "exec") execlp("true", "true", nullptr);
    if (ending == "hang") signal(SIGTERM, SIG_IGN), fork(), printf("%d\n", getpid()), fflush(stdout), pause();
    return 0;
}
