// Launches one kernel: `./one_kernel BODY ITEMS`. The body sees `i`, a fresh buffer `out`, and `in`, which counts from 0.
#include "host.h"

enum { MOST_ITEMS = 1024 };

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    char source[1000];
    snprintf(source, sizeof source,
             "#ifdef POCL_DEVICE_ADDRESS_BITS\n#define FAULT 1\n#else\n#define FAULT 0\n#endif\n"
             "kernel void k(global float *out, global float *in) { int i = get_global_id(0); %s }", argv[1]);
    float values[MOST_ITEMS];
    for (int i = 0; i < MOST_ITEMS; i++) values[i] = i;
    cl_command_queue queue = new_queue(0);
    cl_mem out = new_buffer(CL_MEM_READ_WRITE, 2 * sizeof values, NULL), in = new_buffer(CL_MEM_READ_WRITE, sizeof values, values);
    cl_program program = new_program(source);
    OK(clBuildProgram(program, 0, NULL, "-D SUM=\"1 + 2\"", NULL, NULL));
    cl_kernel kernel = kernel_of(program, out);
    OK(clSetKernelArg(kernel, 1, sizeof in, &in));
    launch(queue, kernel, atoi(argv[2]), 32, NULL);
    OK(clFinish(queue));
}
