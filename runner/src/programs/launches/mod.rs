//! Takes each launch of a program when its turn has come, to record it, to run it on a real device, or both.
//!
//! The simulator's memory is the program's device memory in either case. So copies, fills and every check of the host's
//! code work as they do without this.

mod arguments;
mod buffers;
mod cases;
mod code;
mod device;
mod notes;
mod parts;
mod recorder;
mod survey;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use coincide_frontend::{Event, Outlet};
use coincide_sim::direct::capture::{Capture, Interceptor, Obstacle, Traits};
use coincide_sim::direct::{LaunchError, ProgramId};

pub use device::Offload;
pub use recorder::{Recorder, Recording};

use arguments::Passed;
use buffers::{Buffers, Reached};
use parts::Output;
use survey::Survey;

/// Why a launch cannot run apart from its program. The message follows "because".
#[derive(Debug, Clone, thiserror::Error)]
enum Omission {
    #[error(transparent)]
    Kernel(#[from] Obstacle),
    #[error("its argument {0} points outside the memory that kernels can reach")]
    StrayPointer(usize),
    #[error("its header {} lies in none of the folders that the program has named", .0.display())]
    Header(PathBuf),
    #[error("it writes through a pointer that is not stored as an aligned word")]
    HiddenPointer,
    #[error("it has failed, or has waited for other work")]
    Unfinished,
    #[error("it has failed on the device: {0}")]
    Failed(String),
    #[error("it can reach more buffers than a case can list")]
    TooManyBuffers,
}

/// What a launch starts from.
struct Inputs {
    arguments: Vec<Passed>,
    buffers: Vec<Reached>,
}

/// Takes the launches of one front end.
pub struct Launches {
    recorder: Option<Arc<Recorder>>,
    device: Option<Offload>,
    outlet: Outlet,
    buffers: Buffers,
    traits: HashMap<ProgramId, Traits>,
}

impl Launches {
    /// Without a `device`, the launches run on the simulator.
    pub fn new(recorder: Option<Arc<Recorder>>, device: Option<Offload>, outlet: Outlet) -> Self {
        Self { recorder, device, outlet, buffers: Buffers::default(), traits: HashMap::new() }
    }
}

impl Interceptor for Launches {
    fn launch(&mut self, capture: &mut Capture<'_>) {
        let Self { recorder, device, outlet, buffers, traits } = self;
        buffers.catch_up(capture);
        let recorder = recorder.as_deref().filter(|recorder| recorder.takes(capture.name()));
        if recorder.is_none() && device.is_none() {
            return capture.pass_on();
        }
        let traits = traits.entry(capture.kernel()).or_insert_with(|| capture.traits());
        let inputs = Inputs::of(capture, traits, buffers);
        let stored = recorder.zip(inputs.as_ref().ok());
        let before =
            stored.and_then(|(recorder, inputs)| recorder.store_inputs(capture, inputs, buffers));
        let outputs = match (device, &inputs) {
            (None, Ok(_)) => simulate(capture, traits, buffers),
            (None, Err(why)) => {
                capture.pass_on();
                Err(why.clone())
            }
            (Some(device), _) => {
                let inputs = inputs.as_ref().map_err(|why| device::Failure::Omitted(why.clone()));
                let ran = inputs.and_then(|inputs| {
                    run_on(device, capture, (traits, inputs), buffers, before.is_some())
                });
                if let Some(why) = ran.as_ref().err().filter(|why| why.is_refusal()) {
                    outlet.send(Event::Refused(format!(
                        "`{}` cannot run on {}: {why}",
                        capture.name(),
                        device.name()
                    )));
                }
                let failure = ran.as_ref().err().map(|why| {
                    format!("`{}` has failed on {}: {why}", capture.name(), device.name())
                });
                capture.end_elsewhere(
                    failure.map(LaunchError::Aborted).map_or(Ok(()), Err),
                    device.take_printed(),
                );
                ran.map_err(|why| Omission::Failed(why.to_string()))
            }
        };
        if let Some(recorder) = recorder {
            let whole =
                inputs.and_then(|inputs| Ok((inputs, before.unwrap_or_default(), outputs?)));
            recorder.add(capture, traits, buffers, whole);
        }
    }
}

impl Inputs {
    fn of(capture: &Capture<'_>, traits: &Traits, buffers: &mut Buffers) -> Result<Self, Omission> {
        traits.obstacle.map_or(Ok(()), Err)?;
        let arguments = arguments::of(capture, traits)?;
        let buffers = buffers.reach(capture, traits, &arguments);
        Ok(Self { arguments, buffers })
    }
}

/// Runs a launch on the simulator, and says what it has written.
fn simulate(
    capture: &mut Capture<'_>,
    traits: &mut Traits,
    buffers: &mut Buffers,
) -> Result<Vec<Output>, Omission> {
    let survey = Survey::of_whole(capture, traits);
    let simulated = capture.simulate().ok_or(Omission::Unfinished)?;
    buffers.note_written(&simulated.footprint);
    let is_surprise = simulated.has_race && !std::mem::replace(&mut traits.may_follow_order, true);
    Ok(parts::of_footprint(
        &simulated.footprint,
        &if is_surprise { Survey::of_race() } else { survey },
    ))
}

/// Runs a launch on a `device`. If it `is_recorded`, the simulator runs it too, or some of it, to tell its outputs apart.
fn run_on(
    device: &mut Offload,
    capture: &mut Capture<'_>,
    (traits, inputs): (&mut Traits, &Inputs),
    buffers: &mut Buffers,
    is_recorded: bool,
) -> Result<Vec<Output>, device::Failure> {
    let running = device.start(capture, (traits, inputs), buffers)?;
    let sample = is_recorded.then(|| survey::affordable_groups(capture, traits)).flatten();
    let is_whole = sample == Some(capture.shape().groups);
    let simulated = is_whole.then(|| simulate(capture, traits, buffers).ok()).flatten();
    let survey =
        sample.filter(|_| !is_whole).map(|groups| Survey::of_sample(capture, traits, groups));
    let changed =
        device.finish(running, capture, buffers, simulated.as_deref().unwrap_or_default())?;
    Ok(parts::with_changes(simulated, changed, survey.as_ref(), traits))
}
