// What the bodies need beyond OpenCL C itself. kernels-cu/prelude.cuh gives CUDA the same.

// Qualifies a pointer into local memory. `__local` qualifies only the storage, as in CUDA.
#define LOCAL_POINTER __local

// For a function whose arrays must stay in registers.
#define INLINE static inline __attribute__((always_inline))

// Asks that a kernel leave registers for groups of this size, even if it must spill some.
#define ROOM_FOR(items)

// A group's place in the slice that is running. Bodies use group_index() instead.
uint group_in_slice(void) { return get_group_id(0); }

uint local_index(void) { return get_local_id(0); }
uint group_size(void) { return get_local_size(0); }
