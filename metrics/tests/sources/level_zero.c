// A Level Zero driver that has only metrics, for the real loader. A call out of order aborts, and so
// does an object that is still there at the end.
//
// Its devices are at 0000:0N:00.0 for each N below. Report R, from 1, is due R periods after the
// streamer was opened. Its clock starts just before the 32 bits that a report keeps wrap round.
//
// COMPOSITE has two tiles as sub-devices, each with its own clock. FLAT and FLAT_TWIN are two tiles
// that appear as devices at one address. A second tile adds 1000 to its metric `Threads`. Only
// OVERFLOWING lacks the extension that calculates several sets of values.

#include <assert.h>
#include <level_zero/ze_ddi.h>
#include <level_zero/zet_ddi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WITHOUT_METRICS = 1, WORKING, OVERFLOWING, RESTRICTED, COMPOSITE, FLAT, FLAT_TWIN, DEVICES = FLAT_TWIN };
enum { FIRST_TILE = DEVICES + 1, SECOND_TILE };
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

// A streamer's handle is that of its device.
static struct {
    enum { IDLE, ACTIVE, STREAMING } state;
    uintptr_t group;
    uint64_t opened_ns, period_ns, reports_read;
} streams[DEVICES + 1];
static uint64_t start_ns, contexts, active;

// The raw data are these, and for COMPOSITE one more that stands for a heading.
typedef struct {
    uint64_t device, number;
} report_t;

#define ID(handle) ((uintptr_t)(handle))
#define STEP(device, from, to) (assert(streams[ID(device)].state == from), streams[ID(device)].state = to, ZE_RESULT_SUCCESS)
#define LIST(count, handles, all) list(count, (void **)(handles), 1, all)

__attribute__((destructor)) static void nothing_is_left(void) { assert(!contexts && !active); }

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static uint64_t ticks_at(uintptr_t device, uint64_t ns)
{
    return (3ull << 32) + (ns - start_ns) / TICK_NS - 300000 + (device == SECOND_TILE) * TICKS_PER_SECOND;
}

static uint32_t metrics_in(uintptr_t group) { return group == UNSTAMPED ? 1 : 6; }

static ze_result_t list(uint32_t *count, void **handles, uintptr_t first, uint32_t all)
{
    assert(start_ns);
    *count = *count && *count < all ? *count : all;
    for (uintptr_t index = 0; handles && index < *count; index++)
        handles[index] = (void *)(first + index);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t init(ze_init_flags_t flags)
{
    assert(getenv("ZET_ENABLE_METRICS"));
    if (!start_ns)
        start_ns = now_ns();
    return ZE_RESULT_SUCCESS;
}

static ze_result_t drivers(uint32_t *count, ze_driver_handle_t *all) { return LIST(count, all, 1); }

static ze_result_t devices(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *all)
{
    return LIST(count, all, DEVICES);
}

static ze_result_t sub_devices(ze_device_handle_t device, uint32_t *count, ze_device_handle_t *all)
{
    return list(count, (void **)all, FIRST_TILE, ID(device) == COMPOSITE ? 2 : 0);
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
    *out = (ze_pci_ext_properties_t){out->stype, .address.bus = ID(device) == FLAT_TWIN ? FLAT : ID(device)};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t timestamps(ze_device_handle_t device, uint64_t *host, uint64_t *ticks)
{
    return *host = 1, *ticks = ticks_at(ID(device), now_ns()), ZE_RESULT_SUCCESS;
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
    return *out = (void *)1, contexts++, ZE_RESULT_SUCCESS;
}

static ze_result_t activate(zet_context_handle_t context, zet_device_handle_t device, uint32_t count,
                            zet_metric_group_handle_t *wanted)
{
    if (!count)
        return active--, STEP(device, ACTIVE, IDLE);
    assert(count == 1 && active < contexts);
    streams[ID(device)].group = ID(wanted[0]);
    return active++, STEP(device, IDLE, ACTIVE);
}

static ze_result_t open_streamer(zet_context_handle_t context, zet_device_handle_t device,
                                 zet_metric_group_handle_t group, zet_metric_streamer_desc_t *desc,
                                 ze_event_handle_t event, zet_metric_streamer_handle_t *out)
{
    assert(desc->stype == ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC && desc->notifyEveryNReports);
    assert(ID(group) == streams[ID(device)].group && ID(group) != QUERIED);
    if (ID(device) == RESTRICTED)
        return ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    // As hardware does, it picks a period of its own.
    streams[ID(device)].period_ns = desc->samplingPeriod *= 2;
    streams[ID(device)].opened_ns = now_ns(), streams[ID(device)].reports_read = 0;
    return *out = (void *)device, STEP(device, ACTIVE, STREAMING);
}

static ze_result_t read_data(zet_metric_streamer_handle_t streamer, uint32_t most, size_t *size, uint8_t *raw)
{
    const uintptr_t device = ID(streamer);
    assert(streams[device].state == STREAMING);
    uint64_t *const read = &streams[device].reports_read;
    const uint64_t due = (now_ns() - streams[device].opened_ns) / streams[device].period_ns;
    size_t used = device == COMPOSITE ? sizeof(report_t) : 0;
    if (!*size)
        return *size = used + (due - *read) * sizeof(report_t), ZE_RESULT_SUCCESS;
    memcpy(raw, &(report_t){device, 0}, used);
    const int has_overflowed = device == OVERFLOWING && due - *read > ROOM;
    if (has_overflowed)
        *read = due - ROOM;
    for (; *read < due && used + sizeof(report_t) <= *size; used += sizeof(report_t))
        memcpy(raw + used, &(report_t){device, ++*read}, sizeof(report_t));
    *size = used;
    return has_overflowed ? ZE_RESULT_WARNING_DROPPED_DATA : ZE_RESULT_SUCCESS;
}

static report_t report_at(const uint8_t *raw, size_t index)
{
    report_t report;
    return memcpy(&report, raw + index * sizeof report, sizeof report), report;
}

// Writes the values of one tile, and returns their count.
static uint32_t write_values(uintptr_t group, uintptr_t tile, size_t size, const uint8_t *raw, zet_typed_value_t *out)
{
    const uint32_t width = metrics_in(group), all = size / sizeof(report_t) * width;
    for (uint32_t index = 0; index < all; index++, out++) {
        const report_t report = report_at(raw, index / width);
        assert(group == streams[report.device].group);
        const uint64_t number = report.number;
        const uint64_t made_ns = streams[report.device].opened_ns + number * streams[report.device].period_ns;
        *out = (zet_typed_value_t){METRICS[index % width].result, {.ui64 = ~0ull}};
        switch (index % width) {
        case 0: out->value.ui32 = number + 1000 * (tile == SECOND_TILE || tile == FLAT_TWIN); break;
        case 1: out->value.ui64 = (uint32_t)ticks_at(tile, made_ns) * (uint64_t)TICK_NS; break;
        case 2: out->value.ui64 = number << 40; break;
        case 3: out->value.fp32 = number + 0.5f; break;
        case 4: out->value.fp64 = number + 0.1; break;
        case 5: out->value.b8 = number % 2; break;
        }
    }
    return all;
}

static ze_result_t calculate(zet_metric_group_handle_t group, zet_metric_group_calculation_type_t type,
                             size_t size, const uint8_t *raw, uint32_t *count, zet_typed_value_t *out)
{
    assert(type == ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES && size);
    const uintptr_t device = report_at(raw, 0).device;
    if (device == COMPOSITE)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    const uint32_t width = metrics_in(ID(group)), all = size / sizeof(report_t) * width;
    // The first answer is only an upper bound.
    if (!*count)
        return *count = all + width, ZE_RESULT_SUCCESS;
    assert(*count >= all);
    return *count = write_values(ID(group), device, size, raw, out), ZE_RESULT_SUCCESS;
}

static ze_result_t calculate_sets(zet_metric_group_handle_t group, zet_metric_group_calculation_type_t type,
                                  size_t size, const uint8_t *raw, uint32_t *sets, uint32_t *total,
                                  uint32_t *counts, zet_typed_value_t *out)
{
    const uintptr_t device = report_at(raw, 0).device;
    const int only_counts = !*sets || !*total;
    if (device == OVERFLOWING)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (device != COMPOSITE) {
        const ze_result_t result = calculate(group, type, size, raw, total, out);
        if (!only_counts)
            counts[0] = *total;
        return *sets = 1, result;
    }
    raw += sizeof(report_t), size -= sizeof(report_t);
    if (!size)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    const uint32_t all = 2 * size / sizeof(report_t) * metrics_in(ID(group));
    if (only_counts)
        return *sets = 2, *total = all + 1, ZE_RESULT_SUCCESS;
    assert(*sets == 2 && *total >= all);
    counts[0] = write_values(ID(group), FIRST_TILE, size, raw, out);
    counts[1] = write_values(ID(group), SECOND_TILE, size, raw, out + counts[0]);
    return *total = all, ZE_RESULT_SUCCESS;
}

static ze_result_t close_streamer(zet_metric_streamer_handle_t streamer) { return STEP(streamer, STREAMING, ACTIVE); }
static ze_result_t destroy(ze_context_handle_t context) { return assert(active < contexts), contexts--, ZE_RESULT_SUCCESS; }

// The loader's other tables are left empty, by functions that the test writes.
#define TABLE(function, type, ...)                              \
    ze_result_t function(ze_api_version_t version, type *table) \
    {                                                           \
        return *table = (type){__VA_ARGS__}, ZE_RESULT_SUCCESS; \
    }

TABLE(zeGetGlobalProcAddrTable, ze_global_dditable_t, .pfnInit = init)
TABLE(zeGetDriverProcAddrTable, ze_driver_dditable_t, .pfnGet = drivers)
TABLE(zeGetDeviceProcAddrTable, ze_device_dditable_t, .pfnGet = devices, .pfnGetProperties = device_properties,
      .pfnGetSubDevices = sub_devices, .pfnPciGetPropertiesExt = pci_properties, .pfnGetGlobalTimestamps = timestamps)
TABLE(zeGetContextProcAddrTable, ze_context_dditable_t, .pfnCreate = create, .pfnDestroy = destroy)
TABLE(zetGetContextProcAddrTable, zet_context_dditable_t, .pfnActivateMetricGroups = activate)
TABLE(zetGetMetricProcAddrTable, zet_metric_dditable_t, .pfnGet = metrics, .pfnGetProperties = metric_properties)
TABLE(zetGetMetricGroupProcAddrTable, zet_metric_group_dditable_t, .pfnGet = groups,
      .pfnGetProperties = group_properties, .pfnCalculateMetricValues = calculate)
TABLE(zetGetMetricGroupExpProcAddrTable, zet_metric_group_exp_dditable_t,
      .pfnCalculateMultipleMetricValuesExp = calculate_sets)
TABLE(zetGetMetricStreamerProcAddrTable, zet_metric_streamer_dditable_t, .pfnOpen = open_streamer,
      .pfnReadData = read_data, .pfnClose = close_streamer)
