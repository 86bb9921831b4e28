//! From two tables to flat rows with the same columns.

use coincide_core::table::ElementType;
use indexmap::IndexMap;

use super::files::Table;
use super::options::TableOptions;
use crate::Stop;
use crate::files::columns::{Array, Cells, Field};
use crate::files::csv::EVENT;
use crate::files::input::chunk::Seen;
use crate::files::input::typed::{common_counts, event_id, numbering, repeated_event};
use crate::files::mapping::{ENTRY, Scale};
use crate::files::names;

/// Columns that have the same rows, in A and in B.
pub struct Part {
    pub names: Vec<String>,
    pub sides: [Rows; 2],
}

pub struct Rows {
    /// For each row; all are 0 in a table without events.
    pub events: Vec<i128>,
    pub columns: Vec<(Cells, Option<Scale>)>,
}

pub struct Loaded {
    pub parts: Vec<Part>,
    /// The columns that only A has, and those of B.
    pub unpaired: [Vec<String>; 2],
    pub has_events: bool,
    /// Where both have lists, and so can have empty events.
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
    fn new(table: Table, is_second: bool, options: &TableOptions) -> Result<Self, Stop> {
        let fields = table.columns.fields();
        let own = Vec::from_iter(fields.iter().map(|field| &*field.name));
        let plain =
            |(field, name): (usize, &&str)| Named { name: name.trim().into(), field, scale: None };
        let mut columns = Vec::from_iter(own.iter().enumerate().map(plain));
        let mut listed_event =
            [own.iter().position(|name| name.eq_ignore_ascii_case(EVENT)), numbering(&own)];
        for mapping in &options.picks.map {
            let is_named = |named: &Named| named.name.eq_ignore_ascii_case(&mapping.column);
            let is_event = mapping.column.eq_ignore_ascii_case(EVENT);
            let field = names::find(&mapping.source, &own)
                .map_err(|problem| Stop::at(&table.shown, problem))?;
            if field.is_some() || is_event && mapping.source == ENTRY {
                options.mapped.borrow_mut().insert(mapping.source.clone());
                listed_event = if is_event { [field; 2] } else { listed_event };
            }
            if let Some(field) = field.filter(|_| is_second || !columns.iter().any(is_named)) {
                columns.retain(|named| !is_named(named) && named.field != field);
                columns.push(Named { name: mapping.column.clone(), field, scale: mapping.scale });
            }
        }
        let is_event =
            |named: &Named| named.name.eq_ignore_ascii_case(EVENT) && !options.ignores(EVENT);
        let [beside_rows, beside_lists] =
            listed_event.map(|field| field.filter(|_| !options.ignores(EVENT)));
        let in_rows = columns.iter().find(|named| is_event(named)).map(|named| named.field);
        let event = [in_rows, beside_rows, beside_lists];
        columns.retain(|named| options.compares(&named.name));
        Ok(Self { table, fields, columns, event })
    }

    fn has_lists(&self, columns: &[Named]) -> Result<bool, Stop> {
        let is_list = |named: &Named| self.fields[named.field].require_readable();
        let lists = columns.iter().map(is_list).collect::<Result<Vec<_>, _>>();
        let refuse =
            |problem| Stop::at(&self.table.shown, format!("{problem}; leave it out with --ignore"));
        Ok(lists.map_err(refuse)?.contains(&true))
    }

    /// The arrays of `columns`, and each entry's event.
    fn read(
        self,
        columns: &[Named],
        event: Option<usize>,
        counts_entries: bool,
    ) -> Result<(Vec<Array>, Vec<i128>), String> {
        if let Some(field) = event.map(|field| &self.fields[field])
            && field.require_readable()?
        {
            return Err(format!(
                "`{}` must have one number for each entry, and has lists",
                field.name
            ));
        }
        let picked = Vec::from_iter(columns.iter().map(|named| named.field).chain(event));
        let empty = |&field: &usize| Array {
            cells: Cells::Numbers(ElementType::I64, Vec::new()),
            counts: (self.fields[field].is_list == Ok(true)).then(Vec::new),
        };
        let mut arrays = Vec::from_iter(picked.iter().map(empty));
        for block in self.table.columns.read(&picked)? {
            arrays.iter_mut().zip(block?.arrays).for_each(|(all, more)| all.append(more));
        }
        let ids = event.and_then(|_| arrays.pop());
        let id = |entry: usize| match &ids {
            Some(ids) => event_id(&ids.cells, entry)
                .map_err(|problem| format!("row {entry}: column `{EVENT}`: {problem}")),
            None => Ok(if counts_entries { entry as i128 } else { 0 }),
        };
        let ids: Vec<i128> = (0..arrays.iter().chain(&ids).next().map_or(0, Array::entries))
            .map(id)
            .collect::<Result<_, _>>()?;
        let (has_lists, mut seen) =
            (arrays.iter().any(|array| array.counts.is_some()), Seen::default());
        match ids.iter().position(|&id| has_lists && counts_entries && !seen.insert(id)) {
            Some(entry) => Err(format!("entry {entry}: {}", repeated_event(ids[entry]))),
            None => Ok((arrays, ids)),
        }
    }
}

pub fn load([a, b]: [Table; 2], options: &TableOptions) -> Result<Loaded, Stop> {
    let mut sides = [Side::new(a, false, options)?, Side::new(b, true, options)?];
    let (mut common, mut unpaired) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for named in std::mem::take(&mut sides[0].columns) {
        let others = &mut sides[1].columns;
        let alike = || others.iter().position(|other| other.name.eq_ignore_ascii_case(&named.name));
        match others.iter().position(|other| other.name == named.name).or_else(alike) {
            Some(position) => {
                common[1].push(others.remove(position));
                common[0].push(named);
            }
            None => unpaired[0].push(named.name),
        }
    }
    unpaired[1].extend(sides[1].columns.drain(..).map(|named| named.name));

    let has_lists = [sides[0].has_lists(&common[0])?, sides[1].has_lists(&common[1])?];
    let with_lists = has_lists.iter().filter(|&&has| has).count();
    let event = [0, 1].map(|side| sides[side].event[if has_lists[side] { with_lists } else { 0 }]);
    let has_events = (0..2).all(|side| has_lists[side] || event[side].is_some());
    if has_events && has_lists != [true; 2] {
        let is_event = |name: &str| name.eq_ignore_ascii_case(EVENT);
        common.iter_mut().for_each(|columns| columns.retain(|named| !is_event(&named.name)));
        unpaired.iter_mut().for_each(|names| names.retain(|name| !is_event(name)));
    }
    let shown = sides.each_ref().map(|side| side.table.shown.clone());
    let mut read = Vec::new();
    for (position, side) in sides.into_iter().enumerate() {
        let arrays =
            side.read(&common[position], event[position].filter(|_| has_events), has_events);
        read.push(arrays.map_err(|problem| Stop::at(&shown[position], problem))?);
    }

    // Two files of lists may each hold several collections. Beside plain rows, lists must be one.
    let mut groups = IndexMap::<_, Vec<usize>>::new();
    for column in 0..common[0].len() {
        let lengths = [0, 1]
            .map(|side| read[side].0[column].counts.as_deref().filter(|_| has_lists == [true; 2]));
        groups.entry(lengths).or_default().push(column);
    }
    let part = |columns: &Vec<usize>| {
        let names = Vec::from_iter(columns.iter().map(|&column| common[0][column].name.clone()));
        let [a, b] = [0, 1].map(|side| {
            let (arrays, ids) = &read[side];
            let columns = Vec::from_iter(
                columns.iter().map(|&column| (&arrays[column], common[side][column].scale)),
            );
            flatten(&columns, &names, ids).map_err(|(entry, problem)| {
                Stop::at(format!("{}: entry {entry}", shown[side]), problem)
            })
        });
        Ok(Part { sides: [a?, b?], names })
    };
    let entries = (has_lists == [true; 2]).then(|| [0, 1].map(|side| read[side].1.len()));
    Ok(Loaded {
        parts: groups.values().map(part).collect::<Result<_, Stop>>()?,
        unpaired,
        has_events,
        entries,
    })
}

/// An entry's plain values are repeated for each item of its lists.
fn flatten(
    columns: &[(&Array, Option<Scale>)],
    names: &[String],
    ids: &[i128],
) -> Result<Rows, (usize, String)> {
    let counts = common_counts(columns.iter().map(|(array, _)| *array), names)?;
    let entries = || {
        (0..ids.len()).flat_map(|entry| {
            std::iter::repeat_n(entry, counts.map_or(1, |counts| counts[entry] as usize))
        })
    };
    let flat = |&(array, scale): &(&Array, Option<Scale>)| match (counts, &array.counts) {
        (Some(_), None) => (array.cells.select(entries()), scale),
        _ => (array.cells.clone(), scale),
    };
    Ok(Rows {
        events: entries().map(|entry| ids[entry]).collect(),
        columns: columns.iter().map(flat).collect(),
    })
}
