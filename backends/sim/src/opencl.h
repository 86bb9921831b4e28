// What libclc lacks or gets wrong for this target. It goes before every OpenCL C source.

#if __OPENCL_C_VERSION__ > 120
#define __OPENCL_VERSION__ __OPENCL_C_VERSION__
#else
#define __OPENCL_VERSION__ 120
#endif

// Before OpenCL C 1.2, `static` is an extension. The end of group_copies.h turns both off again.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable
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

// libclc's drops the flags, which say what memory is ordered.
COINCIDE_BUILTIN void barrier(cl_mem_fence_flags flags)
{
    __asm__ volatile("coincide.barrier %0;" : : "r"(flags) : "memory");
}

// These order memory only within a group. libclc's drop the flags, and are all the same.
#define COINCIDE_FENCE(name, order)                                                               \
    COINCIDE_BUILTIN void name(cl_mem_fence_flags flags)                                          \
    {                                                                                             \
        if (flags & CLK_GLOBAL_MEM_FENCE)                                                         \
            __asm__ volatile("coincide.fence." order ".global;" : : : "memory");                  \
        if (flags & CLK_LOCAL_MEM_FENCE)                                                          \
            __asm__ volatile("coincide.fence." order ".shared;" : : : "memory");                  \
    }
COINCIDE_FENCE(mem_fence, "acq_rel")
COINCIDE_FENCE(read_mem_fence, "acquire")
COINCIDE_FENCE(write_mem_fence, "release")

// One definition hides all other overloads of its name, so each needs them all.
#define COINCIDE_WIDTHS(define, type) \
    define(type) define(type##2) define(type##3) define(type##4) define(type##8) define(type##16)

#ifdef cl_khr_fp64
#define COINCIDE_FLOATS(apply, define) apply(define, half) apply(define, float) apply(define, double)
#else
#define COINCIDE_FLOATS(apply, define) apply(define, half) apply(define, float)
#endif

// libclc's is done in software, and flushes denormals.
#define COINCIDE_FMA(type) \
    COINCIDE_BUILTIN type fma(type a, type b, type c) { return __builtin_elementwise_fma(a, b, c); }
COINCIDE_FLOATS(COINCIDE_WIDTHS, COINCIDE_FMA)

#define COINCIDE_INTEGERS(apply, define)                                                \
    apply(define, char) apply(define, uchar) apply(define, short) apply(define, ushort) \
    apply(define, int) apply(define, uint) apply(define, long) apply(define, ulong)

// libclc has this only as a macro in a header of its own.
#define COINCIDE_MAD_HI(type) \
    COINCIDE_BUILTIN type mad_hi(type a, type b, type c) { return mul_hi(a, b) + c; }
COINCIDE_INTEGERS(COINCIDE_WIDTHS, COINCIDE_MAD_HI)

// clang 19 loads sixteen bytes with one instruction, however they are aligned.
#define COINCIDE_VLOAD16(space, type)                                               \
    COINCIDE_BUILTIN type##16 vload16(size_t offset, const space type *from)        \
    {                                                                               \
        return (type##16)(vload8(2 * offset, from), vload8(2 * offset + 1, from));  \
    }
// A pointer with no address space is private, or generic in a version that has those.
#define COINCIDE_READABLE(define, type) \
    define(__global, type) define(__local, type) define(__constant, type) define(, type)
COINCIDE_INTEGERS(COINCIDE_READABLE, COINCIDE_VLOAD16)
COINCIDE_FLOATS(COINCIDE_READABLE, COINCIDE_VLOAD16)

// libclc has these only for 32 bits.
#define COINCIDE_ATOM(space, type, name, builtin)                           \
    COINCIDE_BUILTIN type name(volatile space type *target, type value)     \
    {                                                                       \
        return builtin(target, value, __ATOMIC_RELAXED);                    \
    }
#define COINCIDE_ATOMS(space, type)                                                            \
    COINCIDE_ATOM(space, type, atom_add, __atomic_fetch_add)                                   \
    COINCIDE_ATOM(space, type, atom_and, __atomic_fetch_and)                                   \
    COINCIDE_ATOM(space, type, atom_or, __atomic_fetch_or)                                     \
    COINCIDE_ATOM(space, type, atom_xor, __atomic_fetch_xor)                                   \
    COINCIDE_ATOM(space, type, atom_min, __atomic_fetch_min)                                   \
    COINCIDE_ATOM(space, type, atom_max, __atomic_fetch_max)                                   \
    COINCIDE_ATOM(space, type, atom_sub, __atomic_fetch_sub)                                   \
    COINCIDE_ATOM(space, type, atom_xchg, __atomic_exchange_n)                                 \
    COINCIDE_BUILTIN type atom_inc(volatile space type *target) { return atom_add(target, (type)1); } \
    COINCIDE_BUILTIN type atom_dec(volatile space type *target) { return atom_sub(target, (type)1); } \
    COINCIDE_BUILTIN type atom_cmpxchg(volatile space type *target, type expected, type value) \
    {                                                                                          \
        return __sync_val_compare_and_swap(target, expected, value);                           \
    }
#define COINCIDE_SPACES(define, type) define(__global, type) define(__local, type)
COINCIDE_SPACES(COINCIDE_ATOMS, int)
COINCIDE_SPACES(COINCIDE_ATOMS, uint)
COINCIDE_SPACES(COINCIDE_ATOMS, long)
COINCIDE_SPACES(COINCIDE_ATOMS, ulong)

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
