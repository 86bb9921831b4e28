//! Compares two recordings of one program, launch by launch.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use coincide_formats::InputError;
use coincide_runner::case::kernel::definition::Recorded;
use coincide_runner::case::kernel::{Array, Home};
use coincide_runner::case::{self, Case, KernelCase};
use coincide_runner::check::POISONS;
use coincide_runner::results::{LocatedFinding, RecordedLaunch};
use coincide_runner::store::{self, Heading, Piece, Ranges};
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
    /// Those that could not be recorded, that differ where nothing is compared, or whose inputs follow from an earlier
    /// difference.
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
    /// The launch could be recorded in only one of them, as when it fails on a device.
    Unrecorded,
}

/// What comparing one launch gives.
enum Likeness {
    Identical,
    Allowed,
    NotCompared,
    OneSided(String),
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
    let (mut all, mut verified) = (Vec::new(), HashSet::new());
    for location in case::locate_folder(folder)? {
        if let Case::Kernel(case) = Case::load(registry, location)?
            && let Some(recorded) = case.recorded.clone()
        {
            verify(&case, &mut verified)?;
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

/// Checks the hash of each data file once. Files with the same name count as equal, so damage would otherwise go unseen.
fn verify(case: &KernelCase, verified: &mut HashSet<PathBuf>) -> Result<(), InputError> {
    let outputs = case.recorded_outputs().map(|(_, output)| &output.stored);
    for stored in case.arrays.iter().filter_map(Array::stored).chain(outputs) {
        if verified.contains(&stored.file) {
            continue;
        }
        for file in stored.piece_files()? {
            if !verified.contains(&file) {
                store::read::<Piece>(&file)?;
                verified.insert(file);
            }
        }
        verified.insert(stored.file.clone());
    }
    let parts = case.recorded_outputs().flat_map(|(_, output)| &output.parts);
    for file in parts.flat_map(|part| &part.file).filter(|&file| verified.insert(file.clone())) {
        store::read::<Ranges>(file)?;
    }
    Ok(())
}

impl RecordingDiff {
    /// Compares the recordings in two `folders`.
    pub fn new(folders: [&Path; 2], registry: &Registry) -> Result<Self, Stop> {
        let (own, other) = (Heading::read(folders[0])?, Heading::read(folders[1])?);
        if (own.kernels, own.limit) != (other.kernels, other.limit) {
            let problem =
                "it was made with another --kernel or --record-limit than the first recording";
            return Err(Stop::at(folders[1].display(), problem));
        }
        let (first, mut second) = (load(folders[0], registry)?, load(folders[1], registry)?);
        let mut diff = Self { format: FORMAT, ..Self::default() };
        // Processes that run side by side may start in any order. A program that has moved has another command line.
        let partners = Vec::from_iter(first.keys().map(|name| second.shift_remove(name)));
        let mut others = second.into_values();
        for (own, partner) in first.into_values().zip(partners) {
            diff.compare_process([own, partner.or_else(|| others.next()).unwrap_or_default()])?;
        }
        others.try_for_each(|other| diff.compare_process([Vec::new(), other]))?;
        diff.equal = diff.difference.is_none() && diff.not_compared == 0;
        Ok(diff)
    }

    fn compare_process(&mut self, launches: [Vec<Launch>; 2]) -> Result<(), InputError> {
        // Whether something that is no fault may already have made the inputs differ.
        let mut has_drifted = false;
        // A launch keeps the outputs that it has read, so each is dropped once it has been compared.
        let count = launches[0].len().max(launches[1].len());
        let [mut first, mut second] = launches.map(Vec::into_iter);
        for index in 0..count {
            if self.difference.is_some() {
                break;
            }
            let (first, second) = (first.next(), second.next());
            let mut pair = Vec::from_iter(first.iter().chain(&second));
            let number = pair.iter().map(|launch| launch.recorded.launch).min().unwrap_or(0);
            let is_in_first = first.as_ref().is_some_and(|launch| launch.recorded.launch == number);
            pair.retain(|launch| launch.recorded.launch == number);
            has_drifted |= number != index as u64 + 1;
            let likeness = match pair[..] {
                [own, other] => compare([&own.case, &other.case])?,
                _ => Likeness::OtherLaunch(format!(
                    "only {} has it, so the other host has not made it, or the other recording is not whole",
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
                Likeness::OneSided(message) => (Kind::Unrecorded, message, None),
                Likeness::NotCompared | Likeness::OtherInputs(_) => {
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
    }
    match recorded.map(|recorded| recorded?.omitted.as_ref()) {
        [None, None] => {}
        [Some(_), Some(_)] => return Ok(Likeness::NotCompared),
        [Some(why), None] => return Ok(Likeness::OneSided(format!("A lacks it, because {why}"))),
        [None, Some(why)] => return Ok(Likeness::OneSided(format!("B lacks it, because {why}"))),
    }
    if let Some(why) =
        other_arguments(cases).map_or_else(|| other_contents(cases), |why| Ok(Some(why)))?
    {
        return Ok(Likeness::OtherInputs(why));
    }
    other_outputs(cases)
}

/// Compares the outputs in both directions, so a difference must be within the tolerances of both recordings.
fn other_outputs([first, second]: [&KernelCase; 2]) -> Result<Likeness, InputError> {
    let (mut differs, mut differs_unseen) = (false, false);
    for (side, cases @ [own, other]) in [[first, second], [second, first]].into_iter().enumerate() {
        for (index, output) in own.recorded_outputs() {
            let name = &own.arrays[index].name;
            let written =
                other.recorded_outputs().find(|&(index, _)| other.arrays[index].name == *name);
            let before = || other.arrays.iter().find(|array| array.name == *name)?.stored();
            let theirs = written.map_or_else(before, |(_, output)| Some(&output.stored));
            let Some(theirs) = theirs.filter(|theirs| !theirs.is_like(&output.stored)) else {
                continue;
            };
            let bytes = as_seen_by(output.contents()?, theirs.whole()?, cases);
            if output.contents()?.first_difference(&bytes).is_none() {
                continue;
            }
            let of_array = own.expectations.iter().filter(|expectation| expectation.array == index);
            for expectation in of_array {
                let Some(part) = expectation.part() else { continue };
                let mut tables = [part.answer()?, part.table(&bytes)?];
                tables.rotate_left(side);
                if let Some(mismatch) = LocatedFinding::in_output(expectation, tables.each_ref()) {
                    return Ok(Likeness::OtherOutputs(mismatch.into()));
                }
            }
            differs = true;
            differs_unseen |= output.differs_where_not_compared(&bytes)?;
        }
    }
    Ok(match (differs_unseen, differs) {
        (true, _) => Likeness::NotCompared,
        (_, true) => Likeness::Allowed,
        _ => Likeness::Identical,
    })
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
    for cases @ [own, other] in [[first, second], [second, first]] {
        for array in own
            .arrays
            .iter()
            .filter(|array| matches!(array.home, Home::Own) || array.stored().is_some())
        {
            let (name, partner) =
                (&array.name, other.arrays.iter().find(|other| other.name == array.name));
            if partner.is_none_or(|partner| {
                partner.bytes() != array.bytes()
                    || partner.stored().is_some() != array.stored().is_some()
            }) {
                return Ok(Some(format!("`{name}` has another size, or only one of them sets it")));
            }
            let both = array.stored().zip(partner.and_then(Array::stored));
            let Some((own, other)) = both.filter(|(own, other)| !own.is_like(other)) else {
                continue;
            };
            for (own, other) in own.pieces()?.zip(other.pieces()?) {
                let ((range, own), (_, other)) = (own?, other?);
                if let Some(offset) = own.first_difference(&as_seen_by(&own, other, cases)) {
                    let element = (range.start + offset) / array.element.size();
                    return Ok(Some(format!("`{name}[{element}]` differs before the launch")));
                }
            }
        }
    }
    Ok(None)
}

/// The bytes of `theirs`, ready to be compared with `own`. The two come from these `cases`.
fn as_seen_by(own: &Piece, theirs: Piece, cases: [&KernelCase; 2]) -> Vec<u8> {
    let Piece { mut bytes, pointers, undefined } = theirs;
    if own.bytes.is_empty() {
        return bytes;
    }
    bytes.resize(own.bytes.len(), 0);
    // A real device cannot tell that what it has stored is undefined, and the simulator can.
    let excuses_gaps =
        cases.map(|case| case.recorded.as_ref().is_some_and(|it| it.offloaded)) == [true, false];
    for run in undefined.iter() {
        match excuses_gaps {
            true => bytes[run.clone()].copy_from_slice(&own.bytes[run]),
            false => bytes[run].fill(POISONS[0]),
        }
    }
    for pointer in pointers {
        let index = own.pointers.binary_search_by_key(&pointer.at, |it| it.at);
        if index.is_ok_and(|index| own.pointers[index] == pointer) {
            bytes[pointer.at..][..8].copy_from_slice(&own.bytes[pointer.at..][..8]);
        }
    }
    bytes
}

impl fmt::Display for RecordingDiff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Difference { kind, launch, cases, message, mismatch }) = &self.difference {
            match kind {
                Kind::Outputs => writeln!(
                    formatter,
                    "the first launch whose inputs agree and whose outputs do not is {launch}"
                )?,
                Kind::Unrecorded => writeln!(formatter, "only one side could record {launch}")?,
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
                "some launches were not compared: they could not be recorded, or an output that has no defined value \
                 differs, or an earlier launch has already changed their inputs\n\
                 `coincide check A -b BACKEND` runs each launch from its recorded inputs"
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
