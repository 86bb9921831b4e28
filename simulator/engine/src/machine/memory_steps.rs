//! Runs a load, a store or an atomic, one object at a time.

use std::slice;

use coincide_ptx::address;
use coincide_ptx::program::{Access, Atomic, Op, Reg, Site};

use super::access::Visit;
use super::steps::BlockRunner;
use super::storage::Storage;
use super::transfers::{Load, Store, Update};
use super::{Direction, LaunchFailure, Observer, Threads};
use crate::lanes::{LANES, Lanes, row_of};
use crate::limits::MAX_BAD_ACCESSES;
use crate::registers::JUNK_WORD;
use crate::vector::vectorised;

/// Evaluates `$body` with vector instructions, and with the constant `$name` as the size of an element
/// of `$access`. The commonest accesses get code of their own, which knows that there is one `$register`.
macro_rules! specialised {
    ($access:expr, $name:ident, $registers:ident => $body:expr) => {
        match ($access.element.bits, &$registers[..]) {
            (32, [only]) => specialised!(@ 4, $name, { let $registers = slice::from_ref(only); $body }),
            (64, [only]) => specialised!(@ 8, $name, { let $registers = slice::from_ref(only); $body }),
            _ => specialised!($access, $name => $body),
        }
    };
    ($access:expr, $name:ident => $body:expr) => {
        match $access.element.bits {
            32 => specialised!(@ 4, $name, $body),
            64 => specialised!(@ 8, $name, $body),
            16 => specialised!(@ 2, $name, $body),
            _ => specialised!(@ 1, $name, $body),
        }
    };
    (@ $size:literal, $name:ident, $body:expr) => {{
        const $name: usize = $size;
        vectorised(#[inline(always)] || $body)
    }};
}

/// Likewise for a `$body` that tries the shortcut for a [run](BlockRunner::start_of_run), and says if it could.
macro_rules! by_size {
    ($step:expr, $name:ident => $body:expr) => {
        $step.lanes == Lanes::ALL
            && match $step.access.element.bits {
                32 => specialised!(@ 4, $name, $body),
                64 => specialised!(@ 8, $name, $body),
                _ => false,
            }
    };
}

/// Addresses whose vectors do not straddle the host's cache lines.
#[repr(align(32))]
struct Aligned([u64; LANES]);

/// Gives the generic address that `access` makes of the value of its base register.
#[inline(always)]
fn generic_address(access: &Access) -> impl Fn(u64) -> u64 {
    // The space's first address, and the bits that an address keeps in it.
    let (first, kept) =
        (address::generic(access.space, 0), address::within(access.space, u64::MAX));
    move |base| first | base.wrapping_add_signed(access.offset) & kept
}

#[inline(always)]
fn run_from<const SIZE: usize>(start: u64) -> Aligned {
    Aligned(row_of(
        #[inline(always)]
        |lane| start.wrapping_add((lane * SIZE) as u64),
    ))
}

/// A step, and those of its lanes that are still to do.
#[derive(Clone, Copy)]
pub(super) struct Pending<'a> {
    site: &'a Site,
    op: &'a Op,
    access: &'a Access,
    lanes: Lanes,
}

impl<'a> Pending<'a> {
    #[inline(always)]
    pub fn new(site: &'a Site, op: &'a Op, access: &'a Access, threads: &Threads) -> Self {
        Self { site, op, access, lanes: threads.lanes }
    }

    #[inline(always)]
    fn visit(self, addresses: &'a [u64; LANES], size: usize) -> Visit<'a> {
        Visit {
            site: self.site,
            op: Some(self.op),
            access: self.access,
            addresses,
            size,
            is_run: false,
        }
    }
}

impl<S: Storage, O: Observer> BlockRunner<'_, '_, S, O> {
    #[inline(always)]
    pub fn load_all(
        &mut self,
        step: Pending<'_>,
        targets: &[Reg],
    ) -> Result<(), Box<LaunchFailure>> {
        if let [target] = targets
            && by_size!(step, SIZE => self.load_run::<SIZE>(&step, target))
        {
            return Ok(());
        }
        self.by_object(step, #[inline(always)] |this, step| {
            specialised!(step.access, SIZE, targets => this.load::<SIZE>(step, targets))
        })
    }

    #[inline(always)]
    pub fn store_all(
        &mut self,
        step: Pending<'_>,
        values: &[Reg],
    ) -> Result<(), Box<LaunchFailure>> {
        if let [value] = values
            && by_size!(step, SIZE => self.store_run::<SIZE>(&step, value))
        {
            return Ok(());
        }
        self.by_object(step, #[inline(always)] |this, step| {
            specialised!(step.access, SIZE, values => this.store::<SIZE>(step, values))
        })
    }

    /// Returns whether memory has changed.
    #[inline(always)]
    pub fn update_all(
        &mut self,
        step: Pending<'_>,
        atomic: &Atomic,
    ) -> Result<bool, Box<LaunchFailure>> {
        let mut has_changed = false;
        self.by_object(step, #[inline(always)] |this, step| {
            specialised!(step.access, SIZE => this.update::<SIZE>(step, atomic, &mut has_changed))
        })?;
        Ok(has_changed)
    }

    /// Calls `visit` until each lane is done or has missed.
    #[inline(always)]
    fn by_object(
        &mut self,
        mut step: Pending<'_>,
        mut visit: impl FnMut(&mut Self, &Pending<'_>) -> Option<Lanes>,
    ) -> Result<(), Box<LaunchFailure>> {
        loop {
            let done = match visit(self, &step) {
                Some(done) => done,
                None => self.miss(&step)?,
            };
            if done == step.lanes {
                return Ok(());
            }
            step.lanes = step.lanes.without(done);
        }
    }

    /// A step writes only the registers of lanes that are done, so the others keep their addresses.
    #[inline(always)]
    fn addresses(&self, access: &Access) -> Aligned {
        let generic = generic_address(access);
        if access.base.is_wide {
            let bases = self.registers.row::<u64>(access.base);
            Aligned(row_of(|lane| generic(bases[lane])))
        } else {
            let bases = self.registers.row::<u32>(access.base);
            Aligned(row_of(|lane| generic(bases[lane].into())))
        }
    }

    /// The first address of a whole warp, if each lane's bytes follow those of the lane before it.
    /// That is the commonest access by far, and most of its work folds away once this is known.
    #[inline(always)]
    fn start_of_run<const SIZE: usize>(&self, access: &Access) -> Option<u64> {
        let generic = generic_address(access);
        let (base, last) =
            (self.registers.get(access.base, 0), self.registers.get(access.base, LANES - 1));
        if generic(last).wrapping_sub(generic(base)) != ((LANES - 1) * SIZE) as u64 {
            return None;
        }
        let mut strays = 0;
        if access.base.is_wide {
            for (lane, own) in self.registers.row::<u64>(access.base).iter().enumerate() {
                strays |= own.wrapping_sub((lane * SIZE) as u64) ^ base;
            }
        } else {
            let mut narrow = 0;
            for (lane, own) in self.registers.row::<u32>(access.base).iter().enumerate() {
                narrow |= own.wrapping_sub((lane * SIZE) as u32) ^ base as u32;
            }
            strays = narrow.into();
        }
        (strays == 0).then_some(generic(base))
    }

    #[inline(always)]
    fn load_run<const SIZE: usize>(&mut self, step: &Pending<'_>, target: &Reg) -> bool {
        let Some(start) = self.start_of_run::<SIZE>(step.access) else { return false };
        let addresses = &run_from::<SIZE>(start).0;
        let (targets, element) = (slice::from_ref(target), step.access.element);
        let mut load = Load::<SIZE> { registers: self.registers, targets, element };
        let visit = Visit { is_run: true, ..step.visit(addresses, SIZE) };
        self.accessor.visit(visit, Lanes::ALL, &mut load).is_some()
    }

    #[inline(always)]
    fn store_run<const SIZE: usize>(&mut self, step: &Pending<'_>, value: &Reg) -> bool {
        let Some(start) = self.start_of_run::<SIZE>(step.access) else { return false };
        let addresses = &run_from::<SIZE>(start).0;
        let mut store = Store::<SIZE> { registers: self.registers, values: slice::from_ref(value) };
        let visit = Visit { is_run: true, ..step.visit(addresses, SIZE) };
        self.accessor.visit(visit, Lanes::ALL, &mut store).is_some()
    }

    #[inline(always)]
    fn load<const SIZE: usize>(&mut self, step: &Pending<'_>, targets: &[Reg]) -> Option<Lanes> {
        let addresses = &self.addresses(step.access).0;
        let mut load =
            Load::<SIZE> { registers: self.registers, targets, element: step.access.element };
        self.accessor.visit(step.visit(addresses, SIZE * targets.len()), step.lanes, &mut load)
    }

    #[inline(always)]
    fn store<const SIZE: usize>(&mut self, step: &Pending<'_>, values: &[Reg]) -> Option<Lanes> {
        let addresses = &self.addresses(step.access).0;
        let mut store = Store::<SIZE> { registers: self.registers, values };
        self.accessor.visit(step.visit(addresses, SIZE * values.len()), step.lanes, &mut store)
    }

    #[inline(always)]
    fn update<const SIZE: usize>(
        &mut self,
        step: &Pending<'_>,
        atomic: &Atomic,
        has_changed: &mut bool,
    ) -> Option<Lanes> {
        let (addresses, element) = (&self.addresses(step.access).0, step.access.element);
        let mut update =
            Update::<SIZE> { registers: self.registers, atomic, element, addresses, has_changed };
        self.accessor.visit(step.visit(addresses, SIZE), step.lanes, &mut update)
    }

    /// Reports the first lane, and returns it. It gets junk, since what a register held before is arbitrary.
    #[cold]
    fn miss(
        &mut self,
        &Pending { site, op, access, lanes }: &Pending<'_>,
    ) -> Result<Lanes, Box<LaunchFailure>> {
        let direction = match op {
            Op::Load(..) => Direction::Read,
            Op::Store(..) => Direction::Write,
            _ => Direction::Update,
        };
        let lane = lanes.ends()[0];
        self.accessor.report(site, access, self.addresses(access).0[lane], direction, lane);
        op.writes().iter().for_each(|&target| self.registers.set(target, lane, JUNK_WORD));
        if self.accessor.machine.bad_accesses > MAX_BAD_ACCESSES {
            let problem = format!("the launch made over {MAX_BAD_ACCESSES} bad accesses");
            return Err(LaunchFailure::new(*site, self.accessor.threads, problem));
        }
        Ok(Lanes::one(lane))
    }
}
