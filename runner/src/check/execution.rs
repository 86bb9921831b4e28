//! Runs a user's launches once on one device.

use std::ops::Range;

use coincide_core::Error;
use coincide_core::backend::{Arg, DeviceError, Finding, HostMemory, Mark, Parameter, Schedule};
use coincide_core::device::{Device, Kernel, Launch, Module, Queue, View};
use coincide_core::program::Language;
use coincide_core::table::Table;
use coincide_formats::yaml::KeyPath;

use super::argument_kind::check_kind;
use crate::Stop;
use crate::case::KernelCase;
use crate::case::kernel::{
    self, Argument, Array, Contents, Home, KernelSource, Struct, fill_randomly,
};

/// Ends a job because of `error`. It counts as bad input if the case is at fault at `place`, and
/// otherwise as a failure of the device.
pub fn blame(error: Error, place: &KeyPath<'_>) -> Stop {
    match error {
        Error::BeyondLimit(_) => Stop::Failed(place.error(error).to_string()),
        Error::Device(DeviceError::Unsupported(why)) => Stop::Unavailable(why),
        Error::Invalid(_)
        | Error::Device(
            DeviceError::Compile(_)
            | DeviceError::NoSuchKernel { .. }
            | DeviceError::NoSuchVariable { .. },
        ) => place.error(error).into(),
        _ => failed(error),
    }
}

fn failed(error: Error) -> Stop {
    Stop::device_failure(&error, error.to_string())
}

/// A case's buffers on a device, with their own queue and their own copy of the program's
/// variables.
pub struct Execution<'a> {
    case: &'a KernelCase,
    source: &'a KernelSource,
    module: Module,
    queue: Queue,
    /// One for each of the case's arrays.
    views: Vec<View>,
    launches: Vec<(Kernel, Launch)>,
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
        let (module, queue) = (module.reloaded().map_err(failed)?, device.queue().map_err(failed)?);
        queue.set_schedule(schedule).map_err(failed)?;
        let mut this =
            Self { case, source, module, queue, views: Vec::new(), launches: Vec::new() };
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
            this.fill(array, view, poison).map_err(|error| at_array(array, error))?;
        }
        Ok(this)
    }

    /// Runs all launches, and returns the outputs.
    pub fn run(&self) -> Result<Vec<Table>, Stop> {
        self.launch(0..self.launches.len())?;
        self.outputs()
    }

    /// Runs the launches with these indices, and waits for them.
    pub fn launch(&self, launches: Range<usize>) -> Result<(), Stop> {
        for index in launches {
            let (kernel, launch) = &self.launches[index];
            self.queue
                .launch(kernel, launch.clone())
                .map_err(|error| self.at_launch(index, error))?;
        }
        // A fault in a kernel shows only when something waits for it.
        self.queue.record().and_then(|end| Ok(end.wait()?)).map_err(failed)
    }

    /// The contents of each array that has an expectation.
    pub fn outputs(&self) -> Result<Vec<Table>, Stop> {
        self.case.expectations.iter().map(|expectation| self.output(expectation.array)).collect()
    }

    /// Takes what the backend's checks have found so far.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.queue.take_findings()
    }

    /// [`Device::last_write`] for an element of an array.
    pub fn last_write(&self, array: usize, element: usize) -> Vec<Mark> {
        self.queue.device().last_write(&self.views[array], element)
    }

    /// Downloads the bytes of each buffer, with its pointers set to zero. A view gives no bytes.
    pub fn save(&self) -> Result<Vec<Vec<u8>>, Stop> {
        let save = |index: usize| {
            if self.case.arrays[index].is_view() {
                return Ok(Vec::new());
            }
            let mut bytes = self.download(&self.views[index])?.bytes().to_vec();
            self.pointers_in(index).for_each(|(offset, _)| bytes[offset..][..8].fill(0));
            Ok(bytes)
        };
        (0..self.views.len()).map(save).collect::<Result<_, _>>().map_err(failed)
    }

    /// Uploads what [`Execution::save`] gave on any device. Uninitialised bytes then count as
    /// initialised.
    pub fn restore(&self, saved: &[Vec<u8>]) -> Result<(), Stop> {
        let restore = |(index, bytes): (usize, &Vec<u8>)| {
            let mut bytes = bytes.clone();
            for (offset, target) in
                self.pointers_in(index).filter(|_| !self.case.arrays[index].is_view())
            {
                bytes[offset..][..8].copy_from_slice(&self.address(target)?.to_le_bytes());
            }
            self.upload(&self.views[index], bytes.len(), |memory| memory.copy_from_slice(&bytes))
        };
        saved.iter().enumerate().try_for_each(restore).map_err(failed)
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

    fn upload(&self, view: &View, len: usize, write: impl FnOnce(&mut [u8])) -> Result<(), Error> {
        let mut memory = self.queue.device().pinned(len)?;
        write(memory.bytes_mut());
        self.queue.upload(memory.into(), 0, &view.part(view.name(), 0, len)?)?.finish()?;
        Ok(())
    }

    fn download(&self, view: &View) -> Result<Box<dyn HostMemory>, Error> {
        Ok(self.queue.download(view, self.queue.device().pinned(view.len())?, 0)?.finish()?)
    }

    fn place(&self, array: &Array) -> Result<View, Error> {
        let (whole, offset) = match &array.home {
            Home::Own => {
                return self.queue.device().allocate(&array.name, array.bytes().unwrap_or(0));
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

    fn fill(&self, array: &Array, view: &View, poison: u8) -> Result<(), Error> {
        let copy =
            |bytes: &[u8]| self.upload(view, bytes.len(), |memory| memory.copy_from_slice(bytes));
        match &array.contents {
            Some(Contents::Bytes(bytes)) => copy(bytes),
            Some(Contents::Struct(fields)) => copy(&self.with_pointers(fields)?),
            Some(Contents::Random { range, seed }) => {
                self.upload(view, view.len(), |memory| fill_randomly(memory, *range, *seed))
            }
            Some(Contents::Fill(value)) => self.upload(view, view.len(), |memory| {
                let elements = memory.chunks_mut(array.element.size());
                elements.for_each(|element| element.copy_from_slice(value.bytes()));
            }),
            None if matches!(array.home, Home::Own) => {
                self.queue.fill(view, poison)?;
                self.queue.discard(view)
            }
            None => Ok(()),
        }
    }

    /// A pointer to a view leads into its whole buffer, as it would in the user's own host code.
    fn address(&self, index: usize) -> Result<u64, Error> {
        match self.case.arrays[index].home {
            Home::Within { buffer, offset } => Ok(self.address(buffer)? + offset as u64),
            _ => self.queue.device().address(&self.views[index]),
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
        launch.dimensions = given.dimensions;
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
        self.queue.launch(&kernel, empty)?;
        Ok((kernel, launch))
    }

    fn argument(&self, argument: &Argument) -> Result<Arg, Error> {
        Ok(match *argument {
            Argument::Array(index) => match self.case.arrays[index].home {
                Home::Within { .. } if self.queue.device().info().addresses => {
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
        self.queue.require_defined(&view).map_err(failed)?;
        Ok(array.table(self.download(&view).map_err(failed)?.bytes()))
    }
}
