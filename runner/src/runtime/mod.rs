//! The `runtime` suite: built-in cases that hold a backend to its contract, one promise each.
//!
//! A case builds only on what the cases before it have shown, so the first failure is the most
//! basic. What it expects is worked out here, on the host, and never by a backend or a twin.

mod atomics;
mod evidence;
mod floats;
mod groups;
mod launches;
mod memory;
mod numbers;
mod pipeline;
mod probes;
mod queues;
mod recovery;
mod rig;

use coincide_core::Error;
use coincide_core::backend::{DeviceError, DeviceInfo};
use coincide_core::chain::RunOptions;
use coincide_core::program::{Int64Use, Language, Math, Program, Source};

pub use probes::PROBES;
pub use rig::{Rig, Run};

/// One promise that every backend must keep, and the test of it.
pub struct Probe {
    /// The name of its case, after `runtime/`.
    pub name: &'static str,
    needs: Needs,
    /// Tests the promise on the rig's device.
    pub test: fn(&mut Rig<'_>) -> Tested,
    /// The promise, as a clause that can follow "the promise that".
    pub promise: &'static str,
    /// What usually mends a backend that breaks the promise.
    pub help: &'static str,
}

/// What a device must declare for a probe to apply to it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Memory,
    Kernels,
    StrictMaths,
    Denormals,
    Int64,
    StrictMathsAndInt64,
}

type Tested<T = ()> = Result<T, ProbeFailure>;

/// Why a probe has ended early.
pub enum ProbeFailure {
    /// The promise is broken, and this is the evidence.
    Broken(String),
    /// A call has failed or was refused.
    Call(Error),
}

impl From<Error> for ProbeFailure {
    fn from(error: Error) -> Self {
        Self::Call(error)
    }
}

impl From<DeviceError> for ProbeFailure {
    fn from(error: DeviceError) -> Self {
        Self::Call(error.into())
    }
}

/// Ends a probe with the formatted evidence unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($evidence:tt)+) => {
        if !$condition {
            return Err($crate::runtime::ProbeFailure::Broken(format!($($evidence)+)));
        }
    };
}
use ensure;

impl Probe {
    /// Why the probe cannot run on `device`, if it cannot.
    pub fn obstacle(&self, device: &DeviceInfo) -> Option<String> {
        let (needs, most) = (self.needs, device.max_group_size[0]);
        let size = RunOptions::GROUP_SIZES[0];
        if needs == Needs::Memory {
            return None;
        }
        if needs == Needs::Denormals && !device.denormals {
            return Some("the case needs denormals, and the device flushes them to zero".into());
        }
        if matches!(needs, Needs::Int64 | Needs::StrictMathsAndInt64) && device.lacks_int64 {
            return Some(Int64Use::REASON.into());
        }
        if size > most {
            return Some(format!(
                "the case needs groups of {size}, and the device has at most {most}"
            ));
        }
        let mut program = program_for(device);
        if matches!(needs, Needs::StrictMaths | Needs::StrictMathsAndInt64 | Needs::Denormals) {
            program.options.math = Math::Strict;
        }
        device.source_for(&program).err().map(|error| error.to_string())
    }
}

/// The probe kernels. A device that cannot keep strict maths still runs those on integers, and one
/// without 64-bit integers gets only the files that do without them.
fn program_for(device: &DeviceInfo) -> Program {
    let mut program = coincide_chains::probes::program();
    if !device.exact_division {
        program.options.math = Math::Native;
    }
    let is_limited =
        |source: &&mut Source| device.lacks_int64 && source.language() == Language::OpenCl;
    for source in program.sources.iter_mut().filter(is_limited) {
        let files = source.files().filter(|(_, text)| Int64Use::of(text) == Int64Use::Never);
        *source = Source::from_files(Language::OpenCl, files);
    }
    program
}

#[cfg(test)]
mod tests {
    use coincide_core::backend::DeviceKind;

    use super::*;

    fn runnable(device: &DeviceInfo) -> Vec<&'static str> {
        let probes = PROBES.iter().filter(|probe| probe.obstacle(device).is_none());
        probes.map(|probe| probe.name).collect()
    }

    #[test]
    fn a_device_runs_the_cases_that_it_declares_enough_for() {
        let mut device = DeviceInfo::new("new", "0.1", DeviceKind::Gpu);
        assert!(runnable(&device).contains(&"copy") && !runnable(&device).contains(&"groups"));
        (device.languages, device.exact_division) = (vec![Language::OpenCl], false);
        assert!(runnable(&device).contains(&"atomics") && !runnable(&device).contains(&"division"));
        device.exact_division = true;
        assert_eq!(runnable(&device).len(), PROBES.len());
        device.lacks_int64 = true;
        let left = runnable(&device);
        let skipped = PROBES.iter().map(|probe| probe.name).filter(|name| !left.contains(name));
        assert_eq!(Vec::from_iter(skipped), ["arguments", "conversions", "maths"]);
    }

    #[test]
    fn a_device_without_64_bit_integers_is_given_no_source_that_has_them() {
        let mut device = DeviceInfo::new("new", "0.1", DeviceKind::Gpu);
        (device.languages, device.lacks_int64) = (vec![Language::OpenCl], true);
        let program = program_for(&device);
        let text = device.source_for(&program).unwrap().text();
        assert_eq!(Int64Use::of(text), Int64Use::Never);
        let kernels = |text: &str| text.matches("__kernel void").count();
        let whole = coincide_chains::probes::program();
        device.lacks_int64 = false;
        assert_eq!(kernels(text) + 4, kernels(device.source_for(&whole).unwrap().text()));
    }
}
