//! Finds a column by its name, and words the messages that say which names there are instead.

use crate::text::excerpt;

const MAX_LISTED: usize = 40;

/// A name matches more than one column of a file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{wanted}` may be `{first}` or `{second}`; pick one with --map")]
pub struct AmbiguousName {
    /// The name that was looked for.
    pub wanted: String,
    /// The first column that matches it.
    pub first: String,
    /// The second column that matches it.
    pub second: String,
}

/// Finds the position of `wanted` in `names`. It looks for the exact name first, then for the name in any
/// case, and then for the last part of a dotted name.
pub fn find(wanted: &str, names: &[&str]) -> Result<Option<usize>, AmbiguousName> {
    let rules: [&dyn Fn(&str) -> bool; 3] =
        [&|name| name == wanted, &|name| name.trim().eq_ignore_ascii_case(wanted), &|name| {
            name.rsplit_once('.').is_some_and(|(_, last)| last.eq_ignore_ascii_case(wanted))
        }];
    for rule in rules {
        let mut found = (0..names.len()).filter(|&position| rule(names[position]));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                let [first, second] = [first, second].map(|position| names[position].to_owned());
                return Err(AmbiguousName { wanted: wanted.to_owned(), first, second });
            }
            (Some(only), None) => return Ok(Some(only)),
            _ => {}
        }
    }
    Ok(None)
}

/// Says that a file has no `kind` of thing called `wanted`, and lists the `names` that it has.
pub fn missing(kind: &str, wanted: &str, names: &[impl AsRef<str>]) -> String {
    format!("there is no {kind} `{wanted}` among {}", listed(wanted, names))
}

/// Lists `names` for a message. If there are very many, it lists those most like `wanted`.
pub fn listed(wanted: &str, names: &[impl AsRef<str>]) -> String {
    let (mut names, wanted) =
        (Vec::from_iter(names.iter().map(AsRef::as_ref)), wanted.to_lowercase());
    let more = names.len().saturating_sub(MAX_LISTED);
    if more > 0 {
        names.sort_by_cached_key(|name| {
            let name = excerpt(name).to_lowercase();
            (!name.ends_with(&wanted), !name.contains(&wanted), strsim::levenshtein(&name, &wanted))
        });
    }
    let shown: Vec<_> =
        names.iter().take(MAX_LISTED).map(|name| format!("`{}`", excerpt(name))).collect();
    shown.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// Says that `name` is no `kind`, and offers the nearest of `known` or else all of them.
pub fn unknown_name(kind: &str, name: &str, known: &[&str]) -> String {
    match coincide_core::closest_name(name, known.iter().copied()) {
        Some(closest) => format!("there is no {kind} `{name}`; did you mean `{closest}`?"),
        None if known.is_empty() => format!("there is no {kind} `{name}`, nor any other"),
        None => format!("there is no {kind} `{name}`; choose from {}", known.join(", ")),
    }
}

/// `count` and `noun`, in the plural unless the count is one.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
