//! Why a program cannot be decoded.

use crate::limits::{
    MAX_BRANCH_TARGETS, MAX_CONSTANT_BYTES, MAX_FUNCTIONS, MAX_LINKED_BYTES, MAX_PARAMETERS,
    MAX_PRIVATE_BYTES, MAX_REGISTERS, MAX_SHARED_BYTES, MAX_SHARED_VARIABLES,
    MAX_STATIC_SHARED_BYTES, MAX_VARIABLE_BYTES,
};
use crate::program::{Paths, Site};
use crate::text::SyntaxError;
use crate::types::Type;

/// A program that the simulator refuses, with the place in its PTX or its source.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct LoadError {
    place: String,
    cause: DecodeError,
}

/// A [`LoadError`] whose place has not been put into words yet.
pub struct SiteError(pub Site, pub DecodeError);

impl SiteError {
    pub fn at(line: u32, problem: DecodeError) -> Self {
        Self(Site { ptx_line: line, source: None }, problem)
    }

    /// The error for the user. One in a declaration is shown there, and not where the name is used.
    pub fn shown(self, paths: &Paths) -> LoadError {
        let Self(site, cause) = self.1.syntax_error().cloned().map_or(self, Self::from);
        LoadError { place: paths.show(site), cause }
    }
}

impl From<SyntaxError> for SiteError {
    fn from(error: SyntaxError) -> Self {
        Self::at(error.line, DecodeError::Syntax(error))
    }
}

/// What is wrong with a declaration or an instruction.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{}", .0.problem)]
    Syntax(SyntaxError),
    #[error("`{mnemonic}`: {cause}")]
    InInstruction { mnemonic: String, cause: Box<Self> },
    #[error("the simulator does not support the instruction `{0:.80}`")]
    UnknownInstruction(String),
    #[error("the simulator does not support {feature}, which `{name:.80}` is part of")]
    UnsupportedFeature { feature: &'static str, name: String },
    #[error(
        "it needs `.target sm_{needed}` or later, and the module is for sm_{target}; compile it with -arch=compute_{needed}"
    )]
    NewerThanTarget { needed: u32, target: u32 },
    #[error(
        "the kernel declares {0} bytes of shared memory, and a GPU allows {MAX_STATIC_SHARED_BYTES}; use dynamic shared memory for more"
    )]
    TooMuchSharedMemory(usize),
    #[error(
        "the kernel's parameters take {bytes} bytes, and a GPU allows {limit} for this version of PTX and this target"
    )]
    TooLargeParameters { bytes: usize, limit: usize },
    #[error("the simulator does not support it")]
    Unsupported,
    #[error("it takes {wanted} operands, not {given}")]
    OperandCount { wanted: usize, given: usize },
    /// An operand has the wrong form. The text is the rule that it breaks.
    #[error("{0}")]
    OperandForm(&'static str),
    #[error("it cannot be made of {0} parts")]
    PartCount(u32),
    #[error("it needs {0} registers in braces")]
    VectorLength(usize),
    #[error("the function takes arguments of {arguments:?} bytes, and returns {results:?}")]
    Signature { arguments: Vec<usize>, results: Vec<usize> },
    #[error("`{name}` {problem}")]
    Name { name: String, problem: NameProblem },
    #[error("the address of `{name}` does not fit in {bits} bits")]
    NarrowAddress { name: String, bits: u32 },
    #[error("an initial value of `{0}` does not have its type")]
    InitialValue(String),
    #[error("a function may need at most {MAX_REGISTERS} registers at once")]
    TooManyRegisters,
    #[error("a kernel may have at most {MAX_PARAMETERS} parameters")]
    TooManyParameters,
    #[error("the modules of a program may have at most {MAX_LINKED_BYTES} bytes")]
    TooMuchText,
    #[error("a module may have at most {MAX_FUNCTIONS} functions")]
    TooManyFunctions,
    #[error("a kernel may have at most {MAX_SHARED_VARIABLES} shared variables")]
    TooManySharedVariables,
    #[error("a kernel may have at most {MAX_BRANCH_TARGETS} entries in its branch tables")]
    TooManyBranchTargets,
}

/// The features that the simulator lacks, each with what the names of its instructions, registers and
/// functions have in them.
const LACKING: [(&str, &[&str]); 7] = [
    ("the Tensor Memory Accelerator (TMA)", &[".bulk", "tensormap", "_tx"]),
    ("thread block clusters", &["cluster", "mapa.", "getctarank"]),
    ("warpgroup matrix products", &["wgmma"]),
    ("sparse matrix products", &["mma.sp"]),
    ("launches from a kernel", &["cudaCDP", "cudaLaunchDevice", "cudaGetParameterBuffer"]),
    ("mipmaps and gradients", &["tex.grad"]),
    ("cache policies", &["createpolicy", "cache_hint"]),
];

impl DecodeError {
    /// The error for a `name` that is part of a feature which the simulator lacks, if it is.
    pub fn lacking(name: &str) -> Option<Self> {
        let has_it = |(_, parts): &(_, &[&str])| parts.iter().any(|part| name.contains(part));
        let (feature, _) = LACKING.into_iter().find(has_it)?;
        Some(Self::UnsupportedFeature { feature, name: name.to_owned() })
    }

    fn syntax_error(&self) -> Option<&SyntaxError> {
        match self {
            Self::Syntax(error) => Some(error),
            Self::InInstruction { cause, .. } => cause.syntax_error(),
            _ => None,
        }
    }
}

/// What is wrong with a name, or with the way that it is used.
#[derive(Debug, thiserror::Error)]
pub enum NameProblem {
    #[error("is defined twice")]
    DefinedTwice,
    #[error("has no definition here, and the simulator supplies none")]
    NotDefined,
    #[error("is not declared")]
    NotDeclared,
    #[error("is not declared, and is no register that the simulator has")]
    UnknownRegister,
    #[error("is not a label")]
    NotALabel,
    #[error("is not a register")]
    NotARegister,
    #[error("is {}, not {}", register_of(*declared), register_of(*wanted))]
    RegisterSize { declared: Type, wanted: Type },
    #[error("is too small for an address")]
    TooSmallForAddress,
    #[error("is not in that state space")]
    WrongSpace,
    #[error("has no address")]
    NoAddress,
    #[error("has no address to start a variable with")]
    NoInitialAddress,
    #[error("takes a thread's memory past {MAX_PRIVATE_BYTES} bytes")]
    BeyondPrivateMemory,
    #[error("has {0} bytes, and a group at most {MAX_SHARED_BYTES}")]
    BeyondSharedMemory(usize),
    #[error("takes the program's constants to {0} bytes, and a GPU allows {MAX_CONSTANT_BYTES}")]
    BeyondConstantMemory(usize),
    #[error("takes the program's variables past {MAX_VARIABLE_BYTES} bytes")]
    BeyondVariableMemory,
}

impl NameProblem {
    /// The error that `name` has this problem.
    pub fn of(self, name: &str) -> DecodeError {
        DecodeError::Name { name: name.to_owned(), problem: self }
    }
}

fn register_of(ty: Type) -> String {
    match ty {
        Type::PRED => "a predicate".to_owned(),
        _ => format!("a {}-bit register", ty.bits),
    }
}
