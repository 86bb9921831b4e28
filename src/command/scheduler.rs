//! `coincide scheduler`, which lets several processes take turns on one device.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use clap::Args;
use coincide_formats::output::{Output, keep_apart};
use coincide_formats::text::printable;
use coincide_report::output_kind::OutputKind;
use coincide_runner::sharing;
use coincide_scheduler::{Account, Rules, Socket, Status, serve};
use console::{Alignment, measure_text_width, pad_str};

use super::{clear_stdout_for, interrupt, note, say, values};
use crate::Stop;

#[derive(Args)]
#[command(after_help = "Example:\n  coincide scheduler --socket /tmp/gpu0")]
pub struct Scheduler {
    /// The Unix socket to listen on. Run one scheduler for each device
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// How long one client's turn on the device should last
    #[arg(long, value_name = "MS", default_value = "1", value_parser = values::scheduler_time)]
    target: Duration,
    /// How long a client that does not end its turn can keep others waiting
    #[arg(long, value_name = "MS", default_value = "500", value_parser = values::scheduler_time)]
    lease: Duration,
    /// How long a client may leave the device unused before the others stop making room for it
    #[arg(long, value_name = "MS", default_value = "1000", value_parser = values::scheduler_time)]
    dormant: Duration,
    /// The socket's permissions, in octal: 660 lets its group in, and 666 everyone
    #[arg(long, value_name = "MODE", default_value = "600", value_parser = values::socket_mode)]
    mode: u32,
    /// Print the report of the scheduler that listens there, and start none
    #[arg(long, conflicts_with_all = ["target", "lease", "dormant", "mode"])]
    status: bool,
    /// Also write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Scheduler {
    pub fn run(self) -> Result<(), Stop> {
        clear_stdout_for(&self.json);
        if let Some(path) = &self.json {
            keep_apart(path, &self.socket, "the socket")?;
            OutputKind::SchedulerStatus.check_path(path)?;
        }
        let status = if self.status { sharing::status(&self.socket)? } else { self.serve()? };
        show(&status);
        let write = |out: &mut dyn Write| {
            serde_json::to_writer_pretty(&mut *out, &status)?;
            writeln!(out)
        };
        Ok(Output::commit_all(
            self.json.iter().map(|path| Output::write(path, write)).collect::<Result<_, _>>()?,
        )?)
    }

    fn serve(&self) -> Result<Status, Stop> {
        let (path, rules) = (
            self.socket.display(),
            Rules { target: self.target, lease: self.lease, dormant: self.dormant },
        );
        if rules.lease < rules.target * 2 {
            return Err(Stop::at("--lease", "it must be at least twice --target"));
        }
        let cancellation = interrupt::defer();
        let socket = Socket::bind(&self.socket, self.mode)
            .map_err(|error| Stop::at(&path, format!("cannot listen there: {error}")))?;
        note(format!(
            "listening on {path}, with turns of {:?} and a lease of {:?}; Ctrl-C ends it",
            rules.target, rules.lease
        ));
        // A log that nobody reads must not hold the clients up.
        let (log, lines) = mpsc::sync_channel(1000);
        thread::spawn(move || lines.into_iter().for_each(note));
        let status =
            serve(&socket, rules, || cancellation.is_raised(), &|line| drop(log.try_send(line)));
        interrupt::forget();
        status.map_err(|error| Stop::Failed(format!("{path}: {error}")))
    }
}

fn show(status: &Status) {
    const HEADING: [&str; 14] = [
        "client",
        "pid",
        "state",
        "priority",
        "weight",
        "launches",
        "slices",
        "turns",
        "held ms",
        "share",
        "median wait ms",
        "99% ms",
        "overtaken",
        "expired",
    ];
    let row = |client: &Account| {
        let milliseconds = |micros: u64| format!("{:.2}", micros as f64 / 1e3);
        let or_none = |cell: Option<String>| cell.unwrap_or_else(|| "no data".into());
        [
            printable(&client.name.replace(['\n', '\t'], " ")),
            or_none(client.pid.map(|pid| pid.to_string())),
            printable(&client.state),
            client.priority.to_string(),
            client.weight.to_string(),
            client.launches.to_string(),
            client.slices.to_string(),
            client.turns.to_string(),
            milliseconds(client.held_us),
            or_none(client.share.map(|share| format!("{:.1}%", 100.0 * share))),
            or_none(client.waits.map(|waits| milliseconds(waits.median_us))),
            or_none(client.waits.map(|waits| milliseconds(waits.p99_us))),
            client.overtaken.to_string(),
            client.expired.to_string(),
        ]
    };
    let rows = Vec::from_iter(
        [HEADING.map(String::from)].into_iter().chain(status.clients.iter().map(row)),
    );
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: [usize; HEADING.len()] = std::array::from_fn(width);
    for row in &rows {
        let side = |column| if column == 0 { Alignment::Left } else { Alignment::Right };
        let cells = row
            .iter()
            .enumerate()
            .map(|(column, cell)| pad_str(cell, widths[column], side(column), None));
        say(Vec::from_iter(cells).join("  "));
    }
}
