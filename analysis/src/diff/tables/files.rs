//! Going through all that two files or folders hold: tables by value, and the rest by its bytes.

use std::collections::BTreeMap;
use std::path::Path;

use super::findings::{BytesFindings, Findings, TableFindings};
use super::folders::{self, or_exclude};
use super::load::Table;
use super::options::Criteria;
use coincide_formats::columns::{Inventory, Member};
use coincide_formats::compression::digest;
use coincide_formats::names;
use coincide_formats::source::{Source, USUAL_TREE};
use coincide_runner::Stop;

pub fn compare_folders(
    roots: [&Path; 2],
    criteria: &Criteria<'_>,
    found: &mut Findings,
) -> Result<(), Stop> {
    let listed = [folders::list(roots[0], criteria)?, folders::list(roots[1], criteria)?];
    let shown = |side: usize, path: &Path| roots[side].join(path).display().to_string();
    for (side, listing) in listed.iter().enumerate() {
        found.passed_over.extend(listing.excluded.iter().map(|path| shown(side, path)));
        for path in listing.empty_folders.iter().filter(|path| !roots[1 - side].join(path).is_dir())
        {
            let files = [0, 1].map(|own| (own == side).then(|| shown(side, path)));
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
        let refuse = |stop| or_exclude(stop, &pattern);
        let [a, b] = paths
            .each_ref()
            .map(|path| Source::open_given(path).map_err(|error| refuse(error.into())));
        let sources = [&a?, &b?];
        if is_table || (sources[0].is_binary_table()? && sources[1].is_binary_table()?) {
            compare_files(&name, sources, Some(&pattern), criteria, found)?;
        } else {
            let [a, b] = paths
                .each_ref()
                .map(|path| digest(path).map_err(|error| refuse(Stop::at(path.display(), error))));
            found.by_bytes.push(BytesFindings::new(name, files, [Some(a?), Some(b?)]));
        }
    }
    Ok(())
}

/// `name` is the pair's name in its folders, and `pattern` is what would exclude it there.
pub fn compare_files(
    name: &str,
    sources: [&Source; 2],
    pattern: Option<&str>,
    criteria: &Criteria<'_>,
    found: &mut Findings,
) -> Result<(), Stop> {
    let refuse = |stop, own: &str| match Some(own).filter(|own| !own.is_empty()).or(pattern) {
        Some(pattern) => or_exclude(stop, pattern),
        None => stop,
    };
    let [a, b] = sources.map(|source| {
        take_stock(source, criteria, &mut found.passed_over).map_err(|stop| refuse(stop, ""))
    });
    let [(a, a_is_text), (b, b_is_text)] = [a?, b?];
    let (tables, is_text) = ([a.tables, b.tables], [a_is_text, b_is_text]);
    let has_several = tables.iter().any(|tables| tables.len() > 1);
    for (own, pair) in pair_tables(tables, sources).map_err(|stop| refuse(stop, ""))? {
        let own = if has_several || pair.iter().any(Option::is_none) { &*own } else { "" };
        let files = [0, 1].map(|side| {
            let member = pair[side].as_ref()?;
            Some(join(&sources[side].shown, if own.is_empty() { "" } else { &member.name }))
        });
        let mut table = TableFindings { name: join(name, own), files, ..Default::default() };
        if let [Some(a), Some(b)] = pair {
            let [a, b] = [(0, a), (1, b)].map(|(side, member)| {
                let shown = table.files[side].clone().unwrap_or_default();
                let columns = member.open().map_err(|problem| Stop::at(&shown, problem))?;
                Ok(Table { shown, columns, is_text: is_text[side] })
            });
            let compared = a.and_then(|a| super::compare([a, b?], criteria, &mut table));
            compared.map_err(|stop| refuse(stop, own))?;
        }
        found.tables.push(table);
    }
    for (own, pair) in by_name([a.objects, b.objects], |object| &object.name) {
        let files =
            [0, 1].map(|side| pair[side].as_ref().map(|_| join(&sources[side].shown, &own)));
        let mut digests = [None, None];
        if let [Some(a), Some(b)] = pair {
            for (side, object) in [a, b].into_iter().enumerate() {
                let blame = |problem| Stop::at(join(&sources[side].shown, &own), problem);
                digests[side] = Some((object.digest)().map_err(|why| refuse(blame(why), &own))?);
            }
        }
        found.by_bytes.push(BytesFindings::new(join(name, &own), files, digests));
    }
    Ok(())
}

/// The name of something inside a file.
fn join(file: &str, own: &str) -> String {
    if file.is_empty() || own.is_empty() { format!("{file}{own}") } else { format!("{file}:{own}") }
}

/// What the options leave of a file, and whether it is text.
fn take_stock(
    source: &Source,
    criteria: &Criteria<'_>,
    passed_over: &mut Vec<String>,
) -> Result<(Inventory, bool), Stop> {
    let (mut inventory, is_text) = source.inventory()?;
    let names = Vec::from_iter(inventory.tables.iter().map(|table| &*table.name));
    let tree = criteria.options.picks.tree.as_deref().filter(|_| names != [""]);
    if let Some(tree) = tree.filter(|tree| !names.contains(tree)) {
        return Err(source.error(names::missing("tree", tree, &names)).into());
    }
    let mut keeps = |name: &str| {
        let is_kept = tree.is_none_or(|tree| tree == name) && !criteria.excludes(name);
        passed_over.extend((!is_kept).then(|| join(&source.shown, name)));
        is_kept
    };
    inventory.tables.retain(|table| keeps(&table.name));
    inventory.objects.retain(|object| keeps(&object.name));
    Ok((inventory, is_text))
}

/// What goes together, with its name. A side that lacks it has `None`.
type Pairs<T> = Vec<(String, [Option<T>; 2])>;

/// A file's only table goes with the other's only one. That of a format without names goes with the
/// usual tree among several. Otherwise tables go by their names.
fn pair_tables(tables: [Vec<Member>; 2], sources: [&Source; 2]) -> Result<Pairs<Member>, Stop> {
    let names = tables.each_ref().map(|own| Vec::from_iter(own.iter().map(|table| &*table.name)));
    if names.iter().all(|names| names.len() == 1) {
        return Ok(vec![(String::new(), tables.map(|mut only| only.pop()))]);
    }
    let has_named_ones = |side: usize| !names[side].is_empty() && !names[side].contains(&"");
    let several = (0..2).find(|&side| has_named_ones(side) && names[1 - side] == [""]);
    if let Some(side) = several.filter(|&side| !names[side].contains(&USUAL_TREE)) {
        let names = names::listed("", &names[side]);
        let problem = format!("it has several tables; pick one of {names} with --tree");
        return Err(sources[side].error(problem).into());
    }
    Ok(by_name(tables, |table| match &*table.name {
        "" if several.is_some() => USUAL_TREE,
        name => name,
    }))
}

/// Those of one name are paired in their order.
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
