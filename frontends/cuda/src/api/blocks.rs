//! The entry points of `coincide.h`, through which a program's own allocator describes its blocks.
//!
//! A block gets an address of its own, so it has its own bounds and a stale pointer to it leads nowhere. It is
//! still the pool's memory, so its use races with the unfinished work of its previous owner.

use coincide_core::backend::{Finding, FindingKind};

use crate::model::memory::{Allocation, Freed, Kind};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};
use coincide_frontend::findings::Part;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "coincideHandOut" => hand_out,
        "coincideTakeBack" => take_back,
        _ => return None,
    })
}

fn blame(call: &mut Caller<'_>, message: String, help: &str, parts: Vec<Part>) -> Outcome {
    Err(call.blame(Finding::new(FindingKind::ApiError, message).with_help(help), parts))
}

fn hand_out(call: &mut Caller<'_>) -> Outcome {
    let (own, len): (u64, _) = (call.read(call.word(0))?, call.size(1));
    // The host must be able to follow a pointer to its own memory.
    let Some(pool) = call.model.allocations.at(own).filter(|pool| !pool.is_on_host() && len > 0)
    else {
        return Ok(());
    };
    let (end, context, device) = (own.saturating_add(len as u64), pool.context, pool.device);
    if end > pool.range().end {
        let (beyond, parts) = (end - pool.range().end, vec![pool.part()]);
        let message = format!(
            "the allocator hands out a block that ends {beyond} bytes beyond `{}`",
            pool.name
        );
        return blame(call, message, "check that the pool has room for the block", parts);
    }
    let allocations = &call.model.allocations;
    let below = allocations
        .blocks
        .range(..end)
        .next_back()
        .map(|(start, block)| (start, &allocations.live[block]));
    if let Some((_, other)) = below.filter(|(start, other)| **start + other.len as u64 > own) {
        let (message, parts) = (
            format!("the allocator hands out a block that overlaps `{}`", other.name),
            vec![other.part()],
        );
        return blame(
            call,
            message,
            "hand memory out again only after it has been taken back",
            parts,
        );
    }
    // Earlier work must not find its own data uninitialised.
    let is_captured = !call.model.graphs.captures.is_empty();
    let is_idle = !is_captured && call.run_a_while(None);
    let name = call.model.allocations.next_name("block");
    let start = call
        .model
        .gpu
        .open_block((own, len), name.clone(), is_idle)
        .ok_or(Status::OUT_OF_MEMORY)?;
    let (kind, origin) = (Kind::Block { own, is_captured }, call.call_id()?);
    call.model.add_allocation(Allocation { start, len, kind, context, device, name, call: origin });
    call.give(0, start)
}

fn take_back(call: &mut Caller<'_>) -> Outcome {
    let start: u64 = call.read(call.word(0))?;
    let allocations = &call.model.allocations;
    match (allocations.at(start), allocations.freed_at(start)) {
        // A graph goes on using the addresses that it has captured, so such a block ends only with its pool.
        (Some(block @ &Allocation { kind: Kind::Block { own, is_captured }, .. }), _)
            if block.start == start && (is_captured || !call.model.graphs.captures.is_empty()) =>
        {
            call.model.allocations.keep_for_graphs(own, start);
            call.give(0, own)
        }
        (Some(block @ &Allocation { kind: Kind::Block { own, .. }, .. }), _)
            if block.start == start =>
        {
            let (is_idle, origin) = (call.run_a_while(None), call.call_id()?);
            // Work that cannot run yet may still need the address.
            if is_idle {
                call.model.gpu.close_block(start);
            }
            call.model
                .remove_allocation(start)
                .into_iter()
                .for_each(|block| call.remember(Freed(block, origin)));
            call.give(0, own)
        }
        (_, Some(Freed(block @ Allocation { kind: Kind::Block { .. }, .. }, first))) => {
            let parts = vec![block.part(), Part::Other(*first, "it was first taken back".into())];
            let message = format!("the allocator takes `{}` back a second time", block.name);
            blame(call, message, "release each block once", parts)
        }
        _ => Ok(()),
    }
}
