//! What the host fills in.

use std::ffi::{c_char, c_void};

use super::{CoincideBuffer, CoincideKernel};

/// A range of one buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideView {
    /// The size of this struct.
    pub struct_size: usize,
    /// The allocation.
    pub buffer: *mut CoincideBuffer,
    /// The first byte.
    pub offset: usize,
    /// The length in bytes.
    pub size: usize,
    /// What messages call this memory.
    pub name: *const c_char,
    /// The bytes of one element, for messages; 0 if it has no type.
    pub element_size: usize,
}

/// One file of a source.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideFile {
    /// The size of this struct.
    pub struct_size: usize,
    /// What messages call it. There may be no such file on this machine.
    pub path: *const c_char,
    /// Its contents.
    pub text: *const c_char,
}

/// How freely a compiler may treat floating-point arithmetic.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideMath {
    /// No contraction, and correctly rounded division and square root.
    Strict = 1,
    /// The compiler's defaults.
    Native = 2,
    /// The compiler's fast mode.
    Fast = 3,
}

/// The bits of `CoincideSource.flags`.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideCompile {
    /// The optimiser runs.
    Optimise = 1,
    /// In any language, no work-item ends while others have a barrier to pass.
    Portable = 2,
}

/// A program in one language, and how to compile it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideSource {
    /// The size of this struct.
    pub struct_size: usize,
    /// All that a compiler needs: the files in order, with `#line` directives unless it is PTX.
    pub text: *const c_char,
    /// The BLAKE3 hash of `text`, in 64 hexadecimal digits, as in the `kernels.json` that
    /// `coincide kernels` writes. It does not cover the options or any included header.
    pub hash: *const c_char,
    /// The same text, file by file.
    pub files: *const *const CoincideFile,
    /// The length of `files`.
    pub file_count: usize,
    /// Folders to search for headers. They need not be UTF-8.
    pub include_folders: *const *const c_char,
    /// The length of `include_folders`.
    pub include_folder_count: usize,
    /// Further words for the compiler's command line, such as `-DGROUP=128`.
    pub options: *const *const c_char,
    /// The length of `options`.
    pub option_count: usize,
    /// A `CoincideLanguage` that the device has declared.
    pub language: u32,
    /// A `CoincideMath`.
    pub math: u32,
    /// Bits of `CoincideCompile`.
    pub flags: u64,
}

/// What an argument is, and so which fields of `CoincideArgument` it uses.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideArgumentKind {
    /// `view`, whose offset is a multiple of the device's alignment. It may also be empty, at any
    /// offset; the kernel then leaves it alone, and a null pointer will do.
    Buffer = 1,
    /// `address`, which leads to any byte of a buffer. Only for a device that reveals addresses.
    Address = 2,
    /// `size` bytes of local memory for each group.
    Local = 3,
    /// The `size` bytes at `value`, which need not be aligned.
    Value = 4,
}

/// One argument of a launch. The fields that its kind does not use are zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideArgument {
    /// The size of this struct.
    pub struct_size: usize,
    /// A `CoincideArgumentKind`.
    pub kind: u32,
    /// Device memory.
    pub view: *const CoincideView,
    /// A device address.
    pub address: u64,
    /// The bytes of a value.
    pub value: *const c_void,
    /// A size in bytes.
    pub size: usize,
}

/// A launch whose arguments fit the kernel, and whose grid fits the device.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideLaunch {
    /// The size of this struct.
    pub struct_size: usize,
    /// The kernel.
    pub kernel: *mut CoincideKernel,
    /// Its name, for messages.
    pub name: *const c_char,
    /// One argument for each parameter.
    pub arguments: *const *const CoincideArgument,
    /// The length of `arguments`.
    pub argument_count: usize,
    /// The groups to run; no dimension is zero.
    pub groups: [u32; 3],
    /// Work-items in each group.
    pub group_size: [u32; 3],
    /// The id that the first group must see. Zero, unless the device slices any kernel.
    pub first_group: [u32; 3],
    /// The number of groups that they must see. `groups`, unless the device slices any kernel.
    pub all_groups: [u32; 3],
    /// What OpenCL's `get_work_dim` returns. Along any further axis there is one work-item.
    pub dimensions: u32,
    /// What OpenCL adds to global ids. Other languages ignore it.
    pub global_offset: [usize; 3],
    /// CUDA's dynamic shared memory, in bytes.
    pub shared_bytes: usize,
}

/// The order in which a simulator runs groups, sub-groups and lanes.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideSchedule {
    /// Lowest ids first. A new queue has this one.
    Forward = 1,
    /// Highest ids first.
    Reverse = 2,
    /// Shuffled by a seed.
    Seeded = 3,
}
