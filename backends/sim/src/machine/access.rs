//! From addresses to bytes. An access that misses its object is left out and reported.

use super::frames::Frame;
use super::{Direction, Event, Machine, Miss, Observer, Threads};
use crate::address::Region;
use crate::memory::Extent;
use crate::program::{Access, Site};
use crate::ptx::types::Space;
use crate::registers::{LANES, Lanes};

/// The memory that some threads can reach.
pub struct Reach<'a, 'p, O> {
    pub machine: &'a mut Machine<'p, O>,
    pub shared: &'a mut [u8],
    pub frames: &'a mut [Frame<'p>],
    pub frame: usize,
    pub threads: Threads,
}

impl<O: Observer> Reach<'_, '_, O> {
    /// Calls `action` with each lane and the bytes at its address.
    #[inline]
    pub fn visit(
        &mut self,
        site: Site,
        access: &Access,
        direction: Direction,
        addresses: &[u64; LANES],
        mut action: impl FnMut(usize, &mut [u8]),
    ) {
        let (size, mut remaining) = (access.bytes(), self.threads.lanes);
        while let Some(first) = remaining.first() {
            let (region, mut reached) = (Region::of(addresses[first]), Lanes(0));
            if let Some(extent) = self.extent(region, access.space)
                && (extent.is_writable || direction == Direction::Read)
                && let Some(last) = extent.len.checked_sub(size)
            {
                for lane in remaining.iter() {
                    let offset = addresses[lane].wrapping_sub(extent.start) as usize;
                    if offset <= last && addresses[lane] as usize & (size - 1) == 0 {
                        action(lane, &mut extent.bytes[lane * extent.stride + offset..][..size]);
                        reached |= Lanes::one(lane);
                    }
                }
            }
            if !reached.is_empty() {
                let event = Event::Access { access, direction, region, addresses };
                self.machine.observer.see(site, Threads { lanes: reached, ..self.threads }, event);
            }
            if !reached.contains(first) {
                self.report(site, access, direction, first, addresses[first]);
            }
            remaining = remaining.without(reached).without(Lanes::one(first));
        }
    }

    /// The value that all lanes read, if they all read the same and may. This is most loads of
    /// parameters and loop bounds, and is far quicker than a visit.
    #[inline]
    pub fn broadcast(
        &mut self,
        site: Site,
        access: &Access,
        addresses: &[u64; LANES],
    ) -> Option<u64> {
        let (lanes, size) = (self.threads.lanes, access.bytes());
        let address = addresses[lanes.first()?];
        let is_common = match lanes {
            Lanes::ALL => addresses.iter().fold(0, |bits, other| bits | other ^ address) == 0,
            _ => lanes.iter().all(|lane| addresses[lane] == address),
        };
        if !is_common || access.count > 1 || address as usize & (size - 1) != 0 {
            return None;
        }
        let region = Region::of(address);
        let extent = self.extent(region, access.space).filter(|extent| extent.stride == 0)?;
        let bytes = extent.bytes.get(address.wrapping_sub(extent.start) as usize..)?;
        let value = bytes.get(..size)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        let event = Event::Access { access, direction: Direction::Read, region, addresses };
        self.machine.observer.see(site, self.threads, event);
        Some(value)
    }

    #[cold]
    fn report(
        &mut self,
        site: Site,
        access: &Access,
        direction: Direction,
        lane: usize,
        address: u64,
    ) {
        let found = self.extent(Region::of(address), access.space).map(|extent| {
            let offset = address.wrapping_sub(extent.start) as i64;
            (extent.name.to_owned(), offset, extent.len, extent.is_writable)
        });
        let miss = match found {
            None => Miss::Nothing { address },
            Some((ref name, offset, len, _))
                if offset < 0 || offset as usize + access.bytes() > len =>
            {
                Miss::Outside { name, offset, len }
            }
            Some((ref name, .., false)) if direction != Direction::Read => Miss::ReadOnly { name },
            Some((ref name, offset, ..)) => Miss::Misaligned { name, offset },
        };
        self.machine.bad_accesses += 1;
        let thread = Threads { lanes: Lanes::one(lane), ..self.threads };
        self.machine.observer.see(site, thread, Event::Missed { access, direction, miss });
    }

    /// What lies in `region`, if an instruction for `space` can reach that.
    #[inline]
    fn extent(&mut self, region: Region, space: Space) -> Option<Extent<'_>> {
        let is_reachable = match space {
            Space::Global | Space::Const => matches!(region, Region::Global(_)),
            Space::Param => matches!(region, Region::KernelParameters | Region::CallParameters(_)),
            _ => true,
        };
        let grid = self.machine.grid;
        let (name, bytes, is_per_lane): (&str, &mut [u8], _) = match region {
            _ if !is_reachable => return None,
            Region::Global(window) => return self.machine.memory.extent(window),
            Region::KernelParameters => {
                ("the kernel's parameters", &mut self.machine.parameters, false)
            }
            Region::Shared(slot) => {
                let (name, range) = grid.shared.get(slot)?;
                (name, &mut self.shared[range.clone()], false)
            }
            Region::Private(depth) => ("private memory", &mut self.frame_at(depth)?.private, true),
            Region::CallParameters(depth) => {
                ("a call's parameters", &mut self.frame_at(depth)?.parameters, true)
            }
        };
        let len = if is_per_lane { bytes.len() / LANES } else { bytes.len() };
        let (stride, is_writable) =
            (if is_per_lane { len } else { 0 }, region != Region::KernelParameters);
        Some(Extent { name, start: region.start(), len, bytes, stride, is_writable })
    }
}

impl<'p, O> Reach<'_, 'p, O> {
    fn frame_at(&mut self, depth: u32) -> Option<&mut Frame<'p>> {
        let mut index = self.frame;
        while self.frames[index].depth != depth {
            (index, ..) = self.frames[index].caller?;
        }
        Some(&mut self.frames[index])
    }
}
