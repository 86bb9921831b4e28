// Listing and opening devices.

#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64, MOST_DIMENSIONS = 16, TEXT = 1024 };

// A query that fails leaves its variable zero, which coincide refuses where it matters.
#define ASK(id, query, variable) clGetDeviceInfo(id, query, sizeof variable, &variable, NULL)

static bool is_recent(cl_device_id id)
{
    char version[TEXT] = "";
    int major = 0, minor = 0;
    ASK(id, CL_DEVICE_VERSION, version);
    sscanf(version, "OpenCL %d.%d", &major, &minor);
    return major > 1 || (major == 1 && minor >= 2);
}

static size_t all_devices(cl_device_id ids[MOST_DEVICES])
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    size_t count = 0;
    for (cl_uint platform = 0; platform < platform_count && platform < MOST_PLATFORMS; platform++) {
        cl_device_id own[MOST_DEVICES];
        cl_uint own_count = 0;
        // A platform without devices reports an error, and must not hide the others.
        if (clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, MOST_DEVICES, own, &own_count))
            continue;
        for (cl_uint index = 0; index < own_count && index < MOST_DEVICES; index++)
            if (count < MOST_DEVICES && is_recent(own[index]))
                ids[count++] = own[index];
    }
    return count;
}

static cl_context create_context(cl_device_id id, cl_int *error)
{
    cl_platform_id platform = NULL;
    ASK(id, CL_DEVICE_PLATFORM, platform);
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)platform, 0};
    return clCreateContext(properties, 1, &id, NULL, NULL, error);
}

// A build with the flag must fail where it cannot be kept. So a driver that accepts it promises
// it, even if it does not list it, as Intel's for CPUs does not.
static bool accepts_exact_division(cl_device_id id)
{
    const char *source = "__kernel void divide(__global float *x) { x[0] /= x[1]; }";
    cl_context context = create_context(id, NULL);
    if (!context)
        return false;
    cl_program probe = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    const bool accepts = probe && !clBuildProgram(probe, 1, &id, EXACT_DIVISION, NULL, NULL);
    if (probe)
        clReleaseProgram(probe);
    clReleaseContext(context);
    return accepts;
}

static uint64_t capabilities(cl_device_id id)
{
    cl_device_fp_config floats = 0, doubles = 0;
    ASK(id, CL_DEVICE_SINGLE_FP_CONFIG, floats);
    ASK(id, CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
    const bool is_exact =
        (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) || accepts_exact_division(id);
    return (floats & CL_FP_DENORM ? COINCIDE_CAPABILITY_DENORMALS : 0) |
           (is_exact ? COINCIDE_CAPABILITY_EXACT_DIVISION : 0) |
           (doubles ? COINCIDE_CAPABILITY_F64 : 0);
}

static size_t alignment(cl_device_id id)
{
    cl_uint bits = 0;
    ASK(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, bits);
    return bits < 64 ? 8 : bits / 8;
}

// The platform's name and the driver's version.
static void name_driver(cl_device_id id, char driver[2 * TEXT])
{
    cl_platform_id platform = NULL;
    char name[TEXT] = "", version[TEXT] = "";
    ASK(id, CL_DEVICE_PLATFORM, platform);
    ASK(id, CL_DRIVER_VERSION, version);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL);
    const bool is_pocl = strcmp(name, "Portable Computing Language") == 0;
    snprintf(driver, 2 * TEXT, "%s %s", is_pocl ? "pocl" : name, version);
}

static void describe(cl_device_id id, CoincideReply *reply)
{
    char name[TEXT] = "", driver[2 * TEXT];
    cl_device_type type = 0;
    cl_uint units = 0, address_bits = 0;
    cl_ulong local_memory = 0, max_allocation = 0;
    size_t sizes[MOST_DIMENSIONS] = {0};
    name_driver(id, driver);
    ASK(id, CL_DEVICE_NAME, name);
    ASK(id, CL_DEVICE_TYPE, type);
    ASK(id, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    ASK(id, CL_DEVICE_ADDRESS_BITS, address_bits);
    ASK(id, CL_DEVICE_LOCAL_MEM_SIZE, local_memory);
    ASK(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, max_allocation);
    ASK(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes);

    const CoincideDeviceInfo info = {
        .struct_size = sizeof info,
        .name = name,
        .driver = driver,
        .kind = type & CL_DEVICE_TYPE_CPU ? COINCIDE_DEVICE_KIND_CPU : COINCIDE_DEVICE_KIND_GPU,
        .compute_units = units,
        .capabilities = capabilities(id),
        .languages = (const uint32_t[]){COINCIDE_LANGUAGE_OPENCL},
        .language_count = 1,
        .max_group_size = {(uint32_t)sizes[0], (uint32_t)sizes[1], (uint32_t)sizes[2]},
        .max_groups = {UINT32_MAX, UINT32_MAX, UINT32_MAX},
        .local_memory = local_memory,
        .max_allocation = max_allocation,
        .alignment = alignment(id),
        // pocl counts a launch's groups in 32 bits.
        .max_total_groups = strncmp(driver, "pocl ", strlen("pocl ")) == 0 ? UINT32_MAX : 0,
        .max_global_size = address_bits == 32 ? UINT32_MAX : 0,
    };
    reply->device(reply, &info);
}

CoincideResult list_devices(void *context, CoincideReply *reply)
{
    (void)context;
    cl_device_id ids[MOST_DEVICES];
    const size_t count = all_devices(ids);
    for (size_t index = 0; index < count; index++)
        describe(ids[index], reply);
    if (count > 0)
        return COINCIDE_STATUS_OK;
    const CoincideError error = {
        .struct_size = sizeof error,
        .message = "no OpenCL driver offers a device of version 1.2 or later",
        .remedy = "install your device's driver, or pocl for the CPU",
    };
    reply->error(reply, &error);
    return COINCIDE_STATUS_UNAVAILABLE;
}

CoincideResult open_device(void *context, size_t index, CoincideDevice **opened,
                           CoincideReply *reply)
{
    (void)context;
    cl_device_id ids[MOST_DEVICES];
    if (index >= all_devices(ids))
        return fail(reply, COINCIDE_STATUS_FAILED, "the device has gone");
    CoincideDevice *device = calloc(1, sizeof *device);
    if (!device)
        return outcome(reply, CL_OUT_OF_HOST_MEMORY, "open a device");

    char driver[2 * TEXT];
    int pocl_major = 0;
    name_driver(ids[index], driver);
    device->id = ids[index];
    device->alignment = alignment(device->id);
    device->needs_turns = sscanf(driver, "pocl %d", &pocl_major) == 1 && pocl_major < 7;
    pthread_mutex_init(&device->lock, NULL);

    cl_int error;
    device->context = create_context(device->id, &error);
    if (!error)
        device->mapping_queue = clCreateCommandQueue(device->context, device->id, 0, &error);
    if (error)
        close_device(device);
    else
        *opened = device;
    return outcome(reply, error, "open a device");
}

void close_device(CoincideDevice *device)
{
    if (device->mapping_queue)
        clReleaseCommandQueue(device->mapping_queue);
    if (device->context)
        clReleaseContext(device->context);
    pthread_mutex_destroy(&device->lock);
    free(device);
}
