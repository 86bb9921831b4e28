//! Keeps an old report from being mistaken for the result of a run that wrote none.
//!
//! Before a command starts, each report that it will replace is rewritten to say that the run has
//! not ended. A passing report therefore never survives a refusal, a crash or a kill.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use coincide_formats::output::{Output, resolve};
use coincide_report::output_kind::OutputKind;
use coincide_report::{Report, RunKind, write_as};
use serde_json::json;

use crate::Stop;

/// The reports of an earlier run that a command line is about to replace.
pub struct EarlierVerdicts {
    files: Vec<EarlierFile>,
    run: RunKind,
}

struct EarlierFile {
    path: PathBuf,
    kind: OutputKind,
    /// What [`EarlierVerdicts::withdraw`] last left in the file.
    notice: Option<Vec<u8>>,
}

impl EarlierVerdicts {
    /// Finds the reports in the `arguments` that follow the program's name. This does not use clap,
    /// because clap returns no values if any argument is wrong.
    pub fn named_in(arguments: impl Iterator<Item = OsString>) -> Self {
        let words =
            Vec::from_iter(arguments.take_while(|word| word != "--").flat_map(split_option));
        let subcommand =
            words.iter().filter_map(|word| word.to_str()).find(|word| !word.starts_with('-'));
        let kind_after = |option: &OsStr| match (subcommand?, option.to_str()?) {
            ("check" | "run" | "bench", "--json") => Some(OutputKind::JsonReport),
            ("merge" | "submit", "--json") => Some(OutputKind::MergedJsonReport),
            ("diff", "--json") => Some(OutputKind::Differences),
            (_, "--junit") => Some(OutputKind::JunitReport),
            (_, "--html") => Some(OutputKind::HtmlReport),
            (_, "--sarif") => Some(OutputKind::SarifReport),
            (_, "--coverage") => Some(OutputKind::Coverage),
            _ => None,
        };
        // The command will refuse to replace one of its inputs, so such a file must stay as it is.
        let is_an_input = |path: &Path| {
            let is_it = |word: &OsStr| resolve(Path::new(word)) == resolve(path);
            words.windows(2).any(|pair| kind_after(&pair[0]).is_none() && is_it(&pair[1]))
        };
        let runs_nothing = words.iter().any(|word| word == "--list");
        let files = words.windows(2).filter_map(|pair| {
            let (kind, path) = (kind_after(&pair[0])?, PathBuf::from(&pair[1]));
            let is_earlier = !runs_nothing && kind.describes(&path) && !is_an_input(&path);
            is_earlier.then_some(EarlierFile { path, kind, notice: None })
        });
        let run = match subcommand {
            Some("run") => RunKind::Run,
            Some("bench") => RunKind::Bench,
            _ if words.iter().any(|word| word == "--soak") => RunKind::Soak,
            _ => RunKind::Check,
        };
        Self { files: files.collect(), run }
    }

    /// Replaces each file with one that has no verdict and gives `why`, unless the command has
    /// written that file in the meantime.
    pub fn withdraw(&mut self, why: &str) -> Result<(), Stop> {
        for EarlierFile { path, kind, notice } in &mut self.files {
            if notice.is_some() && fs::read(&*path).ok() != *notice {
                continue;
            }
            let output = Output::write(path, |out| match kind {
                OutputKind::Differences => {
                    writeln!(out, "{:#}", json!({"format": 1, "equal": false, "error": why}))
                }
                _ => {
                    let report =
                        Report { kind: self.run, error: Some(why.to_owned()), ..Report::start() };
                    write_as(*kind, &report, &[], out)
                }
            })?;
            Output::commit_all(vec![output])?;
            *notice = fs::read(&*path).ok();
        }
        Ok(())
    }
}

/// `--json=FILE` as two words, and any other word as it is.
fn split_option(word: OsString) -> Vec<OsString> {
    let parts = if word.as_bytes().starts_with(b"--") { 2 } else { 1 };
    let parts = word.as_bytes().splitn(parts, |&byte| byte == b'=');
    parts.map(|part| OsStr::from_bytes(part).to_owned()).collect()
}
