//! What `bench` times unless it is given cases. Each is a case without stored goldens.

use std::path::Path;
use std::sync::Arc;

use coincide_core::chain::{Chain, Settings};
use coincide_core::table::Table;

use crate::case::{Case, CaseLocation};
use crate::{Registry, Stop};

macro_rules! workloads {
    ($($name:literal: $chain:literal, $generate:literal, $more:literal;)+) => {
        &[$((
            concat!("workloads/", $chain, "/", $name),
            concat!("format: 1\ngolden: reference\nchain: ", $chain, "\ninput: {generate: {seed: 1, ", $generate, "}}\n", $more),
        )),+]
    };
}

/// Files and their text. A name starts with the number of events.
const FILES: &[(&str, &str)] = workloads! {
    "1000x525": "vertex", "events: 1000, parameters: {tracks: 525, vertices: 50}", "plots: true";
    "200x2016": "vertex", "events: 200, parameters: {tracks: 2016, vertices: 200}", "";
    "50x8096": "vertex", "events: 50, parameters: {tracks: 8096, vertices: 200}", "";
    "1x525": "vertex", "events: 1, parameters: {tracks: 525, vertices: 50}", "";
    "1x1000000": "clue", "events: 1, parameters: {layers: 100, points: 10000}",
        "parameters: {dc: 3, seed_delta: 5, outlier_delta: 5, rhoc: 8}\nplots: true";
    "10xpileup-200": "hgcal", "events: 10, parameters: {pileup: 200, showers: 10, noise_hits: 10000}", "plots: true";
    "1xpb-pb": "tpc", "events: 1, parameters: {primaries: 3500}", "plots: true";
    "21xpb-pb": "tpc", "events: 21, parameters: {primaries: 3500}", "large: true";
};

pub fn all() -> impl Iterator<Item = CaseLocation> {
    FILES.iter().map(|(file, _)| {
        let name = file.trim_start_matches("workloads/").to_owned();
        CaseLocation { name, file: file.into(), is_builtin: true, is_named: false }
    })
}

pub fn text(file: &Path) -> Option<&'static [u8]> {
    FILES.iter().find(|(known, _)| Path::new(known) == file).map(|(_, text)| text.as_bytes())
}

/// One of them, for coincide's own criterion benchmarks. It is no stable interface.
#[doc(hidden)]
pub struct Workload {
    pub name: String,
    pub chain: Arc<dyn Chain>,
    pub settings: Settings,
    pub input: Table,
}

impl Workload {
    /// Those whose name and largeness are `wanted`, each generated when its turn comes.
    pub fn all(wanted: impl Fn(&str, bool) -> bool) -> impl Iterator<Item = Result<Self, Stop>> {
        all().filter_map(move |location| match Case::load(&Registry::builtin(), location) {
            Ok(Case::Chain(case)) if wanted(&case.location.name, case.definition.large) => {
                let input = case.input().map_err(|error| Stop::Failed(error.to_string()));
                let (name, chain, settings) =
                    (case.location.name, case.chain, case.definition.parameters);
                Some(input.map(|input| Self { name, chain, settings, input }))
            }
            other => other.err().map(Err),
        })
    }
}
