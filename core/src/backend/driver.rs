//! Finding devices and opening them.

use serde::{Deserialize, Serialize};

use super::{Backend, DeviceError, DeviceInfo};

/// Finds and opens the devices of one runtime, such as `cuda`.
pub trait Driver: Send + Sync {
    /// The name that users write before the colon in `--backend NAME:SELECTOR`.
    fn name(&self) -> &str;

    /// Lists the devices that `selector` picks, or all devices if there is no selector. It must
    /// answer quickly. If the runtime is not installed, it must return [`Unavailable`] and not
    /// panic.
    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable>;

    /// Opens a device that [`Driver::find`] listed.
    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError>;
}

/// A device that a [`Driver`] can open.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FoundDevice {
    /// The selector that picks exactly this device. It is `None` if the driver never has a second.
    pub selector: Option<String>,
    /// Its properties.
    pub info: DeviceInfo,
}

impl FoundDevice {
    /// Pairs a device with its selector.
    pub fn new(selector: Option<String>, info: DeviceInfo) -> Self {
        Self { selector, info }
    }

    /// Numbers `devices` and keeps those that `selector` picks. A selector is an index, or a part
    /// of the device's or the driver's name, in upper or lower case.
    pub fn pick(
        devices: Vec<DeviceInfo>,
        selector: Option<&str>,
    ) -> Result<Vec<Self>, Unavailable> {
        let wanted = selector.unwrap_or_default().to_lowercase();
        let is_picked = |index: usize, info: &DeviceInfo| match wanted.parse::<usize>() {
            // Nobody has that many devices, so a large number is part of a name, as in `4090`.
            Ok(number) if number < 64 => number == index,
            _ => {
                [&info.name, &info.driver].iter().any(|text| text.to_lowercase().contains(&wanted))
            }
        };
        let numbered = || devices.iter().enumerate();
        let picked: Vec<Self> = numbered()
            .filter(|(index, info)| is_picked(*index, info))
            .map(|(index, info)| Self::new(Some(index.to_string()), info.clone()))
            .collect();
        if picked.is_empty() {
            let choices: Vec<String> =
                numbered().map(|(index, info)| format!("{index} ({})", info.name)).collect();
            return Err(Unavailable::new(
                format!("no device matches `{wanted}`"),
                format!("choose from {}", choices.join(", ")),
            ));
        }
        Ok(picked)
    }

    /// The index that [`FoundDevice::pick`] gave this device.
    pub fn index(&self) -> Result<usize, DeviceError> {
        let index = self.selector.as_ref().and_then(|text| text.parse().ok());
        index.ok_or_else(|| DeviceError::Driver(format!("`{}` has no index", self.info.name)))
    }
}

/// Why a driver has no device to offer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}; {remedy}")]
#[non_exhaustive]
pub struct Unavailable {
    /// What is missing.
    pub reason: String,
    /// What to install or change.
    pub remedy: String,
    /// Whether the cause is a file that the selector names, and not something that the machine
    /// lacks.
    pub is_bad_input: bool,
}

impl Unavailable {
    /// Says what is missing and what to do about it.
    pub fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: remedy.into(), is_bad_input: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::DeviceKind;

    fn pick(selector: Option<&str>) -> Result<Vec<usize>, Unavailable> {
        let devices = vec![
            DeviceInfo::new("EPYC", "PoCL 3.1", DeviceKind::Cpu),
            DeviceInfo::new("RTX 4090", "NVIDIA 580", DeviceKind::Gpu),
        ];
        let picked = FoundDevice::pick(devices, selector)?;
        Ok(picked.iter().map(|found| found.index().unwrap()).collect())
    }

    #[test]
    fn a_selector_is_an_index_or_part_of_a_name() {
        assert_eq!(pick(None), Ok(vec![0, 1]));
        assert_eq!(pick(Some("1")), Ok(vec![1]));
        assert_eq!(pick(Some("pocl")), Ok(vec![0]));
        assert_eq!(pick(Some("4090")), Ok(vec![1]));
    }

    #[test]
    fn a_miss_lists_the_devices() {
        assert_eq!(
            pick(Some("3")).unwrap_err().to_string(),
            "no device matches `3`; choose from 0 (EPYC), 1 (RTX 4090)"
        );
    }
}
