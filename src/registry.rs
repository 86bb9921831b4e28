//! The backends and chains that a run can name.

use std::env;
use std::sync::{Arc, OnceLock};

use coincide_core::Error;
use coincide_core::backend::{DeviceError, DeviceInfo, Driver, FoundDevice, Unavailable};
use coincide_core::chain::Chain;
use coincide_core::device::Device;

use crate::Stop;
use crate::stop::unknown_name;

/// Named factories of backends, and named chains.
#[derive(Clone)]
pub struct Registry {
    drivers: Vec<Arc<dyn Driver>>,
    chains: Vec<Arc<dyn Chain>>,
}

impl Registry {
    /// Every chain and backend that this build has.
    pub fn builtin() -> Self {
        Self {
            drivers: vec![
                Arc::new(coincide_scalar::ScalarDriver),
                #[cfg(feature = "sim")]
                Arc::new(crate::profiles::SimDriver::default()),
                #[cfg(feature = "opencl")]
                Arc::new(coincide_opencl::OpenClDriver),
                #[cfg(feature = "cuda")]
                Arc::new(coincide_cuda::CudaDriver),
            ],
            chains: coincide_chains::all(),
        }
    }

    /// Adds a backend, in place of any with its name.
    pub fn with_driver(mut self, driver: impl Driver + 'static) -> Self {
        self.drivers.retain(|known| known.name() != driver.name());
        self.drivers.push(Arc::new(driver));
        self
    }

    /// Adds a chain, in place of any with its name.
    pub fn with_chain(mut self, chain: impl Chain + 'static) -> Self {
        self.chains.retain(|known| known.name() != chain.name());
        self.chains.push(Arc::new(chain));
        self
    }

    /// The devices that `names` pick, each written `DRIVER[:SELECTOR]`; all must be there. With no
    /// names, every device that is there.
    pub fn find(&self, names: &[impl AsRef<str>]) -> Result<Found, Stop> {
        let mut found = Found { targets: Vec::new(), missing: Vec::new() };
        if names.is_empty() {
            for driver in &self.drivers {
                if let Err(why) = found.add(driver, None) {
                    found.missing.push((driver.name().to_owned(), why));
                }
            }
        }
        for name in names.iter().map(AsRef::as_ref) {
            let (driver, selector) =
                name.split_once(':').map_or((name, None), |(a, b)| (a, Some(b)));
            let driver = named("backend", driver, &self.drivers, |driver| driver.name())?;
            let unavailable = |why: Unavailable| match why.is_bad_input {
                true => Stop::BadInput(why.reason),
                false => Stop::Unavailable(format!("`{name}` is unavailable: {why}")),
            };
            found.add(driver, selector).map_err(unavailable)?;
        }
        Ok(found)
    }

    /// [`Registry::find`] for the comma-separated names in `COINCIDE_BACKENDS`.
    pub fn find_from_env(&self) -> Result<Found, Stop> {
        let names = env::var_os("COINCIDE_BACKENDS").unwrap_or_default();
        let names = names.to_string_lossy();
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        self.find(&names.collect::<Vec<_>>())
    }

    pub(crate) fn chain(&self, name: &str) -> Result<Arc<dyn Chain>, Stop> {
        named("chain", name, &self.chains, |chain| chain.name()).cloned()
    }
}

fn named<'a, T>(
    kind: &str,
    name: &str,
    all: &'a [T],
    name_of: fn(&T) -> &str,
) -> Result<&'a T, Stop> {
    all.iter().find(|item| name_of(item) == name).ok_or_else(|| {
        Stop::BadInput(unknown_name(kind, name, &all.iter().map(name_of).collect::<Vec<_>>()))
    })
}

/// The answer of [`Registry::find`].
#[non_exhaustive]
pub struct Found {
    /// The devices, each once.
    pub targets: Vec<Target>,
    /// The drivers that have no device here, with the reason.
    pub missing: Vec<(String, Unavailable)>,
}

impl Found {
    fn add(&mut self, driver: &Arc<dyn Driver>, selector: Option<&str>) -> Result<(), Unavailable> {
        let devices = driver.find(selector)?;
        if devices.is_empty() {
            return Err(Unavailable::new("its driver lists no device", "check its installation"));
        }
        for found in devices {
            let target = Target::new(driver.clone(), found);
            if self.targets.iter().all(|known| known.name != target.name) {
                self.targets.push(target);
            }
        }
        Ok(())
    }
}

/// A device that was found, and is opened on first use. Clones share it.
#[derive(Clone)]
pub struct Target {
    name: String,
    driver: Arc<dyn Driver>,
    found: FoundDevice,
    opened: Arc<OnceLock<Result<Device, DeviceError>>>,
}

impl Target {
    pub(crate) fn new(driver: Arc<dyn Driver>, found: FoundDevice) -> Self {
        let name = match &found.selector {
            Some(selector) => format!("{}:{selector}", driver.name()),
            None => driver.name().to_owned(),
        };
        Self { name, driver, found, opened: Arc::default() }
    }

    /// The name that picks exactly this device, such as `opencl:0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The device's properties.
    pub fn info(&self) -> &DeviceInfo {
        &self.found.info
    }

    /// The open device.
    pub fn open(&self) -> Result<Device, Error> {
        Ok(self.opened.get_or_init(|| self.driver.open(&self.found).map(Device::new)).clone()?)
    }
}
