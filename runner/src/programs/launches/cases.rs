//! Describes a launch as a case.

use coincide_core::compare::Arrangement;
use coincide_core::program::Language;
use coincide_core::table::ElementType;
use coincide_formats::InputError;
use coincide_sim::direct::AllocationId;
use coincide_sim::direct::capture::{Capture, Target};

use super::Inputs;
use super::arguments::Passed;
use super::buffers::Buffers;
use super::code::Code;
use super::parts::{Output, Part};
use crate::case::FORMAT;
use crate::case::kernel::definition::{
    self, Argument, Array, Definition, Expectation, ExpectationOrAgree, Fields, Launch, Math,
    Recorded, Words,
};
use crate::check::quoted;
use crate::store::{Digest, Ranges, Writer};

/// No buffer of a program has this name, since theirs end in numbers or have no hyphen.
const NULL: &str = "null-pointer";
const MAX_NAME_BYTES: usize = 60;

/// The name of the case's file. Those of one process are in the order of their launches.
pub fn file_name(Recorded { launch, kernel, process, .. }: &Recorded) -> String {
    let pieces = kernel.split_inclusive(|next: char| !next.is_ascii_alphanumeric() && next != '_');
    // A word before a colon is a namespace.
    let words = pieces
        .filter(|piece| !piece.ends_with(':'))
        .map(|piece| piece.trim_matches(|next: char| !next.is_ascii_alphanumeric()));
    let mut stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    stem.truncate(MAX_NAME_BYTES);
    let process = if *process > 1 { format!("p{process:03}-") } else { String::new() };
    format!("{process}{launch:06}-{}.yaml", stem.trim_end_matches('-'))
}

/// A case with the code and the shape of a launch, and no buffers.
pub fn outline(capture: &Capture<'_>, code: &Code, recorded: Recorded) -> Definition {
    let shape = capture.shape();
    let sizes = |sizes: [u32; 3]| {
        Words(sizes[..shape.dimensions as usize].iter().map(u32::to_string).collect())
    };
    let launch = Launch {
        kernel: capture.symbol().to_owned(),
        groups: sizes(shape.groups),
        group_size: sizes(shape.group_size),
        global_offset: if shape.global_offset == [0; 3] {
            Vec::new()
        } else {
            shape.global_offset.into()
        },
        shared_bytes: shape.shared_bytes,
        cooperative: shape.cooperative,
        ..Launch::default()
    };
    Definition {
        format: FORMAT,
        recorded: Some(recorded),
        source: Words(vec![code.files[0].0.clone()]),
        math: (code.language == Language::OpenCl).then_some(Math::Native),
        include: Words(code.include.clone()),
        options: Words(code.flags.iter().map(|flag| quoted(flag).into_owned()).collect()),
        launches: vec![launch],
        ..Definition::default()
    }
}

/// Fills in the rest of a case, once its launch has run.
pub struct Author<'a, 'c> {
    pub case: &'a mut Definition,
    pub capture: &'a Capture<'c>,
    pub buffers: &'a mut Buffers,
    pub writer: &'a mut Writer,
}

impl Author<'_, '_> {
    /// `before` has the contents that each of the `inputs`' buffers had, unless those were a variable's first.
    pub fn fill_in(
        &mut self,
        (inputs, before): (&Inputs, &[Option<Digest>]),
        outputs: &[Output],
    ) -> Result<(), InputError> {
        for (reached, before) in inputs.buffers.iter().zip(before) {
            let output = outputs.iter().find(|output| output.id == reached.id);
            if reached.is_pristine && !reached.is_pointed_to && output.is_none() {
                continue;
            }
            let declared = inputs.arguments.iter().find_map(|passed| match *passed {
                Passed::Pointer(target, declared) if target.allocation == reached.id => declared,
                _ => None,
            });
            let (buffer, parts) =
                (self.buffers.reached(reached.id), output.map_or(&[][..], |output| &output.parts));
            let (name, len) = (buffer.name.clone(), buffer.facts.len);
            let element = buffer_type(len, declared, parts);
            let array = Array {
                element: Some(element.to_string()),
                len: Some((len / element.size()).to_string()),
                data: before.map(Digest::path),
                relocate: before.is_some() && reached.holds_pointers,
                symbol: reached.symbol.clone(),
                ..Array::default()
            };
            self.case.buffers.insert(name.clone(), array);
            if let Some(output) = output {
                let expectation = self.expectation(output, len, (element, declared))?;
                self.case.expect.insert(name, ExpectationOrAgree(expectation));
            }
        }
        self.case.launches[0].args =
            inputs.arguments.iter().map(|passed| self.argument(passed)).collect();
        Ok(())
    }

    fn expectation(
        &mut self,
        output: &Output,
        len: usize,
        (element, declared): (ElementType, Option<ElementType>),
    ) -> Result<Expectation, InputError> {
        let data = Some(self.buffers.store(self.capture, output.id, self.writer)?.path());
        let type_of = |part: &Part| part_type(part, declared).unwrap_or(element);
        let is_plain = |part: &Part| part.latitude.is_none() && type_of(part) == element;
        let mut parts = Vec::new();
        if output.shifts.is_none() && output.parts.iter().all(is_plain) {
            return Ok(Expectation { data, ..Expectation::default() });
        }
        let beyond = Ranges::first(usize::MAX).without(&Ranges::first(len));
        for part in &output.parts {
            let tolerance = part.latitude.as_ref().map(|latitude| latitude.tolerance.as_ref());
            let bounds = tolerance.flatten().cloned().unwrap_or_default();
            parts.push(definition::Part {
                element: type_of(part).to_string(),
                bytes: self.writer.add(&part.bytes.without(&beyond))?.path(),
                written_at: part.place.as_ref().map(|(file, line)| format!("{file}:{line}")),
                because: part.reason(),
                skip: tolerance == Some(None),
                ulp: bounds.ulp,
                abs: bounds.absolute,
                rel: bounds.relative,
                unordered: bounds.arrangement == Arrangement::Unordered,
                labels: bounds.arrangement == Arrangement::Labels,
            });
        }
        if let Some(cause) = output.shifts {
            parts.push(definition::Part {
                element: ElementType::U8.to_string(),
                bytes: self.writer.add(&Ranges::first(len).without(&output.written()))?.path(),
                because: Some(
                    cause.explain(output.parts.iter().find_map(|part| part.atomic.as_ref())),
                ),
                skip: true,
                ..definition::Part::default()
            });
        }
        Ok(Expectation { data, parts, ..Expectation::default() })
    }

    fn argument(&mut self, passed: &Passed) -> Argument {
        let numbers = |element: ElementType, bytes: &[u8]| {
            let words = bytes.chunks(element.size()).map(|bytes| element.read(bytes).to_string());
            Argument::Numbers(element.to_string(), Words(words.collect()))
        };
        match passed {
            Passed::Local(bytes) => Argument::Local(*bytes),
            Passed::Null => {
                self.case.buffers.insert(NULL.into(), bytes_of(None, 0));
                Argument::Array(NULL.into())
            }
            Passed::Pointer(target, _) => self.pointer(*target),
            // The text of a NaN would lose its bits.
            Passed::Number(element, bytes) if !element.read(bytes).to_f64().is_nan() => {
                numbers(*element, bytes)
            }
            Passed::Number(_, bytes) => {
                Argument::Struct(Fields::Listed(vec![numbers(ElementType::U8, bytes)]))
            }
            Passed::Bytes(bytes, pointers) => {
                let unit =
                    if bytes.len().is_multiple_of(4) { ElementType::U32 } else { ElementType::U8 };
                let (mut fields, mut done) = (Vec::new(), 0);
                for &(at, target) in pointers {
                    fields.extend((done < at).then(|| numbers(unit, &bytes[done..at])));
                    fields.push(self.pointer(target));
                    done = at + 8;
                }
                fields.extend((done < bytes.len()).then(|| numbers(unit, &bytes[done..])));
                Argument::Struct(Fields::Listed(fields))
            }
        }
    }

    /// A pointer into the middle of a buffer needs a view.
    fn pointer(&mut self, Target { allocation, offset }: Target) -> Argument {
        let (whole, len) = self.name_and_len(allocation);
        if offset == 0 {
            return Argument::Array(whole);
        }
        let (name, offset) = (format!("{whole}+{offset}"), offset as usize);
        self.case.views.insert(name.clone(), bytes_of(Some((whole, offset)), len - offset));
        Argument::Array(name)
    }

    fn name_and_len(&mut self, id: AllocationId) -> (String, usize) {
        let buffer = self.buffers.reached(id);
        (buffer.name.clone(), buffer.facts.len)
    }
}

/// A buffer of `len` bytes with no contents, or a view `within` one.
fn bytes_of(within: Option<(String, usize)>, len: usize) -> Array {
    let ((of, offset), element) = (within.unzip(), Some(ElementType::U8.to_string()));
    Array { element, len: Some(len.to_string()), of, offset, ..Array::default() }
}

/// A store says whether it writes floats, but compilers also move those as integers, and drop the sign. So the type
/// that a parameter has `declared` counts, unless that is only a way to pass bytes.
fn part_type(part: &Part, declared: Option<ElementType>) -> Option<ElementType> {
    let Some(stored) = part.element else { return declared };
    let is_closer = |declared: &ElementType| match &part.latitude {
        // A tolerance holds only for the kind of number that it was found for.
        Some(_) => declared.size() == stored.size() && declared.is_float() == stored.is_float(),
        None => {
            !stored.is_float() && (stored.size().min(2)..=stored.size()).contains(&declared.size())
        }
    };
    declared.filter(is_closer).or(Some(stored))
}

fn buffer_type(len: usize, declared: Option<ElementType>, parts: &[Part]) -> ElementType {
    let mut types = parts.iter().map(|part| part_type(part, declared));
    let only = types.next().flatten().filter(|&first| types.all(|other| other == Some(first)));
    let mut choices = only.into_iter().chain(declared).chain([ElementType::U32]);
    choices.find(|element| len.is_multiple_of(element.size())).unwrap_or(ElementType::U8)
}
