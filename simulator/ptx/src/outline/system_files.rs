//! Tells the headers of the compiler and the system from the user's own files.

use rustc_hash::FxHashSet;

use crate::text::bodies;
use crate::text::syntax::Module;

/// The files of the compiler and of the system.
pub fn installed_files(module: &Module<'_>) -> FxHashSet<u32> {
    module.files.iter().filter(|(_, path)| is_installed(path)).map(|(&number, _)| number).collect()
}

/// Those `files`, except any that a kernel itself is written in.
pub fn system_files(module: &Module<'_>, text: &str, mut files: FxHashSet<u32>) -> FxHashSet<u32> {
    for kernel in module.functions.iter().filter(|function| function.is_kernel) {
        if files.is_empty() {
            break;
        }
        bodies::own_file(kernel.body(text)).inspect(|file| _ = files.remove(file));
    }
    files
}

/// Whether `path` names a header of the compiler or of the system.
pub fn is_installed(path: &str) -> bool {
    let toolkit = path.rsplit_once("/include/").map_or("", |(above, _)| above);
    ["/bin/..", "/targets/", "/nvidia/"].iter().any(|part| toolkit.contains(part))
        || ["/usr/include/", "/usr/lib/"].iter().any(|folder| path.starts_with(folder))
        || path.ends_with("__nv_nvrtc_builtin_header.h")
}
