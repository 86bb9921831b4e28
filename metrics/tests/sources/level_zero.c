// A Level Zero driver that has only metrics, for the real loader. A call out of order aborts, and so
// does an object that is still there at the end.
//
// Its devices are at 0000:0N:00.0 for each N below. Report R, from 1, is due R periods after the
// streamer was opened. Its clock starts just before the 32 bits that a report keeps wrap round.

#include <assert.h>
#include <level_zero/ze_ddi.h>
#include <level_zero/zet_ddi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WITHOUT_METRICS = 1, WORKING, OVERFLOWING, RESTRICTED, DEVICES = RESTRICTED };
enum { QUERIED = 1, BASIC, UNSTAMPED, GROUPS = UNSTAMPED };
enum { TICKS_PER_SECOND = 12500000, TICK_NS = 80, ROOM = 3 };

static const struct {
    const char *name, *unit;
    zet_metric_type_t type;
    zet_value_type_t result;
} METRICS[] = {
    {"Threads", "threads", ZET_METRIC_TYPE_EVENT, ZET_VALUE_TYPE_UINT32},
    {"QueryBeginTime", "ns", ZET_METRIC_TYPE_TIMESTAMP, ZET_VALUE_TYPE_UINT64},
    {"Read", "bytes", ZET_METRIC_TYPE_THROUGHPUT, ZET_VALUE_TYPE_UINT64},
    {"Active", "percent", ZET_METRIC_TYPE_DURATION, ZET_VALUE_TYPE_FLOAT32},
    {"Frequency", "MHz", ZET_METRIC_TYPE_EVENT, ZET_VALUE_TYPE_FLOAT64},
    {"Throttled", "", ZET_METRIC_TYPE_FLAG, ZET_VALUE_TYPE_BOOL8},
};

static enum { UNINITIALISED, IDLE, HAS_CONTEXT, ACTIVE, STREAMING } state;
static uintptr_t active_device, active_group;
static uint64_t start_ns, opened_ns, period_ns, reports_read;

#define ID(handle) ((uintptr_t)(handle))
#define STEP(from, to) (assert(state == from), state = to, ZE_RESULT_SUCCESS)
#define LIST(count, handles, all) list(count, (void **)(handles), all)

__attribute__((destructor)) static void nothing_is_left(void) { assert(state <= IDLE); }

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static uint64_t ticks_at(uint64_t ns) { return (3ull << 32) + (ns - start_ns) / TICK_NS - 300000; }
static uint32_t metrics_in(uintptr_t group) { return group == UNSTAMPED ? 1 : 6; }

static ze_result_t list(uint32_t *count, void **handles, uint32_t all)
{
    assert(state != UNINITIALISED);
    *count = *count && *count < all ? *count : all;
    for (uintptr_t index = 0; handles && index < *count; index++)
        handles[index] = (void *)(index + 1);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t init(ze_init_flags_t flags)
{
    assert(getenv("ZET_ENABLE_METRICS"));
    if (state == UNINITIALISED)
        state = IDLE, start_ns = now_ns();
    return ZE_RESULT_SUCCESS;
}

static ze_result_t drivers(uint32_t *count, ze_driver_handle_t *all) { return LIST(count, all, 1); }

static ze_result_t devices(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *all)
{
    return LIST(count, all, DEVICES);
}

static ze_result_t groups(zet_device_handle_t device, uint32_t *count, zet_metric_group_handle_t *all)
{
    return ID(device) == WITHOUT_METRICS ? ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE : LIST(count, all, GROUPS);
}

static ze_result_t metrics(zet_metric_group_handle_t group, uint32_t *count, zet_metric_handle_t *all)
{
    return LIST(count, all, metrics_in(ID(group)));
}

static ze_result_t device_properties(ze_device_handle_t device, ze_device_properties_t *out)
{
    const int in_hertz = out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    *out = (ze_device_properties_t){out->stype, .timerResolution = in_hertz ? TICKS_PER_SECOND : TICK_NS,
                                    .timestampValidBits = 36};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t pci_properties(ze_device_handle_t device, ze_pci_ext_properties_t *out)
{
    assert(out->stype == ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES && !out->pNext);
    *out = (ze_pci_ext_properties_t){out->stype, .address.bus = ID(device)};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t timestamps(ze_device_handle_t device, uint64_t *host, uint64_t *ticks)
{
    return *host = 1, *ticks = ticks_at(now_ns()), ZE_RESULT_SUCCESS;
}

static ze_result_t group_properties(zet_metric_group_handle_t group, zet_metric_group_properties_t *out)
{
    assert(out->stype == ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES && !out->pNext);
    strcpy(out->name, ID(group) == UNSTAMPED ? "Unstamped" : "ComputeBasic");
    strcpy(out->description, "Some counters");
    out->samplingType = ID(group) == QUERIED ? ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED
                                             : ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED;
    out->metricCount = metrics_in(ID(group));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t metric_properties(zet_metric_handle_t metric, zet_metric_properties_t *out)
{
    assert(out->stype == ZET_STRUCTURE_TYPE_METRIC_PROPERTIES && !out->pNext);
    strcpy(out->name, METRICS[ID(metric) - 1].name);
    strcpy(out->resultUnits, METRICS[ID(metric) - 1].unit);
    out->metricType = METRICS[ID(metric) - 1].type;
    out->resultType = METRICS[ID(metric) - 1].result;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create(ze_driver_handle_t driver, const ze_context_desc_t *desc, ze_context_handle_t *out)
{
    assert(desc->stype == ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    return *out = (void *)1, STEP(IDLE, HAS_CONTEXT);
}

static ze_result_t activate(zet_context_handle_t context, zet_device_handle_t device, uint32_t count,
                            zet_metric_group_handle_t *wanted)
{
    if (!count)
        return assert(ID(device) == active_device), STEP(ACTIVE, HAS_CONTEXT);
    active_device = ID(device), active_group = ID(wanted[0]);
    return assert(count == 1), STEP(HAS_CONTEXT, ACTIVE);
}

static ze_result_t open_streamer(zet_context_handle_t context, zet_device_handle_t device,
                                 zet_metric_group_handle_t group, zet_metric_streamer_desc_t *desc,
                                 ze_event_handle_t event, zet_metric_streamer_handle_t *out)
{
    assert(desc->stype == ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC && desc->notifyEveryNReports);
    assert(ID(device) == active_device && ID(group) == active_group && active_group != QUERIED);
    if (active_device == RESTRICTED)
        return ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    // As hardware does, it picks a period of its own.
    period_ns = desc->samplingPeriod *= 2;
    opened_ns = now_ns(), reports_read = 0;
    return *out = (void *)1, STEP(ACTIVE, STREAMING);
}

// A raw report is its number.
static ze_result_t read_data(zet_metric_streamer_handle_t streamer, uint32_t most, size_t *size, uint8_t *raw)
{
    assert(state == STREAMING);
    const uint64_t due = (now_ns() - opened_ns) / period_ns;
    if (!*size)
        return *size = (due - reports_read) * sizeof due, ZE_RESULT_SUCCESS;
    const int has_overflowed = active_device == OVERFLOWING && due - reports_read > ROOM;
    if (has_overflowed)
        reports_read = due - ROOM;
    size_t used = 0;
    for (; reports_read < due && used + sizeof due <= *size; used += sizeof due)
        reports_read++, memcpy(raw + used, &reports_read, sizeof due);
    *size = used;
    return has_overflowed ? ZE_RESULT_WARNING_DROPPED_DATA : ZE_RESULT_SUCCESS;
}

static ze_result_t calculate(zet_metric_group_handle_t group, zet_metric_group_calculation_type_t type,
                             size_t size, const uint8_t *raw, uint32_t *count, zet_typed_value_t *out)
{
    assert(ID(group) == active_group && type == ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES && size);
    const uint32_t width = metrics_in(active_group), all = size / sizeof(uint64_t) * width;
    // The first answer is only an upper bound.
    if (!*count)
        return *count = all + width, ZE_RESULT_SUCCESS;
    assert(*count >= all);
    for (*count = 0; *count < all; ++*count, out++) {
        uint64_t report;
        memcpy(&report, raw + *count / width * sizeof report, sizeof report);
        *out = (zet_typed_value_t){METRICS[*count % width].result, {.ui64 = ~0ull}};
        switch (*count % width) {
        case 0: out->value.ui32 = report; break;
        case 1: out->value.ui64 = (uint32_t)ticks_at(opened_ns + report * period_ns) * (uint64_t)TICK_NS; break;
        case 2: out->value.ui64 = report << 40; break;
        case 3: out->value.fp32 = report + 0.5f; break;
        case 4: out->value.fp64 = report + 0.1; break;
        case 5: out->value.b8 = report % 2; break;
        }
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t close_streamer(zet_metric_streamer_handle_t streamer) { return STEP(STREAMING, ACTIVE); }
static ze_result_t destroy(ze_context_handle_t context) { return STEP(HAS_CONTEXT, IDLE); }

// The loader's other tables are left empty, by functions that the test writes.
#define TABLE(function, type, ...)                              \
    ze_result_t function(ze_api_version_t version, type *table) \
    {                                                           \
        return *table = (type){__VA_ARGS__}, ZE_RESULT_SUCCESS; \
    }

TABLE(zeGetGlobalProcAddrTable, ze_global_dditable_t, .pfnInit = init)
TABLE(zeGetDriverProcAddrTable, ze_driver_dditable_t, .pfnGet = drivers)
TABLE(zeGetDeviceProcAddrTable, ze_device_dditable_t, .pfnGet = devices, .pfnGetProperties = device_properties,
      .pfnPciGetPropertiesExt = pci_properties, .pfnGetGlobalTimestamps = timestamps)
TABLE(zeGetContextProcAddrTable, ze_context_dditable_t, .pfnCreate = create, .pfnDestroy = destroy)
TABLE(zetGetContextProcAddrTable, zet_context_dditable_t, .pfnActivateMetricGroups = activate)
TABLE(zetGetMetricProcAddrTable, zet_metric_dditable_t, .pfnGet = metrics, .pfnGetProperties = metric_properties)
TABLE(zetGetMetricGroupProcAddrTable, zet_metric_group_dditable_t, .pfnGet = groups,
      .pfnGetProperties = group_properties, .pfnCalculateMetricValues = calculate)
TABLE(zetGetMetricStreamerProcAddrTable, zet_metric_streamer_dditable_t, .pfnOpen = open_streamer,
      .pfnReadData = read_data, .pfnClose = close_streamer)
