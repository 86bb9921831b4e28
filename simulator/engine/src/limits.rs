//! The limits on a launch and on memory. `docs/simulator.md` states each of them.

/// The size of one allocation.
pub const MAX_ALLOCATION: usize = 1 << 40;
/// What kernels can `malloc`, as in CUDA by default.
pub const DEFAULT_HEAP_BYTES: usize = 8 << 20;
/// The groups of one launch, since the checks number them in 32 bits.
pub const MAX_GROUPS: u64 = 1 << 32;
/// How deep calls can nest.
pub const MAX_CALL_DEPTH: u32 = 1024;
/// The registers and private memory of all threads that are running.
pub const MAX_STACK_BYTES: usize = 2 << 30;
/// Groups that can wait for each other.
pub const MAX_RESIDENT_GROUPS: u32 = 8192;
/// The width of an OpenCL sub-group.
pub const MAX_SUB_GROUP_WIDTH: u32 = 128;
/// The bad accesses of one launch. A loop that runs off its buffer might otherwise never end.
pub const MAX_BAD_ACCESSES: u64 = 1 << 20;
/// What one launch may print, as in CUDA.
pub const MAX_PRINTED_BYTES: usize = 1 << 20;
/// The asynchronous copies that a warp has in flight. With one more, the oldest arrives.
pub const MAX_COPIES_IN_FLIGHT: usize = 4096;
/// How many barriers a group has.
pub const BARRIERS: usize = 16;
