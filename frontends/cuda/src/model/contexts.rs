//! Devices, and the contexts on them.

use coincide_sim::direct::textures::Textures;
use coincide_sim::direct::{
    DEFAULT_HEAP_BYTES, DEFAULT_STACK_BYTES, MAX_PRINTED_BYTES, Point, QueueId,
};
use rustc_hash::FxHashMap;

use super::memory::Pool;
use super::{Handle, Model};
use crate::status::{Outcome, Status};
use coincide_frontend::findings::LaneName;

/// The value of each `cudaLimit` in a new context.
const LIMITS: [usize; 7] =
    [DEFAULT_STACK_BYTES, MAX_PRINTED_BYTES, DEFAULT_HEAP_BYTES, 2, 2048, 64, 0];

/// The index of `cudaLimitStackSize`.
pub const STACK_LIMIT: usize = 0;

pub struct Device {
    /// The context that the runtime API uses.
    pub primary: Handle,
    /// How often the driver API has retained that.
    pub retains: u32,
    pub is_active: bool,
    pub default_pool: Handle,
    pub current_pool: Handle,
    pub used_bytes: usize,
}

pub struct Context {
    pub device: usize,
    pub flags: u32,
    /// A bit for each device whose memory its kernels can reach.
    pub reachable: u64,
    pub legacy_stream: Handle,
    /// The end of the legacy stream's work, which blocking streams wait for.
    pub legacy_end: Option<Point>,
    /// The ends of the blocking streams that the legacy stream has not waited for yet.
    pub blocking_ends: FxHashMap<QueueId, Point>,
    /// The ends of all its streams that the host has not waited for yet.
    pub ends: FxHashMap<QueueId, Point>,
    pub limits: [usize; LIMITS.len()],
    pub cache_preference: u32,
    pub textures: Textures,
    /// The bytes with which the program has described each of those: its resource and its sampler.
    pub texture_descriptions: FxHashMap<Handle, [Vec<u8>; 2]>,
}

impl Model {
    pub(super) fn add_device(&mut self) {
        let (device, pool, primary) = (self.devices.len(), self.new_handle(), self.new_handle());
        self.allocations.pools.0.insert(pool, Pool::new(device));
        self.open_context(primary, device, 0);
        self.devices.push(Device {
            primary,
            retains: 0,
            is_active: false,
            default_pool: pool,
            current_pool: pool,
            used_bytes: 0,
        });
    }

    /// Makes `handle` that of a new context.
    pub fn open_context(&mut self, handle: Handle, device: usize, flags: u32) {
        let legacy_stream = self.create_stream(handle, LaneName::LEGACY, true, 0);
        let (legacy_end, blocking_ends, ends) = Default::default();
        let reachable = 1 << device | super::memory::pool_bit(device);
        let context = Context {
            device,
            flags,
            reachable,
            legacy_stream,
            legacy_end,
            blocking_ends,
            ends,
            limits: LIMITS,
            cache_preference: 0,
            textures: Textures::default(),
            texture_descriptions: FxHashMap::default(),
        };
        self.contexts.0.insert(handle, context);
    }

    /// The device with the `ordinal` that a program has given.
    pub fn device(&self, ordinal: i32) -> Outcome<usize> {
        let count = self.devices.len();
        let known = usize::try_from(ordinal).ok().filter(|&device| device < count);
        known.ok_or_else(|| {
            Status::INVALID_DEVICE
                .because(format!("there is no device {ordinal}; `--devices` is {count}"))
        })
    }

    pub fn context(&mut self, handle: Handle) -> Outcome<&mut Context> {
        self.contexts.get(handle).map_err(|_| Status::INVALID_CONTEXT.into())
    }
}
