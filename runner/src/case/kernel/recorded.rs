//! What a recorded launch has left in a buffer, and which of that is compared in which way.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use coincide_core::compare::Tolerance;
use coincide_core::table::{ElementType, MAX_ROWS, Table};
use coincide_formats::InputError;
use coincide_formats::yaml::KeyPath;

use super::arrays::Array;
use super::definition;
use super::expectations::{one_column, tolerance};
use super::numbers::element_type;
use crate::case::CaseLocation;
use crate::store::{self, Piece, Ranges, Stored};

/// One buffer after a recorded launch.
pub struct RecordedOutput {
    name: String,
    /// Its contents.
    pub stored: Stored,
    /// The parts that the case lists. Then come all other elements, and last any bytes that are left over.
    pub parts: Vec<Part>,
    loaded: OnceLock<Result<Loaded, InputError>>,
}

/// Elements of one type that are compared in one way.
pub struct Part {
    /// Their type.
    pub element: ElementType,
    /// The file that lists their bytes. Without one, it has all that the parts before it leave.
    pub file: Option<PathBuf>,
    /// How they are compared, if they are.
    pub tolerance: Option<Tolerance>,
    /// The line that has written them.
    pub written_at: Option<String>,
    /// Why they may differ from device to device.
    pub because: Option<String>,
}

struct Loaded {
    contents: Piece,
    /// The defined bytes of each part.
    bytes: Vec<Ranges>,
}

/// A part of a recorded output.
#[derive(Clone)]
pub struct RecordedPart {
    /// The output.
    pub output: Arc<RecordedOutput>,
    index: usize,
}

impl RecordedOutput {
    /// The output in the file `data`, which `given` describes.
    pub(super) fn new(
        (data, given): (&str, &[definition::Part]),
        array: &Array,
        location: &CaseLocation,
        place: &KeyPath<'_>,
    ) -> Result<Self, InputError> {
        let part = |(index, given): (usize, &definition::Part)| {
            let place = place.key("parts").index(index);
            let element = element_type(&given.element, &place.key("type"))?;
            let &definition::Part { ulp, abs, rel, unordered, labels, .. } = given;
            let bounds =
                definition::Expectation { ulp, abs, rel, unordered, labels, ..Default::default() };
            Ok(Part {
                element,
                file: Some(location.beside(&given.bytes)),
                tolerance: Some(tolerance(&bounds, element, &place)?).filter(|_| !given.skip),
                written_at: given.written_at.clone(),
                because: given.because.clone(),
            })
        };
        let rest = [array.element, ElementType::U8].map(|element| {
            Ok(Part {
                element,
                file: None,
                tolerance: Some(Tolerance::default()),
                written_at: None,
                because: None,
            })
        });
        let len =
            array.bytes().ok_or_else(|| place.error(format!("give `{}` its `len`", array.name)))?;
        Ok(Self {
            name: array.name.clone(),
            stored: Stored { file: location.beside(data), len },
            parts: given
                .iter()
                .enumerate()
                .map(part)
                .chain(rest)
                .collect::<Result<_, InputError>>()?,
            loaded: OnceLock::new(),
        })
    }

    /// Each part that is compared, with its tolerance.
    pub(super) fn compared(self: &Arc<Self>) -> impl Iterator<Item = (RecordedPart, Tolerance)> {
        let parts = self.parts.iter().enumerate();
        parts.filter_map(|(index, part)| {
            Some((RecordedPart { output: self.clone(), index }, part.tolerance.clone()?))
        })
    }

    /// A sentence for each part that is not compared.
    pub fn not_compared(&self) -> impl Iterator<Item = String> {
        self.parts.iter().filter(|part| part.tolerance.is_none()).map(|part| {
            let place =
                part.written_at.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            let why =
                part.because.as_ref().map(|why| format!(", because {why}")).unwrap_or_default();
            format!("what it writes{place} is not compared{why}")
        })
    }

    /// Whether anything is compared that the launch has written.
    pub fn is_compared(&self) -> bool {
        let mut listed = self.parts.iter().filter(|part| part.file.is_some()).peekable();
        listed.peek().is_none() || listed.any(|part| part.tolerance.is_some())
    }

    /// Whether the `bytes` of the whole buffer differ from it in a part that is not compared.
    pub fn differs_where_not_compared(&self, bytes: &[u8]) -> Result<bool, InputError> {
        let loaded = self.loaded()?;
        let skipped =
            self.parts.iter().zip(&loaded.bytes).filter(|(part, _)| part.tolerance.is_none());
        Ok(skipped
            .flat_map(|(_, own)| own.iter())
            .any(|run| loaded.contents.bytes[run.clone()] != bytes[run]))
    }

    /// Its contents, which the first call reads.
    pub fn contents(&self) -> Result<&Piece, InputError> {
        Ok(&self.loaded()?.contents)
    }

    fn loaded(&self) -> Result<&Loaded, InputError> {
        self.loaded.get_or_init(|| self.load()).as_ref().map_err(Clone::clone)
    }

    fn load(&self) -> Result<Loaded, InputError> {
        let contents = self.stored.whole()?;
        let (mut left, mut bytes) =
            (Ranges::first(self.stored.len).without(&contents.undefined), Vec::new());
        for Part { element, file, tolerance, .. } in &self.parts {
            let listed = file.as_ref().map(|file| store::read::<Ranges>(file)).transpose()?;
            let within = listed
                .as_ref()
                .map_or_else(|| left.clone(), |listed| left.without(&left.without(listed)));
            let (mut own, is_exact) =
                (within.whole_elements(element.size()), *tolerance == Some(Tolerance::default()));
            if is_exact && element.is_float() {
                own = own.without(&payloads(*element, &own, &contents.bytes));
            }
            if tolerance.is_some() && own.len() / element.size() > MAX_ROWS {
                let problem =
                    format!("at most {MAX_ROWS} elements of `{}` can be compared", self.name);
                return Err(InputError::at(self.stored.file.display(), problem));
            }
            // The rest of an element that may differ cannot be held to its bits.
            left = left.without(if is_exact { &own } else { &within });
            bytes.push(own);
        }
        Ok(Loaded { contents, bytes })
    }
}

/// The NaNs among some `elements` of `bytes` that no arithmetic gives. Programs keep integers in floats, and all NaNs
/// count as equal, so these are left to the comparison of bytes.
fn payloads(element: ElementType, elements: &Ranges, bytes: &[u8]) -> Ranges {
    const COMPUTED: [&[u8]; 6] = [
        &0x7fc0_0000_u32.to_le_bytes(),
        &0xffc0_0000_u32.to_le_bytes(),
        &0x7fff_ffff_u32.to_le_bytes(),
        &(0x7ff8_u64 << 48).to_le_bytes(),
        &(0xfff8_u64 << 48).to_le_bytes(),
        &i64::MAX.to_le_bytes(),
    ];
    let size = element.size();
    let each = elements.iter().flat_map(|run| run.step_by(size)).map(|start| start..start + size);
    let is_payload =
        |bytes: &[u8]| element.read(bytes).to_f64().is_nan() && !COMPUTED.contains(&bytes);
    each.filter(|run| is_payload(&bytes[run.clone()])).collect()
}

impl RecordedPart {
    /// What the case says about it.
    pub fn described(&self) -> &Part {
        &self.output.parts[self.index]
    }

    /// Its elements among the `bytes` of a whole buffer.
    pub fn table(&self, bytes: &[u8]) -> Result<Table, InputError> {
        let own = self.output.loaded()?.bytes[self.index].gather(bytes);
        Ok(one_column(&self.output.name, self.described().element, &own))
    }

    /// Its elements as they were recorded.
    pub fn answer(&self) -> Result<Table, InputError> {
        self.table(&self.output.contents()?.bytes)
    }

    /// Where in the buffer the element in this `row` of its table starts.
    pub fn offset_of(&self, row: usize) -> usize {
        let index = row * self.described().element.size();
        self.output.loaded().map_or(index, |loaded| loaded.bytes[self.index].offset_of(index))
    }
}
