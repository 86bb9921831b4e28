//! The description of a launch: its kernel, its grid and its shared memory.

use std::ops::Range;

use coincide_core::backend::{Schedule, Slice};

use crate::program::{Kernel, Program};

pub struct Grid<'p> {
    /// The kernel's name as its caller wrote it.
    pub name: &'p str,
    pub program: &'p Program,
    pub kernel: &'p Kernel,
    /// The address of each of the program's variables.
    pub variables: &'p [u64],
    pub shape: Shape,
    /// The groups to run, and the id of the first of them in the whole grid.
    pub groups: [u32; 3],
    pub first_group: [u32; 3],
    /// What the kernel sees of that. One that learns its place from an argument sees only `groups`.
    pub presented: Slice,
    pub dimensions: u32,
    pub global_offset: [usize; 3],
    /// For each slot of shared memory, its name and its place in a group's block.
    pub shared: Vec<(String, Range<usize>)>,
    pub sub_group_width: usize,
    pub resident_groups: usize,
    pub schedule: Schedule,
}

impl Grid<'_> {
    pub fn group_count(&self) -> u64 {
        self.groups.into_iter().map(u64::from).product()
    }

    /// The id in the whole grid of one of the groups to run.
    pub fn group_id(&self, index: u64) -> [u32; 3] {
        let id = unflatten(index, self.groups);
        std::array::from_fn(|axis| self.first_group[axis] + id[axis])
    }

    /// The id that the kernel sees, of the group that has `id` in the whole grid.
    pub fn presented_id(&self, id: [u32; 3], axis: usize) -> u32 {
        id[axis] - self.first_group[axis] + self.presented.first_group[axis]
    }

    pub fn shared_bytes(&self) -> usize {
        self.shared.last().map_or(0, |(_, range)| range.end)
    }
}

/// The sizes of a group and of the whole grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub group_size: [u32; 3],
    pub all_groups: [u32; 3],
}

impl Shape {
    pub fn threads(&self) -> usize {
        self.group_size.iter().product::<u32>() as usize
    }

    /// The id in its group of the thread with this index.
    pub fn thread_id(&self, index: usize) -> [u32; 3] {
        unflatten(index as u64, self.group_size)
    }

    pub fn group_index(&self, id: [u32; 3]) -> u64 {
        let along = id.into_iter().zip(self.all_groups).rev();
        along.fold(0, |index: u64, (id, size)| index.wrapping_mul(size.into()) + u64::from(id))
    }

    /// Names a thread of the group with an index.
    pub fn describe(&self, group: u64, thread: usize) -> String {
        let show = |id: [u32; 3], sizes: [u32; 3]| match sizes {
            [_, 1, 1] => id[0].to_string(),
            [_, _, 1] => format!("({}, {})", id[0], id[1]),
            _ => format!("({}, {}, {})", id[0], id[1], id[2]),
        };
        let thread = show(self.thread_id(thread), self.group_size);
        let group = show(unflatten(group, self.all_groups), self.all_groups);
        format!("work-item {thread} of group {group}")
    }
}

fn unflatten(index: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = sizes.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|id| id as u32)
}
