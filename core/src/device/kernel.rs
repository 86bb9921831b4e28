//! Kernels, and the validation of a launch against a kernel's signature and a device's limits.

use std::sync::Arc;

use super::{Device, DeviceId};
use crate::Error;
use crate::backend::{Arg, CheckedLaunch, DeviceError, DeviceInfo, Handle, KernelInfo, Slice};
use crate::error::require;

/// A grid and its arguments.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Launch {
    /// The groups to run.
    pub groups: [u32; 3],
    /// Work-items in each group.
    pub group_size: [u32; 3],
    /// The arguments, without a sliceable kernel's leading one.
    pub args: Vec<Arg>,
    /// CUDA's dynamic shared memory, in bytes.
    pub shared_bytes: usize,
    /// Whether all groups must run at once, so that they can use CUDA's barrier of the whole grid.
    pub cooperative: bool,
    /// What OpenCL's `get_work_dim` returns. It is raised to what the grid and the offset need.
    pub dimensions: u32,
    /// What OpenCL adds to global ids. Other languages ignore it.
    pub global_offset: [usize; 3],
    /// Where `groups` lies in a larger logical launch, if it is a slice of one.
    pub slice: Option<Slice>,
}

impl Launch {
    /// A whole launch with no dynamic shared memory.
    pub fn new(groups: [u32; 3], group_size: [u32; 3], args: Vec<Arg>) -> Self {
        Self {
            groups,
            group_size,
            args,
            shared_bytes: 0,
            cooperative: false,
            dimensions: 1,
            global_offset: [0; 3],
            slice: None,
        }
    }
}

impl<'a> CheckedLaunch<'a> {
    /// A launch that was validated on the other side of a plug-in's interface.
    #[doc(hidden)]
    pub fn validated_elsewhere(kernel: &'a Handle, name: &'a str, launch: &'a Launch) -> Self {
        let whole = Slice { first_group: [0; 3], all_groups: launch.groups };
        Self {
            kernel,
            name,
            groups: launch.groups,
            group_size: launch.group_size,
            shared_bytes: launch.shared_bytes,
            cooperative: launch.cooperative,
            dimensions: launch.dimensions,
            global_offset: launch.global_offset,
            slice: launch.slice.unwrap_or(whole),
            args: &launch.args,
            slice_argument: None,
        }
    }
}

/// One kernel of a [`Module`](super::Module).
#[derive(Debug, Clone)]
pub struct Kernel {
    pub(super) name: Arc<str>,
    pub(super) device: DeviceId,
    pub(super) handle: Handle,
    pub(super) info: Arc<KernelInfo>,
    pub(super) sliceable: bool,
}

impl Kernel {
    /// The kernel's signature and limits.
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// The backend's own object for it.
    #[doc(hidden)]
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Supplies a sliceable kernel's leading argument, and validates the launch.
    pub(super) fn check<'a>(
        &'a self,
        device: &Device,
        launch: &'a mut Launch,
    ) -> Result<CheckedLaunch<'a>, Error> {
        require!(self.device == device.id(), "`{}` was compiled for another device", self.name);
        let whole = Slice { first_group: [0; 3], all_groups: launch.groups };
        let slice = launch.slice.unwrap_or(whole);
        if self.sliceable {
            launch.args.insert(0, Arg::Value(bytemuck::bytes_of(&slice).to_vec()));
        }
        self.check_args(device, &launch.args)?;
        self.check_limits(device.info(), launch)
            .map_err(|why| Error::BeyondLimit(why.to_string()))?;
        self.check_slice(device.info(), launch.groups, slice)?;
        if launch.cooperative && !device.info().cooperative_launches {
            return Err(
                DeviceError::Unsupported("the device has no cooperative launches".into()).into()
            );
        }
        let is_whole = slice == whole || launch.groups.contains(&0);
        require!(
            is_whole || !launch.cooperative,
            "a cooperative launch of `{}` cannot be sliced",
            self.name
        );
        let is_used = |axis: usize| {
            slice.all_groups[axis] > 1
                || launch.group_size[axis] > 1
                || launch.global_offset[axis] > 0
        };
        let needed = (1..=3).rfind(|&count| is_used(count as usize - 1)).unwrap_or(1);
        Ok(CheckedLaunch {
            kernel: &self.handle,
            name: &self.name,
            groups: launch.groups,
            group_size: launch.group_size,
            shared_bytes: launch.shared_bytes,
            cooperative: launch.cooperative,
            dimensions: launch.dimensions.clamp(needed, 3),
            global_offset: launch.global_offset,
            slice: if self.sliceable { whole } else { slice },
            args: &launch.args,
            slice_argument: self.sliceable.then_some(slice),
        })
    }

    fn check_args(&self, device: &Device, args: &[Arg]) -> Result<(), Error> {
        let (name, parameters) = (&self.name, &self.info.parameters);
        require!(
            args.len() == parameters.len(),
            "`{name}` takes {} arguments, not {}",
            parameters.len(),
            args.len()
        );
        let alignment = device.info().alignment;
        for (position, (parameter, arg)) in (1..).zip(parameters.iter().zip(args)) {
            require!(
                parameter.accepts(arg),
                "argument {position} of `{name}` must be {parameter}, not {arg}"
            );
            require!(
                device.info().addresses || !matches!(arg, Arg::Address(_)),
                "argument {position} of `{name}` is an address, and this device has none"
            );
            if let Arg::Buffer(view) = arg {
                require!(
                    view.device == self.device,
                    "argument {position} of `{name}`, {arg}, is on another device"
                );
                require!(
                    view.is_empty() || view.range().start.is_multiple_of(alignment),
                    "argument {position} of `{name}`, {arg}, must start at a multiple of \
                     {alignment} bytes, not at {}",
                    view.range().start
                );
            }
        }
        Ok(())
    }

    fn check_limits(&self, device: &DeviceInfo, launch: &Launch) -> Result<(), Error> {
        let (name, size) = (&self.name, launch.group_size);
        let within =
            |sizes: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| sizes[axis] <= limits[axis]);
        let items: u128 = size.iter().copied().map(u128::from).product();
        let reason = self
            .info
            .limiting_registers
            .map(|count| format!(", since each thread takes {count} registers"));
        let reason = reason.unwrap_or_default();
        require!(
            (1..=self.info.max_group_size.into()).contains(&items)
                && within(size, device.max_group_size),
            "`{name}` cannot run in groups of {size:?}: the limits are {:?}, and 1 to {} in all{reason}",
            device.max_group_size,
            self.info.max_group_size
        );
        // A kernel without a slice argument sees the ids of the whole grid, so that grid must fit.
        let shown = launch.slice.filter(|_| !self.sliceable).map(|slice| slice.all_groups);
        let groups = shown.unwrap_or(launch.groups);
        require!(
            within(groups, device.max_groups),
            "`{name}` cannot run {groups:?} groups: the limits are {:?}",
            device.max_groups
        );
        let total: u128 = groups.into_iter().map(u128::from).product();
        if let Some(most) = device.max_total_groups {
            require!(
                total <= most.into(),
                "`{name}` cannot run {groups:?} groups: that is {total} in all, and the limit is {most}"
            );
        }
        let most = device.max_global_size.unwrap_or(u64::MAX);
        for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
            let items = u128::from(groups[axis]) * u128::from(size[axis]);
            let end = items + launch.global_offset[axis] as u128;
            require!(
                end <= most.into(),
                "`{name}` cannot run with global ids up to {end} along {letter}: the limit is {most}"
            );
        }
        let declared = self.info.local_memory.saturating_add(launch.shared_bytes);
        let local = launch.args.iter().fold(declared, |total, arg| match arg {
            Arg::Local(bytes) => total.saturating_add(*bytes),
            _ => total,
        });
        require!(
            local <= device.local_memory,
            "`{name}` needs {local} bytes of local memory, and the device has {}",
            device.local_memory
        );
        Ok(())
    }

    fn check_slice(
        &self,
        device: &DeviceInfo,
        groups: [u32; 3],
        slice: Slice,
    ) -> Result<(), Error> {
        let (name, first, all) = (&self.name, slice.first_group, slice.all_groups);
        let fits =
            |axis: usize| first[axis].checked_add(groups[axis]).is_some_and(|end| end <= all[axis]);
        require!(
            (0..3).all(fits),
            "a slice of `{name}`, {groups:?} groups at {first:?}, lies outside its grid of {all:?}"
        );
        if groups != all && !self.sliceable && !device.slices_any_kernel {
            return Err(Error::Unsupported(format!(
                "`{name}` cannot be sliced: this device would show it only the slice's group ids"
            )));
        }
        Ok(())
    }
}
