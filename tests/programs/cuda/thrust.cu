// Scenarios with Thrust, whose kernels have habits that are no faults.
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/set_operations.h>
#include <thrust/unique.h>

#include "scenario.h"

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

MAIN(SCENARIO(library_reads_unset_input))
