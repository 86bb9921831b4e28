//! Conditions: large, slowly changing arrays that all events share, such as a calibration.
//!
//! A stage asks for them with [`Batch::conditions`](crate::chain::Batch::conditions). The first
//! request on a device packs the arrays into one block of pinned memory and enqueues one copy.
//! Other queues wait for that copy, but the host never does. A device keeps the latest conditions
//! of each name. It frees earlier ones once no pipeline uses them and their batches are done.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex};

use crate::Error;
use crate::backend::Upload;
use crate::backend::view::View;
use crate::element::{Element, ElementType};

/// Named arrays of any types, for one interval of validity.
#[derive(Debug, Clone)]
pub struct Conditions {
    pub(crate) name: String,
    valid: RangeInclusive<u64>,
    pub(crate) arrays: Vec<Array>,
    /// A hash of the other fields. Equal conditions share one copy on a device, wherever they were
    /// made.
    pub(crate) digest: blake3::Hash,
}

#[derive(Debug, Clone)]
pub(crate) struct Array {
    pub name: String,
    pub element: ElementType,
    pub bytes: Vec<u8>,
}

impl Conditions {
    /// Conditions with no arrays yet, which hold for the times in `valid`.
    pub fn new(name: &str, valid: RangeInclusive<u64>) -> Self {
        let digest = blake3::hash(format!("{name:?} {valid:?}").as_bytes());
        Self { name: name.to_owned(), valid, arrays: Vec::new(), digest }
    }

    /// Adds an array.
    pub fn with<T: Element>(mut self, name: &str, values: &[T]) -> Self {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let heading = format!("{} {name:?} {} ", self.digest, T::TYPE);
        self.digest = blake3::Hasher::new().update(heading.as_bytes()).update(bytes).finalize();
        self.arrays.push(Array { name: name.to_owned(), element: T::TYPE, bytes: bytes.to_vec() });
        self
    }

    /// The interval, in the chain's own unit of time, in which the conditions are valid.
    pub fn valid(&self) -> &RangeInclusive<u64> {
        &self.valid
    }

    /// The byte range of each array in the packed block.
    pub(crate) fn layout(&self, alignment: usize) -> Vec<Range<usize>> {
        let mut end = 0_usize;
        let place = |array: &Array| {
            let start = end.next_multiple_of(alignment.max(array.element.size()));
            end = start + array.bytes.len();
            start..end
        };
        self.arrays.iter().map(place).collect()
    }
}

/// A device's copy of some [`Conditions`].
#[derive(Clone)]
pub struct DeviceConditions(pub(crate) Arc<Resident>);

/// The device memory that all clones of a [`DeviceConditions`] share.
pub(crate) struct Resident {
    /// The copy to the device, kept until it is known to be over. It is declared first so that
    /// dropping waits for it before the arrays are freed.
    pub upload: Mutex<Option<Upload>>,
    pub name: String,
    pub arrays: HashMap<String, View>,
}

impl DeviceConditions {
    /// The array `name`, for a launch that only reads it.
    pub fn array(&self, name: &str) -> Result<View, Error> {
        let missing = || Error::Invalid(format!("`{}` has no array `{name}`", self.0.name));
        self.0.arrays.get(name).cloned().ok_or_else(missing)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_of_cms_lie_back_to_back_at_their_offsets_in_bytes() {
        let conditions = Conditions::new("ee", 0..=0)
            .with("cellFineX", &[0_f64; 432])
            .with("cellFineY", &[0_f64; 432])
            .with("cellCoarseX", &[0_f64; 192])
            .with("cellCoarseY", &[0_f64; 192])
            .with("waferTypeL", &[0_i32; 5]);
        assert_eq!(
            conditions.layout(128),
            [0..3456, 3456..6912, 6912..8448, 8448..9984, 9984..10004]
        );
    }

    #[test]
    fn each_array_is_aligned_for_the_device_and_for_its_type() {
        let conditions = Conditions::new("c", 0..=0).with("a", &[0_u8; 3]).with("b", &[0_f64]);
        assert_eq!(conditions.layout(1), [0..3, 8..16]);
        assert_eq!(conditions.layout(256), [0..3, 256..264]);
    }

    #[test]
    fn conditions_are_the_same_only_if_all_of_them_is() {
        let digest =
            |valid, name, value: u32| Conditions::new("c", valid).with(name, &[value]).digest;
        let first = digest(0..=9, "a", 1);
        assert_eq!(first, digest(0..=9, "a", 1));
        let others = [digest(0..=8, "a", 1), digest(0..=9, "b", 1), digest(0..=9, "a", 2)];
        assert!(!others.contains(&first));
    }
}
