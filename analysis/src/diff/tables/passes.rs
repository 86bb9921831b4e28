//! Compares two tables window by window, so that neither needs to fit in memory.
//!
//! Some choices depend on all of a table, such as the type in which a column is compared. A pass makes them
//! from the windows so far. If a later window changes one, the comparison starts again with what it has learnt.

use std::collections::HashMap;

use coincide_formats::InputError;
use coincide_formats::columns::{Array, UNNAMED_INDEX};

use super::comments;
use super::feed::{Feed, counts_rows};
use super::findings::TableFindings;
use super::load::{self, CommonColumn, OpenPair, UnreadTable};
use super::options::Criteria;
use super::rows::{self, ColumnId, ColumnInfo, PairedArrays, Role, TableLayout};
use super::totals::Totals;
use super::types::{Needs, Singles};
use super::values::{Context, compare_group};
use super::windows::{EventOrder, Next, Windows};

/// The memory that each side of a window should take. Comparing it takes a few times as much.
pub const WINDOW_BYTES: usize = 32 << 20;

/// The choices that must be the same in all windows.
#[derive(Clone, Default, PartialEq)]
struct Choices {
    order: EventOrder,
    /// Whether an unnamed index that both tables have does more than count their rows.
    has_index: bool,
    /// For each column, the first one that has the same rows.
    groups: HashMap<ColumnId, ColumnId>,
    needs: HashMap<ColumnId, Needs>,
}

/// Compares two tables. `open` opens that of one side, and is called again for each further pass.
pub fn compare(
    mut open: impl FnMut(usize) -> Result<UnreadTable, InputError>,
    (criteria, window_bytes): (&Criteria<'_>, usize),
    found: &mut TableFindings,
) -> Result<(), InputError> {
    let mut choices = Choices::default();
    while !pass([open(0)?, open(1)?], &mut choices, (criteria, window_bytes), found)? {}
    found.equal = found.has_no_difference();
    Ok(())
}

/// Returns whether all windows were compared with the same `choices`, so that what it has `found` holds.
fn pass(
    pair: [UnreadTable; 2],
    choices: &mut Choices,
    (criteria, window_bytes): (&Criteria<'_>, usize),
    found: &mut TableFindings,
) -> Result<bool, InputError> {
    let has_text_file = pair.iter().any(|table| table.is_text);
    let lines = pair.each_ref().map(|table| table.columns.comments());
    let OpenPair { mut feeds, columns, unpaired, has_events, event_column, metadata } =
        load::open(pair, criteria)?;
    let with_lists = feeds.iter().filter(|feed| feed.has_lists()).count();
    let may_divide_events =
        with_lists == 0 && columns.iter().all(|column| criteria.pairs_in_order(&column.name));
    let mut windows = Windows::new(choices.order, window_bytes, may_divide_events);
    let (mut totals, mut singles, mut first_choices, mut refusal) =
        (Totals::default(), Singles::default(), None, None);
    loop {
        let (entries, earlier, is_last) = match windows.next(&mut feeds)? {
            Next::Window { entries, earlier, is_last } => (entries, earlier, is_last),
            Next::Disorder(order) => {
                choices.order = order;
                return Ok(false);
            }
        };
        let [(a, layout_a), (b, layout_b)] =
            [feeds[0].take(entries[0])?, feeds[1].take(entries[1])?];
        let (arrays, layouts) = (a.into_iter().zip(b).map(<[_; 2]>::from), [layout_a, layout_b]);
        let mut paired = pair_arrays(&columns, arrays, &layouts, &mut choices.has_index);
        if let Some(column) = event_column {
            drop_event_column(&mut paired, column);
        }
        if with_lists == 2 {
            totals.add_entries(paired.iter().map(PairedArrays::entries));
        }
        let groups =
            rows::split(&paired, &layouts, criteria.options.ignore_empty, &mut choices.groups)?;
        let (shown, context) = (
            layouts.map(|layout| layout.shown),
            Context { has_events, has_text_file, earlier, criteria },
        );
        drop(paired);
        for group in groups {
            let id = group.columns[0].id;
            match compare_group(group, &context, &mut choices.needs, &mut singles) {
                Ok(findings) => totals.add(id, findings),
                // A wider type, which a later window may ask for, can tell two keys apart.
                Err((side, problem)) => {
                    _ = refusal.get_or_insert_with(|| InputError::at(&shown[side], problem))
                }
            }
        }
        first_choices.get_or_insert_with(|| choices.clone());
        if is_last {
            break;
        }
    }
    if first_choices.as_ref() != Some(choices) {
        return Ok(false);
    }
    refusal.map_or(Ok(()), Err)?;
    comments::compare(lines.map(|lines| lines.take()), criteria.options.ignore_comments, found);
    found.unpaired_columns = unpaired;
    for (names, feed) in found.unpaired_columns.iter_mut().zip(&feeds) {
        names.retain(|name| !(name == UNNAMED_INDEX && Feed::has_trivial_index(feed)));
    }
    (found.entries, found.parts) = totals.finish();
    found.metadata = metadata;
    Ok(true)
}

/// Leaves out an index that only counts the rows. Lists of lists get a column for each level in tables of
/// lists, and are one word for each row in flat tables.
fn pair_arrays(
    columns: &[CommonColumn],
    arrays: impl Iterator<Item = [Array; 2]>,
    layouts: &[TableLayout; 2],
    has_index: &mut bool,
) -> Vec<PairedArrays> {
    let mut paired = Vec::new();
    for (position, (column, mut arrays)) in columns.iter().zip(arrays).enumerate() {
        let CommonColumn { name, scales, is_encoded, may_spell_numbers } = column.clone();
        let mut has_strings =
            [0, 1].map(|side| arrays[side].cells.element().is_none() && !may_spell_numbers[side]);
        if name == UNNAMED_INDEX {
            let counts = |side: usize| {
                !has_strings[side] && counts_rows(&arrays[side], layouts[side].first_entry as i128)
            };
            *has_index |= !(counts(0) && counts(1));
            if !*has_index {
                continue;
            }
        }
        let mut role =
            if arrays.iter().any(Array::is_nested) { Role::InnerValues } else { Role::Plain };
        if role == Role::InnerValues && !layouts.iter().all(|layout| layout.has_lists) {
            let [a, b] = arrays;
            arrays = [a.spelt(has_strings[0]), b.spelt(has_strings[1])];
            (role, has_strings) = (Role::Plain, [true; 2]);
        }
        let [(a, a_levels), (b, b_levels)] = arrays.map(Array::flattened);
        let info = ColumnInfo { id: (position, 0), name: name.clone(), has_strings, role };
        paired.push(PairedArrays { info, arrays: [a, b], scales, is_encoded });
        // A side with no entries at all has no levels either, and then the other's rows show the difference.
        for (level, lengths) in (1..).zip(a_levels.into_iter().zip(b_levels)) {
            let name = format!("{name}{} (lengths)", "[]".repeat(level));
            let info = ColumnInfo {
                id: (position, level),
                name,
                has_strings: [false; 2],
                role: Role::InnerLengths,
            };
            paired.push(PairedArrays {
                info,
                arrays: lengths.into(),
                scales: [None; 2],
                is_encoded,
            });
        }
    }
    paired
}

fn drop_event_column(columns: &mut Vec<PairedArrays>, event_column: usize) {
    // Pairing reads events as numbers, so it cannot tell the strings "7" and "007" apart.
    let is_paired_by = |PairedArrays { info, .. }: &PairedArrays| {
        info.id == (event_column, 0) && info.has_strings == [false; 2]
    };
    if let Some(position) = columns.iter().position(is_paired_by) {
        let own = columns[position].entries();
        // Without another column to pair, nothing would compare the events.
        if columns.iter().filter(|column| column.entries() == own).count() > 1 {
            columns.remove(position);
        }
    }
}

#[cfg(test)]
mod tests;
