//! The vertex chain end to end.

mod common;

use coincide::chain::{Chain, Settings};
use coincide::chains::VertexChain;

use common::{Outcome, Workload, settings};

/// Events, tracks in each, and their mean number of vertices.
const WORKLOADS: [(usize, usize, usize); 4] =
    [(1000, 525, 50), (200, 2016, 200), (50, 8096, 200), (1, 525, 50)];

fn main() -> Outcome<()> {
    let mut criterion = common::criterion();
    for (events, tracks, vertices) in WORKLOADS {
        let generator =
            VertexChain.generator(&settings(&[("tracks", tracks), ("vertices", vertices)]))?;
        let input = generator.batch(&VertexChain.input(), 1, events)?;
        let workload = Workload::new(&VertexChain, Settings::new(), input)?;
        workload.bench(&mut criterion, &format!("vertex/{events}x{tracks}"), events)?;
    }
    criterion.final_summary();
    Ok(())
}
