//! The conditions that are on one device.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::Conditions;
use crate::Error;
use crate::backend::Upload;
use crate::device::{Queue, View, lock};

/// Conditions in device memory.
#[derive(Clone)]
pub struct DeviceConditions(Arc<Resident>);

struct Resident {
    /// Until it is known to be over. It is dropped, and so waited for, before the arrays.
    upload: Mutex<Option<Upload>>,
    name: String,
    arrays: HashMap<String, View>,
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

#[derive(Default)]
pub(crate) struct ConditionsCache(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_digest: HashMap<blake3::Hash, Weak<Resident>>,
    /// The one of each name that stays even when no pipeline holds it.
    latest: HashMap<String, Arc<Resident>>,
}

impl ConditionsCache {
    /// The device's copy of `conditions`, which the later work of `queue` will find whole.
    pub fn get(&self, conditions: &Conditions, queue: &Queue) -> Result<DeviceConditions, Error> {
        let mut known = lock(&self.0);
        if let Some(resident) = known.by_digest.get(&conditions.digest).and_then(Weak::upgrade) {
            drop(known);
            resident.order_before(queue)?;
            return Ok(DeviceConditions(resident));
        }
        let resident = Arc::new(Resident::upload(conditions, queue)?);
        known.by_digest.retain(|_, resident| resident.strong_count() > 0);
        known.by_digest.insert(conditions.digest, Arc::downgrade(&resident));
        let replaced = known.latest.insert(conditions.name.clone(), resident.clone());
        // Freeing can take long, and other threads need not wait for it.
        drop((known, replaced));
        Ok(DeviceConditions(resident))
    }
}

impl Resident {
    fn upload(conditions: &Conditions, queue: &Queue) -> Result<Self, Error> {
        let (device, name) = (queue.device(), conditions.name.clone());
        let layout = conditions.layout(device.info().alignment);
        let bytes = layout.last().map_or(0, |place| place.end);
        let (chunk, mut packed) = (device.allocate(&name, bytes)?, device.pinned(bytes)?);
        packed.bytes_mut().fill(0);
        let mut arrays = HashMap::new();
        for ((column, values), place) in conditions.arrays.iter().zip(layout) {
            let view = chunk.part(&format!("{name}.{}", column.name), place.start, place.len())?;
            arrays.insert(column.name.clone(), view.typed(column.element));
            packed.bytes_mut()[place].copy_from_slice(values);
        }
        let upload = Some(queue.upload(packed.into(), 0, &chunk)?).into();
        Ok(Self { upload, name, arrays })
    }

    fn order_before(&self, queue: &Queue) -> Result<(), Error> {
        let mut upload = lock(&self.upload);
        match upload.as_ref().map(Upload::event) {
            Some(event) if !event.has_fired()? => queue.wait(&**event)?,
            _ => *upload = None,
        }
        Ok(())
    }
}
