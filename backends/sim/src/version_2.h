// What OpenCL C 2.0 and 3.0 add to the built-in functions, above all atomics with an order and a scope. It follows
// the prelude.

COINCIDE_BUILTIN size_t get_enqueued_local_size(uint axis) { return get_local_size(axis); }
COINCIDE_BUILTIN size_t get_local_linear_id(void) { return coincide_local_index(); }

COINCIDE_BUILTIN size_t get_global_linear_id(void)
{
    const size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    return ((get_global_id(2) - get_global_offset(2)) * get_global_size(1) + y) * get_global_size(0) + x;
}

#define COINCIDE_CTZ(type) \
    COINCIDE_BUILTIN type ctz(type value) { return popcount((type)(~value & (type)(value - (type)1))); }
COINCIDE_INTEGERS(COINCIDE_WIDTHS, COINCIDE_CTZ)

COINCIDE_BUILTIN bool coincide_is_wide(memory_scope scope)
{
    return scope != memory_scope_work_item && scope != memory_scope_sub_group && scope != memory_scope_work_group;
}

COINCIDE_BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope)
{
    if (order == memory_order_relaxed) return;
    if (coincide_is_wide(scope) && (flags & CLK_GLOBAL_MEM_FENCE)) __asm__ volatile("fence.acq_rel.gpu;" : : : "memory");
    else if (order == memory_order_acquire) read_mem_fence(flags);
    else if (order == memory_order_release) write_mem_fence(flags);
    else mem_fence(flags);
}

COINCIDE_BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }

COINCIDE_BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    if (coincide_is_wide(scope)) atomic_work_item_fence(flags, memory_order_release, scope);
    barrier(flags);
    if (coincide_is_wide(scope)) atomic_work_item_fence(flags, memory_order_acquire, scope);
}

COINCIDE_BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    if (scope != memory_scope_sub_group) atomic_work_item_fence(flags, memory_order_release, scope);
    sub_group_barrier(flags);
    if (scope != memory_scope_sub_group) atomic_work_item_fence(flags, memory_order_acquire, scope);
}

// The simulator runs one access at a time, so sequential consistency asks for no more than acquiring and releasing.
#define COINCIDE_SCOPED(start, rest, ...)                                                         \
    if (coincide_is_wide(scope)) __asm__ volatile(start ".gpu" rest : __VA_ARGS__ : "memory");    \
    else __asm__ volatile(start ".cta" rest : __VA_ARGS__ : "memory");
#define COINCIDE_ORDERED(name, strongest, rest, ...)                                              \
    if (order == memory_order_relaxed) { COINCIDE_SCOPED(name ".relaxed", rest, __VA_ARGS__) }    \
    else { strongest(name, rest, __VA_ARGS__) }
#define COINCIDE_ACQUIRING(name, ...) COINCIDE_SCOPED(name ".acquire", __VA_ARGS__)
#define COINCIDE_RELEASING(name, ...) COINCIDE_SCOPED(name ".release", __VA_ARGS__)
#define COINCIDE_EITHER(name, ...)                                                                \
    if (order == memory_order_acquire) { COINCIDE_ACQUIRING(name, __VA_ARGS__) }                  \
    else if (order == memory_order_release) { COINCIDE_RELEASING(name, __VA_ARGS__) }             \
    else { COINCIDE_SCOPED(name ".acq_rel", __VA_ARGS__) }

// These work on the bits at a generic address. `in` is the constraint for a register of their size.
#define COINCIDE_UPDATE(bits, in, name, instruction)                                                              \
    COINCIDE_BUILTIN bits coincide_##name(ulong at, bits value, memory_order order, memory_scope scope)           \
    {                                                                                                             \
        bits old;                                                                                                 \
        COINCIDE_ORDERED("atom", COINCIDE_EITHER, instruction " %0, [%1], %2;", "=" in(old) : "l"(at), in(value)) \
        return old;                                                                                               \
    }
#define COINCIDE_ACCESSES(bits, in, size)                                                                         \
    COINCIDE_UPDATE(bits, in, exchange, ".exch.b" size)                                                           \
    COINCIDE_UPDATE(bits, in, add, ".add.u" size)                                                                 \
    COINCIDE_UPDATE(bits, in, and, ".and.b" size)                                                                 \
    COINCIDE_UPDATE(bits, in, or, ".or.b" size)                                                                   \
    COINCIDE_UPDATE(bits, in, xor, ".xor.b" size)                                                                 \
    COINCIDE_UPDATE(bits, in, umin, ".min.u" size)                                                                \
    COINCIDE_UPDATE(bits, in, umax, ".max.u" size)                                                                \
    COINCIDE_UPDATE(bits, in, smin, ".min.s" size)                                                                \
    COINCIDE_UPDATE(bits, in, smax, ".max.s" size)                                                                \
    COINCIDE_BUILTIN bits coincide_load(ulong at, bits old, memory_order order, memory_scope scope)               \
    {                                                                                                             \
        COINCIDE_ORDERED("ld", COINCIDE_ACQUIRING, ".b" size " %0, [%1];", "=" in(old) : "l"(at))                 \
        return old;                                                                                               \
    }                                                                                                             \
    COINCIDE_BUILTIN void coincide_store(ulong at, bits value, memory_order order, memory_scope scope)            \
    {                                                                                                             \
        COINCIDE_ORDERED("st", COINCIDE_RELEASING, ".b" size " [%0], %1;", : "l"(at), in(value))                  \
    }                                                                                                             \
    COINCIDE_BUILTIN bits coincide_swap(ulong at, bits expected, bits value, memory_order order, memory_scope scope) \
    {                                                                                                             \
        bits old;                                                                                                 \
        COINCIDE_ORDERED("atom", COINCIDE_EITHER, ".cas.b" size " %0, [%1], %2, %3;",                             \
                         "=" in(old) : "l"(at), in(expected), in(value))                                          \
        return old;                                                                                               \
    }
COINCIDE_ACCESSES(uint, "r", "32")
COINCIDE_ACCESSES(ulong, "l", "64")

#define COINCIDE_ADDRESS(space, instruction)                                                      \
    COINCIDE_BUILTIN ulong coincide_address(const volatile space void *pointer)                   \
    {                                                                                             \
        ulong at;                                                                                 \
        __asm__(instruction ".u64 %0, %1;" : "=l"(at) : "l"(pointer));                            \
        return at;                                                                                \
    }
#ifdef __opencl_c_generic_address_space
COINCIDE_ADDRESS(__generic, "mov")
#define COINCIDE_TARGETS(define, ...) define(__generic, __VA_ARGS__)
#define COINCIDE_EXPECTED(define, ...) define(__generic, __VA_ARGS__)
#else
COINCIDE_ADDRESS(__global, "cvta.global")
COINCIDE_ADDRESS(__local, "cvta.shared")
#define COINCIDE_TARGETS(define, ...) define(__global, __VA_ARGS__) define(__local, __VA_ARGS__)
#define COINCIDE_EXPECTED(define, ...) define(__private, __VA_ARGS__) define(__global, __VA_ARGS__) define(__local, __VA_ARGS__)
#endif

// Each function has three forms. What they leave out is the device's scope, and sequential consistency.
#define COINCIDE_LIST(...) __VA_ARGS__
#define COINCIDE_FORMS(result, name, parameters, arguments, body)                                              \
    COINCIDE_BUILTIN result name##_explicit(COINCIDE_LIST parameters, memory_order order, memory_scope scope)  \
    {                                                                                                          \
        return body;                                                                                           \
    }                                                                                                          \
    COINCIDE_BUILTIN result name##_explicit(COINCIDE_LIST parameters, memory_order order)                      \
    {                                                                                                          \
        return name##_explicit(COINCIDE_LIST arguments, order, memory_scope_device);                           \
    }                                                                                                          \
    COINCIDE_BUILTIN result name(COINCIDE_LIST parameters)                                                     \
    {                                                                                                          \
        return name##_explicit(COINCIDE_LIST arguments, memory_order_seq_cst);                                 \
    }
#define COINCIDE_CHANGE(space, type, bits, name, access, operand)                                              \
    COINCIDE_FORMS(type, name, (volatile space atomic_##type *target, type value), (target, value),            \
                   __builtin_astype(access(coincide_address(target), operand, order, scope), type))
#define COINCIDE_COMPARE(held, space, type, bits, name)                                                        \
    COINCIDE_BUILTIN bool name##_explicit(volatile space atomic_##type *target, held type *expected, type value, \
                                          memory_order order, memory_order on_failure, memory_scope scope)     \
    {                                                                                                          \
        const bits wanted = as_##bits(*expected);                                                              \
        const bits old = coincide_swap(coincide_address(target), wanted, as_##bits(value), order, scope);      \
        if (old != wanted) *expected = as_##type(old);                                                         \
        return old == wanted;                                                                                  \
    }                                                                                                          \
    COINCIDE_BUILTIN bool name##_explicit(volatile space atomic_##type *target, held type *expected, type value, \
                                          memory_order order, memory_order on_failure)                         \
    {                                                                                                          \
        return name##_explicit(target, expected, value, order, on_failure, memory_scope_device);               \
    }                                                                                                          \
    COINCIDE_BUILTIN bool name(volatile space atomic_##type *target, held type *expected, type value)          \
    {                                                                                                          \
        return name##_explicit(target, expected, value, memory_order_seq_cst, memory_order_seq_cst);           \
    }
#define COINCIDE_ATOMIC_NUMBER(space, type, bits)                                                              \
    COINCIDE_BUILTIN void atomic_init(volatile space atomic_##type *target, type value) { *(space type *)target = value; } \
    COINCIDE_FORMS(type, atomic_load, (volatile space atomic_##type *target), (target),                        \
                   as_##type(coincide_load(coincide_address(target), (bits)0, order, scope)))                  \
    COINCIDE_FORMS(void, atomic_store, (volatile space atomic_##type *target, type value), (target, value),    \
                   coincide_store(coincide_address(target), as_##bits(value), order, scope))                   \
    COINCIDE_CHANGE(space, type, bits, atomic_exchange, coincide_exchange, as_##bits(value))                   \
    COINCIDE_EXPECTED(COINCIDE_COMPARE, space, type, bits, atomic_compare_exchange_strong)                     \
    COINCIDE_EXPECTED(COINCIDE_COMPARE, space, type, bits, atomic_compare_exchange_weak)
#define COINCIDE_ATOMIC_INTEGER(space, type, bits, sign)                                                       \
    COINCIDE_ATOMIC_NUMBER(space, type, bits)                                                                  \
    COINCIDE_CHANGE(space, type, bits, atomic_fetch_add, coincide_add, (bits)value)                            \
    COINCIDE_CHANGE(space, type, bits, atomic_fetch_sub, coincide_add, -(bits)value)                           \
    COINCIDE_CHANGE(space, type, bits, atomic_fetch_and, coincide_and, (bits)value)                            \
    COINCIDE_CHANGE(space, type, bits, atomic_fetch_or, coincide_or, (bits)value)                              \
    COINCIDE_CHANGE(space, type, bits, atomic_fetch_xor, coincide_xor, (bits)value)                            \
    COINCIDE_CHANGE(space, type, bits, atomic_fetch_min, coincide_##sign##min, (bits)value)                    \
    COINCIDE_CHANGE(space, type, bits, atomic_fetch_max, coincide_##sign##max, (bits)value)
#define COINCIDE_ATOMIC_FLAG(space, flag)                                                                      \
    COINCIDE_FORMS(bool, atomic_flag_test_and_set, (volatile space flag *target), (target),                    \
                   coincide_exchange(coincide_address(target), 1u, order, scope) != 0)                         \
    COINCIDE_FORMS(void, atomic_flag_clear, (volatile space flag *target), (target),                           \
                   coincide_store(coincide_address(target), 0u, order, scope))

COINCIDE_TARGETS(COINCIDE_ATOMIC_INTEGER, int, uint, s)
COINCIDE_TARGETS(COINCIDE_ATOMIC_INTEGER, uint, uint, u)
COINCIDE_TARGETS(COINCIDE_ATOMIC_INTEGER, long, ulong, s)
COINCIDE_TARGETS(COINCIDE_ATOMIC_INTEGER, ulong, ulong, u)
COINCIDE_TARGETS(COINCIDE_ATOMIC_NUMBER, float, uint)
#ifdef cl_khr_fp64
COINCIDE_TARGETS(COINCIDE_ATOMIC_NUMBER, double, ulong)
#endif
COINCIDE_TARGETS(COINCIDE_ATOMIC_FLAG, atomic_flag)
