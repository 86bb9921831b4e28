// The few overloads that libclc leaves out of built-in functions which it otherwise has. This follows half.h, which
// declares all the others, but only for a source that calls one of them.

#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable
#define COINCIDE_PREFETCH3(type) COINCIDE_HALF void prefetch(const __global type##3 *from, size_t count) {}
#define COINCIDE_ONCE(define, type) define(type)
COINCIDE_INTEGERS(COINCIDE_ONCE, COINCIDE_PREFETCH3)
COINCIDE_PREFETCH3(float)

#ifdef cl_khr_fp64
COINCIDE_PREFETCH3(double)
#define COINCIDE_SMOOTHSTEP(type) \
    COINCIDE_HALF type smoothstep(double low, double high, type x) { return smoothstep((type)low, (type)high, x); }
COINCIDE_SMOOTHSTEP(double2)
COINCIDE_SMOOTHSTEP(double3)
COINCIDE_SMOOTHSTEP(double4)
COINCIDE_SMOOTHSTEP(double8)
COINCIDE_SMOOTHSTEP(double16)
#endif
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : disable
