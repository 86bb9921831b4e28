//! Pairs the columns of two tables, finds the column that numbers the events, and starts to read the values.

use coincide_formats::InputError;
use coincide_formats::columns::{Columns, Field, UNNAMED_INDEX, Unreadable};
use coincide_formats::csv::EVENT;
use coincide_formats::input::typed::numbering;
use coincide_formats::mapping::{ENTRY, Scale};
use coincide_formats::names;

use super::feed::{Events, Feed, Wanted};
use super::findings::MetadataFindings;
use super::metadata;
use super::options::Criteria;

/// A table that is not read yet.
pub struct UnreadTable {
    pub shown: String,
    /// Its name in its file, which is empty in a format without names.
    pub name: String,
    pub columns: Box<dyn Columns>,
    /// Whether its file has no types.
    pub is_text: bool,
}

/// Two tables whose values are ready to be read.
pub struct OpenPair {
    /// Each gives an array for each of `columns`.
    pub feeds: [Feed; 2],
    pub columns: Vec<CommonColumn>,
    /// The columns that only A has, and those of B.
    pub unpaired: [Vec<String>; 2],
    pub has_events: bool,
    /// The one of `columns` by which the rows are paired with their events, and which is compared by that.
    pub event_column: Option<usize>,
    pub metadata: MetadataFindings,
}

/// A column that both tables have. Each pair is for A and for B.
#[derive(Clone)]
pub struct CommonColumn {
    pub name: String,
    pub scales: [Option<Scale>; 2],
    /// Whether it has an encoding, in which case its lists need not fit the others.
    pub is_encoded: bool,
    pub may_spell_numbers: [bool; 2],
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
        // A branch of objects is often called `event`, and numbers nothing.
        let is_plain = |&field: &usize| fields[field].is_list.is_ok();
        let mut listed_event =
            [own.iter().position(|name| name.eq_ignore_ascii_case(EVENT)), numbering(&own)]
                .map(|field| field.filter(is_plain));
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
        let in_rows =
            columns.iter().find(|named| is_event(named)).map(|named| named.field).filter(is_plain);
        let event = [in_rows, beside_rows, beside_lists];
        columns.retain(|named| criteria.compares(&named.name));
        Ok(Self { table, fields, columns, event })
    }

    /// Whether each entry is an event. If the entries `may_be_rows`, lists of lists do not show that, since
    /// they may be the matrices in a table with a row for each track.
    fn has_lists(&self, columns: &[NamedField], may_be_rows: bool) -> bool {
        columns.iter().any(|named| match &self.fields[named.field].is_list {
            Err(Unreadable::NestedLists) => !may_be_rows,
            is_list => *is_list == Ok(true),
        })
    }

    /// Starts to read `common`, and returns the names of the other columns too.
    fn feed(
        self,
        common: &[NamedField],
        events: Events,
        has_lists: bool,
    ) -> Result<(Feed, Vec<String>), InputError> {
        let Self { table: UnreadTable { shown, columns, is_text, .. }, columns: others, .. } = self;
        let index =
            others.iter().find(|named| named.name == UNNAMED_INDEX).map(|named| named.field);
        let compared = common.iter().map(|named| named.field).collect();
        let feed =
            Feed::new(columns, Wanted { shown, compared, events, index, has_lists, is_text })?;
        Ok((feed, others.into_iter().map(|named| named.name).collect()))
    }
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

pub fn open([a, b]: [UnreadTable; 2], criteria: &Criteria<'_>) -> Result<OpenPair, InputError> {
    let mut sides = [MappedTable::new(a, false, criteria)?, MappedTable::new(b, true, criteria)?];
    let common = take_common(&mut sides);
    let pairs = || common[0].iter().zip(&common[1]).map(<[_; 2]>::from);
    let describe = |pair: [&NamedField; 2]| {
        Ok(CommonColumn {
            name: pair[0].name.clone(),
            scales: pair.map(|named| named.scale),
            is_encoded: is_encoded(&sides, pair)?,
            may_spell_numbers: [0, 1]
                .map(|side| sides[side].table.columns.may_spell_numbers(pair[side].field)),
        })
    };
    let columns = pairs().map(describe).collect::<Result<_, InputError>>()?;
    let fields = pairs().map(|pair| (&*pair[0].name, pair.map(|named| named.field)));
    let metadata = metadata::compare(sides.each_ref().map(|side| &side.table), fields, criteria)?;

    let may_be_rows = sides.iter().any(|side| side.event[0].is_some())
        || common[0].iter().any(|named| !criteria.pairs_in_order(&named.name));
    let has_lists = [0, 1].map(|side| sides[side].has_lists(&common[side], may_be_rows));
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
    let event_column = pairs().position(|pair| {
        let numbers_events =
            |side: usize| event[side].is_none_or(|field| field == pair[side].field);
        is_event(&pair[0].name) && (0..2).all(numbers_events)
    });
    for (side, field) in sides.iter_mut().zip(event) {
        side.columns.retain(|named| !(is_event(&named.name) && Some(named.field) == field));
    }
    let otherwise = if has_events { Events::ByEntry } else { Events::One };
    let ([a, b], events) = (sides, event.map(|field| field.map_or(otherwise, Events::Stated)));
    let ((a, only_a), (b, only_b)) = (
        a.feed(&common[0], events[0], has_lists[0])?,
        b.feed(&common[1], events[1], has_lists[1])?,
    );
    Ok(OpenPair {
        feeds: [a, b],
        columns,
        unpaired: [only_a, only_b],
        has_events,
        event_column,
        metadata,
    })
}
