// Times CUDA calls for benches/programs.rs. With an argument, it only makes one launch.
#include <chrono>
#include <cstdio>

__global__ void empty() {}

template <class Call> static void report(const char *what, int count, Call call) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) call();
    cudaDeviceSynchronize();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    std::printf("%s: %.2f us\n", what, time.count() / count);
    std::fflush(stdout);
}

int main(int argc, char **) {
    empty<<<1, 1>>>();
    cudaDeviceSynchronize();
    if (argc > 1) return cudaGetLastError();
    cudaEvent_t event;
    cudaEventCreate(&event);
    int device;
    report("cudaGetDevice", 100000, [&] { cudaGetDevice(&device); });
    report("cudaEventRecord", 100000, [&] { cudaEventRecord(event); });
    report("an empty launch and a wait for it", 100000, [] { empty<<<1, 1>>>(), cudaDeviceSynchronize(); });
    for (int part = 0; part < 4; part++) report("an empty launch", 250000, [] { empty<<<1, 1>>>(); });
    // The benchmark reads the memory of the processes once more.
    std::getchar();
    return cudaGetLastError();
}
