// Queues, the copies and fills on them, and events.

#include "plugin.h"

// NVIDIA's driver fails in a fill that ends 2 GiB or more into its buffer, so further ones go
// through sub-buffers.
static const size_t FILL_REACH = (size_t)1 << 30;

CoincideResult create_queue(CoincideDevice *device, CoincideQueue **queue, CoincideReply *reply)
{
    cl_int error;
    *queue = (CoincideQueue *)clCreateCommandQueue(device->context, device->id,
                                                   CL_QUEUE_PROFILING_ENABLE, &error);
    return outcome(reply, error, "create a queue");
}

void release_queue(CoincideDevice *device, CoincideQueue *queue)
{
    (void)device;
    // A CPU driver's threads must not still be at work when the process exits.
    clFinish(queue_of(queue));
    clReleaseCommandQueue(queue_of(queue));
}

// Submits a command, so that its event fires without anyone waiting for it.
static void submit(CoincideQueue *queue, cl_event event, CoincideEvent **done)
{
    // The command may be using host memory, so its event must reach coincide. Waiting for that
    // reports whatever goes wrong here.
    clFlush(queue_of(queue));
    *done = (CoincideEvent *)event;
}

CoincideResult upload(CoincideDevice *device, CoincideQueue *queue, const void *host, size_t offset,
                      const CoincideView *to, CoincideEvent **done, CoincideReply *reply)
{
    (void)device;
    cl_event event = NULL;
    const cl_int error =
        clEnqueueWriteBuffer(queue_of(queue), whole_of(to), CL_FALSE, to->offset, to->size,
                             (const char *)host + offset, 0, NULL, &event);
    submit(queue, event, done);
    return outcome(reply, error, "start an upload");
}

CoincideResult download(CoincideDevice *device, CoincideQueue *queue, const CoincideView *from,
                        void *host, size_t offset, CoincideEvent **done, CoincideReply *reply)
{
    (void)device;
    cl_event event = NULL;
    const cl_int error =
        clEnqueueReadBuffer(queue_of(queue), whole_of(from), CL_FALSE, from->offset, from->size,
                            (char *)host + offset, 0, NULL, &event);
    submit(queue, event, done);
    return outcome(reply, error, "start a download");
}

CoincideResult copy(CoincideDevice *device, CoincideQueue *queue, const CoincideView *from,
                    const CoincideView *to, CoincideReply *reply)
{
    (void)device;
    const cl_int error = clEnqueueCopyBuffer(queue_of(queue), whole_of(from), whole_of(to),
                                             from->offset, to->offset, from->size, 0, NULL, NULL);
    return outcome(reply, error, "start a copy");
}

static cl_int fill_in_parts(CoincideDevice *device, cl_command_queue queue,
                            const CoincideView *view, uint8_t byte)
{
    const size_t end = view->offset + view->size;
    size_t skipped = view->offset % device->alignment;
    cl_int error = CL_SUCCESS;
    pthread_mutex_lock(&device->lock);
    for (size_t first = view->offset - skipped; !error && first < end; first += FILL_REACH) {
        const size_t rest = end - first;
        const cl_buffer_region region = {first, rest < FILL_REACH ? rest : FILL_REACH};
        cl_mem part;
        error = part_of(view->buffer, region, queue, &part);
        if (!error)
            error = clEnqueueFillBuffer(queue, part, &byte, 1, skipped, region.size - skipped, 0,
                                        NULL, NULL);
        skipped = 0;
    }
    pthread_mutex_unlock(&device->lock);
    return error;
}

CoincideResult fill(CoincideDevice *device, CoincideQueue *queue, const CoincideView *view,
                    uint8_t byte, CoincideReply *reply)
{
    const cl_int error = view->offset + view->size > FILL_REACH
                             ? fill_in_parts(device, queue_of(queue), view, byte)
                             : clEnqueueFillBuffer(queue_of(queue), whole_of(view), &byte, 1,
                                                   view->offset, view->size, 0, NULL, NULL);
    return outcome(reply, error, "start a fill");
}

CoincideResult record(CoincideDevice *device, CoincideQueue *queue, CoincideEvent **recorded,
                      CoincideReply *reply)
{
    (void)device;
    cl_event event = NULL;
    const cl_int error = clEnqueueMarkerWithWaitList(queue_of(queue), 0, NULL, &event);
    submit(queue, event, recorded);
    return outcome(reply, error, "record an event");
}

CoincideResult queue_wait(CoincideDevice *device, CoincideQueue *queue, CoincideEvent *event,
                          CoincideReply *reply)
{
    (void)device;
    const cl_event awaited = event_of(event);
    const cl_int error = clEnqueueBarrierWithWaitList(queue_of(queue), 1, &awaited, NULL);
    return outcome(reply, error, "make a queue wait");
}

CoincideResult event_wait(CoincideDevice *device, CoincideEvent *event, CoincideReply *reply)
{
    (void)device;
    const cl_event awaited = event_of(event);
    return outcome(reply, clWaitForEvents(1, &awaited), "finish the queue's work");
}

CoincideResult event_has_fired(CoincideDevice *device, CoincideEvent *event, uint32_t *has_fired,
                               CoincideReply *reply)
{
    (void)device;
    cl_int state = CL_QUEUED;
    const cl_int error = clGetEventInfo(event_of(event), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                        sizeof state, &state, NULL);
    *has_fired = state == CL_COMPLETE;
    // A command that was aborted has its error as its state.
    return outcome(reply, state < 0 ? state : error, "finish the queue's work");
}

static cl_int end_of(CoincideEvent *event, cl_ulong *time)
{
    return clGetEventProfilingInfo(event_of(event), CL_PROFILING_COMMAND_END, sizeof *time, time,
                                   NULL);
}

CoincideResult event_since(CoincideDevice *device, CoincideEvent *event, CoincideEvent *earlier,
                           uint64_t *nanoseconds, CoincideReply *reply)
{
    (void)device;
    cl_ulong start = 0, end = 0;
    cl_int error = end_of(earlier, &start);
    if (!error)
        error = end_of(event, &end);
    *nanoseconds = end > start ? end - start : 0;
    return outcome(reply, error, "read an event's time");
}

void release_event(CoincideDevice *device, CoincideEvent *event)
{
    (void)device;
    clReleaseEvent(event_of(event));
}
