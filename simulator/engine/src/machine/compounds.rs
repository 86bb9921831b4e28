//! Runs the steps that have many registers, and lets them move memory as loads and stores would.

use coincide_ptx::program::{Access, Compound, CompoundKind, Op, Site};
use coincide_ptx::types::{Space, Type};

use super::memory_steps::Pending;
use super::steps::BlockRunner;
use super::storage::Storage;
use super::{Event, LaunchFailure, Observer, Threads};
use crate::arithmetic::multiply;
use crate::lanes::{LANES, Lanes};

/// What a product of matrices costs, where a simple instruction costs 1.
const PRODUCT_EFFORT: u64 = 64;

/// The access with which `compound` moves so many elements of so many `bits`.
pub fn staged_access(compound: &Compound, space: Space, bits: u32, count: usize) -> Access {
    let access = Access::plain(space, compound.staging().1, Type { bits, ..Type::U32 });
    Access { number: compound.access_number, count, ..access }
}

impl<S: Storage, O: Observer> BlockRunner<'_, '_, S, O> {
    #[inline(never)]
    pub fn compound(&mut self, site: &Site, compound: &Compound) -> Result<(), Box<LaunchFailure>> {
        match compound.kind {
            CompoundKind::WholeWarp | CompoundKind::GroupCopy(_) | CompoundKind::Remark(_) => {}
            CompoundKind::Product(ref product) => {
                self.accessor.machine.progress.effort += PRODUCT_EFFORT;
                multiply(
                    product,
                    (&compound.inputs, &compound.outputs),
                    self.registers,
                    self.accessor.threads.lanes,
                );
            }
            CompoundKind::Copy(step) => self.copy_step(site, compound, step)?,
            CompoundKind::Fetch(fetch) => self.fetch(site, compound, fetch)?,
            CompoundKind::LocateTexel { geometry, bytes, boundary } => {
                self.locate_texel(site, compound, (geometry, bytes, boundary));
            }
        }
        Ok(())
    }

    /// Tells the observer of an `event` in some of the running threads.
    pub fn emit(&mut self, site: &Site, lanes: Lanes, event: Event<'_>) {
        self.accessor.machine.observer.see(
            site,
            &Threads { lanes, ..self.accessor.threads },
            event,
        );
    }

    /// Runs a load or a store that is no step of the program, in some `lanes` at their `addresses`.
    #[inline(never)]
    pub fn run_staged(
        &mut self,
        site: &Site,
        op: &Op,
        lanes: Lanes,
        addresses: &[u64; LANES],
    ) -> Result<(), Box<LaunchFailure>> {
        let (threads, access) =
            (Threads { lanes, ..self.accessor.threads }, op.access().expect("it moves memory"));
        if lanes.is_empty() {
            return Ok(());
        }
        self.registers.write(access.base, addresses, lanes);
        self.accessor.machine.observer.see(site, &threads, Event::Step(op, self.registers));
        let pending = Pending::new(site, op, access, &threads);
        match op {
            Op::Store(_, values) => self.store_all(pending, values),
            _ => self.load_all(pending, op.writes()),
        }
    }
}
