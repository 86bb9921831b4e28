//! Builds a case's kernels with other options than its own, such as without optimisation.

use coincide_core::chain::{Batching, Chain, SettingError, Settings, Stage};
use coincide_core::program::{CompileOptions, Language, Math, Program};
use coincide_core::table::Schema;

const FLOAT_FLAGS: &str = "cl-denorms-are-zero cl-fast-relaxed-math cl-finite-math-only cl-mad-enable \
    cl-no-signed-zeros cl-unsafe-math-optimizations ffast-math ffp-contract fmad ftz prec-div prec-sqrt \
    use_fast_math Ofast";

/// How a build departs from the case's own options. The default changes nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Variant {
    /// Whether the optimiser is turned off.
    pub is_unoptimised: bool,
    /// A float mode that replaces the case's, and any flags that set one.
    pub math: Option<Math>,
}

impl Variant {
    /// The unoptimised build of a source in `language`. PTX has only the build that it is.
    pub fn unoptimised_for(language: Language) -> Self {
        if matches!(language, Language::OpenCl | Language::Cuda) {
            Self::UNOPTIMISED
        } else {
            Self::default()
        }
    }

    /// The case's own build with the optimiser turned off.
    pub const UNOPTIMISED: Self = Self { is_unoptimised: true, math: None };

    /// Returns `options` with these changes made.
    pub fn apply(self, options: &CompileOptions) -> CompileOptions {
        let mut options = options.clone();
        if self.is_unoptimised {
            options.optimise = false;
            options.flags = without_optimisation_level(&options.flags);
        }
        if let Some(math) = self.math {
            let mut follows_a_mode = false;
            options.flags.retain(|flag| {
                let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
                let is_its_value = follows_a_mode && matches!(name, "true" | "false");
                follows_a_mode = FLOAT_FLAGS.split(' ').any(|known| known == name);
                !follows_a_mode && !is_its_value
            });
            options.math = math;
        }
        options
    }
}

/// A user's flags follow ours, so a level among them would turn the optimiser on again.
fn without_optimisation_level(flags: &[String]) -> Vec<String> {
    let (mut kept, mut flags) = (Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        match flag.as_str() {
            "-O1" | "-O2" | "-O3" | "-O4" | "-Os" | "-Oz" | "-Og" | "-dopt=on" | "--dopt=on" => {}
            "-dopt" | "--dopt" => _ = flags.next(),
            "-Ofast" => kept.push("-ffast-math".to_owned()),
            // What follows these is for another tool.
            "-Xptxas" | "--ptxas-options" | "-Xcompiler" | "--compiler-options" | "-Xclang" => {
                kept.extend([flag].into_iter().chain(flags.next()).cloned());
            }
            _ => kept.push(flag.clone()),
        }
    }
    kept
}

/// A chain whose program is built as a variant.
pub struct Rebuilt<'a>(pub &'a dyn Chain, pub Variant);

impl Chain for Rebuilt<'_> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn input(&self) -> Schema {
        self.0.input()
    }

    fn program(&self) -> Program {
        let mut program = self.0.program();
        let options = self.1.apply(&program.options);
        if options != program.options {
            let is_compiled = |language| matches!(language, Language::Ptx | Language::PortablePtx);
            program.sources.retain(|source| !is_compiled(source.language()));
            program.options = options;
        }
        program
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        self.0.stages(settings)
    }

    fn batching(&self) -> Batching {
        self.0.batching()
    }
}
