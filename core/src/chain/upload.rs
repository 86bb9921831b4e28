//! Copies a host table into its block on the device.

use std::ops::Range;

use super::DeviceTable;
use super::device_table::header;
use crate::Error;
use crate::backend::Upload;
use crate::device::Queue;
use crate::table::Table;

/// Uploads a range of the columns of `from`. A range that starts at 0 brings the offsets along.
pub(super) fn upload(
    queue: &Queue,
    from: &Table,
    to: &DeviceTable,
    Range { start, end }: Range<usize>,
) -> Result<Vec<Upload>, Error> {
    let ((layout, memory), places) = (from.block(), &to.layout().columns);
    let is_laid_out_alike = from.own_offsets().is_none()
        && layout.columns.iter().zip(places).all(|(own, other)| own.start == other.start);
    if is_laid_out_alike {
        let first = if start == 0 { 0 } else { places[start].start };
        let beyond = places.get(end).map_or(layout.bytes.min(to.block().len()), |next| next.start);
        let part = to.block().part(to.name(), first, beyond - first)?;
        return Ok(vec![queue.upload(memory.clone(), first, &part)?]);
    }
    let mut uploads = Vec::new();
    if start == 0 {
        let offsets = from.own_offsets().unwrap_or(memory).clone();
        uploads.push(queue.upload(offsets, 0, &header(to.layout(), to.block())?)?);
    }
    for run in layout.runs(start..end) {
        let copy =
            |column: usize| Ok((layout.columns[column].start, to.leading(column, from.rows())?));
        let copies = run.map(copy).collect::<Result<Vec<_>, Error>>()?;
        uploads.extend(queue.upload_strided(memory.clone(), &copies)?);
    }
    Ok(uploads)
}
