//! Asks the driver to turn a streamer's raw data into metric values for each tile.

use std::ptr;

use super::Group;
use super::api::{call, check, list};
use super::error::Error;
use super::types::*;

const KIND: u32 = ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES;
const MULTIPLE: &str = "zetMetricGroupCalculateMultipleMetricValuesExp";

#[derive(Default)]
pub struct Calculated {
    /// For each tile, the values of its reports, one report after another.
    pub tiles: Vec<Vec<TypedValue>>,
    /// Whether the driver has found that reports are missing among them.
    pub has_dropped: bool,
}

impl Group {
    /// `raw` is what this group's streamer has given.
    pub(super) fn calculate(&self, raw: &[u8], has_tiles: bool) -> Result<Calculated, Error> {
        if raw.is_empty() {
            return Ok(Calculated::default());
        }
        let (function, group) =
            (self.gpu.api.zetMetricGroupCalculateMultipleMetricValuesExp, self.handle);
        let (size, data, mut sets, mut total) = (raw.len(), raw.as_ptr(), 0, 0);
        let (no_counts, no_values) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the bytes are this group's reports, and counts of zero ask only for the counts.
        let status = unsafe {
            function(group, KIND, size, data, &raw mut sets, &raw mut total, no_counts, no_values)
        };
        match status {
            // The function is an extension, which a driver need not have.
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE | ZE_RESULT_ERROR_UNINITIALIZED if !has_tiles => {
                return self.calculate_one_set(raw);
            }
            // Intel's driver answers so when none of the tiles has a new report.
            ZE_RESULT_ERROR_INVALID_SIZE if has_tiles => return Ok(Calculated::default()),
            ZE_RESULT_WARNING_DROPPED_DATA => {}
            status => check(MULTIPLE, status)?,
        }
        if sets == 0 || total == 0 {
            return Ok(Calculated::default());
        }
        let mut counts = vec![0; sets as usize];
        let mut values = vec![TypedValue::default(); total as usize];
        // SAFETY: the bytes are this group's reports, and both vectors have room for their counts.
        let status = unsafe {
            let (counts, values) = (counts.as_mut_ptr(), values.as_mut_ptr());
            function(group, KIND, size, data, &raw mut sets, &raw mut total, counts, values)
        };
        let has_dropped = status == ZE_RESULT_WARNING_DROPPED_DATA;
        if !has_dropped {
            check(MULTIPLE, status)?;
        }
        let mut values = values.into_iter().take(total as usize);
        let tile = |&count: &u32| values.by_ref().take(count as usize).collect();
        Ok(Calculated { tiles: counts.iter().take(sets as usize).map(tile).collect(), has_dropped })
    }

    fn calculate_one_set(&self, raw: &[u8]) -> Result<Calculated, Error> {
        let (api, group, size, raw) = (self.gpu.api, self.handle, raw.len(), raw.as_ptr());
        // SAFETY: the bytes are this group's reports, and `list` gives room for the count.
        let values = list(TypedValue::default(), |count, values| unsafe {
            call!(api, zetMetricGroupCalculateMetricValues(group, KIND, size, raw, count, values))
        })?;
        Ok(Calculated { tiles: vec![values], has_dropped: false })
    }
}
