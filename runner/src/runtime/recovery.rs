//! A refusal, or the end of another user of the device, must leave it as it was.

use coincide_core::Error;
use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{Backend, DeviceError, DeviceInfo};
use coincide_core::device::Device;
use coincide_core::program::{Language, Source};

use super::evidence::Expected;
use super::launches::advanced;
use super::rig::compile_probes;
use super::{ProbeFailure, Rig, Tested, program_for};

const WORDS: usize = 256;
/// More than any machine can address.
const IMPOSSIBLE_BYTES: usize = 1 << 56;

/// Fails unless the call for `what` was refused, with an error that `is_right`.
fn require_refusal<T>(
    what: &str,
    reply: Result<T, Error>,
    is_right: fn(&DeviceError) -> bool,
) -> Tested {
    match reply {
        Err(Error::Device(error)) if is_right(&error) => Ok(()),
        Err(error) => {
            Err(ProbeFailure::Broken(format!("{what} got the wrong kind of error: {error:?}")))
        }
        Ok(_) => Err(ProbeFailure::Broken(format!("{what} was accepted"))),
    }
}

/// A call that fails after a refusal breaks the promise, so its error counts as evidence.
fn afterwards(tested: Tested) -> Tested {
    tested.map_err(|halt| match halt {
        ProbeFailure::Call(error) => {
            ProbeFailure::Broken(format!("after the refusal, a call failed: {error}"))
        }
        broken => broken,
    })
}

pub fn compile_error(rig: &mut Rig<'_>) -> Tested {
    let input: Vec<u32> = rig.random(WORDS);
    let words = rig.buffer("words", &input)?;
    rig.advance(&rig.queue, &words, 1, 1)?;

    let mut program = program_for(rig.device().info());
    let (mut bad, language) =
        (program.clone(), rig.device().info().source_for(&program)?.language());
    // Twins are compiled with coincide, so there is no bad one to offer.
    if language != Language::Rust {
        bad.sources =
            vec![Source::from_files(language, [("meant-to-fail", "this is no program\n")])];
        require_refusal("a text that is no program", rig.device().compile(&bad), |error| {
            matches!(error, DeviceError::Compile(_) | DeviceError::Unsupported(_))
        })?;
    }
    require_refusal("the name of no kernel", rig.module()?.kernel("no_such_kernel"), |error| {
        matches!(error, DeviceError::NoSuchKernel { .. })
    })?;

    // Under other options, the backend is asked for the program again.
    program.options.portable = false;
    let go_on = || {
        let again = rig.device().compile(&program)?.kernel("advance_words")?;
        rig.sized("advance_words", again)?.advance(&rig.queue, &words, 1, 1)?;
        rig.advance(&rig.queue, &words, 1, 1)?;
        Expected::new(&advanced(&input, 3, 1))
            .suspect(&advanced(&input, 1, 1), "its value before the refusal")
            .check(&rig.read(&words)?, |at| format!("word {at}, from {:#x}", input[at]))
    };
    afterwards(go_on())
}

/// A backend that declares no limit, so that a request for too much reaches it and is not refused
/// above it. Within its limit, only filling the machine could make it run out.
struct Boundless(Box<dyn Backend>, DeviceInfo);

impl Layer for Boundless {
    fn inner(&self) -> &dyn Backend {
        &*self.0
    }

    fn info(&self) -> &DeviceInfo {
        &self.1
    }
}

pub fn out_of_memory(rig: &mut Rig<'_>) -> Tested {
    let backend = rig.target.open_backend()?;
    let mut info = backend.info().clone();
    info.max_allocation = usize::MAX;
    let device = Device::new(Box::new(Layered(Boundless(backend, info))));
    rig.queue = rig.queue_on(&device)?;

    let input: Vec<u32> = rig.random(WORDS);
    let older = rig.buffer("older", &input)?;
    // The second is small in its low 32 bits.
    for bytes in [IMPOSSIBLE_BYTES, IMPOSSIBLE_BYTES + 4096] {
        let what = format!("an allocation of {bytes} bytes");
        require_refusal(&what, device.allocate("impossible", bytes), |error| {
            matches!(error, DeviceError::OutOfMemory(_))
        })?;
    }
    let go_on = || {
        let newer = rig.output::<u32>("newer", WORDS)?;
        rig.queue.copy(&older, &newer)?;
        Expected::new(&input).over(rig.poison()).check(&rig.read(&newer)?, |at| {
            format!("word {at} of an older buffer, copied to a new one")
        })
    };
    afterwards(go_on())
}

pub fn close(rig: &mut Rig<'_>) -> Tested {
    let input: Vec<u32> = rig.random(WORDS);
    let advance_on = |device: &Device, which: &str| {
        let kernel =
            rig.sized("advance_words", compile_probes(device)?.kernel("advance_words")?)?;
        let (queue, words) = (device.queue()?, device.allocate("words", size_of_val(&input[..]))?);
        queue.upload(rig.host(bytemuck::cast_slice(&input), false)?.into(), 0, &words)?.finish()?;
        kernel.advance(&queue, &words, 1, 1)?;
        let memory = queue.download(&words, device.pinned(words.len())?, 0)?.finish()?;
        Expected::new(&advanced(&input, 1, 1)).check(bytemuck::cast_slice(memory.bytes()), |at| {
            format!("word {at} on the device {which}")
        })
    };
    advance_on(&Device::new(rig.target.open_backend()?), "that was opened second")?;
    advance_on(rig.device(), "that stayed open")
}
