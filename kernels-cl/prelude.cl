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

// The same along axis 0, 1 or 2, for a grid of three dimensions.
uint group_in_slice_along(const uint axis) { return get_group_id(axis); }
uint local_index_along(const uint axis) { return get_local_id(axis); }
uint group_size_along(const uint axis) { return get_local_size(axis); }

// Follows a kernel's last parameter, to give it `local_words`: local memory that the launch sizes.
#define AND_LOCAL_WORDS , __local uint *local_words
