//! When, where and on which commit a run took place.

use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{env, fs, thread};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// RFC 3339, in UTC.
    pub started: String,
    pub commit: Option<String>,
    pub machine: Machine,
}

/// What a run does with its cases.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    Soak,
    Bench,
    /// Also that of a report which names no kind, or one that a later release has added.
    #[default]
    #[serde(other)]
    Check,
}

/// What cannot be learnt is empty.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub host: String,
    pub cpu: String,
    pub cores: usize,
    pub system: String,
}

impl Origin {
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

/// That of the repository that the command runs in.
fn checked_out() -> Option<String> {
    let output = Command::new("git")
        .args(["rev-parse", "--verify", "HEAD"])
        .stderr(Stdio::null())
        .output()
        .ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
        .filter(|_| output.status.success())
}
