//! The workloads that `bench` times by default. Each is a case without a stored golden.

use std::sync::Arc;

use coincide_core::chain::{Chain, Settings};
use coincide_core::table::Table;

use super::embedded::WORKLOADS;
use super::{Case, CaseLocation};
use crate::{Registry, Stop};

/// The location of every workload.
pub fn all() -> impl Iterator<Item = CaseLocation> {
    WORKLOADS.iter().map(|(file, _)| {
        let name = file.trim_start_matches("workloads/").to_owned();
        CaseLocation { name, file: file.into(), is_builtin: true, is_named: false }
    })
}

/// A workload with its events, for coincide's own criterion benchmarks. It is not a stable interface.
#[doc(hidden)]
pub struct Workload {
    pub name: String,
    pub chain: Arc<dyn Chain>,
    pub settings: Settings,
    pub input: Table,
}

impl Workload {
    /// The workloads that `wanted` accepts, given the name and whether the workload is large. The
    /// events of each are generated when the iterator reaches it.
    pub fn all(wanted: impl Fn(&str, bool) -> bool) -> impl Iterator<Item = Result<Self, Stop>> {
        all().filter_map(move |location| match Case::load(&Registry::builtin(), location) {
            Ok(Case::Chain(case)) if wanted(&case.location.name, case.definition.large) => {
                let input = case.input().map_err(|error| Stop::Failed(error.to_string()));
                let (name, chain, settings) =
                    (case.location.name, case.chain, case.definition.parameters);
                Some(input.map(|input| Self { name, chain, settings, input }))
            }
            other => other.err().map(|error| Err(error.into())),
        })
    }
}
