//! The interface between coincide (the host) and a backend in a shared library (a plug-in).
//!
//! A plug-in exports one function, `coincide_plugin_entry`, which returns a `CoincidePlugin`.
//! It executes and never judges. The host has validated every call, so a plug-in never sees an
//! empty copy, fill or grid, a range out of bounds, an argument that does not fit its parameter,
//! or an object of another device.
//!
//! Versions
//! - Any two minor versions of one major version work together, whichever side is the newer.
//! - Every struct starts with `struct_size`. Whoever fills one in sets that to its `sizeof`, and
//!   zeroes what it does not set. Structs only grow, at their end, and zero means "absent".
//! - Neither side reads beyond the other's `struct_size`. So check it before you use a field that
//!   is newer than version 1.0.
//! - A plug-in's arrays of structs are plain C arrays, and the host steps through them by their
//!   `struct_size`. The host's are arrays of pointers, so that indexing them is always right.
//! - Enumerations travel as `uint32_t`, and may gain values. Answer one that you do not know with
//!   `COINCIDE_STATUS_UNSUPPORTED`. Ignore flags that you do not know. Give the host no value that
//!   is newer than its `reply->host_minor`, unless it is a language or a flag.
//!
//! Ownership
//! - Every pointer, in either direction, is borrowed until the function or callback that got it
//!   returns, unless its description says otherwise. Whoever needs the data longer copies it.
//! - No pointer is null, unless its description allows that or it is an array of no elements.
//! - Strings are UTF-8, and end in a zero byte.
//! - Devices, buffers, pinned blocks, queues, events, modules, kernels and metric streams are the
//!   plug-in's own structs, which the host never looks into. It releases each exactly once for each
//!   time that it got it, and never while a call is using it.
//! - Events are released before their queue; kernels, variables and reloaded modules before their
//!   module; and everything before its device. A process may also end with no release at all.
//! - Work that uses an object may still be enqueued when the object is released, and must not be
//!   disturbed. Only host memory is known to be idle by then.
//! - The library is never unloaded.
//!
//! Threads
//! - The host makes one call of `coincide_plugin_entry`, `list_devices` or `open` at a time.
//! - It makes all others from any thread and at the same time, even on one queue or kernel.
//! - Queues are in order. A function that takes one may return before its work is done.
//!
//! Errors
//! - A function returns `COINCIDE_STATUS_OK` or another `CoincideStatus`. Before it fails, it
//!   should say why with `reply->error`. The host then ignores its results, and releases none.
//! - No C++ exception, panic or `longjmp` may leave a function.

// Items have their C names, and these comments are the header's: `tests/interface/header.rs`.

mod metrics;
mod requests;
mod results;
mod table;

pub use metrics::*;
pub use requests::*;
pub use results::*;
pub use table::*;

/// Changes when old plug-ins would no longer work.
pub const COINCIDE_PLUGIN_MAJOR: u32 = 1;
/// Changes when the interface grows.
pub const COINCIDE_PLUGIN_MINOR: u32 = 2;

unsafe extern "C" {
    /// The one symbol of a plug-in. What it returns must stay valid and unchanged for ever.
    pub fn coincide_plugin_entry() -> *const CoincidePlugin;
}

/// An open device.
pub struct CoincideDevice;
/// An allocation of device memory.
pub struct CoincideBuffer;
/// An allocation of host memory.
pub struct CoincidePinned;
/// An in-order queue.
pub struct CoincideQueue;
/// A point in a queue.
pub struct CoincideEvent;
/// A compiled program.
pub struct CoincideModule;
/// One kernel of a module.
pub struct CoincideKernel;
/// A metric group that is being measured.
pub struct CoincideMetricStream;

/// A language that kernels are written in.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideLanguage {
    /// OpenCL C 1.2.
    Opencl = 1,
    /// CUDA C++.
    Cuda = 2,
    /// NVIDIA's virtual instruction set.
    Ptx = 3,
    /// PTX from OpenCL C, with the extra instructions of coincide's simulator.
    PortablePtx = 4,
}
