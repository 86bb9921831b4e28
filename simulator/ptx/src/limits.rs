//! The limits on a program. `docs/simulator.md` states each of them.

/// The size of one module's text.
pub const MAX_PTX_BYTES: usize = 64 << 20;
/// How deep braces can nest, and how many dimensions an array can have.
pub const MAX_NESTING: usize = 64;
/// The functions of one module.
pub const MAX_FUNCTIONS: usize = 10_000;
/// The modules that are linked together. It keeps the numbers of their lines within 32 bits.
pub const MAX_LINKED_BYTES: usize = 2 << 30;
/// The entries of a kernel's branch tables, counted for each use of a table.
pub const MAX_BRANCH_TARGETS: usize = 1 << 20;
/// The 32-bit registers that one function needs at once, its constants included.
pub const MAX_REGISTERS: usize = 1 << 18;
/// All `.global` and `.const` variables of one program.
pub const MAX_VARIABLE_BYTES: usize = 1 << 30;
/// One function's `.local` variables, and likewise its parameters, for one thread.
pub const MAX_PRIVATE_BYTES: usize = 512 << 10;
/// The shared memory of one group, as on an H100.
pub const MAX_SHARED_BYTES: usize = 227 << 10;
/// The `.shared` variables of one kernel, with all that are declared outside functions.
pub const MAX_SHARED_VARIABLES: usize = 3000;
/// The parameters of one kernel.
pub const MAX_PARAMETERS: usize = 1024;
/// The `.shared` variables of one kernel on NVIDIA's GPUs, which give more only as dynamic memory.
pub const MAX_STATIC_SHARED_BYTES: usize = 48 << 10;
/// The `.const` variables of one program on NVIDIA's GPUs.
pub const MAX_CONSTANT_BYTES: usize = 64 << 10;
/// What the driver of a GPU since Ampere takes of the shared memory, for each group.
pub const RESERVED_SHARED_BYTES: usize = 1024;
/// The bytes that one lane can move at once.
pub const WIDEST_ACCESS: usize = 16;

/// The size of a kernel's parameters on NVIDIA's GPUs, for a module of this `version` and `target`.
pub fn max_parameter_bytes(version: [u32; 2], target: u32) -> usize {
    if version >= [8, 1] && target >= 70 { 32_764 } else { 4352 }
}
