//! Compiles OpenCL C for the simulator, with the built-in functions that libclc lacks.

use coincide_checks::LaunchError;
use coincide_compilers::Build;
use coincide_compilers::clang::{Clang, Interface};
use coincide_core::backend::DeviceError;
use coincide_core::program::{CompileOptions, Int64Use, Math};
use coincide_ptx::program::Modes;

use crate::Profile;

/// What goes before a source in OpenCL C, for clang to compile it for the simulator.
pub const OPENCL_PRELUDE: &str =
    concat!(include_str!("opencl.h"), include_str!("sub_groups.h"), include_str!("group_copies.h"));

/// What follows the prelude from OpenCL C 2.0 on.
const VERSION_2_BUILTINS: &str = include_str!("version_2.h");
/// clang parses each of these slowly. So one follows the prelude only if the PTX is then left with an undefined
/// function that has one of these parts in its name.
const SUPPLEMENTS: [(&str, &[&str]); 2] = [
    (include_str!("images.h"), &["read_image", "write_image", "get_image_", "__translate_sampler"]),
    (
        concat!(include_str!("half.h"), include_str!("gaps.h")),
        &["Dh", "convert_half", "3nan", "8prefetch", "10smoothstepddDv"],
    ),
];
const VERSION_2_FEATURES: &str = "-Xclang -cl-ext=+__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst,\
+__opencl_c_subgroups -D__opencl_c_atomic_scope_device=1 -Dcl_khr_subgroups=1";

/// What follows the prelude on a profile without 64-bit integers.
const WITHOUT_INT64: &str = "#define __EMBEDDED_PROFILE__ 1
#undef __opencl_c_int64
#undef cl_khr_int64_base_atomics
#undef cl_khr_int64_extended_atomics
#pragma clang poison long long2 long3 long4 long8 long16 ulong ulong2 ulong3 ulong4 ulong8 ulong16
";

/// By C99's rule a plain `inline` function has no body of its own, yet every driver finds one. The unoptimised
/// build follows GNU's older rule, which gives it one.
const ALWAYS_INLINE: &str =
    "#ifdef __OPTIMIZE__\n#define inline inline __attribute__((always_inline))\n#endif\n";

/// How the hardware of `profile` runs OpenCL C.
pub fn modes(profile: &Profile) -> Modes {
    // The compiler refuses the user's doubles, and libclc's own are no concern of theirs.
    Modes { lacks_doubles: false, prints_single_precision: !profile.f64, ..profile.modes() }
}

/// A source with all that goes before it.
struct Unit<'a> {
    text: &'a str,
    options: CompileOptions,
    /// What comes before any supplements, and what after them.
    heading: String,
    limits: &'static str,
}

impl<'a> Unit<'a> {
    fn new(text: &'a str, options: &CompileOptions, has_doubles: bool, has_int64: bool) -> Self {
        let (mut options, mut heading) = (options.clone(), OPENCL_PRELUDE.to_owned());
        if !has_doubles {
            // OpenCL C 3.0 has a feature as well as the extension, and the two must agree.
            options
                .flags
                .extend(["-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"].map(str::to_owned));
        }
        if ["-cl-std=CL2.0", "-cl-std=CL3.0"].contains(&options.opencl_flags().0) {
            options.flags.extend(VERSION_2_FEATURES.split(' ').map(str::to_owned));
            heading += VERSION_2_BUILTINS;
        }
        Self { text, options, heading, limits: if has_int64 { "" } else { WITHOUT_INT64 } }
    }

    fn with(&self, supplements: &str) -> String {
        [&self.heading, supplements, self.limits, ALWAYS_INLINE, self.text].concat()
    }

    fn build(mut self) -> Result<Build, DeviceError> {
        let clang = find_clang()?;
        let plain = clang.build(&self.with(""), &self.options)?;
        let functions = Vec::from_iter(plain.ptx.lines().filter(|line| line.contains(".func ")));
        let is_needed = |(_, parts): &(&str, &[&str])| {
            functions.iter().any(|line| parts.iter().any(|part| line.contains(part)))
        };
        let supplements =
            String::from_iter(SUPPLEMENTS.into_iter().filter(is_needed).map(|(text, _)| text));
        if supplements.is_empty() {
            return Ok(plain);
        }
        // clang's header of all built-in functions cannot be read without images.
        self.options.flags.extend(["-Xclang", "-cl-ext=+__opencl_c_images"].map(str::to_owned));
        clang.build(&self.with(&supplements), &self.options)
    }
}

fn find_clang() -> Result<Clang, DeviceError> {
    Clang::find().map_err(|why| DeviceError::Driver(why.to_string()))
}

/// Compiles `text` for the hardware of `profile`.
pub fn build(
    text: &str,
    options: &CompileOptions,
    profile: &Profile,
) -> Result<Build, DeviceError> {
    let build = |has_doubles, has_int64| Unit::new(text, options, has_doubles, has_int64).build();
    // A source that compiles once it has what the profile lacks is skipped, and not at fault.
    build(profile.f64, profile.i64).map_err(|error| {
        if !profile.f64 && build(true, profile.i64).is_ok() {
            DeviceError::Unsupported(LaunchError::NoDoubles.to_string())
        } else if !profile.i64 && build(true, true).is_ok() {
            DeviceError::Unsupported(Int64Use::REASON.into())
        } else {
            error
        }
    })
}

/// The kernels of `text`, if it compiles for that hardware.
pub fn interface(
    text: &str,
    options: &CompileOptions,
    profile: &Profile,
) -> Result<Interface, DeviceError> {
    let unit = Unit::new(text, options, profile.f64, profile.i64);
    find_clang()?.interface(&unit.with(""), &unit.options)
}

/// Whether another compiler may round some float operation of `text` in another way. A source can rule that out, if it
/// forbids contraction, divides exactly, and calls no built-in function that is allowed an error.
pub fn has_open_maths(text: &str, options: &CompileOptions) -> bool {
    const INEXACT: &str = "sin cos tan asin acos atan exp log pow rootn cbrt rsqrt hypot erf tgamma lgamma mad mix \
        smoothstep degrees radians dot cross length distance normalize native_ half_ fast_";
    let is_inexact = |before: &str| {
        let name =
            before.trim_end().rsplit(|next: char| !next.is_alphanumeric() && next != '_').next();
        INEXACT.split(' ').any(|start| name.is_some_and(|name| name.starts_with(start)))
    };
    let is_fast = options.math == Math::Fast
        || options.flags.iter().any(|flag| flag.contains("math") || flag.contains("mad"));
    is_fast
        || !(text.contains("FP_CONTRACT OFF") || options.math == Math::Strict)
        || !(options.has_flag("-cl-fp32-correctly-rounded-divide-sqrt")
            || options.math == Math::Strict)
        || options.reads_files(text)
        || text.split('(').any(is_inexact)
}
