//! Runs a launch on a real device, on copies of the buffers that it can reach, and brings back what it has changed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use coincide_core::Error;
use coincide_core::backend::{Arg, DeviceError};
use coincide_core::device::{Module, Queue, View};
use coincide_core::program::{Program, Source};
use coincide_sim::direct::capture::{Capture, Target as Pointee, Traits};
use coincide_sim::direct::{AllocationId, ProgramId};
use indexmap::IndexMap;
use tempfile::TempDir;

use super::arguments::Passed;
use super::buffers::{Buffer, Buffers, Reached};
use super::code::Code;
use super::parts::Output;
use super::{Inputs, Omission};
use crate::Target;
use crate::store::{Ranges, piece_ranges};

/// A device says only which bytes have changed. The others in an aligned run of so many count as written too.
const GRANULE_BYTES: usize = 4;

/// Why a launch has not run to its end on the device.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Omitted(#[from] Omission),
    #[error(transparent)]
    Device(#[from] Error),
    #[error("its headers cannot be written: {0}")]
    Headers(#[from] std::io::Error),
}

impl From<DeviceError> for Failure {
    fn from(error: DeviceError) -> Self {
        Self::Device(error.into())
    }
}

impl Failure {
    /// Whether the launch needs something that is not supported.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Omitted(_)
                | Self::Device(Error::Unsupported(_) | Error::Device(DeviceError::Unsupported(_)))
        )
    }
}

/// A real device.
pub struct Offload {
    target: Target,
    /// The file that has become this process's standard output, where a driver puts what kernels print.
    printed: Arc<File>,
    queue: Option<Queue>,
    modules: HashMap<ProgramId, Module>,
    headers: Option<TempDir>,
}

/// A launch that has been enqueued.
pub struct Running {
    copies: IndexMap<AllocationId, DeviceCopy>,
    /// Whether the kernel may leave addresses in memory.
    has_addresses: bool,
    queue: Queue,
}

struct DeviceCopy {
    view: View,
    /// It is `None` if the device does not reveal it.
    address: Option<u64>,
    is_variable: bool,
    /// What the host's memory held. The host may change other bytes of that while the kernel runs.
    uploaded: Option<Vec<u8>>,
}

impl Offload {
    /// The device is opened at the first launch.
    pub fn new(target: Target, printed: Arc<File>) -> Self {
        Self { target, printed, queue: None, modules: HashMap::new(), headers: None }
    }

    pub fn name(&self) -> &str {
        self.target.name()
    }

    /// What kernels have printed since the last call.
    pub fn take_printed(&mut self) -> Vec<u8> {
        let mut text = Vec::new();
        // As with a real driver, output that cannot be delivered is lost.
        let _ = (&*self.printed).read_to_end(&mut text);
        text
    }

    fn module(&mut self, capture: &Capture<'_>, traits: &Traits) -> Result<Module, Failure> {
        if let Some(known) = self.modules.get(&capture.kernel()) {
            return Ok(known.clone());
        }
        let (code, folder) =
            (Code::of(capture, traits)?, self.headers.take().map_or_else(tempfile::tempdir, Ok)?);
        let folder = self.headers.insert(folder).path();
        for (path, text) in &code.files[1..] {
            fs::create_dir_all(folder.join(path).with_file_name(""))?;
            fs::write(folder.join(path), text)?;
        }
        let mut program =
            Program::new(vec![Source::from_files(code.language, [("", &*code.files[0].1)])]);
        program.options = code.options(folder);
        let module = self.target.open()?.compile(&program)?;
        Ok(self.modules.entry(capture.kernel()).or_insert(module).clone())
    }

    /// Brings the device's copies up to date, and enqueues the launch.
    pub(super) fn start(
        &mut self,
        capture: &Capture<'_>,
        (traits, inputs): (&Traits, &Inputs),
        buffers: &mut Buffers,
    ) -> Result<Running, Failure> {
        let (module, device) = (self.module(capture, traits)?, self.target.open()?);
        let queue = self.queue.clone().map_or_else(|| device.queue(), Ok)?;
        let has_addresses = traits.loads_addresses || traits.stores_addresses;
        let mut running = Running {
            copies: IndexMap::new(),
            has_addresses,
            queue: self.queue.insert(queue).clone(),
        };
        buffers.drop_freed(capture);
        for Reached { id, symbol, is_pristine, .. } in &inputs.buffers {
            let buffer = buffers.reached(*id);
            let view =
                match (symbol.as_ref().map(|symbol| module.variable(symbol)), &buffer.resident) {
                    // A driver need not know the compiler's own constants by name.
                    (Some(Err(_)), _) if *is_pristine => continue,
                    (Some(variable), _) => variable?,
                    (None, Some(resident)) => resident.clone(),
                    (None, None) => buffer
                        .resident
                        .insert(device.allocate(&buffer.name, buffer.facts.len)?)
                        .clone(),
                };
            let (address, is_variable) = (device.address(&view).ok(), symbol.is_some());
            running.copies.insert(*id, DeviceCopy { view, address, is_variable, uploaded: None });
        }
        for reached in inputs
            .buffers
            .iter()
            .filter(|it| running.copies.contains_key(&it.id))
            .collect::<Vec<_>>()
        {
            let buffer = buffers.reached(reached.id);
            if !reached.is_pristine || buffer.facts.is_writable {
                running.upload(capture, (reached.id, buffer), traits.loads_addresses)?;
            }
        }
        let mut launch = capture.shape();
        launch.args = inputs
            .arguments
            .iter()
            .map(|passed| running.argument(passed))
            .collect::<Result<_, _>>()?;
        running.queue.launch(&module.kernel(capture.symbol())?, launch)?;
        Ok(running)
    }

    /// Waits for the launch, and gives the simulator's memory what the device has left. The simulator may have written
    /// some `outputs` meanwhile. Returns the bytes that this has changed.
    pub(super) fn finish(
        &mut self,
        running: Running,
        capture: &mut Capture<'_>,
        buffers: &mut Buffers,
        outputs: &[Output],
    ) -> Result<Vec<(AllocationId, Ranges)>, Failure> {
        running.queue.record()?.wait()?;
        let mut all = Vec::new();
        for &id in running
            .copies
            .keys()
            .filter(|&&id| buffers.reached(id).facts.is_writable)
            .collect::<Vec<_>>()
        {
            let simulated = outputs
                .iter()
                .find(|output| output.id == id)
                .map(Output::written)
                .unwrap_or_default();
            let changed = running.download(capture, (id, buffers.reached(id)), &simulated)?;
            changed.without(&simulated).iter().for_each(|run| capture.define(id, run));
            all.extend((!changed.is_empty()).then_some((id, changed)));
        }
        Ok(all)
    }
}

impl Running {
    fn address(&self, Pointee { allocation, offset }: Pointee) -> Result<Option<u64>, Error> {
        let Some(copy) = self.copies.get(&allocation) else { return Ok(None) };
        let start = copy.address.map_or_else(|| self.queue.device().address(&copy.view), Ok)?;
        Ok(Some(start.wrapping_add_signed(offset)))
    }

    fn relocate(&self, bytes: &mut [u8], pointers: &[(usize, Pointee)]) -> Result<(), Error> {
        for &(at, pointee) in pointers {
            self.address(pointee)?
                .inspect(|address| bytes[at..][..8].copy_from_slice(&address.to_le_bytes()));
        }
        Ok(())
    }

    fn argument(&self, passed: &Passed) -> Result<Arg, Error> {
        Ok(match passed {
            Passed::Local(bytes) => Arg::Local(*bytes),
            Passed::Null => Arg::Buffer(self.queue.device().allocate("null", 0)?),
            Passed::Pointer(pointee, _) => {
                match (self.copies.get(&pointee.allocation), pointee.offset as usize) {
                    (Some(DeviceCopy { view, address: None, .. }), offset) => {
                        Arg::Buffer(view.part(view.name(), offset, view.len() - offset)?)
                    }
                    _ => Arg::Address(self.address(*pointee)?.unwrap_or(0)),
                }
            }
            Passed::Number(_, bytes) => Arg::Value(bytes.clone()),
            Passed::Bytes(bytes, pointers) => {
                let mut bytes = bytes.clone();
                self.relocate(&mut bytes, pointers).map(|()| Arg::Value(bytes))?
            }
        })
    }

    fn upload(
        &mut self,
        capture: &Capture<'_>,
        (id, buffer): (AllocationId, &mut Buffer),
        relocates: bool,
    ) -> Result<(), Error> {
        let (DeviceCopy { view, is_variable, .. }, mut uploaded) = (&self.copies[&id], Vec::new());
        for (index, range) in piece_ranges(buffer.facts.len).enumerate() {
            let pointers = buffer.pointers(capture, (id, index)).to_vec();
            // What a pointer must hold depends on the launch.
            if buffer.pieces[index].is_uploaded && pointers.is_empty() && !is_variable {
                continue;
            }
            let mut memory = self.queue.device().pinned(range.len())?;
            capture.read(None, id, range.start, memory.bytes_mut());
            uploaded.extend(memory.bytes().iter().filter(|_| buffer.facts.is_host_visible));
            self.relocate(memory.bytes_mut(), if relocates { &pointers } else { &[] })?;
            self.queue
                .upload(memory.into(), 0, &view.part(view.name(), range.start, range.len())?)?
                .finish()?;
        }
        self.copies[&id].uploaded = buffer.facts.is_host_visible.then_some(uploaded);
        Ok(())
    }

    /// Returns the granules in which the device's copy differs from the simulator's memory, which has had some bytes
    /// `simulated` since the upload.
    fn download(
        &self,
        capture: &mut Capture<'_>,
        (id, buffer): (AllocationId, &mut Buffer),
        simulated: &Ranges,
    ) -> Result<Ranges, Error> {
        let (DeviceCopy { view, is_variable, uploaded, .. }, mut changed) =
            (&self.copies[&id], Vec::new());
        let mut uploaded = uploaded.clone();
        if let Some(uploaded) = &mut uploaded {
            simulated.iter().for_each(|run| capture.read(None, id, run.start, &mut uploaded[run]));
        }
        for (index, range) in piece_ranges(buffer.facts.len).enumerate() {
            let (piece, memory) = (
                view.part(view.name(), range.start, range.len())?,
                self.queue.device().pinned(range.len())?,
            );
            let (mut memory, mut own) =
                (self.queue.download(&piece, memory, 0)?.finish()?, vec![0; range.len()]);
            match &uploaded {
                Some(uploaded) => own.copy_from_slice(&uploaded[range.clone()]),
                None => capture.read(None, id, range.start, &mut own),
            }
            let theirs = memory.bytes_mut();
            if self.has_addresses && *theirs != own {
                self.restore_addresses(capture, theirs, &own);
            }
            if *theirs != own {
                let granules = differences([theirs, &own], GRANULE_BYTES);
                let exactly = uploaded.is_some().then(|| differences([theirs, &own], 1));
                for run in exactly.as_ref().unwrap_or(&granules).iter() {
                    capture.write(id, range.start + run.start, &theirs[run]);
                }
                changed.extend(
                    granules.iter().map(|run| range.start + run.start..range.start + run.end),
                );
                buffer.invalidate(range);
            }
            buffer.pieces[index].is_uploaded = !is_variable;
        }
        Ok(changed.into_iter().collect())
    }

    /// Turns the device's addresses among `theirs` into the simulator's. `own` is what the simulator has there.
    fn restore_addresses(&self, capture: &Capture<'_>, theirs: &mut [u8], own: &[u8]) {
        let extent = |(&id, copy): (&AllocationId, &DeviceCopy)| {
            Some((copy.address?, copy.view.len() as u64, capture.allocation(id)?.address))
        };
        let mut extents = Vec::from_iter(self.copies.iter().filter_map(extent));
        extents.sort_unstable();
        for (word, own) in theirs
            .as_chunks_mut::<8>()
            .0
            .iter_mut()
            .zip(own.as_chunks().0)
            .filter(|(word, own)| **word != **own)
        {
            let value = u64::from_le_bytes(*word);
            let was = capture
                .target(u64::from_le_bytes(*own))
                .and_then(|pointee| self.address(pointee).ok()?);
            let below = extents[..extents.partition_point(|&(start, ..)| start <= value)].last();
            if was == Some(value) {
                *word = *own;
            } else if let Some((start, _, simulated)) =
                below.filter(|(start, len, _)| value - start <= *len)
            {
                *word = (simulated + (value - start)).to_le_bytes();
            }
        }
    }
}

/// The aligned runs of `step` bytes in which two pieces differ.
fn differences([first, second]: [&[u8]; 2], step: usize) -> Ranges {
    let runs = (0..first.len()).step_by(step).map(|start| start..first.len().min(start + step));
    runs.filter(|run: &Range<usize>| first[run.clone()] != second[run.clone()]).collect()
}
