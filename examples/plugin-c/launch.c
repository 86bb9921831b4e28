// Running kernels.

#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_int set_argument(cl_kernel kernel, cl_uint index, const CoincideArgument *argument,
                           cl_command_queue queue)
{
    switch (argument->kind) {
    case COINCIDE_ARGUMENT_KIND_BUFFER: {
        const CoincideView *view = argument->view;
        const cl_buffer_region region = {view->offset, view->size};
        // OpenCL has no empty sub-buffers, so an empty view is a null pointer.
        cl_mem part = NULL;
        const cl_int error = view->size ? part_of(view->buffer, region, queue, &part) : CL_SUCCESS;
        return error ? error : clSetKernelArg(kernel, index, sizeof part, &part);
    }
    case COINCIDE_ARGUMENT_KIND_LOCAL:
        return clSetKernelArg(kernel, index, argument->size, NULL);
    case COINCIDE_ARGUMENT_KIND_VALUE:
        return clSetKernelArg(kernel, index, argument->size, argument->value);
    default:
        return CL_INVALID_ARG_VALUE;
    }
}

// `after` and `done` may be null.
static cl_int enqueue(cl_command_queue queue, const CoincideLaunch *launch, cl_event after,
                      cl_event *done)
{
    size_t local[3], global[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = launch->group_size[axis];
        global[axis] = launch->groups[axis] * local[axis];
    }
    return clEnqueueNDRangeKernel(queue, kernel_of(launch->kernel), launch->dimensions,
                                  launch->global_offset, global, local, after ? 1 : 0,
                                  after ? &after : NULL, done);
}

// pocl before version 7 aborts when one kernel runs on several queues at once, anywhere in the
// process, with grids of different sizes. So there each launch waits for the last of its name.
typedef struct Turn {
    struct Turn *next;
    cl_event latest;
    cl_context context;
    char name[];
} Turn;

static Turn *turns;
static pthread_mutex_t turns_lock = PTHREAD_MUTEX_INITIALIZER;

static Turn *turn_of(const char *name)
{
    for (Turn *turn = turns; turn; turn = turn->next)
        if (strcmp(turn->name, name) == 0)
            return turn;
    Turn *turn = calloc(1, sizeof *turn + strlen(name) + 1);
    if (!turn)
        return NULL;
    strcpy(turn->name, name);
    turn->next = turns;
    return turns = turn;
}

static cl_int enqueue_in_turn(cl_context context, cl_command_queue queue,
                              const CoincideLaunch *launch)
{
    cl_int error = CL_OUT_OF_HOST_MEMORY;
    cl_event done = NULL;
    pthread_mutex_lock(&turns_lock);
    Turn *turn = turn_of(launch->name);
    if (turn) {
        // A queue cannot wait for another context. If that launch failed, its owner is told.
        if (turn->latest && turn->context != context)
            clWaitForEvents(1, &turn->latest);
        error = enqueue(queue, launch, turn->context == context ? turn->latest : NULL, &done);
    }
    if (!error) {
        if (turn->latest)
            clReleaseEvent(turn->latest);
        turn->latest = done;
        turn->context = context;
        error = clFlush(queue);
    }
    pthread_mutex_unlock(&turns_lock);
    return error;
}

CoincideResult launch(CoincideDevice *device, CoincideQueue *queue, const CoincideLaunch *launch,
                      CoincideReply *reply)
{
    cl_int error = CL_SUCCESS;
    pthread_mutex_lock(&device->lock);
    // All first, or one argument's trimming could release another's part.
    for (size_t index = 0; index < launch->argument_count; index++)
        if (launch->arguments[index]->kind == COINCIDE_ARGUMENT_KIND_BUFFER)
            trim_parts(launch->arguments[index]->view->buffer);
    for (cl_uint index = 0; !error && index < launch->argument_count; index++)
        error = set_argument(kernel_of(launch->kernel), index, launch->arguments[index],
                             queue_of(queue));
    if (!error)
        error = device->needs_turns ? enqueue_in_turn(device->context, queue_of(queue), launch)
                                    : enqueue(queue_of(queue), launch, NULL, NULL);
    pthread_mutex_unlock(&device->lock);

    char action[128];
    snprintf(action, sizeof action, "launch `%s`", launch->name);
    return outcome(reply, error, action);
}
