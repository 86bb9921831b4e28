//! Passes a Rust backend's results, errors and panics to the host's callbacks.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use coincide_core::backend::{
    Compiled, DeviceError, DeviceInfo, Finding, KernelInfo, Mark, Metric, MetricGroup, MetricValue,
    Sample, Unavailable,
};

use crate::abi::*;
use crate::clock;
use crate::codes::{self, Coded};
use crate::record::{self, Record, Strings};
use crate::violation::Violation;

/// Why a call fails.
pub enum Fault {
    Device(DeviceError),
    Unavailable(Unavailable),
}

impl From<DeviceError> for Fault {
    fn from(error: DeviceError) -> Self {
        Self::Device(error)
    }
}

impl From<Unavailable> for Fault {
    fn from(why: Unavailable) -> Self {
        Self::Unavailable(why)
    }
}

/// A request that cannot be read, most likely because the host is newer.
impl From<Violation> for Fault {
    fn from(problem: Violation) -> Self {
        DeviceError::Unsupported(format!("the plug-in cannot read the request: {problem}")).into()
    }
}

/// The callbacks of the call that is running.
pub struct Reply {
    raw: *mut CoincideReply,
    callbacks: CoincideReply,
}

/// Runs the `body` of a function of the interface, and returns its status.
///
/// # Safety
/// `raw` is the reply that the host passed to that function.
pub unsafe fn answer(
    raw: *mut CoincideReply,
    body: impl FnOnce(&Reply) -> Result<(), Fault>,
) -> CoincideResult {
    // SAFETY: the caller's promise.
    let Ok(callbacks) = (unsafe { record::read(raw) }) else {
        return CoincideStatus::Failed as u32;
    };
    let reply = Reply { raw, callbacks };
    let ended = catch_unwind(AssertUnwindSafe(|| body(&reply)));
    match ended.unwrap_or_else(|panic| Err(panicked(&*panic).into())) {
        Ok(()) => CoincideStatus::Ok as u32,
        Err(fault) => reply.error(&fault) as u32,
    }
}

fn panicked(panic: &(dyn Any + Send)) -> DeviceError {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    DeviceError::Driver(format!("the plug-in panicked: {}", message.unwrap_or("no message")))
}

impl Reply {
    fn send<T>(
        &self,
        callback: Option<unsafe extern "C" fn(*mut CoincideReply, *const T)>,
        answer: &T,
    ) {
        if let Some(callback) = callback {
            // SAFETY: the call is still running on this thread, and the callback copies the answer,
            // whose pointers lead to our caller's locals.
            unsafe { callback(self.raw, answer) };
        }
    }

    fn error(&self, fault: &Fault) -> CoincideStatus {
        let (mut strings, mut error) = (Strings::default(), CoincideError::blank());
        let mut names = Vec::new();
        let (status, message) = match fault {
            Fault::Unavailable(why) => {
                error.remedy = strings.add(&why.remedy);
                match why.is_bad_input {
                    true => (CoincideStatus::BadInput, why.reason.clone()),
                    false => (CoincideStatus::Unavailable, why.reason.clone()),
                }
            }
            Fault::Device(DeviceError::Compile(log)) => (CoincideStatus::CompileError, log.clone()),
            Fault::Device(other) => {
                let status = match other {
                    DeviceError::OutOfMemory(bytes) => {
                        error.bytes = *bytes;
                        CoincideStatus::OutOfMemory
                    }
                    DeviceError::NoSuchKernel { candidates, .. } => {
                        names.extend(candidates.iter().map(|name| strings.add(name)));
                        CoincideStatus::NoSuchKernel
                    }
                    DeviceError::NoSuchVariable { candidates, .. } => {
                        names.extend(candidates.iter().map(|name| strings.add(name)));
                        CoincideStatus::NoSuchVariable
                    }
                    DeviceError::Unsupported(_) => CoincideStatus::Unsupported,
                    _ => CoincideStatus::Failed,
                };
                (status, other.to_string())
            }
        };
        error.message = strings.add(message);
        (error.candidates, error.candidate_count) = (names.as_ptr(), names.len());
        self.send(self.callbacks.error, &error);
        status
    }

    pub fn device(&self, mut info: DeviceInfo) {
        let mut strings = Strings::default();
        let capabilities = codes::capabilities(&mut info).into_iter().filter(|(_, has)| **has);
        let capabilities = capabilities.map(|(bit, _)| bit).sum();
        let languages: Vec<u32> = info.languages.iter().filter_map(|one| one.code()).collect();
        let missing = info.missing_compilers.iter().filter_map(|(language, why)| {
            Some(CoincideMissingCompiler {
                language: language.code()?,
                reason: strings.add(&why.reason),
                remedy: strings.add(&why.remedy),
                ..Record::blank()
            })
        });
        let missing: Vec<_> = missing.collect();
        let raw = CoincideDeviceInfo {
            name: strings.add(&info.name),
            driver: strings.add(&info.driver),
            kind: info.kind.code().unwrap_or_default(),
            compute_units: info.compute_units,
            capabilities,
            languages: languages.as_ptr(),
            language_count: languages.len(),
            missing_compilers: missing.as_ptr(),
            missing_compiler_count: missing.len(),
            max_group_size: info.max_group_size,
            max_groups: info.max_groups,
            local_memory: info.local_memory,
            max_allocation: info.max_allocation,
            alignment: info.alignment,
            pci_address: info.pci_address.unwrap_or_default(),
            max_total_groups: info.max_total_groups.unwrap_or(0),
            max_global_size: info.max_global_size.unwrap_or(0),
            ..Record::blank()
        };
        self.send(self.callbacks.device, &raw);
    }

    pub fn module(&self, compiled: &Compiled) {
        let mut strings = Strings::default();
        let (from_cache, options) = (compiled.from_cache.into(), strings.add(&compiled.options));
        let raw = CoincideModuleInfo { from_cache, options, ..Record::blank() };
        self.send(self.callbacks.module, &raw);
    }

    pub fn kernel(&self, info: &KernelInfo) {
        let parameter = |&parameter| match codes::of_parameter(parameter) {
            Some((kind, size)) => CoincideParameter { kind: kind as u32, size, ..Record::blank() },
            // The host refuses this, and says why.
            None => CoincideParameter::blank(),
        };
        let parameters: Vec<_> = info.parameters.iter().map(parameter).collect();
        let raw = CoincideKernelInfo {
            parameters: parameters.as_ptr(),
            parameter_count: parameters.len(),
            max_group_size: info.max_group_size,
            local_memory: info.local_memory,
            ..Record::blank()
        };
        self.send(self.callbacks.kernel, &raw);
    }

    pub fn mark(&self, mark: &Mark) {
        let mut strings = Strings::default();
        self.send(self.callbacks.mark, &raw_mark(mark, &mut strings));
    }

    pub fn finding(&self, mut finding: Finding) {
        if let (Some(file), Some(line), []) = (&finding.file, finding.line, &finding.marks[..]) {
            finding.marks.push(Mark::new(file, line, 0, ""));
        }
        let mut strings = Strings::default();
        let marks: Vec<_> = finding.marks.iter().map(|mark| raw_mark(mark, &mut strings)).collect();
        let raw = CoincideFinding {
            kind: finding.kind.code().unwrap_or_default(),
            is_note: finding.is_note.into(),
            message: strings.add(&finding.message),
            help: finding.help.as_ref().map_or(ptr::null(), |help| strings.add(help)),
            marks: marks.as_ptr(),
            mark_count: marks.len(),
            kernel: finding.kernel.as_ref().map_or(ptr::null(), |name| strings.add(name)),
            variable: finding.variable.as_ref().map_or(ptr::null(), |name| strings.add(name)),
            ..Record::blank()
        };
        self.send(self.callbacks.finding, &raw);
    }

    pub fn metric_group(&self, group: &MetricGroup) {
        use CoincideValueType::{Integer, Real};
        let mut strings = Strings::default();
        let metric = |metric: &Metric| CoincideMetric {
            name: strings.add(&metric.name),
            unit: strings.add(&metric.unit),
            kind: metric.kind.code().unwrap_or_default(),
            value_type: if metric.is_float { Real } else { Integer } as u32,
            ..Record::blank()
        };
        let metrics: Vec<_> = group.metrics.iter().map(metric).collect();
        let raw = CoincideMetricGroup {
            name: strings.add(&group.name),
            description: strings.add(&group.description),
            is_simulated: group.simulated.into(),
            metrics: metrics.as_ptr(),
            metric_count: metrics.len(),
            ..Record::blank()
        };
        self.send(self.callbacks.metric_group, &raw);
    }

    pub fn sample(&self, sample: &Sample) {
        let values: Vec<_> = sample.values.iter().copied().map(raw_value).collect();
        let raw = CoincideSample {
            start: clock::nanoseconds(sample.start),
            end: clock::nanoseconds(sample.end),
            values: values.as_ptr(),
            value_count: values.len(),
            ..Record::blank()
        };
        self.send(self.callbacks.sample, &raw);
    }
}

fn raw_value(value: Option<MetricValue>) -> CoincideValue {
    let (value_type, integer, real) = match value {
        Some(MetricValue::Integer(integer)) => (CoincideValueType::Integer, integer, 0.0),
        Some(MetricValue::Float(real)) => (CoincideValueType::Real, 0, real),
        _ => (CoincideValueType::Missing, 0, 0.0),
    };
    CoincideValue { value_type: value_type as u32, integer, real, ..Record::blank() }
}

fn raw_mark(mark: &Mark, strings: &mut Strings) -> CoincideMark {
    CoincideMark {
        file: strings.add(&mark.file),
        line: mark.line,
        column: mark.column,
        label: strings.add(&mark.label),
        ..Record::blank()
    }
}
