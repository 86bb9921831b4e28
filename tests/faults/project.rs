//! A small project whose one source compiles as OpenCL C and as CUDA.

use serde_json::Value;

use crate::folder::Folder;

/// It gets the extension of the language to test in.
pub type Claim = (&'static str, fn(&str));

macro_rules! claims {
    ($($test:ident),+ $(,)?) => {
        pub const CLAIMS: &[crate::project::Claim] = &[$((stringify!($test), $test)),+];
    };
}
pub(crate) use claims;

const OPENCL: &str = "#define KERNEL __kernel void\n#define DEVICE static inline\n#define GLOBAL __global
#define SHARED __local\n#define T get_local_id(0)\n#define SIZE get_local_size(0)\n#define GROUP get_group_id(0)
#define GROUPS get_num_groups(0)\n#define SYNC barrier(CLK_LOCAL_MEM_FENCE)\n#define ADD atomic_add\n";
const CUDA: &str = "#define KERNEL extern \"C\" __global__ void\n#define DEVICE __device__ __forceinline__
#define GLOBAL\n#define SHARED __shared__\n#define T threadIdx.x\n#define SIZE blockDim.x\n#define GROUP blockIdx.x
#define GROUPS gridDim.x\n#define SYNC __syncthreads()\n#define ADD atomicAdd\n";

/// `source` starts in line 2 of `k.cl` or `k.cu`. The case has the buffers `a` and `b` of 256 zeros, and these `keys`.
pub fn project(extension: &str, source: &str, keys: &str) -> Folder {
    let folder = Folder::new();
    folder.write("language.h", if extension == "cl" { OPENCL } else { CUDA });
    folder.write(&format!("k.{extension}"), format!("#include \"language.h\"\n{source}\n"));
    let buffers =
        "buffers:\n  a: {type: i32, len: 256, fill: 0}\n  b: {type: i32, len: 256, fill: 0}";
    folder.write("case.yaml", format!("format: 1\nsource: k.{extension}\n{buffers}\n{keys}\n"));
    folder
}

/// The key `launches`, with one launch of `k(a, b)` in groups of 64.
pub fn launch(groups: u32) -> String {
    format!("launches: [{{kernel: k, groups: {groups}, group_size: 64, args: [a, b]}}]")
}

/// The lines of each of `findings`, in order.
pub fn lines(findings: &Value) -> Vec<Vec<u64>> {
    let of_one = |finding: &Value| {
        let marks = finding["marks"].as_array().unwrap().iter();
        let mut lines = Vec::from_iter(marks.map(|mark| mark["line"].as_u64().unwrap()));
        lines.sort();
        lines
    };
    let mut all = Vec::from_iter(findings.as_array().into_iter().flatten().map(of_one));
    all.sort();
    all
}
