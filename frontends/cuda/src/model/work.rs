//! What a stream or a node of a graph can do.

use std::ops::Range;
use std::sync::Arc;

use coincide_sim::direct::{LaunchShape, Region, Staging};

use super::Handle;
use super::modules::Kernel;

#[derive(Clone)]
pub enum Op {
    Nothing,
    Launch(Launch),
    /// From the first region to the second.
    Copy(Region, Region),
    /// With a pattern of one, two or four bytes.
    Fill(Region, Vec<u8>),
    Call(Callback),
    /// Records this event.
    Record(Handle),
    /// Waits for this event.
    Wait(Handle),
    /// Makes the allocation at this address usable, in the order of the stream.
    Allocate(u64),
    /// Frees it in that order.
    Free(u64),
}

#[derive(Clone)]
pub struct Launch {
    pub function: Handle,
    pub kernel: Arc<Kernel>,
    pub shape: LaunchShape,
    pub parameters: Vec<u8>,
    pub is_cooperative: bool,
}

/// A function of the program, with its arguments.
#[derive(Clone, Copy)]
pub struct Callback {
    pub function: u64,
    pub arguments: [u64; 3],
    /// Whether its second argument is the device's status. Any other is left out after an error.
    pub takes_status: bool,
}

/// What a queue of the simulator leaves to a thread of the program.
pub enum HostJob {
    Call(Callback),
    /// Stages pageable memory.
    Read(Region, Staging),
    /// Writes staged bytes to pageable memory.
    Write(Staging, Region),
    /// Brings part of some registered memory and its mirror up to date with each other.
    Merge(Range<u64>),
}
