//! Pairs the columns of two tables, finds the column that numbers the events, and reads the values.

use coincide_formats::InputError;
use coincide_formats::columns::{Array, Columns, Field, UNNAMED_INDEX};
use coincide_formats::csv::EVENT;
use coincide_formats::input::chunk::Seen;
use coincide_formats::input::typed::{event_id, numbering, repeated_event};
use coincide_formats::mapping::{ENTRY, Scale};
use coincide_formats::names;

use super::error::TableProblem;
use super::findings::MetadataFindings;
use super::metadata;
use super::options::Criteria;
use super::rows::{self, EventNumbering, PairedArrays, RowGroup, TableLayout};

/// A table that is not read yet.
pub struct UnreadTable {
    pub shown: String,
    /// Its name in its file, which is empty in a format without names.
    pub name: String,
    pub columns: Box<dyn Columns>,
    /// Whether its file has no types.
    pub is_text: bool,
}

/// Two tables that have been read, and are ready to be compared.
pub struct LoadedPair {
    pub parts: Vec<RowGroup>,
    /// The columns that only A has, and those of B.
    pub unpaired: [Vec<String>; 2],
    pub has_events: bool,
    /// The numbers of entries, if both tables have lists and so can have empty events. If a table's
    /// arrays differ in length, these are the lengths of the first one that differs between A and
    /// B.
    pub entries: Option<[usize; 2]>,
    pub metadata: MetadataFindings,
}

/// A column under the name that it is compared by.
struct NamedField {
    name: String,
    field: usize,
    scale: Option<Scale>,
}

/// One of the two tables, after `--map` and the choice of columns have been applied.
struct MappedTable {
    table: UnreadTable,
    fields: Vec<Field>,
    columns: Vec<NamedField>,
    /// The field that numbers the events in each of three situations: this table is flat, only this
    /// table has lists, and both tables have lists.
    event: [Option<usize>; 3],
}

impl MappedTable {
    /// Applies the options. A mapping always applies to B, and to A only if A has no column of the
    /// mapping's name.
    fn new(
        table: UnreadTable,
        is_second: bool,
        criteria: &Criteria<'_>,
    ) -> Result<Self, InputError> {
        let fields = table.columns.fields();
        let own = Vec::from_iter(fields.iter().map(|field| &*field.name));
        let plain = |(field, name): (usize, &&str)| NamedField {
            name: name.trim().into(),
            field,
            scale: None,
        };
        let mut columns = Vec::from_iter(own.iter().enumerate().map(plain));
        let mut listed_event =
            [own.iter().position(|name| name.eq_ignore_ascii_case(EVENT)), numbering(&own)];
        for mapping in &criteria.options.picks.map {
            let is_named = |named: &NamedField| named.name.eq_ignore_ascii_case(&mapping.column);
            let is_event = mapping.column.eq_ignore_ascii_case(EVENT);
            let field = names::find(&mapping.source, &own)
                .map_err(|problem| InputError::at(&table.shown, problem))?;
            if field.is_some() || is_event && mapping.source == ENTRY {
                criteria.mapped.borrow_mut().insert(mapping.source.clone());
                listed_event = if is_event { [field; 2] } else { listed_event };
            }
            if let Some(field) = field.filter(|_| is_second || !columns.iter().any(is_named)) {
                columns.retain(|named| !is_named(named) && named.field != field);
                columns.push(NamedField {
                    name: mapping.column.clone(),
                    field,
                    scale: mapping.scale,
                });
            }
        }
        let is_event =
            |named: &NamedField| named.name.eq_ignore_ascii_case(EVENT) && !criteria.ignores(EVENT);
        let [beside_rows, beside_lists] =
            listed_event.map(|field| field.filter(|_| !criteria.ignores(EVENT)));
        let in_rows = columns.iter().find(|named| is_event(named)).map(|named| named.field);
        let event = [in_rows, beside_rows, beside_lists];
        columns.retain(|named| criteria.compares(&named.name));
        Ok(Self { table, fields, columns, event })
    }

    fn has_lists(&self, columns: &[NamedField]) -> bool {
        columns.iter().any(|named| self.fields[named.field].is_list == Ok(true))
    }

    /// Reads `common`, the field of the `event`, and any unnamed index among the other columns.
    fn read(
        self,
        common: &[NamedField],
        event: Option<usize>,
        has_events: bool,
    ) -> Result<ReadTable, InputError> {
        let has_lists = self.has_lists(common);
        let Self { table: UnreadTable { shown, columns, is_text, .. }, columns: others, .. } = self;
        let index =
            others.iter().find(|named| named.name == UNNAMED_INDEX).map(|named| named.field);
        let picked =
            Vec::from_iter(common.iter().map(|named| named.field).chain(event).chain(index));
        let mut arrays =
            columns.read_whole(&picked).map_err(|error| InputError::at(&shown, error))?;
        // R writes the numbers of the rows from 1.
        let is_trivial = index
            .and_then(|_| arrays.pop())
            .is_some_and(|index| counts_rows(&index, 0) || is_text && counts_rows(&index, 1));
        let numbering = match event.and_then(|_| arrays.pop()) {
            Some(events) => EventNumbering::Stated(event_numbers(&events, has_lists, &shown)?),
            None if has_events => EventNumbering::ByEntry,
            None => EventNumbering::OneEvent,
        };
        let unpaired = others.into_iter().map(|named| named.name);
        let unpaired = unpaired.filter(|name| !(is_trivial && name == UNNAMED_INDEX)).collect();
        Ok(ReadTable { layout: TableLayout { shown, numbering, has_lists }, arrays, unpaired })
    }
}

/// What has been read of one table.
struct ReadTable {
    layout: TableLayout,
    /// One for each column that the other table has too.
    arrays: Vec<Array>,
    unpaired: Vec<String>,
}

/// Whether an index only counts up from `first`. pandas gives 0, 1, 2 and so on to any frame that
/// has no index.
fn counts_rows(index: &Array, first: i128) -> bool {
    let is_own =
        |row: usize| event_id(&index.cells, row).is_ok_and(|label| label == first + row as i128);
    index.counts.is_none() && (0..index.cells.len()).all(is_own)
}

fn event_numbers(events: &Array, has_lists: bool, shown: &str) -> Result<Vec<i128>, InputError> {
    if events.counts.is_some() {
        return Err(InputError::at(shown, TableProblem::ListsOfEvents));
    }
    let mut seen = Seen::default();
    let number = |entry: usize| {
        let id = event_id(&events.cells, entry).map_err(|problem| {
            let place = format!("{shown}: row {entry}: column `{EVENT}`");
            InputError::at(place, format!("{problem}; --ignore {EVENT} leaves it out"))
        })?;
        match has_lists && !seen.insert(id) {
            true => Err(InputError::at(format!("{shown}: entry {entry}"), repeated_event(id))),
            false => Ok(id),
        }
    };
    (0..events.cells.len()).map(number).collect()
}

/// Takes the columns that both have out of `sides`.
fn take_common(sides: &mut [MappedTable; 2]) -> [Vec<NamedField>; 2] {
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

/// Whether a pair of columns is in an encoding that belongs to its file format. Both must then have
/// the same encoding.
fn is_encoded(sides: &[MappedTable; 2], pair: [&NamedField; 2]) -> Result<bool, InputError> {
    let [a, b] = [0, 1].map(|side| sides[side].table.columns.encoding(pair[side].field));
    if a == b {
        return Ok(a.is_some());
    }
    let [a, b] = [a, b].map(|encoding| encoding.unwrap_or_else(|| "plain values".into()));
    let (name, other) = (&pair[0].name, &sides[1].table.shown);
    let problem = format!(
        "column `{name}` holds {a}, which cannot be compared with {b} in {other}; leave it out with --ignore"
    );
    Err(InputError::at(&sides[0].table.shown, problem))
}

pub fn load([a, b]: [UnreadTable; 2], criteria: &Criteria<'_>) -> Result<LoadedPair, InputError> {
    let mut sides = [MappedTable::new(a, false, criteria)?, MappedTable::new(b, true, criteria)?];
    let common = take_common(&mut sides);
    let pairs = || common[0].iter().zip(&common[1]).map(<[_; 2]>::from);
    let encoded = pairs().map(|pair| is_encoded(&sides, pair)).collect::<Result<Vec<_>, _>>()?;
    let fields = pairs().map(|pair| (&*pair[0].name, pair.map(|named| named.field)));
    let metadata = metadata::compare(sides.each_ref().map(|side| &side.table), fields, criteria)?;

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
        return Err(InputError::at(listed, problem));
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
        let has_strings = [0, 1]
            .map(|side| arrays[side].cells.element().is_none() && !may_spell_numbers[column][side]);
        let only_counts =
            || has_strings == [false; 2] && arrays.iter().all(|it| counts_rows(it, 0));
        if name != UNNAMED_INDEX || !only_counts() {
            columns.push(PairedArrays {
                name,
                arrays,
                scales,
                is_encoded: encoded[column],
                has_strings,
            });
        }
    }
    let lengths = |column: &PairedArrays| column.arrays.each_ref().map(Array::entries);
    // Pairing reads events as numbers, so it cannot tell the strings "7" and "007" apart.
    let is_paired_by =
        |column: &PairedArrays| is_event(&column.name) && column.has_strings == [false; 2];
    if let Some(position) = columns.iter().position(is_paired_by) {
        let own = lengths(&columns[position]);
        // Without another column to pair, nothing would compare the events.
        if columns.iter().filter(|column| lengths(column) == own).count() > 1 {
            columns.remove(position);
        }
    }
    let mut entries = columns.iter().map(lengths).filter(|_| with_lists == 2);
    Ok(LoadedPair {
        parts: rows::split(&columns, &[a.layout, b.layout], criteria.options.ignore_empty)?,
        unpaired: [a.unpaired, b.unpaired],
        has_events,
        entries: entries.clone().find(|[a, b]| a != b).or(entries.next()),
        metadata,
    })
}
