//! Opens Level Zero's loader at run time, and wraps the calls to its functions.

use std::ffi::c_void;
use std::sync::LazyLock;
use std::{env, mem, ptr};

use libloading::Library;

use super::error::{ENABLE, Error, LOADER};
use super::types::*;

/// Any of the driver's objects.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Handle(*mut c_void);

// SAFETY: Level Zero's objects belong to no thread.
unsafe impl Send for Handle {}

impl Handle {
    pub const NULL: Self = Self(ptr::null_mut());
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)+) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> u32,)+
            _library: Library,
        }

        impl Api {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the loader is trusted, and each function has the header's signature.
                unsafe {
                    let library = Library::new(LOADER)?;
                    Ok(Self { $($name: *library.get(stringify!($name))?,)+ _library: library })
                }
            }
        }
    };
}

functions! {
    zeInit(u32);
    zeDriverGet(*mut u32, *mut Handle);
    zeDeviceGet(Handle, *mut u32, *mut Handle);
    zeDeviceGetSubDevices(Handle, *mut u32, *mut Handle);
    zeDeviceGetProperties(Handle, *mut DeviceProperties);
    zeDevicePciGetPropertiesExt(Handle, *mut PciProperties);
    zeDeviceGetGlobalTimestamps(Handle, *mut u64, *mut u64);
    zeContextCreate(Handle, *const ContextDescription, *mut Handle);
    zeContextDestroy(Handle);
    zetMetricGroupGet(Handle, *mut u32, *mut Handle);
    zetMetricGroupGetProperties(Handle, *mut GroupProperties);
    zetMetricGroupCalculateMetricValues(Handle, u32, usize, *const u8, *mut u32, *mut TypedValue);
    zetMetricGroupCalculateMultipleMetricValuesExp(
        Handle, u32, usize, *const u8, *mut u32, *mut u32, *mut u32, *mut TypedValue
    );
    zetMetricGet(Handle, *mut u32, *mut Handle);
    zetMetricGetProperties(Handle, *mut MetricProperties);
    zetContextActivateMetricGroups(Handle, Handle, u32, *mut Handle);
    zetMetricStreamerOpen(Handle, Handle, Handle, *mut StreamerDescription, Handle, *mut Handle);
    zetMetricStreamerReadData(Handle, u32, *mut usize, *mut u8);
    zetMetricStreamerClose(Handle);
}

/// Calls a function and checks its status. It needs an `unsafe` block.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        $crate::level_zero::api::check(stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(super) use call;

impl Api {
    /// The initialised loader.
    pub fn get() -> Result<&'static Self, Error> {
        static LOADED: LazyLock<Result<Api, Error>> = LazyLock::new(|| {
            // The driver reads this as it starts. Setting it here would race with other threads,
            // and makes a driver that lacks its metrics library fail for all its other users too.
            if env::var_os(ENABLE).is_none_or(|value| value != "1") {
                return Err(Error::NotEnabled);
            }
            Api::load().map_err(|error| Error::NoLoader(error.into()))
        });
        // A loader is never unloaded, even after a failure: its drivers may have started threads.
        static STARTED: LazyLock<Result<&Api, Error>> = LazyLock::new(|| {
            let api = LOADED.as_ref().map_err(Error::clone)?;
            // SAFETY: it takes only flags, and may be called more than once.
            unsafe { call!(api, zeInit(ZE_INIT_FLAG_GPU_ONLY)) }.map(|()| api)
        });
        STARTED.clone()
    }
}

/// Turns the status that `function` returned into a result.
pub fn check(function: &'static str, status: u32) -> Result<(), Error> {
    match status {
        ZE_RESULT_SUCCESS => Ok(()),
        _ => Err(Error::CallFailed { function, status }),
    }
}

/// The items of a function that is asked first for their count, with null, and then for them.
pub fn list<T: Clone>(
    blank: T,
    mut get: impl FnMut(*mut u32, *mut T) -> Result<(), Error>,
) -> Result<Vec<T>, Error> {
    let mut count = 0;
    get(&raw mut count, ptr::null_mut())?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        get(&raw mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// A struct that starts with a [`Header`], and for which zeroes are a valid value.
pub trait Structure: Sized {
    /// One with its type, and all else zero.
    fn blank() -> Self;
}

macro_rules! structures {
    ($($name:ident = $code:ident,)+) => {$(
        impl Structure for $name {
            fn blank() -> Self {
                let header = Header { structure: $code, next: ptr::null_mut() };
                // SAFETY: it holds only integers and raw pointers.
                Self { header, ..unsafe { mem::zeroed() } }
            }
        }
    )+};
}

structures! {
    ContextDescription = ZE_STRUCTURE_TYPE_CONTEXT_DESC,
    PciProperties = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES,
    DeviceProperties = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
    GroupProperties = ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES,
    MetricProperties = ZET_STRUCTURE_TYPE_METRIC_PROPERTIES,
    StreamerDescription = ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC,
}
