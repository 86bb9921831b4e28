// What the exported bodies need, as their CONTRACT.md lists it, for a work-item that is a coroutine.
// It includes nothing, so that no library's names get in the bodies' way.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
static_assert(sizeof(long) == 8, "OpenCL C's long has 64 bits");

namespace accelerator {

// The start of `WorkItem` in src/grid.rs.
struct WorkItem {
    uint group[3];
    uint local[3];
    uint size[3];
    void (*wait_for_group)(const WorkItem *);
};

static thread_local const WorkItem *running;

// Becomes whatever type its parameter has.
struct Argument {
    const void *bytes;

    template <typename T> operator T() const
    {
        T value;
        __builtin_memcpy(&value, bytes, sizeof value);
        return value;
    }
};

} // namespace accelerator

#define __kernel static
#define __global
// A thread runs one group at a time.
#define __local static thread_local
#define LOCAL_POINTER
#define AND_LOCAL_WORDS , uint *local_words
// With C's meaning, the compiler could keep a value across a barrier while others change it.
#define restrict
#define INLINE static inline
#define ROOM_FOR(items)
#define FLT_MAX __FLT_MAX__

uint group_in_slice_along(uint axis) { return accelerator::running->group[axis]; }
uint local_index_along(uint axis) { return accelerator::running->local[axis]; }
uint group_size_along(uint axis) { return accelerator::running->size[axis]; }
uint group_in_slice() { return group_in_slice_along(0); }
uint local_index() { return local_index_along(0); }
uint group_size() { return group_size_along(0); }

enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };
void barrier(int)
{
    const accelerator::WorkItem *const self = accelerator::running;
    self->wait_for_group(self);
    accelerator::running = self;
}

template <typename T> T min(T a, T b) { return b < a ? b : a; }
template <typename T> T max(T a, T b) { return a < b ? b : a; }

// A launch runs on one thread, which changes work-items only at barriers. So any update is atomic.
uint replace_word(uint *target, uint value)
{
    const uint old = *target;
    *target = value;
    return old;
}
uint atomic_add(uint *target, uint value) { return replace_word(target, *target + value); }
uint atomic_min(uint *target, uint value) { return replace_word(target, min(*target, value)); }
uint atomic_max(uint *target, uint value) { return replace_word(target, max(*target, value)); }
uint atomic_inc(uint *target) { return atomic_add(target, 1); }

uint as_uint(float value) { return __builtin_bit_cast(uint, value); }
float as_float(uint bits) { return __builtin_bit_cast(float, bits); }

float sqrt(float x) { return __builtin_sqrtf(x); }
float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
float fabs(float x) { return __builtin_fabsf(x); }
float floor(float x) { return __builtin_floorf(x); }
bool isfinite(float x) { return __builtin_isfinite(x); }
// Unlike the C library's, these treat a signalling NaN like any other.
float fmin(float a, float b) { return b < a || a != a ? b : a; }
float fmax(float a, float b) { return a < b || a != a ? b : a; }
