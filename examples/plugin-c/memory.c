// Buffers, the sub-buffers that stand for their views, and pinned host memory.

#include "plugin.h"

#include <stdlib.h>

// Enough for the views of any chain, and a bound when batch sizes keep changing.
enum { MOST_PARTS = 512 };

typedef struct Part {
    struct Part *older;
    cl_buffer_region region;
    cl_mem memory;
} Part;

// A queue that has used a part.
typedef struct User {
    struct User *next;
    cl_command_queue queue;
} User;

struct CoincideBuffer {
    cl_mem whole;
    Part *newest;
    size_t part_count;
    User *users;
};

// A buffer in host memory that stays mapped, which is how OpenCL offers pinned memory.
struct CoincidePinned {
    cl_mem buffer;
    void *mapping;
};

CoincideResult allocate(CoincideDevice *device, size_t bytes, CoincideBuffer **allocated,
                        CoincideReply *reply)
{
    cl_int error = CL_OUT_OF_HOST_MEMORY;
    // NVIDIA's driver accepts any size, and fails only when the buffer is used.
    cl_ulong most = 0;
    clGetDeviceInfo(device->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof most, &most, NULL);
    CoincideBuffer *buffer = bytes <= most ? calloc(1, sizeof *buffer) : NULL;
    if (buffer)
        buffer->whole = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    if (error)
        free(buffer);
    else
        *allocated = buffer;
    return outcome(reply, error, "create a buffer");
}

// NVIDIA's driver (580) crashes when sub-buffers that overlap are released in any order but newest
// first. Launches in flight hold references too, so they must end before.
static void release_parts(CoincideBuffer *buffer)
{
    for (User *user; (user = buffer->users); free(user)) {
        buffer->users = user->next;
        clFinish(user->queue);
        clReleaseCommandQueue(user->queue);
    }
    for (Part *part; (part = buffer->newest); free(part)) {
        buffer->newest = part->older;
        clReleaseMemObject(part->memory);
    }
    buffer->part_count = 0;
}

void release_buffer(CoincideDevice *device, CoincideBuffer *buffer)
{
    (void)device;
    release_parts(buffer);
    clReleaseMemObject(buffer->whole);
    free(buffer);
}

// The allocation behind `view`, for copies, which take offsets themselves.
cl_mem whole_of(const CoincideView *view) { return view->buffer->whole; }

void trim_parts(CoincideBuffer *buffer)
{
    if (buffer->part_count > MOST_PARTS)
        release_parts(buffer);
}

static cl_int add_user(CoincideBuffer *buffer, cl_command_queue queue)
{
    for (const User *user = buffer->users; user; user = user->next)
        if (user->queue == queue)
            return CL_SUCCESS;
    User *user = malloc(sizeof *user);
    if (!user)
        return CL_OUT_OF_HOST_MEMORY;
    *user = (User){buffer->users, queue};
    buffer->users = user;
    return clRetainCommandQueue(queue);
}

// Finds or makes the sub-buffer of an aligned region, for use on `queue`. It lives until
// trim_parts().
cl_int part_of(CoincideBuffer *buffer, cl_buffer_region region, cl_command_queue queue,
               cl_mem *part)
{
    cl_int error = add_user(buffer, queue);
    if (error)
        return error;
    for (const Part *known = buffer->newest; known; known = known->older) {
        if (known->region.origin == region.origin && known->region.size == region.size) {
            *part = known->memory;
            return CL_SUCCESS;
        }
    }
    Part *added = malloc(sizeof *added);
    if (!added)
        return CL_OUT_OF_HOST_MEMORY;
    *part = clCreateSubBuffer(buffer->whole, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
                              &region, &error);
    if (error) {
        free(added);
        return error;
    }
    *added = (Part){buffer->newest, region, *part};
    buffer->newest = added;
    buffer->part_count++;
    return CL_SUCCESS;
}

CoincideResult allocate_pinned(CoincideDevice *device, size_t bytes, CoincidePinned **allocated,
                               void **memory, CoincideReply *reply)
{
    CoincidePinned *pinned = calloc(1, sizeof *pinned);
    if (!pinned)
        return outcome(reply, CL_OUT_OF_HOST_MEMORY, "pin memory");
    cl_int error;
    pinned->buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                    bytes, NULL, &error);
    if (!error)
        pinned->mapping =
            clEnqueueMapBuffer(device->mapping_queue, pinned->buffer, CL_TRUE,
                               CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &error);
    if (error) {
        release_pinned(device, pinned);
    } else {
        *allocated = pinned;
        *memory = pinned->mapping;
    }
    return outcome(reply, error, "pin memory");
}

void release_pinned(CoincideDevice *device, CoincidePinned *pinned)
{
    if (pinned->mapping) {
        clEnqueueUnmapMemObject(device->mapping_queue, pinned->buffer, pinned->mapping, 0, NULL,
                                NULL);
        clFinish(device->mapping_queue);
    }
    if (pinned->buffer)
        clReleaseMemObject(pinned->buffer);
    free(pinned);
}
