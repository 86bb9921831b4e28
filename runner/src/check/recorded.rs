//! Moves a recording's contents to a device and back, with their pointers relocated.

use std::ops::Range;

use coincide_core::Error;
use coincide_core::backend::DeviceKind;
use coincide_core::device::{Queue, View};

use super::upload;
use crate::Stop;
use crate::store::{Piece, Pointer, Stored};

/// The address of the buffer with a name, if the case has it and the device reveals that.
pub type Addresses<'a> = &'a dyn Fn(&str) -> Option<u64>;

fn relocated(
    Pointer { buffer, offset, .. }: &Pointer,
    addresses: Addresses<'_>,
) -> Option<[u8; 8]> {
    Some(addresses(buffer)?.wrapping_add_signed(*offset).to_le_bytes())
}

/// Gives `view` the `stored` contents, with `poison` in their undefined bytes.
pub fn fill(
    (queue, view): (&Queue, &View),
    stored: &Stored,
    addresses: Addresses<'_>,
    poison: u8,
) -> Result<(), Error> {
    let invalid = |error: coincide_formats::InputError| Error::Invalid(error.to_string());
    let is_simulator = queue.device().info().kind == DeviceKind::Simulator;
    for piece in stored.pieces().map_err(invalid)? {
        let (range, Piece { mut bytes, undefined, pointers }) = piece.map_err(invalid)?;
        let own = view.part(view.name(), range.start, range.len())?;
        if !bytes.is_empty() {
            undefined.iter().for_each(|run| bytes[run].fill(poison));
            for pointer in &pointers {
                relocated(pointer, addresses)
                    .inspect(|word| bytes[pointer.at..][..8].copy_from_slice(word));
            }
            upload::bytes(queue, &own, &bytes)?;
        } else if !is_simulator {
            queue.fill(&own, poison)?;
        }
        for run in undefined.iter().filter(|_| is_simulator) {
            queue.discard(&own.part(view.name(), run.start, run.len())?)?;
        }
    }
    Ok(())
}

/// Where a pointer in `bytes` leads to the same place as in the `recorded` piece, this puts its recorded value back.
pub fn restore_pointers(bytes: &mut [u8], recorded: &Piece, addresses: Addresses<'_>) {
    for pointer in &recorded.pointers {
        let word = pointer.at..pointer.at + 8;
        if relocated(pointer, addresses).is_some_and(|expected| bytes[word.clone()] == expected) {
            bytes[word.clone()].copy_from_slice(&recorded.bytes[word]);
        }
    }
}

/// The first defined byte of the `stored` contents that has changed. `fetch` gives a range of the buffer as it is now.
pub fn first_change(
    stored: &Stored,
    addresses: Addresses<'_>,
    fetch: impl Fn(Range<usize>) -> Result<Vec<u8>, Stop>,
) -> Result<Option<usize>, Stop> {
    for piece in stored.pieces()? {
        let (range, piece) = piece?;
        if piece.bytes.is_empty() {
            continue;
        }
        let mut bytes = fetch(range.clone())?;
        restore_pointers(&mut bytes, &piece, addresses);
        if let Some(offset) = piece.first_difference(&bytes) {
            return Ok(Some(range.start + offset));
        }
    }
    Ok(None)
}
