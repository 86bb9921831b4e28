//! Resolves addresses to bytes. An access outside its object is left out and reported.

use coincide_ptx::address::Region;
use coincide_ptx::program::{Access, Op, Order, Site};
use coincide_ptx::types::Space;
use rustc_hash::FxHashMap;

use super::frames::{Frame, lane_stride};
use super::observer::Drafted;
use super::pattern::Hits;
use super::progress::ACCESS_EFFORT;
use super::schedule::LaneOrder;
use super::storage::{Request, Storage};
use super::{Accessed, Direction, Event, Grid, Machine, Miss, Observer, Threads};
use crate::lanes::{LANES, Lanes};
use crate::memory::{Home, Memory, Nearest, Object, unwritten};

/// The objects of global memory that a launch has used.
#[derive(Default)]
pub struct KnownObjects {
    all: Vec<Object>,
    by_start: FxHashMap<u64, usize>,
    /// For each access of the program, the one that it has used last. It rarely uses another.
    latest: Vec<usize>,
}

impl KnownObjects {
    /// Forgets them all, since some may have been freed.
    pub fn reset(&mut self, accesses: usize) {
        self.all.clear();
        self.by_start.clear();
        // The accesses of built-in functions count as the first.
        self.latest.resize(accesses.max(1), 0);
    }

    /// The number of the one that has the byte at `address`.
    #[inline(always)]
    fn find(
        &mut self,
        (grid, memory): (&Grid, &Memory),
        access: &Access,
        address: u64,
    ) -> Option<usize> {
        let latest = self.latest[access.number];
        if self.all.get(latest).is_some_and(|object| object.contains(address)) {
            return Some(latest);
        }
        self.look_up((grid, memory), access, address)
    }

    #[cold]
    fn look_up(
        &mut self,
        (grid, memory): (&Grid, &Memory),
        access: &Access,
        address: u64,
    ) -> Option<usize> {
        let object =
            memory.object_at(address).filter(|object| object.devices & grid.devices != 0)?;
        self.latest[access.number] = *self.by_start.entry(object.start).or_insert_with(|| {
            self.all.push(object.clone());
            self.all.len() - 1
        });
        Some(self.latest[access.number])
    }
}

/// The memory that some threads can reach.
pub(super) struct MemoryAccessor<'a, 'p, S, O> {
    pub machine: &'a mut Machine<'p, S, O>,
    pub shared: &'a mut [u8],
    pub frames: &'a mut [Frame<'p>],
    pub frame: usize,
    pub threads: Threads,
}

/// The bytes of a home, as an instruction finds them.
pub struct Extent<'a, B> {
    pub bytes: B,
    /// Each byte is stored XORed with this.
    pub key: u8,
    /// The distance between the lanes' copies, if each has its own.
    pub stride: usize,
    pub order: &'a LaneOrder,
}

/// What an instruction does with the bytes that its lanes hit.
pub trait Transfer {
    const DIRECTION: Direction;

    fn read(&mut self, _hits: &Hits<'_>, _extent: Extent<'_, &[u8]>) {}

    /// Returns the lanes that have changed memory.
    fn write(&mut self, _hits: &Hits<'_>, _extent: Extent<'_, &mut [u8]>) -> Lanes {
        Lanes(0)
    }
}

/// One access of a warp.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub site: &'a Site,
    /// `None` for a function that the simulator supplies.
    pub op: Option<&'a Op>,
    pub access: &'a Access,
    pub addresses: &'a [u64; LANES],
    /// The bytes that one lane moves.
    pub size: usize,
    /// Whether the whole warp is known to be [contiguous](super::Pattern::Contiguous).
    pub is_run: bool,
}

impl<S: Storage, O: Observer> MemoryAccessor<'_, '_, S, O> {
    /// Carries out `transfer` for those of `lanes` that reach the same object as the first, and returns
    /// them. Returns `None` if the first one misses.
    #[inline(always)]
    pub fn visit<T: Transfer>(
        &mut self,
        Visit { site, op, access, addresses, size, is_run }: Visit<'_>,
        lanes: Lanes,
        transfer: &mut T,
    ) -> Option<Lanes> {
        let Machine { grid, storage, known, room, observer, progress, scheduler, .. } =
            &mut *self.machine;
        let (address, direction) = (addresses[lanes.ends()[0]], T::DIRECTION);
        let (region, of_frame) = (Region::of(address), &mut None);
        let (object, index) = match region {
            _ if !is_reachable(region, access.space) => return None,
            Region::Global => {
                let window = known.find((grid, storage.memory()), access, address)?;
                (&known.all[window], window)
            }
            Region::Shared(slot) => (grid.shared.get(slot)?, 0),
            _ => {
                let (object, frame) = own_object(grid, self.frames, self.frame, region)?;
                (&*of_frame.insert(object), frame)
            }
        };
        if direction != Direction::Read && !object.is_writable {
            return None;
        }
        let hits = match is_run {
            true => Hits::of_run(addresses, object, size)?,
            false => Hits::find(addresses, lanes, object, size)?,
        };
        let redirected = match object.home {
            Home::Device { allocation, .. } => {
                let request =
                    Request { window: index, object, allocation, op, way: direction.way(access) };
                storage.redirect(&request, &hits, room)
            }
            _ => None,
        };
        let stride = if object.home.is_per_lane() { lane_stride(object.len) } else { 0 };
        let (placed, mut unchanged) = (redirected.as_ref().unwrap_or(&hits), hits.lanes);
        let unwritten = match object.home {
            Home::Device { allocation, .. }
                if O::IS_WATCHING && direction != Direction::Write && object.is_host_visible =>
            {
                let bytes = storage.stored(allocation, redirected.is_some()).0;
                unwritten::lanes(bytes, placed.lanes, placed.size, |lane| placed.offset(lane))
            }
            _ => None,
        };
        let order =
            if direction == Direction::Read { &LaneOrder::FORWARD } else { &scheduler.lanes };
        if direction == Direction::Read {
            let (bytes, key) = match object.home {
                Home::Device { allocation, .. } => storage.stored(allocation, redirected.is_some()),
                Home::Shared => (&*self.shared, 0),
                Home::Private(_) => (&self.frames[index].private[..], 0),
                Home::Parameters(_) => (&self.frames[index].parameters[..], 0),
                Home::KernelParameters => (&grid.parameters[..], 0),
            };
            transfer.read(placed, Extent { bytes, key, stride, order });
        } else {
            let (bytes, key) = match object.home {
                Home::Device { allocation, .. } => storage.stored_mut(allocation),
                Home::Private(_) => (&mut self.frames[index].private[..], 0),
                Home::Parameters(_) => (&mut self.frames[index].parameters[..], 0),
                _ => (&mut *self.shared, 0),
            };
            unchanged =
                unchanged.without(transfer.write(placed, Extent { bytes, key, stride, order }));
        }

        let threads = Threads { lanes: hits.lanes, ..self.threads };
        progress.effort += ACCESS_EFFORT * hits.lanes.len() as u64;
        // What an atomic changes without looking depends on the other groups, and ends no loop.
        let is_blind = matches!(op, Some(Op::Atomic(_, atomic)) if !atomic.is_observed);
        if object.home.is_between_threads() && !is_blind {
            if unchanged != hits.lanes {
                progress.changes += 1;
                progress.memory_changes();
            } else if access.order != Order::Weak {
                progress.polls(threads, address);
            }
        }
        let drafted =
            redirected.zip(storage.written()).map(|(hits, written)| Drafted { hits, written });
        let accessed = Accessed {
            op,
            access,
            direction,
            object,
            window: index,
            hits,
            drafted,
            unwritten,
            unchanged,
            order,
        };
        observer.see(site, &threads, Event::Access(&accessed));
        Some(hits.lanes)
    }

    /// Tells the observer why a `lane` has missed with its `address`.
    #[cold]
    pub fn report(
        &mut self,
        site: &Site,
        access: &Access,
        address: u64,
        direction: Direction,
        lane: usize,
    ) {
        let Machine { grid, storage, observer, bad_accesses, .. } = &mut *self.machine;
        // The count is one for the whole launch.
        storage.whole_device();
        *bad_accesses += 1;
        let (region, of_frame) = (Region::of(address), &mut None);
        let nearest = match region {
            _ if !is_reachable(region, access.space) => None,
            Region::Global => storage.memory().nearest(address),
            Region::Shared(slot) => grid.shared.get(slot).map(Nearest::Open),
            _ => own_object(grid, self.frames, self.frame, region)
                .map(|(object, _)| Nearest::Open(of_frame.insert(object))),
        };
        let is_inside = |object: &Object| {
            object.contains(address) && object.contains(address + access.bytes() as u64 - 1)
        };
        let miss = match nearest {
            None => Miss::Nothing,
            Some(Nearest::Closed(object)) => Miss::Freed(object),
            Some(Nearest::Open(object)) if !is_inside(object) => Miss::Outside(object),
            Some(Nearest::Open(object)) if object.devices & grid.devices == 0 => {
                Miss::Unreachable(object)
            }
            Some(Nearest::Open(object)) if object.is_writable || direction == Direction::Read => {
                Miss::Misaligned(object)
            }
            Some(Nearest::Open(object)) => Miss::ReadOnly(object),
        };
        let missed = Event::Missed { access, direction, address, miss };
        observer.see(site, &self.threads.lane(lane), missed);
    }
}

/// Whether an instruction for `space` can reach what lies in `region`.
#[inline(always)]
fn is_reachable(region: Region, space: Space) -> bool {
    match space {
        Space::Global | Space::Const => region == Region::Global,
        Space::Param => matches!(region, Region::KernelParameters | Region::CallParameters(_)),
        _ => true,
    }
}

/// The parameters or the private memory that lie in `region` for the frame with `index`, and the index
/// of the frame that holds them.
#[inline(always)]
fn own_object(
    grid: &Grid,
    frames: &[Frame<'_>],
    mut index: usize,
    region: Region,
) -> Option<(Object, usize)> {
    let (Region::Private(depth) | Region::CallParameters(depth)) = region else {
        let (name, range) = ("the kernel's parameters".into(), 0..grid.parameters.len());
        let object = Object::new(Home::KernelParameters, name, region.start(), range);
        return Some((Object { is_writable: false, ..object }, index));
    };
    while frames[index].depth != depth {
        (index, ..) = frames[index].caller?;
    }
    let (id, function) = (frames[index].id, &grid.program().functions[frames[index].function]);
    let (home, name, bytes) = match region {
        Region::Private(_) => (Home::Private(id.storage), "private memory", function.private_bytes),
        _ => (Home::Parameters(id.storage), "a call's parameters", function.parameter_bytes),
    };
    Some((Object::new(home, name.into(), region.start(), 0..bytes), index))
}
