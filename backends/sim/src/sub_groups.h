// OpenCL's sub-group functions, at the width of whichever profile runs them. It follows opencl.h.

#define cl_khr_subgroups 1
#define cl_khr_subgroup_shuffle 1
#define cl_khr_subgroup_shuffle_relative 1

COINCIDE_BUILTIN uint coincide_group_size(void)
{
    return get_local_size(0) * get_local_size(1) * get_local_size(2);
}

COINCIDE_BUILTIN uint coincide_local_index(void)
{
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

COINCIDE_BUILTIN uint get_max_sub_group_size(void)
{
    uint width;
    __asm__("mov.u32 %0, %%coincide_sub_group_width;" : "=r"(width));
    return min(width, coincide_group_size());
}

COINCIDE_BUILTIN uint get_sub_group_id(void) { return coincide_local_index() / get_max_sub_group_size(); }
COINCIDE_BUILTIN uint get_sub_group_local_id(void) { return coincide_local_index() % get_max_sub_group_size(); }
COINCIDE_BUILTIN uint get_num_sub_groups(void) { return (coincide_group_size() - 1) / get_max_sub_group_size() + 1; }
COINCIDE_BUILTIN uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }

COINCIDE_BUILTIN uint get_sub_group_size(void)
{
    return min(get_max_sub_group_size(), coincide_group_size() - get_sub_group_id() * get_max_sub_group_size());
}

COINCIDE_BUILTIN void sub_group_barrier(cl_mem_fence_flags flags)
{
    __asm__ volatile("coincide.sub_group.uniform _, 0, 0, %0;" : : "r"(flags) : "memory");
}

// `bits` is the unsigned type of the same size.
#define COINCIDE_FETCH(type, bits, name, instruction)                                             \
    COINCIDE_BUILTIN type name(type value, uint source)                                           \
    {                                                                                             \
        ulong result, given = __builtin_astype(value, bits);                                      \
        __asm__ volatile(instruction " %0, %1, %2, 0;" : "=l"(result) : "l"(given), "r"(source)); \
        return __builtin_astype((bits)result, type);                                              \
    }

#define COINCIDE_SHUFFLE(type, name, step) \
    COINCIDE_BUILTIN type name(type value, uint by) { return sub_group_shuffle(value, get_sub_group_local_id() step by); }

#define COINCIDE_COLLECTIVES(type, name, combine, identity)                                       \
    COINCIDE_BUILTIN type sub_group_scan_inclusive_##name(type value)                             \
    {                                                                                             \
        const uint own = get_sub_group_local_id(), size = get_sub_group_size();                   \
        for (uint step = 1; step < size; step *= 2) {                                             \
            const type lower = coincide_fetch(value, own - min(own, step));                       \
            value = own >= step ? combine(lower, value) : value;                                  \
        }                                                                                         \
        return value;                                                                             \
    }                                                                                             \
    COINCIDE_BUILTIN type sub_group_scan_exclusive_##name(type value)                             \
    {                                                                                             \
        const uint own = get_sub_group_local_id();                                                \
        value = coincide_fetch(sub_group_scan_inclusive_##name(value), own - min(own, 1u));       \
        return own > 0 ? value : (type)(identity);                                                \
    }                                                                                             \
    COINCIDE_BUILTIN type sub_group_reduce_##name(type value)                                     \
    {                                                                                             \
        return sub_group_broadcast(sub_group_scan_inclusive_##name(value), get_sub_group_size() - 1); \
    }

#define COINCIDE_ADD(a, b) (a) + (b)
#define COINCIDE_SHUFFLES(type, bits)                                                             \
    COINCIDE_FETCH(type, bits, sub_group_shuffle, "coincide.sub_group")                           \
    COINCIDE_SHUFFLE(type, sub_group_shuffle_xor, ^)                                              \
    COINCIDE_SHUFFLE(type, sub_group_shuffle_up, -)                                               \
    COINCIDE_SHUFFLE(type, sub_group_shuffle_down, +)
#define COINCIDE_SUB_GROUP(type, bits, least, most)                                               \
    COINCIDE_SHUFFLES(type, bits)                                                                 \
    COINCIDE_FETCH(type, bits, sub_group_broadcast, "coincide.sub_group.broadcast")               \
    COINCIDE_FETCH(type, bits, coincide_fetch, "coincide.sub_group.uniform")                      \
    COINCIDE_COLLECTIVES(type, add, COINCIDE_ADD, 0)                                              \
    COINCIDE_COLLECTIVES(type, min, min, most)                                                    \
    COINCIDE_COLLECTIVES(type, max, max, least)

COINCIDE_SHUFFLES(char, uchar)
COINCIDE_SHUFFLES(uchar, uchar)
COINCIDE_SHUFFLES(short, ushort)
COINCIDE_SHUFFLES(ushort, ushort)
COINCIDE_SUB_GROUP(int, uint, INT_MIN, INT_MAX)
COINCIDE_SUB_GROUP(uint, uint, 0, UINT_MAX)
COINCIDE_SUB_GROUP(long, ulong, LONG_MIN, LONG_MAX)
COINCIDE_SUB_GROUP(ulong, ulong, 0, ULONG_MAX)
COINCIDE_SUB_GROUP(half, ushort, -INFINITY, INFINITY)
COINCIDE_SUB_GROUP(float, uint, -INFINITY, INFINITY)
#ifdef cl_khr_fp64
COINCIDE_SUB_GROUP(double, ulong, -INFINITY, INFINITY)
#endif

COINCIDE_BUILTIN int sub_group_all(int holds) { return sub_group_reduce_min(holds != 0); }
COINCIDE_BUILTIN int sub_group_any(int holds) { return sub_group_reduce_max(holds != 0); }
