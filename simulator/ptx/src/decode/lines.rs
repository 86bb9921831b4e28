//! Notes which lines of the source each block stands for, so that coverage can be counted by blocks.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::debug::FunctionInfo;
use crate::forms::Opcode;
use crate::outline::Module;
use crate::program::{BlockLines, LineCopy, Site, SourceLocation};
use crate::text::syntax::Instruction;

/// Calls that are inlined deeper than this count only for the innermost lines.
const MAX_INLINED_FRAMES: usize = 64;

/// A place in the source, and a hash of the inlined calls that lead to it.
type Frame = (SourceLocation, u64);

/// Follows the `.loc` directives of one function.
#[derive(Default)]
pub struct LineTracker {
    /// For each place, the frames that it was last seen with. Its own comes first.
    frames: FxHashMap<SourceLocation, Vec<Frame>>,
    current: Option<SourceLocation>,
    /// Whether a branch may have come in since the current place was named.
    is_inherited: bool,
    /// The inlined calls that only the debug information tells of. Each has the label at which it ends, and a number.
    open_calls: Vec<(String, u64)>,
    call_count: u64,
}

impl LineTracker {
    pub fn move_to(&mut self, at: SourceLocation, inlined_at: Option<SourceLocation>) {
        let callers = inlined_at
            .map(|caller| self.frames.get(&caller).cloned().unwrap_or_else(|| vec![(caller, 0)]));
        let callers = callers.unwrap_or_default();
        let described = self.open_calls.last().map_or(0, |(_, number)| *number);
        let own = (at, callers.first().map_or(described, |caller| FxBuildHasher.hash_one(caller)));
        self.frames.insert(at, [own].into_iter().chain(callers).take(MAX_INLINED_FRAMES).collect());
        (self.current, self.is_inherited) = (Some(at), false);
    }

    /// Passes a `label` of a `function`, which `is_target` if a branch leads there.
    pub fn pass_label(&mut self, label: &str, is_target: bool, function: Option<&FunctionInfo>) {
        self.is_inherited |= is_target;
        self.open_calls.retain(|(end, _)| end != label);
        for end in function.and_then(|function| function.inlined.get(label)).into_iter().flatten() {
            self.call_count += 1;
            if self.open_calls.len() < MAX_INLINED_FRAMES {
                self.open_calls.push((end.clone(), self.call_count));
            }
        }
    }

    /// Adds an `instruction` of `module` to a `block`.
    pub fn add(&self, block: &mut BlockLines, module: &Module, instruction: &Instruction<'_>) {
        let (ptx_line, is_guarded) = (instruction.line, instruction.guard.is_some());
        let Some(frames) = self.current.map(|at| &self.frames[&at]) else {
            // PTX that names no source is its own.
            if self.frames.is_empty() && !module.has_sources {
                block.lines.push(LineCopy { site: Site { ptx_line, source: None }, copy: 0 });
                block.has_own_branch = is_guarded;
            }
            return;
        };
        let is_own = |(at, _): &&Frame| at.line > 0 && !module.installed_files.contains(&at.file);
        // Where branches meet, the compiler adds moves and jumps that seem to belong to the last of those branches.
        let is_plumbing = self.is_inherited
            && !is_guarded
            && instruction
                .form
                .as_ref()
                .is_some_and(|form| matches!(form.opcode, Opcode::Mov | Opcode::Bra));
        for &(at, copy) in frames.iter().filter(is_own).filter(|_| !is_plumbing) {
            let is_it = |known: &LineCopy| (known.site.source, known.copy) == (Some(at), copy);
            if !block.lines.iter().rev().take(MAX_INLINED_FRAMES).any(is_it) {
                block.lines.push(LineCopy { site: Site { ptx_line, source: Some(at) }, copy });
            }
        }
        block.last_copy = frames.iter().find(is_own).map_or(0, |(_, copy)| *copy);
        block.has_own_branch = is_guarded && is_own(&&frames[0]);
    }
}
