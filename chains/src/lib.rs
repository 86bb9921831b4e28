//! The reconstruction chains of coincide. They use only the public API of `coincide-core`, as a
//! chain of your own would.

mod random;
mod scan;
mod vertex;

use std::sync::Arc;

use coincide_core::chain::Chain;
use coincide_core::program::{Language, Program, Source};
use coincide_core::twin::Twin;
use coincide_kernels_cu::Shipped;

pub use vertex::VertexChain;

/// Every built-in chain.
pub fn all() -> Vec<Arc<dyn Chain>> {
    vec![Arc::new(VertexChain)]
}

/// The program of one chain in every language: its kernel bodies and twins, and the shared ones.
fn program(bodies: &[(&str, &str)], ptx: Shipped, mut twins: Vec<Twin>) -> Program {
    let unit = |language, support: &[(&str, &str)]| {
        Source::from_files(language, [support, coincide_kernels_cl::COMMON, bodies].concat())
    };
    twins.push(scan::twin());
    let mut program = Program::new(vec![
        unit(Language::OpenCl, coincide_kernels_cl::SUPPORT),
        unit(Language::Cuda, coincide_kernels_cu::SUPPORT),
        Source::from_files(Language::Ptx, [ptx.cuda]),
        Source::from_files(Language::PortablePtx, [ptx.portable]),
        Source::from_twins(twins),
    ]);
    (program.sliceable, program.options.portable) = (true, true);
    program
}
