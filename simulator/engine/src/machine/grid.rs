//! The description of a launch: its kernel, its grid and its shared memory.

use std::sync::Arc;

use coincide_core::backend::{Schedule, Slice};
use coincide_ptx::program::Program;

use crate::executable::Executable;
use crate::lanes::LANES;
use crate::memory::Object;
use crate::textures::Textures;

/// All that stays the same during a launch.
#[derive(Clone)]
pub struct Grid {
    /// The kernel's name as its caller wrote it.
    pub name: String,
    /// The kernel.
    pub executable: Arc<Executable>,
    /// The block of its parameters.
    pub parameters: Vec<u8>,
    /// The address of each of the program's variables.
    pub variables: Arc<[u64]>,
    /// The sizes of a group and of the whole grid.
    pub shape: Shape,
    /// The groups to run.
    pub groups: [u32; 3],
    /// The id of the first of them in the whole grid.
    pub first_group: [u32; 3],
    /// What the kernel sees of that. One that learns its place from an argument sees only `groups`.
    pub presented: Slice,
    /// What OpenCL's `get_work_dim` returns.
    pub dimensions: u32,
    /// What OpenCL adds to global ids.
    pub global_offset: [usize; 3],
    /// The object in each slot of shared memory, in the order of their offsets.
    pub shared: Vec<Object>,
    /// The work-items of an OpenCL sub-group.
    pub sub_group_width: usize,
    /// The most groups that can wait for each other.
    pub resident_groups: usize,
    /// Whether all its groups run at once, and may use the barrier of the whole grid.
    pub is_cooperative: bool,
    /// The address of that barrier once the launch has started, or else 0.
    pub grid_barrier: u64,
    /// The stack of a thread, if the kernel could need more.
    pub stack: Option<StackLimit>,
    /// The textures and surfaces that existed when it was launched.
    pub textures: Textures,
    /// A bit for each device whose memory it can reach.
    pub devices: u64,
    /// The order in which groups, warps and lanes run.
    pub schedule: Schedule,
    /// A trial is abandoned once its warps have run so many instructions.
    pub instruction_limit: u64,
}

impl Grid {
    /// A plain launch of all groups of a `shape`, in forward order, with no shared memory and no limits.
    pub fn new(name: String, executable: Arc<Executable>, shape: Shape) -> Self {
        Self {
            name,
            executable,
            parameters: Vec::new(),
            variables: Arc::default(),
            shape,
            groups: shape.all_groups,
            first_group: [0; 3],
            presented: Slice { first_group: [0; 3], all_groups: shape.all_groups },
            dimensions: 3,
            global_offset: [0; 3],
            shared: Vec::new(),
            sub_group_width: LANES,
            resident_groups: 1,
            is_cooperative: false,
            grid_barrier: 0,
            stack: None,
            textures: Textures::default(),
            devices: u64::MAX,
            schedule: Schedule::Forward,
            instruction_limit: u64::MAX,
        }
    }

    /// The kernel's program.
    #[inline]
    pub fn program(&self) -> &Program {
        &self.executable.program
    }

    /// How many groups are to run.
    pub fn group_count(&self) -> u64 {
        self.groups.into_iter().map(u64::from).product()
    }

    /// How many warps are to run.
    pub fn warp_count(&self) -> u64 {
        self.group_count() * self.shape.warps() as u64
    }

    /// The id in the whole grid of one of the groups to run.
    pub fn group_id(&self, index: u64) -> [u32; 3] {
        let id = unflatten(index, self.groups);
        std::array::from_fn(|axis| self.first_group[axis] + id[axis])
    }

    /// The id that the kernel sees, of the group that has `id` in the whole grid.
    #[inline]
    pub(crate) fn presented_id(&self, id: [u32; 3], axis: usize) -> u32 {
        id[axis] - self.first_group[axis] + self.presented.first_group[axis]
    }

    /// The size of a group's shared memory.
    pub fn shared_bytes(&self) -> usize {
        self.shared.last().map_or(0, |last| last.offset + last.len)
    }
}

/// The stack that each thread would have on a GPU.
#[derive(Clone)]
pub struct StackLimit {
    /// Its size.
    pub bytes: usize,
    /// What a call of each of the program's functions takes of it.
    pub frames: Arc<[usize]>,
}

/// The sizes of a group and of the whole grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The threads of a group, along each axis.
    pub group_size: [u32; 3],
    /// The groups of the whole grid, along each axis.
    pub all_groups: [u32; 3],
}

impl Shape {
    /// The warps of a group.
    pub fn warps(&self) -> usize {
        self.threads().div_ceil(LANES)
    }

    /// The threads of a group.
    pub fn threads(&self) -> usize {
        self.group_size.iter().product::<u32>() as usize
    }

    /// The id in its group of the thread with this index.
    pub fn thread_id(&self, index: usize) -> [u32; 3] {
        unflatten(index as u64, self.group_size)
    }

    /// The place in the whole grid of the group with an `id`.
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
