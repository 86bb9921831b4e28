//! The promises that let a pipeline divide a batch and replay its launches.

use crate::backend::{DeviceInfo, DeviceKind};
use crate::table::Table;

/// More parts cost the host more than their overlap gains.
const MAX_PARTS: usize = 4;
/// A backend without graphs takes longer to enqueue each part, so its parts must be this many times as large.
const COST_WITHOUT_GRAPHS: usize = 8;

/// What a chain's stages promise. Start from the default, which promises nothing.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Batching {
    /// Promises that no event's products depend on another event. On a GPU, a batch is then divided
    /// into up to four parts that average at least this many bytes of input, or eight times as many on a
    /// backend without graphs. Each part has its own queue, so that its copies overlap with the stages of the others.
    pub part_bytes: Option<usize>,
    /// Promises that the stages enqueue the same commands for all batches that have the same key,
    /// columns, number of events and [capacity](super::Rows::capacity). They are then recorded once and
    /// replayed, as one graph where the backend has graphs. A batch with no key is not replayed.
    ///
    /// Such stages may only launch, fill and copy on the device. The input's capacity is rounded up, so
    /// that batches of similar sizes share a recording, and kernels must take the number of rows from the
    /// offsets. So they can use neither [`Batch::conditions`](super::Batch::conditions) nor
    /// [`Batch::whole`](super::Batch::whole).
    pub replay_key: Option<fn(&Table) -> Option<u64>>,
}

impl Batching {
    /// The number of parts for `input`, which is the one that is `asked` for if that is possible.
    pub(super) fn parts(&self, input: &Table, device: &DeviceInfo, asked: Option<usize>) -> usize {
        let Some(part_bytes) = self.part_bytes else { return 1 };
        let suitable = || {
            let columns = input.all().flat_map(Table::columns);
            let bytes: usize = columns.map(|values| values.bytes.len()).sum();
            let cost = if device.graphs { 1 } else { COST_WITHOUT_GRAPHS };
            let most = if device.kind == DeviceKind::Gpu { MAX_PARTS } else { 1 };
            (bytes / cost / part_bytes.max(1)).min(most)
        };
        asked.unwrap_or_else(suitable).min(input.events()).max(1)
    }
}
