//! A Rust backend behaves the same through the interface as it does when it is called directly.

use std::fmt::Debug;
use std::sync::Arc;

use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{
    Arg, Backend, Compiled, DeviceError, Driver, FindingKind, FoundDevice, Handle, HostMemory,
    Schedule, Slice, Unavailable,
};
use coincide_core::device::{Device, Launch, Queue, View};
use coincide_core::program::{CompileOptions, Language, Math, Program, Source};
use coincide_core::table::ElementType;
use coincide_core::{Error, args};
use coincide_sim::{Profile, Simulator};

use crate::{Simulators, export, load, open, profiles, program, table, words};

/// What `work` gives on the simulator, which must be the same with the interface and without.
fn both_ways<T: PartialEq + Debug>(work: impl Fn(&Device, &Queue) -> T) -> T {
    let direct = Device::new(Box::new(Simulator::new(Profile::default())));
    let [direct, through] =
        [direct, open(table())].map(|device| work(&device, &device.queue().unwrap()));
    assert_eq!(through, direct);
    through
}

/// Runs `body` in two groups, on a new buffer of 64 words.
fn run(queue: &Queue, body: &str) -> View {
    let device = queue.device();
    let out = device.allocate("out", 256).unwrap().typed(ElementType::U32);
    let kernel = device.compile(&program(body)).unwrap().kernel("k").unwrap();
    queue.launch(&kernel, Launch::new([2, 1, 1], [32, 1, 1], args![out, 5_u32])).unwrap();
    out
}

#[test]
fn every_device_arrives_with_all_its_properties() {
    let plugin = load(table()).unwrap();
    let mut described = profiles().map(|profile| profile.describe());
    // The interface has no cooperative launches, so cases that need one are skipped.
    described.iter_mut().for_each(|info| info.cooperative_launches = false);
    assert_eq!(format!("{:?}", plugin.devices()), format!("{described:?}"));
    assert_eq!(plugin.open(1).unwrap().info().name, "small");
}

#[test]
fn copies_fills_and_events_keep_their_offsets_and_order() {
    let bytes = both_ways(|device, queue| {
        let (buffer, other) = (device.allocate("buffer", 16).unwrap(), device.queue().unwrap());
        let part = |offset, len| buffer.part("part", offset, len).unwrap();
        let mut host = device.pinned(8).unwrap();
        host.bytes_mut().copy_from_slice(&[1, 2, 3, 4, 5, 6, 7, 8]);
        let start = queue.record().unwrap();
        queue.fill(&buffer, 9).unwrap();
        let upload = queue.upload(Arc::<dyn HostMemory>::from(host), 3, &part(1, 3)).unwrap();
        other.wait(&**upload.event()).unwrap();
        other.copy(&part(1, 3), &part(5, 3)).unwrap();
        let mut host = device.pinned(11).unwrap();
        host.bytes_mut().fill(0);
        let host = other.download(&part(0, 9), host, 1).unwrap().finish();
        let end = other.record().unwrap();
        assert!(end.has_fired().unwrap() && !end.since(&*start).unwrap().is_zero());
        (host.unwrap().bytes().to_vec(), other.take_findings())
    });
    assert_eq!(bytes, (vec![0, 9, 4, 5, 6, 9, 4, 5, 6, 9, 0], vec![]));
}

#[test]
fn a_slice_of_a_launch_sees_the_whole_grid_through_an_address() {
    let out = both_ways(|device, queue| {
        let out = device.allocate("out", 256).unwrap();
        let body = "mov.u32 x, %nctaid.x; mad.lo.u32 x, x, n, t; st.global.u32 [own], x;";
        let kernel = device.compile(&program(body)).unwrap().kernel("k").unwrap();
        let args = vec![Arg::Address(device.address(&out).unwrap()), Arg::from(&100_u32)];
        let mut launch = Launch::new([1, 1, 1], [32, 1, 1], args);
        launch.slice = Some(Slice { first_group: [1, 0, 0], all_groups: [2, 1, 1] });
        queue.fill(&out, 0).unwrap();
        queue.launch(&kernel, launch).unwrap();
        (words(queue, &out), kernel.info().clone())
    });
    assert_eq!(out.0, [vec![0; 32], (232..264).collect()].concat());
}

#[test]
fn findings_arrive_with_their_marks_and_help_and_notes_stay_notes() {
    let findings_of = |body| both_ways(|_, queue| (run(queue, body), queue.take_findings()).1);
    let race = &findings_of("st.global.u32 [out], t;")[0];
    assert!(race.message.contains("out[0]") && race.help.is_some() && !race.is_note, "{race:?}");
    assert_eq!((race.kind, race.line, race.marks.len()), (FindingKind::Race, Some(5), 2));
    assert!(findings_of("st.global.u32 [out], n;")[0].is_note);
}

#[test]
fn each_schedule_has_its_own_order() {
    let orders = [Schedule::Forward, Schedule::Reverse, Schedule::Seeded(1), Schedule::Seeded(2)];
    let mut tickets = orders.map(|schedule| {
        both_ways(|_, queue| {
            queue.set_schedule(schedule).unwrap();
            words(queue, &run(queue, "atom.global.add.u32 x, [gain], 1; st.global.u32 [own], x;"))
        })
    });
    tickets.sort();
    assert!(tickets.windows(2).all(|pair| pair[0] != pair[1]), "{tickets:?}");
}

#[test]
fn a_discarded_result_is_undefined_and_a_written_one_has_a_writer() {
    let (writers, before, after) = both_ways(|device, queue| {
        let out = run(queue, "st.global.u32 [own], t;");
        let undefined = || (queue.require_defined(&out).unwrap(), queue.take_findings()).1;
        let (writers, before) = (device.last_write(&out, 3), undefined());
        queue.discard(&out).unwrap();
        (writers, before, undefined())
    });
    assert_eq!((&*writers[0].file, writers[0].line), ("k.ptx", 5));
    assert_eq!((before, after[0].kind), (vec![], FindingKind::Uninitialized));
}

#[test]
fn a_reloaded_module_has_variables_of_its_own() {
    let gains = both_ways(|device, queue| {
        let module = device.compile(&program("")).unwrap();
        queue.fill(&module.variable("gain").unwrap(), 0).unwrap();
        let reloaded = module.reloaded().unwrap();
        [module, reloaded].map(|module| words(queue, &module.variable("gain").unwrap()))
    });
    assert_eq!(gains, [[0], [7]]);
}

#[test]
fn errors_keep_their_kind_and_their_details() {
    let errors = both_ways(|device, _| {
        let module = device.compile(&program("")).unwrap();
        let errors = [
            module.kernel("j").err(),
            module.variable("loss").err(),
            device.compile(&program("nonsense;")).and_then(|module| module.kernel("k")).err(),
        ];
        errors.map(|error| match error {
            Some(Error::Device(error)) => error,
            other => panic!("{other:?}"),
        })
    });
    assert_eq!(errors[0], DeviceError::no_such_kernel("j", ["k"]));
    assert_eq!(errors[1], DeviceError::no_such_variable("loss", ["gain"]));
    assert!(matches!(&errors[2], DeviceError::Compile(log) if log.contains("k.ptx:5")));
    let small = load(table()).unwrap().open(1).unwrap();
    assert_eq!(small.allocate(2 << 20).err(), Some(DeviceError::OutOfMemory(2 << 20)));
}

/// Says what it is asked to compile, and panics when asked for a queue.
struct Echo(Simulator);

impl Layer for Echo {
    fn inner(&self) -> &dyn Backend {
        &self.0
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        Err(DeviceError::Unsupported(format!("{} {source:?} {options:?}", source.hash())))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        panic!("not written yet")
    }
}

/// A driver of one [`Echo`], or of what it is told to find.
struct Echoes(fn() -> Result<Vec<FoundDevice>, Unavailable>);

impl Driver for Echoes {
    fn name(&self) -> &str {
        "echoes"
    }

    fn find(&self, _: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        self.0()
    }

    fn open(&self, _: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        Ok(Box::new(Layered(Echo(Simulator::new(Profile::default())))))
    }
}

fn echo() -> Box<dyn Backend> {
    export(|| Box::new(Echoes(|| Simulators.find(None)))).unwrap().open(0).unwrap()
}

#[test]
fn a_source_arrives_with_its_files_its_hash_and_its_options() {
    let source = Source::from_files(Language::Cuda, [("a.cu", "one\n"), ("b/ä.cu", "two")]);
    let mut options = Program::new(Vec::new()).options;
    (options.math, options.optimise, options.portable) = (Math::Fast, false, true);
    (options.include, options.flags) = (vec!["x y".into()], vec!["-DA=1".into(), "-w".into()]);
    let direct = Echo(Simulator::new(Profile::default())).compile(&source, &options);
    assert_eq!(echo().compile(&source, &options).err(), direct.err());
}

#[test]
fn a_panic_is_an_error_and_the_device_goes_on() {
    let backend = echo();
    let error = DeviceError::Driver("the plug-in panicked: not written yet".into());
    assert_eq!(backend.create_queue().err(), Some(error));
    assert!(backend.allocate(8).is_ok());
    let why = export(|| panic!("no driver")).err().unwrap();
    assert_eq!(why.reason, "lib.so: the plug-in panicked: no driver");
}

#[test]
fn a_missing_runtime_and_a_missing_compiler_keep_their_remedies() {
    let absent = export(|| Box::new(Echoes(|| Err(Unavailable::new("no card", "plug one in")))));
    assert_eq!(absent.err(), Some(Unavailable::new("lib.so: no card", "plug one in")));

    let lacking = export(|| {
        Box::new(Echoes(|| {
            let mut found = Simulators.find(Some("0"))?;
            found[0].info.languages = vec![Language::Rust, Language::Ptx];
            found[0].info.missing_compilers = vec![(Language::Cuda, Unavailable::new("a", "b"))];
            Ok(found)
        }))
    });
    let info = lacking.unwrap().devices()[0].clone();
    assert_eq!(info.languages, [Language::Ptx]);
    assert_eq!(info.missing_compilers, [(Language::Cuda, Unavailable::new("a", "b"))]);
}
