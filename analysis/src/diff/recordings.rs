//! Compares two recordings of one program, launch by launch.

use std::fmt;
use std::path::Path;

use coincide_formats::InputError;
use coincide_runner::case::kernel::definition::Recorded;
use coincide_runner::case::kernel::{Array, Contents, Home};
use coincide_runner::case::{self, Case, KernelCase};
use coincide_runner::results::{LocatedFinding, RecordedLaunch};
use coincide_runner::store::{self, Piece, Ranges, Stored};
use coincide_runner::{Registry, Stop};
use indexmap::IndexMap;
use serde::Serialize;

const FORMAT: u32 = 1;

/// How two recordings compare.
#[derive(Default, Serialize)]
pub struct RecordingDiff {
    format: u32,
    /// Whether every launch was compared, and agrees.
    pub equal: bool,
    /// The launches whose inputs agree, and whose outputs have the same bits.
    identical: usize,
    /// Those whose outputs differ only as far as the recordings allow.
    allowed: usize,
    /// The first of those.
    first_allowed: Option<RecordedLaunch>,
    /// Those that could not be recorded, or whose inputs follow from an earlier difference.
    not_compared: usize,
    /// Where the comparison has ended.
    difference: Option<Difference>,
}

#[derive(Serialize)]
struct Difference {
    kind: Kind,
    launch: RecordedLaunch,
    /// Its case in A and in B, as far as each has one.
    cases: Vec<String>,
    message: String,
    /// For a difference in the outputs, the buffer and the element.
    #[serde(skip_serializing_if = "Option::is_none")]
    mismatch: Option<LocatedFinding>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    /// The launch has the same inputs in both, and other outputs.
    Outputs,
    /// The host has done something else.
    Host,
}

/// What comparing one launch gives.
enum Likeness {
    Identical,
    Allowed,
    Omitted,
    OtherLaunch(String),
    OtherInputs(String),
    OtherOutputs(Box<LocatedFinding>),
}

struct Launch {
    recorded: Recorded,
    case: Box<KernelCase>,
}

/// Whether `folder` is a recording.
pub fn is_recording(folder: &Path) -> bool {
    folder.join(store::HEADING_FILE).is_file()
}

/// The launches of each process in their order, by its command line and its place among those with the same.
fn load(
    folder: &Path,
    registry: &Registry,
) -> Result<IndexMap<(String, usize), Vec<Launch>>, InputError> {
    let mut all = Vec::new();
    for location in case::locate_folder(folder)? {
        if let Case::Kernel(case) = Case::load(registry, location)?
            && let Some(recorded) = case.recorded.clone()
        {
            all.push(Launch { recorded, case });
        }
    }
    all.sort_by_key(|launch| (launch.recorded.process, launch.recorded.launch));
    let mut processes = IndexMap::<usize, Vec<Launch>>::new();
    all.into_iter()
        .for_each(|launch| processes.entry(launch.recorded.process).or_default().push(launch));
    let mut named = IndexMap::<(String, usize), _>::new();
    for launches in processes.into_values() {
        let program = launches[0].recorded.program.clone();
        let namesakes = named.keys().filter(|(other, _)| *other == program).count();
        named.insert((program, namesakes), launches);
    }
    match named.is_empty() {
        true => Err(InputError::at(folder.display(), "this recording holds no launch")),
        false => Ok(named),
    }
}

impl RecordingDiff {
    /// Compares the recordings in two `folders`.
    pub fn new(folders: [&Path; 2], registry: &Registry) -> Result<Self, Stop> {
        let (first, mut second) = (load(folders[0], registry)?, load(folders[1], registry)?);
        let mut diff = Self { format: FORMAT, ..Self::default() };
        // Processes that run side by side may start in any order. A program that has moved has another command line.
        let partners = Vec::from_iter(first.keys().map(|name| second.shift_remove(name)));
        let mut others = second.into_values();
        for (own, partner) in first.values().zip(partners) {
            diff.compare_process([own, &partner.or_else(|| others.next()).unwrap_or_default()])?;
        }
        others.try_for_each(|other| diff.compare_process([&[], &other]))?;
        diff.equal = diff.difference.is_none() && diff.not_compared == 0;
        Ok(diff)
    }

    fn compare_process(&mut self, [first, second]: [&[Launch]; 2]) -> Result<(), InputError> {
        // Whether something that is no fault may already have made the inputs differ.
        let mut has_drifted = false;
        for index in 0..first.len().max(second.len()) {
            if self.difference.is_some() {
                break;
            }
            let mut pair =
                Vec::from_iter([first.get(index), second.get(index)].into_iter().flatten());
            let number = pair.iter().map(|launch| launch.recorded.launch).min().unwrap_or(0);
            let is_in_first =
                first.get(index).is_some_and(|launch| launch.recorded.launch == number);
            pair.retain(|launch| launch.recorded.launch == number);
            has_drifted |= number != index as u64 + 1;
            let likeness = match pair[..] {
                [own, other] => compare([&own.case, &other.case])?,
                _ => Likeness::OtherLaunch(format!(
                    "only {} has it",
                    if is_in_first { "A" } else { "B" }
                )),
            };
            let (kind, message, mismatch) = match likeness {
                Likeness::Identical => {
                    self.identical += 1;
                    continue;
                }
                Likeness::Allowed => {
                    (self.allowed, has_drifted) = (self.allowed + 1, true);
                    self.first_allowed.get_or_insert_with(|| (&pair[0].recorded).into());
                    continue;
                }
                Likeness::OtherLaunch(message) => (Kind::Host, message, None),
                Likeness::OtherInputs(message) if !has_drifted => (Kind::Host, message, None),
                Likeness::Omitted | Likeness::OtherInputs(_) => {
                    (self.not_compared, has_drifted) = (self.not_compared + 1, true);
                    continue;
                }
                Likeness::OtherOutputs(mismatch) => {
                    (Kind::Outputs, mismatch.finding.message.clone(), Some(*mismatch))
                }
            };
            let cases = pair.iter().map(|launch| launch.case.location.name.clone()).collect();
            self.difference = Some(Difference {
                kind,
                launch: (&pair[0].recorded).into(),
                cases,
                message,
                mismatch,
            });
        }
        Ok(())
    }
}

fn compare(cases @ [first, second]: [&KernelCase; 2]) -> Result<Likeness, InputError> {
    let ([own, other], recorded) =
        (cases.map(|case| &case.launches[0]), cases.map(|case| case.recorded.as_ref()));
    if own.kernel != other.kernel {
        let name = recorded[1].map_or(&other.kernel, |recorded| &recorded.kernel);
        return Ok(Likeness::OtherLaunch(format!("B launches `{name}` in its place")));
    }
    let shape = |launch: &case::kernel::Launch| {
        (launch.groups, launch.group_size, launch.global_offset, launch.shared_bytes)
    };
    if !first.sources[0].is_like(&second.sources[0]) {
        return Ok(Likeness::OtherLaunch("its code, or the options for that, differ".into()));
    } else if shape(own) != shape(other) {
        let [own, other] = [own, other].map(|it| {
            format!(
                "{:?} groups of {:?} with {} bytes of dynamic shared memory",
                it.groups, it.group_size, it.shared_bytes
            )
        });
        return Ok(Likeness::OtherLaunch(format!(
            "A has {own}, and B has {other}, or their offsets differ"
        )));
    } else if recorded.iter().flatten().any(|recorded| recorded.omitted.is_some()) {
        return Ok(Likeness::Omitted);
    }
    if let Some(why) =
        other_arguments(cases).map_or_else(|| other_contents(cases), |why| Ok(Some(why)))?
    {
        return Ok(Likeness::OtherInputs(why));
    }
    let mut likeness = Likeness::Identical;
    for (side, [own, other]) in [cases, [second, first]].into_iter().enumerate() {
        for (index, output) in own.recorded_outputs() {
            let name = &own.arrays[index].name;
            let written =
                other.recorded_outputs().find(|&(index, _)| other.arrays[index].name == *name);
            let before = || other.arrays.iter().find(|array| array.name == *name).and_then(stored);
            // B's own outputs count only where A has none.
            let theirs = written
                .map_or_else(before, |(_, output)| Some(&output.stored))
                .filter(|_| side == 0 || written.is_none());
            let Some(theirs) = theirs.filter(|theirs| !theirs.is_like(&output.stored)) else {
                continue;
            };
            let (contents, theirs) = (output.stored.whole()?, theirs.whole()?);
            if first_difference([&contents, &theirs]).is_none() {
                continue;
            }
            let bytes = with_pointers_of(&contents, theirs);
            for expectation in
                own.expectations.iter().filter(|expectation| expectation.array == index)
            {
                let Some(part) = expectation.part() else { continue };
                let mut tables = [part.answer()?, part.table(&bytes)?];
                tables.rotate_left(side);
                if let Some(mismatch) = LocatedFinding::in_output(expectation, tables.each_ref()) {
                    return Ok(Likeness::OtherOutputs(mismatch.into()));
                }
            }
            likeness = Likeness::Allowed;
        }
    }
    Ok(likeness)
}

fn stored(array: &Array) -> Option<&Stored> {
    if let Some(Contents::Stored { stored, .. }) = &array.contents { Some(stored) } else { None }
}

fn other_arguments(cases: [&KernelCase; 2]) -> Option<String> {
    let [own, other] = cases.map(|case| {
        Vec::from_iter(case.launches[0].arguments.iter().map(|it| it.described(&case.arrays)))
    });
    let position =
        (0..own.len().max(other.len())).find(|&index| own.get(index) != other.get(index))?;
    Some(format!("its argument {} differs", position + 1))
}

fn other_contents([first, second]: [&KernelCase; 2]) -> Result<Option<String>, InputError> {
    for (own, other) in [(first, second), (second, first)] {
        for array in own
            .arrays
            .iter()
            .filter(|array| matches!(array.home, Home::Own) || stored(array).is_some())
        {
            let (name, partner) =
                (&array.name, other.arrays.iter().find(|other| other.name == array.name));
            if partner.is_none_or(|partner| {
                partner.bytes() != array.bytes()
                    || stored(partner).is_some() != stored(array).is_some()
            }) {
                return Ok(Some(format!("`{name}` has another size, or only one of them sets it")));
            }
            let both = stored(array).zip(partner.and_then(stored));
            let Some((own, other)) = both.filter(|(own, other)| !own.is_like(other)) else {
                continue;
            };
            for (own, other) in own.pieces()?.zip(other.pieces()?) {
                let ((range, own), (_, other)) = (own?, other?);
                if let Some(offset) = first_difference([&own, &other]) {
                    let element = (range.start + offset) / array.element.size();
                    return Ok(Some(format!("`{name}[{element}]` differs before the launch")));
                }
            }
        }
    }
    Ok(None)
}

/// The bytes of `theirs`, with the bits that `own` has for each pointer that leads to the same place in both.
fn with_pointers_of(own: &Piece, Piece { mut bytes, pointers, .. }: Piece) -> Vec<u8> {
    for pointer in pointers {
        let same = own
            .pointers
            .binary_search_by_key(&pointer.at, |it| it.at)
            .is_ok_and(|index| own.pointers[index] == pointer);
        if same {
            bytes[pointer.at..][..8].copy_from_slice(&own.bytes[pointer.at..][..8]);
        }
    }
    bytes
}

/// The first byte that is defined in both pieces, and differs.
fn first_difference([own, other]: [&Piece; 2]) -> Option<usize> {
    let bytes = with_pointers_of(own, other.clone());
    let defined = Ranges::first(own.bytes.len().min(bytes.len()))
        .without(&own.undefined)
        .without(&other.undefined);
    let mut differing = defined.iter().filter(|run| own.bytes[run.clone()] != bytes[run.clone()]);
    differing.next()?.find(|&offset| own.bytes[offset] != bytes[offset])
}

impl fmt::Display for RecordingDiff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Difference { kind, launch, cases, message, mismatch }) = &self.difference {
            match kind {
                Kind::Outputs => writeln!(
                    formatter,
                    "the first launch whose inputs agree and whose outputs do not is {launch}"
                )?,
                Kind::Host => writeln!(formatter, "the host does something else at {launch}")?,
            }
            let context = mismatch.iter().flat_map(|mismatch| &mismatch.finding.context);
            [message]
                .into_iter()
                .chain(context)
                .try_for_each(|line| writeln!(formatter, "  {line}"))?;
            writeln!(formatter, "  cases: {}\n", cases.join(" and "))?;
        }
        if let Some(launch) = &self.first_allowed {
            writeln!(formatter, "the first difference that the recordings allow is in {launch}")?;
        }
        if self.not_compared > 0 {
            writeln!(
                formatter,
                "some launches were not compared, because they could not be recorded, or their inputs follow from an allowed \
                 difference or from a launch that is not recorded; `coincide check A -b BACKEND` runs each from its recorded inputs"
            )?;
        }
        let verdict = match (self.equal, &self.difference) {
            (true, _) => "equal",
            (_, Some(_)) => "different",
            _ => "not equal",
        };
        write!(
            formatter,
            "{verdict}: {} identical, {} within what the recordings allow, {} not compared",
            self.identical, self.allowed, self.not_compared
        )
    }
}
