//! Tells which bytes of pinned and managed memory nothing has written.
//!
//! The host writes such memory directly, so no shadow can follow it. Instead the memory starts with
//! a pattern, and each aligned unit of eight bytes that still holds the pattern is unwritten. A
//! shorter unit would mistake real data for it now and then.

use std::ops::Range;

use crate::lanes::Lanes;

/// The size of a unit.
pub const UNIT_BYTES: usize = 8;
/// As integers and as floats of any size, these bytes are large negative numbers.
const PATTERN: [u8; UNIT_BYTES] = [0xd3, 0xcd, 0xa7, 0xcd, 0xb5, 0xcd, 0x9b, 0xcd];
/// Only the start of an allocation gets the pattern, so that a huge one still costs what is used.
pub const MAX_MARKED_BYTES: usize = 256 << 20;

/// Fills a new allocation with the pattern.
pub fn mark(bytes: &mut [u8]) {
    let marked = bytes.len().min(MAX_MARKED_BYTES);
    let (units, rest) = bytes[..marked].as_chunks_mut();
    units.fill(PATTERN);
    rest.copy_from_slice(&PATTERN[..rest.len()]);
}

/// Whether the unit with the byte at `offset` is unwritten. The last one may be short.
fn is_unwritten(bytes: &[u8], offset: usize) -> bool {
    let rest = &bytes[offset - offset % UNIT_BYTES..];
    rest.first_chunk()
        .map_or_else(|| rest.len() >= 4 && PATTERN.starts_with(rest), |unit| *unit == PATTERN)
}

/// Of the `lanes` that access `size` bytes at their `offset`, those that find an unwritten unit first,
/// and those whose 16 bytes reach into one after that.
#[cold]
pub fn lanes(
    bytes: &[u8],
    lanes: Lanes,
    size: usize,
    offset: impl Fn(usize) -> usize,
) -> Option<[Lanes; 2]> {
    let unwritten = [0, UNIT_BYTES].map(|skip| {
        lanes.such_that(|lane| skip < size && is_unwritten(bytes, offset(lane) + skip))
    });
    unwritten.iter().any(|lanes| !lanes.is_empty()).then_some(unwritten)
}

/// The unwritten parts of `range`.
pub fn runs(bytes: &[u8], range: Range<usize>) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    let units = (range.start - range.start % UNIT_BYTES..range.end).step_by(UNIT_BYTES);
    for unit in units.filter(|&unit| is_unwritten(bytes, unit)) {
        let end = range.end.min(unit + UNIT_BYTES);
        match runs.last_mut() {
            Some(run) if run.end == unit => run.end = end,
            _ => runs.push(range.start.max(unit)..end),
        }
    }
    runs
}
