//! NVIDIA's assembler, which says whether a GPU takes a module and what its kernels need. It needs no GPU.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fs, io};

use coincide_core::backend::ProgramCache;

use crate::{target_of, tool};

/// A module that ends in this comment and a number has been compiled for at most so many registers.
const REGISTER_LIMIT: &str = "\n// --maxrregcount=";
const INPUT: &str = "unit.ptx";

/// An installation of ptxas.
#[derive(Debug, Clone)]
pub struct Ptxas(PathBuf);

/// What to assemble.
#[derive(Clone, Copy)]
pub struct Assembly<'a> {
    /// One module.
    pub ptx: &'a str,
    /// What messages call it.
    pub path: &'a str,
    /// The compute capability of the GPU, such as 90.
    pub capability: u32,
    /// The one kernel to assemble, if not all are wanted.
    pub kernel: Option<&'a str>,
    /// Whether it will be linked with other modules.
    pub is_partial: bool,
}

/// What a kernel takes on a GPU.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resources {
    /// For each thread.
    pub registers: u32,
    /// The static shared memory of a block.
    pub shared_bytes: usize,
    /// The stack that it is known to need.
    pub stack_bytes: usize,
    /// The stack that a call of it or of each of its functions takes, by their names.
    pub frames: HashMap<String, usize>,
}

/// Why there are no [`Resources`].
#[derive(Debug, Clone, thiserror::Error)]
pub enum AssemblyError {
    /// A GPU would refuse the module. The text is that of ptxas.
    #[error("NVIDIA's assembler refuses it: {0}")]
    Refused(String),
    /// ptxas cannot say, for this reason.
    #[error(
        "{0}, so nothing has checked that a GPU's assembler takes the PTX, or that a block's registers fit, \
         and the size of a stack is only estimated; install the CUDA toolkit or PyPI's nvidia-cuda-nvcc, \
         and add its ptxas to PATH or set COINCIDE_PTXAS"
    )]
    Unchecked(String),
}

/// Makes later assemblies of `ptx` keep to so many registers, as a build or a program has asked.
pub fn limit_registers(ptx: &mut String, registers: u32) {
    ptx.extend([REGISTER_LIMIT, &registers.to_string()]);
}

impl Ptxas {
    /// Takes `COINCIDE_PTXAS`, or looks on the path, beside nvcc and in the toolkit's usual place.
    pub fn find() -> Result<Self, AssemblyError> {
        let found = tool::find_in_toolkit("COINCIDE_PTXAS", "ptxas");
        found.map(Self).ok_or_else(|| AssemblyError::Unchecked("ptxas was not found".into()))
    }

    /// The resources of each kernel that is assembled, by its name.
    pub fn assemble(
        &self,
        assembly: Assembly<'_>,
    ) -> Result<HashMap<String, Resources>, AssemblyError> {
        let Assembly { ptx, path, capability, kernel, is_partial } = assembly;
        let (_, suffix) = target_of(ptx).unwrap_or_default();
        let mut flags = vec!["--verbose".to_owned(), format!("--gpu-name=sm_{capability}{suffix}")];
        flags.extend(kernel.map(|name| format!("--entry={name}")));
        flags.extend(is_partial.then(|| "--compile-only".to_owned()));
        let limit =
            ptx.rsplit_once(REGISTER_LIMIT).and_then(|(_, count)| count.parse::<u32>().ok());
        flags.extend(limit.map(|count| format!("--maxrregcount={count}")));

        let cache = ProgramCache::entry(ptx, &flags.join("\n"), &tool::stamp(&self.0), "");
        if let Some((log, _)) = cache.load() {
            return Ok(parse(&log));
        }
        let unchecked = |why: &str| AssemblyError::Unchecked(format!("{} {why}", self.0.display()));
        let (is_accepted, log) = self
            .run(&flags, ptx)
            .map_err(|error| unchecked(&format!("cannot be run ({error})")))?;
        if is_accepted {
            cache.store(&log, &[]);
            return Ok(parse(&log));
        }
        let is_complaint = |line: &&str| {
            (line.contains("error") || line.contains("fatal")) && !line.contains("assembly aborted")
        };
        match Vec::from_iter(log.lines().filter(is_complaint).take(8)).join("\n") {
            said if said.contains("Unsupported .version") || said.contains("option 'gpu-name'") => {
                Err(unchecked("does not know this GPU or this version of PTX"))
            }
            said if said.is_empty() => Err(unchecked("has failed with no message")),
            said => Err(AssemblyError::Refused(
                said.replace(&format!("ptxas {INPUT}, line "), &format!("{path}:")),
            )),
        }
    }

    fn run(&self, flags: &[String], ptx: &str) -> io::Result<(bool, String)> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(INPUT), Vec::from_iter(crate::in_ascii(ptx)))?;
        let output = Command::new(&self.0)
            .args(flags)
            .arg(INPUT)
            .current_dir(&folder)
            .stdin(Stdio::null())
            .output()?;
        Ok((
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        ))
    }
}

/// The number that stands before `unit` in `text`.
fn number_before(text: &str, unit: &str) -> Option<usize> {
    text.split_once(unit)?.0.split_whitespace().next_back()?.parse().ok()
}

fn parse(log: &str) -> HashMap<String, Resources> {
    let frames_in = |part: &str| {
        let frame = |text: &str| {
            Some((
                text.split_whitespace().next()?.to_owned(),
                number_before(text, " bytes stack frame")?,
            ))
        };
        HashMap::from_iter(part.split("Function properties for ").skip(1).filter_map(frame))
    };
    // A module that will be linked lists its functions once, and any other for each kernel anew.
    let parts = Vec::from_iter(log.split("Compiling entry function '").skip(1));
    let kernel = |part: &&str| {
        let name = part.split_once('\'')?.0;
        let frames = frames_in(if parts.len() == 1 { log } else { part });
        let resources = Resources {
            registers: number_before(part, " registers")? as u32,
            shared_bytes: number_before(part, " bytes smem").unwrap_or(0),
            stack_bytes: number_before(part, " bytes cumulative stack")
                .or(frames.get(name).copied())
                .unwrap_or(0),
            frames,
        };
        Some((name.to_owned(), resources))
    };
    parts.iter().filter_map(kernel).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_of_a_log_has_its_own_resources() {
        let kernel = |name, frame, used| {
            format!(
                "ptxas info : Compiling entry function '{name}' for 'sm_90'\nptxas info : Function properties for {name}\n\
                 8 bytes stack frame, 0 bytes spill stores\nptxas info : Used {used}\n\
                 ptxas info : Function properties for f\n {frame} bytes stack frame, 4 bytes spill stores\n"
            )
        };
        let all = parse(
            &(kernel("a", 24, "40 registers, 96 bytes smem")
                + &kernel("b", 32, "8 registers, 40 bytes cumulative stack size")),
        );
        let summary = |name: &str| {
            (
                all[name].registers,
                all[name].shared_bytes,
                all[name].stack_bytes,
                all[name].frames["f"],
            )
        };
        assert_eq!([summary("a"), summary("b")], [(40, 96, 8, 24), (8, 0, 40, 32)]);
    }
}
