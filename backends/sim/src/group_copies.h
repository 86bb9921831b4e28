// OpenCL's copies between global and local memory, which tell the checks when they start and end. It follows
// sub_groups.h. The work-items move the bytes at once, and the wait is a barrier.

// Work-item `i` moves element `i - 1`. So if each has just used its own element, the race shows.
#define COINCIDE_MOVE(into, out_of, unit)                                                                \
    for (size_t i = (coincide_local_index() + size - 1) % size; i < count; i += size)                    \
        for (size_t part = 0; part < bytes / sizeof(unit); part++)                                       \
            ((into unit *)to)[i * to_stride * (bytes / sizeof(unit)) + part] =                           \
                ((const out_of unit *)from)[i * from_stride * (bytes / sizeof(unit)) + part];

// A new event is the address of the destination, which no other copy in flight may have.
#define COINCIDE_GROUP_COPY(into, out_of, space, is_to_global)                                           \
    COINCIDE_BUILTIN event_t coincide_copy(into void *to, const out_of void *from, size_t count,         \
                                           size_t bytes, size_t stride, event_t event)                   \
    {                                                                                                    \
        const size_t to_stride = is_to_global ? stride : 1, from_stride = is_to_global ? 1 : stride;     \
        const uint size = coincide_group_size();                                                         \
        __asm__("{ .reg .pred is_new; setp.eq.u64 is_new, %1, 0; selp.u64 %0, %2, %1, is_new; }"         \
                : "=l"(event) : "l"(event), "l"((size_t)to | (size_t)1 << 63));                          \
        __asm__ volatile("coincide.copy." space " %0, %1, %2, %3, %4, %5, %6;"                           \
                         : : "l"(to), "l"(from), "l"(count), "l"(bytes), "l"(to_stride),                 \
                             "l"(from_stride), "l"(event) : "memory");                                   \
        if (bytes == 1) {                                                                                \
            COINCIDE_MOVE(into, out_of, uchar)                                                           \
        } else if (bytes == 2) {                                                                         \
            COINCIDE_MOVE(into, out_of, ushort)                                                          \
        } else {                                                                                         \
            COINCIDE_MOVE(into, out_of, uint)                                                            \
        }                                                                                                \
        __asm__ volatile("coincide.copied;" : : : "memory");                                             \
        return event;                                                                                    \
    }
COINCIDE_GROUP_COPY(__local, __global, "shared", false)
COINCIDE_GROUP_COPY(__global, __local, "global", true)

COINCIDE_BUILTIN void wait_group_events(int count, event_t *events)
{
    for (int i = 0; i < count; i++)
        __asm__ volatile("coincide.wait %0;" : : "l"(events[i]) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

// These are macros because clang takes long to parse an overload for every type.
#define async_work_group_strided_copy(to, from, count, stride, event) \
    coincide_copy(to, from, count, sizeof(*(to)), stride, event)
#define async_work_group_copy(to, from, count, event) async_work_group_strided_copy(to, from, count, 1, event)

#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : disable
