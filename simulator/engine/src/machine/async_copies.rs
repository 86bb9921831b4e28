//! Asynchronous copies from global to shared memory, whose bytes move only when they are waited for.
//!
//! A copy that is left to an `mbarrier` moves when its thread arrives there, because that arrival is what
//! orders it for the threads that wait. It still counts as in flight until a wait has succeeded.

use std::array::from_fn;
use std::mem;

use coincide_ptx::program::{Access, Compound, CopyStep, Op, Site, mbarrier};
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
    /// The phases that it has been left to. Its bytes have moved if there is any.
    phases: Vec<Phase>,
}

/// The address of an `mbarrier`, and the parity of one of its phases.
type Phase = (u64, bool);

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
                let [barriers, words] =
                    from_fn(|input| self.registers.values(compound.inputs[input]));
                let current = |lane: usize| (barriers[lane], mbarrier::is_odd(words[lane]));
                for ((barrier, is_odd), lanes) in lanes.by_key(current) {
                    match step {
                        CopyStep::Attach => self.attach(compound, (barrier, is_odd), lanes)?,
                        _ => self.collect((barrier, !is_odd)),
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
        let [to, from, read] = from_fn(|input| self.registers.values(compound.inputs[input]));
        // A source must be aligned even if only a part of it is read. Reading it whole reports that.
        let is_askew = |lane: usize| read[lane] > 0 && from[lane] % bytes as u64 != 0;
        let read = from_fn(|lane| if is_askew(lane) { bytes as u8 } else { read[lane] as u8 });
        let (copy, mut threads) = (AsyncCopy { to, from, bytes, read }, self.accessor.threads);
        // The copy may happen at any time from now on, so whatever used its bytes must come before now.
        let access = |space, bits, count| staged_access(compound, space, bits, count);
        let whole = threads.lanes.such_that(|lane| usize::from(read[lane]) == bytes);
        let mut missed =
            self.claim(site, &access(Space::Global, 32, bytes / 4), (&from, whole), Claim::<false>);
        for skip in (0..bytes).take_while(|_| whole != threads.lanes) {
            let lanes = threads.lanes.without(whole).such_that(|lane| skip < read[lane].into());
            let addresses = from.map(|address| address.wrapping_add(skip as u64));
            missed |=
                self.claim(site, &access(Space::Global, 8, 1), (&addresses, lanes), Claim::<false>);
        }
        missed |= self.claim(
            site,
            &access(Space::Shared, 32, bytes / 4),
            (&to, threads.lanes),
            Claim::<true>,
        );
        // A bad copy is made at once, so that it is reported even if nothing ever waits for it.
        self.move_bytes(compound, (&copy, site), missed)?;
        threads.lanes = threads.lanes.without(missed);
        if threads.lanes.is_empty() {
            return Ok(());
        }
        self.emit(site, threads.lanes, Event::CopyStarted(&copy));
        let own = self.own_copies();
        own.copies.push(InFlight {
            copy,
            site: *site,
            threads,
            batch: own.batches,
            phases: Vec::new(),
        });
        if own.copies.len() > MAX_COPIES_IN_FLIGHT {
            self.end_copies(
                compound,
                |index, _| if index == 0 { threads.lanes } else { Lanes(0) },
            )?;
        }
        Ok(())
    }

    /// Returns the lanes that miss.
    fn claim(
        &mut self,
        site: &Site,
        access: &Access,
        (addresses, mut lanes): (&[u64; LANES], Lanes),
        mut claim: impl Transfer,
    ) -> Lanes {
        let visit =
            Visit { site, op: None, access, addresses, size: access.bytes(), is_run: false };
        let mut missed = Lanes(0);
        while let Some(first) = lanes.first() {
            match self.accessor.visit(visit, lanes, &mut claim) {
                Some(hits) => lanes = lanes.without(hits),
                None => {
                    lanes = lanes.without(Lanes::one(first));
                    missed |= Lanes::one(first);
                }
            }
        }
        missed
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
                if it.phases.is_empty() {
                    self.move_bytes(compound, (&it.copy, &it.site), lanes)?;
                }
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
        phase: Phase,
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
            if it.phases.is_empty() {
                self.emit(&it.site, own, Event::CopyEnded(&it.copy));
                self.move_bytes(compound, (&it.copy, &it.site), own)?;
                self.emit(&it.site, own, Event::CopyStarted(&it.copy));
            }
            it.phases.extend((!it.phases.contains(&phase)).then_some(phase));
            it.threads.lanes = own;
            self.own_copies().copies.push(it);
        }
        Ok(())
    }

    fn collect(&mut self, phase: Phase) {
        let machine = &mut *self.accessor.machine;
        for warp in machine.copies.of_group(self.accessor.threads) {
            for it in warp.copies.extract_if(.., |it| it.phases.contains(&phase)) {
                machine.observer.see(&it.site, &it.threads, Event::CopyEnded(&it.copy));
            }
        }
    }

    fn move_bytes(
        &mut self,
        compound: &Compound,
        (copy, site): (&AsyncCopy, &Site),
        lanes: Lanes,
    ) -> Result<(), Box<LaunchFailure>> {
        let (words, _) = compound.staging();
        for (read, lanes) in lanes.by_key(|lane| usize::from(copy.read[lane])) {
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
