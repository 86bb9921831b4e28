//! Builds findings, and keeps the source sites that the findings of later launches may refer to.

use coincide_core::backend::{Finding, FindingKind, Mark};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::{Direction, Grid, Shape, Threads};
use crate::program::Site;

/// A site in a kernel, which outlives its program.
pub struct KernelSite {
    pub kernel: String,
    pub shape: Shape,
    /// As a message starts.
    pub shown: String,
    mark: Option<Mark>,
}

impl KernelSite {
    pub fn mark(&self, label: impl Into<String>) -> Option<Mark> {
        let mut mark = self.mark.clone()?;
        mark.label = label.into();
        Some(mark)
    }
}

#[derive(Default)]
pub struct KernelSites {
    /// By program, kernel and shape.
    launches: FxHashMap<(u64, usize, Shape), u32>,
    ids: FxHashMap<(u32, Site), u32>,
    all: Vec<KernelSite>,
}

impl KernelSites {
    pub fn get(&self, id: u32) -> &KernelSite {
        &self.all[id as usize]
    }
}

/// The findings of one launch.
pub struct Report<'a> {
    pub grid: &'a Grid<'a>,
    pub places: &'a mut KernelSites,
    pub findings: Vec<Finding>,
    launch: u32,
    made: FxHashSet<(&'static str, Site, Site)>,
}

/// What goes into a finding.
pub struct Fault<'a> {
    pub kind: FindingKind,
    /// What the thread does wrong, as a sentence.
    pub problem: &'a str,
    /// What it does at the site, in a word or two.
    pub action: &'a str,
    pub other: Option<Mark>,
    pub help: &'a str,
}

impl<'a> Report<'a> {
    pub fn new(grid: &'a Grid<'a>, places: &'a mut KernelSites) -> Self {
        let shape = for_names(grid.shape);
        let (key, next) = ((grid.program.id, grid.kernel.function, shape), places.launches.len());
        let launch = *places.launches.entry(key).or_insert(next as u32);
        Self { grid, places, findings: Vec::new(), launch, made: FxHashSet::default() }
    }

    pub fn place(&mut self, site: Site) -> u32 {
        let (grid, KernelSites { ids, all, .. }) = (self.grid, &mut *self.places);
        *ids.entry((self.launch, site)).or_insert_with(|| {
            let (paths, shape) = (&grid.program.paths, for_names(grid.shape));
            let (shown, mark) = (paths.show(site), paths.mark(site, ""));
            all.push(KernelSite { kernel: grid.name.to_owned(), shape, shown, mark });
            all.len() as u32 - 1
        })
    }

    /// Whether this is the launch's first fault of a `sort` at these sites, which may be one.
    pub fn is_first(&mut self, sort: &'static str, site: Site, other: Site) -> bool {
        self.made.insert((sort, site, other))
    }

    pub fn who(&self, threads: Threads) -> String {
        self.grid.shape.describe(self.grid.shape.group_index(threads.group), threads.first())
    }

    pub fn show(&self, site: Site) -> String {
        self.grid.program.paths.show(site)
    }

    pub fn mark(&self, site: Site, label: &str) -> Option<Mark> {
        self.grid.program.paths.mark(site, label)
    }

    /// Says where it is and whose it is, and then `problem`.
    pub fn message(&self, site: Site, threads: Threads, problem: &str) -> String {
        format!("{}: in `{}`, {}: {problem}", self.show(site), self.grid.name, self.who(threads))
    }

    pub fn add(&mut self, site: Site, threads: Threads, fault: Fault<'_>) -> &mut Finding {
        let own = self.mark(site, &format!("{} by {}", fault.action, self.who(threads)));
        let finding = Finding::new(fault.kind, self.message(site, threads, fault.problem));
        let marks = own.into_iter().chain(fault.other);
        self.findings.push_mut(finding.with_marks(marks).with_help(fault.help))
    }
}

/// The length of a single row of groups names none of them, and varies from batch to batch.
fn for_names(mut shape: Shape) -> Shape {
    if shape.all_groups[1..] == [1, 1] {
        shape.all_groups[0] = u32::MAX;
    }
    shape
}

/// The forms of a verb, as in "it writes", "it wrote" and "written by".
pub struct Verb {
    pub present: &'static str,
    pub past: &'static str,
    pub participle: &'static str,
}

impl Direction {
    pub(super) fn verb(self) -> Verb {
        let [present, past, participle] = match self {
            Self::Read => ["reads", "read", "read"],
            Self::Write => ["writes", "wrote", "written"],
            Self::Update => ["updates", "updated", "updated"],
        };
        Verb { present, past, participle }
    }
}
