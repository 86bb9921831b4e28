//! Kernel signatures, launch arguments, and the validated launch that a backend receives.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Handle;
use super::view::View;
use crate::element::Element;

/// What one parameter of a kernel accepts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Parameter {
    /// A pointer to device memory.
    Buffer,
    /// A pointer to local memory, whose size the launch gives.
    Local,
    /// An integer of this many bytes.
    Integer(usize),
    /// A floating-point number of this many bytes.
    Float(usize),
    /// Any other value, with its size in bytes if the compiler reports it.
    Value(Option<usize>),
    /// A buffer or a value of eight bytes. PTX does not tell a pointer from a 64-bit integer.
    BufferOrValue,
}

impl Parameter {
    pub(crate) fn accepts(self, arg: &Arg) -> bool {
        match (self, arg) {
            (Self::Buffer | Self::BufferOrValue, Arg::Buffer(_) | Arg::Address(_)) => true,
            (Self::Local, Arg::Local(bytes)) => *bytes > 0,
            (Self::Integer(size) | Self::Float(size), Arg::Value(bytes)) => size == bytes.len(),
            (Self::Value(size), Arg::Value(bytes)) => size.is_none_or(|size| size == bytes.len()),
            (Self::BufferOrValue, Arg::Value(bytes)) => bytes.len() == 8,
            _ => false,
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer => write!(formatter, "a buffer"),
            Self::Local => write!(formatter, "some local memory"),
            Self::Integer(size) | Self::Float(size) | Self::Value(Some(size)) => {
                write!(formatter, "a value of {size} bytes")
            }
            Self::Value(None) => write!(formatter, "a value"),
            Self::BufferOrValue => write!(formatter, "a buffer or a value of 8 bytes"),
        }
    }
}

/// A compiled kernel's signature and limits.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The most work-items in one of its groups.
    pub max_group_size: u32,
    /// The bytes of local memory that the kernel declares itself (CUDA's static shared memory).
    pub local_memory: usize,
    /// The registers of a work-item, if they are known to be what limits the size of a group.
    pub limiting_registers: Option<u32>,
    /// For each parameter that points to structs with padding, which bytes of one struct are padding. Only a
    /// simulator knows that, and only in an unoptimised build. It is empty otherwise.
    pub padding: Vec<Option<Vec<bool>>>,
}

impl KernelInfo {
    /// Describes a kernel.
    pub fn new(parameters: Vec<Parameter>, max_group_size: u32, local_memory: usize) -> Self {
        Self {
            parameters,
            max_group_size,
            local_memory,
            limiting_registers: None,
            padding: Vec::new(),
        }
    }
}

/// One argument of a launch.
#[derive(Debug, Clone)]
pub enum Arg {
    /// Device memory. The view may be empty, and the kernel must then leave it alone.
    Buffer(View),
    /// A pointer to any byte of a buffer, from [`Device::address`](crate::device::Device::address).
    Address(u64),
    /// This many bytes of local memory for each group.
    Local(usize),
    /// The bytes of a value.
    Value(Vec<u8>),
}

impl From<&View> for Arg {
    fn from(view: &View) -> Self {
        Self::Buffer(view.clone())
    }
}

impl<T: Element> From<&T> for Arg {
    fn from(value: &T) -> Self {
        Self::Value(bytemuck::bytes_of(value).to_vec())
    }
}

impl fmt::Display for Arg {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(view) => write!(formatter, "the buffer `{}`", view.name()),
            Self::Address(_) => write!(formatter, "a pointer"),
            Self::Local(bytes) => write!(formatter, "{bytes} bytes of local memory"),
            Self::Value(bytes) => write!(formatter, "a value of {} bytes", bytes.len()),
        }
    }
}

/// Makes a launch's arguments from views and numbers: `args![input, output, 4_u32]`.
#[macro_export]
macro_rules! args {
    ($($arg:expr),* $(,)?) => {
        vec![$($crate::backend::Arg::from(&$arg)),*]
    };
}

/// The position of a slice in its grid. A slice is a box of groups that is launched separately from
/// the rest of the grid, so that other work can run in between.
///
/// Slices may run in any order. A sliceable kernel receives this struct as its first argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Slice {
    /// The id, in the whole grid, of the slice's first group.
    pub first_group: [u32; 3],
    /// The size of the whole grid, in groups.
    pub all_groups: [u32; 3],
}

/// The order in which a simulator runs groups, sub-groups (warps) and lanes. A correct kernel gives
/// the same result in every order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// Lowest ids first.
    #[default]
    Forward,
    /// The highest ids run first, and the two arms of a branch run in the opposite order.
    Reverse,
    /// Shuffled by this seed, with groups and sub-groups interleaved at their atomics.
    Seeded(u64),
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forward => write!(formatter, "forward order"),
            Self::Reverse => write!(formatter, "reverse order"),
            Self::Seeded(seed) => write!(formatter, "the order of seed {seed}"),
        }
    }
}

/// A launch whose arguments fit the kernel and whose grid fits the device.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CheckedLaunch<'a> {
    /// The kernel's handle.
    pub kernel: &'a Handle,
    /// The kernel's name.
    pub name: &'a str,
    /// The groups to run now; no dimension is zero.
    pub groups: [u32; 3],
    /// Work-items in each group.
    pub group_size: [u32; 3],
    /// CUDA's dynamic shared memory, in bytes.
    pub shared_bytes: usize,
    /// Whether all groups must run at once, so that they can synchronise.
    pub cooperative: bool,
    /// What OpenCL's `get_work_dim` returns. Along any further axis there is one work-item.
    pub dimensions: u32,
    /// What OpenCL adds to global ids. Other languages ignore it.
    pub global_offset: [usize; 3],
    /// Where `groups` lies in the grid that the kernel must see. Usually that grid is just
    /// `groups`. It is larger only if the device sets
    /// [`slices_any_kernel`](super::DeviceInfo::slices_any_kernel) and the kernel does not read its
    /// position from `args[0]`.
    pub slice: Slice,
    /// One argument for each parameter.
    pub args: &'a [Arg],
    /// The value of `args[0]`, if the kernel is sliceable and so reads its position from there.
    pub(crate) slice_argument: Option<Slice>,
}

impl CheckedLaunch<'_> {
    /// Where `groups` lies in the whole grid, whether the kernel learns that from its first
    /// argument or from the backend.
    pub fn place(&self) -> Slice {
        self.slice_argument.unwrap_or(self.slice)
    }
}
