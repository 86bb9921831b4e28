//! The simulator behind the [`Backend`] trait. Work is done by the time it is enqueued.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_compilers::clang::Clang;
use coincide_compilers::nvrtc::{Nvrtc, Target};
use coincide_compilers::{Build, templates};
use coincide_core::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Finding,
    FindingKind, Fired, Handle, HeapMemory, HostMemory, KernelInfo, Transfer, Unavailable, Upload,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Language, Source};

use crate::bad_accesses::BadAccesses;
use crate::machine::Machine;
use crate::memory::{Buffer, SharedMemory};
use crate::module::Module;
use crate::program::Program;

/// Ampere: the first with every instruction that the simulator has.
const COMPUTE_CAPABILITY: i32 = 80;

pub struct Simulator {
    info: DeviceInfo,
    memory: SharedMemory,
}

/// What has been found in a queue's launches and not yet taken.
#[derive(Default)]
struct Queue(Mutex<Vec<Finding>>);

impl Queue {
    fn findings(handle: &Handle) -> Result<MutexGuard<'_, Vec<Finding>>, DeviceError> {
        Ok(handle.get::<Self>()?.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A module, and the index of one of its kernels.
struct Kernel(Arc<Module>, usize);

impl Simulator {
    pub fn new(info: DeviceInfo) -> Self {
        Self { info, memory: SharedMemory::default() }
    }

    fn with_bytes<T>(
        &self,
        view: &View,
        action: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T, DeviceError> {
        let buffer = view.allocation().get()?;
        Ok(action(&mut self.memory.lock().bytes(buffer)[view.range()]))
    }

    fn load(&self, ptx: Arc<str>, program: Arc<Program>) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Arc::new(Module::new(&self.memory, ptx, program)?)))
    }
}

fn to_ptx(source: &Source, options: &CompileOptions) -> Result<Build, DeviceError> {
    let missing = |why: Unavailable| DeviceError::Driver(why.to_string());
    match source.language() {
        Language::Cuda => {
            let target = Target::Ptx(COMPUTE_CAPABILITY);
            Nvrtc::find().map_err(missing)?.build(source.text(), options, target)
        }
        Language::OpenCl => {
            let text = [include_str!("opencl.h"), source.text()].concat();
            Clang::find().map_err(missing)?.build(&text, options)
        }
        _ => Ok(Build::of_ptx(source.text())),
    }
}

impl Backend for Simulator {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        self.memory.allocate(bytes, true).map(Handle::new)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        Ok(Box::new(HeapMemory::zeroed(bytes)?))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Queue::default()))
    }

    fn upload(
        &self,
        _: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        self.with_bytes(to, |bytes| bytes.copy_from_slice(&from.bytes()[offset..][..to.len()]))?;
        Ok(Transfer::new(Fired::now(), from))
    }

    fn download(
        &self,
        _: &Handle,
        from: &View,
        mut to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        self.with_bytes(from, |bytes| {
            to.bytes_mut()[offset..][..from.len()].copy_from_slice(bytes)
        })?;
        Ok(Transfer::new(Fired::now(), to))
    }

    fn copy(&self, _: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        let contents = self.with_bytes(from, |bytes| bytes.to_vec())?;
        self.with_bytes(to, |bytes| bytes.copy_from_slice(&contents))
    }

    fn fill(&self, _: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        self.with_bytes(view, |bytes| bytes.fill(byte))
    }

    fn record(&self, _: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        Ok(Fired::now())
    }

    fn wait(&self, _: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        event.get::<Fired>()?.wait()
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        let build = to_ptx(source, options)?;
        let path = source
            .place(1)
            .filter(|(path, _)| source.language() == Language::Ptx && !path.is_empty());
        let program = Program::load(&build.ptx, path.map(|(path, _)| path));
        let module =
            self.load(build.ptx.into(), Arc::new(program.map_err(DeviceError::Compile)?))?;
        Ok(Compiled::new(module, build.flags, build.from_cache))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        let (program, symbol) =
            (&module.program, templates::symbol(&module.ptx, name).unwrap_or(name));
        let names =
            || program.kernels.iter().map(|kernel| &program.functions[kernel.function].name);
        let index = names().position(|known| known == symbol);
        let index = index.ok_or_else(|| DeviceError::no_such_kernel(name, names()))?;
        Ok((Handle::new(Kernel(module.clone(), index)), program.kernels[index].info.clone()))
    }

    fn reload(&self, module: &Handle) -> Result<Handle, DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        self.load(module.ptx.clone(), module.program.clone())
    }

    fn variable(&self, module: &Handle, name: &str) -> Result<(Handle, usize), DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        let names = || module.program.variables.iter().map(|variable| &variable.name);
        let index = names().position(|known| known == name);
        let index = index.ok_or_else(|| DeviceError::no_such_variable(name, names()))?;
        Ok((module.variables[index].clone(), module.program.variables[index].bytes))
    }

    fn address(&self, view: &View) -> Result<u64, DeviceError> {
        self.memory.lock().address(view.allocation().get::<Buffer>()?, view.range(), view.name())
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let Kernel(module, index) = launch.kernel.get()?;
        let mut memory = self.memory.lock();
        let (grid, parameters) =
            module.prepare(&mut memory, &module.program.kernels[*index], launch)?;
        let mut machine = Machine::new(&grid, &mut memory, parameters, BadAccesses::new(&grid));
        let ended = machine.run();
        // As with a real driver, output that nobody reads is lost.
        let _ = io::stdout().write_all(&machine.printed);

        let mut found = machine.observer.findings;
        let ended = ended.map_err(|halt| {
            let hang = grid.finding(FindingKind::Hang, halt.site, halt.threads, &halt.problem);
            if !halt.is_deadlock {
                return DeviceError::Driver(hang.message);
            }
            found.push(hang);
            DeviceError::Driver(format!("`{}` cannot finish", launch.name))
        });
        let mut findings = Queue::findings(queue)?;
        for finding in found {
            if !findings.iter().any(|known| known.is_like(&finding)) {
                findings.push(finding);
            }
        }
        ended
    }

    fn take_findings(&self, queue: &Handle) -> Vec<Finding> {
        Queue::findings(queue)
            .map(|mut findings| std::mem::take(&mut *findings))
            .unwrap_or_default()
    }
}
