//! Wrappers that own a plug-in's objects. Each keeps alive the objects that must outlive its own,
//! so the plug-in sees releases in the promised order, whatever the order in which wrappers are
//! dropped.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use coincide_core::backend::{DeviceError, Event, Handle, HostMemory};

use super::plugin::Table;
use super::reply::Failure;
use crate::abi::*;
use crate::violation::Violation;

/// An open device.
pub struct Connection {
    pub table: Arc<Table>,
    pub device: *mut CoincideDevice,
}

// SAFETY: the interface lets any thread use a device at any time.
unsafe impl Send for Connection {}
// SAFETY: as above.
unsafe impl Sync for Connection {}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(close) = self.table.0.close {
            // SAFETY: each object of the device holds this connection, so none is left.
            unsafe { close(self.device) };
        }
    }
}

/// Calls a function of an open device, with the arguments between the device and the reply. It
/// needs an `unsafe` block.
macro_rules! call {
    ($connection:expr, $function:ident($($argument:expr),*)) => {{
        let (table, device) = (&$connection.table.0, $connection.device);
        $crate::host::reply::collect(stringify!($function), table.minor, |reply| {
            table.$function.map(|function| function(device, $($argument,)* reply))
        })
    }};
}
pub(super) use call;

type Release<T> = Option<unsafe extern "C" fn(*mut CoincideDevice, *mut T)>;

/// A kind of object.
pub trait Kind: Sized + 'static {
    fn release(table: &CoincidePlugin) -> Release<Self>;
}

macro_rules! kinds {
    ($($kind:ident: $release:ident),+) => {$(
        impl Kind for $kind {
            fn release(table: &CoincidePlugin) -> Release<Self> {
                table.$release
            }
        }
    )+};
}

kinds!(
    CoincideBuffer: release_buffer, CoincidePinned: release_pinned, CoincideQueue: release_queue,
    CoincideEvent: release_event, CoincideModule: release_module, CoincideKernel: release_kernel,
    CoincideMetricStream: release_metrics
);

/// One object, which is released when this is dropped.
pub struct Object<T: Kind> {
    raw: NonNull<T>,
    /// The module or the queue that it came from. Fields are dropped after `drop`, in this order.
    _parent: Option<Handle>,
    connection: Arc<Connection>,
}

// SAFETY: the interface lets any thread use any object at any time.
unsafe impl<T: Kind> Send for Object<T> {}
// SAFETY: as above.
unsafe impl<T: Kind> Sync for Object<T> {}

impl<T: Kind> Drop for Object<T> {
    fn drop(&mut self) {
        if let Some(release) = T::release(&self.connection.table.0) {
            // SAFETY: this is the one owner, and its device and its parent are still alive.
            unsafe { release(self.connection.device, self.raw.as_ptr()) };
        }
    }
}

impl Connection {
    /// Lets `create` call `function` with the place for a new object, and takes that over. This
    /// happens even if the rest of the answer is malformed, so that the object is released.
    pub fn create<T: Kind, Answers>(
        self: &Arc<Self>,
        function: &'static str,
        parent: Option<&Handle>,
        create: impl FnOnce(*mut *mut T) -> Result<Answers, Failure>,
    ) -> Result<(Object<T>, Answers), Failure> {
        let mut raw = std::ptr::null_mut();
        let answers = create(&raw mut raw);
        let has_succeeded = answers.as_ref().err().is_none_or(Failure::claims_success);
        let object = NonNull::new(raw).filter(|_| has_succeeded).map(|raw| Object {
            raw,
            _parent: parent.cloned(),
            connection: self.clone(),
        });
        let answers = answers?;
        Ok((object.ok_or_else(|| Failure::null(function))?, answers))
    }

    /// The plug-in's pointer for one of this device's objects.
    pub fn raw<T: Kind>(&self, handle: &Handle) -> Result<*mut T, DeviceError> {
        self.own(handle.get()?)
    }

    pub fn raw_event(&self, event: &dyn Event) -> Result<*mut CoincideEvent, DeviceError> {
        self.own(event.get()?)
    }

    fn own<T: Kind>(&self, object: &Object<T>) -> Result<*mut T, DeviceError> {
        match std::ptr::eq(self, &*object.connection) {
            true => Ok(object.raw.as_ptr()),
            false => Err(DeviceError::Driver("the object belongs to another device".into())),
        }
    }
}

impl Event for Object<CoincideEvent> {
    fn wait(&self) -> Result<(), DeviceError> {
        // SAFETY: the event is this device's, and alive.
        unsafe { call!(self.connection, event_wait(self.raw.as_ptr())) }?;
        Ok(())
    }

    fn has_fired(&self) -> Result<bool, DeviceError> {
        let mut has_fired = 0;
        // SAFETY: the event is this device's, and alive.
        unsafe { call!(self.connection, event_has_fired(self.raw.as_ptr(), &raw mut has_fired)) }?;
        Ok(has_fired != 0)
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError> {
        let (event, earlier) = (self.raw.as_ptr(), self.connection.raw_event(earlier)?);
        let mut nanoseconds = 0;
        // SAFETY: both events are this device's, and alive.
        unsafe { call!(self.connection, event_since(event, earlier, &raw mut nanoseconds)) }?;
        Ok(Duration::from_nanos(nanoseconds))
    }
}

/// Host memory that a plug-in has allocated.
pub struct Pinned {
    start: *mut u8,
    len: usize,
    _owner: Object<CoincidePinned>,
}

// SAFETY: it is plain memory, which only this value reaches.
unsafe impl Send for Pinned {}
// SAFETY: through `&Pinned` it is only read.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// # Safety
    /// `start` is null, or leads to `len` bytes that are ours while `owner` lives.
    pub unsafe fn new(
        owner: Object<CoincidePinned>,
        start: *mut u8,
        len: usize,
    ) -> Result<Self, Failure> {
        const FUNCTION: &str = "allocate_pinned";
        if start.is_null() {
            return Err(Failure::null(FUNCTION));
        }
        if !start.addr().is_multiple_of(8) {
            return Err(Failure::malformed(FUNCTION, Violation::MisalignedMemory));
        }
        // SAFETY: the caller's promise. Rust may only read bytes that are initialised.
        unsafe { start.write_bytes(0, len) };
        Ok(Self { start, len, _owner: owner })
    }
}

impl HostMemory for Pinned {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are ours while the owner lives, and a copy into them owns `self`.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}
