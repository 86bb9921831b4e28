//! A chain's table from the columns of a binary file.

use coincide_core::table::{Column, ElementType, Schema, Value};

use super::chunk::{Chunk, Chunks, Origin, RUN, Runs, Seen};
use crate::Stop;
use crate::files::columns::{Array, Block, Cells, Columns, Field};
use crate::files::csv::{EVENT, Numbers, means_event};
use crate::files::mapping::ENTRY;
use crate::files::names;

/// The columns of `wanted` that the file has, by position, and its rows. `event` is that column's
/// name if the user has given one.
pub fn read(
    file: Box<dyn Columns>,
    wanted: &Schema,
    event: Option<&str>,
    origin: &Origin,
) -> Result<(Vec<usize>, Chunks), String> {
    let fields = file.fields();
    let names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
    let missing = |name: &str| names::missing("column", name, &names) + "; --map picks columns";
    let (mut present, mut picked, mut has_lists) = (Vec::new(), Vec::new(), false);
    for (position, column) in wanted.columns.iter().enumerate() {
        match names::find(&column.name, &names)? {
            Some(field) => {
                has_lists |= fields[field].require_readable()?;
                present.push(position);
                picked.push(field);
            }
            None if column.optional => {}
            None => return Err(missing(&column.name)),
        }
    }
    let event_field = match event {
        Some(ENTRY) if has_lists => None,
        Some(name) => Some(names::find(name, &names)?.ok_or_else(|| missing(name))?),
        None if has_lists => numbering(&names),
        None => match names::find(EVENT, &names)? {
            None if !wanted.may_be_bare || names.iter().any(|name| means_event(name)) => {
                return Err(missing(EVENT));
            }
            found => found,
        },
    };
    if let Some(field) = event_field.map(|field| &fields[field])
        && field.require_readable()?
    {
        return Err(format!(
            "`{}` must have one number for each entry, and has lists; --map event={ENTRY} counts the entries",
            field.name
        ));
    }
    let is_run = |field: &Field| field.name.eq_ignore_ascii_case(RUN) && field.is_list == Ok(false);
    let run_field = fields.iter().position(is_run).filter(|_| !has_lists && event_field.is_some());
    picked.extend(event_field.into_iter().chain(run_field));
    let mut rows = Rows {
        columns: present.iter().map(|&position| wanted.columns[position].clone()).collect(),
        names: picked.iter().map(|&field| names[field].to_owned()).collect(),
        origin: origin.clone(),
        entries: 0,
        seen: Seen::default(),
        runs: Runs::default(),
    };
    let chunks = file.read(&picked)?.map(move |block| {
        rows.convert(block.map_err(|problem| Stop::at(&rows.origin.path, problem))?)
    });
    Ok((present, Box::new(chunks)))
}

/// The column that numbers the entries of a file of lists. Beside a `run`, `event` is not unique.
pub fn numbering(names: &[&str]) -> Option<usize> {
    let position = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    position(EVENT).filter(|_| position(RUN).is_none())
}

pub fn repeated_event(id: i128) -> String {
    format!("an earlier entry is event {id} too; --map event={ENTRY} counts the entries")
}

struct Rows {
    columns: Vec<Column>,
    /// The file's names for those, and then for any columns of the event and of the run.
    names: Vec<String>,
    origin: Origin,
    entries: u64,
    seen: Seen,
    runs: Runs,
}

impl Rows {
    fn convert(&mut self, Block { arrays, done }: Block) -> Result<Chunk, Stop> {
        let (first, entries) = (self.entries, arrays.first().map_or(0, Array::entries));
        self.entries += entries as u64;
        let at = |entry: usize, problem: String| {
            Stop::at(self.origin.show(first + entry as u64), problem)
        };
        let in_column =
            |array: usize, problem: String| format!("column `{}`: {problem}", self.names[array]);
        let counts =
            common_counts(&arrays, &self.names).map_err(|(entry, problem)| at(entry, problem))?;

        let mut chunk = Chunk { done, ..Chunk::default() };
        for entry in 0..entries {
            let id = match arrays.get(self.columns.len()) {
                Some(ids) => event_id(&ids.cells, entry)
                    .map_err(|problem| at(entry, in_column(self.columns.len(), problem)))?,
                None if counts.is_some() => (first + entry as u64).into(),
                None => 0,
            };
            if counts.is_some() && !self.seen.insert(id) {
                return Err(at(entry, repeated_event(id)));
            }
            if let Some(run) = arrays.get(self.columns.len() + 1) {
                self.runs
                    .add(id, run.cells.integer(entry))
                    .map_err(|problem| at(entry, problem))?;
            }
            let rows = counts.map_or(1, |counts| counts[entry] as usize);
            chunk.add_run(id, rows);
            chunk.places.resize(chunk.places.len() + rows, first + entry as u64);
        }
        for (position, (column, array)) in self.columns.iter().zip(&arrays).enumerate() {
            let entry_of = |cell: usize| {
                if array.counts.is_some() { (chunk.places[cell] - first) as usize } else { cell }
            };
            let bytes = cast(&array.cells, column)
                .map_err(|(cell, problem)| at(entry_of(cell), in_column(position, problem)))?;
            let size = column.element.size();
            let repeated = |&place: &u64| &bytes[(place - first) as usize * size..][..size];
            let is_repeated = counts.is_some() && array.counts.is_none();
            chunk.columns.push(if is_repeated {
                chunk.places.iter().flat_map(repeated).copied().collect()
            } else {
                bytes
            });
        }
        Ok(chunk)
    }
}

/// The lengths that all lists among `arrays` have, or the first entry in which they differ.
pub fn common_counts<'a>(
    arrays: impl IntoIterator<Item = &'a Array>,
    names: &[String],
) -> Result<Option<&'a [u32]>, (usize, String)> {
    let mut lists = arrays
        .into_iter()
        .zip(names)
        .filter_map(|(array, name)| Some((array.counts.as_deref()?, name)));
    let Some((counts, first)) = lists.next() else { return Ok(None) };
    for (others, name) in lists {
        if let Some(entry) = counts.iter().zip(others).position(|(one, other)| one != other) {
            let (one, other) = (counts[entry], others[entry]);
            return Err((
                entry,
                format!("the list `{first}` has {one} values, and `{name}` has {other}"),
            ));
        }
    }
    Ok(Some(counts))
}

pub fn event_id(cells: &Cells, position: usize) -> Result<i128, String> {
    match cells {
        Cells::Words(words) => Numbers::default().integer(words.get(position), 0),
        Cells::Numbers(..) => cells.number(position).map_or(Ok(0), whole),
    }
}

fn whole(value: Value) -> Result<i128, String> {
    let (float, exact_below) = match value {
        Value::F32(float) => (float.into(), 2_f64.powi(24)),
        Value::F64(float) => (float, 2_f64.powi(53)),
        _ => return Ok(value.to_integer().unwrap_or_default()),
    };
    match float.fract() == 0.0 {
        true if float.abs() <= exact_below => Ok(float as i128),
        true => Err(format!("the float {value} may have lost digits; store it as an integer")),
        false => Err(format!("{value} is not a whole number")),
    }
}

/// The cells as `column` stores them, or the first that it cannot.
fn cast(cells: &Cells, column: &Column) -> Result<Vec<u8>, (usize, String)> {
    let (mut bytes, mut numbers) =
        (Vec::with_capacity(cells.len() * column.element.size()), Numbers::default());
    for position in 0..cells.len() {
        let value = match cells {
            Cells::Numbers(element, same)
                if *element == column.element && column.labels.is_empty() =>
            {
                return Ok(same.clone());
            }
            Cells::Numbers(element, bytes) => {
                convert(element.read(&bytes[position * element.size()..][..element.size()]), column)
            }
            Cells::Words(words) => numbers.value(words.get(position), column, position as u64),
        };
        bytes.extend_from_slice(value.map_err(|problem| (position, problem))?.bytes());
    }
    numbers.finish().map(|()| bytes).map_err(|(position, problem)| (position as usize, problem))
}

fn convert(value: Value, column: &Column) -> Result<Value, String> {
    let (float, labels) = (value.to_f64(), column.labels.len());
    let converted = match column.element {
        ElementType::F32 => Some(Value::F32(float as f32))
            .filter(|narrow| narrow.to_f64().is_finite() == float.is_finite()),
        ElementType::F64 => Some(Value::F64(float)),
        _ if labels > 0 && !(0..labels as i128).contains(&whole(value)?) => {
            return Err(format!("{value} is not a number from 0 to {}", labels - 1));
        }
        element => element.integer(whole(value)?),
    };
    converted.ok_or_else(|| format!("{value} is outside the range of {}", column.element))
}
