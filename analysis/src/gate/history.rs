//! Reads and extends a history, which is a file with the report of one run on each line.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use coincide_formats::InputError;
use coincide_formats::output::{Output, cannot_write, is_stream};
use coincide_formats::source::Source;
use coincide_report::{Report, read};

/// What every line that we write starts with. Other tools may have reordered the keys since.
const START: &str = r#"{"format":"#;

#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<Report>,
    /// Whether nothing has been timed into it yet. A file that is empty or has a cut line is not
    /// new, since it may have lost its baseline.
    pub is_new: bool,
}

/// Reads the runs of a history, oldest first, or the single run of a JSON report.
pub fn read(path: &Path, note: fn(String)) -> Result<Vec<Report>, InputError> {
    let source = Source::open_given(path)?;
    let text = text_of(&source)?;
    match records(&text) {
        Some(records) => Ok(parse(&records, &source.shown, note)?.runs),
        None => Ok(vec![read::parse(&read::text(&source)?, &source.shown, 0)?]),
    }
}

/// Reads the history that this run will be appended to. A missing file is not created until
/// [`append`] is called.
pub fn open(path: &Path, note: fn(String)) -> Result<History, InputError> {
    if is_stream(path) {
        return Err(InputError::at(path.display(), "a history must be a file"));
    }
    match File::options().append(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Output::probe(path).map(|()| History { runs: Vec::new(), is_new: true });
        }
        opened => drop(opened.map_err(|error| cannot_write(path, &error))?),
    }
    let source = Source::open_given(path)?;
    let text = text_of(&source)?;
    let records = records(&text).ok_or_else(|| {
        source.error("it is no history, so nothing is appended to it; name a new file")
    })?;
    parse(&records, &source.shown, note)
}

/// A line can be cut within a character, so bytes that are not UTF-8 are no error.
fn text_of(source: &Source) -> Result<String, InputError> {
    let bytes = source.start(read::MAX_BYTES + 1)?;
    if bytes.len() > read::MAX_BYTES {
        return Err(source.error(format!("a history may have at most {} bytes", read::MAX_BYTES)));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The text of one run. It is one line, unless a tool such as `jq` has indented it.
struct Record<'a> {
    lines_before: usize,
    text: &'a str,
}

impl Record<'_> {
    fn is_indented(&self) -> bool {
        self.text.contains('\n')
    }

    fn is_cut(&self) -> bool {
        // Within a number, the end is taken for a wrong digit.
        let is_at_end = |error: serde_json::Error| {
            error.is_eof()
                || self.text.ends_with(['-', '+', '.', 'e']) && error.column() == self.text.len()
        };
        !self.is_indented()
            && serde_json::from_str::<serde::de::IgnoredAny>(self.text).is_err_and(is_at_end)
    }
}

/// Splits a history into its runs. Returns `None` for other text, such as a single indented report.
fn records(text: &str) -> Option<Vec<Record<'_>>> {
    let text = text.trim_start_matches('\u{feff}');
    let (mut starts, mut offset) = (Vec::new(), 0);
    for (lines_before, line) in text.split_inclusive('\n').enumerate() {
        if line.starts_with('{') {
            starts.push((lines_before, offset));
        } else if starts.is_empty() && !line.trim().is_empty() {
            return None;
        }
        offset += line.len();
    }
    let ends = starts.iter().skip(1).map(|&(_, offset)| offset).chain([text.len()]);
    // After a power cut, a line can end in zeros.
    let is_debris = |last: char| last.is_whitespace() || ['\0', '\u{fffd}'].contains(&last);
    let records = Vec::from_iter(starts.iter().zip(ends).map(|(&(lines_before, start), end)| {
        Record { lines_before, text: text[start..end].trim_end_matches(is_debris) }
    }));
    match &records[..] {
        [only] if only.is_indented() => None,
        [only] if !only.text.contains(START.trim_matches(['{', ':'])) => {
            START.starts_with(only.text).then_some(records)
        }
        _ => Some(records),
    }
}

fn parse(
    records: &[Record<'_>],
    shown: &str,
    note: impl Fn(String),
) -> Result<History, InputError> {
    let mut runs = Vec::<Report>::new();
    for record in records {
        let line = record.lines_before + 1;
        if record.is_cut() {
            note(format!("note: {shown}:{line}: this run was cut short, and is left out"));
        } else {
            runs.push(read::parse(record.text, shown, record.lines_before)?);
        }
    }
    let has_times = runs.iter().flat_map(|run| &run.results).any(|result| result.timing.is_some());
    Ok(History { is_new: !has_times && !runs.is_empty() && runs.len() == records.len(), runs })
}

/// Adds a run as one line. If the process is killed, only this line can be cut short, and the next
/// run starts a new one.
pub fn append(path: &Path, report: &Report, unjudged: bool) -> Result<(), InputError> {
    let write = || -> io::Result<()> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        // Some shared file systems have no locks, and one write is then the best that can be done.
        let _ = file.lock();
        let (mut line, mut last) = (Vec::new(), [b'\n']);
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        line.extend((last != [b'\n']).then_some(b'\n'));
        let stored = Report { physics: Vec::new(), unjudged, ..report.clone() };
        serde_json::to_writer(&mut line, &stored)?;
        line.push(b'\n');
        file.write_all(&line).and_then(|()| file.sync_data())
    };
    write().map_err(|error| cannot_write(path, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_history_that_is_cut_at_any_byte_keeps_its_whole_runs_and_takes_more() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history.jsonl");
        let run = |seconds| Report {
            format: 1,
            version: "µ\u{1}".into(),
            seconds,
            accepted: true,
            ..Report::default()
        };
        [1.5e-7, 2.0].iter().for_each(|&seconds| append(&path, &run(seconds), false).unwrap());
        let whole = std::fs::read(&path).unwrap();
        let first_end = whole.iter().position(|&byte| byte == b'\n').unwrap();
        for len in 0..=whole.len() {
            std::fs::write(&path, &whole[..len]).unwrap();
            assert!(records(&String::from_utf8_lossy(&whole[..len])).is_some(), "{len}");
            append(&path, &run(3.0), false).unwrap();
            let kept = [(1.5e-7, len >= first_end), (2.0, len >= whole.len() - 1), (3.0, true)];
            let expected =
                kept.iter().filter(|(_, is_whole)| *is_whole).map(|(seconds, _)| *seconds);
            let text = text_of(&Source::open(&path).unwrap()).unwrap();
            let runs = parse(&records(&text).unwrap(), "", drop).unwrap().runs;
            assert!(runs.iter().map(|run| run.seconds).eq(expected), "{len}");
        }
    }
}
