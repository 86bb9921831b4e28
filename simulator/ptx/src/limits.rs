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
