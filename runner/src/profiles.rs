//! The driver `sim`. Each of its devices is the simulator with a hardware profile, which is either
//! shipped with coincide or read from a user's file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use coincide_core::backend::{Backend, DeviceError, Driver, FoundDevice, Unavailable};
use coincide_formats::InputError;
use coincide_formats::yaml::Document;
use coincide_sim::{PROFILES, Profile, Simulator};
use serde::Deserialize;

use crate::simulation::Simulation;

const FORMAT: u32 = 1;

/// The simulator's driver. It keeps the profiles that it has found, by selector.
#[derive(Default)]
pub struct SimDriver {
    profiles: Mutex<HashMap<String, Profile>>,
    simulation: Simulation,
}

impl SimDriver {
    /// A driver that gives each profile that it finds the checks and the threads of `simulation`.
    pub fn new(simulation: Simulation) -> Self {
        Self { simulation, ..Self::default() }
    }

    /// Makes `profile` a device, which `selector` names.
    pub fn add(&self, selector: &str, profile: Profile) -> FoundDevice {
        let found = FoundDevice::new(Some(selector.to_owned()), profile.describe());
        self.profiles
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(selector.to_owned(), profile);
        found
    }
}

impl Driver for SimDriver {
    fn name(&self) -> &str {
        "sim"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        let selector = selector.unwrap_or(PROFILES[0].0);
        Ok(vec![self.add(selector, load(selector, self.simulation)?)])
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        let profiles = self.profiles.lock().unwrap_or_else(PoisonError::into_inner);
        let profile = device.selector.as_ref().and_then(|selector| profiles.get(selector));
        let unknown = || DeviceError::Driver(format!("`{}` was never found", device.info.name));
        Ok(Box::new(Simulator::new(profile.ok_or_else(unknown)?.clone())))
    }
}

/// The profile that `selector` names, with the checks and the threads of `simulation`.
pub(crate) fn load(selector: &str, simulation: Simulation) -> Result<Profile, Unavailable> {
    let document = match PROFILES.iter().find(|(name, _)| *name == selector) {
        Some(&(name, text)) => Ok(Document { path: name.into(), text: text.into() }),
        None if selector.contains(['.', '/']) || Path::new(selector).is_file() => {
            Document::read(selector)
        }
        None => {
            let names = PROFILES.map(|(name, _)| name).join(", ");
            let (reason, remedy) = (
                format!("there is no profile `{selector}`"),
                format!("choose from {names}, or name a YAML file"),
            );
            return Err(Unavailable::new(reason, remedy));
        }
    };
    let mut profile = document.and_then(|document| parse(&document)).map_err(|stop| {
        let mut why = Unavailable::new(stop.to_string(), "mend the profile");
        why.is_bad_input = true;
        why
    })?;
    (profile.checks, profile.threads) = (simulation.checks.0, simulation.threads);
    (profile.asks_ptxas, profile.varies_shapes) = (true, simulation.varies_shapes);
    Ok(profile)
}

fn parse(document: &Document) -> Result<Profile, InputError> {
    #[derive(Deserialize)]
    #[serde(expecting = "a profile, with keys such as `format` and `sub_group_width`")]
    struct Heading {
        format: u32,
    }
    document.require_format(document.parse::<Heading>()?.format, FORMAT)?;
    let profile: Profile = document.parse()?;
    profile.check().map_err(|error| document.at(error.key()).error(error))?;
    Ok(profile)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_gets_the_checks_and_the_threads_of_its_driver() {
        let simulation = Simulation {
            checks: "race".parse().unwrap(),
            threads: std::num::NonZeroUsize::new(3),
            ..Simulation::default()
        };
        let driver = SimDriver::new(simulation);
        driver.find(Some("wave64")).unwrap();
        let profile = &driver.profiles.lock().unwrap()["wave64"];
        assert_eq!((profile.checks, profile.threads), (simulation.checks.0, simulation.threads));
    }

    #[test]
    fn what_a_profile_leaves_out_is_as_in_the_default_one() {
        let parsed = |text: &str| parse(&Document { path: String::new(), text: text.into() });
        assert_eq!(parsed("format: 1").unwrap(), parsed(PROFILES[0].1).unwrap());
    }
}
