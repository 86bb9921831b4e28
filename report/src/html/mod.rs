//! The report as one page with no script and no outside file. `maud` escapes all that goes into it.

mod charts;
mod coverage;
mod plots;
mod times;
mod verdicts;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::markup::legal;
use super::{Origin, Report, duration};

/// Renders `report`. The trends are drawn from the `earlier` runs, which come oldest first.
pub fn page(report: &Report, earlier: &[Report]) -> Markup {
    let sections = [
        ("failures", "Failures", verdicts::failures(report)),
        ("earlier", "Baseline and waivers", verdicts::excused(report)),
        ("times", "Times", times::table(report)),
        ("trends", "Trends", plots::trends(report, earlier)),
        ("cases", "Cases", verdicts::matrix(report)),
        ("coverage", "Coverage", coverage::section(report)),
        ("stages", "Stages", times::stages(report)),
        ("physics", "Physics", plots::physics(report)),
        ("devices", "Devices", devices(report)),
    ];
    let sections =
        Vec::from_iter(sections.into_iter().filter(|(_, _, contents)| !contents.0.is_empty()));
    let (class, headline) = headline(report);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "coincide: " (headline) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "coincide" span.verdict.(class) { (headline) } }
                p { (verdicts::counts(&report.results)) span.faint { (origin(report)) } }
                @if let Some(off) = report.names_of_checks_off() { p { "These checks were off: " (off) "." } }
                @if let Some(error) = &report.error { div.card { pre.prose { (error) } } }
                nav { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } " " } }
                @for (id, title, contents) in sections { section id=(id) { h2 { (title) } (contents) } }
            }
        }
    };
    PreEscaped(legal(&page.0))
}

fn headline(report: &Report) -> (&'static str, &'static str) {
    match report.status(false) {
        _ if report.results.iter().any(|outcome| outcome.verdict.is_failure()) => {
            ("fail", "failed")
        }
        _ if report.interrupted => ("skip", "interrupted"),
        Ok(_) if report.error.is_none() && !report.checks_off.is_empty() => {
            ("skip", "passed with checks off")
        }
        Ok(_) if report.error.is_none() => ("pass", "all that ran has passed"),
        _ => ("fail", "not all could run"),
    }
}

fn origin(report: &Report) -> String {
    let Origin { started, commit, .. } = &report.origin;
    let commit =
        commit.as_ref().map(|commit| format!(", at commit {commit:.12}")).unwrap_or_default();
    let shard = report
        .shard
        .as_ref()
        .map(|shard| format!(", shard {}/{}", shard.part.index, shard.part.count));
    format!(
        " in {}, on {}{commit}{}",
        duration(report.seconds),
        started.replace('T', " at ").replace('Z', " UTC"),
        shard.unwrap_or_default()
    )
}

fn devices(report: &Report) -> Markup {
    let machine = &report.origin.machine;
    html! {
        div.card {
            table {
                thead { tr { th { "backend" } th { "device" } th { "driver" } } }
                tbody { @for device in &report.devices { tr { td { (device.backend) } td { (device.info.name) } td { (device.info.driver) } } } }
            }
            @for missing in &report.unavailable { p.faint { (missing.backend) " is unavailable: " (missing.reason) } }
            p.faint { "coincide " (report.version) " on " (machine.host) ": " (machine.cpu) ", " (machine.cores) " cores, " (machine.system) }
        }
    }
}

/// The folder of a case's name, which for a built-in one is its chain.
fn family(case: &str) -> &str {
    case.rsplit_once('/').map_or("./", |(folder, _)| folder)
}
