//! What `diff` is told about tables.

use std::cell::RefCell;
use std::collections::HashSet;

use clap::Args;
use coincide_core::compare::{Arrangement, Tolerance};
use indexmap::IndexSet;
use wildmatch::WildMatch;

use super::types::{Demands, Single, Whole};
use crate::Stop;
use crate::command::picks::PickOptions;
use coincide_formats::names;

/// A bound for the columns that match, or else for all that hold floats.
type Bound<T> = (Option<String>, T);

#[derive(Args)]
#[command(next_help_heading = "For tables (a COLUMN may have * and ?)")]
pub struct TableOptions {
    /// Allow so many steps between neighbouring floats, in one column or in all of floats
    #[arg(long, value_name = "[COLUMN=]N", value_delimiter = ',', value_parser = steps)]
    ulp: Vec<Bound<u64>>,
    /// Allow this difference
    #[arg(long, value_name = "[COLUMN=]X", value_delimiter = ',', value_parser = amount)]
    abs: Vec<Bound<f64>>,
    /// Allow this share of A's value, beyond --abs
    #[arg(long, value_name = "[COLUMN=]X", value_delimiter = ',', value_parser = amount)]
    rel: Vec<Bound<f64>>,
    /// Pair the rows of an event that are equal in these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', conflicts_with = "unordered")]
    key: Vec<String>,
    /// Pair the rows of an event one to one, whatever their order
    #[arg(long)]
    pub unordered: bool,
    /// Compare these columns up to a renumbering in each event
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    labels: Vec<String>,
    /// Compare only these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    columns: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Leave out the files, folders, trees and objects of this name, which may have * and ?
    #[arg(long, value_name = "NAME")]
    exclude: Vec<String>,
    /// Beside a flat table, leave out the entries whose lists are empty
    #[arg(long)]
    pub ignore_empty: bool,
    /// Leave out the titles and comments of text files
    #[arg(long)]
    pub ignore_comments: bool,
    /// Compare floats as f64, even where all could be f32
    #[arg(long)]
    double: bool,
    /// Round the numbers of two texts to f32, so that two ways to print one are equal
    #[arg(long, conflicts_with = "double")]
    single: bool,
    #[command(flatten)]
    pub picks: PickOptions,
    /// The names of all columns so far.
    #[arg(skip)]
    met: RefCell<IndexSet<String>>,
    /// The sources of the mappings that have been used.
    #[arg(skip)]
    pub mapped: RefCell<HashSet<String>>,
}

fn bound<T: std::str::FromStr>(text: &str) -> Option<Bound<T>> {
    let (column, number) =
        text.rsplit_once('=').map_or((None, text), |(column, number)| (Some(column), number));
    Some((column.map(|column| column.trim().to_owned()), number.trim().parse().ok()?))
}

fn steps(text: &str) -> Result<Bound<u64>, &'static str> {
    bound(text).ok_or("give a whole number from 0, alone or as COLUMN=N")
}

fn amount(text: &str) -> Result<Bound<f64>, &'static str> {
    let is_sound = |(_, amount): &Bound<f64>| amount.is_finite() && *amount >= 0.0;
    bound(text).filter(is_sound).ok_or("give a finite number from 0, alone or as COLUMN=X")
}

fn matches(pattern: &str, name: &str) -> bool {
    WildMatch::new_case_insensitive(pattern.trim()).matches(name)
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

impl TableOptions {
    /// Notes that there is such a column.
    pub fn ignores(&self, name: &str) -> bool {
        self.met.borrow_mut().insert(name.to_owned());
        any_matches(&self.ignore, name)
    }

    pub fn compares(&self, name: &str) -> bool {
        let is_chosen =
            self.columns.is_empty() || any_matches(&self.columns, name) || self.is_key(name);
        !self.ignores(name) && is_chosen
    }

    /// For the path of a file in its folder, or of a tree or an object in its file.
    pub fn excludes(&self, path: &str) -> bool {
        let last = path.rsplit('/').next().unwrap_or(path);
        let is_match = |pattern: &String| {
            let pattern = WildMatch::new(pattern.trim_end_matches('/'));
            pattern.matches(path) || pattern.matches(last)
        };
        !path.is_empty() && self.exclude.iter().any(is_match)
    }

    /// What decides the type that the column `name` is compared as.
    pub fn demands(
        &self,
        name: &str,
        is_scaled: bool,
        has_text_file: bool,
        has_strings: bool,
    ) -> Demands {
        let of_floats = self.tolerance(name, true);
        let whole = match is_scaled {
            true => Whole::Never,
            false if of_floats != self.tolerance(name, false) => Whole::IfBoth,
            false => Whole::IfEither,
        };
        // Only a count of steps needs the type that text was printed from. Arithmetic on rounded
        // numbers could hide a difference.
        let has_amounts = of_floats.absolute.or(of_floats.relative).is_some();
        let single = match (self.double, self.single) {
            (true, _) => Single::Never,
            (_, true) => Single::Always,
            _ if is_scaled || (has_amounts && of_floats.ulp.is_none()) => Single::IfStored,
            _ => Single::IfStoredOrPrinted,
        };
        let is_exact = !is_scaled && !has_amounts && of_floats.ulp.is_none();
        Demands { whole, single, is_exact, has_text_file, has_strings }
    }

    pub fn is_key(&self, name: &str) -> bool {
        any_matches(&self.key, name)
    }

    /// A bound that names the column wins over one for all, and a later over an earlier.
    pub fn tolerance(&self, name: &str, is_float: bool) -> Tolerance {
        fn pick<T: Copy>(bounds: &[Bound<T>], name: &str, is_float: bool) -> Option<T> {
            let own = bounds
                .iter()
                .rfind(|(column, _)| column.as_ref().is_some_and(|column| matches(column, name)));
            own.or(bounds.iter().rfind(|(column, _)| column.is_none() && is_float))
                .map(|&(_, bound)| bound)
        }
        let mut tolerance = Tolerance::default();
        if any_matches(&self.labels, name) {
            tolerance.arrangement = Arrangement::Labels;
        } else if !self.is_key(name) {
            tolerance.ulp = pick(&self.ulp, name, is_float);
            tolerance.absolute = pick(&self.abs, name, is_float);
            tolerance.relative = pick(&self.rel, name, is_float);
        }
        tolerance
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let lists = [
            ("--key", &self.key),
            ("--labels", &self.labels),
            ("--columns", &self.columns),
            ("--ignore", &self.ignore),
        ];
        let lists = lists
            .into_iter()
            .flat_map(|(option, names)| names.iter().map(move |name| (option, name)));
        let steps = self.ulp.iter().filter_map(|(name, _)| Some(("--ulp", name.as_ref()?)));
        let amounts = [("--abs", &self.abs), ("--rel", &self.rel)].into_iter().flat_map(
            |(option, bounds)| {
                bounds.iter().filter_map(move |(name, _)| Some((option, name.as_ref()?)))
            },
        );
        lists.chain(steps).chain(amounts)
    }

    pub fn are_given(&self) -> bool {
        let has_bounds =
            self.ulp.len() + self.abs.len() + self.rel.len() + self.picks.map.len() > 0;
        has_bounds
            || self.named().next().is_some()
            || self.unordered
            || self.double
            || self.single
            || self.ignore_empty
            || self.ignore_comments
            || !self.exclude.is_empty()
            || self.picks.tree.is_some()
    }

    /// Refuses a name that no table has had, since it is likely misspelt.
    pub fn check_names(&self) -> Result<(), Stop> {
        let (met, mapped) = (self.met.borrow(), self.mapped.borrow());
        let met = Vec::from_iter(met.iter().map(String::as_str));
        let unused = self.picks.map.iter().filter(|mapping| !mapped.contains(&mapping.source));
        let unmet =
            self.named().filter(|(_, pattern)| !met.iter().any(|name| matches(pattern, name)));
        match unused.map(|mapping| ("--map", &mapping.source)).chain(unmet).next() {
            Some((option, name)) => Err(Stop::at(option, names::missing("column", name, &met))),
            None => Ok(()),
        }
    }
}
