//! The driver `faulty`: the simulator with one fault, which `faulty:FAULT` names.
//!
//! No fault knows a probe or a kernel. Each changes what a call or an instruction does.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::thread;

use coincide::backend::layer::{Layer, Layered};
use coincide::backend::{
    Arg, Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Driver, Finding, FoundDevice,
    Handle, HeapMemory, HostMemory, Transfer, Unavailable, Upload,
};
use coincide::device::View;
use coincide::program::{CompileOptions, Language, Source};
use coincide_sim::{Contraction, Profile, Simulator};
use serde::Deserialize;
use serde::de::value::{self, StrDeserializer};
use signal_hook::consts::SIGSEGV;

use crate::lazy::Lazy;

type Reply<T> = Result<T, DeviceError>;

/// A queue's launches from one flipped bit to the next.
const LAUNCHES_PER_FLIP: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    None,
    /// No fault either: work is put off for as long as the contract allows.
    Lazy,
    ShortCopy,
    ShortFill,
    DroppedGroup,
    /// An upload never reaches memory that a kernel has used.
    StaleBuffer,
    /// A copy does not wait for the work before it in its queue.
    OvertakingCopy,
    EarlyEvent,
    IgnoredWait,
    MissingBarrier,
    LostAtomic,
    FusedMultiplyAdd,
    InexactDivision,
    InexactRoot,
    FlushedDenormals,
    RoundedConversion,
    BitFlip,
    /// Running out of memory is reported as any other failure.
    VagueOutOfMemory,
    /// In a launch that asks for local memory.
    Segfault,
    /// In a launch that asks for local memory.
    Hang,
}

impl Fault {
    fn named(selector: Option<&str>) -> Result<Self, value::Error> {
        Self::deserialize(StrDeserializer::new(selector.unwrap_or("none")))
    }

    /// The hardware as it really is.
    fn profile(self) -> Profile {
        let mut profile = Profile::default();
        profile.contraction = (self == Self::FusedMultiplyAdd).then_some(Contraction::Left);
        profile.approximates_division = self == Self::InexactDivision;
        profile.denormals = self != Self::FlushedDenormals;
        profile
    }

    /// What its compiler makes of a line of PTX.
    fn miscompile(self, line: &str) -> String {
        match self {
            Self::InexactRoot => line.replace("sqrt.rn.f32", "sqrt.rz.f32"),
            Self::RoundedConversion => line.replace("cvt.rzi.s32.f32", "cvt.rni.s32.f32"),
            Self::MissingBarrier if line.trim_start().starts_with("bar.sync") => String::new(),
            Self::LostAtomic => divided_addition(line).unwrap_or_else(|| line.to_owned()),
            _ => line.to_owned(),
        }
    }
}

/// An atomic addition as a load, an addition and a store.
fn divided_addition(line: &str) -> Option<String> {
    let operands = line.trim().strip_prefix("atom.global.add.u32")?.strip_suffix(';')?;
    let [old, address, term] = operands.split(',').collect::<Vec<_>>()[..] else { return None };
    Some(format!(
        "{{ .reg .b32 sum; ld.global.u32 {old}, {address}; add.u32 sum, {old}, {term}; \
         st.global.u32 {address}, sum; }}"
    ))
}

/// What the device claims to be, whatever its fault. It needs no compiler.
fn declared() -> DeviceInfo {
    let mut info = Profile::default().describe();
    (info.languages, info.addresses) = (vec![Language::Ptx], false);
    info
}

pub struct FaultyDriver;

impl Driver for FaultyDriver {
    fn name(&self) -> &str {
        "faulty"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        Fault::named(selector).map_err(|why| Unavailable::new(why.to_string(), "name a fault"))?;
        Ok(vec![FoundDevice::new(selector.map(Into::into), declared())])
    }

    fn open(&self, device: &FoundDevice) -> Reply<Box<dyn Backend>> {
        let fault = Fault::named(device.selector.as_deref());
        let fault = fault.map_err(|why| DeviceError::Driver(why.to_string()))?;
        let (simulator, info) = (Simulator::new(fault.profile()), declared());
        let (used, launches) = Default::default();
        let backend = Box::new(Layered(Faulty { simulator, info, fault, used, launches }));
        Ok(match fault {
            Fault::Lazy | Fault::OvertakingCopy | Fault::EarlyEvent | Fault::IgnoredWait => {
                Box::new(Lazy::new(backend, fault))
            }
            _ => backend,
        })
    }
}

struct Faulty {
    simulator: Simulator,
    info: DeviceInfo,
    fault: Fault,
    /// The allocations that kernels have used.
    used: Mutex<HashSet<usize>>,
    /// By queue.
    launches: Mutex<HashMap<usize, usize>>,
}

impl Faulty {
    /// Only the whole words of `view`, if it has that fault.
    fn reach(&self, fault: Fault, view: &View) -> View {
        let len = if self.fault == fault { view.len() / 4 * 4 } else { view.len() };
        view.part(view.name(), 0, len).unwrap()
    }

    fn flip_a_bit(&self, queue: &Handle, view: &View) -> Reply<()> {
        let byte = view.part(view.name(), view.len() / 2, 1).unwrap();
        let memory = Box::new(HeapMemory::zeroed(1)?);
        let mut memory = self.simulator.download(queue, &byte, memory, 0)?.finish()?;
        memory.bytes_mut()[0] ^= 1 << 5;
        self.simulator.upload(queue, memory.into(), 0, &byte)?.finish().map(drop)
    }
}

impl Layer for Faulty {
    fn inner(&self) -> &dyn Backend {
        &self.simulator
    }

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Reply<Handle> {
        let allocation = self.simulator.allocate(bytes).map_err(|error| match self.fault {
            Fault::VagueOutOfMemory => DeviceError::Driver("error 2".into()),
            _ => error,
        })?;
        // Its id may be that of one which has been released.
        self.used.lock().unwrap().remove(&allocation.id());
        Ok(allocation)
    }

    fn create_queue(&self) -> Reply<Handle> {
        let queue = self.simulator.create_queue()?;
        self.launches.lock().unwrap().remove(&queue.id());
        Ok(queue)
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Reply<Upload> {
        let is_used = self.used.lock().unwrap().contains(&to.allocation().id());
        if self.fault == Fault::StaleBuffer && is_used {
            return Ok(Transfer::new(self.simulator.record(queue)?, from));
        }
        self.simulator.upload(queue, from, offset, to)
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Reply<()> {
        let [from, to] = [from, to].map(|view| self.reach(Fault::ShortCopy, view));
        if to.is_empty() { Ok(()) } else { self.simulator.copy(queue, &from, &to) }
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Reply<()> {
        let view = self.reach(Fault::ShortFill, view);
        if view.is_empty() { Ok(()) } else { self.simulator.fill(queue, &view, byte) }
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Reply<Compiled> {
        let lines: Vec<_> = source.text().lines().map(|line| self.fault.miscompile(line)).collect();
        let source = Source::from_files(source.language(), [("", &*lines.join("\n"))]);
        self.simulator.compile(&source, options)
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Reply<()> {
        let mut launch = *launch;
        match self.fault {
            Fault::DroppedGroup if launch.groups[0] > 1 => launch.groups[0] -= 1,
            Fault::Segfault if launch.shared_bytes > 0 => {
                signal_hook::low_level::emulate_default_handler(SIGSEGV).unwrap();
            }
            Fault::Hang if launch.shared_bytes > 0 => loop {
                thread::park();
            },
            _ => {}
        }
        self.simulator.launch(queue, &launch)?;

        let views = launch.args.iter().filter_map(|arg| match arg {
            Arg::Buffer(view) if !view.is_empty() => Some(view),
            _ => None,
        });
        self.used.lock().unwrap().extend(views.clone().map(|view| view.allocation().id()));
        let number =
            *self.launches.lock().unwrap().entry(queue.id()).and_modify(|n| *n += 1).or_insert(1);
        if self.fault == Fault::BitFlip && number.is_multiple_of(LAUNCHES_PER_FLIP) {
            views.take(1).try_for_each(|view| self.flip_a_bit(queue, view))?;
        }
        Ok(())
    }

    /// Real hardware reports no races, so the suite must see each fault by its results.
    fn take_findings(&self, queue: &Handle) -> Vec<Finding> {
        let findings = self.simulator.take_findings(queue);
        if matches!(self.fault, Fault::None | Fault::Lazy) { findings } else { Vec::new() }
    }
}
