//! `coincide devices`.

use super::{interrupt, say};
use crate::stop::printable;
use crate::worker::{Farm, Terms};
use crate::{Found, Registry, Stop};

pub fn run(registry: &Registry) -> Result<(), Stop> {
    let terms = Terms { halt: interrupt::defer(), ..Terms::default() };
    list(&Farm::find(registry, &[], terms)?.found);
    Ok(())
}

/// Prints a line for each device, and for each driver that has none.
pub fn list(found: &Found) {
    let mut lines = Vec::new();
    for target in &found.targets {
        let info = target.info();
        let lacks =
            [(info.denormals, "; no denormals"), (info.exact_division, "; no exact division")];
        let lacks: String = lacks.iter().filter(|(has, _)| !has).map(|(_, note)| *note).collect();
        lines.push((target.name(), format!("{} ({}{lacks})", info.name, info.driver)));
        lines.extend(info.missing_compilers.iter().map(|(_, why)| ("", format!("note: {why}"))));
    }
    lines.extend(
        found.missing.iter().map(|(name, why)| (name.as_str(), format!("unavailable: {why}"))),
    );
    let width = lines.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, description) in lines {
        say(printable(&format!("{name:width$}  {description}")));
    }
}
