// A stand-in for libnvidia-ml.so.1, with four GPUs that each have a quirk.

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND = 6, NO_DRIVER = 9 };
typedef enum { HOPPER = 1, OLD, RESTRICTED, SLOW } Gpu;

typedef struct {
    unsigned version, count;
    double *earlier, *later;
    struct {
        unsigned id, status;
        double value;
        char *names[3];
    } metrics[];
} Request;

int nvmlInit_v2(void) { return getenv("NO_DRIVER") ? NO_DRIVER : SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, uintptr_t *gpu)
{
    const char *ids[] = {"00000001:cb:1e.0", "00000000:02:00.0", "00000000:03:00.0", "00000000:04:00.0"};
    for (*gpu = HOPPER; *gpu <= SLOW; ++*gpu)
        if (!strcasecmp(id, ids[*gpu - HOPPER]))
            return SUCCESS;
    return NOT_FOUND;
}

int nvmlDeviceGetUtilizationRates(uintptr_t gpu, unsigned rates[2])
{
    if (gpu == SLOW)
        usleep(5000);
    return rates[0] = 87, rates[1] = 12, SUCCESS;
}

int nvmlDeviceGetPowerUsage(uintptr_t gpu, unsigned *milliwatts)
{
    return gpu == OLD ? NOT_SUPPORTED : (*milliwatts = 312500, SUCCESS);
}

int nvmlDeviceGetClockInfo(uintptr_t gpu, unsigned clock, unsigned *megahertz)
{
    return *megahertz = (unsigned[]){1, 1980, 2619, 1}[clock], SUCCESS;
}

// After the version come the total, reserved, free and used bytes.
int nvmlDeviceGetMemoryInfo_v2(uintptr_t gpu, uint64_t memory[5]) { return memory[4] = 3 << 19, SUCCESS; }
int nvmlDeviceGetTemperature(uintptr_t gpu, unsigned sensor, unsigned *degrees) { return *degrees = 61, SUCCESS; }
int nvmlGpmQueryDeviceSupport(uintptr_t gpu, unsigned support[2]) { return support[1] = gpu != OLD, SUCCESS; }

// A sample is the time at which it was taken.
int nvmlGpmSampleAlloc(double **sample) { return *sample = malloc(sizeof **sample), SUCCESS; }
int nvmlGpmSampleFree(double *sample) { return free(sample), SUCCESS; }

int nvmlGpmSampleGet(uintptr_t gpu, double *sample)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *sample = now.tv_sec + now.tv_nsec * 1e-9;
    return gpu == RESTRICTED ? NO_PERMISSION : SUCCESS;
}

// Each metric's value is its id, except that the FP64 pipe is missing and the integer one is NaN.
int nvmlGpmMetricsGet(Request *request)
{
    if (request->version != 1 || *request->later - *request->earlier <= 0.1)
        return INVALID_ARGUMENT;
    for (unsigned index = 0; index < request->count; index++) {
        const unsigned id = request->metrics[index].id;
        request->metrics[index].status = id == 11 ? NOT_SUPPORTED : SUCCESS;
        request->metrics[index].value = id == 4 ? NAN : id;
    }
    return SUCCESS;
}
