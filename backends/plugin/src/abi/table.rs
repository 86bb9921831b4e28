//! The functions of a plug-in.

use std::ffi::{c_char, c_void};

use super::{
    CoincideBuffer, CoincideDevice, CoincideEvent, CoincideKernel, CoincideLaunch,
    CoincideMetricStream, CoincideModule, CoincidePinned, CoincideQueue, CoincideReply,
    CoincideSource, CoincideView,
};

/// A `CoincideStatus`.
pub type CoincideResult = u32;

/// A plug-in. The functions up to `launch` are required. Any later one may be null, or lie beyond
/// `struct_size`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincidePlugin {
    /// The size of this struct.
    pub struct_size: usize,
    /// `COINCIDE_PLUGIN_MAJOR`. The fields up to `minor` are the same in every major version.
    pub major: u32,
    /// `COINCIDE_PLUGIN_MINOR`.
    pub minor: u32,
    /// Anything, or null. The host only passes it to `list_devices` and `open`.
    pub context: *mut c_void,
    /// Calls `reply->device` for each device, in the same order in every process. It must answer
    /// quickly. A missing runtime is `COINCIDE_STATUS_UNAVAILABLE`, with a remedy.
    pub list_devices: Option<
        unsafe extern "C" fn(context: *mut c_void, reply: *mut CoincideReply) -> CoincideResult,
    >,
    /// Opens the device with this place in the list, from 0. It may be opened more than once.
    pub open: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            index: usize,
            device: *mut *mut CoincideDevice,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Releases a device.
    pub close: Option<unsafe extern "C" fn(device: *mut CoincideDevice)>,
    /// Allocates at least one byte of device memory, with undefined contents. Any size may be asked
    /// for, and one that cannot be had is `COINCIDE_STATUS_OUT_OF_MEMORY`.
    pub allocate: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            bytes: usize,
            buffer: *mut *mut CoincideBuffer,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Releases what `allocate` or `variable` gave.
    pub release_buffer:
        Option<unsafe extern "C" fn(device: *mut CoincideDevice, buffer: *mut CoincideBuffer)>,
    /// Allocates the host memory that this device copies to and from fastest; `malloc` will do.
    /// `*memory` must be a multiple of 8, and is the host's to use until `*pinned` is released.
    pub allocate_pinned: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            bytes: usize,
            pinned: *mut *mut CoincidePinned,
            memory: *mut *mut c_void,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Releases host memory, which no copy is using.
    pub release_pinned:
        Option<unsafe extern "C" fn(device: *mut CoincideDevice, pinned: *mut CoincidePinned)>,
    /// Creates a queue that runs independently of all others.
    pub create_queue: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut *mut CoincideQueue,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Releases a queue. It may wait for the queue's work.
    pub release_queue:
        Option<unsafe extern "C" fn(device: *mut CoincideDevice, queue: *mut CoincideQueue)>,
    /// Fills `to` from the bytes that start `offset` after `host`, which is a multiple of 8 and
    /// need not be pinned. They stay valid and unchanged until `*done` has fired. If the call
    /// fails, nothing may still be using them.
    pub upload: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            host: *const c_void,
            offset: usize,
            to: *const CoincideView,
            done: *mut *mut CoincideEvent,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Copies all of `from` to the bytes that start `offset` after `host`. As for `upload`, they
    /// are the plug-in's until `*done` has fired.
    pub download: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            from: *const CoincideView,
            host: *mut c_void,
            offset: usize,
            done: *mut *mut CoincideEvent,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Copies between two views that have one size and do not overlap.
    pub copy: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            from: *const CoincideView,
            to: *const CoincideView,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Sets every byte of `view`.
    pub fill: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            view: *const CoincideView,
            byte: u8,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Gives an event that fires, with the device's time, once the queue's work so far is done.
    /// Like that of a copy, it must fire even if nobody waits for it.
    pub record: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            event: *mut *mut CoincideEvent,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Holds back the queue's later work until `event`, from any queue of the device, has fired.
    /// The host does not wait.
    pub queue_wait: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            event: *mut CoincideEvent,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Blocks until the work before `event` is done and its writes are visible.
    pub event_wait: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            event: *mut CoincideEvent,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Sets `*has_fired` to 1 if `event_wait` would return at once, and else to 0.
    pub event_has_fired: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            event: *mut CoincideEvent,
            has_fired: *mut u32,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Gives the device time from `earlier` to `event`. Both came from `record`, and have fired.
    pub event_since: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            event: *mut CoincideEvent,
            earlier: *mut CoincideEvent,
            nanoseconds: *mut u64,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Releases an event, which need not have fired.
    pub release_event:
        Option<unsafe extern "C" fn(device: *mut CoincideDevice, event: *mut CoincideEvent)>,
    /// Compiles a source, or finds by its hash what was compiled beforehand. If there is no such
    /// build, or its options differ, the answer is `COINCIDE_STATUS_UNSUPPORTED`.
    pub compile: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            source: *const CoincideSource,
            module: *mut *mut CoincideModule,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Releases what `compile` or `reload` gave.
    pub release_module:
        Option<unsafe extern "C" fn(device: *mut CoincideDevice, module: *mut CoincideModule)>,
    /// Looks up a kernel, and describes it with `reply->kernel`.
    pub kernel: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            module: *mut CoincideModule,
            name: *const c_char,
            kernel: *mut *mut CoincideKernel,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Releases a kernel.
    pub release_kernel:
        Option<unsafe extern "C" fn(device: *mut CoincideDevice, kernel: *mut CoincideKernel)>,
    /// Runs a kernel over a grid of groups. This is the last function that is required.
    pub launch: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            launch: *const CoincideLaunch,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional, for programs with variables. Loads a module once more, with variables of its own
    /// that have their initial values.
    pub reload: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            module: *mut CoincideModule,
            reloaded: *mut *mut CoincideModule,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional. Looks up a `__device__` or `__constant__` variable: a buffer, and its size.
    pub variable: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            module: *mut CoincideModule,
            name: *const c_char,
            buffer: *mut *mut CoincideBuffer,
            bytes: *mut usize,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional, unless a device has `COINCIDE_CAPABILITY_ADDRESSES`. Gives the address at which
    /// kernels find `view`.
    pub address: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            view: *const CoincideView,
            address: *mut u64,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional. Learns that the contents of `view` are undefined from this point of the queue on.
    pub discard: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            view: *const CoincideView,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional. Sets the `CoincideSchedule` of the queue's later launches.
    pub set_schedule: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            schedule: u32,
            seed: u64,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional. Learns that `view` is a result, so that an uninitialised byte in it is a finding.
    pub require_defined: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            view: *const CoincideView,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional. Calls `reply->mark` with where a kernel last wrote the start of `view`, and then
    /// with any atomic whose order may have decided what it wrote.
    pub last_write: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            view: *const CoincideView,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional. Calls `reply->finding` for each fault seen in the queue's work since the last call.
    pub take_findings: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional, since version 1.1. Learns which stage of a chain the queue's later work belongs
    /// to, for a profiler. `stage` is null if it belongs to none.
    pub set_stage: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            queue: *mut CoincideQueue,
            stage: *const c_char,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Optional, since version 1.1. Calls `reply->metric_group` for each group that the device can
    /// measure, the most useful first. With it, the next three functions are required.
    pub metric_groups: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Starts to measure one of those groups, about once in `period` nanoseconds.
    pub open_metrics: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            group: *const c_char,
            period: u64,
            stream: *mut *mut CoincideMetricStream,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Calls `reply->sample` for each sample since the last call, oldest first, and sets `*lost` to
    /// how many others the device has dropped meanwhile. It must not wait. The host calls it about
    /// once a period while other threads use the device, but never twice at once on one stream.
    pub read_metrics: Option<
        unsafe extern "C" fn(
            device: *mut CoincideDevice,
            stream: *mut CoincideMetricStream,
            lost: *mut u64,
            reply: *mut CoincideReply,
        ) -> CoincideResult,
    >,
    /// Stops measuring, and releases a stream.
    pub release_metrics: Option<
        unsafe extern "C" fn(device: *mut CoincideDevice, stream: *mut CoincideMetricStream),
    >,
}
