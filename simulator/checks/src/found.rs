//! A finding, with what a caller needs in order to add the host's part to it.

use coincide_core::backend::Finding;
use coincide_engine::memory::Object;
use coincide_engine::queues::Work;

/// A finding of the work that has just run.
pub struct Found {
    /// What is wrong.
    pub finding: Finding,
    /// The line of PTX, which tells faults apart where there is no source line. It is 0 outside a kernel.
    pub ptx_line: u32,
    /// The memory that takes part.
    pub object: Option<Object>,
    /// An address that is in no object.
    pub stray_address: Option<u64>,
    /// In a race between queues, the work on the other side.
    pub rival: Option<Work>,
}

impl From<Finding> for Found {
    fn from(finding: Finding) -> Self {
        Self { finding, ptx_line: 0, object: None, stray_address: None, rival: None }
    }
}
