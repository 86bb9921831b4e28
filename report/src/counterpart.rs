//! Finds the result of an earlier run that timed the same work.

use coincide_core::backend::DeviceKind;
use coincide_runner::results::Outcome;

use crate::Report;

/// The kind of a backend, such as `cuda` for `cuda:0`.
pub fn driver_of(backend: &str) -> &str {
    backend.split_once(':').map_or(backend, |(driver, _)| driver)
}

/// Whether `earlier` is a timed result of the same case as `outcome`. Either the name or the file
/// must match: the name survives moving a checkout, and the file survives a change of working
/// folder.
pub fn is_same_case(earlier: &Outcome, outcome: &Outcome) -> bool {
    earlier.timing.is_some() && (earlier.case == outcome.case || is_same_file(earlier, outcome))
}

fn is_same_file(one: &Outcome, other: &Outcome) -> bool {
    let [one, other] = [one, other].map(|outcome| outcome.timing.as_ref()?.file.as_ref());
    one.is_some() && one == other
}

/// The result in `earlier` that did the same work on the same device as `outcome` in `now`. The
/// driver's version may differ, because the gate exists to compare a new driver with the old one.
pub fn counterpart<'a>(
    earlier: &'a Report,
    now: &Report,
    outcome: &Outcome,
) -> Option<&'a Outcome> {
    let identity = |report: &Report, outcome: &Outcome| {
        let (device, machine) =
            (report.devices_of(&outcome.backend).next()?, &report.origin.machine);
        let host = (device.kind != DeviceKind::Gpu).then(|| (machine.cpu.clone(), machine.cores));
        let driver = driver_of(&outcome.backend).to_owned();
        Some((driver, device.name.clone(), host, outcome.timing.as_ref()?.setup.clone()))
    };
    let wanted = identity(now, outcome)?;
    let same = earlier.results.iter().filter(|other| {
        is_same_case(other, outcome) && identity(earlier, other).as_ref() == Some(&wanted)
    });
    // Among several identical devices, prefer the one with the same number.
    same.min_by_key(|other| (!is_same_file(other, outcome), other.backend != outcome.backend))
}
