//! What the checks keep for each queue.

use coincide_core::backend::Finding;

use crate::slices::SlicedLaunch;

/// What the checks keep for one queue.
#[derive(Default)]
pub struct QueueState {
    /// The place of the latest atomic whose effect depends on its order.
    pub(crate) arrival: Option<u32>,
    /// The launch that its latest work was a slice of, while that has more groups to come.
    pub(crate) sliced_launch: Option<SlicedLaunch>,
    findings: Vec<Finding>,
}

impl QueueState {
    /// Keeps `finding`, unless it is a repeat. A line may take part in faults with several others.
    pub fn add(&mut self, finding: Finding) {
        if !self.findings.iter().any(|known| known.is_same_fault(&finding)) {
            self.findings.push(finding);
        }
    }

    /// What has been found since the last call.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings)
    }

    /// Notes a copy or a fill. It orders the slices before it with those after it.
    pub fn interrupt(&mut self) {
        self.sliced_launch = None;
    }
}
