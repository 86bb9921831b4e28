//! clang with libclc, which turn OpenCL C into PTX.

mod byte_pairs;
mod code;
mod interface;
mod marks;
mod signatures;

use std::env;
use std::path::{Path, PathBuf};

use coincide_core::backend::{DeviceError, Unavailable};
use coincide_core::program::{CompileOptions, Math};

use crate::{Build, Request, debug_source, folder_flags, padding, tool};
pub use interface::{Interface, KernelInterface, ParameterInterface};
pub use signatures::{ShippedSignatures, Signature, SignatureError};

/// The one that is tested comes first.
const PROGRAMS: [&str; 4] = ["clang-19", "clang-20", "clang-21", "clang"];
const LIBRARY_FOLDERS: [&str; 3] = ["/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc"];

/// With `nvcl` in place of libclc's own `nvidiacl`, the PTX says where each pointer parameter
/// points to. The linker warns of the difference.
const TARGET: &str = "-S -target nvptx64--nvcl -march=sm_70 -Xclang -target-feature -Xclang +ptx78";
const OPENCL: &str = "-x cl -Wno-linker-warnings -fdebug-compilation-dir=. \
    -Xclang -cl-ext=+cl_khr_fp16,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";

const NO_PASSES: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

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
        let flags = self.flags(options);
        self.cached((text, options), &flags, || self.compile(text, &flags, level(options)))
    }

    /// What `compile` gives, which runs clang on a `text` with these `flags`.
    fn cached(
        &self,
        (text, options): (&str, &CompileOptions),
        flags: &[String],
        compile: impl FnOnce() -> Result<String, DeviceError>,
    ) -> Result<Build, DeviceError> {
        let compiler = tool::stamp(&self.program) + &tool::stamp(&self.library) + marks::VERSION;
        let other_inputs = match options.reads_files(text) {
            true => tool::preprocessed(&self.program, flags, "unit.cl", text),
            false => Some(String::new()),
        };
        Request::new(text, options, flags, &compiler)
            .cached(other_inputs, || Ok((compile()?, Vec::new())))
    }

    /// Those of [`Self::own_flags`], and those that link libclc.
    fn flags(&self, options: &CompileOptions) -> Vec<String> {
        let library = self.library.to_string_lossy();
        let link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", &library].map(str::to_owned);
        [link.into(), Self::own_flags(options)].concat()
    }

    /// Ours, and then the user's. clang follows the last of two flags that set the same thing.
    fn own_flags(options: &CompileOptions) -> Vec<String> {
        let math = [
            (options.opencl_forbids_contraction(), "-ffp-contract=off"),
            (options.opencl_divides_exactly(), "-cl-fp32-correctly-rounded-divide-sqrt"),
            (options.math == Math::Fast, "-cl-fast-relaxed-math"),
        ];
        let math = math.into_iter().filter_map(|(applies, flag)| applies.then_some(flag));
        let (version, further) = options.opencl_flags();
        let ours = TARGET.split(' ').chain(OPENCL.split(' ')).chain([version]);
        // By C99's rule a plain `inline` function has no body unless the optimiser inlines it.
        let by_level: &[&str] = if level(options) == "-O0" {
            &["-fgnu89-inline", "-g"]
        } else {
            &["-gline-directives-only"]
        };
        let ours = ours
            .chain(math)
            .chain([level(options)])
            .chain(by_level.iter().copied())
            .map(str::to_owned);
        let further = further.flat_map(|flag| match flag {
            // For this target clang takes OpenCL's own flag and ignores it.
            "-cl-denorms-are-zero" => vec!["-Xclang", "-fdenormal-fp-math-f32=preserve-sign"],
            flag => vec![flag],
        });
        ours.chain(folder_flags(options)).chain(further.map(str::to_owned)).collect()
    }

    fn compile(&self, text: &str, flags: &[String], level: &str) -> Result<String, DeviceError> {
        let run = |flags: &[&str], file, text: &str| tool::run(&self.program, flags, file, text);
        let (flags, target) = (
            Vec::from_iter(flags.iter().map(String::as_str)),
            Vec::from_iter(TARGET.split(' ').chain([level, "-fdwarf-directory-asm"])),
        );
        let ptx = if level == "-O0" {
            // The library is inlined only by the second run, when the user's code has its marks.
            let code = marks::add(&run(
                &[&flags[..], &["-emit-llvm"], &NO_PASSES].concat(),
                "unit.cl",
                text,
            )?);
            run(&target, "unit.ll", &mended(&code).unwrap_or(code))? + debug_source::RESTRICT_MARK
        } else {
            // Going through the intermediate code takes two more runs, and few sources need that.
            let ptx = run(&flags, "unit.cl", text);
            let may_be_wrong =
                |ptx: &String| ptx.contains("] = {") || byte_pairs::may_be_passed(ptx);
            let code = (ptx.as_ref().map_or(true, may_be_wrong))
                .then(|| run(&[&flags[..], &["-emit-llvm"]].concat(), "unit.cl", text));
            match code.transpose()?.and_then(|code| mended(&code)) {
                Some(code) => run(&[&target[..], &NO_PASSES].concat(), "unit.ll", &code)?,
                None => ptx?,
            }
        };
        // clang flushes halves along with floats, which `-cl-denorms-are-zero` does not allow.
        let ptx = ptx.replace(".ftz.f16", ".f16");
        // clang 19 puts some of its labels for debuggers into the middle of a `call`.
        Ok(ptx.split_inclusive('\n').filter(|line| !line.starts_with("$L__tmp")).collect())
    }
}

/// Intermediate `code` that avoids the faults of clang's last stage, if it would meet any.
fn mended(code: &str) -> Option<String> {
    let widened = padding::widen_variables(code);
    byte_pairs::pass_as_integers(widened.as_deref().unwrap_or(code)).or(widened)
}

/// clang ignores OpenCL's `-cl-opt-disable` once it is given a level.
fn level(options: &CompileOptions) -> &'static str {
    if options.optimise && !options.has_flag("-cl-opt-disable") { "-O2" } else { "-O0" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_flag_takes_the_place_of_ours() {
        let clang = Clang { program: "clang".into(), library: "libclc.bc".into() };
        for (users, ours) in [
            ("-cl-std=CL3.0", "-cl-std=CL1.2"),
            ("-cl-opt-disable", "-O2"),
            ("-cl-mad-enable", "-ffp-contract=off"),
            ("-cl-fast-relaxed-math", "-cl-fp32-correctly-rounded-divide-sqrt"),
        ] {
            let mut options = CompileOptions::default();
            assert!(clang.flags(&options).contains(&ours.to_owned()));
            options.flags.push(users.into());
            let flags = clang.flags(&options);
            assert!(flags.contains(&users.to_owned()) && !flags.contains(&ours.to_owned()));
        }
    }
}
