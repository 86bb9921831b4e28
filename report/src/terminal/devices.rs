//! Prints the list of devices, and their metric groups.

use std::fmt::Display;

use coincide_core::backend::{MetricGroup, MetricKind};
use coincide_formats::text::printable;
use coincide_runner::Found;

use super::say;

/// Prints the same as [`list`], with the metric `groups` of each device below its line.
pub fn list_with_metrics(found: &Found, groups: Vec<Result<Vec<MetricGroup>, impl Display>>) {
    let details = groups.into_iter().map(|groups| match groups {
        Ok(groups) if groups.is_empty() => vec!["no metrics".into()],
        Ok(groups) => groups.iter().enumerate().flat_map(describe).collect(),
        Err(why) => vec![format!("no metrics: {why}")],
    });
    list_with(found, details);
}

/// A line for the group at `position`, and one for each of its metrics.
fn describe((position, group): (usize, &MetricGroup)) -> Vec<String> {
    let marks = [(position == 0, "default"), (group.simulated, "simulated")];
    let marks = Vec::from_iter(marks.iter().filter(|(has, _)| *has).map(|(_, mark)| *mark));
    let marks = if marks.is_empty() { String::new() } else { format!(" ({})", marks.join(", ")) };
    let width = group.metrics.iter().map(|metric| metric.name.chars().count()).max().unwrap_or(0);
    let metrics = group.metrics.iter().map(|metric| {
        let kind = if metric.kind == MetricKind::Count { "count" } else { "level" };
        let number = if metric.is_float { "float" } else { "integer" };
        format!("  {:width$}  {kind}  {number:7}  {}", metric.name, metric.unit).trim_end().into()
    });
    let heading = format!("group {}{marks}: {}", group.name, group.description);
    [heading].into_iter().chain(metrics).collect()
}

/// Prints a line for each device, and for each driver that has none.
pub fn list(found: &Found) {
    list_with(found, std::iter::empty());
}

/// `details` has further lines for each device.
fn list_with(found: &Found, mut details: impl Iterator<Item = Vec<String>>) {
    let mut lines = Vec::new();
    for target in &found.targets {
        let info = target.info();
        let lacks =
            [(info.denormals, "; no denormals"), (info.exact_division, "; no exact division")];
        let lacks: String = lacks.iter().filter(|(has, _)| !has).map(|(_, note)| *note).collect();
        lines.push((target.name(), format!("{} ({}{lacks})", info.name, info.driver)));
        lines.extend(info.missing_compilers.iter().map(|(_, why)| ("", format!("note: {why}"))));
        lines.extend(details.next().into_iter().flatten().map(|line| ("", line)));
    }
    lines.extend(
        found.missing.iter().map(|(name, why)| (name.as_str(), format!("unavailable: {why}"))),
    );
    let width = lines.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, description) in lines {
        say(printable(&format!("{name:width$}  {description}")));
    }
}
