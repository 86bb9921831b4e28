//! The signatures that clang gives for a user's own kernels, in the form that `kernels.json` has.

use coincide::program::CompileOptions;
use coincide_compilers::clang::{Clang, SignatureError};
use serde_json::{Value, json};

/// One line for each parameter of each kernel in `text`.
fn signatures(text: &str) -> Result<Vec<String>, SignatureError> {
    let describe = |parameter: &Value| {
        let [name, type_name, kind] =
            ["name", "type", "kind"].map(|key| parameter[key].as_str().unwrap());
        format!("{name}: {type_name}, {kind} {}", parameter["size"])
    };
    let mut options = CompileOptions::default();
    options.flags.push("-DREAL=double".into());
    let kernels = json!(Clang::find().unwrap().signatures(text, &options)?);
    let kernels = kernels.as_array().unwrap().iter();
    Ok(kernels.flat_map(|kernel| kernel["parameters"].as_array().unwrap()).map(describe).collect())
}

pub fn macros_comments_attributes_and_prototypes_hide_no_parameter() {
    let text = "#define POINTER(space, name) __##space float *restrict name
            #define TAIL , \\\n REAL scale /* , int no */
            __kernel void i(int declared_only); // __kernel void j(int no) {}
            __kernel __attribute__((reqd_work_group_size(1, 1, 1)))
            void k(POINTER(global, in), POINTER(local, tile) TAIL) { printf(\"}\\\" kernel\"); }
            kernel void none(void) {}";
    let expected = [
        "in: __global float *restrict, buffer null",
        "tile: __local float *restrict, local null",
        "scale: double, float 8",
    ];
    assert_eq!(signatures(text).unwrap(), expected);
}

pub fn a_struct_has_its_padding_and_an_opaque_type_has_no_size() {
    let text = "typedef struct { char a, b[2][3]; float3 c; } Inner;
            typedef struct Tag { unsigned short a; Inner b; char c; } Outer;
            typedef struct __attribute__((packed)) { char a; int b; } Packed;
            __kernel void k(const Outer a, Packed b, float3 c, image2d_t d, sampler_t e) {}";
    let expected = [
        "a: const Outer, value 64",
        "b: Packed, value 5",
        "c: float3, value 16",
        "d: __read_only image2d_t, value null",
        "e: sampler_t, value null",
    ];
    assert_eq!(signatures(text).unwrap(), expected);
}

pub fn conditions_are_followed_and_a_source_that_does_not_compile_is_refused() {
    let text = "#ifdef X\nkernel void k(int a) {}\n#else\nkernel void k(uchar b) {}\n#endif";
    assert_eq!(signatures(text).unwrap(), ["b: uchar, integer 1"]);
    assert!(matches!(signatures("kernel void k(T a) {}"), Err(SignatureError::Rejected { .. })));
}
