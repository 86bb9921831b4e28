//! Buffers, sub-buffers and images, and their mappings.

use std::ops::Range;
use std::sync::Arc;

use coincide_client::Protection;
use coincide_core::backend::Permission;
use coincide_frontend::calls::CallId;
use coincide_frontend::findings::{self, Part};
use coincide_sim::direct::Region;
use opencl_sys::*;

use super::Model;
use super::commands::Ticket;
use super::formats::Format;
use super::objects::Handle;
use crate::status::{Outcome, failure, require};

/// Sub-buffers start at multiples of this.
pub const ALIGNMENT: usize = 128;
pub const PAGE_BYTES: usize = 4096;
pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
pub const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
pub const HOST_POINTER: cl_mem_flags =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

#[derive(Clone, Default)]
pub struct Memory {
    pub name: String,
    /// The call that has made it.
    pub call: CallId,
    pub flags: cl_mem_flags,
    pub properties: Vec<u64>,
    pub address: u64,
    pub len: usize,
    /// The buffer that it is a part of, or 0, and its offset in that.
    pub parent: Handle,
    pub offset: usize,
    /// The address of its first byte in the whole allocation.
    pub origin: u64,
    /// With `CL_MEM_USE_HOST_PTR`, the program's own copy.
    pub host: u64,
    /// Otherwise, once it has been mapped, the address of the room for that and its offset in the shared file.
    pub view: Option<(u64, u64)>,
    pub mappings: Vec<Mapping>,
    pub image: Option<Image>,
}

#[derive(Clone)]
pub struct Image {
    pub kind: cl_mem_object_type,
    pub format: Format,
    /// In pixels. The layers of an array count as its next axis.
    pub size: [usize; 3],
    /// Those of the program's own copy, or else of the image itself.
    pub host_pitches: [usize; 2],
    /// The address of what kernels are told about it.
    pub description: u64,
}

#[derive(Clone)]
pub struct Mapping {
    pub number: u32,
    pub call: CallId,
    pub on_host: Region,
    pub on_device: Region,
    pub flags: cl_map_flags,
    /// Whether its command has run, and that which ends it has not.
    pub is_open: bool,
    /// The command that ends it, once the program has enqueued that.
    pub end: Option<Arc<Ticket>>,
}

/// Who uses a view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum User {
    /// The program, which gives a mapping up as soon as the command that ends it may run.
    Program,
    /// A command, which may still come before that one.
    Driver,
}

impl Mapping {
    pub fn is_writable(&self) -> bool {
        self.flags != CL_MAP_READ
    }
}

impl Memory {
    /// Its part in a finding.
    pub fn part(&self) -> Part {
        findings::allocation(&self.name, self.len, self.call)
    }

    /// The offsets from the first to the last byte of a `region` of it.
    pub fn hull(&self, region: &Region) -> Range<usize> {
        let start = (region.start - self.address) as usize;
        start..start + region.reach()
    }

    /// The addresses that some of its `bytes` have in the whole allocation.
    pub fn in_allocation(&self, bytes: &Range<usize>) -> Range<u64> {
        self.origin + bytes.start as u64..self.origin + bytes.end as u64
    }

    /// So many bytes at `offset`.
    pub fn bytes(&self, offset: usize, len: usize) -> Outcome<Region> {
        if len == 0 || offset.saturating_add(len) > self.len {
            let reason = format!(
                "it asks for {len} bytes at {offset} of `{}`, which has {}",
                self.name, self.len
            );
            return Err(failure(CL_INVALID_VALUE, reason));
        }
        Ok(Region::linear(self.address + offset as u64, len))
    }

    /// Fails if its flags forbid the host to read it, or to write it.
    pub fn allow_host(&self, reads: bool, writes: bool) -> Outcome {
        let allows = |only: cl_mem_flags| self.flags & HOST_ACCESS & !only == 0;
        require(
            !reads || allows(CL_MEM_HOST_READ_ONLY),
            CL_INVALID_OPERATION,
            "the memory's flags forbid the host to read it",
        )?;
        require(
            !writes || allows(CL_MEM_HOST_WRITE_ONLY),
            CL_INVALID_OPERATION,
            "the memory's flags forbid the host to write it",
        )
    }

    fn open_mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().filter(|mapping| mapping.is_open)
    }

    /// How its flags let kernels use it.
    pub fn permission(&self) -> Permission {
        match self.flags & KERNEL_ACCESS {
            CL_MEM_WRITE_ONLY => Permission::WriteOnly,
            CL_MEM_READ_ONLY => Permission::ReadOnly,
            _ => Permission::ReadWrite,
        }
    }

    /// All pages of its view, if it has one.
    pub fn view_pages(&self) -> Option<Range<u64>> {
        self.view.map(|(start, _)| start..start + self.len.next_multiple_of(PAGE_BYTES) as u64)
    }

    /// The whole pages of its view that `user` may use now, each with the way in which it may.
    pub fn usable_pages(&self, user: User) -> impl Iterator<Item = (Protection, Range<u64>)> {
        let is_given_up =
            |it: &Mapping| it.end.as_ref().is_some_and(|end| end.point.get().is_some());
        let usable =
            self.open_mappings().filter(move |it| user == User::Driver || !is_given_up(it));
        usable.map(|mapping| {
            let (start, page) = (mapping.on_host.start, PAGE_BYTES as u64);
            let end = (start + mapping.on_host.reach() as u64).next_multiple_of(page);
            let way = if mapping.is_writable() { Protection::Open } else { Protection::ReadOnly };
            (way, start / page * page..end)
        })
    }

    /// How `user` may use the byte of its view at `address` now.
    pub fn protection(&self, user: User, address: u64) -> Protection {
        let covering = self.usable_pages(user).filter(|(_, pages)| pages.contains(&address));
        covering.map(|(way, _)| way).max().unwrap_or(Protection::Closed)
    }
}

impl Image {
    pub fn pitches(&self) -> [usize; 2] {
        let row = self.size[0] * self.format.pixel_bytes();
        [row, row * self.size[1]]
    }

    /// The pixels of an `extent` at `origin`, in a copy of it that lies at `start` with these `pitches`.
    pub fn pixels(
        &self,
        (start, pitches): (u64, [usize; 2]),
        [origin, extent]: [[usize; 3]; 2],
    ) -> Outcome<Region> {
        let fits = (0..3).all(|axis| {
            extent[axis] > 0 && origin[axis].saturating_add(extent[axis]) <= self.size[axis]
        });
        require(fits, CL_INVALID_VALUE, "the region is empty, or does not lie within the image")?;
        let bytes = self.format.pixel_bytes();
        let offset = origin[0] * bytes + origin[1] * pitches[0] + origin[2] * pitches[1];
        Ok(Region {
            start: start + offset as u64,
            extent: [extent[0] * bytes, extent[1], extent[2]],
            pitches,
        })
    }

    /// The pitches of a region of this `extent`, from the row pitch and the slice pitch that the program has `given`.
    pub fn pitches_for(&self, extent: [usize; 3], given: [usize; 2]) -> Option<[usize; 2]> {
        let at_least = |given: usize, least: usize| {
            if given == 0 { Some(least) } else { Some(given).filter(|&it| it >= least) }
        };
        let row = at_least(given[0], extent[0] * self.format.pixel_bytes())?;
        Some(match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => {
                at_least(given[1], row).map(|layer| [layer, layer.saturating_mul(extent[1])])?
            }
            CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D => {
                [row, at_least(given[1], row.saturating_mul(extent[1]))?]
            }
            _ => [row, row.saturating_mul(extent[1])],
        })
    }

    /// The slice pitch that the program is told.
    pub fn slice_pitch(&self) -> usize {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => self.host_pitches[0],
            CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D => self.host_pitches[1],
            _ => 0,
        }
    }
}

impl Model {
    /// The memory object whose view has the byte at `address`, and the offset of that.
    pub fn view_at(&self, address: u64) -> Option<(Handle, usize)> {
        let (start, &handle) = self.views.range(..=address).next_back()?;
        let offset = (address - start) as usize;
        (offset < self.objects.get::<Memory>(handle).ok()?.len).then_some((handle, offset))
    }

    /// Whether a memory object, its parent or a part of it is mapped for reading, which forbids kernels to write it.
    pub fn is_mapped_for_reading(&self, handle: Handle, memory: &Memory) -> bool {
        let is_related = |&other: &Handle| {
            other == handle
                || other == memory.parent
                || self.objects.get::<Memory>(other).is_ok_and(|it| it.parent == handle)
        };
        let is_read = |other: Handle| {
            self.objects
                .get::<Memory>(other)
                .is_ok_and(|it| it.open_mappings().any(|it| !it.is_writable()))
        };
        self.mapped.iter().copied().filter(is_related).any(is_read)
    }

    /// The open mappings that share a byte with some `bytes` of `memory`, each with its own memory object.
    pub fn mappings_of<'a>(
        &'a self,
        memory: &Memory,
        bytes: &Range<usize>,
    ) -> impl Iterator<Item = (&'a Memory, &'a Mapping)> {
        let used = memory.in_allocation(bytes);
        let owners =
            self.mapped.iter().filter_map(|&handle| self.objects.get::<Memory>(handle).ok());
        owners.flat_map(|owner| owner.open_mappings().map(move |mapping| (owner, mapping))).filter(
            move |(owner, mapping)| {
                let own = owner.in_allocation(&owner.hull(&mapping.on_device));
                own.start < used.end && used.start < own.end
            },
        )
    }
}

/// Whether two regions share a byte.
pub fn overlap(regions: [Region; 2]) -> bool {
    let [mut first, mut second] = regions.map(|region| region.runs().peekable());
    while let Some((&(one, one_len), &(other, other_len))) = first.peek().zip(second.peek()) {
        if one + one_len as u64 <= other {
            first.next();
        } else if other + other_len as u64 <= one {
            second.next();
        } else {
            return true;
        }
    }
    false
}
