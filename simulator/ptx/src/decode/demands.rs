//! What a kernel asks of a launch and of the device, once all its functions are decoded.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Loader;
use crate::error::DecodeError;
use crate::limits::{
    MAX_PARAMETERS, MAX_STATIC_SHARED_BYTES, RESERVED_SHARED_BYTES, WIDEST_ACCESS,
    max_parameter_bytes,
};
use crate::program::{Call, Callee, End, Function, Kernel, Parameter, SharedVariable};
use crate::text::syntax::{self, Header, Shape};

impl Loader {
    /// The kernel that has been `declared`, whose parameters lie in `ranges`.
    pub(super) fn kernel(
        &self,
        (declared, header): (&syntax::Function<'_>, Header),
        ranges: Vec<Range<usize>>,
        shared_bytes: usize,
        is_recursive: bool,
    ) -> Result<Kernel, DecodeError> {
        let (bytes, limit) = (
            ranges.last().map_or(0, |last| last.end),
            max_parameter_bytes(header.version, header.target),
        );
        if ranges.len() > MAX_PARAMETERS {
            return Err(DecodeError::TooManyParameters);
        } else if self.modes.has_nvidia_limits && bytes > limit {
            return Err(DecodeError::TooLargeParameters { bytes, limit });
        } else if self.modes.has_nvidia_limits && shared_bytes > MAX_STATIC_SHARED_BYTES {
            return Err(DecodeError::TooMuchSharedMemory(shared_bytes));
        }
        let parameters =
            declared.parameters.iter().zip(ranges).map(|(variable, range)| Parameter {
                range,
                scalar: (variable.shape == Shape::Scalar).then_some(variable.element),
                pointee: variable.pointee,
            });
        Ok(Kernel {
            parameters: parameters.collect(),
            required_group_size: declared.required_group_size,
            max_group_size: declared.max_group_size,
            shared_bytes,
            is_recursive,
            uses_grid_barrier: self.uses_grid_barrier,
            may_signal_host: self.may_signal_host,
            has_group_copies: self.has_group_copies,
            has_swaps: self.has_swaps,
            reads_through_cache: self.reads_through_cache,
        })
    }

    /// Lays the shared variables that are used out as NVIDIA's assembler does. Returns the size of them all.
    pub(super) fn place_shared(&mut self) -> usize {
        self.used_shared.sort_unstable_by_key(|&slot| (self.shared[slot].rank, slot));
        self.used_shared.dedup();
        let mut end = 0_usize;
        for &slot in self.used_shared.iter().filter(|&&slot| slot != 0) {
            let variable = &mut self.shared[slot];
            let offset = end.next_multiple_of(variable.alignment);
            (variable.skew, end) = (Some(offset % WIDEST_ACCESS), offset + variable.bytes);
        }
        // The dynamic shared memory follows them.
        if self.used_shared.contains(&0) { end.next_multiple_of(WIDEST_ACCESS) } else { end }
    }

    /// The slot of the shared memory that a driver reserves, where cooperative groups keep large tiles.
    pub(super) fn reserved_slot(&mut self) -> usize {
        *self.reserved_slot.get_or_insert_with(|| {
            let name = "the shared memory that the driver reserves".into();
            self.shared.push(SharedVariable {
                name,
                bytes: RESERVED_SHARED_BYTES,
                skew: Some(0),
                ..Default::default()
            });
            self.shared.len() - 1
        })
    }
}

/// Whether any of `functions` can lead to itself. A call through a pointer can lead to all `targets`.
pub fn is_recursive(functions: &[Function], targets: &FxHashMap<u64, usize>) -> bool {
    // One more node stands between the calls through pointers and their targets.
    let callees_of = |function: &Function| {
        Vec::from_iter(function.blocks.iter().filter_map(|block| match block.end {
            End::Call(Call { callee: Callee::Function(index), .. }, _) => Some(index),
            End::Call(Call { callee: Callee::Pointer(_), .. }, _) => Some(functions.len()),
            _ => None,
        }))
    };
    let callees = Vec::from_iter(
        functions.iter().map(callees_of).chain([targets.values().copied().collect()]),
    );
    let mut callers = vec![0_usize; callees.len()];
    callees.iter().flatten().for_each(|&callee| callers[callee] += 1);
    let mut uncalled = Vec::from_iter((0..callers.len()).filter(|&index| callers[index] == 0));
    while let Some(index) = uncalled.pop() {
        for &callee in &callees[index] {
            callers[callee] -= 1;
            uncalled.extend((callers[callee] == 0).then_some(callee));
        }
    }
    callers.iter().any(|&count| count > 0)
}
