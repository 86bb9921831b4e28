//! What observers are told.

use coincide_engine::machine::{Accessed, Event, Observer, Threads};
use coincide_ptx::program::{Op, Site};
use similar_asserts::assert_eq;

use super::{observe, ptx};

#[derive(Default)]
struct Log {
    lines: Vec<String>,
    /// Counted once for all lanes that run one together.
    steps: u64,
}

impl Observer for Log {
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        let what = match event {
            Event::Step(Op::Fence(fence), _) => format!("fence {:?}", fence.scope),
            Event::Step(..) | Event::Compute(..) => return self.steps += 1,
            Event::Access(&Accessed { access, direction, object, .. }) if site.ptx_line > 2 => {
                format!("{direction:?} {} {:?} {:?}", object.name, access.order, access.scope)
            }
            Event::Arrived { id, .. } => format!("arrived {id}"),
            Event::Released { id, warps } => format!("released {id} for {warps:#b}"),
            Event::Synchronised { .. } => "synchronised".into(),
            Event::Exited => "exited".into(),
            _ => return,
        };
        self.lines.push(format!(
            "{}: warp {} {:#x} {what}",
            site.ptx_line, threads.warp, threads.lanes.0
        ));
    }
}

fn log(body: &str, threads: u32) -> Log {
    observe(&super::decode_all(&ptx(".shared .u32 cell;", body)).unwrap(), 0, threads)
}

#[test]
fn accesses_and_all_that_orders_them_are_seen_with_their_lanes() {
    let body = "setp.lt.u32 %p0, %t, 2; @%p0 st.shared.u32 [cell], %t;
        bar.sync 3;
        @!%p0 exit;
        membar.cta; bar.warp.sync 3;
        atom.acquire.cta.add.u32 %r0, [%out], 1;";
    assert_eq!(
        log(body, 33).lines.join("\n"),
        "3: warp 0 0x3 Write cell Weak Device
4: warp 0 0xffffffff arrived 3
4: warp 1 0x1 arrived 3
4: warp 0 0xffffffff released 3 for 0b11
5: warp 0 0xfffffffc exited
6: warp 0 0x3 fence Group
6: warp 0 0x3 synchronised
7: warp 0 0x3 Update out Acquire Group
7: warp 0 0x3 exited
5: warp 1 0x1 exited"
    );
}

/// If lanes did not meet again, the work would grow with their number.
#[test]
fn lanes_that_part_in_every_round_still_run_together() {
    let body = "mov.u32 %r0, 0;
        HEAD: rem.u32 %r1, %r0, 32; setp.eq.u32 %p0, %r1, %t; @%p0 bra RARE;
        BACK: add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 1000; @%p1 bra HEAD;
        ret;
        RARE: add.u32 %r2, %r2, 1; bra BACK;";
    assert_eq!(log(body, 32).steps, 5 + 1000 * 5);
}

#[test]
fn a_lock_costs_each_thread_the_same_however_many_want_it() {
    let body = "LOCK: atom.cas.b32 %r0, [%out], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra LOCK;
        atom.exch.b32 %r0, [%out], 0;";
    assert!(log(body, 1024).steps <= 32 * log(body, 32).steps);
}
