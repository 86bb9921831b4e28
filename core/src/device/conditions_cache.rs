//! Uploads conditions to a device once, and shares that copy between the device's queues.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::{Queue, lock};
use crate::Error;
use crate::backend::Upload;
use crate::conditions::{Conditions, DeviceConditions, Resident};

#[derive(Default)]
pub(crate) struct ConditionsCache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_digest: HashMap<blake3::Hash, Weak<Resident>>,
    /// The latest conditions of each name, which stay on the device even when no pipeline uses
    /// them.
    latest: HashMap<String, Arc<Resident>>,
}

impl ConditionsCache {
    /// Returns the device's copy of `conditions`. Later work on `queue` waits until it is uploaded.
    pub fn get(&self, conditions: &Conditions, queue: &Queue) -> Result<DeviceConditions, Error> {
        let mut entries = lock(&self.0);
        if let Some(resident) = entries.by_digest.get(&conditions.digest).and_then(Weak::upgrade) {
            drop(entries);
            resident.order_before(queue)?;
            return Ok(DeviceConditions(resident));
        }
        let resident = Arc::new(Resident::upload(conditions, queue)?);
        entries.by_digest.retain(|_, resident| resident.strong_count() > 0);
        entries.by_digest.insert(conditions.digest, Arc::downgrade(&resident));
        let replaced = entries.latest.insert(conditions.name.clone(), resident.clone());
        // Freeing can take long, and other threads need not wait for it.
        drop((entries, replaced));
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
        for (array, place) in conditions.arrays.iter().zip(layout) {
            let view = chunk.part(&format!("{name}.{}", array.name), place.start, place.len())?;
            arrays.insert(array.name.clone(), view.typed(array.element));
            packed.bytes_mut()[place].copy_from_slice(&array.bytes);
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
