// One scenario for each rule of OpenCL that `coincide run` checks.
#include "../scenario.h"
#include "host.h"

static int values[N];
static const char *const INCREMENT = SOURCE(kernel void increment(global int *data) { data[get_global_id(0)]++; });

static int holds(cl_command_queue queue, cl_mem buffer, int count, int expected) {
    fetch(queue, buffer, count * sizeof(int), values);
    return all_are(values, count, expected);
}

static int *map(cl_command_queue queue, cl_mem buffer, cl_map_flags flags) {
    int *view = clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, BYTES, 0, NULL, NULL, &status);
    OK(status);
    return view;
}

static int twice(cl_command_queue first, cl_command_queue second, int fault) {
    cl_mem data = new_buffer(0, BYTES, values);
    cl_kernel kernel = new_kernel(INCREMENT, data);
    cl_event event = launch(first, kernel, N, 64, NULL);
    OK(clFlush(first));
    launch(second, kernel, N, 64, fault ? NULL : event);
    OK(clFinish(second));
    return holds(second, data, N, 2);
}

static int two_queues(int fault) { return twice(new_queue(0), new_queue(0), fault); }

static int out_of_order(int fault) {
    cl_command_queue queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    return twice(queue, queue, fault);
}

static int read_without_barrier(int fault) {
    cl_command_queue queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem data = new_buffer(0, BYTES, values);
    launch(queue, new_kernel(INCREMENT, data), N, 64, NULL);
    if (!fault) OK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    return holds(queue, data, N, 1);
}

static int launch_while_mapped(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, NULL);
    int *view = memset(map(queue, data, CL_MAP_WRITE), 0, BYTES);
    if (!fault) OK(clEnqueueUnmapMemObject(queue, data, view, 0, NULL, NULL));
    launch(queue, new_kernel(INCREMENT, data), N, 64, NULL);
    return holds(queue, data, N, 1);
}

static int read_after_unmap(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, values);
    int *view = map(queue, data, CL_MAP_READ), before = view[5];
    OK(clEnqueueUnmapMemObject(queue, data, view, 0, NULL, NULL));
    return (fault ? view[5] : before) == 0;
}

static int write_to_a_view_for_reading(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, values);
    int *view = map(queue, data, fault ? CL_MAP_READ : CL_MAP_WRITE);
    view[0] = 7;
    OK(clEnqueueUnmapMemObject(queue, data, view, 0, NULL, NULL));
    return holds(queue, data, 1, 7);
}

static int increment_with(cl_mem_flags flags) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(flags, BYTES, values);
    launch(queue, new_kernel(INCREMENT, data), N, 64, NULL);
    clEnqueueReadBuffer(queue, data, CL_TRUE, 0, BYTES, values, 0, NULL, NULL);
    return all_are(values, N, 1);
}

static int read_only(int fault) { return increment_with(fault ? CL_MEM_READ_ONLY : 0); }
static int write_only(int fault) { return increment_with(fault ? CL_MEM_WRITE_ONLY : 0); }
static int host_access(int fault) { return increment_with(fault ? CL_MEM_HOST_WRITE_ONLY : CL_MEM_HOST_READ_ONLY); }

static int source_changed(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, NULL);
    OK(clEnqueueWriteBuffer(queue, data, !fault, 0, BYTES, values, 0, NULL, NULL));
    values[9] = 1;
    return holds(queue, data, N, 0);
}

static int destination_freed(int fault) {
    const size_t bytes = 1 << 20;
    cl_command_queue queue = new_queue(0);
    void *block = calloc(bytes, 1);
    OK(clEnqueueReadBuffer(queue, new_buffer(0, bytes, block), !fault, 0, bytes, block, 0, NULL, NULL));
    free(block);
    return clFinish(queue) == CL_SUCCESS;
}

static int small_local_argument(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, NULL);
    cl_kernel kernel = new_kernel("kernel void mirror(global int *out, local int *tile) {\n"
                                  "    tile[get_local_id(0)] = 3;\n"
                                  "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                                  "    out[get_global_id(0)] = tile[63 - get_local_id(0)];\n"
                                  "}\n",
                                  data);
    OK(clSetKernelArg(kernel, 1, fault ? 64 : 64 * sizeof(int), NULL));
    launch(queue, kernel, N, 64, NULL);
    return holds(queue, data, N, 3);
}

static int ignored_result(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, values);
    const size_t items = N, group = fault ? 100 : 64;
    clEnqueueNDRangeKernel(queue, new_kernel(INCREMENT, data), 1, NULL, &items, &group, 0, NULL, NULL);
    return holds(queue, data, N, !fault);
}

// Runs a kernel that writes 1 to each element, if its second argument is 0.
static int gives_ones(const char *source, int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, values);
    cl_kernel kernel = new_kernel(source, data);
    OK(clSetKernelArg(kernel, 1, sizeof fault, &fault));
    launch(queue, kernel, N, 64, NULL);
    return holds(queue, data, N, 1);
}

static int overrun_that_an_optimiser_removes(int fault) {
    return gives_ones(SOURCE(kernel void k(global int *out, int fault) {
        int unused[4];
        unused[3 + fault] = 0;
        out[get_global_id(0)] = 1;
    }), fault);
}

static int atomic_of_too_narrow_a_scope(int fault) {
    return gives_ones(SOURCE(kernel void k(global atomic_int *out, int fault) {
        const memory_scope scope = fault ? memory_scope_work_group : memory_scope_device;
        for (int i = get_local_id(0); i < 1024; i += 64) atomic_fetch_or_explicit(out + i, 1, memory_order_relaxed, scope);
    }), fault);
}

static int sub_buffer_overrun(int fault) {
    cl_command_queue queue = new_queue(0);
    const cl_buffer_region half = {0, BYTES / 2};
    cl_mem part = clCreateSubBuffer(new_buffer(0, BYTES, values), 0, CL_BUFFER_CREATE_TYPE_REGION, &half, &status);
    launch(queue, new_kernel(INCREMENT, part), N / 2 + 64 * fault, 64, NULL);
    return holds(queue, part, N / 2, 1);
}

static int image_overrun(int fault) {
    cl_command_queue queue = new_queue(0);
    const cl_image_format format = {CL_R, CL_SIGNED_INT32};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 64, 2};
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, &status);
    const char *source = SOURCE(kernel void paint(write_only image2d_t image) {
        write_imagei(image, (int2)(get_global_id(0), 0), 4);
    });
    launch(queue, new_kernel(source, image), 64 + 64 * fault, 64, NULL);
    OK(clEnqueueReadImage(queue, image, CL_TRUE, (size_t[]){0, 0, 0}, (size_t[]){64, 1, 1}, 0, 0, values, 0, NULL, NULL));
    return all_are(values, 64, 4);
}

static int never_written(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, fault ? NULL : values);
    launch(queue, new_kernel(SOURCE(kernel void k(global int *data) { if (!data[0]) data[1] = 1; }), data), 1, 1, NULL);
    return clFinish(queue) == CL_SUCCESS;
}

static int own_copy_written_after_unmap(int fault) {
    static int own[N];
    cl_command_queue queue = new_queue(0);
    cl_mem data = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, own, &status);
    int *view = map(queue, data, CL_MAP_WRITE);
    if (!fault) view[0] = 7;
    OK(clEnqueueUnmapMemObject(queue, data, view, 0, NULL, NULL));
    if (fault) view[0] = 7;
    return holds(queue, data, 1, 7);
}

static int own_copy_freed(int fault) {
    cl_command_queue queue = new_queue(0);
    void *own = calloc(1 << 20, 1);
    cl_mem data = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 1 << 20, own, &status);
    cl_kernel kernel = new_kernel(INCREMENT, data);
    if (fault) free(own);
    launch(queue, kernel, N, 64, NULL);
    return holds(queue, data, N, 1);
}

static int write_while_the_parent_is_mapped(int fault) {
    cl_command_queue queue = new_queue(0);
    const cl_buffer_region all = {0, BYTES};
    cl_mem parent = new_buffer(CL_MEM_WRITE_ONLY, BYTES, values);
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &all, &status);
    int *view = map(queue, parent, CL_MAP_READ);
    if (!fault) OK(clEnqueueUnmapMemObject(queue, parent, view, 0, NULL, NULL));
    launch(queue, new_kernel(SOURCE(kernel void k(global int *out) { out[get_global_id(0)] = 1; }), part), N, 64, NULL);
    return holds(queue, part, N, 1);
}

// The staging memory is a mapping, whose end is enqueued before the transfers have run.
static int staging_shared_by_two_queues(int fault) {
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem from = new_buffer(0, BYTES, values), to = new_buffer(0, BYTES, NULL), pinned = new_buffer(0, BYTES, NULL);
    int *staging = map(second, pinned, CL_MAP_WRITE);
    cl_event read;
    OK(clEnqueueReadBuffer(first, from, CL_FALSE, 0, BYTES, staging, 0, NULL, &read));
    OK(clEnqueueWriteBuffer(second, to, CL_FALSE, 0, BYTES, staging, !fault, fault ? NULL : &read, NULL));
    OK(clEnqueueUnmapMemObject(second, pinned, staging, 1, &read, NULL));
    return holds(second, to, N, 0);
}

static int source_changed_after_its_user_event(int fault) {
    static int source[N];
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, NULL);
    cl_event gate = clCreateUserEvent(context, &status);
    OK(clEnqueueWriteBuffer(queue, data, CL_FALSE, 0, BYTES, source, 1, &gate, NULL));
    if (!fault) source[0] = 7;
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (fault) source[0] = 7;
    return holds(queue, data, 1, 7);
}

static int user_event_never_set(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_event gate = clCreateUserEvent(context, &status);
    launch(queue, new_kernel(INCREMENT, new_buffer(0, BYTES, values)), N, 64, gate);
    return fault || clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS;
}

static int write_beyond_the_mapped_part(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, 4 * BYTES, NULL);
    int *view = clEnqueueMapBuffer(queue, data, CL_TRUE, CL_MAP_WRITE, 0, fault ? BYTES : 2 * BYTES, 0, NULL, NULL, &status);
    memset(view, 0, 2 * BYTES);
    OK(clEnqueueUnmapMemObject(queue, data, view, 0, NULL, NULL));
    return holds(queue, data, N, 0);
}

static int mapped_again_for_reading(int fault) {
    cl_command_queue queue = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, values);
    int *view = map(queue, data, CL_MAP_WRITE);
    view[0] = 7;
    if (!fault) OK(clEnqueueUnmapMemObject(queue, data, view, 0, NULL, NULL));
    return map(queue, data, CL_MAP_READ)[0] == 7;
}

static int race_with_a_transfer_far_back(int fault) {
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem data = new_buffer(0, BYTES, values);
    cl_event read;
    OK(clEnqueueReadBuffer(first, data, CL_FALSE, 0, sizeof(int), values, 0, NULL, &read));
    for (int i = 1; i < N; i++) OK(clEnqueueReadBuffer(first, data, CL_FALSE, 0, sizeof(int), values + i, 0, NULL, NULL));
    // So many commands make the oldest ones run.
    for (int i = 0; i < 4096; i++) OK(clEnqueueMarkerWithWaitList(first, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(second, data, CL_TRUE, 0, sizeof(int), values, !fault, fault ? NULL : &read, NULL));
    return clFinish(first) == CL_SUCCESS;
}

// These three have no twin. They are for other profiles and options.
static int width_is_32(int fault) {
    return gives_ones(SOURCE(kernel void k(global int *out, int fault) {
        out[get_global_id(0)] = sub_group_reduce_add(1) == 32;
    }), fault);
}

static int loop_without_barrier(int fault) {
    return gives_ones(SOURCE(kernel void k(global int *out, int fault) {
        local int tile[1024];
        for (int i = get_global_id(0); i < 1024; i += get_global_size(0)) {
            tile[get_local_id(0)] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = tile[get_local_size(0) - 1 - get_local_id(0)];
        }
    }), fault);
}

static int branch_never_taken(int fault) {
    return gives_ones("kernel void guarded(global int *out, int fault) {\n"
                      "    if (fault)\n"
                      "        out[0] = 2;\n"
                      "    out[get_global_id(0)] = 1;\n"
                      "}\n",
                      fault);
}

MAIN(SCENARIO(two_queues), SCENARIO(out_of_order), SCENARIO(read_without_barrier), SCENARIO(launch_while_mapped),
     SCENARIO(read_after_unmap), SCENARIO(write_to_a_view_for_reading), SCENARIO(read_only), SCENARIO(write_only),
     SCENARIO(host_access), SCENARIO(source_changed), SCENARIO(destination_freed), SCENARIO(small_local_argument),
     SCENARIO(ignored_result), SCENARIO(overrun_that_an_optimiser_removes), SCENARIO(atomic_of_too_narrow_a_scope),
     SCENARIO(sub_buffer_overrun), SCENARIO(image_overrun), SCENARIO(never_written), SCENARIO(width_is_32),
     SCENARIO(own_copy_written_after_unmap), SCENARIO(own_copy_freed), SCENARIO(write_while_the_parent_is_mapped),
     SCENARIO(staging_shared_by_two_queues), SCENARIO(source_changed_after_its_user_event), SCENARIO(user_event_never_set),
     SCENARIO(write_beyond_the_mapped_part), SCENARIO(mapped_again_for_reading), SCENARIO(race_with_a_transfer_far_back),
     SCENARIO(loop_without_barrier), SCENARIO(branch_never_taken))
