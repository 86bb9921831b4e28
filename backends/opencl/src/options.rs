//! The flags, pragmas and driver settings that affect how an OpenCL source is compiled.

use std::time::SystemTime;

use coincide_core::program::{CompileOptions, Coverage, Headers, Math};

pub const EXACT_DIVISION: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

/// The versions of OpenCL C that are older than [`EXACT_DIVISION`]. NVIDIA's driver rejects that
/// option next to them.
const OLD_VERSIONS: [&str; 2] = ["-cl-std=CL1.0", "-cl-std=CL1.1"];

/// The compiler's flags for `options`.
pub fn flags(options: &CompileOptions) -> String {
    let (version, further) = options.opencl_flags();
    let ours = [
        (true, version),
        (true, "-cl-kernel-arg-info"),
        (options.opencl_divides_exactly() && !OLD_VERSIONS.contains(&version), EXACT_DIVISION),
        (options.math == Math::Fast, "-cl-fast-relaxed-math"),
        (!options.optimise, "-cl-opt-disable"),
    ];
    let ours = ours.into_iter().filter(|(applies, _)| *applies).map(|(_, flag)| flag.to_owned());
    let folders =
        options.include.iter().map(|folder| format!("-I {}", quoted(&folder.to_string_lossy())));
    ours.chain(folders).chain(further.map(quoted)).collect::<Vec<_>>().join(" ")
}

/// Not every driver knows quotes, so only a word that needs them gets them.
fn quoted(word: &str) -> String {
    match word.split_once('=') {
        _ if !word.contains(' ') => word.to_owned(),
        // pocl refuses an option that starts with a quote.
        Some((name, value)) if name.starts_with("-D") && !name.contains(' ') => {
            format!("{name}=\"{value}\"")
        }
        _ => format!("\"{word}\""),
    }
}

/// OpenCL has no flag against contraction, so that takes a pragma.
pub fn pragma(options: &CompileOptions) -> &'static str {
    if options.opencl_forbids_contraction() { "#pragma OPENCL FP_CONTRACT OFF" } else { "" }
}

/// The one line that goes before a source.
pub fn first_line(pragma: &str, reads_files: bool) -> String {
    // A driver's own cache may be keyed by the text alone, and miss a change in a header.
    let unique = if reads_files { format!(" // {:?}", SystemTime::now()) } else { String::new() };
    format!("{pragma}{unique}\n")
}

/// The environment variables through which drivers take further options, as `NAME=VALUE`.
pub fn driver_settings() -> Vec<String> {
    const PREFIXES: [&str; 5] = ["AMD_OCL_", "CL_CONFIG_", "IGC_", "POCL_", "RUSTICL_"];
    let variables =
        std::env::vars_os().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    let mut settings: Vec<String> =
        variables.filter(|text| PREFIXES.iter().any(|prefix| text.starts_with(prefix))).collect();
    settings.sort();
    settings
}

/// Whether the driver may read a file that is not among `headers`: from a folder of its own, or
/// because one of its `settings` tells it to.
pub fn reads_unknown_files(headers: &Headers, settings: &[String]) -> bool {
    let mut words = settings.iter().flat_map(|setting| setting.split(['=', ' ']));
    headers.coverage() != Coverage::Complete
        || words.any(|word| ["-I", "-i", "--include"].iter().any(|flag| word.starts_with(flag)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_flag_takes_the_place_of_ours() {
        let mut options = CompileOptions::default();
        assert_eq!(flags(&options), format!("-cl-std=CL1.2 -cl-kernel-arg-info {EXACT_DIVISION}"));
        assert_ne!(pragma(&options), "");
        let given = ["-cl-std=CL2.0", "-cl-fast-relaxed-math", "-cl-std=CL1.1"];
        options.flags = given.map(str::to_owned).into();
        assert_eq!(flags(&options), "-cl-std=CL1.1 -cl-kernel-arg-info -cl-fast-relaxed-math");
        assert_eq!(pragma(&options), "");
    }

    #[test]
    fn exact_division_is_asked_for_only_from_version_1_2_on() {
        for (versions, is_exact) in [
            ("CL1.0", false),
            ("CL1.1", false),
            ("CL1.2", true),
            ("CL3.0", true),
            ("CL2.0 CL1.1", false),
            ("CL1.1 CL2.0", true),
        ] {
            let mut options = CompileOptions::default();
            options.flags.extend(versions.split(' ').map(|version| format!("-cl-std={version}")));
            assert_eq!(flags(&options).contains(EXACT_DIVISION), is_exact, "{versions}");
            assert_ne!(pragma(&options), "", "contraction stays off in {versions}");
        }
    }

    #[test]
    fn a_header_from_the_environment_is_an_unknown_file() {
        let reads = |setting: &str| reads_unknown_files(&Headers::default(), &[setting.into()]);
        assert!(reads("POCL_EXTRA_BUILD_FLAGS=-w -include a.h"));
        assert!(!reads("POCL_CACHE_DIR=/scratch/run-id"));
    }
}
