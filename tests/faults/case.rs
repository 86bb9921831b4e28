//! The launch that all planted faults share.

use std::path::{Path, PathBuf};

pub fn source(file: &str) -> PathBuf {
    Path::new("tests/faults").join(file).canonicalize().unwrap()
}

/// NVRTC lacks some of the headers that this source includes.
pub fn needs_nvcc(file: &str) -> bool {
    ["modern.cu", "libraries.cu"].contains(&file)
}

/// The case for a kernel, with this expectation for `out`.
pub fn text(file: &str, kernel: &str, fault: u32, out: &str) -> String {
    let input: Vec<usize> = (0..512).map(|index| (index * 37 + 11) % 512).collect();
    let is_cooperative = kernel.starts_with("grid_barrier");
    let third = if kernel.starts_with("in_place") { "out" } else { "scratch" };
    let shared_bytes = if kernel.starts_with("dynamic_array") { 512 } else { 0 };
    let compiler = if needs_nvcc(file) { "compiler: nvcc\noptions: -arch=compute_80" } else { "" };
    format!(
        "format: 1
{compiler}
source: {:?}
defines: {{FAULT: {fault}}}
buffers:
  in: {{type: i32, values: {input:?}}}
  out: {{type: i32, len: 512, fill: 0}}
  scratch: {{type: i32, len: 512}}
launches: [{{kernel: {kernel}, cooperative: {is_cooperative}, groups: 4, group_size: 128, shared_bytes: {shared_bytes},
  args: [in, out, {third}, {{i32: 512}}]}}]
expect: {{out: {out}}}",
        source(file)
    )
}
