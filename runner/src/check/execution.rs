//! Runs a user's launches once on one device.

use std::ops::Range;

use coincide_core::Error;
use coincide_core::backend::{
    Arg, DeviceError, DeviceKind, Finding, HostMemory, Mark, Parameter, Schedule,
};
use coincide_core::compare::Arrangement;
use coincide_core::device::{Device, Kernel, Launch, Module, View};
use coincide_core::program::Language;
use coincide_core::table::Table;
use coincide_formats::yaml::KeyPath;

use super::argument_kind::check_kind;
use super::padding::Padding;
use super::queues::Queues;
use super::{recorded, upload};
use crate::case::KernelCase;
use crate::case::kernel::{
    self, Argument, Array, Contents, Expectation, Home, KernelSource, RecordedOutput, Struct,
    fill_randomly,
};
use crate::results::LocatedFinding;
use crate::{Stop, host_memory};

/// Ends a job because of `error`. It counts as bad input if the case is at fault at `place`, and
/// otherwise as a failure of the device.
pub fn blame(error: Error, place: &KeyPath<'_>) -> Stop {
    match error {
        Error::BeyondLimit(_) => Stop::Failed(place.error(error).to_string()),
        Error::Invalid(_)
        | Error::Device(
            DeviceError::Compile(_)
            | DeviceError::NoSuchKernel { .. }
            | DeviceError::NoSuchVariable { .. },
        ) => place.error(error).into(),
        _ => failed(error),
    }
}

/// A device may learn only while a kernel runs that it lacks a feature.
fn failed(error: Error) -> Stop {
    match error {
        Error::Device(DeviceError::Unsupported(why)) => Stop::Unavailable(why),
        _ => Stop::device_failure(&error, error.to_string()),
    }
}

/// A case's buffers on a device, with their own queues and their own copy of the program's
/// variables.
pub struct Execution<'a> {
    case: &'a KernelCase,
    source: &'a KernelSource,
    module: Module,
    queues: Queues,
    /// The byte that fills the memory which the case leaves uninitialised.
    poison: u8,
    /// One for each of the case's arrays.
    views: Vec<View>,
    launches: Vec<(Kernel, Launch)>,
    padding: Padding,
}

impl<'a> Execution<'a> {
    /// Allocates and fills the buffers, and validates the launches. Memory that the case leaves
    /// uninitialised is filled with `poison`.
    pub fn new(
        case: &'a KernelCase,
        (source, module): (&'a KernelSource, &Module),
        device: &Device,
        (poison, schedule): (u8, Schedule),
    ) -> Result<Self, Stop> {
        let (module, queues) = (
            module.reloaded().map_err(failed)?,
            Queues::new(case, device, schedule).map_err(failed)?,
        );
        let mut this = Self {
            case,
            source,
            module,
            queues,
            poison,
            views: Vec::new(),
            launches: Vec::new(),
            padding: Padding::default(),
        };
        let at_array = |array: &Array, error| blame(error, &array.place(&case.document));
        for array in &case.arrays {
            let view = this.place(array).map_err(|error| at_array(array, error))?;
            this.views.push(view.typed(array.element));
        }
        for (index, launch) in case.launches.iter().enumerate() {
            let prepared = this.prepare(launch).map_err(|error| this.at_launch(index, error))?;
            this.launches.push(prepared);
        }
        for (array, view) in case.arrays.iter().zip(&this.views) {
            this.fill(array, view).map_err(|error| at_array(array, error))?;
        }
        Ok(this)
    }

    /// Leaves this `padding` out of the outputs.
    pub(super) fn with_padding(self, padding: &Padding) -> Self {
        Self { padding: padding.clone(), ..self }
    }

    /// Runs all launches, and returns the outputs.
    pub fn run(&self) -> Result<Vec<Table>, Stop> {
        self.launch(0..self.launches.len())?;
        self.outputs()
    }

    /// Runs the launches with these indices, and waits for them.
    pub fn launch(&self, launches: Range<usize>) -> Result<(), Stop> {
        self.queues
            .enqueue((self.case, &self.launches), launches)
            .map_err(|(index, error)| self.at_launch(index, error))?;
        // A fault in a kernel shows only when something waits for it.
        self.wait()
    }

    /// The contents of each array that has an expectation.
    pub fn outputs(&self) -> Result<Vec<Table>, Stop> {
        self.require_unchanged_inputs()?;
        let mut tables = Vec::new();
        for of_array in self.case.expectations.chunk_by(|one, next| one.array == next.array) {
            let (array, parts) = (of_array[0].array, of_array.iter().filter_map(Expectation::part));
            match of_array[0].part() {
                Some(first) => {
                    let bytes = self.recorded_output(array, &first.output)?;
                    parts
                        .into_iter()
                        .try_for_each(|part| part.table(&bytes).map(|it| tables.push(it)))?;
                }
                None => tables.push(self.output(array)?),
            }
        }
        Ok(tables)
    }

    /// Fails if a buffer has changed that the recorded launch does not write. Those may be far larger than the outputs,
    /// so they are read piece by piece.
    fn require_unchanged_inputs(&self) -> Result<(), Stop> {
        for (index, (array, view)) in self.case.arrays.iter().zip(&self.views).enumerate() {
            let is_output = self.case.expectations.iter().any(|it| it.array == index);
            let is_input = self.case.recorded.is_some() && !is_output;
            let Some(stored) = array.stored().filter(|_| is_input) else { continue };
            let fetch = |range: Range<usize>| {
                let part = view.part(view.name(), range.start, range.len()).map_err(failed)?;
                Ok(self.download(&part)?.bytes().to_vec())
            };
            if let Some(offset) =
                recorded::first_change(stored, &|name| self.address_of(name), fetch)?
            {
                return Err(Stop::Failed(format!(
                    "it has changed `{}[{}]`, and the recorded launch does not write that buffer",
                    array.name,
                    offset / array.element.size()
                )));
            }
        }
        Ok(())
    }

    /// The bytes of an array that is compared with a recording's `output`.
    fn recorded_output(&self, array: usize, output: &RecordedOutput) -> Result<Vec<u8>, Stop> {
        let mut bytes = self.download(&self.views[array])?.bytes().to_vec();
        recorded::restore_pointers(&mut bytes, output.contents()?, &|name| self.address_of(name));
        Ok(bytes)
    }

    fn address_of(&self, name: &str) -> Option<u64> {
        self.address(self.case.arrays.iter().position(|array| array.name == name)?).ok()
    }

    /// Adds to a `mismatch` with an `expectation` where its wrong element was written, if the backend knows.
    pub(super) fn with_last_write(
        &self,
        expectation: &Expectation,
        mismatch: LocatedFinding,
    ) -> LocatedFinding {
        let is_in_place = expectation.tolerance.arrangement != Arrangement::Unordered;
        let own = self.case.arrays[expectation.array].element;
        let size = expectation.part().map_or(own, |part| part.described().element).size();
        let element = mismatch
            .value
            .as_ref()
            .filter(|_| is_in_place)
            .map(|value| value.row * size / own.size());
        let write = element.map(|element| self.last_write(expectation.array, element));
        mismatch.written_at(write.unwrap_or_default())
    }

    /// Takes what the backend's checks have found so far.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.queues.take_findings()
    }

    /// [`Device::last_write`] for an element of an array.
    pub fn last_write(&self, array: usize, element: usize) -> Vec<Mark> {
        self.queues.first().device().last_write(&self.views[array], element)
    }

    /// The bytes of each array. A view has none of its own.
    pub fn buffer_sizes(&self) -> Vec<usize> {
        let arrays = self.case.arrays.iter().zip(&self.views);
        arrays.map(|(array, view)| if array.is_view() { 0 } else { view.len() }).collect()
    }

    /// Downloads the bytes of each buffer, with its pointers set to zero. A view gives no bytes.
    pub fn save(&self) -> Result<Vec<Vec<u8>>, Stop> {
        self.save_where(|_| true)
    }

    /// Does what [`Execution::save`] does before the first launch, but gives no bytes for a large
    /// buffer. [`Execution::restore_start`] fills those from the case again.
    pub fn save_start(&self) -> Result<Vec<Vec<u8>>, Stop> {
        self.save_where(|index| !self.is_refilled(index))
    }

    /// Uploads what [`Execution::save`] gave on any device. Uninitialised bytes then count as
    /// initialised.
    pub fn restore(&self, saved: &[Vec<u8>]) -> Result<(), Stop> {
        let restore = |(index, bytes): (usize, &Vec<u8>)| {
            let mut bytes = bytes.clone();
            for (offset, target) in self.pointers_in(index) {
                bytes[offset..][..8].copy_from_slice(&self.address(target)?.to_le_bytes());
            }
            upload::bytes(self.queues.first(), &self.views[index], &bytes)
        };
        let mut buffers = saved.iter().enumerate().filter(|(_, bytes)| !bytes.is_empty());
        buffers.try_for_each(restore).map_err(failed)
    }

    /// Gives every buffer its first contents again, with what [`Execution::save_start`] gave.
    pub fn restore_start(&self, saved: &[Vec<u8>]) -> Result<(), Stop> {
        self.restore(saved)?;
        for index in (0..self.views.len()).filter(|&index| self.is_refilled(index)) {
            self.fill(&self.case.arrays[index], &self.views[index]).map_err(failed)?;
        }
        self.wait()
    }

    /// Whether an array is a large buffer, or a view of one.
    fn is_refilled(&self, index: usize) -> bool {
        match self.case.arrays[index].home {
            Home::Own => self.views[index].len() > upload::PIECE_BYTES,
            Home::Within { buffer, .. } => self.is_refilled(buffer),
            Home::Symbol(_) => false,
        }
    }

    fn save_where(&self, is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Vec<u8>>, Stop> {
        let save = |index: usize| {
            if self.case.arrays[index].is_view() || !is_wanted(index) {
                return Ok(Vec::new());
            }
            let mut bytes = self.download(&self.views[index])?.bytes().to_vec();
            self.pointers_in(index).for_each(|(offset, _)| bytes[offset..][..8].fill(0));
            Ok(bytes)
        };
        (0..self.views.len()).map(save).collect()
    }

    /// Where the case puts pointers into a buffer or its views, and to which arrays.
    fn pointers_in(&self, buffer: usize) -> impl Iterator<Item = (usize, usize)> {
        let structs = self.case.arrays.iter().enumerate().filter_map(move |(index, array)| {
            let Some(Contents::Struct(fields)) = &array.contents else { return None };
            match array.home {
                Home::Within { buffer: whole, offset } => {
                    (whole == buffer).then_some((offset, fields))
                }
                _ => (index == buffer).then_some((0, fields)),
            }
        });
        structs.flat_map(|(start, fields)| {
            fields.pointers.iter().map(move |&(at, to)| (start + at, to))
        })
    }

    fn at_launch(&self, index: usize, error: Error) -> Stop {
        blame(error, &self.case.document.at("launches").index(index))
    }

    fn wait(&self) -> Result<(), Stop> {
        self.queues.first().record().and_then(|end| Ok(end.wait()?)).map_err(failed)
    }

    /// Downloads `view`, if the host has room for it and for the caller's copy.
    fn download(&self, view: &View) -> Result<Box<dyn HostMemory>, Stop> {
        host_memory::require(view.len() * 2)
            .map_err(|why| Stop::Failed(format!("reading `{}` needs {why}", view.name())))?;
        let memory = self.queues.first().device().pinned(view.len()).map_err(failed)?;
        self.queues
            .first()
            .download(view, memory, 0)
            .and_then(|copy| Ok(copy.finish()?))
            .map_err(failed)
    }

    fn place(&self, array: &Array) -> Result<View, Error> {
        let (whole, offset) = match &array.home {
            Home::Own => {
                let view = self
                    .queues
                    .first()
                    .device()
                    .allocate(&array.name, array.bytes().unwrap_or(0))?;
                return Ok(view.with_permission(array.permission));
            }
            Home::Symbol(symbol) => (&self.module.variable(symbol)?, 0),
            Home::Within { buffer, offset } => (&self.views[*buffer], *offset),
        };
        let (size, rest) = (array.element.size(), whole.len() - offset);
        if array.len.is_none() && !array.is_view() && !rest.is_multiple_of(size) {
            return Err(Error::Invalid(format!(
                "the variable has {rest} bytes, which are no whole number of {}",
                array.element
            )));
        }
        whole.part(&array.name, offset, array.bytes().unwrap_or(rest / size * size))
    }

    fn fill(&self, array: &Array, view: &View) -> Result<(), Error> {
        let queue = self.queues.first();
        match &array.contents {
            Some(Contents::Bytes(bytes)) => upload::bytes(queue, view, bytes),
            Some(Contents::Struct(fields)) => {
                upload::bytes(queue, view, &self.with_pointers(fields)?)
            }
            Some(Contents::Random { range, seed }) => {
                upload::generated(queue, view, view.len(), |offset, piece| {
                    fill_randomly(piece, offset / array.element.size(), *range, *seed);
                })
            }
            Some(Contents::Stored { stored, relocates }) => {
                let addresses = |name: &str| relocates.then(|| self.address_of(name))?;
                recorded::fill((queue, view), stored, &addresses, self.poison)
            }
            Some(Contents::Fill(value)) => upload::repeated(queue, view, *value),
            None if matches!(array.home, Home::Own) => {
                // A simulator knows which bytes are uninitialised, and poison would make it keep
                // all of a huge buffer in host memory.
                if !array.is_huge() || queue.device().info().kind != DeviceKind::Simulator {
                    queue.fill(view, self.poison)?;
                }
                queue.discard(view)
            }
            None => Ok(()),
        }
    }

    /// A pointer to a view leads into its whole buffer, as it would in the user's own host code.
    fn address(&self, index: usize) -> Result<u64, Error> {
        match self.case.arrays[index].home {
            Home::Within { buffer, offset } => Ok(self.address(buffer)? + offset as u64),
            _ => self.queues.first().device().address(&self.views[index]),
        }
    }

    fn with_pointers(&self, fields: &Struct) -> Result<Vec<u8>, Error> {
        let mut bytes = fields.bytes.clone();
        for &(offset, array) in &fields.pointers {
            bytes[offset..][..8].copy_from_slice(&self.address(array)?.to_le_bytes());
        }
        Ok(bytes)
    }

    fn prepare(&self, given: &kernel::Launch) -> Result<(Kernel, Launch), Error> {
        let kernel = self.module.kernel(&given.kernel)?;
        let mut launch = Launch::new(given.groups, given.group_size, Vec::new());
        (launch.dimensions, launch.cooperative) = (given.dimensions, given.cooperative);
        launch.global_offset = given.global_offset;
        // When OpenCL and CUDA sources share their launches, OpenCL takes local memory as an
        // argument and CUDA takes it as dynamic shared memory.
        let is_opencl = self.source.language == Language::OpenCl;
        let is_borrowed = !is_opencl && self.case.has_source_in(Language::OpenCl);
        let mut local_bytes = 0_usize;
        for argument in &given.arguments {
            let parameter = kernel.info().parameters.get(launch.args.len()).copied();
            match argument {
                Argument::Local(bytes) if is_borrowed && parameter != Some(Parameter::Local) => {
                    local_bytes = local_bytes.saturating_add(*bytes);
                }
                _ => {
                    check_kind(argument, parameter, is_opencl).map_err(|kind| {
                        let (position, name) = (launch.args.len() + 1, &given.kernel);
                        Error::Invalid(format!("argument {position} of `{name}` must be {kind}"))
                    })?;
                    launch.args.push(self.argument(argument)?);
                }
            }
        }
        launch.shared_bytes = if is_opencl { 0 } else { given.shared_bytes.max(local_bytes) };
        // A launch with no blocks is only validated, so a mistake shows before any kernel runs.
        let mut empty = launch.clone();
        empty.groups = [0; 3];
        self.queues.first().launch(&kernel, empty)?;
        Ok((kernel, launch))
    }

    fn argument(&self, argument: &Argument) -> Result<Arg, Error> {
        Ok(match *argument {
            Argument::Array(index) => match self.case.arrays[index].home {
                Home::Within { .. } if self.queues.first().device().info().addresses => {
                    Arg::Address(self.address(index)?)
                }
                Home::Within { buffer, offset } => {
                    let whole = &self.views[buffer];
                    Arg::Buffer(whole.part(
                        self.views[index].name(),
                        offset,
                        whole.len() - offset,
                    )?)
                }
                _ => Arg::from(&self.views[index]),
            },
            Argument::Local(bytes) => Arg::Local(bytes),
            Argument::Number { ref bytes, .. } => Arg::Value(bytes.clone()),
            Argument::Struct(ref fields) => Arg::Value(self.with_pointers(fields)?),
        })
    }

    fn output(&self, index: usize) -> Result<Table, Stop> {
        let (array, mut view) = (&self.case.arrays[index], self.views[index].clone());
        if let Some(count) = array.counted_by {
            let counts = self.output(count)?;
            let count = counts.columns().find_map(|values| values.get(0).to_integer()).unwrap_or(0);
            let (size, name) = (array.element.size(), &counts.schema().name);
            let len = usize::try_from(count).ok().filter(|&len| len <= view.len() / size);
            let len = len.ok_or_else(|| {
                Stop::Failed(format!(
                    "`{name}` is {count}, and `{}` has room for {}",
                    array.name,
                    view.len() / size
                ))
            })?;
            view = view.part(&array.name, 0, len * size).map_err(failed)?.typed(array.element);
        }
        let len = view.len() / array.element.size();
        array.check_comparable(len).map_err(|why| Stop::Failed(why.to_string()))?;
        self.queues
            .first()
            .require_defined(&view.clone().with_padding(self.padding.of(index)))
            .map_err(failed)?;
        Ok(self.padding.table(self.case, index, self.download(&view)?.bytes()))
    }

    /// So many `elements` of a buffer, as they are, with no check that they are defined.
    pub(super) fn contents(&self, index: usize, elements: Range<usize>) -> Result<Table, Stop> {
        let (array, size) = (&self.case.arrays[index], self.case.arrays[index].element.size());
        let part =
            self.views[index].part(&array.name, elements.start * size, elements.len() * size);
        let mut bytes = self.download(&part.map_err(failed)?)?.bytes().to_vec();
        // Each run has its own addresses, so a pointer counts as its offset in its buffer.
        let starts = (0..self.views.len()).filter(|&other| !self.case.arrays[other].is_view());
        let mut buffers =
            Vec::from_iter(starts.filter_map(|other| {
                Some((self.address(other).ok()?, self.views[other].len() as u64))
            }));
        buffers.sort_unstable();
        for word in bytes.as_chunks_mut().0 {
            let value = u64::from_le_bytes(*word);
            let below = buffers[..buffers.partition_point(|(start, _)| *start <= value)].last();
            if let Some((start, _)) = below.filter(|(start, len)| value - start <= *len) {
                *word = (value - start).to_le_bytes();
            }
        }
        Ok(array.table(&bytes))
    }
}
