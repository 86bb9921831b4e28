//! When, where and on which commit a run took place.

use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{env, fs, thread};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// The time, the commit and the machine of a run.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// When the run started, in RFC 3339 form and in UTC.
    pub started: String,
    /// The value of `COINCIDE_COMMIT`, or else the commit that was checked out.
    pub commit: Option<String>,
    /// The host that ran it.
    pub machine: Machine,
}

/// What a run does with its cases.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    /// It checks them on fresh inputs for a given time.
    Soak,
    /// It times them.
    Bench,
    /// A run of a whole program.
    Run,
    /// It checks them. This also stands for a missing kind, and for one that a later release has
    /// added.
    #[default]
    #[serde(other)]
    Check,
}

/// A host. A property that could not be read is empty.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// The host name.
    pub host: String,
    /// The model of the CPU.
    pub cpu: String,
    /// How many cores the process could use.
    pub cores: usize,
    /// The operating system and its release.
    pub system: String,
}

impl Origin {
    /// Describes a run that starts now on this machine.
    pub fn here() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
        let cpus = read("/proc/cpuinfo");
        let cpu =
            cpus.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1));
        let machine = Machine {
            host: read("/proc/sys/kernel/hostname"),
            cpu: cpu.unwrap_or(env::consts::ARCH).trim().into(),
            cores: thread::available_parallelism().map_or(0, usize::from),
            system: format!("{} {}", env::consts::OS, read("/proc/sys/kernel/osrelease")),
        };
        let started =
            DateTime::<Utc>::from(SystemTime::now()).to_rfc3339_opts(SecondsFormat::Secs, true);
        Self { started, commit: env::var("COINCIDE_COMMIT").ok().or_else(checked_out), machine }
    }
}

/// The commit that is checked out in the working directory's repository.
fn checked_out() -> Option<String> {
    let output = Command::new("git")
        .args(["rev-parse", "--verify", "HEAD"])
        .stderr(Stdio::null())
        .output()
        .ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
        .filter(|_| output.status.success())
}
