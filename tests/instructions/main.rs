//! The simulator against a real GPU, for every instruction form that it supports.
//!
//! `recorded.tsv` has a hash of each form's results on the GPU, and `approximate.bin` the results
//! themselves of the approximate ones, as little-endian `u64`. On a machine with a GPU,
//! `cargo test --test instructions -- --record tests/instructions` writes both anew.

mod approximate;
mod asynchronous;
mod matrices;
mod operands;
mod probes;
mod targets;
mod video;

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, thread};

use coincide::backend::{Arg, FindingKind};
use coincide::device::{Device, Launch};
use coincide::program::{Language, Program, Source};
use coincide::{Registry, args};
use coincide_compilers::ptxas::Ptxas;
use coincide_sim::{Profile, Simulator};
use libtest_mimic::{Arguments, Failed, Trial};

use approximate::is_approximate;
use operands::{GROUP_SIZE, GROUPS, THREADS};
use probes::{Probe, RESULTS};

type Results = Vec<[u64; RESULTS]>;

const FORMAT: &str = "# format 1";

/// Runs `probes` on a device of its own, and gives each one's operands and results to `judge`.
fn run(backend: &str, probes: &[Probe], mut judge: impl FnMut(&Probe, &[[u64; 4]], Results)) {
    let device = match backend {
        // This one does not wait for ptxas, which has a test of its own.
        "sim" => Device::new(Box::new(Simulator::new(Profile::default()))),
        _ => Registry::builtin().find(&[backend]).unwrap().targets[0].open().unwrap(),
    };
    let source = Source::from_files(Language::Ptx, [("probes.ptx", &*probes::program(probes, 90))]);
    let module =
        device.compile(&Program::new(vec![source])).unwrap_or_else(|error| panic!("{error}"));
    let (queue, mut known) = (device.queue().unwrap(), HashMap::new());
    let input = device.allocate("operands", THREADS * 32).unwrap();
    let output = device.allocate("results", THREADS * RESULTS * 8).unwrap();
    for (index, probe) in probes.iter().enumerate() {
        let operands = known.entry(&probe.inputs).or_insert_with(|| operands::of(&probe.inputs));
        let mut host = device.pinned(input.len()).unwrap();
        host.bytes_mut().copy_from_slice(bytemuck::cast_slice(operands));
        let _upload = queue.upload(host.into(), 0, &input).unwrap();
        queue.fill(&output, 0).unwrap();
        let mut args = args![input, output];
        args.push(Arg::Value((0..16).map(|byte: u8| byte.wrapping_mul(91) ^ 0x80).collect()));
        let mut launch = Launch::new([GROUPS as u32, 1, 1], [GROUP_SIZE as u32, 1, 1], args);
        launch.shared_bytes = 64;
        queue.launch(&module.kernel(&format!("probe{index}")).unwrap(), launch).unwrap();
        let host = queue.download(&output, device.pinned(output.len()).unwrap(), 0).unwrap();
        let host = host.finish().unwrap_or_else(|error| panic!("{}: {error}", probe.form));
        // Some operands are beyond what a source language defines, and the hardware's answer to them is recorded too.
        let mut findings = queue.take_findings();
        findings.retain(|finding| finding.kind != FindingKind::Arithmetic);
        assert_eq!(findings, [], "{}", probe.form);
        judge(probe, operands, bytemuck::pod_collect_to_vec(host.bytes()));
    }
}

/// What `work` makes of all probes, in their order, a few hundred at a time on every core.
fn for_all<T: Send>(work: impl Fn(&[Probe]) -> Vec<T> + Sync) -> Vec<T> {
    let (probes, work) = (probes::all(), &work);
    let share = probes.len().div_ceil(thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        let start = |share| {
            scope.spawn(move || <[_]>::chunks(share, 200).flat_map(work).collect::<Vec<_>>())
        };
        let workers: Vec<_> = probes.chunks(share).map(start).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

fn hash(results: &Results) -> String {
    blake3::hash(bytemuck::cast_slice(results)).to_hex()[..16].to_owned()
}

/// The first few threads whose results do not agree.
fn differences(
    form: &str,
    operands: &[[u64; 4]],
    gpu: &Results,
    simulated: &Results,
) -> Vec<String> {
    let agrees = |&thread: &usize| match is_approximate(form) {
        true => approximate::agree(form, operands[thread], gpu[thread][0], simulated[thread][0]),
        false => gpu[thread] == simulated[thread],
    };
    let show = |thread: usize| {
        let (operands, gpu, simulated) = (operands[thread], gpu[thread], simulated[thread]);
        format!(
            "{form}, thread {thread}, of {operands:x?}: the GPU has {gpu:x?}, the simulator {simulated:x?}"
        )
    };
    (0..THREADS).filter(|thread| !agrees(thread)).take(24).map(show).collect()
}

fn verdict(problems: Vec<String>) -> Result<(), Failed> {
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n").into()) }
}

fn every_form_gives_the_recorded_results() -> Result<(), Failed> {
    let table = include_str!("recorded.tsv");
    assert!(table.starts_with(FORMAT));
    let hashes: BTreeMap<&str, &str> =
        table.lines().filter_map(|line| line.split_once('\t')).collect();
    let forms: Vec<String> = probes::all().into_iter().map(|probe| probe.form).collect();
    assert_eq!(forms.len(), hashes.len(), "the forms have changed; record them on a GPU");
    let stored: Vec<u64> = bytemuck::pod_collect_to_vec(include_bytes!("approximate.bin"));
    let approximate = forms.iter().filter(|form| is_approximate(form));
    let values: HashMap<&String, &[u64]> = approximate.zip(stored.chunks(THREADS)).collect();

    verdict(for_all(|probes| {
        let mut problems = Vec::new();
        run("sim", probes, |Probe { form, .. }, operands, results| {
            let recorded = hashes.get(&**form).copied();
            if let Some(values) = values.get(form) {
                let gpu = values.iter().map(|&value| [value, 0, 0, 0, 0, 0, 0, 0]).collect();
                assert_eq!(Some(&*hash(&gpu)), recorded, "the results of {form} are damaged");
                problems.extend(differences(form, operands, &gpu, &results));
            } else if recorded != Some(&hash(&results)) {
                problems.push(format!("{form} differs; with a GPU, this test shows the operands"));
            }
        });
        problems
    }))
}

fn every_form_gives_what_this_gpu_gives() -> Result<(), Failed> {
    verdict(for_all(|probes| {
        let (mut on_gpu, mut problems) = (HashMap::new(), Vec::new());
        run("cuda", probes, |probe, _, results| _ = on_gpu.insert(probe.form.clone(), results));
        run("sim", probes, |Probe { form, .. }, operands, results| {
            problems.extend(differences(form, operands, &on_gpu[form], &results));
        });
        problems
    }))
}

fn record(folder: &Path) -> Result<(), Box<dyn Error>> {
    let found = Registry::builtin().find(&["cuda"])?;
    let recorded = for_all(|probes| {
        let mut recorded = Vec::new();
        run("cuda", probes, |Probe { form, .. }, _, results| {
            let kept = results.iter().filter(|_| is_approximate(form));
            let values: Vec<u8> = kept.flat_map(|row| row[0].to_le_bytes()).collect();
            recorded.push((format!("{form}\t{}\n", hash(&results)), values));
        });
        recorded
    });
    let (lines, values): (String, Vec<_>) = recorded.into_iter().unzip();
    let info = found.targets[0].info();
    fs::write(
        folder.join("recorded.tsv"),
        format!("{FORMAT}, from {} ({})\n{lines}", info.name, info.driver),
    )?;
    Ok(fs::write(folder.join("approximate.bin"), values.concat())?)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let [_, flag, folder] = &env::args_os().collect::<Vec<_>>()[..]
        && flag == "--record"
    {
        return record(folder.as_ref()).map(|()| ExitCode::SUCCESS);
    }
    let found = Registry::builtin().find_from_env()?;
    let has_gpu = found.targets.iter().any(|target| target.name() == "cuda:0");
    let trials = vec![
        Trial::test("every_form_gives_the_recorded_results", every_form_gives_the_recorded_results),
        Trial::test("every_form_gives_what_this_gpu_gives", every_form_gives_what_this_gpu_gives)
            .with_ignored_flag(!has_gpu),
        Trial::test("every_form_needs_the_target_that_ptxas_asks_for", || {
            verdict(targets::differences())
        })
        .with_ignored_flag(
            Ptxas::find().is_err() && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none(),
        ),
    ];
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
