// A program to record. It has a sub-buffer, a global offset, local memory, a struct and a built-in function.
#include "host.h"

enum { N = 1024, GROUP = 64 };
typedef struct { float scale; int shift; } Line;

static const char *const FILL = SOURCE(
    typedef struct { float scale; int shift; } Line;
    kernel void fill(global float *out, Line line) { out[get_global_id(0)] = line.scale * (get_global_id(0) + line.shift); });
static const char *const WAVE = SOURCE(
    kernel void wave(global float *values) { values[get_global_id(0)] = 2 + sin(values[get_global_id(0)]); });
static const char *const COUNT = SOURCE(
    kernel void count(global const float *values, global int *counts, local int *own) {
        if (get_local_id(0) == 0) *own = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (values[get_global_id(0)] > 0) atomic_inc(own);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0) counts[get_group_id(0)] = *own;
    });

int main(void) {
    cl_command_queue queue = new_queue(0);
    cl_mem values = new_buffer(CL_MEM_READ_WRITE, N * sizeof(float), NULL), counts = new_buffer(CL_MEM_WRITE_ONLY, 256, NULL);
    cl_kernel fill = new_kernel(FILL, values);
    const Line line = {0.25f, 3};
    OK(clSetKernelArg(fill, 1, sizeof line, &line));
    const size_t half = N / 2, group = GROUP;
    launch(queue, fill, half, GROUP, NULL);
    OK(clEnqueueNDRangeKernel(queue, fill, 1, &half, &half, &group, 0, NULL, NULL));

    const cl_buffer_region region = {half * sizeof(float), half * sizeof(float)};
    cl_mem upper = clCreateSubBuffer(values, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    OK(status);
    launch(queue, new_kernel(WAVE, upper), half, GROUP, NULL);

    cl_kernel count = new_kernel(COUNT, values);
    OK(clSetKernelArg(count, 1, sizeof counts, &counts));
    OK(clSetKernelArg(count, 2, sizeof(int), NULL));
    launch(queue, count, N, GROUP, NULL);
    int found[N / GROUP];
    fetch(queue, counts, sizeof found, found);
    for (int i = 0; i < N / GROUP; i++) EXPECT(found[i] == GROUP);
    puts("ok");
}
