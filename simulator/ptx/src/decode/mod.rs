//! From a program's [`Outline`] to the [`Program`] of one kernel. This resolves the names in each
//! function, and checks each instruction's operands against their declarations.

mod async_copies;
mod builder;
mod control;
mod cooperation;
mod demands;
mod facts;
mod instructions;
mod lines;
mod lowering;
mod matrices;
mod mbarriers;
mod members;
mod modes;
mod opencl;
mod textures;
mod transfers;
mod video;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::debug::SourceVariable;
use crate::error::{DecodeError, LoadError, SiteError};
use crate::limits::MAX_REGISTERS;
use crate::outline::Outline;
use crate::program::{Function, MemberArray, Modes, Program, Remark, SharedVariable, Step};
use crate::text::syntax;
use crate::{address, passes};
use builder::{Builder, Built};
use control::Signature;

/// What has been gathered from the functions of one kernel that are built so far.
#[derive(Default)]
struct Loader {
    modes: Modes,
    /// The outline's `.shared` variables by slot, followed by those of the functions.
    shared: Vec<SharedVariable>,
    used_shared: Vec<usize>,
    /// The slot of the shared memory that a driver reserves, once it is used.
    reserved_slot: Option<usize>,
    /// The outline's index of each function that is called. A kernel that is called, as OpenCL
    /// allows, is built again as a function.
    callees: Vec<usize>,
    /// For each of those, its index in the program.
    numbers: FxHashMap<usize, usize>,
    /// By the outline's index, so that a signature is parsed once and not for every call.
    signatures: FxHashMap<usize, Rc<Signature>>,
    calls_a_pointer: bool,
    may_signal_host: bool,
    uses_grid_barrier: bool,
    branch_targets: usize,
    reads_through_cache: bool,
    has_group_copies: bool,
    has_swaps: bool,
    variables: FxHashMap<usize, SourceVariable>,
    member_arrays: Vec<MemberArray>,
    dynamic_arrays: Vec<String>,
}

/// Decodes the kernel with `index` and all that it can call, or says where and why it is refused.
pub fn decode(outline: &Outline, index: usize) -> Result<Program, LoadError> {
    decode_in(outline, index, outline.modes)
}

/// Likewise, with each rounding that the code leaves open moved as `seed` says.
pub fn decode_nudged(outline: &Outline, index: usize, seed: u32) -> Result<Program, LoadError> {
    decode_in(outline, index, Modes { nudges: Some(seed), ..outline.modes })
}

fn decode_in(outline: &Outline, index: usize, modes: Modes) -> Result<Program, LoadError> {
    let loader = Loader { modes, shared: outline.shared.clone(), ..Loader::default() };
    loader.program(outline, index).map_err(|error| error.shown(&outline.paths))
}

impl Loader {
    fn program(mut self, outline: &Outline, index: usize) -> Result<Program, SiteError> {
        let (mut entry, declared) = self.build(outline, index, true)?;
        let parameters = std::mem::take(&mut entry.function.parameters);
        let (mut built, mut pointer_targets) = (vec![entry], FxHashMap::default());
        self.build_callees(outline, &mut built)?;
        if self.calls_a_pointer {
            for &target in outline.pointer_targets() {
                pointer_targets.insert(address::of_function(target), self.number(target));
            }
            self.build_callees(outline, &mut built)?;
        }
        let shared_bytes = self.place_shared();
        let mut functions =
            built.into_iter().map(|built| self.finish(built)).collect::<Result<Vec<_>, _>>()?;
        let is_recursive = demands::is_recursive(&functions, &pointer_targets);
        let module = outline.function(index).0;
        let kernel =
            self.kernel((&declared, module.header), parameters, shared_bytes, is_recursive);
        Ok(Program {
            accesses: passes::number_accesses(&mut functions),
            functions,
            pointer_targets,
            kernel: kernel.map_err(|problem| SiteError::at(declared.line, problem))?,
            shared: self.shared,
            paths: outline.paths.clone(),
            id: (outline.id, index),
            early_exit: outline.modes.early_exit,
            expects_non_finite: outline.modes.expects_non_finite,
            has_debug_info: module.debug().is_some(),
            variables: self.variables.into_iter().collect(),
            member_arrays: self.member_arrays,
            dynamic_arrays: self.dynamic_arrays,
        })
    }

    /// The index in the program of the outline's function with `index`, which will then be built.
    fn number(&mut self, index: usize) -> usize {
        *self.numbers.entry(index).or_insert_with(|| {
            self.callees.push(index);
            self.callees.len()
        })
    }

    fn build_callees(
        &mut self,
        outline: &Outline,
        built: &mut Vec<Built>,
    ) -> Result<(), SiteError> {
        while let Some(&index) = self.callees.get(built.len() - 1) {
            built.push(self.build(outline, index, false)?.0);
        }
        Ok(())
    }

    fn build<'a>(
        &mut self,
        outline: &'a Outline,
        index: usize,
        is_kernel: bool,
    ) -> Result<(Built, syntax::Function<'a>), SiteError> {
        let (module, definition) = outline.function(index);
        let declared = definition.parse(&module.text)?;
        let mut built =
            Builder::build((outline, module), self, &declared, (is_kernel, definition))?;
        built.function.name.clone_from(&definition.name);
        Ok((built, declared))
    }

    fn finish(
        &self,
        Built { mut function, line, shared_constants }: Built,
    ) -> Result<Function, SiteError> {
        for (index, slot) in shared_constants {
            let (_, address) = &mut function.constants[index];
            *address = address.wrapping_add(self.shared[slot].skew.unwrap_or(0) as u64);
        }
        if self.dynamic_arrays.len() < 2 {
            // One such array overlaps no other, and a remark would only slow it down.
            let is_needed =
                |step: &Step| !matches!(step.op.remark(), Some((Remark::DynamicArray(_), _)));
            function.blocks.iter_mut().for_each(|block| block.steps.retain(is_needed));
        }
        passes::run(&mut function, self.modes);
        if function.rows > MAX_REGISTERS {
            return Err(SiteError::at(line, DecodeError::TooManyRegisters));
        }
        Ok(function)
    }
}
