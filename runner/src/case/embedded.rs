//! The files of the built-in cases and of the benchmark workloads, which are part of the program.

use std::io;
use std::path::Path;

macro_rules! workloads {
    ($($name:literal: $chain:literal, $generate:literal, $more:literal;)+) => {
        &[$((
            concat!("workloads/", $chain, "/", $name),
            concat!("format: 1\ngolden: reference\nchain: ", $chain, "\ninput: {generate: {seed: 1, ", $generate, "}}\n", $more),
        )),+]
    };
}

/// The path and the text of each workload's case. A workload's name starts with its number of events.
pub const WORKLOADS: &[(&str, &str)] = workloads! {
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

/// The contents of an embedded file.
pub fn read(file: &Path) -> io::Result<&'static [u8]> {
    let workloads = WORKLOADS.iter().map(|&(name, text)| (name, text.as_bytes()));
    let mut files = coincide_golden::FILES.iter().copied().chain(workloads);
    let found = files.find(|(name, _)| Path::new(name) == file);
    found.map(|(_, contents)| contents).ok_or(io::ErrorKind::NotFound.into())
}
