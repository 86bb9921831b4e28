//! The compilers that turn CUDA and OpenCL C into PTX, found at run time and kept behind the disk
//! cache. This crate serves coincide's own backends, and its API is not stable.

pub mod clang;
pub mod nvcc;
#[allow(unsafe_code)]
pub mod nvrtc;
mod padding;
pub mod templates;
mod tool;

use coincide_core::backend::{DeviceError, ProgramCache};
use coincide_core::program::{CompileOptions, Math};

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

/// What `compile` makes of `text`, which is PTX and machine code, unless the cache has that.
fn cached(
    text: &str,
    options: &CompileOptions,
    flags: &[String],
    compiler: &str,
    compile: impl FnOnce() -> Result<(String, Vec<u8>), DeviceError>,
) -> Result<Build, DeviceError> {
    let cache = ProgramCache::entry(text, &flags.join("\n"), compiler, "")
        .unless(options.reads_files(text));
    let flags = flags.join(" ");
    if let Some((ptx, cubin)) = cache.load() {
        return Ok(Build { ptx, cubin, flags, from_cache: true });
    }
    let (ptx, cubin) = compile()?;
    let ptx = with_relative_paths(ptx, text);
    cache.store(&ptx, &cubin);
    Ok(Build { ptx, cubin, flags, from_cache: false })
}

/// NVIDIA's compilers put the working folder before the paths in their line tables. Where `text`
/// itself has it there it stays, since the cache serves other working folders too.
fn with_relative_paths(ptx: String, text: &str) -> String {
    let Ok(folder) = std::env::current_dir() else { return ptx };
    let start = format!(" \"{}/", folder.display());
    if text.contains(&format!("#line 1{start}")) { ptx } else { ptx.replace(&start, " \"") }
}

/// `own`, then the flags that NVRTC and nvcc share, then the user's, which take the place of ours.
fn nvidia_flags(own: &[&str], options: &CompileOptions) -> Vec<String> {
    let math: &[&str] = match options.math {
        Math::Strict => &["--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"],
        Math::Native => &[],
        Math::Fast => &["--use_fast_math"],
    };
    let debug = if options.optimise { "--generate-line-info" } else { "--device-debug" };
    let is_replaced = |ours: &str| options.flags.iter().any(|flag| setting(flag) == setting(ours));
    let ours = [own, &["--std=c++17"], math, &[debug]].concat();
    let kept = ours.into_iter().filter(|flag| !is_replaced(flag)).map(str::to_owned);
    kept.chain(users_flags(options)).collect()
}

/// What a flag sets. NVRTC refuses to have anything set twice.
fn setting(flag: &str) -> &str {
    match flag.trim_start_matches('-').split('=').next().unwrap_or_default() {
        "arch" => "gpu-architecture",
        "lineinfo" => "generate-line-info",
        "default-device" => "device-as-default-execution-space",
        name => name,
    }
}

fn users_flags(options: &CompileOptions) -> impl Iterator<Item = String> {
    let folders = options.include.iter().map(|folder| format!("-I{}", folder.display()));
    folders.chain(options.flags.iter().cloned())
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
