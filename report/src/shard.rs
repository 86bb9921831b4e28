//! Splits a run into shards, for `--shard I/N`. The shards together run every case once.

use std::fs::File;
use std::io;
use std::path::Path;

use coincide_formats::InputError;
use coincide_runner::case::{self, Case};
use serde::{Deserialize, Serialize};

/// Which shard of a run this is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The number of this shard, counted from 1.
    pub index: usize,
    /// The number of shards.
    pub count: usize,
}

/// What a shard's report says of the whole run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    /// Which shard this is.
    #[serde(flatten)]
    pub part: Part,
    /// A hash of everything except the devices that can decide a verdict.
    pub plan: String,
    /// The cases of all shards, in order.
    pub cases: Vec<String>,
    /// Whether a skipped case fails the run.
    pub no_skips: bool,
}

/// The text given to [`Part::parse`] names no shard.
#[derive(Debug, thiserror::Error)]
#[error("write it as I/N, with I from 1 to N")]
pub struct InvalidShard;

impl Part {
    /// Parses `I/N`.
    pub fn parse(text: &str) -> Result<Self, InvalidShard> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let valid = numbers.filter(|(index, count)| (1..=*count).contains(index));
        valid.map(|(index, count)| Self { index, count }).ok_or(InvalidShard)
    }

    /// This shard's items among `all`. They are dealt out in turn, so each shard gets some cases of
    /// each chain.
    pub fn of<T>(self, all: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        all.into_iter().skip(self.index.saturating_sub(1)).step_by(self.count.max(1))
    }
}

impl Shard {
    /// Describes one `part` of a run of `cases`. `options` are those that can change a verdict.
    pub fn new(
        part: Part,
        cases: &[Case],
        options: impl Serialize,
        no_skips: bool,
    ) -> Result<Self, InputError> {
        if part.count > cases.len() {
            return Err(InputError::at(
                "--shard",
                format!("each shard needs a case, and there are only {}", cases.len()),
            ));
        }
        let describe = |case: &Case| {
            let text = case::read(case.location()).map(|(document, _)| document.text).ok();
            let mut sources =
                Vec::from_iter(case.files().iter().map(|file| hash_file(file).unwrap_or_default()));
            if let Case::Chain(case) = case {
                sources.extend(case.chain.program().sources.iter().map(|source| source.hash()));
                // A built-in case has no files on disk, so its golden counts through its hashes.
                if case.location.is_builtin {
                    sources.extend(
                        case.stored_hashes().values().flat_map(|table| table.values().cloned()),
                    );
                }
            }
            (case.name().to_owned(), text, sources)
        };
        let plan = (
            env!("CARGO_PKG_VERSION"),
            Vec::from_iter(cases.iter().map(describe)),
            options,
            no_skips,
        );
        let plan = blake3::hash(&serde_json::to_vec(&plan).unwrap_or_default()).to_string();
        Ok(Self {
            part,
            plan,
            cases: cases.iter().map(|case| case.name().into()).collect(),
            no_skips,
        })
    }
}

fn hash_file(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string())
}
