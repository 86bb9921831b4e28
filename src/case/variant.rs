//! Building a case's kernels in another way than it says.

use coincide_core::chain::{Chain, SettingError, Settings, Stage};
use coincide_core::program::{CompileOptions, Language, Math, Program};
use coincide_core::table::Schema;

const FLOAT_FLAGS: &str = "cl-denorms-are-zero cl-fast-relaxed-math cl-finite-math-only cl-mad-enable \
    cl-no-signed-zeros cl-unsafe-math-optimizations ffast-math ffp-contract fmad ftz prec-div prec-sqrt \
    use_fast_math";

/// By default, just as it says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Variant {
    pub is_unoptimised: bool,
    /// Takes the place of the case's, and of any flags that set a float mode.
    pub math: Option<Math>,
}

impl Variant {
    pub const UNOPTIMISED: Self = Self { is_unoptimised: true, math: None };

    pub fn apply(self, options: &CompileOptions) -> CompileOptions {
        let mut options = options.clone();
        options.optimise &= !self.is_unoptimised;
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
}
