//! The ways to build a program, and those that must be refused.

use std::path::{Path, PathBuf};

use crate::folder::Folder;
use crate::program::{Checked, USUAL_FLAGS, built, quote, succeed};

const SMALL: &str = "__global__ void set(int *out) { *out = 1; }
int main() { int *out; cudaMalloc(&out, 4); set<<<1, 1>>>(out); cudaFree(out); }";

fn build_and_run(source: &str, flags: &str) -> Checked {
    let folder = Folder::new();
    folder.write("main.cu", source);
    succeed(folder.0.path(), &format!("nvcc {flags} main.cu"));
    Checked::within(&folder, "./a.out")
}

fn example() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/cuda-project")
}

pub fn an_entry_point_that_is_lacking_is_named() {
    Checked::new(&format!("{} unsupported", built("endings")))
        .expect(2, &["`cudaMallocMipmappedArray`, which coincide does not support"]);
}

pub fn a_static_runtime_is_refused_with_its_mend() {
    build_and_run(SMALL, "-arch=compute_80").expect(2, &["linked in statically", "-cudart shared"]);
}

pub fn a_binary_without_ptx_is_refused_with_its_mend() {
    build_and_run(SMALL, "-gencode arch=compute_80,code=sm_80 -cudart shared")
        .expect(2, &["has only machine code", "-arch=compute_80"]);
}

pub fn a_closed_library_is_named() {
    let folder = Folder::new();
    // NVIDIA's libraries start by asking the driver for a private table.
    folder.write(
        "blas.c",
        r#"#include <dlfcn.h>
int create(void) {
    const void *table;
    int (*get)(const void **, const void *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetExportTable");
    return get(&table, "0123456789abcdef");
}"#,
    );
    folder.write("main.c", "int create(void); int main(void) { return create() == 0; }");
    succeed(folder.0.path(), "cc -shared -fPIC blas.c -ldl -o libcublas.so.13");
    succeed(folder.0.path(), "cc main.c ./libcublas.so.13");
    Checked::within(&folder, "./a.out")
        .expect(2, &["libcublas.so.13, one of NVIDIA's closed libraries"]);
}

pub fn a_missing_cuobjdump_is_named() {
    let arguments = format!("run -- {} print", built("endings"));
    let run = Folder::new().run_with(&arguments, &[("COINCIDE_CUOBJDUMP", "/nowhere".into())]);
    assert!(run.code == 3 && run.stderr.contains("needs NVIDIA's cuobjdump"), "{run:?}");
}

pub fn separately_compiled_device_code_is_linked() {
    let folder = Folder::new();
    folder.write(
        "part.cu",
        "__device__ int table[2] = {5, 6};\n__device__ int look_up(int i) { return table[i]; }",
    );
    folder.write(
        "main.cu",
        "extern __device__ int look_up(int);
__managed__ int out;
__global__ void get(int i) { out = look_up(i); }
int main(int count, char **) { get<<<1, 1>>>(count); cudaDeviceSynchronize(); return out != 6; }",
    );
    succeed(folder.0.path(), &format!("nvcc {USUAL_FLAGS} -rdc=true main.cu part.cu"));
    Checked::within(&folder, "./a.out").expect(0, &[]);
    Checked::within(&folder, "./a.out beyond").expect(1, &["out-of-bounds: part.cu:2"]);
}

pub fn default_streams_of_two_threads_race_only_if_each_has_its_own() {
    let source = "#include <thread>
__global__ void set(int *out, int value) { *out = value; }
int main() {
    int *out;
    cudaMalloc(&out, 4);
    set<<<1, 1>>>(out, 1);
    std::thread([=] { set<<<1, 1>>>(out, 2); }).join();
    return cudaFree(out);
}";
    build_and_run(source, USUAL_FLAGS).expect(0, &[]);
    let own = build_and_run(source, &format!("{USUAL_FLAGS} --default-stream per-thread"));
    assert_eq!(own.expect(1, &["a thread's own default stream"]).kinds(), ["race"]);
}

pub fn example_with_ctest() {
    let folder = Folder::new();
    succeed(folder.0.path(), &format!("cmake -S {} -B build", quote(&example())));
    succeed(folder.0.path(), "cmake --build build");
    let checked = Checked::within(&folder, "-- ctest --test-dir build -j 2");
    assert!(checked.expect(1, &["1 process passed", "histogram hasty"]).kinds().contains(&"race"));
    Checked::within(&folder, "-- ctest --test-dir build -R careful").expect(0, &[]);
}

pub fn example_with_make() {
    let folder = Folder::new();
    for file in ["Makefile", "histogram.cu"] {
        folder.write(file, std::fs::read(example().join(file)).unwrap());
    }
    assert!(
        Checked::within(&folder, "-- make test").expect(0, &[]).run.stdout.ends_with("right\n")
    );
}
