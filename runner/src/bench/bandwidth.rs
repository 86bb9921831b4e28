//! Measures how fast a device copies, which is a limit that no kernel can beat.

use std::sync::Arc;

use coincide_core::Error;
use coincide_core::backend::{DeviceError, DeviceKind, HostMemory};
use coincide_core::device::{Device, Queue};

use crate::results::Bandwidth;
use crate::results::series::median;

const RUNS: usize = 5;

impl Bandwidth {
    /// Measures the copy rates of `device`.
    pub fn measure(device: &Device) -> Result<Self, Error> {
        // The buffers are several times the size of the largest cache. The simulator models no
        // cache and checks every byte, so it gets small ones.
        let wanted = match device.info().kind {
            DeviceKind::Gpu => 512 << 20,
            DeviceKind::Simulator => 1 << 20,
            _ => 64 << 20,
        };
        let mut bytes = device.info().max_allocation.min(wanted);
        // A device does not say how much memory is free, so the probe shrinks until it fits.
        loop {
            match Self::with_buffers_of(bytes, device) {
                Err(Error::Device(DeviceError::OutOfMemory(_))) if bytes > 1 => bytes /= 2,
                measured => return measured,
            }
        }
    }

    fn with_buffers_of(bytes: usize, device: &Device) -> Result<Self, Error> {
        let (queue, from, to) =
            (device.queue()?, device.allocate("from", bytes)?, device.allocate("to", bytes)?);
        let part = from.part("part", 0, bytes.min(16 << 20))?;
        let host: Arc<dyn HostMemory> = device.pinned(part.len())?.into();
        // The device is still busy with the fill when the copy arrives, so no latency is timed.
        let busy = || queue.fill(&from, 0x5a);
        Ok(Self {
            on_device: 2.0 * bytes as f64 / time(&queue, busy, || queue.copy(&from, &to))?,
            to_device: part.len() as f64
                / time(&queue, busy, || queue.upload(host.clone(), 0, &part))?,
            to_host: part.len() as f64
                / time(&queue, busy, || queue.download(&part, device.pinned(part.len())?, 0))?,
        })
    }
}

fn time<T>(
    queue: &Queue,
    before: impl Fn() -> Result<(), Error>,
    copy: impl Fn() -> Result<T, Error>,
) -> Result<f64, Error> {
    let once = |_| {
        before()?;
        let (start, _in_flight, end) = (queue.record()?, copy()?, queue.record()?);
        end.wait()?;
        Ok(end.since(&*start)?.as_secs_f64())
    };
    Ok(median(&(0..RUNS).map(once).collect::<Result<Vec<_>, Error>>()?).max(1e-9))
}
