//! The sources that a case lists and that no backend runs. Each counts as a skipped case of its
//! own, since the case's verdict says nothing about it.

use super::Job;
use crate::Target;
use crate::case::Case;
use crate::case::kernel::KernelSource;
use crate::results::Outcome;

/// What the results for one source of a case are called, such as `scan.yaml (scan.cu)`.
fn name(case: &Case, source: &KernelSource) -> String {
    format!("{} ({})", case.name(), source.file.file_name().unwrap_or_default().display())
}

/// Every name that [`skips`] can give a result of `case`.
pub fn names(case: &Case) -> Vec<String> {
    match case {
        Case::Kernel(kernels) if kernels.sources.len() > 1 => {
            kernels.sources.iter().map(|source| name(case, source)).collect()
        }
        _ => Vec::new(),
    }
}

/// For each source that no backend runs, a skip on each of `targets`. `runs_case` says whether the
/// target at a position runs the case at all. If none does, the case's own skips say enough.
pub fn skips(
    case: &Case,
    targets: &[Target],
    runs_case: impl Fn(usize) -> bool,
) -> Vec<Vec<Outcome>> {
    let (Case::Kernel(kernels), true) = (case, (0..targets.len()).any(&runs_case)) else {
        return Vec::new();
    };
    let skip = |source: &KernelSource, (position, target): (usize, &Target)| {
        let why = kernels
            .obstacle(source, target.info())
            .or_else(|| (!runs_case(position)).then(|| "this backend skips the case".into()))?;
        Some(Outcome {
            case: name(case, source),
            source_of: Some(case.name().to_owned()),
            reason: Some(format!("no backend runs this source: {why}")),
            ..Job::new(case.name(), target).outcome()
        })
    };
    let on_all = |source| targets.iter().enumerate().map(|target| skip(source, target)).collect();
    kernels.sources.iter().filter_map(on_all).collect()
}
