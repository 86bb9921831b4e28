//! The backends and chains that a run can name.

use std::env;
use std::sync::{Arc, OnceLock};

use coincide_core::Error;
use coincide_core::backend::{Backend, DeviceError, DeviceInfo, Driver, FoundDevice, Unavailable};
use coincide_core::chain::Chain;
use coincide_core::device::Device;
use coincide_formats::names::unknown_name;

use crate::Stop;
use crate::simulation::Simulation;

/// Named factories of backends, and named chains.
#[derive(Clone)]
pub struct Registry {
    drivers: Vec<Arc<dyn Driver>>,
    chains: Vec<Arc<dyn Chain>>,
    /// Whether the driver `sim` is ours, and not one that a user has put in its place.
    has_own_simulator: bool,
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
                #[cfg(feature = "plugin")]
                Arc::new(coincide_plugin::PluginDriver),
            ],
            chains: coincide_chains::all(),
            has_own_simulator: cfg!(feature = "sim"),
        }
    }

    /// Adds a backend, in place of any with its name.
    pub fn with_driver(mut self, driver: impl Driver + 'static) -> Self {
        self.drivers.retain(|known| known.name() != driver.name());
        self.has_own_simulator &= driver.name() != "sim";
        self.drivers.push(Arc::new(driver));
        self
    }

    /// The same registry, in which the built-in simulator runs as `simulation` says.
    #[cfg_attr(not(feature = "sim"), allow(unused_variables))]
    pub(crate) fn simulating(&self, simulation: Simulation) -> Self {
        #[cfg(feature = "sim")]
        if self.has_own_simulator {
            let driver = crate::profiles::SimDriver::new(simulation);
            return Self { has_own_simulator: true, ..self.clone().with_driver(driver) };
        }
        self.clone()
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
        let (mut found, names) =
            (Found::default(), Vec::from_iter(names.iter().map(|name| name.as_ref().to_owned())));
        for name in self.expand(&names)? {
            found.add(self, &name, self.list(&name), &names)?;
        }
        found.with_a_device_for_each(&names)
    }

    /// [`Registry::find`] for the comma-separated names in `COINCIDE_BACKENDS`.
    pub fn find_from_env(&self) -> Result<Found, Stop> {
        self.find(&names_from_env())
    }

    /// The names to ask the drivers for, given the user's `names`. Each plug-in is asked for
    /// separately, so that a broken one does not hide the others.
    #[doc(hidden)]
    pub fn expand(&self, names: &[String]) -> Result<Vec<String>, Stop> {
        let all = self.drivers.iter().map(|driver| driver.name().to_owned());
        let mut expanded = indexmap::IndexSet::new();
        for name in names.iter().cloned().chain(all.filter(|_| names.is_empty())) {
            self.driver(&name)?;
            let plugins = if name == "plugin" { plugins() } else { Vec::new() };
            expanded.extend(if plugins.is_empty() { vec![name] } else { plugins });
        }
        Ok(Vec::from_iter(expanded))
    }

    /// The devices for one name from [`Registry::expand`]. A successful result is never empty.
    pub(crate) fn list(&self, name: &str) -> Result<Vec<FoundDevice>, Unavailable> {
        let driver =
            self.driver(name).map_err(|stop| Unavailable::new(stop.to_string(), "register it"))?;
        let devices = driver.find(name.split_once(':').map(|(_, selector)| selector))?;
        if devices.is_empty() {
            return Err(Unavailable::new("its driver lists no device", "check its installation"));
        }
        Ok(devices)
    }

    fn driver(&self, name: &str) -> Result<&Arc<dyn Driver>, Stop> {
        let driver = name.split_once(':').map_or(name, |(driver, _)| driver);
        named("backend", driver, &self.drivers, |driver| driver.name())
    }

    /// Every chain in the registry.
    #[doc(hidden)]
    pub fn chains(&self) -> &[Arc<dyn Chain>] {
        &self.chains
    }

    /// The chain with this name, or an error that suggests similar names.
    #[doc(hidden)]
    pub fn chain(&self, name: &str) -> Result<Arc<dyn Chain>, Stop> {
        named("chain", name, &self.chains, |chain| chain.name()).cloned()
    }
}

/// The comma-separated backend names in `COINCIDE_BACKENDS`.
pub fn names_from_env() -> Vec<String> {
    let names = env::var_os("COINCIDE_BACKENDS").unwrap_or_default();
    let names = names.to_string_lossy();
    names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}

#[cfg(feature = "plugin")]
fn plugins() -> Vec<String> {
    coincide_plugin::search_path().iter().map(|path| format!("plugin:{}", path.display())).collect()
}

#[cfg(not(feature = "plugin"))]
fn plugins() -> Vec<String> {
    Vec::new()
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
#[derive(Default)]
#[non_exhaustive]
pub struct Found {
    /// The devices, each once.
    pub targets: Vec<Target>,
    /// The drivers that have no device here, with the reason.
    pub missing: Vec<(String, Unavailable)>,
}

impl Found {
    /// Fails if a driver that was `asked` for has no device. A name that stands for several
    /// plug-ins needs a device from only one of them.
    pub(crate) fn with_a_device_for_each(self, asked: &[String]) -> Result<Self, Stop> {
        let is_of = |name: &str, driver: &str| name.split(':').next() == Some(driver);
        let is_empty =
            |driver: &&String| !self.targets.iter().any(|target| is_of(&target.name, driver));
        let mut missing = self.missing.iter();
        match missing
            .find(|(name, _)| asked.iter().filter(is_empty).any(|driver| is_of(name, driver)))
        {
            Some((name, why)) => Err(Stop::Unavailable(format!("`{name}` is unavailable: {why}"))),
            None => Ok(self),
        }
    }

    /// Takes the answer to [`Registry::list`] for `name`.
    pub(crate) fn add(
        &mut self,
        registry: &Registry,
        name: &str,
        devices: Result<Vec<FoundDevice>, Unavailable>,
        asked: &[String],
    ) -> Result<(), Stop> {
        let devices = match devices {
            Ok(devices) => devices,
            Err(why)
                if asked.is_empty()
                    || !why.is_bad_input && !asked.iter().any(|given| given == name) =>
            {
                self.missing.push((name.to_owned(), why));
                return Ok(());
            }
            Err(why) if why.is_bad_input => return Err(Stop::BadInput(why.reason)),
            Err(why) => return Err(Stop::Unavailable(format!("`{name}` is unavailable: {why}"))),
        };
        for found in devices {
            let target = Target::new(registry.driver(name)?.clone(), found);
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
    layers: Vec<Arc<Wrap>>,
    opened: Arc<OnceLock<Result<Device, DeviceError>>>,
}

type Wrap = dyn Fn(Box<dyn Backend>) -> Box<dyn Backend> + Send + Sync;

impl Target {
    /// The target for a device that `driver` has found.
    #[doc(hidden)]
    pub fn new(driver: Arc<dyn Driver>, found: FoundDevice) -> Self {
        let name = match &found.selector {
            Some(selector) => format!("{}:{selector}", driver.name()),
            None => driver.name().to_owned(),
        };
        Self { name, driver, found, layers: Vec::new(), opened: Arc::default() }
    }

    /// The same device, which will be opened again with `wrap` around its backend.
    pub fn layered(
        &self,
        wrap: impl Fn(Box<dyn Backend>) -> Box<dyn Backend> + Send + Sync + 'static,
    ) -> Self {
        let mut layered = Self { opened: Arc::default(), ..self.clone() };
        layered.layers.push(Arc::new(wrap));
        layered
    }

    /// The name that picks exactly this device, such as `opencl:0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The device's properties.
    pub fn info(&self) -> &DeviceInfo {
        &self.found.info
    }

    /// Opens a new backend for the device. [`Target::open`] shares one instead.
    pub fn open_backend(&self) -> Result<Box<dyn Backend>, DeviceError> {
        let backend = self.driver.open(&self.found)?;
        Ok(self.layers.iter().fold(backend, |inner, wrap| wrap(inner)))
    }

    /// The open device.
    pub fn open(&self) -> Result<Device, Error> {
        Ok(self.opened.get_or_init(|| self.open_backend().map(Device::new)).clone()?)
    }
}
