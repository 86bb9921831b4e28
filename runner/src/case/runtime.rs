//! The probes of the `runtime` suite, as built-in cases.

use coincide_core::backend::DeviceInfo;

use super::location::CaseLocation;
use crate::runtime::{PROBES, Probe};

const FOLDER: &str = "runtime/";

/// The names of the suite's cases, the most basic first.
pub fn names() -> impl Iterator<Item = String> {
    PROBES.iter().map(|probe| format!("{FOLDER}{}", probe.name))
}

/// A case that tests one promise of the backend interface.
pub struct RuntimeCase {
    /// It gives only the name, since a probe has no files.
    pub location: CaseLocation,
    /// The promise and its test.
    pub probe: &'static Probe,
}

impl RuntimeCase {
    /// The case at `location`, if it belongs to the `runtime` suite.
    pub fn at(location: &CaseLocation) -> Option<Self> {
        let name = location.name.strip_prefix(FOLDER).filter(|_| location.is_builtin)?;
        let probe = PROBES.iter().find(|probe| probe.name == name)?;
        Some(Self { location: location.clone(), probe })
    }

    /// Why the case cannot run on `device`, if it cannot.
    pub fn obstacle(&self, device: &DeviceInfo) -> Option<String> {
        self.probe.obstacle(device)
    }
}
