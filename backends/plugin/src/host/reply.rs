//! Makes one call into a plug-in, collects the answers that it gives through callbacks, and turns a
//! failure into an error.

use coincide_core::backend::{
    DeviceError, DeviceInfo, Finding, KernelInfo, Mark, MetricGroup, Sample, Unavailable,
};

use super::{decode, metrics, refusal};
use crate::abi::*;
use crate::codes::Coded;
use crate::violation::Violation;

/// What a plug-in has said during one call.
#[derive(Default)]
pub struct Answers {
    pub devices: Vec<DeviceInfo>,
    /// The compiler's options, and whether the module came from a cache.
    pub module: (String, bool),
    pub kernel: Option<KernelInfo>,
    pub marks: Vec<Mark>,
    pub findings: Vec<Finding>,
    pub metric_groups: Vec<MetricGroup>,
    pub samples: Vec<Sample>,
}

/// What a plug-in has said about a failure.
#[derive(Default)]
pub struct Explanation {
    pub message: Option<String>,
    pub remedy: Option<String>,
    pub candidates: Vec<String>,
    pub bytes: usize,
}

/// A call that failed.
pub enum Failure {
    /// The plug-in returned a status other than success.
    Reported { function: &'static str, status: CoincideStatus, explanation: Explanation },
    /// Its answer breaks the rules of the interface.
    Malformed { function: &'static str, problem: Violation, claims_success: bool },
}

/// The callbacks find this from the pointer to its first field.
#[repr(C)]
struct Collector {
    reply: CoincideReply,
    /// Whether the plug-in's minor version is above ours.
    is_newer: bool,
    answers: Answers,
    explanation: Explanation,
    /// The first thing that was wrong with an answer.
    problem: Option<Violation>,
}

macro_rules! callback {
    (|$collector:ident, $answer:ident: $type:ty| $take:expr) => {{
        unsafe extern "C" fn callback(reply: *mut CoincideReply, $answer: *const $type) {
            // SAFETY: the plug-in passes the reply of the call that is running on this thread, and
            // an answer that keeps the rules of the interface as far as we cannot check them.
            unsafe {
                let Some($collector) = reply.cast::<Collector>().as_mut() else { return };
                let taken: Result<(), Violation> = $take;
                $collector.problem = $collector.problem.take().or(taken.err());
            }
        }
        Some(callback)
    }};
}

const REPLY: CoincideReply = CoincideReply {
    struct_size: size_of::<CoincideReply>(),
    host_minor: crate::abi::COINCIDE_PLUGIN_MINOR as u64,
    error: callback!(|to, error: CoincideError| {
        decode::explanation(error).map(|explanation| to.explanation = explanation)
    }),
    device: callback!(|to, info: CoincideDeviceInfo| {
        decode::device(info, to.is_newer).map(|device| to.answers.devices.push(device))
    }),
    module: callback!(|to, info: CoincideModuleInfo| {
        decode::module(info).map(|module| to.answers.module = module)
    }),
    kernel: callback!(|to, info: CoincideKernelInfo| {
        decode::kernel(info).map(|kernel| to.answers.kernel = Some(kernel))
    }),
    mark: callback!(|to, mark: CoincideMark| {
        decode::mark(mark).map(|mark| to.answers.marks.push(mark))
    }),
    finding: callback!(|to, finding: CoincideFinding| {
        decode::finding(finding).map(|finding| to.answers.findings.push(finding))
    }),
    metric_group: callback!(|to, group: CoincideMetricGroup| {
        metrics::group(group).map(|group| to.answers.metric_groups.push(group))
    }),
    sample: callback!(|to, sample: CoincideSample| {
        metrics::sample(sample).map(|sample| to.answers.samples.push(sample))
    }),
};

/// Lets `call` call `function` of a plug-in of this `minor` version. It returns `None` for an
/// optional function that is null, which then has succeeded and said nothing.
pub fn collect(
    function: &'static str,
    minor: u32,
    call: impl FnOnce(*mut CoincideReply) -> Option<CoincideResult>,
) -> Result<Answers, Failure> {
    let (answers, explanation, problem) = Default::default();
    let is_newer = minor > COINCIDE_PLUGIN_MINOR;
    let mut collector = Collector { reply: REPLY, is_newer, answers, explanation, problem };
    let code = call((&raw mut collector).cast()).unwrap_or(CoincideStatus::Ok as u32);
    let Collector { answers, explanation, problem, .. } = collector;
    let problem = match (CoincideStatus::from_code(code), problem) {
        (_, Some(problem)) => problem,
        (Ok(CoincideStatus::Ok), None) => return Ok(answers),
        (Ok(status), None) => return Err(Failure::Reported { function, status, explanation }),
        (Err(unknown), None) => match explanation.message {
            Some(message) => Violation::UnknownStatus { code, message },
            None => unknown,
        },
    };
    let claims_success = code == CoincideStatus::Ok as u32;
    Err(Failure::Malformed { function, problem, claims_success })
}

impl Failure {
    /// The failure of a function that claims success but returns no object.
    pub fn null(function: &'static str) -> Self {
        Self::malformed(function, Violation::NullResult)
    }

    /// The failure of a function that claims success, but whose result cannot be used.
    pub fn malformed(function: &'static str, problem: Violation) -> Self {
        Self::Malformed { function, problem, claims_success: true }
    }

    /// Whether the plug-in believes that it has done what it was asked.
    pub fn claims_success(&self) -> bool {
        matches!(self, Self::Malformed { claims_success: true, .. })
    }

    /// The error, for a call that asked for `name` or for `bytes`.
    pub fn into_error(self, name: &str, bytes: usize) -> DeviceError {
        let message = self.message();
        let Self::Reported { status, explanation, .. } = self else {
            return DeviceError::Driver(message);
        };
        let Explanation { candidates, bytes: needed, .. } = explanation;
        match status {
            CoincideStatus::OutOfMemory if needed > 0 => DeviceError::OutOfMemory(needed),
            CoincideStatus::OutOfMemory if bytes > 0 => DeviceError::OutOfMemory(bytes),
            CoincideStatus::CompileError => DeviceError::Compile(message),
            CoincideStatus::NoSuchKernel => DeviceError::no_such_kernel(name, candidates),
            CoincideStatus::NoSuchVariable => DeviceError::no_such_variable(name, candidates),
            CoincideStatus::Unsupported => DeviceError::Unsupported(message),
            _ => DeviceError::Driver(message),
        }
    }

    /// Why the library at `place` has no device to offer.
    pub fn into_unavailable(self, place: &str) -> Unavailable {
        let message = self.message();
        let Self::Reported { status, explanation, .. } = self else {
            return refusal(place, message);
        };
        match (status, explanation.remedy) {
            (CoincideStatus::BadInput, Some(remedy)) => {
                refusal(place, format!("{message}; {remedy}"))
            }
            (CoincideStatus::BadInput, None) => refusal(place, message),
            (_, remedy) => Unavailable::new(
                format!("{place}: {message}"),
                remedy.unwrap_or_else(|| "check the installation of its driver".into()),
            ),
        }
    }

    fn message(&self) -> String {
        match self {
            Self::Reported { function, status, explanation } => {
                let unexplained =
                    || format!("the plug-in's `{function}` returned {status:?}, and no message");
                explanation.message.clone().unwrap_or_else(unexplained)
            }
            Self::Malformed { function, problem, .. } => {
                format!("the plug-in's `{function}` breaks the interface: {problem}")
            }
        }
    }
}

impl From<Failure> for DeviceError {
    fn from(failure: Failure) -> Self {
        failure.into_error("", 0)
    }
}
