//! Builds the findings of a launch.

use std::hash::BuildHasher;

use coincide_core::backend::{CheckSet, Finding, FindingKind, Mark};
use coincide_engine::machine::{Direction, Grid, Threads};
use coincide_engine::memory::Object;
use coincide_ptx::is_installed;
use coincide_ptx::program::{Function, Site};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::Found;
use crate::places::{self, KernelSites};
use crate::slots::grown;

/// The findings of one launch.
pub struct Report<'a> {
    pub grid: &'a Grid,
    pub places: KernelSites,
    pub findings: Vec<Found>,
    pub checks: CheckSet,
    /// By the storage of a frame, its function, if any check needs to know that.
    functions: Vec<Option<&'a Function>>,
    known_places: FxHashMap<Site, u32>,
    made: FxHashSet<(&'static str, Site, Site)>,
    /// Likewise for the faults that name a variable, with a hash of that name.
    made_in: FxHashSet<(&'static str, [Site; 2], u64)>,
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
    /// One that keeps the findings of these `checks`.
    pub fn new(grid: &'a Grid, places: KernelSites, checks: CheckSet) -> Self {
        let (findings, functions, known_places, made, made_in) = Default::default();
        Self { grid, places, findings, checks, functions, known_places, made, made_in }
    }

    #[inline]
    pub fn is_on(&self, kind: FindingKind) -> bool {
        self.checks.contains(kind)
    }

    /// Notes that frames with this `storage` run `function`, which they do throughout the launch.
    pub fn enter(&mut self, storage: usize, function: &Function) {
        let functions = &self.grid.program().functions;
        let known = grown(&mut self.functions, storage);
        *known = known.or_else(|| functions.iter().find(|own| std::ptr::eq(*own, function)));
    }

    pub fn function_in(&self, storage: usize) -> Option<&'a Function> {
        *self.functions.get(storage)?
    }

    /// The number by which later launches can refer to `site`.
    pub fn place(&mut self, site: Site) -> u32 {
        *self.known_places.entry(site).or_insert_with(|| self.places.number(self.grid, site))
    }

    /// Whether [`Self::is_first`] has been asked about such a fault.
    pub fn has_had(&self, sort: &'static str, site: Site, other: Site) -> bool {
        self.made.contains(&(sort, site, other))
    }

    /// Whether this is the launch's first fault of a `sort` at these sites, which may be one.
    pub fn is_first(&mut self, sort: &'static str, site: Site, other: Site) -> bool {
        self.made.insert((sort, site, other))
    }

    /// Likewise for a fault in an `object`. One instruction may use several variables, and a waiver for one of them
    /// must not hide the others.
    pub fn is_first_in(
        &mut self,
        sort: &'static str,
        sites: [Site; 2],
        object: Option<&Object>,
    ) -> bool {
        self.made.insert((sort, sites[0], sites[1]));
        self.made_in.insert((sort, sites, FxBuildHasher.hash_one(object.and_then(variable))))
    }

    /// Whether [`Self::is_first_in`] has been asked about such a fault.
    pub fn has_had_in(&self, sort: &'static str, sites: [Site; 2], object: &Object) -> bool {
        self.made_in.contains(&(sort, sites, FxBuildHasher.hash_one(variable(object))))
    }

    pub fn who(&self, threads: Threads) -> String {
        self.grid.shape.describe(self.grid.shape.group_index(threads.group), threads.first())
    }

    pub fn show(&self, site: Site) -> String {
        self.grid.program().paths.show(site)
    }

    /// Whether `site` is in a kernel of an installed library, such as Thrust, and not in the user's code.
    pub fn is_in_library(&self, site: Site) -> bool {
        self.grid.program().paths.locate(site).is_some_and(|at| is_installed(at.file))
    }

    pub fn mark(&self, site: Site, label: &str) -> Option<Mark> {
        places::mark(self.grid, site, label)
    }

    /// Says where it is and whose it is, and then `problem`.
    pub fn message(&self, site: Site, threads: Threads, problem: &str) -> String {
        format!("{}: in `{}`, {}: {problem}", self.show(site), self.grid.name, self.who(threads))
    }

    pub fn finding(&self, site: Site, threads: Threads, fault: Fault<'_>) -> Found {
        let own = self.mark(site, &format!("{} by {}", fault.action, self.who(threads)));
        let finding = Finding::new(fault.kind, self.message(site, threads, fault.problem));
        let mut finding =
            finding.with_marks(own.into_iter().chain(fault.other)).with_help(fault.help);
        finding.kernel = Some(self.grid.name.clone());
        Found { ptx_line: site.ptx_line, ..finding.into() }
    }

    /// Returns the finding, unless its check is switched off.
    pub fn add(&mut self, site: Site, threads: Threads, fault: Fault<'_>) -> Option<&mut Found> {
        let finding =
            self.checks.contains(fault.kind).then(|| self.finding(site, threads, fault))?;
        Some(self.findings.push_mut(finding))
    }

    /// Likewise for a fault at an address in an object.
    pub fn add_at(
        &mut self,
        site: Site,
        threads: Threads,
        fault: Fault<'_>,
        (object, address): (&Object, u64),
    ) -> Option<&mut Found> {
        let has_source_names = self.named(object, address).is_some();
        let found = self.add(site, threads, fault)?;
        (found.object, found.finding.has_source_names) = (Some(object.clone()), has_source_names);
        Some(found)
    }
}

/// The name of `object`, unless that is a phrase, or a number that changes from run to run.
pub fn variable(object: &Object) -> Option<&str> {
    Some(&*object.name).filter(|name| !name.is_empty() && !name.contains([' ', '#']))
}

/// The forms of a verb, as in "it writes", "it wrote" and "written by".
pub struct Verb {
    pub present: &'static str,
    pub past: &'static str,
    pub participle: &'static str,
}

pub fn verb(direction: Direction) -> Verb {
    let [present, past, participle] = match direction {
        Direction::Read => ["reads", "read", "read"],
        Direction::Write => ["writes", "wrote", "written"],
        Direction::Update => ["updates", "updated", "updated"],
    };
    Verb { present, past, participle }
}
