//! The reconstruction chains of coincide. They use only the public API of `coincide-core`, as a
//! chain of your own would.

// A twin has its kernel's parameters.
#![allow(clippy::too_many_arguments)]

mod bins;
mod clue;
mod events;
mod hgcal;
mod maths;
#[doc(hidden)]
pub mod probes;
mod random;
mod records;
mod scan;
mod sort;
mod tpc;
mod truth;
mod vertex;

use std::sync::Arc;

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, Chain, DeviceTable};
use coincide_core::program::{Language, Program, Source};
use coincide_core::twin::Twin;
use coincide_core::{Error, args};
use coincide_kernels_cu::Shipped;

pub use clue::ClueChain;
#[doc(hidden)]
pub use hgcal::ConditionsFile;
pub use hgcal::HgcalChain;
pub use tpc::TpcChain;
pub use vertex::VertexChain;

/// Every built-in chain.
pub fn all() -> Vec<Arc<dyn Chain>> {
    vec![Arc::new(VertexChain), Arc::new(ClueChain), Arc::new(HgcalChain), Arc::new(TpcChain)]
}

/// Every built-in program, by the name of its shipped PTX.
#[doc(hidden)]
pub fn programs() -> Vec<(String, Program)> {
    let chains = all().into_iter().map(|chain| (chain.name().to_owned(), chain.program()));
    chains.chain([("runtime".to_owned(), probes::program())]).collect()
}

/// The program of one chain in every language: its kernel bodies and twins, and the shared ones.
fn program(bodies: &[(&str, &str)], ptx: Shipped, mut twins: Vec<Twin>) -> Program {
    let unit = |language, support: &[(&str, &str)]| {
        Source::from_files(language, [support, coincide_kernels_cl::COMMON, bodies].concat())
    };
    twins.extend(scan::twins());
    let mut program = Program::new(vec![
        unit(Language::OpenCl, coincide_kernels_cl::SUPPORT),
        unit(Language::Cuda, coincide_kernels_cu::SUPPORT),
        Source::from_files(Language::Ptx, [ptx.cuda]),
        Source::from_files(Language::PortablePtx, [ptx.portable]),
        Source::from_twins(twins),
    ]);
    (program.sliceable, program.options.portable) = (true, true);
    program.options.expects_non_finite = true;
    program
}

/// A column that a table may lack, as two arguments: its view, or an empty one, and a flag.
fn optional_column(
    batch: &mut Batch<'_>,
    table: &DeviceTable,
    name: &str,
) -> Result<Vec<Arg>, Error> {
    let column =
        if table.has(name) { table.column(name)? } else { batch.scratch::<u32>(name, 0)? };
    Ok(args![column, u32::from(table.has(name))])
}
