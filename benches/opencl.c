// `./program SOURCE LAUNCHES` builds `density`, and for each launch uploads new points and checks the result.
#include "../tests/programs/opencl/host.h"

enum { POINTS = 2048, GROUP = 128 };

static int neighbours(const int *points, int own) {
    int count = 0;
    for (int i = 0; i < POINTS; i++) count += abs(points[i] - points[own]) < 55;
    return count;
}

int main(int argc, char **argv) {
    static int points[POINTS], result[POINTS];
    const int count = POINTS;
    cl_command_queue queue = new_queue(0);
    cl_mem in = new_buffer(CL_MEM_READ_ONLY, sizeof points, NULL), out = new_buffer(0, sizeof result, NULL);
    cl_program program = new_program(argv[1]);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = kernel_of(program, in);
    OK(clSetKernelArg(kernel, 1, sizeof out, &out));
    OK(clSetKernelArg(kernel, 2, sizeof out, NULL));
    OK(clSetKernelArg(kernel, 3, sizeof count, &count));
    for (int step = 0; step < atoi(argv[2]); step++) {
        for (int i = 0; i < POINTS; i++) points[i] = rand() % POINTS;
        OK(clEnqueueWriteBuffer(queue, in, CL_TRUE, 0, sizeof points, points, 0, NULL, NULL));
        launch(queue, kernel, POINTS, GROUP, NULL);
        fetch(queue, out, sizeof result, result);
        for (int i = 0; i < POINTS; i += GROUP)
            EXPECT(result[i] - result[i + 1] == neighbours(points, i + 1) - neighbours(points, i));
    }
}
