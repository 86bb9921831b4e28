//! Runs a load, a store or an atomic, one object at a time.

use std::slice;

use coincide_ptx::address;
use coincide_ptx::program::{Access, Atomic, Op, Order, Reg, Site};

use super::access::Visit;
use super::steps::{BlockEffects, BlockRunner};
use super::storage::Storage;
use super::transfers::{Load, Store, Update};
use super::{Direction, Observer};
use crate::lanes::{LANES, Lanes, row_of};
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

/// A step, and those of its lanes that are still to do.
#[derive(Clone, Copy)]
struct Pending<'a> {
    site: &'a Site,
    op: &'a Op,
    access: &'a Access,
    lanes: Lanes,
}

impl<'a> Pending<'a> {
    #[inline(always)]
    fn visit(self, addresses: &'a [u64; LANES], size: usize) -> Visit<'a> {
        Visit { site: self.site, op: Some(self.op), access: self.access, addresses, size }
    }
}

impl<S: Storage, O: Observer> BlockRunner<'_, '_, S, O> {
    /// Runs `op`, whose `access` is given too.
    #[inline(always)]
    pub fn access(&mut self, site: &Site, op: &Op, access: &Access, effects: &mut BlockEffects) {
        let (mut step, mut has_changed) =
            (Pending { site, op, access, lanes: self.accessor.threads.lanes }, false);
        loop {
            let done = match op {
                Op::Load(_, targets) => {
                    specialised!(access, SIZE, targets => self.load::<SIZE>(&step, targets))
                }
                Op::Store(_, values) => {
                    specialised!(access, SIZE, values => self.store::<SIZE>(&step, values))
                }
                Op::Atomic(_, atomic) => {
                    specialised!(access, SIZE => self.update::<SIZE>(&step, atomic, &mut has_changed))
                }
                _ => return,
            };
            step.lanes = step.lanes.without(done.unwrap_or_else(|| self.miss(&step)));
            if step.lanes.is_empty() {
                break;
            }
        }
        if access.order != Order::Weak {
            effects.has_atomics = true;
            effects.has_polled |= match op {
                Op::Atomic(_, atomic) => atomic.is_observed && !has_changed,
                _ => matches!(op, Op::Load(..)),
            };
        }
    }

    /// A step writes only the registers of lanes that are done, so the others keep their addresses.
    #[inline(always)]
    fn addresses(&self, access: &Access) -> [u64; LANES] {
        // The space's first address, and the bits that an address keeps in it.
        let (first, kept) =
            (address::generic(access.space, 0), address::within(access.space, u64::MAX));
        let generic = |base: u64| first | base.wrapping_add_signed(access.offset) & kept;
        if access.base.is_wide {
            let bases = self.registers.row::<u64>(access.base);
            row_of(|lane| generic(bases[lane]))
        } else {
            let bases = self.registers.row::<u32>(access.base);
            row_of(|lane| generic(bases[lane].into()))
        }
    }

    #[inline(always)]
    fn load<const SIZE: usize>(&mut self, step: &Pending<'_>, targets: &[Reg]) -> Option<Lanes> {
        let addresses = &self.addresses(step.access);
        let mut load =
            Load::<SIZE> { registers: self.registers, targets, element: step.access.element };
        self.accessor.visit(step.visit(addresses, SIZE * targets.len()), step.lanes, &mut load)
    }

    #[inline(always)]
    fn store<const SIZE: usize>(&mut self, step: &Pending<'_>, values: &[Reg]) -> Option<Lanes> {
        let addresses = &self.addresses(step.access);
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
        let (addresses, element) = (&self.addresses(step.access), step.access.element);
        let mut update =
            Update::<SIZE> { registers: self.registers, atomic, element, addresses, has_changed };
        self.accessor.visit(step.visit(addresses, SIZE), step.lanes, &mut update)
    }

    /// Reports the first lane, and returns it. It gets junk, since what a register held before is arbitrary.
    #[cold]
    fn miss(&mut self, &Pending { site, op, access, lanes }: &Pending<'_>) -> Lanes {
        let direction = match op {
            Op::Load(..) => Direction::Read,
            Op::Store(..) => Direction::Write,
            _ => Direction::Update,
        };
        let lane = lanes.ends()[0];
        self.accessor.report(site, access, self.addresses(access)[lane], direction, lane);
        op.writes().iter().for_each(|&target| self.registers.set(target, lane, JUNK_WORD));
        Lanes::one(lane)
    }
}
