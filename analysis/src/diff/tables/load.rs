//! Which column of A goes with which of B, and which of them numbers the events.

use super::options::Criteria;
use super::rows::{self, Frame, Numbering, Paired, Part};
use coincide_formats::columns::{Array, Columns, Field, UNNAMED_INDEX};
use coincide_formats::csv::EVENT;
use coincide_formats::input::chunk::Seen;
use coincide_formats::input::typed::{event_id, numbering, repeated_event};
use coincide_formats::mapping::{ENTRY, Scale};
use coincide_formats::names;
use coincide_runner::Stop;

/// A table that is not read yet.
pub struct Table {
    pub shown: String,
    pub columns: Box<dyn Columns>,
    /// Whether its file has no types.
    pub is_text: bool,
}

pub struct Loaded {
    pub parts: Vec<Part>,
    /// The columns that only A has, and those of B.
    pub unpaired: [Vec<String>; 2],
    pub has_events: bool,
    /// Where both have lists, and so can have empty events. Of arrays that differ in length, the
    /// first that is not as long in A as in B.
    pub entries: Option<[usize; 2]>,
}

/// A column under the name that it is compared by.
struct Named {
    name: String,
    field: usize,
    scale: Option<Scale>,
}

struct Side {
    table: Table,
    fields: Vec<Field>,
    columns: Vec<Named>,
    /// The field of the events' numbers: for plain rows, for lists beside plain rows, and for lists
    /// beside lists.
    event: [Option<usize>; 3],
}

impl Side {
    /// A mapping is for B, and for A too if that has no column of its name.
    fn new(table: Table, is_second: bool, criteria: &Criteria<'_>) -> Result<Self, Stop> {
        let fields = table.columns.fields();
        let own = Vec::from_iter(fields.iter().map(|field| &*field.name));
        let plain =
            |(field, name): (usize, &&str)| Named { name: name.trim().into(), field, scale: None };
        let mut columns = Vec::from_iter(own.iter().enumerate().map(plain));
        let mut listed_event =
            [own.iter().position(|name| name.eq_ignore_ascii_case(EVENT)), numbering(&own)];
        for mapping in &criteria.options.picks.map {
            let is_named = |named: &Named| named.name.eq_ignore_ascii_case(&mapping.column);
            let is_event = mapping.column.eq_ignore_ascii_case(EVENT);
            let field = names::find(&mapping.source, &own)
                .map_err(|problem| Stop::at(&table.shown, problem))?;
            if field.is_some() || is_event && mapping.source == ENTRY {
                criteria.mapped.borrow_mut().insert(mapping.source.clone());
                listed_event = if is_event { [field; 2] } else { listed_event };
            }
            if let Some(field) = field.filter(|_| is_second || !columns.iter().any(is_named)) {
                columns.retain(|named| !is_named(named) && named.field != field);
                columns.push(Named { name: mapping.column.clone(), field, scale: mapping.scale });
            }
        }
        let is_event =
            |named: &Named| named.name.eq_ignore_ascii_case(EVENT) && !criteria.ignores(EVENT);
        let [beside_rows, beside_lists] =
            listed_event.map(|field| field.filter(|_| !criteria.ignores(EVENT)));
        let in_rows = columns.iter().find(|named| is_event(named)).map(|named| named.field);
        let event = [in_rows, beside_rows, beside_lists];
        columns.retain(|named| criteria.compares(&named.name));
        Ok(Self { table, fields, columns, event })
    }

    fn has_lists(&self, columns: &[Named]) -> bool {
        columns.iter().any(|named| self.fields[named.field].is_list == Ok(true))
    }

    /// Reads `common`, the field of the `event`, and any unnamed index among the other columns.
    fn read(self, common: &[Named], event: Option<usize>, has_events: bool) -> Result<Read, Stop> {
        let has_lists = self.has_lists(common);
        let Self { table: Table { shown, columns, is_text }, columns: others, .. } = self;
        let refuse = |problem| Stop::at(&shown, problem);
        let index =
            others.iter().find(|named| named.name == UNNAMED_INDEX).map(|named| named.field);
        let picked =
            Vec::from_iter(common.iter().map(|named| named.field).chain(event).chain(index));
        let mut arrays = columns.read_whole(&picked).map_err(|error| Stop::at(&shown, error))?;
        // R writes the numbers of the rows from 1.
        let is_trivial = index
            .and_then(|_| arrays.pop())
            .is_some_and(|index| counts_rows(&index, 0) || is_text && counts_rows(&index, 1));
        let numbering = match event.and_then(|_| arrays.pop()) {
            Some(events) => Numbering::Stated(event_numbers(&events, has_lists).map_err(refuse)?),
            None if has_events => Numbering::ByEntry,
            None => Numbering::OneEvent,
        };
        let unpaired = others.into_iter().map(|named| named.name);
        let unpaired = unpaired.filter(|name| !(is_trivial && name == UNNAMED_INDEX)).collect();
        Ok(Read { frame: Frame { shown, numbering, has_lists }, arrays, unpaired })
    }
}

/// What has been read of one table.
struct Read {
    frame: Frame,
    /// One for each column that the other table has too.
    arrays: Vec<Array>,
    unpaired: Vec<String>,
}

/// Whether it counts up from `first`. pandas gives 0, 1, 2 and so on to any frame that has no index.
fn counts_rows(index: &Array, first: i128) -> bool {
    let is_own =
        |row: usize| event_id(&index.cells, row).is_ok_and(|label| label == first + row as i128);
    index.counts.is_none() && (0..index.cells.len()).all(is_own)
}

fn event_numbers(events: &Array, has_lists: bool) -> Result<Vec<i128>, String> {
    if events.counts.is_some() {
        return Err(format!(
            "`{EVENT}` must have one number for each entry, and has lists; --ignore {EVENT} leaves it out"
        ));
    }
    let mut seen = Seen::default();
    let number = |entry: usize| {
        let id = event_id(&events.cells, entry).map_err(|problem| {
            format!("row {entry}: column `{EVENT}`: {problem}; --ignore {EVENT} leaves it out")
        })?;
        match has_lists && !seen.insert(id) {
            true => Err(format!("entry {entry}: {}", repeated_event(id))),
            false => Ok(id),
        }
    };
    (0..events.cells.len()).map(number).collect()
}

/// Takes the columns that both have out of `sides`.
fn take_common(sides: &mut [Side; 2]) -> [Vec<Named>; 2] {
    let mut common = [Vec::new(), Vec::new()];
    for named in std::mem::take(&mut sides[0].columns) {
        let others = &mut sides[1].columns;
        let alike = || others.iter().position(|other| other.name.eq_ignore_ascii_case(&named.name));
        match others.iter().position(|other| other.name == named.name).or_else(alike) {
            Some(position) => {
                common[1].push(others.remove(position));
                common[0].push(named);
            }
            None => sides[0].columns.push(named),
        }
    }
    common
}

/// Whether a pair of columns is in an encoding of the format's own. It must then be the same one.
fn is_encoded(sides: &[Side; 2], pair: [&Named; 2]) -> Result<bool, Stop> {
    let [a, b] = [0, 1].map(|side| sides[side].table.columns.encoding(pair[side].field));
    if a == b {
        return Ok(a.is_some());
    }
    let [a, b] = [a, b].map(|encoding| encoding.unwrap_or_else(|| "plain values".into()));
    let (name, other) = (&pair[0].name, &sides[1].table.shown);
    let problem = format!(
        "column `{name}` holds {a}, which cannot be compared with {b} in {other}; leave it out with --ignore"
    );
    Err(Stop::at(&sides[0].table.shown, problem))
}

pub fn load([a, b]: [Table; 2], criteria: &Criteria<'_>) -> Result<Loaded, Stop> {
    let mut sides = [Side::new(a, false, criteria)?, Side::new(b, true, criteria)?];
    let common = take_common(&mut sides);
    let pairs = || common[0].iter().zip(&common[1]).map(<[_; 2]>::from);
    let encoded = pairs().map(|pair| is_encoded(&sides, pair)).collect::<Result<Vec<_>, _>>()?;

    let has_lists = [0, 1].map(|side| sides[side].has_lists(&common[side]));
    let with_lists = has_lists.iter().filter(|&&has| has).count();
    let event = [0, 1].map(|side| sides[side].event[if has_lists[side] { with_lists } else { 0 }]);
    let has_events = (0..2).all(|side| has_lists[side] || event[side].is_some());
    if with_lists == 1 && !has_events && !criteria.ignores(EVENT) {
        let [listed, flat] =
            if has_lists[0] { [0, 1] } else { [1, 0] }.map(|side| &sides[side].table.shown);
        let problem = format!(
            "it has lists or a second axis, and {flat} is flat and has no column `{EVENT}` to show \
             where each entry ends; --ignore {EVENT} compares the values without these boundaries"
        );
        return Err(Stop::at(listed, problem));
    }
    let event = event.map(|field| field.filter(|_| has_events));
    // The rows of a flat table are paired by their events, and so those are compared already.
    let pairs_by_event = has_events && with_lists < 2;
    let is_event = |name: &str| pairs_by_event && name.eq_ignore_ascii_case(EVENT);
    for (side, field) in sides.iter_mut().zip(event) {
        side.columns.retain(|named| !(is_event(&named.name) && Some(named.field) == field));
    }
    let may_spell_numbers = Vec::from_iter(pairs().map(|pair| {
        [0, 1].map(|side| sides[side].table.columns.may_spell_numbers(pair[side].field))
    }));
    let [a, b] = sides;
    let (a, b) =
        (a.read(&common[0], event[0], has_events)?, b.read(&common[1], event[1], has_events)?);

    let arrays = a.arrays.into_iter().zip(b.arrays).map(<[_; 2]>::from);
    let mut columns = Vec::new();
    for (column, (pair, arrays)) in pairs().zip(arrays).enumerate() {
        let (name, scales) = (pair[0].name.clone(), pair.map(|named| named.scale));
        if name != UNNAMED_INDEX || !arrays.iter().all(|index| counts_rows(index, 0)) {
            let has_strings = (0..2).any(|side| {
                arrays[side].cells.element().is_none() && !may_spell_numbers[column][side]
            });
            columns.push(Paired { name, arrays, scales, is_encoded: encoded[column], has_strings });
        }
    }
    let lengths = |column: &Paired| column.arrays.each_ref().map(Array::entries);
    if let Some(position) = columns.iter().position(|column| is_event(&column.name)) {
        let own = lengths(&columns[position]);
        // Without another column to pair, nothing would compare the events.
        if columns.iter().filter(|column| lengths(column) == own).count() > 1 {
            columns.remove(position);
        }
    }
    let mut entries = columns.iter().map(lengths).filter(|_| with_lists == 2);
    Ok(Loaded {
        parts: rows::split(&columns, &[a.frame, b.frame], criteria.options.ignore_empty)?,
        unpaired: [a.unpaired, b.unpaired],
        has_events,
        entries: entries.clone().find(|[a, b]| a != b).or(entries.next()),
    })
}
