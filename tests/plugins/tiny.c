// A plug-in with two devices and one kernel, `triple`, which was "compiled beforehand".
//
// A test defines EDIT as statements that change `exported` before the entry function returns it.

#include <stdlib.h>
#include <string.h>

#include "coincide_plugin.h"

// What a later version of the interface might make of two structs.
static struct {
    CoincidePlugin plugin;
    char later[64];
} exported;

typedef struct {
    CoincideDeviceInfo info;
    char later[64];
} LaterInfo;

static int is_later(void) { return exported.plugin.minor > COINCIDE_PLUGIN_MINOR; }
static char *bytes_of(const CoincideView *view) { return (char *)view->buffer + view->offset; }

#define CALL(name, ...) \
    static CoincideResult name(CoincideDevice *device, __VA_ARGS__, CoincideReply *reply)
#define GIVE(place, bytes) return (*place = malloc(bytes)) ? 0 : COINCIDE_STATUS_OUT_OF_MEMORY
#define RELEASE(Type) static void release##Type(CoincideDevice *device, Coincide##Type *it) { free(it); }

RELEASE(Buffer) RELEASE(Pinned) RELEASE(Queue) RELEASE(Event) RELEASE(Module) RELEASE(Kernel)

static CoincideResult list_devices(void *context, CoincideReply *reply)
{
    if (context) {
        reply->error(reply, &(CoincideError){sizeof(CoincideError), context, "plug one in"});
        return COINCIDE_STATUS_UNAVAILABLE;
    }
    for (int index = 0; index < 2; index++) {
        LaterInfo device = {{
            .struct_size = is_later() ? sizeof device : sizeof device.info,
            .name = index ? "second card" : "first card",
            .driver = "tiny 1.0",
            .kind = COINCIDE_DEVICE_KIND_GPU,
            .compute_units = 1,
            .capabilities = COINCIDE_CAPABILITY_DENORMALS | COINCIDE_CAPABILITY_EXACT_DIVISION,
            .languages = (const uint32_t[]){COINCIDE_LANGUAGE_OPENCL},
            .language_count = 1,
            .max_group_size = {64, 1, 1},
            .max_groups = {64, 1, 1},
            .max_allocation = 1 << 24,
            .alignment = 8,
        }};
        if (exported.plugin.minor == 0)
            device.info.struct_size = offsetof(CoincideDeviceInfo, pci_address);
        memset(device.later, 0xab, sizeof device.later);
        reply->device(reply, &device.info);
    }
    return COINCIDE_STATUS_OK;
}

static CoincideResult open_device(void *context, size_t index, CoincideDevice **device,
                                  CoincideReply *reply)
{
    GIVE(device, 1);
}

static void close_device(CoincideDevice *device) { free(device); }

CALL(allocate, size_t bytes, CoincideBuffer **buffer) { GIVE(buffer, bytes); }
CALL(allocate_pinned, size_t bytes, CoincidePinned **pinned, void **memory) { GIVE(pinned = *memory, bytes); }
CALL(create_queue, CoincideQueue **queue) { GIVE(queue, 1); }
CALL(record, CoincideQueue *queue, CoincideEvent **event) { GIVE(event, 1); }
CALL(queue_wait, CoincideQueue *queue, CoincideEvent *event) { return 0; }
CALL(event_wait, CoincideEvent *event) { return 0; }
CALL(event_has_fired, CoincideEvent *event, uint32_t *has_fired) { return *has_fired = 1, 0; }
CALL(event_since, CoincideEvent *event, CoincideEvent *earlier, uint64_t *time) { return *time = 1, 0; }

CALL(upload, CoincideQueue *queue, const void *host, size_t offset, const CoincideView *to, CoincideEvent **done)
{
    memcpy(bytes_of(to), (const char *)host + offset, to->size);
    GIVE(done, 1);
}

CALL(download, CoincideQueue *queue, const CoincideView *from, void *host, size_t offset, CoincideEvent **done)
{
    memcpy((char *)host + offset, bytes_of(from), from->size);
    GIVE(done, 1);
}

CALL(copy, CoincideQueue *queue, const CoincideView *from, const CoincideView *to)
{
    memcpy(bytes_of(to), bytes_of(from), to->size);
    return 0;
}

CALL(fill, CoincideQueue *queue, const CoincideView *view, uint8_t byte)
{
    memset(bytes_of(view), byte, view->size);
    return 0;
}

CALL(compile, const CoincideSource *source, CoincideModule **module)
{
    if (strstr(source->text, "void triple("))
        GIVE(module, 1);
    reply->error(reply, &(CoincideError){sizeof(CoincideError), source->hash});
    return COINCIDE_STATUS_UNSUPPORTED;
}

CALL(kernel, CoincideModule *module, const char *name, CoincideKernel **kernel)
{
    const CoincideParameter words = {sizeof words, COINCIDE_PARAMETER_KIND_BUFFER};
    reply->kernel(reply, &(CoincideKernelInfo){sizeof(CoincideKernelInfo), &words, 1, 64});
    GIVE(kernel, 1);
}

CALL(launch, CoincideQueue *queue, const CoincideLaunch *launch)
{
    uint32_t *words = (uint32_t *)bytes_of(launch->arguments[0]->view);
    for (uint32_t id = 0; id < launch->groups[0] * launch->group_size[0]; id++)
        words[id] *= 3;
    return 0;
}

const CoincidePlugin *coincide_plugin_entry(void)
{
    exported.plugin = (CoincidePlugin){
        sizeof(CoincidePlugin), COINCIDE_PLUGIN_MAJOR, COINCIDE_PLUGIN_MINOR, NULL, list_devices,
        open_device, close_device, allocate, releaseBuffer, allocate_pinned, releasePinned,
        create_queue, releaseQueue, upload, download, copy, fill, record, queue_wait, event_wait,
        event_has_fired, event_since, releaseEvent, compile, releaseModule, kernel, releaseKernel,
        launch};
    CoincidePlugin *plugin = &exported.plugin;
    EDIT;
    return plugin;
}
