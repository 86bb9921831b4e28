//! What the checks keep for each queue.

use coincide_core::backend::Finding;

use crate::slices::SlicedLaunch;

/// What the checks keep for one queue.
#[derive(Default)]
pub struct QueueState {
    rivals: rustc_hash::FxHashSet<(u64, u32)>,
    /// The place of the latest atomic whose effect depends on its order.
    pub(crate) arrival: Option<u32>,
    /// The launch that its latest work was a slice of, while that has more groups to come.
    pub(crate) sliced_launch: Option<SlicedLaunch>,
    findings: Vec<Finding>,
}

impl QueueState {
    /// Keeps `finding`, unless it is a repeat. A line may take part in faults with several others.
    /// A race with another queue has the number of its `rival` work, and its own instruction.
    pub fn add(&mut self, finding: Finding, rival: Option<(u64, u32)>) {
        // A launch that is repeated has overwritten the record of its rival's line.
        let is_repeat =
            rival.is_some_and(|rival| !self.rivals.insert(rival)) && finding.marks.len() < 2;
        if !is_repeat && !self.findings.iter().any(|known| known.is_same_fault(&finding)) {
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
