//! The driver `flaky:N`: the simulator, but it drops the last group of a launch whose first argument is the number N.
//! `flaky:all` does that to every launch.

use coincide::backend::layer::{Layer, Layered};
use coincide::backend::{
    Arg, Backend, CheckedLaunch, DeviceError, Driver, FoundDevice, Handle, Unavailable,
};
use coincide_sim::{Profile, Simulator};

pub struct Flaky;

impl Driver for Flaky {
    fn name(&self) -> &str {
        "flaky"
    }

    fn find(&self, when: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        let when = when.ok_or_else(|| Unavailable::new("it has no number", "give one"))?;
        Ok(vec![FoundDevice::new(Some(when.into()), Profile::default().describe())])
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        let number = device.selector.as_ref().unwrap().parse().ok();
        Ok(Box::new(Layered(Device(Simulator::new(Profile::default()), number))))
    }
}

struct Device(Simulator, Option<u32>);

impl Layer for Device {
    fn inner(&self) -> &dyn Backend {
        &self.0
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let mut launch = *launch;
        let is_first = |number: u32| matches!(launch.args, [Arg::Value(bytes), ..] if *bytes == number.to_le_bytes());
        launch.groups[0] -= u32::from(self.1.is_none_or(is_first) && launch.groups[0] > 1);
        self.0.launch(queue, &launch)
    }
}
