//! The entry points. Each module finds the handlers for one part of both APIs, by their names.
//!
//! Where the two APIs take the same arguments, one handler serves both. An entry point that has no
//! handler is refused by name.

mod allocations;
mod arrays;
mod blocks;
mod captures;
mod contexts;
mod copies;
mod devices;
mod errors;
mod events;
mod functions;
mod graphs;
mod launches;
mod modules;
mod nodes;
mod pointers;
mod pools;
mod streams;
mod symbols;
mod textures;

use coincide_client::Door;
use rustc_hash::FxHashMap;

use crate::thread::{Entry, Handler};

const PARTS: [fn(&str) -> Option<Handler>; 16] = [
    allocations::handler,
    arrays::handler,
    captures::handler,
    contexts::handler,
    copies::handler,
    devices::handler,
    events::handler,
    functions::handler,
    graphs::handler,
    launches::handler,
    modules::handler,
    nodes::handler,
    pointers::handler,
    pools::handler,
    streams::handler,
    textures::handler,
];
/// These need no device.
const FREE_PARTS: [fn(&str) -> Option<Handler>; 3] =
    [blocks::handler, errors::handler, symbols::handler];

/// CUDA 13 gives the plain name to what CUDA 12 has with a suffix.
const RENAMED_IN_13: [&str; 11] = [
    "cudaGetDeviceProperties_v2",
    "cudaGraphAddDependencies_v2",
    "cudaGraphGetEdges_v2",
    "cudaGraphNodeGetDependencies_v2",
    "cudaGraphNodeGetDependentNodes_v2",
    "cudaGraphRemoveDependencies_v2",
    "cudaMemAdvise_v2",
    "cudaMemPrefetchAsync_v2",
    "cudaStreamGetCaptureInfo_v3",
    "cudaStreamUpdateCaptureDependencies_v2",
    "cudaEventElapsedTime_v2",
];

/// All entry points, by their numbers.
pub fn entries() -> FxHashMap<u32, Entry> {
    let of_door =
        |door: Door| door.entries().map(move |(number, symbol)| (number, entry(door, symbol)));
    Door::CUDA.into_iter().flat_map(of_door).collect()
}

fn entry(door: Door, symbol: &'static str) -> Entry {
    let plain = symbol.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    let renamed = RENAMED_IN_13
        .into_iter()
        .find(|newer| door == Door::CudaRuntime13 && without_version(newer) == plain);
    let find = |parts: &[fn(&str) -> Option<Handler>]| {
        parts.iter().find_map(|part| part(renamed.unwrap_or(plain)))
    };
    let free = find(&FREE_PARTS);
    Entry {
        name: without_version(plain),
        door,
        is_per_thread: plain != symbol,
        needs_nothing: free.is_some(),
        handler: free.or_else(|| find(&PARTS)),
    }
}

fn without_version(symbol: &str) -> &str {
    symbol.rsplit_once("_v").map_or(symbol, |(name, _)| name)
}
