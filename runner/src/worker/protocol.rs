//! What a worker and its parent tell each other. Both are one program, so it has no version.

use std::ffi::OsString;
use std::io::{self, BufReader, Write};
use std::iter;
use std::os::unix::net::UnixStream;

use coincide_core::backend::{DeviceInfo, FoundDevice, MetricGroup, Unavailable};
use coincide_core::program::Language;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::case::{Case, CaseLocation};
use crate::check::{Job, PeerOutputs};
use crate::results::{LastLaunch, Outcome};
use crate::timeline::Log;
use crate::{Registry, Stop};

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The devices that `DRIVER[:SELECTOR]` picks.
    Find(String),
    /// Those of the device with this name.
    MetricGroups(String),
    /// One run of a user's kernels on a backend, for others to agree with.
    Outputs(CaseFile, Box<Job>),
    Run(Box<Order>),
    /// Release everything, answer, and exit.
    Close,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub case: CaseFile,
    pub job: Job,
    /// The device's name and driver, as the report has them.
    pub device: [String; 2],
    /// [`Job::placed`], by name.
    pub placed: Vec<(String, String)>,
    /// The folder for each stage's products.
    pub dump: Option<OsString>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// A backend, and the call into it that is about to be made.
    Doing(String, String),
    Launching(String, LastLaunch),
    /// What a backend has done in the job that is about to be answered.
    Recorded(String, Box<Log>),
    Closed,
    MetricGroups(Result<Vec<MetricGroup>, String>),
    Found(Result<Vec<Listed>, Unavailable>),
    Outputs(Option<PeerOutputs>),
    /// With what kept the dump from being written.
    Ran(Box<Outcome>, Option<Stop>),
}

/// A case, as a worker loads it again.
#[derive(Serialize, Deserialize)]
pub struct CaseFile {
    name: String,
    file: OsString,
    is_builtin: bool,
    is_named: bool,
}

impl CaseFile {
    pub fn of(case: &Case) -> Self {
        let CaseLocation { name, file, is_builtin, is_named } = case.location().clone();
        Self { name, file: file.into(), is_builtin, is_named }
    }

    pub fn load(self, registry: &Registry) -> Result<Case, Stop> {
        let Self { name, file, is_builtin, is_named } = self;
        Case::load(registry, CaseLocation { name, file: file.into(), is_builtin, is_named })
    }
}

/// A [`FoundDevice`], with what reports leave out of its properties.
#[derive(Serialize, Deserialize)]
pub struct Listed(Option<String>, DeviceInfo, Vec<(Language, Unavailable)>);

impl From<FoundDevice> for Listed {
    fn from(found: FoundDevice) -> Self {
        let missing_compilers = found.info.missing_compilers.clone();
        Self(found.selector, found.info, missing_compilers)
    }
}

impl From<Listed> for FoundDevice {
    fn from(Listed(selector, mut info, missing_compilers): Listed) -> Self {
        info.missing_compilers = missing_compilers;
        Self::new(selector, info)
    }
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = Vec::new();
    ciborium::into_writer(message, &mut bytes).map_err(io::Error::other)?;
    socket.write_all(&bytes)
}

/// The messages until the socket closes, or holds something else.
pub fn receive<T: DeserializeOwned>(socket: UnixStream) -> impl Iterator<Item = T> {
    let mut socket = BufReader::new(socket);
    iter::from_fn(move || ciborium::from_reader(&mut socket).ok())
}
