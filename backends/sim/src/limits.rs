//! The simulator's limits. `docs/simulator.md` states each of them.

pub const MAX_PTX_BYTES: usize = 64 << 20;
/// Of braces, and of an array's dimensions.
pub const MAX_NESTING: usize = 64;
pub const MAX_FUNCTIONS: usize = 10_000;
/// Over all uses of all tables.
pub const MAX_BRANCH_TARGETS: usize = 1 << 20;
/// The 32-bit registers that one function uses, its constants included.
pub const MAX_REGISTERS: usize = 1 << 18;
/// All `.global` and `.const` variables of one program.
pub const MAX_VARIABLE_BYTES: usize = 1 << 30;
/// One function's `.local` variables, and likewise its parameters, for one thread.
pub const MAX_PRIVATE_BYTES: usize = 512 << 10;
/// For one group, as on an H100.
pub const MAX_SHARED_BYTES: usize = 227 << 10;
pub const MAX_SHARED_VARIABLES: usize = 3000;
pub const MAX_PARAMETERS: usize = 1024;
pub const MAX_ALLOCATION: usize = u32::MAX as usize;
/// What kernels can `malloc`, as in CUDA by default.
pub const MAX_HEAP_BYTES: usize = 8 << 20;

/// In one launch, since the race check numbers them in 32 bits.
pub const MAX_GROUPS: u64 = 1 << 32;
pub const MAX_CALL_DEPTH: u32 = 1024;
/// The registers and private memory of all threads that are running.
pub const MAX_STACK_BYTES: usize = 2 << 30;
/// Groups that can wait for each other.
pub const MAX_RESIDENT_GROUPS: u32 = 1024;
pub const MAX_SUB_GROUP_WIDTH: u32 = 128;
/// A loop that runs off its buffer might otherwise never end.
pub const MAX_BAD_ACCESSES: u64 = 1 << 20;
/// What one launch may print, as in CUDA.
pub const MAX_PRINTED_BYTES: usize = 1 << 20;
