// Scenarios with Thrust, whose kernels have habits that are no faults.
#include <thrust/device_vector.h>
#include <thrust/remove.h>
#include <thrust/sequence.h>
#include <thrust/set_operations.h>
#include <thrust/unique.h>

#include "../scenario.h"

int library_reads_unset_input(int fault) {
    const int count = 5 * N - 3;
    int *memory;
    cudaMalloc(&memory, count * sizeof(int));
    const thrust::device_ptr<int> in(memory);
    thrust::device_vector<int> out(count);
    thrust::sequence(in, in + count - fault);
    return thrust::unique_copy(in, in + count, out.begin()) == out.end() &&
           thrust::set_intersection(in, in + count, in, in + count, out.begin()) == out.end();
}

struct IsOdd {
    __device__ bool operator()(int value) const { return value % 2; }
};

// Thrust may drop items in place, but an output must not run ahead into its input.
int library_output_overlaps_its_input(int fault) {
    const int count = 16 * N;
    thrust::device_vector<int> items(2 * count);
    const auto first = items.begin(), last = first + count;
    thrust::sequence(first, last);
    thrust::copy_if(first, last, fault ? first + count / 2 : last, IsOdd());
    const auto evens = thrust::remove_if(first, last, IsOdd());
    return evens == first + count / 2 && thrust::unique(first, evens) == evens;
}

MAIN(SCENARIO(library_reads_unset_input), SCENARIO(library_output_overlaps_its_input))
