//! What a plug-in fills in, and the callbacks that take it.

use std::ffi::c_char;

use super::{CoincideMetricGroup, CoincideSample};

/// How a call ended.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideStatus {
    /// It succeeded.
    Ok = 0,
    /// Any failure of the driver or the device that has no other status.
    Failed = 1,
    /// An allocation failed. The device must stay usable.
    OutOfMemory = 2,
    /// The compiler refused the program, and the message is its log. The device must stay usable.
    CompileError = 3,
    /// The module has no such kernel.
    NoSuchKernel = 4,
    /// The module has no such variable.
    NoSuchVariable = 5,
    /// The work needs something that the device lacks. The case is skipped, with the message.
    Unsupported = 6,
    /// From `list_devices`: this machine has no device or no runtime.
    Unavailable = 7,
    /// From `list_devices`: a file or a setting of the user's is wrong.
    BadInput = 8,
}

/// Why a call fails. All but `struct_size` may be zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideError {
    /// The size of this struct.
    pub struct_size: usize,
    /// What went wrong.
    pub message: *const c_char,
    /// From `list_devices`: what to install or change.
    pub remedy: *const c_char,
    /// For a kernel or a variable that is missing: the symbols that there are. The host finds C++
    /// names among them, and asks again.
    pub candidates: *const *const c_char,
    /// The length of `candidates`.
    pub candidate_count: usize,
    /// When out of memory: the bytes that were needed, if not those that the host asked for.
    pub bytes: usize,
}

/// The broad class of a device, which decides default group sizes.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideDeviceKind {
    /// The host's processor.
    Cpu = 1,
    /// A graphics processor or a similar accelerator.
    Gpu = 2,
    /// An interpreter. Each case runs under several schedules, and large ones only on request.
    Simulator = 3,
}

/// The bits of `CoincideDeviceInfo.capabilities`. A case that needs a missing one is skipped.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideCapability {
    /// `float` arithmetic keeps denormals.
    Denormals = 1,
    /// `float` division and square root can be correctly rounded.
    ExactDivision = 2,
    /// Kernels can use `double`.
    F64 = 4,
    /// `launch` honours `first_group` and `all_groups`.
    SlicesAnyKernel = 8,
    /// The host can learn a buffer's address, so that structs can hold pointers.
    Addresses = 16,
    /// Since version 1.2. OpenCL C has no `long` or `ulong`, as its embedded profile allows. This
    /// bit says what is missing, because older plug-ins leave it clear.
    LacksInt64 = 32,
}

/// A language that a device would compile, if something were installed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideMissingCompiler {
    /// The size of this struct.
    pub struct_size: usize,
    /// A `CoincideLanguage`.
    pub language: u32,
    /// What is missing.
    pub reason: *const c_char,
    /// What to install.
    pub remedy: *const c_char,
}

/// A device's properties and limits.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideDeviceInfo {
    /// The size of this struct.
    pub struct_size: usize,
    /// The product name.
    pub name: *const c_char,
    /// The driver and compiler, with their versions.
    pub driver: *const c_char,
    /// A `CoincideDeviceKind`.
    pub kind: u32,
    /// Cores or multiprocessors; at least one.
    pub compute_units: u32,
    /// Bits of `CoincideCapability`.
    pub capabilities: u64,
    /// Each `CoincideLanguage` that `compile` takes, preferred first.
    pub languages: *const u32,
    /// The length of `languages`.
    pub language_count: usize,
    /// The languages that it would take.
    pub missing_compilers: *const CoincideMissingCompiler,
    /// The length of `missing_compilers`.
    pub missing_compiler_count: usize,
    /// The most work-items in a group, along each dimension.
    pub max_group_size: [u32; 3],
    /// The most groups in a launch, along each dimension.
    pub max_groups: [u32; 3],
    /// Bytes of local memory that a group may use.
    pub local_memory: usize,
    /// The largest single allocation, in bytes.
    pub max_allocation: usize,
    /// The power of two, up to 1 MiB, that a buffer argument's offset must be a multiple of.
    pub alignment: usize,
    /// Since version 1.1. Its PCI domain, bus, device and function, by which the host finds it in
    /// NVML and Level Zero; all zero if it has none.
    pub pci_address: [u32; 4],
    /// Since version 1.2. The most groups in a launch altogether; zero for no such limit.
    pub max_total_groups: u64,
    /// Since version 1.2. The most work-items along one dimension, with the global offset; zero if
    /// ids have 64 bits.
    pub max_global_size: u64,
}

/// How a module was compiled.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideModuleInfo {
    /// The size of this struct.
    pub struct_size: usize,
    /// Not zero if it came from a cache, so that no compiler ran.
    pub from_cache: u32,
    /// The options that the compiler really received, for reports.
    pub options: *const c_char,
}

/// What a parameter accepts.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideParameterKind {
    /// A pointer to device memory.
    Buffer = 1,
    /// A pointer to local memory, whose size the launch gives.
    Local = 2,
    /// An integer of `size` bytes.
    Integer = 3,
    /// A floating-point number of `size` bytes.
    Float = 4,
    /// Any other value. With a `size` of 0, the host lets a value of any size through.
    Value = 5,
    /// Eight bytes, where a pointer cannot be told from an integer.
    BufferOrValue = 6,
}

/// One parameter of a kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideParameter {
    /// The size of this struct.
    pub struct_size: usize,
    /// A `CoincideParameterKind`.
    pub kind: u32,
    /// The bytes of a number or another value.
    pub size: usize,
}

/// A kernel's signature and limits.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideKernelInfo {
    /// The size of this struct.
    pub struct_size: usize,
    /// All its parameters, in order.
    pub parameters: *const CoincideParameter,
    /// The length of `parameters`.
    pub parameter_count: usize,
    /// The most work-items in one of its groups.
    pub max_group_size: u32,
    /// Bytes of local memory that it declares itself.
    pub local_memory: usize,
}

/// A place in a source file.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideMark {
    /// The size of this struct.
    pub struct_size: usize,
    /// The file, as the compiler named it.
    pub file: *const c_char,
    /// The line, from 1.
    pub line: u32,
    /// The byte in that line, from 1; 0 for all of it.
    pub column: u32,
    /// What happened here, and to whom.
    pub label: *const c_char,
}

/// The class of a fault in a kernel.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideFindingKind {
    /// A wrong result.
    Mismatch = 1,
    /// Two unordered accesses to one byte, at least one of them a write.
    Race = 2,
    /// An access outside its buffer.
    OutOfBounds = 3,
    /// An access at an address that its type does not allow.
    Misaligned = 4,
    /// A use of memory that nothing wrote.
    Uninitialized = 5,
    /// A barrier that only part of a group reaches.
    BarrierDivergence = 6,
    /// A result that changes with the schedule.
    OrderDependence = 7,
    /// A kernel that makes no progress.
    Hang = 8,
}

/// A fault that the plug-in has seen in a kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideFinding {
    /// The size of this struct.
    pub struct_size: usize,
    /// A `CoincideFindingKind`.
    pub kind: u32,
    /// Not zero if it is harmless as it ran, and so fails nothing.
    pub is_note: u32,
    /// What happened, in the kernel's own names.
    pub message: *const c_char,
    /// How such a fault is usually mended; may be null.
    pub help: *const c_char,
    /// The places that take part, the chief one first.
    pub marks: *const CoincideMark,
    /// The length of `marks`.
    pub mark_count: usize,
    /// Since version 1.2. The kernel's name, for waivers and baselines; may be null.
    pub kernel: *const c_char,
    /// Since version 1.2. The name of the memory that it is about, likewise; may be null.
    pub variable: *const c_char,
}

/// Takes whatever a call returns that is more than a number or a handle. A callback copies what it
/// is given, so the stack will do. Call it on the thread of the call, before that returns, with
/// the `reply` that came with it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideReply {
    /// The size of this struct.
    pub struct_size: usize,
    /// From any function that is about to fail.
    pub error: Option<unsafe extern "C" fn(reply: *mut CoincideReply, error: *const CoincideError)>,
    /// From `list_devices`, once for each.
    pub device:
        Option<unsafe extern "C" fn(reply: *mut CoincideReply, info: *const CoincideDeviceInfo)>,
    /// From `compile`, if it has something to say.
    pub module:
        Option<unsafe extern "C" fn(reply: *mut CoincideReply, info: *const CoincideModuleInfo)>,
    /// From `kernel`, always.
    pub kernel:
        Option<unsafe extern "C" fn(reply: *mut CoincideReply, info: *const CoincideKernelInfo)>,
    /// From `last_write`, once for each place.
    pub mark: Option<unsafe extern "C" fn(reply: *mut CoincideReply, mark: *const CoincideMark)>,
    /// From `take_findings`, once for each.
    pub finding:
        Option<unsafe extern "C" fn(reply: *mut CoincideReply, finding: *const CoincideFinding)>,
    /// The host's `COINCIDE_PLUGIN_MINOR`.
    pub host_minor: u64,
    /// Since version 1.1. From `metric_groups`, once for each.
    pub metric_group:
        Option<unsafe extern "C" fn(reply: *mut CoincideReply, group: *const CoincideMetricGroup)>,
    /// Since version 1.1. From `read_metrics`, once for each.
    pub sample:
        Option<unsafe extern "C" fn(reply: *mut CoincideReply, sample: *const CoincideSample)>,
}
