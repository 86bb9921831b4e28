//! How much of some device code has run. This serves coincide's own reports, and is not stable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The counts of any number of launches.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// By path.
    pub files: BTreeMap<String, File>,
    /// By name.
    pub kernels: BTreeMap<String, Kernel>,
}

/// One source file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// Each line that has instructions, by its number.
    pub lines: BTreeMap<u32, Line>,
    /// Its contents, if they could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// One line, summed over all its inlined copies and instantiations.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// How often a work-item has run it.
    pub count: u64,
    /// For each of its branches, how often a work-item has gone each way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<[u64; 2]>,
    /// If it has a barrier, whether that was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub barrier: Option<bool>,
    /// If it has an atomic, whether that was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atomic: Option<bool>,
    /// If it leads to a barrier from within a loop, whether each loop around it has run twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeated: Option<bool>,
}

/// One kernel.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// How often it was launched.
    pub launches: u64,
    /// The file and the line at which it starts, if they are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<(String, u32)>,
}

impl Coverage {
    /// Adds the counts of `other`.
    pub fn add(&mut self, other: Self) {
        for (path, File { lines, text }) in other.files {
            // Two processes may have given one name to different strings.
            let is_other = |path: &String| {
                self.files
                    .get(path)
                    .and_then(|file| file.text.as_ref())
                    .zip(text.as_ref())
                    .is_some_and(|(a, b)| a != b)
            };
            let mut paths =
                [path.clone()].into_iter().chain((2..).map(|number| format!("{path}#{number}")));
            let path = paths.find(|path| !is_other(path)).unwrap_or_default();
            let file = self.files.entry(path).or_default();
            file.text = file.text.take().or(text);
            lines
                .into_iter()
                .for_each(|(number, line)| file.lines.entry(number).or_default().add(&line));
        }
        for (name, Kernel { launches, start }) in other.kernels {
            let kernel = self.kernels.entry(name).or_default();
            *kernel = Kernel {
                launches: kernel.launches.saturating_add(launches),
                start: kernel.start.take().or(start),
            };
        }
    }

    /// Gives each file the path that `rename` makes of its own.
    pub fn with_paths(mut self, rename: impl Fn(&str) -> String) -> Self {
        for (path, file) in std::mem::take(&mut self.files) {
            self.add(Self { files: [(rename(&path), file)].into(), ..Self::default() });
        }
        let starts = self.kernels.values_mut().filter_map(|kernel| kernel.start.as_mut());
        starts.for_each(|(path, _)| *path = rename(path));
        self
    }

    /// Every line, after its file's path and its number.
    pub fn lines(&self) -> impl Iterator<Item = (&str, u32, &Line)> {
        self.files.iter().flat_map(|(path, file)| {
            file.lines.iter().map(|(&number, line)| (&**path, number, line))
        })
    }
}

impl Line {
    /// Adds the counts of another copy of it.
    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.branches.resize(self.branches.len().max(other.branches.len()), [0; 2]);
        for (own, more) in
            self.branches.as_flattened_mut().iter_mut().zip(other.branches.as_flattened())
        {
            *own = own.saturating_add(*more);
        }
        self.barrier = self.barrier.max(other.barrier);
        self.atomic = self.atomic.max(other.atomic);
        self.repeated = self.repeated.max(other.repeated);
    }
}
