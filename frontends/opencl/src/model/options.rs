//! The options of a build, as the specification defines them.

use std::path::Path;

use coincide_core::program::{CompileOptions, Math};

/// Those that a compiler and a linker both take.
const OF_MATHS: [&str; 6] = [
    "-cl-denorms-are-zero",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-no-subgroup-ifp",
];
const OF_COMPILER: [&str; 15] = [
    "-cl-single-precision-constant",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-opt-disable",
    "-cl-mad-enable",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-kernel-arg-info",
    "-cl-std=CL1.0",
    "-cl-std=CL1.1",
    "-cl-std=CL1.2",
    "-cl-std=CL2.0",
    "-cl-std=CL3.0",
    "-w",
    "-Werror",
    "-g",
];
/// clang lacks these, or has them from the simulator already.
const IGNORED: [&str; 2] = ["-cl-no-subgroup-ifp", "-g"];
const FEATURES: &str = "-Xclang -cl-ext=+__opencl_c_images,+__opencl_c_read_write_images,+cl_khr_3d_image_writes,\
+__opencl_c_3d_image_writes";

/// The words of `text`, or the first that is no option of a compiler. Folders are found from the program's working `folder`.
pub fn for_compiler(text: &str, folder: &Path) -> Result<Vec<String>, String> {
    // Only double quotes group words. Single ones belong to a character, as in `-DEND='a'`.
    let parts = text
        .split('"')
        .enumerate()
        .map(|(index, part)| if index % 2 == 0 { part.replace('\'', "\\'") } else { part.into() });
    let mut words = shlex::split(&Vec::from_iter(parts).join("\""))
        .ok_or("a quote that is not closed")?
        .into_iter();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        match word.split_at_checked(2) {
            Some((flag @ ("-D" | "-U" | "-I"), attached)) => {
                let value =
                    if attached.is_empty() { words.next().ok_or(flag)? } else { attached.into() };
                flags.push(if flag == "-I" {
                    format!("-I{}", folder.join(value).display())
                } else {
                    format!("{flag}{value}")
                });
            }
            _ if IGNORED.contains(&&*word) => {}
            _ if OF_MATHS.contains(&&*word) || OF_COMPILER.contains(&&*word) => flags.push(word),
            _ => return Err(word),
        }
    }
    Ok(flags)
}

/// Whether `text` asks a linker for a library, or else the first word that is no option of a linker.
pub fn asks_for_library(text: &str) -> Result<bool, String> {
    let is_library = text.split_whitespace().any(|word| word == "-create-library");
    let is_known = |word: &&str| {
        OF_MATHS.contains(word)
            || is_library && ["-create-library", "-enable-link-options"].contains(word)
    };
    text.split_whitespace()
        .find(|word| !is_known(word))
        .map_or(Ok(is_library), |word| Err(word.into()))
}

/// How the simulator compiles with some `flags` from [`for_compiler`].
pub fn compile_options(flags: &[String], optimise: bool) -> CompileOptions {
    let mut options = CompileOptions::default();
    (options.math, options.optimise) = (Math::Native, optimise);
    let (folders, others): (Vec<_>, Vec<_>) =
        flags.iter().cloned().partition(|flag| flag.starts_with("-I"));
    options.include = folders.iter().map(|flag| flag[2..].into()).collect();
    options.flags = FEATURES.split(' ').map(str::to_owned).chain(others).collect();
    options
}

/// Whether [`for_compiler`] could have given `flag`.
pub fn is_flag(flag: &str) -> bool {
    flag.len() > 2 && ["-D", "-U", "-I"].iter().any(|start| flag.starts_with(start))
        || OF_MATHS.contains(&flag)
        || OF_COMPILER.contains(&flag)
}
