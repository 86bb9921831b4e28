// What the bodies need beyond OpenCL C itself. kernels-cu/prelude.cuh gives CUDA the same.

// Qualifies a pointer into local memory. `__local` qualifies only the storage, as in CUDA.
#define LOCAL_POINTER __local

// A group's place in the slice that is running. Bodies use group_index() instead.
uint group_in_slice(void) { return get_group_id(0); }

uint local_index(void) { return get_local_id(0); }
uint group_size(void) { return get_local_size(0); }
