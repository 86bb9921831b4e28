//! Adds the host's part to each finding, counts repeats, and tells the run about them.

use std::time::{Duration, Instant};

use coincide_core::backend::{CheckSet, Finding, FindingKind, Mark};
use coincide_core::coverage::Coverage;
use coincide_sim::direct::{Found, QueueId, Work};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::host::calls::{CallId, Calls};
use crate::host::{names, symbols};
use crate::status::{Failure, Status};

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);

/// What a worker tells the run. It does so at once, so that a crash or a kill loses nothing.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// The process has allocated device memory or enqueued work, for the first time.
    UsesDevice,
    /// It has made so many launches, and the latest is of this kernel.
    Progress(u64, String),
    /// A new finding, and whether it is only a note.
    Found(Box<Finding>, bool),
    /// The finding with this index has occurred again.
    Repeated(usize),
    /// The process needs something that is not supported. The text says what to do.
    Refused(String),
    /// It needs a tool that is missing.
    MissingTool(String),
    /// Some checks cannot be made, which this sentence explains.
    Unchecked(String),
    /// Kernels have printed this after the process has ended.
    Printed(Vec<u8>),
    /// How much of its device code has run.
    Covered(Coverage),
    /// All of its work has been checked.
    Finished,
}

/// Where some work was enqueued. It is kept as the work's tag.
#[derive(Clone, Copy)]
pub struct Origin {
    pub call: CallId,
    pub lane: LaneName,
}

/// What messages call the queue of some work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaneName(pub u32);

impl LaneName {
    pub const LEGACY: Self = Self(0);
    pub const PER_THREAD: Self = Self(u32::MAX);
    pub const GRAPH: Self = Self(u32::MAX - 1);

    /// That of work which the host does at once.
    pub const HOST: Self = Self(u32::MAX - 2);
    pub const LAST_NUMBER: u32 = u32::MAX - 3;

    fn words(self) -> String {
        match self {
            Self::LEGACY => "on the default stream".into(),
            Self::PER_THREAD => "on a thread's own default stream".into(),
            Self::GRAPH => "as a node of a graph".into(),
            Self::HOST => "for the host to wait for".into(),
            Self(number) => format!("on stream {number}"),
        }
    }
}

impl Origin {
    pub fn tag(self) -> u64 {
        u64::from(self.lane.0) << 32 | u64::from(self.call)
    }

    pub fn of(work: &Work) -> Self {
        Self { call: work.tag as CallId, lane: LaneName((work.tag >> 32) as u32) }
    }
}

/// A call of the program that takes part in a finding.
pub enum Part {
    /// The call or the access that is at fault, with a word for what it does there.
    Culprit(CallId, &'static str),
    /// The call that has enqueued some work.
    Work(Origin),
    /// Another, with the start of a sentence, such as "`buffer#3` was allocated".
    Other(CallId, String),
}

impl Part {
    fn call(&self) -> CallId {
        let (Self::Culprit(call, _) | Self::Work(Origin { call, .. }) | Self::Other(call, _)) =
            *self;
        call
    }
}

/// What makes two findings the same fault.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// With the kernel. Its template arguments and the variable count only if a waiver could depend on those.
    Lines(Vec<(String, u32)>, [Option<String>; 2]),
    Instruction(Option<std::sync::Arc<str>>, u32),
    Calls(Vec<CallId>),
}

type WorkId = (QueueId, u64);

pub struct Reporter {
    pub calls: Calls,
    /// Whether a fault of one line counts anew in each kernel and variable.
    pub tells_kernels_apart: bool,
    /// Whether refusals go untold, because the program has not asked for what is being tried.
    pub is_lenient: bool,
    send: Box<dyn FnMut(Event) + Send>,
    checks: CheckSet,
    kernels: Option<WildMatch>,
    /// The index of each finding, and the work in which it has last occurred.
    known: FxHashMap<(String, bool, Identity), (usize, Option<WorkId>)>,
    refusals: FxHashSet<String>,
    uses_device: bool,
    launches: u64,
    last_progress: Option<Instant>,
}

impl Reporter {
    pub fn new(
        calls: Calls,
        (checks, kernels): (CheckSet, Option<&str>),
        send: Box<dyn FnMut(Event) + Send>,
    ) -> Self {
        let (known, refusals, kernels) =
            (FxHashMap::default(), FxHashSet::default(), kernels.map(WildMatch::new));
        Self {
            calls,
            tells_kernels_apart: false,
            is_lenient: false,
            send,
            checks,
            kernels,
            known,
            refusals,
            uses_device: false,
            launches: 0,
            last_progress: None,
        }
    }

    pub fn send(&mut self, event: Event) {
        (self.send)(event);
    }

    pub fn note_use(&mut self) {
        if !std::mem::replace(&mut self.uses_device, true) {
            self.send(Event::UsesDevice);
        }
    }

    pub fn note_launch(&mut self, kernel: &str) {
        self.launches += 1;
        if self.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_PERIOD) {
            self.last_progress = Some(Instant::now());
            self.send(Event::Progress(self.launches, kernel.to_owned()));
        }
    }

    pub fn finish(&mut self) {
        self.send(Event::Progress(self.launches, String::new()));
        self.send(Event::Finished);
    }

    /// Fails the run with `message`, and gives the failure for the call.
    pub fn refuse(&mut self, status: Status, message: String) -> Failure {
        if !self.is_lenient && self.refusals.insert(message.clone()) {
            self.send(Event::Refused(message));
        }
        status.reported()
    }

    /// Reports what the simulator has found in `work`.
    pub fn add_found(
        &mut self,
        work: &Work,
        Found { finding, ptx_line, object, stray_address, rival }: Found,
        freed_by: Option<CallId>,
    ) {
        let origin = Origin::of(work);
        let kernel = self.calls.get(origin.call).kernel.clone();
        if kernel
            .as_ref()
            .zip(self.kernels.as_ref())
            .is_some_and(|(kernel, wanted)| !wanted.matches(kernel))
        {
            return;
        }
        let mut parts = vec![if ptx_line == 0 {
            Part::Culprit(origin.call, "enqueued")
        } else {
            Part::Work(origin)
        }];
        parts.extend((ptx_line == 0).then_some(Part::Work(origin)));
        parts.extend(rival.iter().map(|rival| Part::Work(Origin::of(rival))));
        parts.extend(object.and_then(|object| {
            Some(allocation(&object.name, object.len, object.tag.checked_sub(1)? as CallId))
        }));
        parts.extend(freed_by.map(|call| Part::Other(call, "it was freed".into())));
        let mut lines =
            Vec::from_iter(finding.marks.iter().map(|mark| (mark.file.clone(), mark.line)));
        lines.sort_unstable();
        let identity = match ptx_line {
            0 => identity_of(&parts),
            _ if lines.is_empty() => Identity::Instruction(kernel, ptx_line),
            _ if self.tells_kernels_apart => {
                Identity::Lines(lines, [finding.kernel.clone(), finding.variable.clone()])
            }
            _ => Identity::Lines(lines, [finding.kernel_stem().map(str::to_owned), None]),
        };
        self.add_once(
            (identity, Some((work.queue(), work.number))),
            in_cuda_terms(finding),
            &parts,
            |calls, finding| {
                if stray_address.is_some_and(|address| calls.readable_at(address) > 0) {
                    finding.context.insert(
                        0,
                        "that is pageable memory of the host, which a kernel cannot reach".into(),
                    );
                    finding.help =
                        Some("copy the data to the device, or use pinned or managed memory".into());
                }
            },
        );
    }

    /// Reports a fault of the host's code.
    pub fn add(&mut self, finding: Finding, parts: &[Part]) {
        self.add_once((identity_of(parts), None), finding, parts, |_, _| ());
    }

    fn add_once(
        &mut self,
        (identity, work): (Identity, Option<WorkId>),
        mut finding: Finding,
        parts: &[Part],
        amend: impl FnOnce(&Calls, &mut Finding),
    ) {
        // Work that was refused has left its outputs unwritten, and its callers with an error.
        let may_follow_refusal =
            matches!(finding.kind, FindingKind::Uninitialized | FindingKind::ApiError);
        if !self.checks.contains(finding.kind) || may_follow_refusal && !self.refusals.is_empty() {
            return;
        }
        let (key, is_note) =
            ((finding.kind.to_string(), finding.is_note, identity), finding.is_note);
        if let Some((index, latest)) = self.known.get_mut(&key) {
            // One line may be several instructions, and a launch counts once.
            if std::mem::replace(latest, work) != work || work.is_none() {
                (self.send)(Event::Repeated(*index));
            }
            return;
        }
        self.known.insert(key, (self.known.len(), work));
        finding = parts.iter().fold(finding, |finding, part| self.with_part(finding, part));
        amend(&self.calls, &mut finding);
        for kernel in parts.iter().filter_map(|part| self.calls.get(part.call()).kernel.as_deref())
        {
            let brief = names::brief(kernel);
            let labels = finding.marks.iter_mut().map(|mark| &mut mark.label);
            for text in labels
                .chain(&mut finding.context)
                .chain(&mut finding.kernel)
                .chain([&mut finding.message])
            {
                *text = text.replace(kernel, &brief);
            }
        }
        self.send(Event::Found(finding.into(), is_note));
    }

    fn with_part(&self, mut finding: Finding, part: &Part) -> Finding {
        let (site, frames) = (self.calls.get(part.call()), self.calls.user_frames(part.call()));
        let (entry, place) = (site.entry, symbols::describe(&frames));
        match (part, &site.kernel) {
            (Part::Culprit(_, action), _) => {
                let mark = frames.first().and_then(|frame| frame.place.as_ref());
                let mark = mark.map(|(file, line, column)| {
                    Mark::new(file, *line, *column, format!("{action} here"))
                });
                if let Some(Mark { file, line, .. }) = &mark {
                    finding.message = format!("{file}:{line}: {}", finding.message);
                }
                if !place.is_empty()
                    && (mark.is_none() || frames.len() > 1)
                    && *action != "enqueued"
                {
                    finding.context.push(format!("{action}{place}"));
                }
                let others = std::mem::take(&mut finding.marks);
                return finding.with_marks(mark.into_iter().chain(others));
            }
            (Part::Work(origin), Some(kernel)) => finding
                .context
                .push(format!("`{kernel}` was launched {}{place}", origin.lane.words())),
            (Part::Work(origin), None) => {
                let seems_to_wait = origin.lane == LaneName::LEGACY
                    && entry.contains("Mem")
                    && !entry.contains("Async");
                let warning = if seems_to_wait && finding.kind == FindingKind::Race {
                    "; it may return before it is done, and a non-blocking stream does not wait for it"
                } else {
                    ""
                };
                finding
                    .context
                    .push(format!("`{entry}` was enqueued {}{place}{warning}", origin.lane.words()))
            }
            (Part::Other(_, start), _) => {
                finding.context.push(format!("{start} by `{entry}`{place}"))
            }
        }
        finding
    }
}

/// The part of the `call` that has made an allocation.
pub fn allocation(name: &str, len: usize, call: CallId) -> Part {
    Part::Other(call, format!("`{name}` has {len} bytes, and was allocated"))
}

fn identity_of(parts: &[Part]) -> Identity {
    let call = |part: &Part| match *part {
        Part::Culprit(call, _) | Part::Work(Origin { call, .. }) => Some(call),
        Part::Other(..) => None,
    };
    let mut calls = Vec::from_iter(parts.iter().filter_map(call));
    calls.sort_unstable();
    calls.dedup();
    Identity::Calls(calls)
}

/// The checks speak as OpenCL does.
fn in_cuda_terms(mut finding: Finding) -> Finding {
    let labels = finding.marks.iter_mut().map(|mark| &mut mark.label);
    labels
        .chain(&mut finding.help)
        .chain([&mut finding.message])
        .for_each(|text| *text = cuda_terms(text));
    finding
}

/// Replaces whole words, and none of the user's own names, which stand in backticks.
pub fn cuda_terms(text: &str) -> String {
    const TERMS: [(&str, &str); 5] = [
        ("work-item", "thread"),
        ("sub-group", "warp"),
        ("group", "block"),
        ("queue", "stream"),
        ("local", "shared"),
    ];
    let word = |word: &str| {
        let translated = TERMS.into_iter().find_map(|(theirs, ours)| {
            let ending = word.strip_prefix(theirs)?;
            ["", "s", "'s"]
                .contains(&ending.trim_end_matches([',', ';', ':', ')']))
                .then(|| format!("{ours}{ending}"))
        });
        translated.unwrap_or_else(|| word.to_owned())
    };
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => Vec::from_iter(piece.split(' ').map(word)).join(" "),
        _ => piece.to_owned(),
    };
    Vec::from_iter(text.split('`').enumerate().map(piece)).join("`")
}

#[cfg(test)]
mod tests {
    use super::cuda_terms;

    #[test]
    fn terms_change_and_names_and_paths_do_not() {
        assert_eq!(
            cuda_terms(
                "queue.cu:3: in `group`, work-item 1 of group 2: it reads local `queue[1]` on another queue, too"
            ),
            "queue.cu:3: in `group`, thread 1 of block 2: it reads shared `queue[1]` on another stream, too"
        );
    }
}
