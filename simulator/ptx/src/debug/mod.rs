//! The debug information that `nvcc -G` and `clang -g` put into PTX: the names, types and places of
//! the source's variables.

mod entries;
mod sections;
mod types;

use rustc_hash::FxHashMap;

pub(crate) use types::Member;
pub use types::SourceType;

/// A variable or a parameter, as the source declares it.
#[derive(Clone)]
pub struct SourceVariable {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: SourceType,
}

/// What one module says about its source.
#[derive(Default)]
pub(crate) struct DebugInfo {
    /// Whether one of NVIDIA's compilers made it. Their unoptimised code follows the source closely.
    pub is_from_nvidia: bool,
    /// By their names in the PTX, the shared, global and constant variables, and some parameters.
    pub symbols: FxHashMap<String, SourceVariable>,
    /// By their names in the PTX. The compiler's own library has none.
    pub functions: FxHashMap<String, FunctionInfo>,
}

/// What a module says about one function, and about the functions that are inlined into it.
#[derive(Default)]
pub(crate) struct FunctionInfo {
    pub result: Option<SourceType>,
    pub parameters: Vec<SourceVariable>,
    /// The variables in its private memory, each after its offset.
    pub frame: Vec<(usize, SourceVariable)>,
    /// By a register's name, the types of the variables that it holds.
    pub registers: FxHashMap<String, Vec<SourceType>>,
    /// Its `__shared__` variables, as far as pointers that were added to its source describe them.
    pub shared: Vec<SourceVariable>,
    /// By the label at which they start, the labels at which inlined calls end, from the outermost on.
    pub inlined: FxHashMap<String, Vec<String>>,
}

impl DebugInfo {
    /// Reads a module's sections, each given by its name and its body. A GPU runs a module whatever
    /// these hold, so one whose sections make no sense counts as having none.
    pub fn read<'a>(sections: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        entries::read(&sections::assemble(sections)?).ok()
    }
}
