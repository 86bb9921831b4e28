//! clang with libclc, which turn OpenCL C into PTX.

use std::env;
use std::path::{Path, PathBuf};

use coincide_core::backend::{DeviceError, Unavailable};
use coincide_core::program::{CompileOptions, Math};

use crate::{Build, cached, padding, tool, users_flags};

/// The one that is tested comes first.
const PROGRAMS: [&str; 4] = ["clang-19", "clang-20", "clang-21", "clang"];
const LIBRARY_FOLDERS: [&str; 3] = ["/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc"];

/// With `nvcl` in place of libclc's own `nvidiacl`, the PTX says where each pointer parameter
/// points to. The linker warns of the difference.
const TARGET: &str = "-S -target nvptx64--nvcl -march=sm_70 -Xclang -target-feature -Xclang +ptx78";
const OPENCL: &str = "-x cl -cl-std=CL1.2 -Wno-linker-warnings -gline-directives-only \
    -fdebug-compilation-dir=. -Xclang -cl-ext=+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";

/// An installation of clang and of libclc's built-in functions.
#[derive(Debug, Clone)]
pub struct Clang {
    program: PathBuf,
    library: PathBuf,
}

impl Clang {
    /// Takes `COINCIDE_CLANG` and `COINCIDE_LIBCLC`, or looks in the usual places.
    pub fn find() -> Result<Self, Unavailable> {
        let missing = |what: &str| {
            Unavailable::new(
                format!("OpenCL C needs clang and libclc, and {what} was not found"),
                "install both (Debian, Ubuntu: clang-19 and libclc-19)",
            )
        };
        let program = tool::find("COINCIDE_CLANG", &PROGRAMS).ok_or_else(|| missing("clang"))?;
        let candidates = match env::var_os("COINCIDE_LIBCLC").filter(|path| !path.is_empty()) {
            Some(path) => vec![path.into()],
            None => {
                LIBRARY_FOLDERS.map(|folder| Path::new(folder).join("nvptx64--nvidiacl.bc")).into()
            }
        };
        let library = candidates.into_iter().find(|path| path.is_file());
        Ok(Self { program, library: library.ok_or_else(|| missing("libclc"))? })
    }

    /// Compiles OpenCL C.
    pub fn build(&self, text: &str, options: &CompileOptions) -> Result<Build, DeviceError> {
        let library = self.library.to_string_lossy();
        let link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", &library];
        let math: &[&str] = match options.math {
            Math::Strict => &["-ffp-contract=off", "-cl-fp32-correctly-rounded-divide-sqrt"],
            Math::Native => &[],
            Math::Fast => &["-cl-fast-relaxed-math"],
        };
        let level = if options.optimise { "-O2" } else { "-O0" };
        let ours = TARGET
            .split(' ')
            .chain(OPENCL.split(' '))
            .chain(link)
            .chain(math.iter().copied())
            .chain([level]);
        let mut flags: Vec<String> = ours.map(str::to_owned).chain(users_flags(options)).collect();
        // For this target clang takes OpenCL's own flag and ignores it.
        if let Some(at) = flags.iter().position(|flag| flag == "-cl-denorms-are-zero") {
            let effective = ["-Xclang", "-fdenormal-fp-math-f32=preserve-sign"];
            flags.splice(at..=at, effective.map(str::to_owned));
        }
        let compiler = tool::stamp(&self.program) + &tool::stamp(&self.library);
        cached(text, options, &flags, &compiler, || {
            Ok((self.compile(text, &flags, level)?, Vec::new()))
        })
    }

    fn compile(&self, text: &str, flags: &[String], level: &str) -> Result<String, DeviceError> {
        let mut ptx = tool::run(&self.program, flags, "unit.cl", text)?;
        if ptx.contains("] = {") {
            let code = tool::run(
                &self.program,
                &[flags, &["-emit-llvm".into()]].concat(),
                "unit.cl",
                text,
            )?;
            if let Some(code) = padding::widen_variables(&code) {
                let as_it_is = [level, "-Xclang", "-disable-llvm-passes"];
                let flags: Vec<_> = TARGET.split(' ').chain(as_it_is).collect();
                ptx = tool::run(&self.program, &flags, "unit.ll", &code)?;
            }
        }
        // clang 19 puts some of its labels for debuggers into the middle of a `call`.
        Ok(ptx.split_inclusive('\n').filter(|line| !line.starts_with("$L__tmp")).collect())
    }
}
