//! Earlier runs: a file to which each appends its report as one line.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::Stop;
use crate::command::note;
use crate::command::report::{Report, read};
use crate::files::output::{cannot_write, is_stream};
use crate::files::source::Source;

/// What every line starts with.
const START: &str = r#"{"format":"#;

/// The runs in a history, oldest first, or the one in a JSON report.
pub fn read(path: &Path) -> Result<Vec<Report>, Stop> {
    let source = Source::open_given(path)?;
    let bytes = source.start(read::MAX_BYTES + 1)?;
    if bytes.len() <= read::MAX_BYTES && is_history(&bytes) {
        return read_lines(&bytes, &source.shown, note);
    }
    Ok(vec![read::parse(&read::text(&source)?, &source.shown, 0)?])
}

/// Those in the history that this run is to be appended to, which need not exist yet.
pub fn open(path: &Path) -> Result<Vec<Report>, Stop> {
    if is_stream(path) {
        return Err(Stop::at(path.display(), "a history must be a file"));
    }
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .map_err(|error| cannot_write(path, &error))?;
    if !is_history(&Source::open_given(path)?.start(64)?) {
        return Err(Stop::at(
            path.display(),
            "it is no history, so nothing is appended to it; name a new file",
        ));
    }
    read(path)
}

fn is_history(bytes: &[u8]) -> bool {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    // An indented report starts with a line of `{` too, and so does a history whose first run was killed.
    let is_indented = bytes.starts_with(b"{\n ") || bytes.starts_with(b"{\n\t");
    line.starts_with(START.as_bytes()) || START.as_bytes().starts_with(line) && !is_indented
}

fn read_lines(bytes: &[u8], shown: &str, note: impl Fn(String)) -> Result<Vec<Report>, Stop> {
    let mut runs = Vec::new();
    // A line can be cut within a character, and after a power cut end in zeros.
    for (before, line) in String::from_utf8_lossy(bytes).lines().enumerate() {
        let line = line.trim_end_matches(['\0', '\u{fffd}', ' ']);
        match serde_json::from_str::<serde::de::IgnoredAny>(line) {
            _ if line.is_empty() => {}
            // Within a number, the end is taken for a wrong digit.
            Err(error)
                if error.is_eof()
                    || line.ends_with(['-', '+', '.', 'e']) && error.column() == line.len() =>
            {
                note(format!(
                    "note: {shown}:{}: this run was cut short, and is left out",
                    before + 1
                ))
            }
            _ => runs.push(read::parse(line, shown, before)?),
        }
    }
    Ok(runs)
}

/// A kill can cut only this line short. The next run then starts a new one.
pub fn append(path: &Path, report: &Report) -> Result<(), Stop> {
    let write = || -> io::Result<()> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        // Some shared file systems have no locks, and one write is then the best that can be done.
        let _ = file.lock();
        let (mut line, mut last) = (Vec::new(), [b'\n']);
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        line.extend((last != [b'\n']).then_some(b'\n'));
        serde_json::to_writer(&mut line, &Report { physics: Vec::new(), ..report.clone() })?;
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
        [1.5e-7, 2.0].iter().for_each(|&seconds| append(&path, &run(seconds)).unwrap());
        let whole = std::fs::read(&path).unwrap();
        let first_end = whole.iter().position(|&byte| byte == b'\n').unwrap();
        for len in 0..=whole.len() {
            std::fs::write(&path, &whole[..len]).unwrap();
            assert!(is_history(&whole[..len.min(64)]), "{len}");
            append(&path, &run(3.0)).unwrap();
            let kept = [(1.5e-7, len >= first_end), (2.0, len >= whole.len() - 1), (3.0, true)];
            let expected =
                kept.iter().filter(|(_, is_whole)| *is_whole).map(|(seconds, _)| *seconds);
            let runs = read_lines(&std::fs::read(&path).unwrap(), "", drop).unwrap();
            assert!(runs.iter().map(|run| run.seconds).eq(expected), "{len}");
        }
    }
}
