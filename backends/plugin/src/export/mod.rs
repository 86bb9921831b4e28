//! The plug-in's side of the C interface, which exports any Rust [`Driver`] as a plug-in.

mod calls;
mod decode;
mod reply;

use std::ffi::c_void;
use std::sync::OnceLock;

use coincide_core::backend::{DeviceError, Driver, FoundDevice, Unavailable};

use crate::abi::*;
use reply::answer;

/// Makes a `cdylib` crate a plug-in, whose devices are all those that a [`Driver`] finds.
///
/// The expression is evaluated once, on first use. A panic becomes an error of the call that it
/// happened in, unless the crate is built with `panic = "abort"`.
///
/// ```
/// use coincide_core::backend::{Backend, DeviceError, Driver, FoundDevice, Unavailable};
///
/// struct Acme;
///
/// impl Driver for Acme {
///     fn name(&self) -> &str {
///         "acme"
///     }
///
///     fn find(&self, _: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
///         Err(Unavailable::new("libacme was not found", "install the Acme runtime"))
///     }
///
///     fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
///         Err(DeviceError::Driver(format!("`{}` does not answer", device.info.name)))
///     }
/// }
///
/// coincide_plugin::export!(Acme);
/// ```
#[macro_export]
macro_rules! export {
    ($driver:expr $(,)?) => {
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn coincide_plugin_entry() -> *const $crate::abi::CoincidePlugin {
                static EXPORTED: $crate::Exported =
                    $crate::Exported::new(|| ::std::boxed::Box::new($driver));
                EXPORTED.table()
            }
        };
    };
}

/// The state behind [`export!`].
pub struct Exported {
    make: fn() -> Box<dyn Driver>,
    listed: OnceLock<Listed>,
    table: OnceLock<Table>,
}

struct Listed {
    driver: Box<dyn Driver>,
    devices: Result<Vec<FoundDevice>, Unavailable>,
}

struct Table(CoincidePlugin);

// SAFETY: its one pointer leads to an `Exported`, whose other fields are `Send` and `Sync`.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

impl Exported {
    /// One whose driver is not made yet.
    pub const fn new(make: fn() -> Box<dyn Driver>) -> Self {
        Self { make, listed: OnceLock::new(), table: OnceLock::new() }
    }

    /// What the entry function returns.
    pub fn table(&'static self) -> *const CoincidePlugin {
        let table = || CoincidePlugin {
            major: COINCIDE_PLUGIN_MAJOR,
            minor: COINCIDE_PLUGIN_MINOR,
            context: std::ptr::from_ref(self).cast_mut().cast(),
            list_devices: Some(list_devices),
            open: Some(open),
            ..calls::of_a_device()
        };
        &raw const self.table.get_or_init(|| Table(table())).0
    }

    fn listed(&self) -> &Listed {
        self.listed.get_or_init(|| {
            let driver = (self.make)();
            Listed { devices: driver.find(None), driver }
        })
    }
}

unsafe extern "C" fn list_devices(context: *mut c_void, reply: *mut CoincideReply) -> u32 {
    // SAFETY: the host passes the table's context, and a reply that lives during the call.
    unsafe {
        answer(reply, |reply| {
            let devices = (*context.cast::<Exported>()).listed().devices.clone()?;
            devices.into_iter().for_each(|device| reply.device(device.info));
            Ok(())
        })
    }
}

unsafe extern "C" fn open(
    context: *mut c_void,
    index: usize,
    device: *mut *mut CoincideDevice,
    reply: *mut CoincideReply,
) -> u32 {
    // SAFETY: the host passes the table's context, and pointers that are valid during the call.
    unsafe {
        answer(reply, |_| {
            let Listed { driver, devices } = (*context.cast::<Exported>()).listed();
            let found = devices.as_ref().ok().and_then(|devices| devices.get(index));
            let missing = || DeviceError::Driver(format!("there is no device {index}"));
            decode::give(device, driver.open(found.ok_or_else(missing)?)?);
            Ok(())
        })
    }
}
