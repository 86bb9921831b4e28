//! The functions that a driver would supply: `printf`, `malloc`, `free` and the failure of an `assert`.

use coincide_ptx::program::{Access, Builtin, Call, Reg, Site};
use coincide_ptx::types::{Space, Type};

use super::access::{Extent, Transfer, Visit};
use super::pattern::Hits;
use super::printf::{self, Reader};
use super::steps::BlockRunner;
use super::storage::Storage;
use super::transfers::{read, write};
use super::{Cause, Direction, Event, LaunchFailure, Observer};
use crate::lanes::LANES;
use crate::limits::MAX_PRINTED_BYTES;

/// Reads memory as one thread would, so that a bad address is reported at its call.
struct Thread<'b, 'a, 'p, S, O>(&'b mut BlockRunner<'a, 'p, S, O>, Site);

/// The number that such a thread has read.
struct Value(Option<u64>);

impl Transfer for Value {
    const DIRECTION: Direction = Direction::Read;

    fn read(&mut self, hits: &Hits<'_>, Extent { bytes, key, stride, .. }: Extent<'_, &[u8]>) {
        let start = hits.lanes.ends()[0] * stride + hits.first_offset();
        self.0 = Some(read(&bytes[start..][..hits.size]) ^ read(&[key; 8][..hits.size]));
    }
}

impl<S: Storage, O: Observer> Reader for Thread<'_, '_, '_, S, O> {
    fn read(&mut self, address: u64, bytes: usize) -> Option<u64> {
        let element = Type { bits: 8 * bytes as u32, ..Type::U32 };
        let (access, mut value) =
            (&Access::plain(Space::Generic, Reg::default(), element), Value(None));
        let visit = Visit {
            site: &self.1,
            op: None,
            access,
            addresses: &[address; LANES],
            size: bytes,
            is_run: false,
        };
        let (thread, accessor) = (self.0.accessor.threads, &mut self.0.accessor);
        if accessor.visit(visit, thread.lanes, &mut value).is_none() {
            accessor.report(&self.1, access, address, Direction::Read, thread.first_lane());
        }
        value.0
    }
}

impl<S: Storage, O: Observer> BlockRunner<'_, '_, S, O> {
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
        let (threads, machine) = (self.accessor.threads, &mut *self.accessor.machine);
        // The heap and the output are shared by all groups.
        let memory =
            machine.storage.whole_device().ok_or_else(|| LaunchFailure::abandoned(threads))?;
        let result = match (builtin, &arguments[..]) {
            (Builtin::Allocate, &[len]) => memory.allocate_on_heap(len as usize).unwrap_or(0),
            (Builtin::Free, &[address]) => {
                if address != 0 {
                    let freed = memory.free_on_heap(address);
                    machine.known.reset(machine.grid.program().accesses);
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
                let cause = Cause::Asserted(String::from_utf8_lossy(&condition).into());
                return Err(Box::new(LaunchFailure { site, threads, cause }));
            }
        };
        write(self.accessor.frames[self.accessor.frame].parameter(lane, &call.results[0]), result);
        self.accessor.machine.observer.see(&site, &threads, Event::Supplied(&call.results[0]));
        Ok(())
    }
}
