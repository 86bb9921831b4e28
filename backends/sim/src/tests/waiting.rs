//! When a queue's work runs, and how launches wait for other work.

use coincide_core::backend::{Arg, DeviceError, HostMemory};
use coincide_core::device::{Device, Launch, Queue};
use similar_asserts::assert_eq;

use super::{device, kernel, ptx, shown};

/// Two queues whose launches all use four words of pinned memory.
struct Setup {
    device: Device,
    queues: [Queue; 2],
    memory: Box<dyn HostMemory>,
}

impl Setup {
    fn new() -> Self {
        let device = device();
        let mut memory = device.pinned(16).unwrap();
        memory.bytes_mut().fill(0);
        Self { queues: [(); 2].map(|()| device.queue().unwrap()), memory, device }
    }

    fn launch(&self, queue: usize, body: &str) {
        let args = vec![Arg::Address(self.memory.bytes().as_ptr().addr() as u64)];
        self.queues[queue]
            .launch(&kernel(&self.device, &ptx("", body)), Launch::new([1; 3], [1; 3], args))
            .unwrap();
    }

    fn finish(&self, queue: usize) -> Result<(), DeviceError> {
        self.queues[queue].record().unwrap().wait()
    }

    fn words(&self) -> [u32; 4] {
        bytemuck::pod_read_unaligned(self.memory.bytes())
    }
}

fn raise(word: usize) -> String {
    format!("st.release.gpu.u32 [%out+{}], 1;", 4 * word)
}

fn wait_for(word: usize) -> String {
    format!(
        "W{word}: ld.acquire.gpu.u32 %r0, [%out+{}]; setp.eq.u32 %p0, %r0, 0; @%p0 bra W{word};",
        4 * word
    )
}

#[test]
fn work_runs_only_when_the_host_waits_for_it_or_for_work_that_needs_it() {
    let setup = Setup::new();
    setup.launch(0, &raise(0));
    let first = setup.queues[0].record().unwrap();
    setup.launch(0, &raise(1));
    setup.launch(1, &raise(2));
    assert_eq!(setup.words(), [0; 4]);
    setup.finish(1).unwrap();
    assert_eq!(setup.words(), [0, 0, 1, 0]);
    setup.queues[1].wait(&*first).unwrap();
    setup.finish(1).unwrap();
    assert_eq!(setup.words(), [1, 0, 1, 0]);
}

#[test]
fn a_dropped_queue_still_runs_its_work() {
    let setup = Setup::new();
    setup.launch(0, &raise(0));
    let Setup { queues, memory, .. } = setup;
    drop(queues);
    assert_eq!(memory.bytes()[0], 1);
}

#[test]
fn kernels_on_two_queues_can_wait_for_each_other() {
    let setup = Setup::new();
    setup.launch(0, &[wait_for(0), raise(1), wait_for(2), raise(3)].concat());
    setup.launch(1, &[raise(0), wait_for(1), raise(2)].concat());
    setup.finish(0).unwrap();
    assert_eq!(setup.words(), [1; 4]);
    assert!(setup.queues.iter().all(|queue| queue.take_findings().is_empty()));
}

#[test]
fn kernels_that_both_wait_for_ever_are_a_hang() {
    let setup = Setup::new();
    setup.launch(0, &[wait_for(0), raise(1)].concat());
    setup.launch(1, &[wait_for(1), raise(0)].concat());
    assert_eq!(setup.finish(0), Err(DeviceError::Driver("`k` cannot finish".into())));
    assert!(shown(setup.queues[0].take_findings())[0].starts_with("hang"));
}

#[test]
fn a_poll_lets_work_advance_and_a_kernel_may_wait_for_the_host() {
    let mut setup = Setup::new();
    setup.launch(0, &[raise(0), wait_for(1), raise(2)].concat());
    let end = setup.queues[0].record().unwrap();
    assert_eq!((end.has_fired(), setup.words()), (Ok(false), [1, 0, 0, 0]));
    setup.memory.bytes_mut()[4] = 1;
    assert_eq!((end.has_fired(), setup.words()), (Ok(true), [1, 1, 1, 0]));
}

#[test]
fn a_failure_stops_its_queue_and_whatever_waits_for_it() {
    let setup = Setup::new();
    let before = setup.queues[0].record().unwrap();
    setup.launch(0, "trap;");
    setup.launch(0, &raise(0));
    setup.launch(1, &raise(1));
    let error = setup.finish(0).unwrap_err();
    assert!(matches!(error, DeviceError::KernelAborted(_)));
    assert_eq!(
        (before.wait(), setup.finish(1), setup.finish(0)),
        (Ok(()), Ok(()), Err(error.clone()))
    );

    setup.queues[1].wait(&*setup.queues[0].record().unwrap()).unwrap();
    setup.launch(1, &raise(2));
    assert_eq!((setup.finish(1), setup.words()), (Err(error), [0, 1, 0, 0]));
}

#[test]
fn a_copy_from_pinned_memory_races_with_a_kernel_that_writes_it() {
    let setup = Setup::new();
    setup.launch(0, "st.u32 [%out], 1;");
    let target = setup.device.allocate("target", 16).unwrap();
    let _copy = setup.queues[1].upload(setup.memory.into(), 0, &target).unwrap();
    let found = shown(setup.queues[1].take_findings());
    assert!(found[0].starts_with("race: a copy reads byte 0 of pinned host memory"), "{found:?}");
}
