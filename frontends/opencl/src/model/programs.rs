//! Programs and kernels.

use std::sync::Arc;

use coincide_compilers::clang::{KernelInterface, ParameterInterface};
use coincide_frontend::Event;
use coincide_sim::direct;
use opencl_sys::*;

use super::Model;
use super::builds::{Executable, Unit};
use super::objects::Handle;

#[derive(Default)]
pub struct Program {
    pub devices: Vec<Handle>,
    pub source: Option<Arc<str>>,
    /// What it has been compiled or linked from, or what its binary holds.
    pub units: Vec<Unit>,
    pub binary_type: cl_program_binary_type,
    /// The latest build, if there has been one.
    pub attempt: Option<Attempt>,
    pub executable: Option<Arc<Executable>>,
    /// For each kernel of that, how many work-items its unoptimised build may still try.
    pub allowances: Vec<u64>,
}

pub struct Attempt {
    pub devices: Vec<Handle>,
    pub status: cl_build_status,
    pub options: String,
    pub log: String,
}

#[derive(Clone)]
pub struct Kernel {
    pub program: Handle,
    pub executable: Arc<Executable>,
    /// Its index among the kernels of that.
    pub index: usize,
    pub code: Arc<direct::Kernel>,
    pub arguments: Vec<Option<Argument>>,
}

#[derive(Clone)]
pub enum Argument {
    Bytes(Vec<u8>),
    Local(usize),
    Memory(Handle),
}

/// What a parameter takes.
#[derive(PartialEq, Eq)]
pub enum Takes {
    Value,
    Buffer,
    Local,
    Sampler,
    Image(cl_mem_object_type),
}

impl Takes {
    pub fn of(parameter: &ParameterInterface) -> Self {
        match (&*parameter.base_type, parameter.space) {
            ("sampler_t", _) => Self::Sampler,
            ("image1d_t", _) => Self::Image(CL_MEM_OBJECT_IMAGE1D),
            ("image1d_buffer_t", _) => Self::Image(CL_MEM_OBJECT_IMAGE1D_BUFFER),
            ("image1d_array_t", _) => Self::Image(CL_MEM_OBJECT_IMAGE1D_ARRAY),
            ("image2d_t", _) => Self::Image(CL_MEM_OBJECT_IMAGE2D),
            ("image2d_array_t", _) => Self::Image(CL_MEM_OBJECT_IMAGE2D_ARRAY),
            ("image3d_t", _) => Self::Image(CL_MEM_OBJECT_IMAGE3D),
            (_, 0) => Self::Value,
            (_, 3) => Self::Local,
            _ => Self::Buffer,
        }
    }
}

impl Kernel {
    pub fn interface(&self) -> &KernelInterface {
        &self.executable.kernels[self.index]
    }

    /// What it declares, and what its arguments add.
    pub fn local_bytes(&self) -> usize {
        let given = self
            .arguments
            .iter()
            .map(|it| if let Some(Argument::Local(bytes)) = it { *bytes } else { 0 });
        given.fold(self.code.shared_bytes, usize::saturating_add)
    }
}

impl Model {
    /// What findings call a source: the name of its first kernel in angle brackets, and a number if that is taken.
    pub fn name_source(&mut self, text: &Arc<str>) -> String {
        let words = text
            .split(|next: char| !next.is_alphanumeric() && next != '_')
            .filter(|word| !word.is_empty());
        // Attributes may stand between `kernel` and `void`.
        let mut after = words
            .skip_while(|word| !["kernel", "__kernel"].contains(word))
            .skip_while(|&word| word != "void")
            .skip(1);
        let stem = after.next().filter(|name| !name.starts_with("__")).unwrap_or("source");
        let namesakes = self.source_names.entry(stem.to_owned()).or_default();
        let known = namesakes.iter().position(|other| other == text);
        let name = match known.unwrap_or(namesakes.len()) {
            0 => format!("<{stem}>"),
            index => format!("<{stem}#{}>", index + 1),
        };
        if known.is_none() {
            namesakes.push(text.clone());
            self.reporter.send(Event::Source(name.clone(), text.to_string()));
        }
        name
    }
}
