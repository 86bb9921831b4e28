//! Running a user's launches once on one device.

use coincide_core::Error;
use coincide_core::backend::{Arg, DeviceError, Finding, Parameter};
use coincide_core::device::{Device, Kernel, Launch, Module, Queue, View};
use coincide_core::program::Language;
use coincide_core::table::Table;

use crate::Stop;
use crate::case::KernelCase;
use crate::case::kernel::{self, Argument, Array, Contents, Home, Struct, Unit, fill_randomly};
use crate::files::yaml::Place;

/// A device's error: bad input if the case at `place` is to blame, and otherwise a failure.
pub fn blame(error: Error, place: &Place<'_>) -> Stop {
    match error {
        Error::BeyondLimit(_) => Stop::Failed(place.error(error).to_string()),
        Error::Invalid(_)
        | Error::Device(
            DeviceError::Compile(_)
            | DeviceError::NoSuchKernel { .. }
            | DeviceError::NoSuchVariable { .. },
        ) => place.error(error),
        _ => Stop::Failed(error.to_string()),
    }
}

struct Execution<'a> {
    case: &'a KernelCase,
    unit: &'a Unit,
    module: Module,
    queue: Queue,
    /// One for each of the case's arrays.
    views: Vec<View>,
}

/// The contents of each array that has an expectation, after the launches. Memory that the case
/// leaves uninitialised starts as `poison`. What the backend finds is added to `findings`.
pub fn execute(
    case: &KernelCase,
    (unit, module): (&Unit, &Module),
    device: &Device,
    poison: u8,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Table>, Stop> {
    let failed = |error: Error| Stop::Failed(error.to_string());
    let (module, queue) = (module.reloaded().map_err(failed)?, device.queue().map_err(failed)?);
    let mut execution = Execution { case, unit, module, queue, views: Vec::new() };
    let outputs = execution.run(poison);
    findings.extend(execution.queue.take_findings());
    outputs
}

impl Execution<'_> {
    fn run(&mut self, poison: u8) -> Result<Vec<Table>, Stop> {
        let (case, document) = (self.case, &self.case.document);
        for array in &case.arrays {
            let view = self.place(array).map_err(|error| blame(error, &array.place(document)))?;
            self.views.push(view);
        }
        let at_launch = |index| move |error| blame(error, &document.at("launches").index(index));
        let launches = case.launches.iter().enumerate();
        let launches =
            launches.map(|(index, launch)| self.prepare(launch).map_err(at_launch(index)));
        let launches = launches.collect::<Result<Vec<_>, _>>()?;
        for (array, view) in case.arrays.iter().zip(&self.views) {
            self.fill(array, view, poison).map_err(|error| blame(error, &array.place(document)))?;
        }
        for (index, (kernel, launch)) in launches.into_iter().enumerate() {
            self.queue.launch(&kernel, launch).map_err(at_launch(index))?;
        }
        // A fault in a kernel shows only when something waits for it.
        let ended = self.queue.record().and_then(|end| Ok(end.wait()?));
        ended.map_err(|error| Stop::Failed(error.to_string()))?;
        case.expectations.iter().map(|expectation| self.output(expectation.array)).collect()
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
        let upload = |len: usize, write: &dyn Fn(&mut [u8])| {
            let mut memory = self.queue.device().pinned(len)?;
            write(memory.bytes_mut());
            self.queue.upload(memory.into(), 0, &view.part(view.name(), 0, len)?)?.finish()?;
            Ok(())
        };
        let copy = |bytes: &[u8]| upload(bytes.len(), &|memory| memory.copy_from_slice(bytes));
        match &array.contents {
            Some(Contents::Bytes(bytes)) => copy(bytes),
            Some(Contents::Struct(fields)) => copy(&self.with_pointers(fields)?),
            Some(Contents::Random { range, seed }) => {
                upload(view.len(), &|memory| fill_randomly(memory, *range, *seed))
            }
            Some(Contents::Fill(value)) => upload(view.len(), &|memory| {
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
        // Where sources share their launches, each takes its local memory in its own way.
        let is_opencl = self.unit.language == Language::OpenCl;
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
        // With no groups it is only validated, so a mistake shows before anything has taken time.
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
        let failed = |error: Error| Stop::Failed(error.to_string());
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
            view = view.part(&array.name, 0, len * size).map_err(failed)?;
        }
        let download = || {
            Ok(self.queue.download(&view, self.queue.device().pinned(view.len())?, 0)?.finish()?)
        };
        Ok(array.table(download().map_err(failed)?.bytes()))
    }
}

/// What sizes cannot tell apart. Fails with what the argument must be.
fn check_kind(
    argument: &Argument,
    parameter: Option<Parameter>,
    is_opencl: bool,
) -> Result<(), &'static str> {
    match (argument, parameter) {
        (Argument::Number { is_float: false, .. }, Some(Parameter::Float(_))) => {
            Err("a float, not an integer")
        }
        (Argument::Number { is_float: true, .. }, Some(Parameter::Integer(_))) => {
            Err("an integer, not a float")
        }
        (Argument::Number { is_float: true, .. }, Some(Parameter::BufferOrValue)) => {
            Err("a buffer or an integer, not a float")
        }
        // From OpenCL C, every pointer is marked as one.
        (Argument::Array(_), Some(Parameter::BufferOrValue)) if is_opencl => {
            Err("an integer, not a buffer")
        }
        _ => Ok(()),
    }
}
