//! For tests: the scalar engine, or the simulator, with a fault planted in it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{
    Arg, Backend, CheckedLaunch, Compiled, DeviceError, Download, Driver, Event, FoundDevice,
    Handle, HeapMemory, HostMemory, Unavailable,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Source};
use coincide_scalar::Scalar;

type DeviceResult<T> = Result<T, DeviceError>;

/// A fault to plant in the backend.
#[derive(Clone)]
pub enum Fault {
    /// Flips the lowest bit of one byte, just before its table is copied to the host.
    Flip {
        /// The view that holds the byte, named `TABLE.COLUMN`.
        view: String,
        /// The offset of the byte in the view.
        byte: usize,
        /// The only copy to corrupt, counted from 1. `None` corrupts every copy.
        only: Option<usize>,
    },
    /// Never runs this kernel.
    Skip(&'static str),
    /// Never runs this kernel if the latest program to be compiled was optimised.
    OptimiseAway(&'static str),
    /// Copies nothing in the download with this number, from 1.
    LoseDownload(usize),
    /// Says that it flushes denormals.
    NoDenormals,
    /// Is the simulator, and ignores the wait between queues with this number, from 1.
    #[cfg(feature = "sim")]
    IgnoreWait(usize),
}

/// The driver `faulty`. It counts the allocations of its devices.
#[derive(Clone)]
pub struct FaultyDriver {
    /// The faults that each of its devices has.
    pub faults: Vec<Fault>,
    /// How many device and pinned allocations have been made.
    pub allocations: Arc<AtomicUsize>,
}

impl Driver for FaultyDriver {
    fn name(&self) -> &str {
        "faulty"
    }

    fn find(&self, _: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        let mut info = Scalar::default().info().clone();
        info.denormals = !self.faults.iter().any(|fault| matches!(fault, Fault::NoDenormals));
        Ok(vec![FoundDevice::new(None, info)])
    }

    fn open(&self, _: &FoundDevice) -> DeviceResult<Box<dyn Backend>> {
        let (seen, copied, downloads, waits, is_optimised) = Default::default();
        let inner: Box<dyn Backend> = match self.faults[..] {
            #[cfg(feature = "sim")]
            [Fault::IgnoreWait(_)] => Box::new(coincide_sim::Simulator::new(Default::default())),
            _ => Box::new(Scalar::default()),
        };
        Ok(Box::new(Layered(Faulty {
            inner,
            waits,
            driver: self.clone(),
            seen,
            copied,
            downloads,
            is_optimised,
        })))
    }
}

struct Faulty {
    inner: Box<dyn Backend>,
    driver: FaultyDriver,
    /// The buffer arguments of all launches so far.
    seen: Mutex<Vec<View>>,
    /// The columns with a fault that were copied to the host so far.
    copied: Mutex<Vec<String>>,
    downloads: AtomicUsize,
    waits: AtomicUsize,
    is_optimised: AtomicBool,
}

impl Faulty {
    fn flip(&self, queue: &Handle, view: &View, byte: usize) -> DeviceResult<()> {
        let view = view.part("flipped", byte, 1).unwrap();
        let mut host =
            self.inner.download(queue, &view, Box::new(HeapMemory::zeroed(1)?), 0)?.finish()?;
        host.bytes_mut()[0] ^= 1;
        self.inner.upload(queue, host.into(), 0, &view)?.finish().map(drop)
    }
}

impl Layer for Faulty {
    fn inner(&self) -> &dyn Backend {
        &*self.inner
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> DeviceResult<()> {
        for arg in launch.args {
            if let Arg::Buffer(view) = arg {
                self.seen.lock().unwrap().push(view.clone());
            }
        }
        let skips = |fault: &Fault| match *fault {
            Fault::Skip(name) => name == launch.name,
            Fault::OptimiseAway(name) => name == launch.name && self.is_optimised.load(SeqCst),
            _ => false,
        };
        if self.driver.faults.iter().any(skips) {
            return Ok(());
        }
        self.inner.launch(queue, launch)
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> DeviceResult<()> {
        self.seen.lock().unwrap().push(to.clone());
        self.inner.copy(queue, from, to)
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        self.driver.allocations.fetch_add(1, SeqCst);
        self.inner.allocate(bytes)
    }

    fn allocate_pinned(&self, bytes: usize) -> DeviceResult<Box<dyn HostMemory>> {
        self.driver.allocations.fetch_add(1, SeqCst);
        self.inner.allocate_pinned(bytes)
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        at: usize,
    ) -> DeviceResult<Download> {
        for fault in &self.driver.faults {
            let is_sent = |view: &str| {
                from.name()
                    .split(", ")
                    .any(|name| name == view || view.split('.').next() == Some(name))
            };
            if let Fault::Flip { view, byte, only } = fault
                && is_sent(view)
                && let Some(latest) =
                    self.seen.lock().unwrap().iter().rfind(|seen| seen.name() == view)
                && latest.overlaps(from)
            {
                let mut copied = self.copied.lock().unwrap();
                copied.push(view.clone());
                if only
                    .is_none_or(|only| only == copied.iter().filter(|name| *name == view).count())
                {
                    self.flip(queue, latest, *byte)?;
                }
            }
        }
        let number = self.downloads.fetch_add(1, SeqCst) + 1;
        if self
            .driver
            .faults
            .iter()
            .any(|fault| matches!(fault, Fault::LoseDownload(lost) if *lost == number))
        {
            return Ok(Download::new(self.record(queue)?, to));
        }
        self.inner.download(queue, from, to, at)
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> DeviceResult<()> {
        match (self.waits.fetch_add(1, SeqCst) + 1, &self.driver.faults[..]) {
            #[cfg(feature = "sim")]
            (number, [Fault::IgnoreWait(ignored)]) if number == *ignored => Ok(()),
            _ => self.inner.wait(queue, event),
        }
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> DeviceResult<Compiled> {
        self.is_optimised.store(options.optimise, SeqCst);
        self.inner.compile(source, options)
    }
}
