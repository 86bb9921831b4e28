//! Chrome's trace event format, which Perfetto opens.
//!
//! Complete events on one track must nest. Those of a queue do, and queues share a track only if one
//! has ended before the other starts.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use coincide_core::backend::{MetricGroup, MetricKind, MetricValue};
use serde::Serialize;
use serde_json::{Value, json};

use super::Logs;
use super::log::{Log, QueueId, Reading, Span, Work};
use super::table::{KernelTable, label};

const FORMAT: u32 = 1;
/// An eighth of a microsecond is exact in binary, so no reader's rounding can make neighbours overlap.
const STEP_NS: u64 = 125;

#[derive(Serialize)]
struct Metadata<'a> {
    format: u32,
    version: &'static str,
    origin_ns: u64,
    metrics: &'a [KernelTable],
}

#[derive(Default, Serialize)]
struct Event<'a> {
    ph: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    cat: &'a str,
    pid: usize,
    tid: usize,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    args: Value,
}

pub fn write(logs: &Logs, metrics: &[KernelTable], mut out: impl Write) -> io::Result<()> {
    let starts = logs.values().flat_map(|log| {
        let (cases, spans) = (log.cases.iter(), log.spans.iter());
        let samples = log.samples.iter().map(|sample| sample.start);
        cases.map(|case| case.start).chain(spans.map(|span| span.start)).chain(samples)
    });
    let origin_ns = starts.min().unwrap_or_default();
    write!(out, "{{\"traceEvents\":[")?;
    let mut writer = Writer { out: &mut out, origin_ns, separator: "\n", process: 0, last_id: 0 };
    logs.iter().try_for_each(|(backend, log)| writer.backend(backend, log))?;
    write!(out, "\n],\n\"metadata\":")?;
    let version = env!("CARGO_PKG_VERSION");
    serde_json::to_writer(&mut out, &Metadata { format: FORMAT, version, origin_ns, metrics })?;
    writeln!(out, "}}")
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    origin_ns: u64,
    separator: &'static str,
    process: usize,
    /// Processes and tracks are numbered together, since Perfetto takes them for a kernel's.
    last_id: usize,
}

impl Writer<'_> {
    fn backend(&mut self, name: &str, log: &Log) -> io::Result<()> {
        self.process = self.last_id + 1;
        self.name_next("process_name", name)?;
        if !log.cases.is_empty() {
            self.name_next("thread_name", "cases")?;
        }
        for case in &log.cases {
            let args = json!({"verdict": case.verdict});
            self.complete(("case", &case.name), [case.start, case.end], args)?;
        }
        for (number, mut spans) in tracks(&log.spans).into_iter().enumerate() {
            self.name_next("thread_name", &format!("queue {number}"))?;
            spans.sort_by_key(|span| (span.start, Reverse(span.end), depth(span.work)));
            spans.into_iter().try_for_each(|span| self.span(span))?;
        }
        log.group.iter().try_for_each(|group| self.counters(group, &log.samples))
    }

    /// Starts a process or a track.
    fn name_next(&mut self, what: &str, name: &str) -> io::Result<()> {
        self.last_id += 1;
        let (tid, args) = (self.last_id, json!({"name": name}));
        self.event(Event { ph: "M", name: what, tid, args, ..Event::default() })
    }

    fn span(&mut self, span: &Span) -> io::Result<()> {
        let moved = |category, bytes: usize| {
            (category, format!("{category} {}", span.name), json!({"bytes": bytes}))
        };
        let named = |category, args| (category, span.name.clone(), args);
        let (category, name, args) = match span.work {
            Work::Stage => named("stage", json!({})),
            Work::Launch(grid) => {
                named("launch", json!({"groups": grid.groups, "group_size": grid.group_size}))
            }
            Work::Slice(grid) => {
                named("slice", json!({"groups": grid.groups, "first_group": grid.first_group}))
            }
            Work::Upload(bytes) => moved("upload", bytes),
            Work::Download(bytes) => moved("download", bytes),
            Work::Copy(bytes) => moved("copy", bytes),
            Work::Fill(bytes) => moved("fill", bytes),
            Work::Wait => named("wait", json!({})),
        };
        self.complete((category, &name), [span.start, span.end], args)
    }

    fn complete(
        &mut self,
        (cat, name): (&str, &str),
        times: [u64; 2],
        args: Value,
    ) -> io::Result<()> {
        let [ts, end] = times.map(|time| self.microseconds(time));
        let (tid, dur) = (self.last_id, Some(end - ts));
        self.event(Event { ph: "X", name, cat, pid: 0, tid, ts, dur, args })
    }

    /// A counter keeps its value until the next one.
    fn counters(&mut self, group: &MetricGroup, samples: &[Reading]) -> io::Result<()> {
        let mut samples = Vec::from_iter(samples);
        samples.sort_by_key(|sample| sample.start);
        for (position, metric) in group.metrics.iter().enumerate() {
            let name = &(label(metric) + if group.simulated { ", simulated" } else { "" });
            // Only a model knows that nothing was counted between its samples.
            let returns_to_zero = group.simulated && metric.kind == MetricKind::Count;
            for sample in &samples {
                let Some(Some(value)) = sample.values.get(position) else { continue };
                let after = returns_to_zero.then_some((sample.end, MetricValue::Integer(0)));
                for (time, value) in [(sample.start, *value)].into_iter().chain(after) {
                    let (tid, ts, args) =
                        (self.process, self.microseconds(time), json!({"value": value}));
                    self.event(Event { ph: "C", name, tid, ts, args, ..Event::default() })?;
                }
            }
        }
        Ok(())
    }

    fn microseconds(&self, time: u64) -> f64 {
        ((time - self.origin_ns) / STEP_NS) as f64 / (1000 / STEP_NS) as f64
    }

    fn event(&mut self, event: Event<'_>) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut self.out, &Event { pid: self.process, ..event })?)
    }
}

/// Of spans with the same times, the outer one must come first.
fn depth(work: Work) -> u8 {
    match work {
        Work::Stage => 0,
        Work::Slice(_) => 2,
        _ => 1,
    }
}

/// Deals the queues out to as few tracks as can be, since each case makes new ones.
fn tracks(spans: &[Span]) -> Vec<Vec<&Span>> {
    let mut queues = BTreeMap::<QueueId, ([u64; 2], Vec<&Span>)>::new();
    for span in spans {
        let ([start, end], own) = queues.entry(span.queue).or_insert(([u64::MAX, 0], Vec::new()));
        (*start, *end) = (span.start.min(*start), span.end.max(*end));
        own.push(span);
    }
    let mut queues = Vec::from_iter(queues.into_values());
    queues.sort_by_key(|(times, _)| *times);
    let mut tracks: Vec<(u64, Vec<&Span>)> = Vec::new();
    for ([start, end], spans) in queues {
        match tracks.iter_mut().find(|(busy_until, _)| *busy_until <= start) {
            Some((busy_until, track)) => {
                *busy_until = end;
                track.extend(spans);
            }
            None => tracks.push((end, spans)),
        }
    }
    tracks.into_iter().map(|(_, spans)| spans).collect()
}
