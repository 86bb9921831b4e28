//! The functions that a driver would supply: `printf`, `malloc`, `free` and the failure of an `assert`.

use super::pattern::Hits;
use super::printf::{self, Reader};
use super::steps::{BlockRunner, read, write};
use super::{Direction, Event, LaunchFailure, Observer};
use crate::limits::MAX_PRINTED_BYTES;
use crate::program::{Access, Builtin, Call, Order, Scope, Site};
use crate::ptx::types::{Space, Type};
use crate::registers::{LANES, Lanes, Reg};

/// Reads memory as one thread would, so that a bad address is reported at its call.
struct Thread<'b, 'a, 'p, O>(&'b mut BlockRunner<'a, 'p, O>, Site);

impl<O: Observer> Reader for Thread<'_, '_, '_, O> {
    fn read(&mut self, address: u64, bytes: usize) -> Option<u64> {
        let access = Access {
            space: Space::Generic,
            base: Reg::default(),
            offset: 0,
            element: Type { bits: 8 * bytes as u32, ..Type::U32 },
            count: 1,
            idle_elements: 0,
            order: Order::Weak,
            scope: Scope::Device,
        };
        let (Self(place, site), mut value) = (self, None);
        let keep = |hits: &Hits<'_>, memory: &mut [u8]| {
            value = hits.lanes.first().map(|lane| read(&memory[hits.offset(lane)..][..bytes]));
            Lanes(0)
        };
        place.accessor.visit(*site, &access, Direction::Read, &[address; LANES], keep);
        value
    }
}

impl<O: Observer> BlockRunner<'_, '_, O> {
    /// Makes a call for the one thread of this place. The loader has checked its signature.
    pub fn call(
        &mut self,
        site: Site,
        builtin: Builtin,
        call: &Call,
        lane: usize,
    ) -> Result<(), Box<LaunchFailure>> {
        let frame = &mut self.accessor.frames[self.accessor.frame];
        let arguments: Vec<u64> =
            call.arguments.iter().map(|range| read(frame.parameter(lane, range))).collect();
        let threads = self.accessor.threads;
        let result = match (builtin, &arguments[..]) {
            (Builtin::Allocate, &[len]) => {
                self.accessor.machine.memory.allocate_on_heap(len as usize).unwrap_or(0)
            }
            (Builtin::Free, &[address]) => {
                let machine = &mut *self.accessor.machine;
                if address != 0 {
                    let freed = machine.memory.free_on_heap(address);
                    machine.observer.see(&site, &threads, Event::Freed(freed));
                }
                return Ok(());
            }
            (Builtin::CudaPrintf | Builtin::OpenClPrintf { .. }, &[format, values]) => {
                let is_single = builtin == Builtin::OpenClPrintf { single_precision: true };
                let float_bits = if is_single { 32 } else { 64 };
                let (text, used) =
                    printf::format(&mut Thread(self, site), format, values, float_bits);
                let printed = &mut self.accessor.machine.printed;
                printed.extend(text.iter().take(MAX_PRINTED_BYTES - printed.len()));
                if builtin == Builtin::CudaPrintf { used } else { 0 }
            }
            _ => {
                let condition = Thread(self, site).text(arguments[0], MAX_PRINTED_BYTES);
                let problem =
                    format!("the assertion `{}` failed", String::from_utf8_lossy(&condition));
                return Err(LaunchFailure::trapped(site, threads, problem));
            }
        };
        write(self.accessor.frames[self.accessor.frame].parameter(lane, &call.results[0]), result);
        self.accessor.machine.observer.see(&site, &threads, Event::Supplied(&call.results[0]));
        Ok(())
    }
}
