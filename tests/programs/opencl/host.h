// What the OpenCL programs share. A call that fails ends the program.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(claim) ((claim) ? (void)0 : (printf("line %d: %s\n", __LINE__, #claim), exit(1)))
#define OK(call) EXPECT((call) == CL_SUCCESS)
#define SOURCE(...) #__VA_ARGS__

static cl_device_id device;
static cl_context context;
static cl_int status;

static inline cl_command_queue new_queue(cl_command_queue_properties flags) {
    if (!context) {
        cl_platform_id platform;
        OK(clGetPlatformIDs(1, &platform, NULL));
        OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
        context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
        OK(status);
    }
    const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, properties, &status);
    OK(status);
    return queue;
}

static inline cl_mem new_buffer(cl_mem_flags flags, size_t bytes, void *contents) {
    cl_mem buffer = clCreateBuffer(context, flags | (contents ? CL_MEM_COPY_HOST_PTR : 0), bytes, contents, &status);
    OK(status);
    return buffer;
}

static inline cl_program new_program(const char *source) {
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    OK(status);
    return program;
}

static inline const char *log_of(cl_program program) {
    static char log[1 << 16];
    OK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    return log;
}

// The only kernel of `program`, with `first` as its first argument.
static inline cl_kernel kernel_of(cl_program program, cl_mem first) {
    cl_kernel kernel;
    OK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    OK(clSetKernelArg(kernel, 0, sizeof first, &first));
    return kernel;
}

static inline cl_kernel new_kernel(const char *source, cl_mem first) {
    cl_program program = new_program(source);
    if (clBuildProgram(program, 0, NULL, "-cl-std=CL3.0", NULL, NULL) != CL_SUCCESS) puts(log_of(program)), exit(1);
    return kernel_of(program, first);
}

// It waits for `after`, if that is not null.
static inline cl_event launch(cl_command_queue queue, cl_kernel kernel, size_t items, size_t group, cl_event after) {
    cl_event event;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, after != NULL, after ? &after : NULL, &event));
    return event;
}

static inline void fetch(cl_command_queue queue, cl_mem buffer, size_t bytes, void *to) {
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, to, 0, NULL, NULL));
}
