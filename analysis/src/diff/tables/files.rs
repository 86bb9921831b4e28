//! Walks through all that two files or folders hold. Tables are compared by value, and everything
//! else by its bytes.

use std::collections::BTreeMap;
use std::path::Path;

use coincide_formats::InputError;
use coincide_formats::columns::{Inventory, Member};
use coincide_formats::compression::digest;
use coincide_formats::names;
use coincide_formats::source::{Source, USUAL_TREE};

use super::error::{DiffError, or_exclude};
use super::findings::{BytesFindings, Findings, TableFindings};
use super::folders;
use super::load::UnreadTable;
use super::options::Criteria;
use super::passes::{self, WINDOW_BYTES};

pub fn compare_folders(
    roots: [&Path; 2],
    criteria: &Criteria<'_>,
    found: &mut Findings,
) -> Result<(), DiffError> {
    let listed = [folders::list(roots[0], criteria)?, folders::list(roots[1], criteria)?];
    let shown = |side: usize, path: &Path| roots[side].join(path).display().to_string();
    for (side, listing) in listed.iter().enumerate() {
        found.passed_over.extend(listing.excluded.iter().map(|path| shown(side, path)));
        for path in listing.empty_folders.iter().filter(|path| !roots[1 - side].join(path).is_dir())
        {
            let files = [0, 1].map(|inner| (inner == side).then(|| shown(side, path)));
            found.by_bytes.push(BytesFindings::new(
                path.display().to_string(),
                files,
                [None, None],
            ));
        }
    }
    for (name, pair) in folders::pair([&listed[0].files, &listed[1].files]) {
        let name = name.display().to_string();
        let files = [0, 1].map(|side| Some(shown(side, pair[side]?)));
        let is_table = pair.iter().flatten().all(|path| folders::table_name(path).is_some());
        let [Some(a), Some(b)] = pair else {
            match is_table {
                true => found.tables.push(TableFindings { name, files, ..Default::default() }),
                false => found.by_bytes.push(BytesFindings::new(name, files, [None, None])),
            }
            continue;
        };
        let paths = [roots[0].join(a), roots[1].join(b)];
        let pattern = if a == b { a.display().to_string() } else { format!("{name}.*") };
        let refuse = |error| or_exclude(error, &pattern);
        let [a, b] = paths.each_ref().map(|path| Source::open_given(path).map_err(refuse));
        let sources = [&a?, &b?];
        if is_table || (sources[0].is_binary_table()? && sources[1].is_binary_table()?) {
            compare_files(&name, sources, Some(&pattern), criteria, found)?;
        } else {
            let [a, b] = paths.each_ref().map(|path| {
                digest(path).map_err(|error| refuse(InputError::at(path.display(), error)))
            });
            found.by_bytes.push(BytesFindings::new(name, files, [Some(a?), Some(b?)]));
        }
    }
    Ok(())
}

/// Compares two files. If they are in folders, `name` is the pair's name there, and `pattern` is
/// the value of `--exclude` that would leave it out.
pub fn compare_files(
    name: &str,
    sources: [&Source; 2],
    pattern: Option<&str>,
    criteria: &Criteria<'_>,
    found: &mut Findings,
) -> Result<(), DiffError> {
    let refuse =
        |error, inner: &str| match Some(inner).filter(|inner| !inner.is_empty()).or(pattern) {
            Some(pattern) => or_exclude(error, pattern),
            None => DiffError::Input(error),
        };
    let [a, b] = sources.map(|source| {
        list_contents(source, criteria, &mut found.passed_over).map_err(|error| refuse(error, ""))
    });
    let [(a, a_is_text), (b, b_is_text)] = [a?, b?];
    let (tables, is_text) = ([a.tables, b.tables], [a_is_text, b_is_text]);
    let has_several = tables.iter().any(|tables| tables.len() > 1);
    let mut compare = |inner: &str, pair: [Option<Member>; 2], criteria: &Criteria<'_>| {
        let files = [0, 1].map(|side| {
            let member = pair[side].as_ref()?;
            Some(join(&sources[side].shown, if inner.is_empty() { "" } else { &member.name }))
        });
        let mut table = TableFindings { name: join(name, inner), files, ..Default::default() };
        if let [Some(a), Some(b)] = pair {
            compare_tables([a, b], sources, is_text, criteria, &mut table)
                .map_err(|error| refuse(error, inner))?;
        }
        found.tables.push(table);
        Ok::<_, DiffError>(())
    };
    for (inner, pair) in pair_tables(tables, sources).map_err(|error| refuse(error, ""))? {
        compare(
            if has_several || pair.iter().any(Option::is_none) { &inner } else { "" },
            pair,
            criteria,
        )?;
    }
    let for_histograms = criteria.options.for_histograms();
    for (inner, pair) in by_name([a.histograms, b.histograms], |histogram| &histogram.name) {
        compare(&inner, pair, &criteria.with(&for_histograms))?;
    }
    for (inner, pair) in by_name([a.objects, b.objects], |object| &object.name) {
        let files =
            [0, 1].map(|side| pair[side].as_ref().map(|_| join(&sources[side].shown, &inner)));
        let mut digests = [None, None];
        if let [Some(a), Some(b)] = pair {
            for (side, object) in [a, b].into_iter().enumerate() {
                let blame = |problem| InputError::at(join(&sources[side].shown, &inner), problem);
                digests[side] = Some((object.digest)().map_err(|why| refuse(blame(why), &inner))?);
            }
        }
        found.by_bytes.push(BytesFindings::new(join(name, &inner), files, digests));
    }
    Ok(())
}

fn compare_tables(
    members: [Member; 2],
    sources: [&Source; 2],
    is_text: [bool; 2],
    criteria: &Criteria<'_>,
    found: &mut TableFindings,
) -> Result<(), InputError> {
    let names = members.each_ref().map(|member| member.name.clone());
    let shown = found.files.clone().map(Option::unwrap_or_default);
    let find_again = |side: usize| {
        let Inventory { tables, histograms, .. } = sources[side].inventory()?.0;
        let member = tables.into_iter().chain(histograms).find(|member| member.name == names[side]);
        member.ok_or_else(|| sources[side].error("it has changed while it was read"))
    };
    let mut unopened = members.map(Some);
    let open = |side: usize| {
        let member = unopened[side].take().map_or_else(|| find_again(side), Ok)?;
        Ok(UnreadTable {
            columns: member.open().map_err(|error| error.in_table(&shown[side]))?,
            shown: shown[side].clone(),
            name: names[side].clone(),
            is_text: is_text[side],
        })
    };
    passes::compare(open, (criteria, WINDOW_BYTES), found)
}

/// The name of something inside a file.
fn join(file: &str, inner: &str) -> String {
    if file.is_empty() || inner.is_empty() {
        format!("{file}{inner}")
    } else {
        format!("{file}:{inner}")
    }
}

/// Lists the tables and objects of a file that the options do not exclude, and says whether the
/// file is text.
fn list_contents(
    source: &Source,
    criteria: &Criteria<'_>,
    passed_over: &mut Vec<String>,
) -> Result<(Inventory, bool), InputError> {
    let (mut inventory, is_text) = source.inventory()?;
    let names = Vec::from_iter(inventory.tables.iter().map(|table| &*table.name));
    let tree = criteria.options.picks.tree.as_deref().filter(|_| names != [""]);
    if let Some(tree) = tree.filter(|tree| !names.contains(tree)) {
        return Err(source.error(names::missing("tree", tree, &names)));
    }
    let mut keeps = |name: &str| {
        let is_kept = tree.is_none_or(|tree| tree == name) && !criteria.excludes(name);
        passed_over.extend((!is_kept).then(|| join(&source.shown, name)));
        is_kept
    };
    inventory.tables.retain(|table| keeps(&table.name));
    inventory.histograms.retain(|histogram| keeps(&histogram.name));
    inventory.objects.retain(|object| keeps(&object.name));
    Ok((inventory, is_text))
}

/// Named pairs of items from A and B. A side that lacks the item has `None`.
type Pairs<T> = Vec<(String, [Option<T>; 2])>;

/// Pairs the tables of two files. If each has only one, those are paired. A table in a format
/// without names is paired with the usual tree of a file that has several. Other tables are paired
/// by name.
fn pair_tables(
    tables: [Vec<Member>; 2],
    sources: [&Source; 2],
) -> Result<Pairs<Member>, InputError> {
    let names =
        tables.each_ref().map(|inner| Vec::from_iter(inner.iter().map(|table| &*table.name)));
    if names.iter().all(|names| names.len() == 1) {
        return Ok(vec![(String::new(), tables.map(|mut only| only.pop()))]);
    }
    let has_named_ones = |side: usize| !names[side].is_empty() && !names[side].contains(&"");
    let several = (0..2).find(|&side| has_named_ones(side) && names[1 - side] == [""]);
    if let Some(side) = several.filter(|&side| !names[side].contains(&USUAL_TREE)) {
        let names = names::listed("", &names[side]);
        let problem = format!("it has several tables; pick one of {names} with --tree");
        return Err(sources[side].error(problem));
    }
    Ok(by_name(tables, |table| match &*table.name {
        "" if several.is_some() => USUAL_TREE,
        name => name,
    }))
}

/// Pairs items by name. Items that share a name are paired in their order.
fn by_name<T>(sides: [Vec<T>; 2], name: impl Fn(&T) -> &str) -> Pairs<T> {
    let mut groups = BTreeMap::<String, [Vec<T>; 2]>::new();
    for (side, items) in sides.into_iter().enumerate() {
        for item in items {
            groups.entry(name(&item).to_owned()).or_default()[side].push(item);
        }
    }
    let mut pairs = Vec::new();
    for (name, group) in groups {
        let len = group[0].len().max(group[1].len());
        let mut group = group.map(Vec::into_iter);
        pairs.extend((0..len).map(|_| (name.clone(), group.each_mut().map(Iterator::next))));
    }
    pairs
}
