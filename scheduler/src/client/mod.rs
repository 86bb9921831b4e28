//! A layer that runs a backend's launches in the turns that a scheduler grants.

mod link;
mod pacing;
mod queues;
mod sizing;
mod turn;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{
    Backend, CheckedLaunch, DeviceError, Download, Event, Graph, Handle, HostMemory, KernelInfo,
    Transfer, Upload,
};
use coincide_core::device::View;
use coincide_core::slicing::{Part, count};
use serde::{Deserialize, Serialize};

pub use link::status;

use link::Link;
use queues::SliceQueues;
use turn::{Activity, Ends, Next, Turns};

/// A turn whose work is done is kept this long, in which a chain reads a count back and goes on.
const LINGER: Duration = Duration::from_micros(100);

/// About a tenth of a millisecond's worth.
const LARGE_COPY_BYTES: usize = 4 << 20;

/// A process's claim on a device that a scheduler shares out.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Share {
    /// Where the scheduler listens.
    pub socket: PathBuf,
    /// What its report calls this client.
    pub name: String,
    /// Higher ones go first.
    pub priority: i32,
    /// From 1 to 1000. Clients of one priority get the device's time in proportion to it.
    pub weight: u32,
}

impl Share {
    /// With priority 0 and weight 1.
    pub fn new(socket: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { socket: socket.into(), name: name.into(), priority: 0, weight: 1 }
    }
}

/// The layer.
pub struct Scheduled {
    client: Arc<Client>,
    /// Ends a turn that no further launch comes to end.
    keeper: Option<JoinHandle<()>>,
}

struct Client {
    /// Before the backend, whose events it holds.
    turns: Mutex<Turns>,
    inner: Box<dyn Backend>,
    link: Arc<Link>,
}

struct Queue {
    /// A turn refers to it weakly, so that it is released when its owner is done with it.
    inner: Arc<Handle>,
    /// For every second slice.
    side: OnceLock<Handle>,
    /// The end of a large copy that the next launch would have to wait for.
    copy: Mutex<Option<Arc<dyn Event>>>,
    /// The stage of a chain that is being enqueued.
    stage: Mutex<Option<Arc<str>>>,
}

impl Queue {
    fn note<Memory>(&self, view: &View, transfer: Transfer<Memory>) -> Transfer<Memory> {
        if view.len() >= LARGE_COPY_BYTES {
            *lock(&self.copy) = Some(transfer.event().clone());
        }
        transfer
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Scheduled {
    /// If the scheduler cannot be reached, it warns and returns `inner`.
    pub fn wrap(inner: Box<dyn Backend>, share: &Share) -> Box<dyn Backend> {
        let (sender, receiver) = mpsc::channel::<Arc<Client>>();
        let keeper =
            thread::spawn(move || receiver.iter().take(1).for_each(|client| client.keep()));
        match Link::open(share, keeper.thread().clone()) {
            Ok(link) => {
                let client = Arc::new(Client { turns: Mutex::default(), inner, link });
                let _ = sender.send(client.clone());
                Box::new(Layered(Self { client, keeper: Some(keeper) }))
            }
            Err(error) => {
                link::warn(&share.socket, error);
                inner
            }
        }
    }

    /// Enqueues slices of `launch` until it is over, or the rest needs none.
    fn slice(
        &self,
        queues: &mut SliceQueues<'_>,
        launch: &CheckedLaunch<'_>,
        stage: Option<&Arc<str>>,
    ) -> Result<(), DeviceError> {
        loop {
            let mut turns = lock(&self.client.turns);
            let next = turns.advance(self.client.ends(), queues, launch, stage);
            if !turns.is_unlimited() || self.client.link.is_recalled() {
                self.wake_keeper();
            }
            // Other queues go on while this one waits.
            drop(turns);
            match next? {
                Next::Finish => return Ok(()),
                Next::Await(event) => event.wait()?,
            }
        }
    }

    fn wake_keeper(&self) {
        self.keeper.iter().for_each(|keeper| keeper.thread().unpark());
    }
}

impl Client {
    fn ends(&self) -> Ends<'_> {
        Ends { device: &*self.inner, link: &self.link }
    }

    fn keep(&self) {
        let mut before = Activity::None;
        while !self.link.is_closed() {
            let mut turns = lock(&self.turns);
            let mut now = turns.activity(&self.link);
            if now == Activity::Recalled || matches!(now, Activity::Idle(_)) && now == before {
                // A lost device also fails its queue's next call, which can report that.
                let _ = turns.end(self.ends(), None);
                now = Activity::None;
            }
            drop(turns);
            if now == Activity::None {
                thread::park()
            } else {
                thread::sleep(LINGER)
            }
            before = now;
        }
    }
}

impl Layer for Scheduled {
    fn inner(&self) -> &dyn Backend {
        &*self.client.inner
    }

    fn inner_queue<'a>(&self, queue: &'a Handle) -> &'a Handle {
        queue.get::<Queue>().map_or(queue, |own| &own.inner)
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Queue {
            inner: self.inner().create_queue()?.into(),
            side: OnceLock::new(),
            copy: Mutex::default(),
            stage: Mutex::default(),
        }))
    }

    fn set_stage(&self, queue: &Handle, stage: Option<&str>) -> Result<(), DeviceError> {
        let queue: &Queue = queue.get()?;
        *lock(&queue.stage) = stage.map(Arc::from);
        self.inner().set_stage(&queue.inner, stage)
    }

    fn passes_graph(&self, queue: &Handle, graph: &Graph) -> bool {
        let lets_through = |queue: &Queue| {
            lock(&self.client.turns).lets_through(
                &self.client.link,
                &queue.inner,
                graph.launches().count() as u64,
            )
        };
        self.inner().info().graphs && queue.get().is_ok_and(lets_through)
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let (kernel, info) = self.inner().kernel(module, name)?;
        lock(&self.client.turns).largest_groups.insert(kernel.id(), info.max_group_size);
        Ok((kernel, info))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        let queue: &Queue = queue.get()?;
        Ok(queue.note(to, self.inner().upload(&queue.inner, from, offset, to)?))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let queue: &Queue = queue.get()?;
        Ok(queue.note(from, self.inner().download(&queue.inner, from, to, offset)?))
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let (Queue { inner: queue, side, copy, stage }, client) = (queue.get()?, &self.client);
        let copy = lock(copy).take();
        if let Some(copy) =
            copy.filter(|_| !client.link.is_closed() && !lock(&client.turns).is_unlimited())
        {
            // No turn is spent on it, and other threads launch meanwhile.
            copy.wait()?;
        }
        let mut queues = SliceQueues::new(queue, side);
        let stage = lock(stage).clone();
        let sliced = self.slice(&mut queues, launch, stage.as_ref());
        queues.join(self.inner()).and(sliced)?;
        let mut done = queues.done;
        while done < count(launch.groups) {
            let rest = Part::next(launch.groups, done, u64::MAX);
            rest.launch(self.inner(), queue, launch)?;
            done += rest.count();
        }
        Ok(())
    }
}

impl Drop for Scheduled {
    fn drop(&mut self) {
        let _ = lock(&self.client.turns).end(self.client.ends(), None);
        self.client.link.close();
        self.wake_keeper();
        let _ = self.keeper.take().map(JoinHandle::join);
    }
}
