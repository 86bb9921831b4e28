// A plug-in that runs coincide's kernels on any driver of OpenCL 1.2 or later.
//
// coincide_plugin.h says what each function must do. This header has what the files share.

#ifndef PLUGIN_H
#define PLUGIN_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdbool.h>

#include "coincide_plugin.h"

#define EXACT_DIVISION "-cl-fp32-correctly-rounded-divide-sqrt"

struct CoincideDevice {
    cl_device_id id;
    cl_context context;
    // Maps pinned memory, without waiting behind anyone's work.
    cl_command_queue mapping_queue;
    size_t alignment;
    // Whether launches of one kernel must take turns; see launch.c.
    bool needs_turns;
    // Guards kernels' arguments and buffers' parts, from a launch's start to its enqueueing.
    pthread_mutex_t lock;
};

// The other objects are OpenCL's own, under the interface's names.
static inline cl_command_queue queue_of(CoincideQueue *queue) { return (cl_command_queue)queue; }
static inline cl_event event_of(CoincideEvent *event) { return (cl_event)event; }
static inline cl_program program_of(CoincideModule *module) { return (cl_program)module; }
static inline cl_kernel kernel_of(CoincideKernel *kernel) { return (cl_kernel)kernel; }

// plugin.c
CoincideResult fail(CoincideReply *reply, CoincideStatus status, const char *message);
CoincideResult outcome(CoincideReply *reply, cl_int error, const char *action);

// devices.c
CoincideResult list_devices(void *context, CoincideReply *reply);
CoincideResult open_device(void *context, size_t index, CoincideDevice **device,
                           CoincideReply *reply);
void close_device(CoincideDevice *device);

// memory.c
CoincideResult allocate(CoincideDevice *device, size_t bytes, CoincideBuffer **buffer,
                        CoincideReply *reply);
void release_buffer(CoincideDevice *device, CoincideBuffer *buffer);
CoincideResult allocate_pinned(CoincideDevice *device, size_t bytes, CoincidePinned **pinned,
                               void **memory, CoincideReply *reply);
void release_pinned(CoincideDevice *device, CoincidePinned *pinned);
cl_mem whole_of(const CoincideView *view);
// These two need the device's lock.
cl_int part_of(CoincideBuffer *buffer, cl_buffer_region region, cl_command_queue queue,
               cl_mem *part);
void trim_parts(CoincideBuffer *buffer);

// queues.c
CoincideResult create_queue(CoincideDevice *device, CoincideQueue **queue, CoincideReply *reply);
void release_queue(CoincideDevice *device, CoincideQueue *queue);
CoincideResult upload(CoincideDevice *device, CoincideQueue *queue, const void *host, size_t offset,
                      const CoincideView *to, CoincideEvent **done, CoincideReply *reply);
CoincideResult download(CoincideDevice *device, CoincideQueue *queue, const CoincideView *from,
                        void *host, size_t offset, CoincideEvent **done, CoincideReply *reply);
CoincideResult copy(CoincideDevice *device, CoincideQueue *queue, const CoincideView *from,
                    const CoincideView *to, CoincideReply *reply);
CoincideResult fill(CoincideDevice *device, CoincideQueue *queue, const CoincideView *view,
                    uint8_t byte, CoincideReply *reply);
CoincideResult record(CoincideDevice *device, CoincideQueue *queue, CoincideEvent **event,
                      CoincideReply *reply);
CoincideResult queue_wait(CoincideDevice *device, CoincideQueue *queue, CoincideEvent *event,
                          CoincideReply *reply);
CoincideResult event_wait(CoincideDevice *device, CoincideEvent *event, CoincideReply *reply);
CoincideResult event_has_fired(CoincideDevice *device, CoincideEvent *event, uint32_t *has_fired,
                               CoincideReply *reply);
CoincideResult event_since(CoincideDevice *device, CoincideEvent *event, CoincideEvent *earlier,
                           uint64_t *nanoseconds, CoincideReply *reply);
void release_event(CoincideDevice *device, CoincideEvent *event);

// programs.c
CoincideResult compile(CoincideDevice *device, const CoincideSource *source,
                       CoincideModule **module, CoincideReply *reply);
void release_module(CoincideDevice *device, CoincideModule *module);
CoincideResult find_kernel(CoincideDevice *device, CoincideModule *module, const char *name,
                           CoincideKernel **kernel, CoincideReply *reply);
void release_kernel(CoincideDevice *device, CoincideKernel *kernel);

// launch.c
CoincideResult launch(CoincideDevice *device, CoincideQueue *queue, const CoincideLaunch *launch,
                      CoincideReply *reply);

#endif
