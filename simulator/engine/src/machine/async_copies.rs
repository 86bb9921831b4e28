//! Asynchronous copies from global to shared memory, whose bytes move only when they are waited for.
//!
//! A copy that is left to an `mbarrier` moves when its thread arrives there, because that arrival is what
//! orders it for the threads that wait. It still counts as in flight until a wait has succeeded.

use std::mem;

use coincide_ptx::program::{Access, Compound, CopyStep, Op, Site};
use coincide_ptx::types::Space;

use super::access::{Extent, Transfer, Visit};
use super::compounds::staged_access;
use super::pattern::Hits;
use super::steps::BlockRunner;
use super::storage::Storage;
use super::{Direction, Event, LaunchFailure, Observer, Threads};
use crate::lanes::{LANES, Lanes};
use crate::limits::MAX_COPIES_IN_FLIGHT;

/// One `cp.async` of a warp.
#[derive(Clone)]
pub struct AsyncCopy {
    /// Each lane's destination, as a generic address.
    pub to: [u64; LANES],
    /// Each lane's source.
    pub from: [u64; LANES],
    /// The bytes that each lane writes.
    pub bytes: usize,
    /// The bytes that each lane reads. The rest are zeros.
    pub read: [u8; LANES],
}

#[derive(Clone)]
struct InFlight {
    copy: AsyncCopy,
    site: Site,
    threads: Threads,
    /// How many batches each lane had committed when it started.
    batch: [u32; LANES],
    /// The addresses of the barriers that it has been left to. Its bytes have moved if there is any.
    barriers: Vec<u64>,
}

#[derive(Default)]
struct OfWarp {
    /// From the oldest on.
    copies: Vec<InFlight>,
    batches: [u32; LANES],
}

/// By group slot and warp.
#[derive(Default)]
pub struct CopiesInFlight(Vec<Vec<OfWarp>>);

impl CopiesInFlight {
    /// For when another group starts in the slot.
    #[inline]
    pub fn forget(&mut self, group_slot: usize) {
        self.0.get_mut(group_slot).into_iter().for_each(Vec::clear);
    }

    fn of_group(&mut self, Threads { group_slot, warp, .. }: Threads) -> &mut [OfWarp] {
        self.0.resize_with(self.0.len().max(group_slot + 1), Vec::new);
        let warps = &mut self.0[group_slot];
        warps.resize_with(warps.len().max(warp + 1), OfWarp::default);
        warps
    }
}

/// An access that the checks see, and that moves nothing.
struct Claim<const WRITES: bool>;

impl<const WRITES: bool> Transfer for Claim<WRITES> {
    const DIRECTION: Direction = if WRITES { Direction::Write } else { Direction::Read };

    fn write(&mut self, hits: &Hits<'_>, _: Extent<'_, &mut [u8]>) -> Lanes {
        hits.lanes
    }
}

impl<S: Storage, O: Observer> BlockRunner<'_, '_, S, O> {
    fn own_copies(&mut self) -> &mut OfWarp {
        let threads = self.accessor.threads;
        &mut self.accessor.machine.copies.of_group(threads)[threads.warp]
    }

    pub fn copy_step(
        &mut self,
        site: &Site,
        compound: &Compound,
        step: CopyStep,
    ) -> Result<(), Box<LaunchFailure>> {
        let lanes = self.accessor.threads.lanes;
        match step {
            CopyStep::Start(bytes) => self.start_copy(site, compound, bytes)?,
            CopyStep::Commit => {
                let batches = &mut self.own_copies().batches;
                lanes.iter().for_each(|lane| batches[lane] = batches[lane].wrapping_add(1));
            }
            CopyStep::Wait(left) => {
                let batches = self.own_copies().batches;
                self.end_copies(compound, |_, it| {
                    lanes.such_that(|lane| batches[lane].wrapping_sub(it.batch[lane]) > left)
                })?;
            }
            CopyStep::Attach | CopyStep::Collect => {
                let barriers = self.registers.values(compound.inputs[0]);
                for (barrier, lanes) in lanes.by_key(|lane| barriers[lane]) {
                    match step {
                        CopyStep::Attach => self.attach(compound, barrier, lanes)?,
                        _ => self.collect(barrier),
                    }
                }
            }
        }
        Ok(())
    }

    fn start_copy(
        &mut self,
        site: &Site,
        compound: &Compound,
        bytes: usize,
    ) -> Result<(), Box<LaunchFailure>> {
        let [to, from, read] =
            std::array::from_fn(|input| self.registers.values(compound.inputs[input]));
        let (copy, threads) = (
            AsyncCopy { to, from, bytes, read: read.map(|read| read as u8) },
            self.accessor.threads,
        );
        // The copy may happen at any time from now on, so whatever used its bytes must come before now.
        let whole = threads.lanes.such_that(|lane| read[lane] == bytes as u64);
        self.claim(
            site,
            &staged_access(compound, Space::Global, 32, bytes / 4),
            (&from, whole),
            Claim::<false>,
        );
        self.claim(
            site,
            &staged_access(compound, Space::Shared, 32, bytes / 4),
            (&to, threads.lanes),
            Claim::<true>,
        );
        self.emit(site, threads.lanes, Event::CopyStarted(&copy));
        let own = self.own_copies();
        own.copies.push(InFlight {
            copy,
            site: *site,
            threads,
            batch: own.batches,
            barriers: Vec::new(),
        });
        if own.copies.len() > MAX_COPIES_IN_FLIGHT {
            self.end_copies(
                compound,
                |index, _| if index == 0 { threads.lanes } else { Lanes(0) },
            )?;
        }
        Ok(())
    }

    /// A lane that misses is reported when its bytes move.
    fn claim(
        &mut self,
        site: &Site,
        access: &Access,
        (addresses, mut lanes): (&[u64; LANES], Lanes),
        mut claim: impl Transfer,
    ) {
        let visit =
            Visit { site, op: None, access, addresses, size: access.bytes(), is_run: false };
        while let Some(first) = lanes.first() {
            lanes = lanes.without(
                self.accessor.visit(visit, lanes, &mut claim).unwrap_or(Lanes::one(first)),
            );
        }
    }

    /// Ends each copy of the warp in the lanes that `are_due` gives for its index.
    fn end_copies(
        &mut self,
        compound: &Compound,
        are_due: impl Fn(usize, &InFlight) -> Lanes,
    ) -> Result<(), Box<LaunchFailure>> {
        let mut copies = mem::take(&mut self.own_copies().copies);
        for (index, it) in copies.iter_mut().enumerate() {
            let lanes = are_due(index, it) & it.threads.lanes;
            if !lanes.is_empty() {
                self.emit(&it.site, lanes, Event::CopyEnded(&it.copy));
                self.move_bytes(compound, it, lanes)?;
                it.threads.lanes = it.threads.lanes.without(lanes);
            }
        }
        copies.retain(|it| !it.threads.lanes.is_empty());
        self.own_copies().copies = copies;
        Ok(())
    }

    fn attach(
        &mut self,
        compound: &Compound,
        barrier: u64,
        lanes: Lanes,
    ) -> Result<(), Box<LaunchFailure>> {
        for mut it in mem::take(&mut self.own_copies().copies) {
            let (own, others) = (it.threads.lanes & lanes, it.threads.lanes.without(lanes));
            if !others.is_empty() {
                self.own_copies().copies.push(InFlight {
                    threads: Threads { lanes: others, ..it.threads },
                    ..it.clone()
                });
            }
            if own.is_empty() {
                continue;
            }
            if it.barriers.is_empty() {
                self.emit(&it.site, own, Event::CopyEnded(&it.copy));
                self.move_bytes(compound, &it, own)?;
                self.emit(&it.site, own, Event::CopyStarted(&it.copy));
            }
            it.barriers.extend((!it.barriers.contains(&barrier)).then_some(barrier));
            it.threads.lanes = own;
            self.own_copies().copies.push(it);
        }
        Ok(())
    }

    fn collect(&mut self, barrier: u64) {
        let machine = &mut *self.accessor.machine;
        for warp in machine.copies.of_group(self.accessor.threads) {
            for it in warp.copies.extract_if(.., |it| it.barriers.contains(&barrier)) {
                machine.observer.see(&it.site, &it.threads, Event::CopyEnded(&it.copy));
            }
        }
    }

    /// Moves the bytes of some `lanes`, unless they have moved.
    fn move_bytes(
        &mut self,
        compound: &Compound,
        InFlight { copy, site, barriers, .. }: &InFlight,
        lanes: Lanes,
    ) -> Result<(), Box<LaunchFailure>> {
        let (words, _) = compound.staging();
        for (read, lanes) in
            lanes.by_key(|lane| usize::from(copy.read[lane])).filter(|_| barriers.is_empty())
        {
            let step = if read % copy.bytes == 0 { copy.bytes } else { 1 };
            let (bits, held) = (8 * step.min(4) as u32, &words[..step.div_ceil(4)]);
            for skip in (0..copy.bytes).step_by(step) {
                let access = |space| Access {
                    offset: skip as i64,
                    ..staged_access(compound, space, bits, held.len())
                };
                let load = Op::Load(access(Space::Global), held.into());
                if skip < read {
                    self.run_staged(site, &load, lanes, &copy.from)?;
                } else {
                    // The step without its access makes the registers count as defined.
                    let threads = &Threads { lanes, ..self.accessor.threads };
                    self.accessor.machine.observer.see(
                        site,
                        threads,
                        Event::Step(&load, self.registers),
                    );
                    held.iter().for_each(|&word| self.registers.fill(word, 0, lanes));
                }
                self.run_staged(
                    site,
                    &Op::Store(access(Space::Shared), held.into()),
                    lanes,
                    &copy.to,
                )?;
            }
        }
        Ok(())
    }
}
