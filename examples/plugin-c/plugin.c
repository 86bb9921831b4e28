// The entry point, and how errors reach coincide.

#include "plugin.h"

#include <stdio.h>

// OpenCL C 1.2 has no variables or addresses, and a real device no findings. So the optional
// functions are all null.
static const CoincidePlugin PLUGIN = {
    .struct_size = sizeof PLUGIN,
    .major = COINCIDE_PLUGIN_MAJOR,
    .minor = COINCIDE_PLUGIN_MINOR,
    .list_devices = list_devices,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .release_buffer = release_buffer,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .create_queue = create_queue,
    .release_queue = release_queue,
    .upload = upload,
    .download = download,
    .copy = copy,
    .fill = fill,
    .record = record,
    .queue_wait = queue_wait,
    .event_wait = event_wait,
    .event_has_fired = event_has_fired,
    .event_since = event_since,
    .release_event = release_event,
    .compile = compile,
    .release_module = release_module,
    .kernel = find_kernel,
    .release_kernel = release_kernel,
    .launch = launch,
};

const CoincidePlugin *coincide_plugin_entry(void) { return &PLUGIN; }

CoincideResult fail(CoincideReply *reply, CoincideStatus status, const char *message)
{
    reply->error(reply, &(CoincideError){.struct_size = sizeof(CoincideError), .message = message});
    return status;
}

// The status of a call that OpenCL answered with `error`.
CoincideResult outcome(CoincideReply *reply, cl_int error, const char *action)
{
    if (error == CL_SUCCESS)
        return COINCIDE_STATUS_OK;
    const bool is_memory = error == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                           error == CL_OUT_OF_HOST_MEMORY || error == CL_INVALID_BUFFER_SIZE;
    char message[256];
    snprintf(message, sizeof message, "OpenCL failed to %s: error %d", action, error);
    return fail(reply, is_memory ? COINCIDE_STATUS_OUT_OF_MEMORY : COINCIDE_STATUS_FAILED, message);
}
