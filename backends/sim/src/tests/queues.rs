//! What the checks follow from one piece of work to the next.

use coincide_core::backend::Arg;
use coincide_core::device::{Device, Launch, Queue, View};
use coincide_core::table::ElementType;
use similar_asserts::assert_eq;

use super::{device, kernel, ptx, shown};

const WRITE: &str = "st.u32 [%own], %t;";
const READ: &str = "ld.u32 %r0, [%own];";

struct Setup {
    device: Device,
    queues: [Queue; 3],
    out: View,
}

impl Setup {
    fn new() -> Self {
        let device = device();
        let queues = [(); 3].map(|()| device.queue().unwrap());
        let out = device.allocate("out", 256).unwrap().typed(ElementType::U32);
        queues[0].fill(&out, 0).unwrap();
        queues[0].record().unwrap().wait().unwrap();
        Self { device, queues, out }
    }

    /// Returns the queue's findings.
    fn launch(&self, queue: usize, body: &str) -> Vec<String> {
        self.launch_with(queue, body, Arg::from(&self.out))
    }

    fn launch_with(&self, queue: usize, body: &str, out: Arg) -> Vec<String> {
        let launch = Launch::new([1; 3], [8, 1, 1], vec![out]);
        self.queues[queue].launch(&kernel(&self.device, &ptx("", body)), launch).unwrap();
        shown(self.queues[queue].take_findings())
    }

    fn order(&self, first: usize, second: usize) {
        self.queues[second].wait(&*self.queues[first].record().unwrap()).unwrap();
    }
}

#[test]
fn a_launch_that_reads_another_queues_write_needs_an_event() {
    let setup = Setup::new();
    setup.launch(0, WRITE);
    assert_eq!(
        setup.launch(1, READ),
        [
            "race: k.ptx:3: in `k`, work-item 0 of group 0: it reads `out[0]`, which a launch of `k` \
          (k.ptx:3, work-item 0 of group 0) wrote on another queue, with no event between them"
        ]
    );
    setup.order(0, 1);
    assert_eq!(setup.launch(1, READ), [""; 0]);
}

#[test]
fn order_passes_through_a_third_queue_or_the_host_but_covers_no_later_work() {
    let setup = Setup::new();
    setup.launch(0, WRITE);
    setup.order(0, 1);
    setup.order(1, 2);
    assert_eq!(setup.launch(2, WRITE), [""; 0]);
    setup.queues[2].record().unwrap().wait().unwrap();
    assert_eq!(setup.launch(0, READ), [""; 0]);

    let early = setup.queues[0].record().unwrap();
    setup.launch(0, READ);
    setup.queues[1].wait(&*early).unwrap();
    assert!(setup.launch(1, WRITE)[0].contains("which a launch of `k` read on another queue"));
}

#[test]
fn queues_may_share_what_they_only_read_or_add_to_and_bytes_that_lie_side_by_side() {
    for (first, second) in [
        (READ, READ),
        ("red.add.u32 [%out], 1;", "red.add.u32 [%out], 1;"),
        ("st.u8 [%own], 1;", "st.u8 [%own+1], 1;"),
    ] {
        let setup = Setup::new();
        assert_eq!([setup.launch(0, first), setup.launch(1, second)].concat(), [""; 0]);
    }
}

#[test]
fn copies_and_fills_race_with_launches_and_with_each_other() {
    let Setup { device, queues, out } = &Setup::new();
    let (other, tail) =
        (device.allocate("other", 256).unwrap(), out.part("tail", 128, 128).unwrap());
    queues[0].fill(&tail, 1).unwrap();
    queues[1].copy(out, &other).unwrap();
    assert_eq!(
        shown(queues[1].take_findings()),
        [
            "race: a copy reads `out[32]`, which a copy or a fill wrote on another queue, with no event between them"
        ]
    );

    let setup = Setup::new();
    setup.launch(0, READ);
    setup.queues[1].fill(&setup.out.part("rest", 32, 8).unwrap(), 0).unwrap();
    assert_eq!(setup.queues[1].take_findings(), []);
    setup.queues[1].fill(&setup.out.part("start", 31, 1).unwrap(), 0).unwrap();
    assert_eq!(setup.queues[1].take_findings().len(), 1);
}

#[test]
fn what_is_undefined_stays_so_through_a_copy_and_comes_back_with_a_discard() {
    let setup = Setup::new();
    let (queue, copy) =
        (&setup.queues[0], setup.device.allocate("copy", 256).unwrap().typed(ElementType::U32));
    queue.discard(&setup.out.part("part", 42, 1).unwrap()).unwrap();
    queue.copy(&setup.out, &copy).unwrap();
    queue.require_defined(&copy.part("start", 0, 42).unwrap()).unwrap();
    assert_eq!(queue.take_findings(), []);
    queue.require_defined(&copy).unwrap();
    assert_eq!(shown(queue.take_findings()), ["uninitialized: `copy[10]` is never written"]);
}

#[test]
fn a_buffer_that_has_been_dropped_is_named_when_a_kernel_uses_its_address() {
    let setup = Setup::new();
    let address = setup.device.address(&setup.device.allocate("gone", 64).unwrap()).unwrap();
    assert_eq!(
        setup.launch_with(0, READ, Arg::Address(address)),
        [
            "out-of-bounds: k.ptx:3: in `k`, work-item 0 of group 0: it reads 4 bytes of `gone`, after it was freed"
        ]
    );
}

#[test]
fn a_use_is_remembered_however_many_others_follow_it() {
    let Setup { device, queues, .. } = &Setup::new();
    let large = device.allocate("large", 1 << 20).unwrap();
    let write = kernel(device, &ptx("", WRITE));
    for offset in (0..large.len()).step_by(256) {
        let part = Arg::from(&large.part("part", offset, 32).unwrap());
        queues[0].launch(&write, Launch::new([1; 3], [8, 1, 1], vec![part])).unwrap();
    }
    queues[1].fill(&large.part("between", 32, 224).unwrap(), 0).unwrap();
    assert_eq!(queues[1].take_findings(), []);
    queues[1].fill(&large.part("first", 31, 1).unwrap(), 0).unwrap();
    assert_eq!(queues[1].take_findings().len(), 1);
}

#[test]
fn a_wait_of_the_host_orders_nothing_that_was_enqueued_before_it() {
    for awaited in [0, 1] {
        let Setup { device, queues, out } = &Setup::new();
        for (queue, body) in queues.iter().zip([WRITE, READ]) {
            let launch = Launch::new([1; 3], [8, 1, 1], vec![Arg::from(out)]);
            queue.launch(&kernel(device, &ptx("", body)), launch).unwrap();
        }
        queues[awaited].record().unwrap().wait().unwrap();
        queues[1 - awaited].record().unwrap().wait().unwrap();
        assert_eq!(queues.each_ref().map(|queue| queue.take_findings().len()), [0, 1, 0]);
    }
}
