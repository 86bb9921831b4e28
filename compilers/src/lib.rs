//! The compilers that turn CUDA and OpenCL C into PTX. They are found at run time, and their output
//! is cached on disk. This crate serves coincide's own backends, and its API is not stable.

pub mod clang;
pub mod cuobjdump;
pub mod debug_source;
pub mod nvcc;
#[allow(unsafe_code)]
pub mod nvrtc;
mod padding;
pub mod ptxas;
pub mod templates;
mod tool;
pub mod wheels;

use coincide_core::backend::{DeviceError, ProgramCache};
use coincide_core::program::{CompileOptions, Headers, Math};

/// A compiled program.
#[derive(Debug, Clone)]
pub struct Build {
    /// Its instructions.
    pub ptx: String,
    /// Its machine code; empty unless the compiler was asked for a real GPU's.
    pub cubin: Vec<u8>,
    /// The compiler's flags, for reports.
    pub flags: String,
    /// Whether an earlier run did the compiling.
    pub from_cache: bool,
}

impl Build {
    /// PTX that needs no compiling.
    pub fn of_ptx(ptx: &str) -> Self {
        Self { ptx: ptx.to_owned(), cubin: Vec::new(), flags: String::new(), from_cache: false }
    }
}

/// Refuses PTX that a GPU of this compute capability, such as 70, cannot run.
pub fn check_target(ptx: &str, capability: u32) -> Result<(), DeviceError> {
    let Some((needed, suffix)) = target_of(ptx) else { return Ok(()) };
    let which = match suffix {
        "a" if needed != capability => " only",
        "f" if needed / 10 != capability / 10 => " and its family",
        _ if needed > capability => " or later",
        _ => return Ok(()),
    };
    Err(DeviceError::Unsupported(format!(
        "the PTX is for sm_{needed}{which}, and the GPU is sm_{capability}; compile it with \
         -arch=compute_{capability}, by a compiler that knows that GPU"
    )))
}

/// `ptx` as NVIDIA's assembler takes it. That refuses anything but ASCII, even in comments and paths.
pub fn in_ascii(ptx: &str) -> impl Iterator<Item = u8> {
    ptx.bytes().map(|byte| if byte.is_ascii() { byte } else { b'?' })
}

/// The compute capability that `ptx` is for, and the letter after that, as in `sm_90a`.
pub fn target_of(ptx: &str) -> Option<(u32, &str)> {
    let target =
        ptx.lines().find_map(|line| Some(line.split("//").next()?.split_once(".target")?.1))?;
    let name = target
        .trim_start()
        .strip_prefix("sm_")?
        .split(|next: char| !next.is_ascii_alphanumeric())
        .next()?;
    let number = name.trim_end_matches(char::is_alphabetic);
    Some((number.parse().ok()?, &name[number.len()..]))
}

/// What a compiler is asked to build.
struct Request<'a> {
    text: &'a str,
    options: &'a CompileOptions,
    flags: &'a [String],
    /// Tells this compiler from any other.
    compiler: &'a str,
    headers: Headers,
}

impl<'a> Request<'a> {
    fn new(
        text: &'a str,
        options: &'a CompileOptions,
        flags: &'a [String],
        compiler: &'a str,
    ) -> Self {
        Self { text, options, flags, compiler, headers: Headers::of(text, options) }
    }

    /// Returns the cached build, or else calls `compile` for the PTX and the machine code.
    /// `other_inputs` identifies whatever the compiler reads besides the known headers. If it is
    /// `None`, those inputs are unknown and the cache is not used.
    fn cached(
        &self,
        other_inputs: Option<String>,
        compile: impl FnOnce() -> Result<(String, Vec<u8>), DeviceError>,
    ) -> Result<Build, DeviceError> {
        let inputs = [self.text, self.headers.hash(), other_inputs.as_deref().unwrap_or_default()];
        let cache =
            ProgramCache::entry(&inputs.join("\0"), &self.flags.join("\n"), self.compiler, "")
                .unless(other_inputs.is_none());
        let flags = self.flags.join(" ");
        if let Some((ptx, cubin)) = cache.load() {
            return Ok(Build { ptx, cubin, flags, from_cache: true });
        }
        let (ptx, cubin) = compile()?;
        let ptx = with_relative_paths(ptx, self.text);
        // If a header was saved meanwhile, we do not know which version the compiler has read.
        if Headers::of(self.text, self.options) == self.headers {
            cache.store(&ptx, &cubin);
        }
        Ok(Build { ptx, cubin, flags, from_cache: false })
    }
}

/// Removes the working folder, which NVIDIA's compilers put before the paths in their line tables.
/// If `text` itself names its files with that folder, the paths stay whole, because the cached
/// build is also used from other working folders.
fn with_relative_paths(ptx: String, text: &str) -> String {
    let Ok(folder) = std::env::current_dir() else { return ptx };
    let start = format!(" \"{}/", folder.display());
    if text.contains(&format!("#line 1{start}")) { ptx } else { ptx.replace(&start, " \"") }
}

/// Lists the compiler's `own` flags, those that NVRTC and nvcc share, and the user's. A flag of the
/// user's replaces any of ours that sets the same thing.
fn nvidia_flags(own: &[&str], options: &CompileOptions) -> Vec<String> {
    let is_given = |ours: &str| options.flags.iter().any(|flag| setting(flag) == setting(ours));
    let math: &[&str] = match options.math {
        // It implies the opposite of each of ours, and a flag that is spelt out would win.
        Math::Strict if is_given("--use_fast_math") => &[],
        Math::Strict => &["--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"],
        Math::Native => &[],
        Math::Fast => &["--use_fast_math"],
    };
    let is_debug = !options.optimise || is_given("--device-debug");
    let debug = if is_debug { "--device-debug" } else { "--generate-line-info" };
    let ours = [own, &["--std=c++17"], math, &[debug]].concat();
    let kept = ours.into_iter().filter(|flag| !is_given(flag)).map(str::to_owned);
    kept.chain(folder_flags(options)).chain(options.flags.iter().cloned()).collect()
}

/// What a flag sets. NVRTC refuses to have anything set twice.
fn setting(flag: &str) -> &str {
    match flag.trim_start_matches('-').split('=').next().unwrap_or_default() {
        "arch" | "gencode" | "generate-code" => "gpu-architecture",
        "G" => "device-debug",
        "lineinfo" => "generate-line-info",
        "default-device" => "device-as-default-execution-space",
        name => name,
    }
}

fn folder_flags(options: &CompileOptions) -> impl Iterator<Item = String> {
    options.include.iter().map(|folder| format!("-I{}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ptx_for_a_later_gpu_or_for_one_other_is_refused() {
        let ptx = "// .target sm_100\n.version 9.0\n.target sm_75, debug\n";
        let refusal = check_target(ptx, 70).unwrap_err().to_string();
        assert!(refusal.contains("for sm_75 or later, and the GPU is sm_70"), "{refusal}");
        assert!(check_target(ptx, 75).is_ok() && check_target(ptx, 90).is_ok());
        assert!(
            check_target(".target sm_90a", 90).is_ok()
                && check_target(".target sm_90a", 100).is_err()
        );
    }

    #[test]
    fn a_path_in_the_line_table_is_as_the_source_has_it() {
        let full = std::env::current_dir().unwrap().join("k.cu").display().to_string();
        for given in ["k.cu", &full] {
            let ptx =
                with_relative_paths(format!(".file 1 \"{full}\""), &format!("#line 1 \"{given}\""));
            assert_eq!(ptx, format!(".file 1 \"{given}\""));
        }
    }

    #[test]
    fn a_users_flag_takes_the_place_of_ours() {
        let mut options = CompileOptions::default();
        (options.math, options.include) = (Math::Native, vec!["headers".into()]);
        options.flags = vec!["-arch=sm_90".into(), "-std=c++20".into()];
        assert_eq!(
            nvidia_flags(&["--gpu-architecture=sm_75"], &options),
            ["--generate-line-info", "-Iheaders", "-arch=sm_90", "-std=c++20"]
        );
    }

    #[test]
    fn a_users_flag_also_takes_the_place_of_those_that_would_undo_it() {
        let mut options = CompileOptions::default();
        options.flags = ["-use_fast_math", "-G", "-gencode=arch=compute_70,code=compute_70"]
            .map(str::to_owned)
            .into();
        let flags = nvidia_flags(&["--gpu-architecture=sm_75"], &options);
        assert_eq!((flags[0].as_str(), &flags[1..]), ("--std=c++17", &options.flags[..]));
    }
}
