//! Keeps a file's events from being merged or renumbered without the user's knowledge.
//!
//! Only the column `event`, or the one that `--map` names, says which event a row belongs to. This module
//! watches the columns that the chain does not read, for signs that they divide the rows too.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::chunk::Seen;
use super::request::Request;
use crate::columns::Cells;
use crate::csv::{EVENT, Numbers, is_number};
use crate::mapping::{ENTRY, NONE};
use crate::text::excerpt;

/// Usual names for the number of an event. pandas calls it `entry` in a frame from uproot or Awkward.
const EVENT_WORDS: [&str; 6] = ["event", "evt", "ev", "evnt", "entry", "entries"];
/// Usual names for a set of events that may number its events afresh.
const SCOPE_WORDS: [&str; 12] = [
    "run",
    "subrun",
    "lumi",
    "lumiblock",
    "luminosityblock",
    "lumisection",
    "spill",
    "timeframe",
    "file",
    "filename",
    "dataset",
    "entry",
];
/// What may follow one of those words in a name.
const ENDINGS: [&str; 10] = ["", "s", "id", "no", "nr", "nb", "num", "number", "idx", "index"];
/// The truth that `generate` writes beside the points of `clue`, the one chain that needs no `event`.
const TRUTH: &str = "true_cluster";

/// A sign that reading on would merge or renumber events. Names are already cut to an excerpt.
#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("{}", may_number_events(column, *numbering))]
    MayNumberEvents { column: String, numbering: Numbering },
    #[error(
        "there is no column `{EVENT}`, and `{column}` may name the events; add a column `{EVENT}` \
         with a whole number for each if it does, or give --map {EVENT}={NONE} if all rows \
         are one event"
    )]
    MayNameEvents { column: String },
    /// One event number occurs with two values of a column such as `run`.
    #[error(
        "event {event} is in {} and in another; give each a number of its own, or rename `{column}`",
        value.map_or_else(|| format!("this {column}"), |value| format!("{column} {value}"))
    )]
    EventInTwoScopes { event: i128, column: String, value: Option<i128> },
}

/// Whether `name` is one of `words`, in a spelling such as `Info.iEvent`, `evt_no` or `runNumber`.
fn is_called(name: &str, words: &[&str]) -> bool {
    let matches = |name: &str| {
        let letters = name.to_lowercase().replace(|next: char| !next.is_alphanumeric(), "");
        let stems = [Some(&*letters), letters.strip_prefix(['i', 'f'])];
        stems.into_iter().flatten().any(|stem| {
            words
                .iter()
                .filter_map(|word| stem.strip_prefix(word))
                .any(|end| ENDINGS.contains(&end))
        })
    };
    matches(name) || name.rsplit_once('.').is_some_and(|(_, last)| matches(last))
}

/// How a table's rows get their events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Numbering {
    /// From a column of a flat table.
    Column,
    /// All rows of a flat table are event 0.
    OneEvent,
    /// Each entry of a file of lists is an event, with its number in a column.
    ListsByColumn,
    /// Those entries are counted from 0.
    ListsByEntry,
}

/// A cell of a watched column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Whole(i128),
    /// An empty field, or NaN.
    Missing,
    /// The hash of any other number.
    Fraction(u64),
    /// The hash of a text that is no number.
    Word(u64),
}

impl Cell {
    pub fn of_text(text: &str) -> Self {
        match Numbers::default().integer(text, 0) {
            Ok(whole) => Self::Whole(whole),
            Err(_) if text.is_empty() || text.eq_ignore_ascii_case("nan") => Self::Missing,
            Err(_) if is_number(text) => Self::Fraction(hash(text)),
            Err(_) => Self::Word(hash(text)),
        }
    }

    pub fn of(cells: &Cells, position: usize) -> Self {
        match (cells, cells.number(position)) {
            (Cells::Words(words), _) => Self::of_text(words.get(position)),
            (_, number) => {
                let float = number.map_or(f64::NAN, |number| number.to_f64());
                let whole =
                    cells.integer(position).or((float.fract() == 0.0).then_some(float as i128));
                match whole {
                    Some(whole) => Self::Whole(whole),
                    None if float.is_nan() => Self::Missing,
                    None => Self::Fraction(hash(float.to_bits())),
                }
            }
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Watches the unused columns of one table.
#[derive(Default)]
pub struct Identity {
    scopes: Vec<Scope>,
    candidates: Vec<Candidate>,
}

impl Identity {
    /// `unused` has an item for each field: its name if it is readable and the chain does not read it.
    pub fn new(
        request: &Request<'_>,
        numbering: Numbering,
        unused: &[Option<&str>],
    ) -> Result<Self, IdentityError> {
        let unused =
            || unused.iter().enumerate().filter_map(|(field, name)| Some((field, (*name)?)));
        let mut identity = Self::default();
        match numbering {
            _ if request.is_pinned => {}
            Numbering::Column => {
                let scopes = unused().filter(|(_, name)| is_called(name, &SCOPE_WORDS));
                identity.scopes.extend(scopes.map(|(field, name)| Scope::new(field, name)));
            }
            // A repeated number is refused anyway, or the user has said what the events are.
            Numbering::ListsByColumn => {}
            _ if request.event.is_some() => {}
            Numbering::OneEvent | Numbering::ListsByEntry => {
                if let Some((_, name)) = unused().find(|(_, name)| is_called(name, &EVENT_WORDS)) {
                    return Err(IdentityError::MayNumberEvents {
                        column: excerpt(name),
                        numbering,
                    });
                }
                let flat =
                    unused().filter(|&(_, name)| numbering == Numbering::OneEvent && name != TRUTH);
                identity.candidates.extend(flat.map(|(field, name)| Candidate::new(field, name)));
            }
        }
        Ok(identity)
    }

    /// The fields that [`Self::add`] may ask for.
    pub fn fields(&self) -> impl Iterator<Item = usize> {
        let scopes = self.scopes.iter().map(|scope| scope.field);
        scopes.chain(self.candidates.iter().map(|candidate| candidate.field))
    }

    /// Looks at one row of `event`, whose fields `cell` gives.
    pub fn add(&mut self, event: i128, cell: impl Fn(usize) -> Cell) -> Result<(), IdentityError> {
        self.candidates.retain_mut(|candidate| candidate.add(cell(candidate.field)));
        self.scopes.iter_mut().try_for_each(|scope| scope.add(event, cell(scope.field)))
    }

    /// Fails if the rows were read as one event and, now that all are known, may be several.
    pub fn finish(&self) -> Result<(), IdentityError> {
        let Some(found) = self.candidates.iter().find(|candidate| candidate.divides_rows()) else {
            return Ok(());
        };
        let column = excerpt(&found.name);
        Err(match found.has_words {
            true => IdentityError::MayNameEvents { column },
            false => IdentityError::MayNumberEvents { column, numbering: Numbering::OneEvent },
        })
    }
}

fn may_number_events(name: &str, numbering: Numbering) -> String {
    let otherwise = match numbering {
        Numbering::ListsByEntry => format!("--map {EVENT}={ENTRY} to count the entries from 0"),
        _ => format!("--map {EVENT}={NONE} if all rows are one event"),
    };
    let (column, way) = match name {
        "" => ("a column without a name".into(), format!("call it `{EVENT}`")),
        name => (format!("`{name}`"), format!("give --map {EVENT}={name}")),
    };
    format!(
        "there is no column `{EVENT}`, and {column} may number the events; {way} if it does, or {otherwise}"
    )
}

/// A column such as `run`, which must have one value in each event.
struct Scope {
    field: usize,
    name: String,
    /// Maps the first event of each range to its last event and to the value that all of them have.
    ranges: BTreeMap<i128, (i128, Cell)>,
}

impl Scope {
    fn new(field: usize, name: &str) -> Self {
        Self { field, name: excerpt(name), ranges: BTreeMap::new() }
    }

    fn add(&mut self, event: i128, cell: Cell) -> Result<(), IdentityError> {
        match self.ranges.range_mut(..=event).next_back() {
            Some((_, (last, known))) if *last >= event && *known != cell => {
                let value = if let Cell::Whole(number) = cell { Some(number) } else { None };
                return Err(IdentityError::EventInTwoScopes {
                    event,
                    column: self.name.clone(),
                    value,
                });
            }
            Some((_, (last, _))) if *last >= event => {}
            Some((_, (last, known))) if *last + 1 == event && *known == cell => *last = event,
            _ => drop(self.ranges.insert(event, (event, cell))),
        }
        Ok(())
    }
}

/// An unused column of a table without `event`, which may number the events under another name.
struct Candidate {
    field: usize,
    name: String,
    /// Whether its name alone says that rows with different values are different events.
    is_scope: bool,
    first: Option<Cell>,
    seen: Seen,
    varies: bool,
    repeats: bool,
    has_words: bool,
}

impl Candidate {
    fn new(field: usize, name: &str) -> Self {
        Self {
            field,
            name: name.to_owned(),
            is_scope: is_called(name, &SCOPE_WORDS)
                || name.split(['_', ' ', '.']).any(|part| is_called(part, &["event", "evt"])),
            first: None,
            seen: Seen::default(),
            varies: false,
            repeats: false,
            has_words: false,
        }
    }

    /// Returns whether it is still a candidate.
    fn add(&mut self, cell: Cell) -> bool {
        self.has_words |= matches!(cell, Cell::Word(_));
        let key = match cell {
            Cell::Whole(number) => number,
            Cell::Missing if self.is_scope => 0,
            Cell::Missing => return true,
            // It is a measurement, whose values may repeat by chance.
            Cell::Fraction(_) if !self.is_scope && !self.has_words => return false,
            Cell::Fraction(hash) | Cell::Word(hash) => hash.into(),
        };
        self.varies |= *self.first.get_or_insert(cell) != cell;
        self.repeats = self.repeats || !self.seen.insert(key);
        true
    }

    /// A column that is constant, or that has another value in every row, puts no rows into groups.
    fn divides_rows(&self) -> bool {
        self.varies && (self.repeats || self.is_scope)
    }
}
