//! Allocates and frees memory that the program's own process takes part in.

use coincide_client::Protection;
use coincide_core::backend::{Finding, FindingKind};
use coincide_sim::direct::{HostMapping, LINE_BYTES};

use super::Caller;
use crate::guard::pages_around;
use crate::model::Handle;
use crate::model::memory::{Allocation, Freed, Kind, Mirror, Shared};
use crate::status::{Outcome, Status};
use coincide_frontend::findings::Part;

/// As in the simulator.
const MAX_BYTES: usize = 1 << 40;

impl Caller<'_> {
    /// Allocates device memory in the current context.
    pub fn allocate(&mut self, len: usize, kind: Kind) -> Outcome<u64> {
        let noun = if matches!(kind, Kind::Array(_)) { "array" } else { "buffer" };
        let (origin, name) =
            ((self.context()?, self.call_id()?), self.model.allocations.next_name(noun));
        self.model.reporter.note_use();
        self.model.allocate(origin, len, kind, name, None)
    }

    /// Maps new memory into both processes. Returns its address in the program.
    pub fn share(&mut self, len: usize) -> Outcome<(u64, Shared)> {
        let (process, no_room) = (&self.session.process, || {
            Status::OUT_OF_MEMORY.because(format!("the host has no room for {len} bytes"))
        });
        let offset =
            (len <= MAX_BYTES).then(|| process.share(len).ok()).flatten().ok_or_else(no_room)?;
        let mapping = HostMapping::of_file(process.file(), offset, len).map_err(|_| no_room())?;
        Ok((self.remote.map(offset, len)?.ok_or_else(no_room)?, Shared { offset, mapping }))
    }

    /// Undoes [`Self::share`].
    pub fn unshare(&mut self, (address, Shared { offset, mapping }): (u64, Shared)) {
        self.remote.unmap(address, mapping.bytes().len());
        self.session.process.release(offset, mapping.bytes().len());
    }

    /// Allocates pinned or managed memory.
    pub fn allocate_shared(
        &mut self,
        len: usize,
        name: String,
        kind: impl FnOnce(Shared) -> Kind,
    ) -> Outcome<u64> {
        let (context, device, call) = (self.context()?, self.device()?, self.call_id()?);
        let (start, mut shared) = self.share(len)?;
        shared.mapping.mark_unwritten();
        self.model.gpu.adopt(shared.mapping.clone(), start, name.clone());
        self.model.add_allocation(Allocation {
            start,
            len,
            kind: kind(shared),
            context,
            device,
            name,
            call,
        });
        Ok(start)
    }

    pub fn register(&mut self, start: u64, len: usize) -> Outcome {
        let (context, device, call) = (self.context()?, self.device()?, self.call_id()?);
        self.require_host_pointer(start)?;
        Status::INVALID_VALUE.unless(len > 0 && self.model.reporter.calls.may_have(start, len))?;
        match self
            .model
            .allocations
            .live
            .range(..start + len as u64)
            .next_back()
            .filter(|(_, it)| it.range().end > start)
        {
            Some((_, Allocation { kind: Kind::Registered(_), .. })) => {
                return Err(Status::ALREADY_REGISTERED.into());
            }
            Some(_) => {
                return Err(Status::INVALID_VALUE.because("CUDA has allocated the memory itself"));
            }
            None => {}
        }
        let mapping = HostMapping::new(start as usize % LINE_BYTES + len)
            .map_err(|_| Status::OUT_OF_MEMORY)?;
        let name = self.model.allocations.next_name("registered");
        self.model.gpu.adopt(mapping.clone(), start, name.clone());
        let kind =
            Kind::Registered(Mirror { mapping, merged: vec![0; len], is_mapped: false }.into());
        self.model.add_allocation(Allocation { start, len, kind, context, device, name, call });
        Ok(())
    }

    /// The allocation that the program wants to free with `address`. Freeing one twice is a finding.
    pub fn allocation_to_free(&mut self, address: u64) -> Outcome<&Allocation> {
        let allocations = &self.model.allocations;
        let (name, parts) = match (allocations.live.get(&address), allocations.freed_at(address)) {
            (Some(it @ Allocation { kind: Kind::InGraph { is_live: false }, .. }), _) => {
                (&it.name, vec![it.part()])
            }
            (Some(Allocation { kind: Kind::Block { .. }, .. }), _) => {
                return Err(Status::INVALID_VALUE
                    .because("that is a block which the program's allocator has not taken back"));
            }
            (Some(_), _) => return Ok(&self.model.allocations.live[&address]),
            (_, Some(Freed(it, call))) if it.start == address => {
                (&it.name, vec![it.part(), Part::Other(*call, "it was first freed".into())])
            }
            _ => return Err(Status::INVALID_VALUE.because("no allocation starts at that address")),
        };
        let finding = Finding::new(
            FindingKind::ApiError,
            format!("`{}` frees `{name}` a second time", self.entry.name),
        );
        Err(self.blame(
            finding.with_help(
                "free each allocation once; on a GPU, its address may be another's by now",
            ),
            parts,
        ))
    }

    /// Frees the allocation at `start` at once.
    pub fn release(&mut self, start: u64) -> Outcome {
        let call = self.call_id()?;
        let Some(allocation) = self.model.remove_allocation(start) else { return Ok(()) };
        self.model.gpu.free(start);
        if let Some(shared) = allocation.shared() {
            // Its claims have ended, which opens their pages.
            self.update_program();
            self.remote.protect(pages_around(&allocation.range()), Protection::Closed);
            self.session.process.release(shared.offset, allocation.len);
        }
        // The program keeps using memory that it has only registered.
        if !matches!(allocation.kind, Kind::Registered(_)) {
            self.remember(Freed(allocation, call));
        }
        Ok(())
    }

    pub fn remember(&mut self, freed: Freed) {
        if let Some(Freed(forgotten, _)) =
            self.model.allocations.remember(freed).filter(|it| it.0.shared().is_some())
        {
            self.remote.unmap(forgotten.start, forgotten.len);
        }
    }

    /// Finishes the work of a context, and destroys all that it owns.
    pub fn close_context(&mut self, context: Handle) -> Outcome {
        let device = self.model.context(context)?.device;
        // An error of the device ends with its context.
        let _ = self.wait_for_context(context);
        self.model.end_breakdown();
        let model = &mut *self.model;
        let variables = Vec::from_iter(
            model.modules.0.values().flat_map(|module| module.managed_addresses.values().copied()),
        );
        let owned = model.allocations.live.values().filter(|it| {
            it.context == context
                && !variables.contains(&it.start)
                && !matches!(it.kind, Kind::Block { .. })
        });
        let owned = Vec::from_iter(owned.map(|it| it.start));
        let streams = Vec::from_iter(
            model
                .streams
                .0
                .iter()
                .filter(|(_, it)| it.lane.context == context)
                .map(|(&handle, _)| handle),
        );
        streams.into_iter().try_for_each(|stream| model.destroy_stream(stream))?;
        model.events.0.retain(|_, event| event.context != context);
        model.modules.0.values_mut().for_each(|module| _ = module.variables.remove(&context));
        model.contexts.remove(context)?;
        if model.devices[device].primary == context {
            model.devices[device].is_active = false;
            model.open_context(context, device, 0);
        }
        owned.into_iter().try_for_each(|start| self.release(start))
    }
}
