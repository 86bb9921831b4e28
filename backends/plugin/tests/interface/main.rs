//! The C interface: its header, a Rust backend's way through it, and answers that break its rules.

// These tests play the other side of the boundary.
#![allow(unsafe_code)]

/// A struct with its size, and all else zero.
macro_rules! blank {
    ($name:ident) => {
        // SAFETY: it holds only numbers and raw pointers.
        $name { struct_size: size_of::<$name>(), ..unsafe { std::mem::zeroed() } }
    };
}

/// Gives `answer` to a callback of `reply`.
macro_rules! send {
    ($reply:ident.$callback:ident($answer:expr)) => {{
        let answer = $answer;
        // SAFETY: the reply is that of the running call.
        unsafe { (*$reply).$callback.unwrap()($reply, answer) }
    }};
}

mod header;
mod metrics;
mod round_trip;
mod suspect;

use coincide_core::backend::{Backend, DeviceError, Driver, FoundDevice, Unavailable};
use coincide_core::device::{Device, Queue, View};
use coincide_core::program::{Language, Program, Source};
use coincide_plugin::abi::CoincidePlugin;
use coincide_plugin::{Exported, Plugin};
use coincide_sim::{Profile, Simulator};

/// Two simulators, the second of which lacks things.
struct Simulators;

fn profiles() -> [Profile; 2] {
    let mut small = Profile::default();
    (small.name, small.global_memory) = ("small".into(), 1 << 20);
    (small.f64, small.denormals, small.i64) = (false, false, false);
    [Profile::default(), small]
}

impl Driver for Simulators {
    fn name(&self) -> &str {
        "simulators"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        FoundDevice::pick(profiles().iter().map(Profile::describe).collect(), selector)
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        Ok(Box::new(Simulator::new(profiles()[device.index()?].clone())))
    }
}

coincide_plugin::export!(Simulators);

/// The table that the macro exports from this binary.
fn table() -> CoincidePlugin {
    // SAFETY: the macro defines the function, which returns a static struct.
    unsafe { *coincide_plugin::abi::coincide_plugin_entry() }
}

fn load(table: CoincidePlugin) -> Result<Plugin, Unavailable> {
    // SAFETY: the table is copied, and its functions keep the rules that cannot be checked.
    unsafe { Plugin::new("lib.so", &table) }
}

fn export(make: fn() -> Box<dyn Driver>) -> Result<Plugin, Unavailable> {
    // SAFETY: the table lives for ever.
    load(unsafe { *Box::leak(Box::new(Exported::new(make))).table() })
}

fn open(table: CoincidePlugin) -> Device {
    Device::new(load(table).unwrap().open(0).unwrap())
}

/// A variable `gain`, and a kernel `k` that runs `body`, where `t` is the global id and `own` the
/// address of that element of its buffer.
fn program(body: &str) -> Program {
    let text = format!(
        ".version 7.0 .target sm_70 .address_size 64 .global .u32 gain = 7;
.entry k(.param .u64 buffer, .param .u32 number) {{ .reg .b32 t, x, n; .reg .b64 out, own;
ld.param.u64 out, [buffer]; ld.param.u32 n, [number]; mov.u32 t, %tid.x; mov.u32 x, %ctaid.x;
mad.lo.u32 t, x, 32, t; mad.wide.u32 own, t, 4, out;
{body}
}}"
    );
    Program::new(vec![Source::from_files(Language::Ptx, [("k.ptx", text.as_str())])])
}

fn words(queue: &Queue, view: &View) -> Vec<u32> {
    let host = queue.download(view, queue.device().pinned(view.len()).unwrap(), 0).unwrap();
    let host = host.finish().unwrap();
    host.bytes().as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect()
}
