//! The options for comparing tables, and what they mean for each column.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use coincide_core::compare::{Arrangement, Tolerance};
use coincide_formats::InputError;
use coincide_formats::mapping::Picks;
use coincide_formats::names;
use indexmap::IndexSet;
use wildmatch::WildMatch;

use super::types::{AsF32, AsIntegers, TypeRules};

/// A tolerance with the pattern of the columns that it applies to. Without a pattern, it applies to
/// every float column.
pub type Bound<T> = (Option<String>, T);

/// How tables are compared. Each field is the option of `coincide diff` that has its name, and a
/// column's name may contain the wildcards `*` and `?`.
#[derive(Clone, Default)]
pub struct TableOptions {
    /// The allowed distances in units in the last place, which are steps between neighbouring floats.
    pub ulp: Vec<Bound<u64>>,
    /// The allowed absolute differences.
    pub abs: Vec<Bound<f64>>,
    /// The allowed differences beyond `abs`, as shares of A's value.
    pub rel: Vec<Bound<f64>>,
    /// The columns in which two rows of an event must be equal to be paired.
    pub key: Vec<String>,
    /// Whether the rows of an event are paired one to one, whatever their order.
    pub unordered: bool,
    /// The columns that are compared up to a renumbering in each event.
    pub labels: Vec<String>,
    /// The columns to compare. If this is empty, all are compared.
    pub columns: Vec<String>,
    /// The columns to leave out.
    pub ignore: Vec<String>,
    /// The files, folders, trees, objects and items of metadata to leave out.
    pub exclude: Vec<String>,
    /// Whether entries with empty lists are left out when the other table is flat.
    pub ignore_empty: bool,
    /// Whether titles, comments and metadata are left out.
    pub ignore_comments: bool,
    /// Whether floats are compared as `f64`, even where all of them could be `f32`.
    pub double: bool,
    /// Whether the numbers of two text files are rounded to `f32`.
    pub single: bool,
    /// The tree to read from a ROOT file, and the columns to rename or scale.
    pub picks: Picks,
}

fn matches(pattern: &str, name: &str) -> bool {
    WildMatch::new_case_insensitive(pattern.trim()).matches(name)
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

impl TableOptions {
    /// The options that apply to histograms. Those that pair rows do not, and nor do `--columns` and `--map`.
    pub(super) fn for_histograms(&self) -> Self {
        let Self { ulp, abs, rel, ignore, exclude, ignore_comments, double, .. } = self.clone();
        Self { ulp, abs, rel, ignore, exclude, ignore_comments, double, ..Self::default() }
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

    /// Whether any option differs from its default.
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
}

/// The options of one comparison. It also records which names the tables have had, so that a
/// misspelt name in an option can be refused at the end.
pub struct Criteria<'a> {
    pub options: &'a TableOptions,
    /// The names of all columns so far.
    seen_columns: Rc<RefCell<IndexSet<String>>>,
    /// The sources of the `--map` options that have applied to a table.
    pub mapped: RefCell<HashSet<String>>,
}

impl<'a> Criteria<'a> {
    pub fn new(options: &'a TableOptions) -> Self {
        Self { options, seen_columns: Rc::default(), mapped: RefCell::default() }
    }

    /// Applies other `options`, while the columns that it meets still count for these criteria.
    pub fn with<'b>(&self, options: &'b TableOptions) -> Criteria<'b> {
        Criteria { seen_columns: self.seen_columns.clone(), ..Criteria::new(options) }
    }

    /// Whether a column needs no other rows of its event to be paired and judged.
    pub fn pairs_in_order(&self, name: &str) -> bool {
        !(self.options.unordered || self.is_key(name) || any_matches(&self.options.labels, name))
    }

    /// Whether `--ignore` names the column. It also records that a table has this column.
    pub fn ignores(&self, name: &str) -> bool {
        self.seen_columns.borrow_mut().insert(name.to_owned());
        any_matches(&self.options.ignore, name)
    }

    pub fn compares(&self, name: &str) -> bool {
        let is_chosen = self.options.columns.is_empty()
            || any_matches(&self.options.columns, name)
            || self.is_key(name);
        !self.ignores(name) && is_chosen
    }

    /// Whether `--exclude` names the path of a file in its folder, of a tree or an object in its
    /// file, or of an item of a table's metadata.
    pub fn excludes(&self, path: &str) -> bool {
        let last = path.rsplit('/').next().unwrap_or(path);
        let is_match = |pattern: &String| {
            let pattern = WildMatch::new(pattern.trim_end_matches('/'));
            pattern.matches(path) || pattern.matches(last)
        };
        !path.is_empty() && self.options.exclude.iter().any(is_match)
    }

    /// What decides the type that the column `name` is compared as.
    pub fn type_rules(
        &self,
        name: &str,
        is_scaled: bool,
        has_text_file: bool,
        has_strings: [bool; 2],
    ) -> TypeRules {
        let of_floats = self.tolerance(name, true);
        let whole = match is_scaled {
            true => AsIntegers::Never,
            false if of_floats != self.tolerance(name, false) => AsIntegers::IfBoth,
            false => AsIntegers::IfEither,
        };
        // Only a count of steps needs the type that text was printed from. Arithmetic on rounded
        // numbers could hide a difference.
        let has_amounts = of_floats.absolute.or(of_floats.relative).is_some();
        let single = match (self.options.double, self.options.single) {
            (true, _) => AsF32::Never,
            (_, true) => AsF32::Always,
            _ if is_scaled || (has_amounts && of_floats.ulp.is_none()) => AsF32::IfStored,
            _ => AsF32::IfStoredOrPrinted,
        };
        let is_exact = !is_scaled && !has_amounts && of_floats.ulp.is_none();
        TypeRules { whole, single, is_exact, has_text_file, has_strings }
    }

    pub fn is_key(&self, name: &str) -> bool {
        any_matches(&self.options.key, name)
    }

    /// The tolerance of a column. A bound that names the column wins over a general one, and a
    /// later bound wins over an earlier one.
    pub fn tolerance(&self, name: &str, is_float: bool) -> Tolerance {
        fn pick<T: Copy>(bounds: &[Bound<T>], name: &str, is_float: bool) -> Option<T> {
            let own = bounds
                .iter()
                .rfind(|(column, _)| column.as_ref().is_some_and(|column| matches(column, name)));
            own.or(bounds.iter().rfind(|(column, _)| column.is_none() && is_float))
                .map(|&(_, bound)| bound)
        }
        let mut tolerance = Tolerance::default();
        if any_matches(&self.options.labels, name) {
            tolerance.arrangement = Arrangement::Labels;
        } else if !self.is_key(name) {
            tolerance.ulp = pick(&self.options.ulp, name, is_float);
            tolerance.absolute = pick(&self.options.abs, name, is_float);
            tolerance.relative = pick(&self.options.rel, name, is_float);
        }
        tolerance
    }

    /// Refuses a name that no table has had, since it is likely misspelt.
    pub fn check_names(&self) -> Result<(), InputError> {
        let (met, mapped) = (self.seen_columns.borrow(), self.mapped.borrow());
        let met = Vec::from_iter(met.iter().map(String::as_str));
        let unused =
            self.options.picks.map.iter().filter(|mapping| !mapped.contains(&mapping.source));
        let unmet = self
            .options
            .named()
            .filter(|(_, pattern)| !met.iter().any(|name| matches(pattern, name)));
        match unused.map(|mapping| ("--map", &mapping.source)).chain(unmet).next() {
            Some((option, name)) => {
                Err(InputError::at(option, names::missing("column", name, &met)))
            }
            None => Ok(()),
        }
    }
}
