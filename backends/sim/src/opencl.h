// What libclc lacks or gets wrong for this target. It goes before every OpenCL C source.

#define __OPENCL_VERSION__ 120
#define COINCIDE_BUILTIN static __attribute__((overloadable, always_inline, nodebug, unused))

COINCIDE_BUILTIN uint get_work_dim(void)
{
    uint dimensions;
    __asm__("mov.u32 %0, %%coincide_dimensions;" : "=r"(dimensions));
    return dimensions;
}

COINCIDE_BUILTIN size_t get_global_offset(uint axis)
{
    size_t x, y, z;
    __asm__("mov.u64 %0, %%coincide_global_offset.x;" : "=l"(x));
    __asm__("mov.u64 %0, %%coincide_global_offset.y;" : "=l"(y));
    __asm__("mov.u64 %0, %%coincide_global_offset.z;" : "=l"(z));
    return axis == 0 ? x : axis == 1 ? y : axis == 2 ? z : 0;
}

#define COINCIDE_PER_AXIS(name, special, beyond)                                              \
    COINCIDE_BUILTIN size_t name(uint axis)                                                   \
    {                                                                                         \
        return axis == 0 ? (uint)__nvvm_read_ptx_sreg_##special##_x()                         \
             : axis == 1 ? (uint)__nvvm_read_ptx_sreg_##special##_y()                         \
             : axis == 2 ? (uint)__nvvm_read_ptx_sreg_##special##_z() : beyond;               \
    }
COINCIDE_PER_AXIS(get_local_size, ntid, 1)
COINCIDE_PER_AXIS(get_num_groups, nctaid, 1)

COINCIDE_BUILTIN size_t get_global_size(uint axis)
{
    return get_num_groups(axis) * get_local_size(axis);
}

COINCIDE_BUILTIN size_t get_global_id(uint axis)
{
    return get_global_offset(axis) + get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}

// One definition hides all other overloads of its name, so each needs them all.
#define COINCIDE_WIDTHS(define, type) \
    define(type) define(type##2) define(type##3) define(type##4) define(type##8) define(type##16)

// libclc's is done in software, and flushes denormals.
#define COINCIDE_FMA(type) \
    COINCIDE_BUILTIN type fma(type a, type b, type c) { return __builtin_elementwise_fma(a, b, c); }
COINCIDE_WIDTHS(COINCIDE_FMA, float)
COINCIDE_WIDTHS(COINCIDE_FMA, double)

#define COINCIDE_CMPXCHG(space, type)                                                         \
    COINCIDE_BUILTIN type atom_cmpxchg(volatile space type *target, type expected, type value) \
    {                                                                                         \
        return __sync_val_compare_and_swap(target, expected, value);                          \
    }
#define COINCIDE_SPACES(define, type) define(__global, type) define(__local, type)
COINCIDE_SPACES(COINCIDE_CMPXCHG, int)
COINCIDE_SPACES(COINCIDE_CMPXCHG, uint)
COINCIDE_SPACES(COINCIDE_CMPXCHG, long)
COINCIDE_SPACES(COINCIDE_CMPXCHG, ulong)

// These have no code for this target, and may be as exact as they like.
#define native_cos cos
#define native_exp exp
#define native_exp2 exp2
#define native_exp10 exp10
#define native_log log
#define native_log2 log2
#define native_log10 log10
#define native_powr powr
#define native_sin sin
#define native_tan tan
