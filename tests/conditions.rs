//! The conditions cache, on a device that does nothing until it is waited for, and keeps a log.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use coincide::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, DeviceKind, Download, Event, Handle,
    HeapMemory, HostMemory, KernelInfo, Upload,
};
use coincide::chain::{Chain, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted};
use coincide::conditions::Conditions;
use coincide::device::{Device, View};
use coincide::program::{CompileOptions, Language, Program, Source};
use coincide::table::{Column, Schema, Table};

type Outcome<T> = Result<T, DeviceError>;

/// The three arrays below, each aligned to 256.
const CHUNK_BYTES: usize = 512 + 4;

#[derive(Debug, Clone, PartialEq)]
enum Seen {
    /// The queue, and the chunk's bytes.
    Upload(usize, Vec<u8>),
    QueueWaitsForUpload(usize),
    HostWaits,
    ChunkFreed,
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<Seen>>>);

impl Log {
    fn add(&self, seen: Seen) {
        self.0.lock().unwrap().push(seen);
    }

    fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

struct Lazy {
    info: DeviceInfo,
    log: Log,
    queues: AtomicUsize,
    /// Whether the host has waited, which finishes everything.
    is_idle: Arc<AtomicBool>,
}

struct Point {
    log: Log,
    is_idle: Arc<AtomicBool>,
    follows_chunk: bool,
}

impl Event for Point {
    fn wait(&self) -> Outcome<()> {
        if !self.is_idle.swap(true, SeqCst) {
            self.log.add(Seen::HostWaits);
        }
        Ok(())
    }

    fn has_fired(&self) -> Outcome<bool> {
        Ok(self.is_idle.load(SeqCst))
    }

    fn since(&self, _: &dyn Event) -> Outcome<Duration> {
        Ok(Duration::ZERO)
    }
}

struct Chunk(Log);

impl Drop for Chunk {
    fn drop(&mut self) {
        self.0.add(Seen::ChunkFreed);
    }
}

impl Lazy {
    fn open() -> (Device, Log) {
        let mut info = DeviceInfo::new("lazy", "", DeviceKind::Gpu);
        info.languages = vec![Language::Rust];
        let (log, queues, is_idle): (Log, _, _) = Default::default();
        (Device::new(Box::new(Self { info, log: log.clone(), queues, is_idle })), log)
    }

    fn point(&self, follows_chunk: bool) -> Arc<dyn Event> {
        Arc::new(Point { log: self.log.clone(), is_idle: self.is_idle.clone(), follows_chunk })
    }
}

impl Backend for Lazy {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Outcome<Handle> {
        Ok(Handle::new((bytes == CHUNK_BYTES).then(|| Chunk(self.log.clone()))))
    }

    fn allocate_pinned(&self, bytes: usize) -> Outcome<Box<dyn HostMemory>> {
        // As slow as the real thing, so that other threads arrive meanwhile.
        thread::sleep(Duration::from_millis(2));
        Ok(Box::new(HeapMemory::zeroed(bytes)?))
    }

    fn create_queue(&self) -> Outcome<Handle> {
        Ok(Handle::new(self.queues.fetch_add(1, SeqCst)))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        _: usize,
        _: &View,
    ) -> Outcome<Upload> {
        self.log.add(Seen::Upload(*queue.get()?, from.bytes().to_vec()));
        self.is_idle.store(false, SeqCst);
        Ok(Upload::new(self.point(true), from))
    }

    fn download(
        &self,
        _: &Handle,
        _: &View,
        mut to: Box<dyn HostMemory>,
        _: usize,
    ) -> Outcome<Download> {
        to.bytes_mut().fill(0);
        Ok(Download::new(self.point(false), to))
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Outcome<()> {
        assert!(event.get::<Point>()?.follows_chunk);
        self.log.add(Seen::QueueWaitsForUpload(*queue.get()?));
        Ok(())
    }

    fn record(&self, _: &Handle) -> Outcome<Arc<dyn Event>> {
        Ok(self.point(false))
    }

    fn compile(&self, _: &Source, _: &CompileOptions) -> Outcome<Compiled> {
        Ok(Compiled::new(Handle::new(()), "", false))
    }

    fn copy(&self, _: &Handle, _: &View, _: &View) -> Outcome<()> {
        Ok(())
    }

    fn fill(&self, _: &Handle, _: &View, _: u8) -> Outcome<()> {
        Ok(())
    }

    fn kernel(&self, _: &Handle, name: &str) -> Outcome<(Handle, KernelInfo)> {
        Err(DeviceError::no_such_kernel(name, [""; 0]))
    }

    fn launch(&self, _: &Handle, _: &CheckedLaunch<'_>) -> Outcome<()> {
        unreachable!("it has no kernels")
    }
}

/// It asks for the conditions of the interval in each row of its input, made anew each time.
struct Asking;

impl Chain for Asking {
    fn name(&self) -> &str {
        "asking"
    }

    fn input(&self) -> Schema {
        Schema::new("input", "row", [Column::new::<u8>("interval")])
    }

    fn program(&self) -> Program {
        Program::new(vec![Source::from_twins(Vec::new())])
    }

    fn stages(&self, _: &Settings) -> Result<Vec<Stage>, SettingError> {
        Ok(vec![Stage::new("ask", [Schema::new("nothing", "row", [])], |batch| {
            for &interval in batch.host_input().column::<u8>("interval").unwrap() {
                let conditions = Conditions::new("gains", interval.into()..=interval.into());
                let conditions =
                    conditions.with("a", &[interval]).with("b", &[1.5_f64]).with("c", &[-2_i32]);
                assert_eq!(batch.conditions(&conditions)?.array("b")?.range(), 256..264);
            }
            let rows = batch.rows("nothing", 0)?;
            batch.product("nothing", &rows).map(drop)
        })])
    }
}

fn pipeline(device: &Device) -> Pipeline {
    Pipeline::new(device, &Asking, &Settings::new(), &RunOptions::default()).unwrap()
}

fn batch(intervals: &[u8]) -> Table {
    let offsets = [0, intervals.len() as u32];
    Table::builder("input", "row", &offsets).column("interval", intervals).build().unwrap()
}

fn upload(queue: usize, interval: u8) -> Seen {
    let mut chunk = vec![0; CHUNK_BYTES];
    chunk[0] = interval;
    chunk[256..264].copy_from_slice(&1.5_f64.to_ne_bytes());
    chunk[512..].copy_from_slice(&(-2_i32).to_ne_bytes());
    Seen::Upload(queue, chunk)
}

#[test]
fn concurrent_first_use_uploads_once_for_each_device_and_interval_and_only_queues_wait() {
    const QUEUES: usize = 8;
    let devices = [Lazy::open(), Lazy::open()];
    let mut pipelines: Vec<_> =
        (0..2 * QUEUES).map(|number| pipeline(&devices[number % 2].0)).collect();
    for interval in 0..5 {
        let start = Barrier::new(pipelines.len());
        let pending: Vec<_> = thread::scope(|scope| {
            let ask = |pipeline: &mut Pipeline| {
                start.wait();
                pipeline.acquire(&batch(&[interval]), Wanted::Final).unwrap()
            };
            let threads: Vec<_> =
                pipelines.iter_mut().map(|one| scope.spawn(move || ask(one))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        for (_, log) in &devices {
            let seen = log.take();
            let Seen::Upload(first, _) = seen[0] else { panic!("{seen:?}") };
            assert_eq!((&seen[0], seen.len()), (&upload(first, interval), QUEUES));
            let mut others = (0..QUEUES).filter(|&queue| queue != first);
            assert!(
                others.all(|queue| seen.contains(&Seen::QueueWaitsForUpload(queue))),
                "{seen:?}"
            );
        }
        drop(pending);
        let freed = (interval > 0).then_some(Seen::ChunkFreed);
        let expected: Vec<_> = [Seen::HostWaits].into_iter().chain(freed).collect();
        devices.iter().for_each(|(_, log)| assert_eq!(log.take(), expected));
    }
}

#[test]
fn conditions_that_have_arrived_cost_nothing_even_in_a_new_pipeline() {
    let (device, log) = Lazy::open();
    pipeline(&device).run(&batch(&[3]), Wanted::Final).unwrap();
    assert_eq!(log.take(), [upload(0, 3), Seen::HostWaits]);
    pipeline(&device).run(&batch(&[3, 3]), Wanted::Final).unwrap();
    assert_eq!(log.take(), []);
    drop(device);
    assert_eq!(log.take(), [Seen::ChunkFreed]);
}

#[test]
fn old_conditions_stay_until_the_last_pipeline_and_its_work_are_done_with_them() {
    let (device, log) = Lazy::open();
    let (mut ahead, mut behind) = (pipeline(&device), pipeline(&device));
    behind.run(&batch(&[0]), Wanted::Final).unwrap();
    for intervals in [&[0, 1][..], &[0, 1], &[1], &[1]] {
        ahead.run(&batch(intervals), Wanted::Final).unwrap();
    }
    let unfinished = behind.acquire(&batch(&[0]), Wanted::Final).unwrap();
    drop(behind);
    assert_eq!(log.take(), [upload(1, 0), Seen::HostWaits, upload(0, 1), Seen::HostWaits]);
    unfinished.produce().unwrap();
    assert_eq!(log.take(), [Seen::ChunkFreed]);
}
