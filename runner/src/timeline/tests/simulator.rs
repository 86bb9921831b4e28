use std::collections::BTreeMap;
use std::thread;

use coincide_core::backend::layer::Layer;
use coincide_core::backend::{CheckedLaunch, MetricStream};
use coincide_core::backend::{FindingKind, Handle};
use coincide_core::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide_core::device::Device;
use coincide_sim::Simulator;
use similar_asserts::assert_eq;

use super::*;

fn recorded(recorder: &Recorder) -> Device {
    Device::new(recorder.wrap("sim", Box::new(Simulator::new(Default::default()))))
}

#[test]
fn recording_hides_no_race_between_queues() {
    let findings = |device: Device, between: &dyn Fn(), is_ordered: bool| {
        let [first, second] = [(); 2].map(|()| device.queue().unwrap());
        let buffer = device.allocate("shared", 64).unwrap();
        first.fill(&buffer, 1).unwrap();
        between();
        first.fill(&device.allocate("other", 64).unwrap(), 1).unwrap();
        if is_ordered {
            second.wait(&*first.record().unwrap()).unwrap();
        }
        second.fill(&buffer, 2).unwrap();
        Vec::from_iter(second.take_findings().into_iter().map(|found| (found.kind, found.message)))
    };
    for (is_ordered, kinds) in [(false, &[FindingKind::Race][..]), (true, &[])] {
        let plain = Device::new(Box::new(Simulator::new(Default::default())));
        let (expected, recorder) = (findings(plain, &|| {}, is_ordered), Recorder::default());
        assert_eq!(Vec::from_iter(expected.iter().map(|(kind, _)| *kind)), kinds);
        assert_eq!(findings(recorded(&recorder), &|| recorder.catch_up(), is_ordered), expected);
    }
}

/// Each kernel's launches and instructions.
type Totals = Arc<Mutex<BTreeMap<String, (u64, u64)>>>;

/// Reads the counters after each launch, which needs no clock, and works on only one thread.
struct Direct(Simulator, Mutex<Box<dyn MetricStream>>, Totals);

impl Layer for Direct {
    fn inner(&self) -> &dyn Backend {
        &self.0
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let (mut samples, mut totals) = (Vec::new(), lock(&self.2));
        self.0.launch(queue, launch)?;
        lock(&self.1).read(&mut samples)?;
        let Some(MetricValue::Integer(instructions)) = samples[0].values[0] else { panic!() };
        let total = totals.entry(launch.name.to_owned()).or_default();
        *total = (total.0 + 1, total.1 + instructions);
        Ok(())
    }
}

#[test]
fn each_launch_gets_its_own_counts_although_several_threads_wait_for_the_simulator() {
    let (chain, settings) = (coincide_chains::VertexChain, Settings::new());
    let input = chain.generator(&settings).unwrap().batch(&chain.input(), 1, 2).unwrap();
    let run = |device: &Device| {
        let mut pipeline =
            Pipeline::new(device, &chain, &settings, &RunOptions::default()).unwrap();
        pipeline.run(&input, Wanted::Final).unwrap();
    };
    let (simulator, once) = (Simulator::new(Default::default()), Totals::default());
    let stream = simulator.open_metrics("counters", PERIODS[0]).unwrap();
    run(&Device::new(Box::new(Layered(Direct(simulator, stream.into(), once.clone())))));

    let recorder = Recorder::with_metrics("default", PERIODS[0]);
    let device = recorded(&recorder);
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| run(&device)))));
    let table = table(&recorder);
    assert_eq!(lock(&once).len(), 7);
    for (kernel, (calls, instructions)) in lock(&once).iter() {
        let row = row(&table, kernel);
        let found = json!([row["calls"], row["samples"], row["values"]["instructions"]]);
        assert_eq!(found, json!([4 * calls, 4 * calls, 4 * instructions]), "{kernel}");
    }
}
