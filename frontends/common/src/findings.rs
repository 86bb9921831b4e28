//! Adds the host's part to each finding, counts repeats, and tells the run about them.

use std::collections::BTreeMap;
use std::sync::Arc;

use coincide_client::Thread;
use coincide_core::backend::{CheckSet, Finding, FindingKind, Mark};
use coincide_sim::direct::capture::{self, Description};
use coincide_sim::direct::{Code, Found, QueueId, Work};
use rustc_hash::{FxHashMap, FxHashSet};
use wildmatch::WildMatch;

use crate::calls::{CallId, Calls};
use crate::terms::{Api, in_cuda_terms};
use crate::{Event, Outlet, Settings, names, results, symbols};

/// The places that leak the most are named.
const SHOWN_LEAKS: usize = 3;

/// Where some work was enqueued. It is kept as the work's tag.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The call.
    pub call: CallId,
    /// The queue.
    pub lane: LaneName,
}

/// What messages call the queue of some work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaneName(pub u32);

impl LaneName {
    /// CUDA's legacy stream.
    pub const LEGACY: Self = Self(0);
    /// A thread's own default stream.
    pub const PER_THREAD: Self = Self(u32::MAX);
    /// One of those that run a graph.
    pub const GRAPH: Self = Self(u32::MAX - 1);

    /// That of work which the host does at once.
    pub const HOST: Self = Self(u32::MAX - 2);
    /// The highest number that a queue of the program can have.
    pub const LAST_NUMBER: u32 = u32::MAX - 3;

    fn words(self, api: Api) -> String {
        match self {
            Self(number) if api == Api::OpenCl => format!("on queue {number}"),
            Self::LEGACY => "on the default stream".into(),
            Self::PER_THREAD => "on a thread's own default stream".into(),
            Self::GRAPH => "as a node of a graph".into(),
            Self::HOST => "for the host to wait for".into(),
            Self(number) => format!("on stream {number}"),
        }
    }
}

impl Origin {
    /// It as a number.
    pub fn tag(self) -> u64 {
        u64::from(self.lane.0) << 32 | u64::from(self.call)
    }

    /// That of some `work`.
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
    Instruction(Option<Arc<str>>, u32),
    Calls(Vec<CallId>),
}

type WorkId = (QueueId, u64);

/// Reports the findings of one front end.
pub struct Reporter {
    /// The calls that they may refer to.
    pub calls: Calls,
    /// Whether refusals go untold, because the program has not asked for what is being tried.
    pub is_lenient: bool,
    api: Api,
    outlet: Outlet,
    checks: CheckSet,
    kernels: Option<WildMatch>,
    tells_kernels_apart: bool,
    /// The index of each finding, and the work in which it has last occurred.
    known: FxHashMap<(String, bool, Identity), (usize, Option<WorkId>)>,
    refusals: FxHashSet<String>,
    /// Whether each call that was asked about throws its result away.
    discards_result: FxHashMap<CallId, bool>,
    /// If launches are intercepted, where each call that has launched a kernel lies in the source.
    launch_places: Option<FxHashMap<CallId, Option<Arc<str>>>>,
    uses_device: bool,
}

impl Reporter {
    /// One for the calls of an `api` that the process with this id makes.
    pub fn new(api: Api, process: u32, settings: &Settings, outlet: Outlet) -> Self {
        Self {
            calls: Calls::new(process),
            is_lenient: false,
            api,
            outlet,
            checks: settings.profile.checks,
            kernels: settings.kernels.as_deref().map(WildMatch::new),
            tells_kernels_apart: settings.tells_kernels_apart,
            known: FxHashMap::default(),
            refusals: FxHashSet::default(),
            discards_result: FxHashMap::default(),
            launch_places: settings.interceptor.as_ref().map(|_| FxHashMap::default()),
            uses_device: false,
        }
    }

    /// Tells the run of `event`.
    pub fn send(&mut self, event: Event) {
        self.outlet.send(event);
    }

    /// Notes that the process uses a device.
    pub fn note_use(&mut self) {
        if !std::mem::replace(&mut self.uses_device, true) {
            self.send(Event::UsesDevice);
        }
    }

    /// Counts a launch of `kernel` by a `call`. If launches are intercepted, describes it with the `code` that it runs.
    pub fn note_launch(
        &mut self,
        (call, kernel): (CallId, &str),
        code: impl FnOnce() -> (Arc<Code>, capture::Origin),
    ) -> Option<Description> {
        let number = self.outlet.note_launch(kernel);
        let place = || symbols::innermost(&self.calls.user_frames(call)).map(Arc::from);
        let host = self.launch_places.as_mut()?.entry(call).or_insert_with(place).clone();
        let (code, origin) = code();
        Some(Description { number, host, code, origin })
    }

    /// Fails the run with `message`.
    pub fn refuse(&mut self, message: String) {
        if !self.is_lenient && self.refusals.insert(message.clone()) {
            self.send(Event::Refused(message));
        }
    }

    /// Whether the program throws away what a `call` returns. Its code is read through the `remote` thread.
    pub fn discards_result(&mut self, call: CallId, remote: &mut Thread) -> bool {
        *self.discards_result.entry(call).or_insert_with(|| {
            // OpenCL's loader passes the result on.
            let is_loader = |address: &&u64| {
                let name = self.calls.code_at(**address).and_then(|code| code.file.file_name());
                name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"libOpenCL"))
            };
            let frames =
                Vec::from_iter(self.calls.get(call).frames.iter().skip_while(is_loader).copied());
            results::is_discarded(&frames, |address, most| {
                let mut code = vec![
                    0;
                    most.min(
                        self.calls.code_at(address).map_or(0, |code| code.bytes_from(address))
                    )
                ];
                remote.read([(address, code.len())], &mut code).map_or(Vec::new(), |()| code)
            })
        })
    }

    /// Adds a note on the allocations that are never freed, each given by its call and its size.
    pub fn note_leaks(&mut self, leaks: impl Iterator<Item = (CallId, usize)>) {
        let (mut by_call, mut count) = (BTreeMap::<CallId, usize>::new(), 0);
        for (call, bytes) in leaks {
            *by_call.entry(call).or_default() += bytes;
            count += 1;
        }
        let (bytes, mut places) = (by_call.values().sum::<usize>(), Vec::from_iter(by_call));
        places.sort_by_key(|&(_, leaked)| std::cmp::Reverse(leaked));
        let part = |&(call, bytes): &(CallId, usize)| {
            Part::Other(call, format!("{bytes} bytes were allocated"))
        };
        if count > 0 {
            let allocations =
                if count == 1 { "1 allocation".to_owned() } else { format!("{count} allocations") };
            let mut finding = Finding::new(
                FindingKind::ApiError,
                format!("{bytes} bytes in {allocations} are never freed"),
            );
            finding.is_note = true;
            self.add(finding, &Vec::from_iter(places.iter().take(SHOWN_LEAKS).map(part)));
        }
    }

    /// Reports what the simulator has found in `work`.
    pub fn add_found(
        &mut self,
        work: &Work,
        Found { mut finding, ptx_line, object, stray_address, rival }: Found,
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
        // The checks see each command of an out-of-order queue on a queue of its own.
        if self.api == Api::OpenCl
            && rival.as_ref().is_some_and(|rival| Origin::of(rival).lane == origin.lane)
        {
            finding.message =
                finding.message.replace("on another queue", "on the same out-of-order queue");
            finding.help = Some("make the later command wait for the earlier one's event, or enqueue a barrier between them".into());
        }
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
        let is_cuda = self.api == Api::Cuda;
        self.add_once(
            (identity, Some((work.queue(), work.number))),
            if is_cuda { in_cuda_terms(finding) } else { finding },
            &parts,
            |calls, finding| {
                if is_cuda && stray_address.is_some_and(|address| calls.readable_at(address) > 0) {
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
        let key = (finding.kind.to_string(), finding.is_note, identity);
        if let Some((index, latest)) = self.known.get_mut(&key) {
            // One line may be several instructions, and a launch counts once.
            if std::mem::replace(latest, work) != work || work.is_none() {
                self.outlet.send(Event::Repeated(*index));
            }
            return;
        }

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
        self.known.insert(key, (self.outlet.add(finding), work));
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
                .push(format!("`{kernel}` was launched {}{place}", origin.lane.words(self.api))),
            (Part::Work(origin), None) => {
                let seems_to_wait = origin.lane == LaneName::LEGACY
                    && entry.contains("Mem")
                    && !entry.contains("Async");
                let warning = if seems_to_wait && finding.kind == FindingKind::Race {
                    "; it may return before it is done, and a non-blocking stream does not wait for it"
                } else {
                    ""
                };
                finding.context.push(format!(
                    "`{entry}` was enqueued {}{place}{warning}",
                    origin.lane.words(self.api)
                ))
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
