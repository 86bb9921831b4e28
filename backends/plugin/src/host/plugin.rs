//! Checks a plug-in's table of functions, and lists and opens its devices.

use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_core::backend::{Backend, DeviceError, DeviceInfo, Unavailable};

use super::backend::PluginBackend;
use super::objects::Connection;
use super::refusal;
use super::reply::{Failure, collect};
use crate::abi::{COINCIDE_PLUGIN_MAJOR, COINCIDE_PLUGIN_MINOR, CoincidePlugin};
use crate::record;
use crate::violation::Violation;

/// A plug-in that has at least one device.
#[derive(Clone)]
pub struct Plugin {
    table: Arc<Table>,
    devices: Vec<DeviceInfo>,
}

/// Our copy of a plug-in's struct. Every required function is there.
pub struct Table(pub CoincidePlugin);

// SAFETY: the interface lets any thread use the functions, and `context` only goes to them.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

/// Why a plug-in's table of functions is refused.
#[derive(Debug, thiserror::Error)]
enum TableError {
    #[error("its `coincide_plugin_entry` returned null")]
    Null,
    #[error(
        "it is for version {major}.{minor} of the plug-in interface, and this coincide has \
         {COINCIDE_PLUGIN_MAJOR}.{COINCIDE_PLUGIN_MINOR}; {}build it with the header that \
         `coincide kernels` writes",
        if *major > COINCIDE_PLUGIN_MAJOR { "use a newer coincide, or " } else { "" }
    )]
    OtherVersion { major: u32, minor: u32 },
    #[error(transparent)]
    Unreadable(#[from] Violation),
    #[error("its required function {0} is null")]
    NullFunction(&'static str),
    #[error("its required functions {} are null", .0.join(", "))]
    NullFunctions(Vec<&'static str>),
    #[error("a device has `COINCIDE_CAPABILITY_ADDRESSES`, but `address` is null")]
    NoAddressFunction,
}

impl Plugin {
    /// Checks what the entry function of the library at `place` returned, and lists its devices.
    ///
    /// # Safety
    /// `table` is null, or it and its functions keep the rules of the interface for ever.
    pub unsafe fn new(place: &str, table: *const CoincidePlugin) -> Result<Self, Unavailable> {
        // SAFETY: the caller's promise.
        let table = unsafe { checked(table) }.map_err(|problem| refusal(place, problem))?;
        let _alone = one_at_a_time();
        let listed = collect("list_devices", table.minor, |reply| {
            // SAFETY: the context is the plug-in's own, and the reply outlives the call.
            table.list_devices.map(|list| unsafe { list(table.context, reply) })
        });
        let devices = listed.map_err(|failure| failure.into_unavailable(place))?.devices;
        if devices.is_empty() {
            let reason = format!("{place}: it lists no device");
            return Err(Unavailable::new(reason, "check the installation of its driver"));
        }
        if table.address.is_none() && devices.iter().any(|device| device.addresses) {
            return Err(refusal(place, TableError::NoAddressFunction));
        }
        Ok(Self { table: Arc::new(Table(table)), devices })
    }

    /// Its devices, in its own order.
    pub fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }

    /// Opens one of them.
    pub fn open(&self, index: usize) -> Result<Box<dyn Backend>, DeviceError> {
        let info = (self.devices.get(index))
            .ok_or_else(|| DeviceError::Driver(format!("the plug-in has no device {index}")))?;
        let (table, mut device, _alone) = (&self.table.0, ptr::null_mut(), one_at_a_time());
        collect("open", table.minor, |reply| {
            // SAFETY: the index is that of a listed device, and the pointers outlive the call.
            table.open.map(|open| unsafe { open(table.context, index, &raw mut device, reply) })
        })?;
        if device.is_null() {
            return Err(Failure::null("open").into());
        }
        let connection = Arc::new(Connection { table: self.table.clone(), device });
        Ok(Box::new(PluginBackend { connection, info: info.clone() }))
    }
}

/// Some drivers are not safe to initialise from two threads.
pub fn one_at_a_time() -> MutexGuard<'static, ()> {
    static STARTING: Mutex<()> = Mutex::new(());
    STARTING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
/// `table` is null, or starts with a size and a version, and has that size.
unsafe fn checked(table: *const CoincidePlugin) -> Result<CoincidePlugin, TableError> {
    if table.is_null() {
        return Err(TableError::Null);
    }
    // SAFETY: every version starts with these fields. Another may have any size, so it comes first.
    let (major, minor) = unsafe {
        ((&raw const (*table).major).read_unaligned(), (&raw const (*table).minor).read_unaligned())
    };
    if major != COINCIDE_PLUGIN_MAJOR {
        return Err(TableError::OtherVersion { major, minor });
    }
    // SAFETY: the caller's promise.
    let table = unsafe { record::read(table) }?;
    macro_rules! null_among {
        ($($function:ident)+) => {
            [$(table.$function.is_none().then_some(concat!("`", stringify!($function), "`"))),+]
        };
    }
    let null = null_among!(
        list_devices open close allocate release_buffer allocate_pinned release_pinned create_queue
        release_queue upload download copy fill record queue_wait event_wait event_has_fired
        event_since release_event compile release_module kernel release_kernel launch
    );
    let of_streams =
        table.metric_groups.map(|_| null_among!(open_metrics read_metrics release_metrics));
    match null.into_iter().chain(of_streams.unwrap_or_default()).flatten().collect::<Vec<_>>()[..] {
        [] => Ok(table),
        [one] => Err(TableError::NullFunction(one)),
        ref several => Err(TableError::NullFunctions(several.to_vec())),
    }
}
