//! Resolves addresses to bytes. An access outside its object is left out and reported.

use super::frames::Frame;
use super::pattern::{Hits, Pattern, classify};
use super::progress::{ACCESS_EFFORT, Progress};
use super::schedule::LaneOrder;
use super::{Accessed, Direction, Event, Machine, Miss, Observer, Threads};
use crate::address::Region;
use crate::memory::{Extent, Home};
use crate::program::{Access, Op, Order, Site};
use crate::ptx::types::Space;
use crate::registers::{LANES, Lanes};

/// The memory that some threads can reach.
pub struct MemoryAccessor<'a, 'p, O> {
    pub machine: &'a mut Machine<'p, O>,
    pub shared: &'a mut [u8],
    pub frames: &'a mut [Frame<'p>],
    pub frame: usize,
    pub threads: Threads,
    /// The step that they are at.
    pub op: Option<&'p Op>,
}

/// An extent, and what is to be told of an access to it.
struct ResolvedAccess<'a, O> {
    extent: Extent<'a>,
    observer: &'a mut O,
    progress: &'a mut Progress,
    order: &'a LaneOrder,
}

impl<O: Observer> ResolvedAccess<'_, O> {
    #[inline(never)]
    fn tell(&mut self, site: Site, threads: Threads, accessed: &Accessed<'_>) {
        self.progress.effort += ACCESS_EFFORT * u64::from(threads.lanes.0.count_ones());
        if accessed.object.home.is_between_threads() {
            if accessed.direction != Direction::Read && accessed.unchanged != threads.lanes {
                self.progress.memory_changes();
            } else if accessed.access.order != Order::Weak {
                self.progress.polls(threads, accessed.addresses[threads.first_lane()]);
            }
        }
        self.observer.see(&site, &threads, Event::Access(accessed));
    }
}

impl<O: Observer> MemoryAccessor<'_, '_, O> {
    /// Calls `action` for the lanes that reach each object, with that object's bytes. It returns the
    /// lanes that have changed memory. Returns the lanes that have missed.
    #[inline]
    pub fn visit(
        &mut self,
        site: Site,
        access: &Access,
        direction: Direction,
        addresses: &[u64; LANES],
        mut action: impl FnMut(&Hits<'_>, &mut [u8]) -> Lanes,
    ) -> Lanes {
        let (size, threads, op) = (access.bytes(), self.threads, self.op);
        let (mut remaining, mut missed) = (threads.lanes, Lanes(0));
        while let Some(first) = remaining.first() {
            let mut reached = Lanes(0);
            if let Some(mut found) = self.find(Region::of(addresses[first]), access.space)
                && (found.extent.is_writable || direction == Direction::Read)
                && size <= found.extent.object.len
            {
                let object = found.extent.object;
                let (lanes, mut pattern) = classify(addresses, remaining, &object, size);
                let is_whole_load =
                    direction == Direction::Read && access.count == 1 && lanes == threads.lanes;
                if pattern == Pattern::Broadcast && !is_whole_load {
                    pattern = Pattern::Scattered;
                }
                let order =
                    if direction == Direction::Read { &LaneOrder::FORWARD } else { found.order };
                if !lanes.is_empty() {
                    let stride = if object.home.is_per_lane() { object.len } else { 0 };
                    let hits =
                        Hits { lanes, pattern, order, addresses, start: object.start, stride };
                    let unchanged = lanes.without(action(&hits, found.extent.bytes));
                    let accessed = Accessed {
                        op,
                        access,
                        direction,
                        object,
                        addresses,
                        pattern,
                        unchanged,
                        order,
                    };
                    found.tell(site, Threads { lanes, ..threads }, &accessed);
                }
                reached = lanes;
            }
            if !reached.contains(first) {
                self.report(site, access, direction, first, addresses[first]);
                missed |= Lanes::one(first);
            }
            remaining = remaining.without(reached).without(missed);
        }
        missed
    }

    #[cold]
    fn report(
        &mut self,
        site: Site,
        access: &Access,
        direction: Direction,
        lane: usize,
        address: u64,
    ) {
        self.machine.bad_accesses += 1;
        let (thread, region) = (self.threads.lane(lane), Region::of(address));
        let missed = |miss| Event::Missed { access, direction, address, miss };
        let Some(ResolvedAccess { extent, observer, .. }) = self.find(region, access.space) else {
            let Machine { memory, observer, .. } = &mut *self.machine;
            let freed =
                if let Region::Global(window) = region { memory.freed(window) } else { None };
            let miss = freed.map_or(Miss::Nothing, Miss::Freed);
            return observer.see(
                &site,
                &thread,
                Event::Missed { access, direction, address, miss },
            );
        };
        let offset = usize::try_from(address.wrapping_sub(extent.object.start) as i64);
        let miss = match offset {
            Ok(offset) if offset + access.bytes() <= extent.object.len => {
                let is_allowed = extent.is_writable || direction == Direction::Read;
                if is_allowed { Miss::Misaligned } else { Miss::ReadOnly }
            }
            _ => Miss::Outside,
        };
        observer.see(&site, &thread, missed(miss(extent.object)));
    }

    /// What lies in `region`, if an instruction for `space` can reach that.
    #[inline]
    fn find(&mut self, region: Region, space: Space) -> Option<ResolvedAccess<'_, O>> {
        let is_reachable = match space {
            Space::Global | Space::Const => matches!(region, Region::Global(_)),
            Space::Param => matches!(region, Region::KernelParameters | Region::CallParameters(_)),
            _ => true,
        };
        let Machine { grid, memory, parameters, observer, progress, scheduler, .. } = self.machine;
        let whole =
            |home: Home, name, offset, bytes| Extent::whole(region, home, name, offset, bytes);
        let extent = match region {
            _ if !is_reachable => return None,
            Region::Global(window) => memory.extent(window)?,
            Region::KernelParameters => {
                whole(Home::KernelParameters, "the kernel's parameters", 0, &mut parameters[..])
            }
            Region::Shared(slot) => {
                let (name, range) = grid.shared.get(slot)?;
                whole(Home::Shared, name, range.start, &mut self.shared[range.clone()])
            }
            Region::Private(depth) => {
                let frame = frame_at(self.frames, self.frame, depth)?;
                whole(Home::Private(frame.id.storage), "private memory", 0, &mut frame.private)
            }
            Region::CallParameters(depth) => {
                let Frame { id, parameters, .. } = frame_at(self.frames, self.frame, depth)?;
                whole(Home::Parameters(id.storage), "a call's parameters", 0, parameters)
            }
        };
        Some(ResolvedAccess { extent, observer, progress, order: &scheduler.lanes })
    }
}

/// Of the frame with `index` and its callers, the one at `depth`.
fn frame_at<'a, 'p>(
    frames: &'a mut [Frame<'p>],
    mut index: usize,
    depth: u32,
) -> Option<&'a mut Frame<'p>> {
    while frames[index].depth != depth {
        (index, ..) = frames[index].caller?;
    }
    Some(&mut frames[index])
}
