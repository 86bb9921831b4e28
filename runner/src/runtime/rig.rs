//! What every probe works with: a device, seeded inputs, and the calls that set up and read back.

use std::cell::OnceCell;

use bytemuck::Pod;
use coincide_core::backend::{
    Arg, DeviceError, DeviceKind, Finding, HeapMemory, HostMemory, Schedule,
};
use coincide_core::chain::RunOptions;
use coincide_core::device::{Device, Kernel, Launch, Module, Queue, View};
use coincide_core::program::Language;
use coincide_core::table::Element;
use coincide_core::{Error, args};

use super::{Tested, ensure, program_for};
use crate::Target;

/// Several sub-groups of any width, and within the limits of nearly every device.
const GROUP_SIZE: u32 = 256;

/// What may differ between the runs of a probe.
#[derive(Clone, Copy)]
pub struct Run {
    /// The seed of the random inputs.
    pub seed: u64,
    /// Which repeat it is. Each has inputs of its own, so that no earlier result can pass.
    pub number: u32,
    /// The byte that fills outputs before a kernel writes them.
    pub poison: u8,
    /// The order in which a simulator runs the work-items.
    pub schedule: Schedule,
    /// A group size that replaces the default one.
    pub group_size: Option<u32>,
}

/// One run of a probe on one device.
pub struct Rig<'a> {
    pub(super) target: &'a Target,
    pub(super) run: Run,
    pub(super) queue: Queue,
    /// The probe kernels, once they have been needed.
    pub module: OnceCell<Module>,
    /// What the backend has found on queues that are not the rig's.
    pub(super) findings: Vec<Finding>,
    queues: Vec<Queue>,
    stream: blake3::OutputReader,
}

impl<'a> Rig<'a> {
    /// Opens the device of `target` for one run.
    pub fn new(target: &'a Target, run: Run) -> Result<Self, Error> {
        let queue = target.open()?.queue()?;
        queue.set_schedule(run.schedule)?;
        let mut key = blake3::Hasher::new();
        let stream =
            key.update(&run.seed.to_le_bytes()).update(&run.number.to_le_bytes()).finalize_xof();
        let (queues, module, findings) = (vec![queue.clone()], OnceCell::new(), Vec::new());
        Ok(Self { target, run, queue, module, findings, queues, stream })
    }

    /// What the backend itself has found in the probe's work.
    pub fn into_findings(mut self) -> Vec<Finding> {
        self.findings.extend(self.queues.iter().flat_map(Queue::take_findings));
        self.findings
    }

    pub(super) fn device(&self) -> &Device {
        self.queue.device()
    }

    /// Chooses the size of a test. A simulator gets the smaller one, because it is slow and detects
    /// a race even where the result comes out right.
    pub(super) fn amount(&self, simulated: usize, real: usize) -> usize {
        if self.device().info().kind == DeviceKind::Simulator { simulated } else { real }
    }

    /// Whether the kernels are twins, which know no grid and take no struct.
    pub(super) fn runs_twins(&self) -> bool {
        self.device().info().languages.first() == Some(&Language::Rust)
    }

    pub(super) fn queue_on(&mut self, device: &Device) -> Tested<Queue> {
        let queue = device.queue()?;
        queue.set_schedule(self.run.schedule)?;
        self.queues.push(queue.clone());
        Ok(queue)
    }

    pub(super) fn another_queue(&mut self) -> Tested<Queue> {
        self.queue_on(&self.device().clone())
    }

    pub(super) fn random<T: Pod>(&mut self, count: usize) -> Vec<T> {
        let mut values = bytemuck::zeroed_vec(count);
        self.stream.fill(bytemuck::cast_slice_mut(&mut values));
        values
    }

    /// Host memory that holds `bytes`.
    pub(super) fn host(&self, bytes: &[u8], is_pinned: bool) -> Tested<Box<dyn HostMemory>> {
        let mut memory = match is_pinned {
            true => self.device().pinned(bytes.len())?,
            false => Box::new(HeapMemory::zeroed(bytes.len())?),
        };
        memory.bytes_mut().copy_from_slice(bytes);
        Ok(memory)
    }

    /// Uploads `values`, and waits until they are there.
    pub(super) fn write<T: Pod>(&self, view: &View, values: &[T]) -> Tested {
        let memory = self.host(bytemuck::cast_slice(values), true)?;
        self.queue.upload(memory.into(), 0, view)?.finish()?;
        Ok(())
    }

    /// A new buffer that holds `values`.
    pub(super) fn buffer<T: Element>(&self, name: &str, values: &[T]) -> Tested<View> {
        let view = self.device().allocate(name, size_of_val(values))?.typed(T::TYPE);
        self.write(&view, values)?;
        Ok(view)
    }

    /// What each element of an [output](Self::output) starts as.
    pub(super) fn poison<T: Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(&vec![self.run.poison; size_of::<T>()])
    }

    /// A new buffer for `count` results.
    pub(super) fn output<T: Element>(&self, name: &str, count: usize) -> Tested<View> {
        self.buffer(name, &vec![self.poison::<T>(); count])
    }

    pub(super) fn read<T: Pod>(&self, view: &View) -> Tested<Vec<T>> {
        self.read_on(&self.queue, view)
    }

    /// The contents of `view` after the work so far on `queue`.
    pub(super) fn read_on<T: Pod>(&self, queue: &Queue, view: &View) -> Tested<Vec<T>> {
        let mut memory = self.device().pinned(view.len())?;
        memory.bytes_mut().fill(self.run.poison);
        let memory = queue.download(view, memory, 0)?.finish()?;
        let (given, asked) = (memory.bytes().len(), view.len());
        ensure!(
            given == asked,
            "a download was given {asked} bytes of memory, and returned {given}"
        );
        Ok(bytemuck::pod_collect_to_vec(memory.bytes()))
    }

    pub(super) fn module(&self) -> Tested<&Module> {
        if let Some(module) = self.module.get() {
            return Ok(module);
        }
        let module = compile_probes(self.device())?;
        Ok(self.module.get_or_init(|| module))
    }

    pub(super) fn kernel(&self, name: &str) -> Tested<SizedKernel> {
        self.sized(name, self.module()?.kernel(name)?)
    }

    /// Gives a kernel one group size, since some drivers compile it anew for each.
    pub(super) fn sized(&self, name: &str, kernel: Kernel) -> Tested<SizedKernel> {
        let most = kernel.info().max_group_size.min(self.device().info().max_group_size[0]);
        let wanted = self.run.group_size.unwrap_or(GROUP_SIZE).min(most);
        let size = RunOptions::GROUP_SIZES.into_iter().rfind(|&size| size <= wanted);
        let why = || format!("the case needs groups of 32, and `{name}` can have at most {most}");
        Ok(SizedKernel { kernel, size: size.ok_or_else(|| Error::Unsupported(why()))? })
    }

    /// Enqueues `rounds` steps on each word of `view`.
    pub(super) fn advance(&self, queue: &Queue, view: &View, rounds: u32, step: u32) -> Tested {
        self.kernel("advance_words")?.advance(queue, view, rounds, step)
    }
}

/// Only here may a backend answer that it lacks something, as one with precompiled kernels does.
pub(super) fn compile_probes(device: &Device) -> Result<Module, Error> {
    device.compile(&program_for(device.info())).map_err(|error| match error {
        Error::Device(DeviceError::Unsupported(why)) => Error::Unsupported(why),
        error => error,
    })
}

/// A kernel, and the size of its groups.
pub struct SizedKernel {
    pub kernel: Kernel,
    pub size: u32,
}

impl SizedKernel {
    /// The work-items in so many groups.
    pub fn items(&self, groups: usize) -> usize {
        groups * self.size as usize
    }

    /// A launch with at least this many work-items.
    pub fn over(&self, items: usize, args: Vec<Arg>) -> Launch {
        Launch::new([(items as u32).div_ceil(self.size), 1, 1], [self.size, 1, 1], args)
    }

    pub fn run(&self, queue: &Queue, items: usize, args: Vec<Arg>) -> Tested {
        Ok(queue.launch(&self.kernel, self.over(items, args))?)
    }

    /// For `advance_words`.
    pub fn advance(&self, queue: &Queue, view: &View, rounds: u32, step: u32) -> Tested {
        let count = view.len() / size_of::<u32>();
        self.run(queue, count, args![*view, count as u32, rounds, step])
    }
}
