//! A plug-in's metric groups and streams, and the checks on what they give.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use coincide_core::backend::{
    DeviceError, Handle, Metric, MetricGroup, MetricKind, MetricStream, MetricValue, Sample,
};

use super::objects::{Connection, call};
use super::reply::Failure;
use crate::abi::*;
use crate::clock;
use crate::codes::Coded;
use crate::record::{Strings, read, records, text};
use crate::violation::Violation;

/// A sample that ends so far outside its stream's life is on another clock.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

pub fn groups(connection: &Connection) -> Result<Vec<MetricGroup>, Failure> {
    // SAFETY: the device is open.
    let groups = unsafe { call!(connection, metric_groups()) }?.metric_groups;
    check_names("groups", groups.iter().map(|group| &group.name))
        .map_err(|problem| Failure::malformed("metric_groups", problem))?;
    Ok(groups)
}

pub struct Stream {
    raw: Handle,
    connection: Arc<Connection>,
    metrics: Vec<Metric>,
    opened: Instant,
}

impl Stream {
    pub fn open(
        connection: &Arc<Connection>,
        name: &str,
        period: Duration,
    ) -> Result<Self, DeviceError> {
        let unknown =
            || DeviceError::Unsupported(format!("the plug-in has no metric group `{name}`"));
        let group = groups(connection)?.into_iter().find(|group| group.name == name);
        let metrics = group.ok_or_else(unknown)?.metrics;
        let (mut strings, opened) = (Strings::default(), Instant::now());
        let period = period.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the device is open, and the name is alive.
        let (raw, _) = connection.create("open_metrics", None, |stream| unsafe {
            call!(connection, open_metrics(strings.add(name), period, stream))
        })?;
        Ok(Self { raw: Handle::new(raw), connection: connection.clone(), metrics, opened })
    }

    fn check(&self, sample: &Sample) -> Result<(), Violation> {
        let (given, wanted) = (sample.values.len(), self.metrics.len());
        if given != wanted {
            return Err(Violation::WrongValueCount { given, wanted });
        }
        for (value, metric) in sample.values.iter().zip(&self.metrics) {
            if value.is_some_and(|value| matches!(value, MetricValue::Float(_)) != metric.is_float)
            {
                return Err(Violation::WrongValueType { metric: metric.name.clone() });
            }
        }
        if sample.end + CLOCK_SLACK < self.opened || sample.end > Instant::now() + CLOCK_SLACK {
            return Err(Violation::WrongClock);
        }
        Ok(())
    }
}

impl MetricStream for Stream {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        let (raw, mut lost) = (self.connection.raw(&self.raw)?, 0);
        // SAFETY: the stream is this device's, alive, and borrowed exclusively.
        let new = unsafe { call!(self.connection, read_metrics(raw, &raw mut lost)) }?.samples;
        (new.iter().try_for_each(|sample| self.check(sample)))
            .map_err(|problem| Failure::malformed("read_metrics", problem))?;
        samples.extend(new);
        Ok(lost)
    }
}

fn check_names<'a>(
    things: &'static str,
    names: impl Iterator<Item = &'a String>,
) -> Result<(), Violation> {
    let mut seen = HashSet::new();
    for name in names {
        if name.is_empty() {
            return Err(Violation::EmptyName { things });
        }
        if !seen.insert(name) {
            return Err(Violation::DuplicateName { things, name: name.clone() });
        }
    }
    Ok(())
}

/// # Safety
/// As for the functions of [`decode`](super::decode).
pub unsafe fn group(raw: *const CoincideMetricGroup) -> Result<MetricGroup, Violation> {
    // SAFETY: the caller's promise.
    let group = unsafe {
        let (raw, mut metrics) = (read(raw)?, Vec::new());
        for metric in records("metrics", raw.metrics, raw.metric_count)? {
            let (name, unit) = (text("name", metric.name)?, text("unit", metric.unit)?);
            let is_float = match CoincideValueType::from_code(metric.value_type)? {
                CoincideValueType::Missing => {
                    return Err(Violation::NoValueType { metric: name.into() });
                }
                value_type => value_type == CoincideValueType::Real,
            };
            metrics.push(Metric::new(name, unit, MetricKind::from_code(metric.kind)?, is_float));
        }
        let (name, description) = (text("name", raw.name)?, text("description", raw.description)?);
        let mut group = MetricGroup::new(name, description, metrics);
        group.simulated = raw.is_simulated != 0;
        group
    };
    check_names("metrics", group.metrics.iter().map(|metric| &metric.name))?;
    match group.name.as_str() {
        "default" => Err(Violation::GroupCalledDefault),
        name if group.metrics.is_empty() => Err(Violation::EmptyGroup(name.into())),
        _ => Ok(group),
    }
}

/// # Safety
/// As for the functions of [`decode`](super::decode).
pub unsafe fn sample(raw: *const CoincideSample) -> Result<Sample, Violation> {
    // SAFETY: the caller's promise.
    let (raw, values) = unsafe {
        let raw = read(raw)?;
        (raw, records("values", raw.values, raw.value_count)?)
    };
    let value = |raw: CoincideValue| {
        Ok(match CoincideValueType::from_code(raw.value_type)? {
            CoincideValueType::Missing => None,
            CoincideValueType::Integer => Some(MetricValue::Integer(raw.integer)),
            CoincideValueType::Real => raw.real.is_finite().then_some(MetricValue::Float(raw.real)),
        })
    };
    let values = values.into_iter().map(value).collect::<Result<_, Violation>>()?;
    match (clock::moment(raw.start), clock::moment(raw.end)) {
        (Some(start), Some(end)) if start <= end => Ok(Sample::new(start, end, values)),
        _ => Err(Violation::ImpossibleSpan { start: raw.start, end: raw.end }),
    }
}
