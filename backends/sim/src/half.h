// The built-in functions of `cl_khr_fp16`, which libclc lacks for this target. Each is computed in single
// precision and then rounded. This follows the prelude, but only for a source that calls one of them.

// Unless all overloads are declared, defining one of them would hide the others.
#pragma push_macro("async_work_group_copy")
#pragma push_macro("async_work_group_strided_copy")
#undef async_work_group_copy
#undef async_work_group_strided_copy
#include <opencl-c.h>
#pragma pop_macro("async_work_group_copy")
#pragma pop_macro("async_work_group_strided_copy")
#undef __opencl_c_images

#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define COINCIDE_HALF extern inline __attribute__((overloadable, gnu_inline, always_inline, nodebug))
#define COINCIDE_VECTORS(define, ...)                                          \
    define(2, __VA_ARGS__) define(3, __VA_ARGS__) define(4, __VA_ARGS__)       \
    define(8, __VA_ARGS__) define(16, __VA_ARGS__)
#define COINCIDE_ALL(define, ...) define(, __VA_ARGS__) COINCIDE_VECTORS(define, __VA_ARGS__)

// A body that makes each element of a vector from its index, `i`.
#define COINCIDE_EACH(n, type, element)                                        \
    {                                                                          \
        type##n result;                                                        \
        _Pragma("unroll") for (int i = 0; i < n; i++) result[i] = element;     \
        return result;                                                         \
    }

// Conversions. A float holds every half, and every integer that rounds to a finite half.
#define COINCIDE_CONVERT(n, to, from, suffix) \
    COINCIDE_HALF to##n convert_##to##n##suffix(from##n a) COINCIDE_EACH(n, to, convert_##to##suffix(a[i]))
#define COINCIDE_FROM_HALF(to, suffix)                                                            \
    COINCIDE_HALF to convert_##to##suffix(half a) { return convert_##to##suffix((float)a); }      \
    COINCIDE_VECTORS(COINCIDE_CONVERT, to, half, suffix)
#define COINCIDE_TO_HALF(from, suffix, instruction, constraint, wide)                             \
    COINCIDE_HALF half convert_half##suffix(from a)                                               \
    {                                                                                             \
        ushort bits;                                                                              \
        __asm__(instruction " %0, %1;" : "=h"(bits) : constraint((wide)a));                       \
        return as_half(bits);                                                                     \
    }                                                                                             \
    COINCIDE_VECTORS(COINCIDE_CONVERT, half, from, suffix)
#define COINCIDE_ROUNDINGS(define, type) \
    define(type, , "rn") define(type, _rte, "rn") define(type, _rtz, "rz") define(type, _rtp, "rp") define(type, _rtn, "rm")
#define COINCIDE_WITH_SINGLE(type, suffix, round) \
    COINCIDE_FROM_HALF(type, suffix) COINCIDE_TO_HALF(type, suffix, "cvt." round ".f16.f32", "f", float)
#define COINCIDE_WITH_DOUBLE(type, suffix, round) \
    COINCIDE_FROM_HALF(type, suffix) COINCIDE_TO_HALF(type, suffix, "cvt." round ".f16.f64", "d", double)
#define COINCIDE_WITH_INTEGER(type, suffix, round) \
    COINCIDE_WITH_SINGLE(type, suffix, round) COINCIDE_FROM_HALF(type, _sat##suffix)
#define COINCIDE_SAME(n, suffix) COINCIDE_HALF half##n convert_half##n##suffix(half##n a) { return a; }
#define COINCIDE_WITH_HALF(type, suffix, round) COINCIDE_ALL(COINCIDE_SAME, suffix)
COINCIDE_INTEGERS(COINCIDE_ROUNDINGS, COINCIDE_WITH_INTEGER)
COINCIDE_ROUNDINGS(COINCIDE_WITH_HALF, half)
COINCIDE_ROUNDINGS(COINCIDE_WITH_SINGLE, float)
#ifdef cl_khr_fp64
COINCIDE_ROUNDINGS(COINCIDE_WITH_DOUBLE, double)
#endif

// Functions of elements. Their vector forms call the scalar one.
#define COINCIDE_OF_ONE(n, name, to, from) COINCIDE_HALF to##n name(from##n a) COINCIDE_EACH(n, to, name(a[i]))
#define COINCIDE_OF_TWO(n, name, second) \
    COINCIDE_HALF half##n name(half##n a, second##n b) COINCIDE_EACH(n, half, name(a[i], b[i]))
#define COINCIDE_OF_THREE(n, name) \
    COINCIDE_HALF half##n name(half##n a, half##n b, half##n c) COINCIDE_EACH(n, half, name(a[i], b[i], c[i]))
#define COINCIDE_UNARY(name) \
    COINCIDE_HALF half name(half a) { return name((float)a); } COINCIDE_VECTORS(COINCIDE_OF_ONE, name, half, half)
#define COINCIDE_BINARY(name)                                                  \
    COINCIDE_HALF half name(half a, half b) { return name((float)a, (float)b); } \
    COINCIDE_VECTORS(COINCIDE_OF_TWO, name, half)
#define COINCIDE_WITH_INT(name)                                                \
    COINCIDE_HALF half name(half a, int b) { return name((float)a, b); }       \
    COINCIDE_VECTORS(COINCIDE_OF_TWO, name, int)
#define COINCIDE_TERNARY(name)                                                                     \
    COINCIDE_HALF half name(half a, half b, half c) { return name((float)a, (float)b, (float)c); } \
    COINCIDE_VECTORS(COINCIDE_OF_THREE, name)
#define COINCIDE_FOUR(define, a, b, c, d) define(a) define(b) define(c) define(d)
COINCIDE_FOUR(COINCIDE_UNARY, sin, sinh, sinpi, asin)
COINCIDE_FOUR(COINCIDE_UNARY, cos, cosh, cospi, acos)
COINCIDE_FOUR(COINCIDE_UNARY, tan, tanh, tanpi, atan)
COINCIDE_FOUR(COINCIDE_UNARY, asinh, acosh, atanh, sqrt)
COINCIDE_FOUR(COINCIDE_UNARY, asinpi, acospi, atanpi, rsqrt)
COINCIDE_FOUR(COINCIDE_UNARY, exp, exp2, exp10, expm1)
COINCIDE_FOUR(COINCIDE_UNARY, log, log2, log10, log1p)
COINCIDE_FOUR(COINCIDE_UNARY, erf, erfc, lgamma, tgamma)
COINCIDE_FOUR(COINCIDE_UNARY, ceil, floor, rint, round)
COINCIDE_FOUR(COINCIDE_UNARY, trunc, fabs, cbrt, logb)
COINCIDE_UNARY(degrees) COINCIDE_UNARY(radians) COINCIDE_UNARY(sign)
COINCIDE_FOUR(COINCIDE_BINARY, atan2, atan2pi, pow, powr)
COINCIDE_FOUR(COINCIDE_BINARY, fmin, fmax, min, max)
COINCIDE_FOUR(COINCIDE_BINARY, minmag, maxmag, fdim, hypot)
COINCIDE_FOUR(COINCIDE_BINARY, fmod, remainder, copysign, step)
COINCIDE_FOUR(COINCIDE_TERNARY, mad, clamp, mix, smoothstep)
COINCIDE_WITH_INT(ldexp) COINCIDE_WITH_INT(pown) COINCIDE_WITH_INT(rootn)

COINCIDE_HALF int ilogb(half a) { return ilogb((float)a); }
COINCIDE_VECTORS(COINCIDE_OF_ONE, ilogb, int, half)
COINCIDE_HALF half nan(ushort payload) { return as_half((ushort)(payload | 0x7e00)); }
COINCIDE_VECTORS(COINCIDE_OF_ONE, nan, half, ushort)
COINCIDE_HALF half nextafter(half a, half b)
{
    if (a != a || b != b || a == b) return a == b ? b : a + b;
    if (a == 0) return copysign(as_half((ushort)1), b);
    return as_half((ushort)(as_ushort(a) + ((a < b) == (a > 0) ? 1 : -1)));
}
COINCIDE_VECTORS(COINCIDE_OF_TWO, nextafter, half)

// Forms in which a scalar stands for every element.
#define COINCIDE_SECOND(n, name, type) COINCIDE_HALF half##n name(half##n a, type b) { return name(a, (type##n)b); }
#define COINCIDE_MIXED(n, unused)                                                                 \
    COINCIDE_SECOND(n, fmin, half) COINCIDE_SECOND(n, fmax, half) COINCIDE_SECOND(n, ldexp, int)  \
    COINCIDE_SECOND(n, min, half) COINCIDE_SECOND(n, max, half)                                   \
    COINCIDE_HALF half##n step(half a, half##n b) { return step((half##n)a, b); }                 \
    COINCIDE_HALF half##n mix(half##n a, half##n b, half c) { return mix(a, b, (half##n)c); }     \
    COINCIDE_HALF half##n clamp(half##n a, half b, half c) { return clamp(a, (half##n)b, (half##n)c); } \
    COINCIDE_HALF half##n smoothstep(half a, half b, half##n c) { return smoothstep((half##n)a, (half##n)b, c); }
COINCIDE_VECTORS(COINCIDE_MIXED, )

// Functions with a second result.
#define COINCIDE_SPLIT(n, space, name, type, wide)                             \
    COINCIDE_HALF half##n name(half##n a, space type##n *other)                \
    {                                                                          \
        wide##n second;                                                        \
        const float##n first = name(convert_float##n(a), &second);             \
        *other = convert_##type##n(second);                                    \
        return convert_half##n(first);                                         \
    }
#define COINCIDE_SPLITS(n, space)                                                                 \
    COINCIDE_SPLIT(n, space, modf, half, float) COINCIDE_SPLIT(n, space, sincos, half, float)     \
    COINCIDE_SPLIT(n, space, frexp, int, int) COINCIDE_SPLIT(n, space, lgamma_r, int, int)        \
    COINCIDE_HALF half##n fract(half##n a, space half##n *whole)                                  \
    {                                                                                             \
        float##n second;                                                                          \
        const float##n first = fract(convert_float##n(a), &second);                               \
        *whole = convert_half##n(second);                                                         \
        return convert_half##n(first > 0x1.ffcp-1f ? 0x1.ffcp-1f : first);                        \
    }                                                                                             \
    COINCIDE_HALF half##n remquo(half##n a, half##n b, space int##n *quotient)                    \
    {                                                                                             \
        int##n second;                                                                            \
        const float##n first = remquo(convert_float##n(a), convert_float##n(b), &second);         \
        *quotient = second;                                                                       \
        return convert_half##n(first);                                                            \
    }
COINCIDE_ALL(COINCIDE_SPLITS, __global)
COINCIDE_ALL(COINCIDE_SPLITS, __local)
COINCIDE_ALL(COINCIDE_SPLITS, )

#define COINCIDE_GEOMETRY(n)                                                                                   \
    COINCIDE_HALF half dot(half##n a, half##n b) { return dot(convert_float##n(a), convert_float##n(b)); }     \
    COINCIDE_HALF half length(half##n a) { return length(convert_float##n(a)); }                               \
    COINCIDE_HALF half distance(half##n a, half##n b) { return length(convert_float##n(a) - convert_float##n(b)); } \
    COINCIDE_HALF half##n normalize(half##n a) { return convert_half##n(normalize(convert_float##n(a))); }
COINCIDE_FOUR(COINCIDE_GEOMETRY, , 2, 3, 4)
COINCIDE_HALF half3 cross(half3 a, half3 b) { return convert_half3(cross(convert_float3(a), convert_float3(b))); }
COINCIDE_HALF half4 cross(half4 a, half4 b) { return convert_half4(cross(convert_float4(a), convert_float4(b))); }

// Relations. The operators already give 1 for a scalar and all bits for a vector.
#define COINCIDE_RELATION(n, to, name, holds) COINCIDE_HALF to##n name(half##n a, half##n b) { return holds; }
#define COINCIDE_CLASS(n, to, name, holds) COINCIDE_HALF to##n name(half##n a) { return holds; }
#define COINCIDE_RELATIONS(n, to)                                                                         \
    COINCIDE_RELATION(n, to, isequal, a == b) COINCIDE_RELATION(n, to, isnotequal, a != b)                \
    COINCIDE_RELATION(n, to, isless, a < b) COINCIDE_RELATION(n, to, islessequal, a <= b)                 \
    COINCIDE_RELATION(n, to, isgreater, a > b) COINCIDE_RELATION(n, to, isgreaterequal, a >= b)           \
    COINCIDE_RELATION(n, to, islessgreater, a < b || a > b)                                               \
    COINCIDE_RELATION(n, to, isordered, a == a && b == b)                                                 \
    COINCIDE_RELATION(n, to, isunordered, a != a || b != b)                                               \
    COINCIDE_CLASS(n, to, isnan, a != a) COINCIDE_CLASS(n, to, isinf, fabs(a) > (half)HALF_MAX)           \
    COINCIDE_CLASS(n, to, isfinite, fabs(a) <= (half)HALF_MAX)                                            \
    COINCIDE_CLASS(n, to, isnormal, isfinite(a) && fabs(a) >= (half)HALF_MIN)                             \
    COINCIDE_CLASS(n, to, signbit, as_short##n(a) < (short)0)                                             \
    COINCIDE_HALF half##n select(half##n a, half##n b, short##n c) { return c ? b : a; }                  \
    COINCIDE_HALF half##n select(half##n a, half##n b, ushort##n c) { return as_short##n(c) ? b : a; }    \
    COINCIDE_HALF half##n bitselect(half##n a, half##n b, half##n c)                                      \
    {                                                                                                     \
        return as_half##n(bitselect(as_ushort##n(a), as_ushort##n(b), as_ushort##n(c)));                  \
    }
COINCIDE_RELATIONS(, int)
COINCIDE_VECTORS(COINCIDE_RELATIONS, short)

// What only moves halves about is done on integers of their size.
#define COINCIDE_LOAD(n, space) \
    COINCIDE_HALF half##n vload##n(size_t offset, const space half *from) COINCIDE_EACH(n, half, from[n * offset + i])
#define COINCIDE_STORE(n, space)                                               \
    COINCIDE_HALF void vstore##n(half##n a, size_t offset, space half *to)     \
    {                                                                          \
        vstore##n(as_ushort##n(a), offset, (space ushort *)to);                \
    }
#define COINCIDE_LOADS(space, unused) COINCIDE_LOAD(2, space) COINCIDE_LOAD(3, space) COINCIDE_LOAD(4, space) COINCIDE_LOAD(8, space)
COINCIDE_READABLE(COINCIDE_LOADS, )
COINCIDE_VECTORS(COINCIDE_STORE, __global)
COINCIDE_VECTORS(COINCIDE_STORE, __local)
COINCIDE_VECTORS(COINCIDE_STORE, )

#define COINCIDE_PICK(m, n)                                                                              \
    COINCIDE_HALF half##n shuffle(half##m a, ushort##n mask) { return as_half##n(shuffle(as_ushort##m(a), mask)); } \
    COINCIDE_HALF half##n shuffle2(half##m a, half##m b, ushort##n mask)                                 \
    {                                                                                                    \
        return as_half##n(shuffle2(as_ushort##m(a), as_ushort##m(b), mask));                             \
    }
#define COINCIDE_PICKS(m) COINCIDE_PICK(m, 2) COINCIDE_PICK(m, 4) COINCIDE_PICK(m, 8) COINCIDE_PICK(m, 16)
COINCIDE_FOUR(COINCIDE_PICKS, 2, 4, 8, 16)

#define COINCIDE_PREFETCH(n, unused) \
    COINCIDE_HALF void prefetch(const __global half##n *from, size_t count) { prefetch((const __global ushort##n *)from, count); }
COINCIDE_ALL(COINCIDE_PREFETCH, )

#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : disable
