//! `coincide diff`, which compares two tables, two folders, two recordings or two reports.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use coincide_analysis::diff::StoredReport;
use coincide_analysis::diff::recordings::{RecordingDiff, is_recording};
use coincide_analysis::diff::reports::ReportDiff;
use coincide_analysis::diff::tables::{self, Bound, TableOptions};
use coincide_formats::mapping::Picks;
use coincide_formats::output::{Output, keep_apart};
use coincide_formats::source::Source;
use coincide_formats::text::printable;
use coincide_report::output_kind::OutputKind;
use coincide_runner::{Registry, Stop};
use serde::Serialize;

use super::picks::PickOptions;
use super::{clear_stdout_for, say};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  coincide diff cpu.root gpu.parquet --ulp 2 --labels cluster\n  coincide diff old.json new.json"
)]
pub struct Diff {
    /// A table in any format, a folder of tables, a recording of `run`, or a JSON report of `check`
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The table, folder, recording or report to compare it with
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Write the differences as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    tables: TableArgs,
}

#[derive(Args)]
#[command(next_help_heading = "For tables (a COLUMN may have * and ?)")]
struct TableArgs {
    /// Allow a distance of N units in the last place, in one column or in every float column
    #[arg(long, value_name = "[COLUMN=]N", value_delimiter = ',', value_parser = steps)]
    ulp: Vec<Bound<u64>>,
    /// Allow this absolute difference
    #[arg(long, value_name = "[COLUMN=]X", value_delimiter = ',', value_parser = amount)]
    abs: Vec<Bound<f64>>,
    /// Allow this fraction of A's value, in addition to --abs
    #[arg(long, value_name = "[COLUMN=]X", value_delimiter = ',', value_parser = amount)]
    rel: Vec<Bound<f64>>,
    /// Pair the rows of an event that are equal in these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', conflicts_with = "unordered")]
    key: Vec<String>,
    /// Pair the rows of an event one to one, whatever their order
    #[arg(long)]
    unordered: bool,
    /// Compare these columns up to a renumbering in each event
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    labels: Vec<String>,
    /// Compare only these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    columns: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Leave out the files, folders, trees, objects and metadata keys of this name, which may have * and ?
    #[arg(long, value_name = "NAME")]
    exclude: Vec<String>,
    /// When the other table is flat, leave out the entries whose lists are empty
    #[arg(long)]
    ignore_empty: bool,
    /// Leave out titles, comments, key-value metadata, and the name of a file's only tree
    #[arg(long)]
    ignore_comments: bool,
    /// Compare floats as f64, even where all could be f32
    #[arg(long)]
    double: bool,
    /// Round the numbers of two text files to f32, so that two ways to print one float are equal
    #[arg(long, conflicts_with = "double")]
    single: bool,
    #[command(flatten)]
    picks: PickOptions,
}

/// Why the value of `--ulp`, `--abs` or `--rel` is refused.
#[derive(Debug, thiserror::Error)]
enum BoundError {
    #[error("give a whole number from 0, alone or as COLUMN=N")]
    Steps,
    #[error("give a finite number from 0, alone or as COLUMN=X")]
    Amount,
}

fn bound<T: std::str::FromStr>(text: &str) -> Option<Bound<T>> {
    let (column, number) =
        text.rsplit_once('=').map_or((None, text), |(column, number)| (Some(column), number));
    Some((column.map(|column| column.trim().to_owned()), number.trim().parse().ok()?))
}

fn steps(text: &str) -> Result<Bound<u64>, BoundError> {
    bound(text).ok_or(BoundError::Steps)
}

fn amount(text: &str) -> Result<Bound<f64>, BoundError> {
    let is_sound = |(_, amount): &Bound<f64>| amount.is_finite() && *amount >= 0.0;
    bound(text).filter(is_sound).ok_or(BoundError::Amount)
}

impl From<TableArgs> for TableOptions {
    fn from(args: TableArgs) -> Self {
        Self {
            ulp: args.ulp,
            abs: args.abs,
            rel: args.rel,
            key: args.key,
            unordered: args.unordered,
            labels: args.labels,
            columns: args.columns,
            ignore: args.ignore,
            exclude: args.exclude,
            ignore_empty: args.ignore_empty,
            ignore_comments: args.ignore_comments,
            double: args.double,
            single: args.single,
            picks: Picks { tree: args.picks.tree, map: args.picks.map },
        }
    }
}

impl Diff {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        let options = TableOptions::from(self.tables);
        let json = self.json.as_ref();
        let paths = [&*self.before, &self.after];
        if let Some(json) = json {
            for path in paths {
                let inputs = tables::input_files(path, &options)?;
                inputs.iter().try_for_each(|input| keep_apart(json, input, "an input"))?;
            }
            OutputKind::Differences.check_path(json)?;
        }
        if paths.iter().any(|path| is_recording(path)) {
            if let Some(other) = paths.iter().find(|path| !is_recording(path)) {
                return Err(Stop::at(
                    other.display(),
                    "it is no recording, and the other side is one",
                ));
            } else if options.are_given() {
                return Err(Stop::BadInput(
                    "these are recordings, which take no option but --json".into(),
                ));
            }
            let comparison = RecordingDiff::new(paths, registry)?;
            return conclude(json, &comparison, comparison.equal);
        }
        if paths.iter().all(|path| path.is_dir()) {
            let findings = tables::compare_folders(paths, &options)?;
            return conclude(json, &findings, findings.equal);
        }
        let (before, after) = (Source::open_given(&self.before)?, Source::open_given(&self.after)?);
        if !before.is_json() && !after.is_json() {
            let findings = tables::compare_files([&before, &after], &options)?;
            return conclude(json, &findings, findings.equal);
        }
        let (before, after) = (StoredReport::read(&before)?, StoredReport::read(&after)?);
        if options.are_given() {
            return Err(Stop::BadInput(
                "these are reports, which take no option but --json".into(),
            ));
        }
        let comparison = ReportDiff::new(&before, &after);
        conclude(json, &comparison, comparison.equal)
    }
}

/// Prints the differences, and writes them to `json` if that is given.
fn conclude(
    json: Option<&PathBuf>,
    found: &(impl Serialize + Display),
    is_equal: bool,
) -> Result<ExitCode, Stop> {
    if let Some(path) = json {
        let write = |out: &mut dyn Write| -> io::Result<()> {
            serde_json::to_writer_pretty(&mut *out, found)?;
            writeln!(out)
        };
        Output::commit_all(vec![Output::write(path, write)?])?;
    }
    clear_stdout_for(json);
    say(printable(&found.to_string()));
    Ok(if is_equal { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
