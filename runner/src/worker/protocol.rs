//! The messages between a worker and its parent. Both are the same program, so the protocol needs
//! no version.

use std::ffi::OsString;
use std::io::{self, BufReader, Write};
use std::iter;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};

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
    /// List the devices that `DRIVER[:SELECTOR]` picks.
    Find(String),
    /// List the metric groups of the device with this name.
    MetricGroups(String),
    /// Run a user's kernels once, so that other backends can be compared with the outputs.
    Outputs(CaseFile, Box<Job>),
    Run(Box<RunRequest>),
    /// Release everything, answer, and exit.
    Close,
}

#[derive(Serialize, Deserialize)]
pub struct RunRequest {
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
    Calling(String, String),
    Launching(String, LastLaunch),
    /// What a backend has done in the job that is about to be answered.
    Recorded(String, Box<Log>),
    Closed,
    MetricGroups(Result<Vec<MetricGroup>, Stop>),
    Found(Result<Vec<ListedDevice>, Unavailable>),
    Outputs(Option<PeerOutputs>),
    /// The outcome of a job, and the error if its dump could not be written.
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
        Ok(Case::load(registry, CaseLocation { name, file: file.into(), is_builtin, is_named })?)
    }
}

/// A [`FoundDevice`], including the properties that its own serialisation leaves out.
#[derive(Serialize, Deserialize)]
pub struct ListedDevice(Option<String>, DeviceInfo, Vec<(Language, Unavailable)>);

impl From<FoundDevice> for ListedDevice {
    fn from(found: FoundDevice) -> Self {
        let missing_compilers = found.info.missing_compilers.clone();
        Self(found.selector, found.info, missing_compilers)
    }
}

impl From<ListedDevice> for FoundDevice {
    fn from(ListedDevice(selector, mut info, missing_compilers): ListedDevice) -> Self {
        info.missing_compilers = missing_compilers;
        Self::new(selector, info)
    }
}

/// A worker's connection to its parent.
#[derive(Clone)]
pub struct Parent(Arc<Mutex<UnixStream>>);

impl Parent {
    pub fn new(socket: UnixStream) -> Self {
        Self(Arc::new(Mutex::new(socket)))
    }

    /// Sends `reply`. An error is ignored, because a worker whose parent has gone is about to end.
    pub fn tell(&self, reply: &Reply) {
        let _ = send(&self.0.lock().unwrap_or_else(PoisonError::into_inner), reply);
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
