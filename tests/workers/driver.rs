//! The driver `unruly:WAY`: the scalar engine, which ends its process or spins in one way or another.

use std::process::{self, Command};
use std::{env, fs, thread};

use coincide::backend::layer::{Layer, Layered};
use coincide::backend::{
    Backend, CheckedLaunch, DeviceError, Driver, FoundDevice, Handle, Unavailable,
};
use coincide_scalar::Scalar;
use signal_hook::consts::SIGKILL;
use signal_hook::low_level::raise;

pub struct Unruly;

impl Driver for Unruly {
    fn name(&self) -> &str {
        "unruly"
    }

    fn find(&self, way: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        if env::var_os("CRASH_IN_FIND").is_some() {
            process::abort();
        }
        let way = way.ok_or_else(|| Unavailable::new("it has no way", "name one"))?;
        let mut info = Scalar::default().info().clone();
        info.driver = "unruly 1.2".into();
        Ok(vec![FoundDevice::new(Some(way.into()), info)])
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        let way = device.selector.clone().unwrap();
        if way == "abort-in-open" {
            process::abort();
        }
        Ok(Box::new(Layered(Device(Scalar::default(), way))))
    }
}

struct Device(Scalar, String);

impl Drop for Device {
    fn drop(&mut self) {
        if self.1 == "abort-in-close" {
            process::abort();
        }
    }
}

impl Layer for Device {
    fn inner(&self) -> &dyn Backend {
        &self.0
    }

    /// It dies only in the cases of CLUE.
    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        match self.1.as_str() {
            "unsupported" => return Err(DeviceError::Unsupported("no launches".into())),
            _ if !launch.name.starts_with("clue") => {}
            "abort" => process::abort(),
            "exit" => process::exit(0),
            "killed" => raise(SIGKILL).unwrap(),
            "panic" => panic!("a driver's own assertion"),
            "spin" => {
                // As a driver waits for its compiler.
                let mut child = Command::new("sleep").arg("600").spawn().unwrap();
                fs::write("spinning.part", format!("{} {}", process::id(), child.id())).unwrap();
                fs::rename("spinning.part", "spinning").unwrap();
                child.wait().unwrap();
                thread::park();
            }
            _ => {}
        }
        self.0.launch(queue, launch)
    }
}
