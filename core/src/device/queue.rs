//! Queues, which validate each copy and launch before the backend enqueues it.

use std::sync::{Arc, Mutex};

use super::{Device, Kernel, Launch, View, lock};
use crate::Error;
use crate::backend::{
    Backend, Command, Download, Event, Finding, Graph, GraphLaunch, Handle, HostMemory, Schedule,
    Transfer, Upload,
};
use crate::error::require;

/// An in-order queue, like a CUDA stream. Its methods enqueue work and return without waiting for
/// it. A copy of no bytes or a launch of no groups is legal and does nothing.
#[derive(Clone)]
pub struct Queue {
    device: Device,
    handle: Handle,
    /// While this is set, commands go into it and do not run.
    capture: Arc<Mutex<Option<Graph>>>,
}

impl Queue {
    pub(super) fn new(device: Device, handle: Handle) -> Self {
        Self { device, handle, capture: Arc::default() }
    }

    /// The device that this queue feeds.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Fills `to` from the bytes of `from` that start at `offset`.
    pub fn upload(
        &self,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, Error> {
        self.check_transfer(to, &*from, offset)?;
        if to.is_empty() {
            return Ok(Transfer::new(self.record()?, from));
        }
        Ok(self.backend().upload(&self.handle, from, offset, to)?)
    }

    /// Copies all of `from` into `to`, starting at `offset`.
    pub fn download(
        &self,
        from: &View,
        to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, Error> {
        self.check_transfer(from, &*to, offset)?;
        if from.is_empty() {
            return Ok(Transfer::new(self.record()?, to));
        }
        Ok(self.backend().download(&self.handle, from, to, offset)?)
    }

    /// [`Backend::upload_strided`], for the columns of a table, which have the spacing that it asks for.
    pub(crate) fn upload_strided(
        &self,
        from: Arc<dyn HostMemory>,
        copies: &[(usize, View)],
    ) -> Result<Vec<Upload>, Error> {
        copies.iter().try_for_each(|(offset, to)| self.check_transfer(to, &*from, *offset))?;
        if copies.iter().all(|(_, to)| to.is_empty()) {
            return Ok(Vec::new());
        }
        Ok(self.backend().upload_strided(&self.handle, from, copies)?)
    }

    /// [`Backend::download_strided`], for the columns of a table.
    pub(crate) fn download_strided(
        &self,
        copies: Vec<(View, Box<dyn HostMemory>)>,
    ) -> Result<Vec<Download>, Error> {
        copies.iter().try_for_each(|(from, to)| self.check_transfer(from, &**to, 0))?;
        if copies.iter().all(|(from, _)| from.is_empty()) {
            return Ok(Vec::new());
        }
        Ok(self.backend().download_strided(&self.handle, copies)?)
    }

    /// Copies between two views that have one length and do not overlap.
    pub fn copy(&self, from: &View, to: &View) -> Result<(), Error> {
        self.check_owned(from)?;
        self.check_owned(to)?;
        let (source, target) = (from.name(), to.name());
        require!(
            from.len() == to.len(),
            "cannot copy the {} bytes of `{source}` to the {} bytes of `{target}`",
            from.len(),
            to.len()
        );
        require!(!from.overlaps(to), "cannot copy `{source}` to `{target}`: they overlap");
        if !from.is_empty() && !self.captures(|| Command::Copy(from.clone(), to.clone())) {
            self.backend().copy(&self.handle, from, to)?;
        }
        Ok(())
    }

    /// Sets every byte of `view`.
    pub fn fill(&self, view: &View, byte: u8) -> Result<(), Error> {
        self.check_owned(view)?;
        if !view.is_empty() && !self.captures(|| Command::Fill(view.clone(), byte)) {
            self.backend().fill(&self.handle, view, byte)?;
        }
        Ok(())
    }

    /// Declares the contents of `view` undefined from here on.
    pub fn discard(&self, view: &View) -> Result<(), Error> {
        self.check_owned(view)?;
        if !view.is_empty() && !self.captures(|| Command::Discard(view.clone())) {
            self.backend().discard(&self.handle, view)?;
        }
        Ok(())
    }

    /// An event that fires, with the device's time, once the work so far is done.
    pub fn record(&self) -> Result<Arc<dyn Event>, Error> {
        self.refuse_in_capture()?;
        Ok(self.backend().record(&self.handle)?)
    }

    /// Holds back later work until `event`, from any queue of this device, has fired.
    pub fn wait(&self, event: &dyn Event) -> Result<(), Error> {
        self.refuse_in_capture()?;
        Ok(self.backend().wait(&self.handle, event)?)
    }

    /// Runs `kernel`, after checking the launch against its signature and the device's limits.
    pub fn launch(&self, kernel: &Kernel, mut launch: Launch) -> Result<(), Error> {
        let checked = kernel.check(&self.device, &mut launch)?;
        if !checked.groups.contains(&0)
            && !self.captures(|| Command::Launch(GraphLaunch::new(&checked)))
        {
            self.backend().launch(&self.handle, &checked)?;
        }
        Ok(())
    }

    /// Sets the order in which a simulator runs later launches.
    pub fn set_schedule(&self, schedule: Schedule) -> Result<(), Error> {
        Ok(self.backend().set_schedule(&self.handle, schedule)?)
    }

    /// Says which stage of a chain the later work belongs to, if any.
    pub(crate) fn set_stage(&self, stage: Option<&str>) -> Result<(), Error> {
        if !self.captures(|| Command::SetStage(stage.map(str::to_owned))) {
            self.backend().set_stage(&self.handle, stage)?;
        }
        Ok(())
    }

    /// Returns the commands that `work` gives this queue, without running them.
    pub(crate) fn capture(&self, work: impl FnOnce() -> Result<(), Error>) -> Result<Graph, Error> {
        *lock(&self.capture) = Some(Graph::default());
        let (worked, graph) = (work(), lock(&self.capture).take());
        worked.map(|()| graph.unwrap_or_default())
    }

    /// Runs a graph that this queue has captured. Preparing it `as_one` pays only if it runs again.
    pub(crate) fn replay(&self, graph: &Graph, as_one: bool) -> Result<(), Error> {
        if !(as_one && self.backend().launch_graph(&self.handle, graph)?) {
            let mut commands = graph.commands().iter();
            commands.try_for_each(|command| command.enqueue(self.backend(), &self.handle))?;
        }
        Ok(())
    }

    pub(crate) fn is_capturing(&self) -> bool {
        lock(&self.capture).is_some()
    }

    fn captures(&self, command: impl FnOnce() -> Command) -> bool {
        lock(&self.capture).as_mut().map(|graph| graph.commands.push(command())).is_some()
    }

    fn refuse_in_capture(&self) -> Result<(), Error> {
        require!(
            !self.is_capturing(),
            "a stage that is replayed may only launch, fill and copy on the device"
        );
        Ok(())
    }

    /// Declares `view` a result, so that a simulator reports any uninitialised byte in it.
    pub fn require_defined(&self, view: &View) -> Result<(), Error> {
        self.check_owned(view)?;
        if !view.is_empty() {
            self.backend().require_defined(&self.handle, view)?;
        }
        Ok(())
    }

    /// The faults that the backend has seen in this queue's work since the last call.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.backend().take_findings(&self.handle)
    }

    fn backend(&self) -> &dyn Backend {
        &*self.device.backend
    }

    fn check_owned(&self, view: &View) -> Result<(), Error> {
        require!(view.device == self.device.id(), "`{}` is on another device", view.name());
        Ok(())
    }

    fn check_transfer(
        &self,
        view: &View,
        host: &dyn HostMemory,
        offset: usize,
    ) -> Result<(), Error> {
        self.refuse_in_capture()?;
        let (len, available) = (view.len(), host.bytes().len());
        require!(
            offset.checked_add(len).is_some_and(|end| end <= available),
            "the {len} bytes of `{}` do not fit at {offset} in {available} bytes of host memory",
            view.name()
        );
        self.check_owned(view)
    }
}
