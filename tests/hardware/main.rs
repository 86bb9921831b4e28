//! The profile `h100` against a real GPU, on kernels and launches near each limit of the hardware. Both must
//! accept and refuse the same ones.
//!
//! `recorded.tsv` has the GPU's answers. On a machine with an H100 or an H200 in its SXM form,
//! `cargo test --test hardware -- --record tests/hardware` writes it anew.

#[path = "../common/folder.rs"]
mod folder;
mod limits;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use coincide_compilers::nvrtc::Nvrtc;
use coincide_compilers::ptxas::Ptxas;
use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};

use folder::Folder;
use limits::Specimen;

const FORMAT: &str = "# format 1";
const WITHOUT_PTXAS: [(&str, &str); 1] = [("COINCIDE_PTXAS", "/nowhere")];

/// Its name, and a hash of all that decides its answer.
fn key(specimen: &Specimen) -> String {
    format!(
        "{}\t{}",
        specimen.name,
        &blake3::hash(format!("{}{}", specimen.source, specimen.launch).as_bytes()).to_hex()[..8]
    )
}

/// Runs `specimens` as cases. Returns each one's result by its name, and what else the command has said.
fn run(
    specimens: &[Specimen],
    backend: &str,
    variables: &[(&str, &str)],
) -> (BTreeMap<String, Value>, String) {
    let folder = Folder::new();
    for Specimen { name, extension, source, launch, .. } in specimens {
        let (buffers, expect) =
            (json!({"out": {"type": "u32", "len": 1024, "fill": 0}}), json!({"out": "agree"}));
        let case = json!({"format": 1, "source": format!("{name}.{extension}"), "buffers": buffers, "launches": [launch], "expect": expect});
        folder.write(&format!("{name}.{extension}"), source);
        folder.write(&format!("{name}.yaml"), case.to_string());
    }
    // A barrier that waits for too many threads never ends on a GPU.
    let limit = if backend == "cuda" { "--timeout 6" } else { "" };
    let variables = Vec::from_iter(variables.iter().map(|&(name, value)| (name, value.into())));
    let run =
        folder.run_with(&format!("check . -b {backend} {limit} --json report.json"), &variables);
    let named = |result: &Value| {
        (
            Path::new(result["case"].as_str().unwrap())
                .file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned(),
            result.clone(),
        )
    };
    (
        folder.json("report.json")["results"].as_array().unwrap().iter().map(named).collect(),
        run.stderr,
    )
}

fn answer(result: &Value) -> &'static str {
    if result["verdict"] == "pass" { "accepts" } else { "refuses" }
}

fn replay(specimens: &[Specimen], variables: &[(&str, &str)]) -> String {
    let table = include_str!("recorded.tsv");
    assert!(table.starts_with(FORMAT));
    let recorded = BTreeMap::from_iter(table.lines().filter_map(|line| line.rsplit_once('\t')));
    let (results, said) = run(specimens, "sim:h100", variables);
    let difference = |specimen: &Specimen| {
        let (on_gpu, result) = (
            recorded.get(&*key(specimen)).expect("the kernels have changed; record them on a GPU"),
            &results[&specimen.name],
        );
        (*on_gpu != answer(result)).then(|| {
            format!("the GPU {on_gpu} {}, and the simulator gives {result}", specimen.name)
        })
    };
    let differences = Vec::from_iter(specimens.iter().filter_map(difference));
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    // A limit that all are on one side of has not been tested.
    for family in specimens.iter().map(|specimen| specimen.family) {
        let mut own =
            specimens.iter().filter(|it| it.family == family).map(|it| recorded[&*key(it)]);
        assert!(own.clone().any(|it| it == "accepts") && own.any(|it| it == "refuses"), "{family}");
    }
    said
}

fn record(folder: &Path) {
    let specimens = limits::all();
    let (results, _) = run(&specimens, "cuda", &[]);
    let device = coincide::Registry::builtin().find(&["cuda"]).unwrap().targets[0].info().clone();
    let lines: String = specimens
        .iter()
        .map(|it| format!("{}\t{}\n", key(it), answer(&results[&it.name])))
        .collect();
    fs::write(
        folder.join("recorded.tsv"),
        format!("{FORMAT}, from {} ({})\n{lines}", device.name, device.driver),
    )
    .unwrap();
    for (name, result) in results.iter().filter(|(_, result)| answer(result) == "refuses") {
        println!("{name}: {}", result["reason"]);
    }
}

fn main() -> ExitCode {
    if let [_, flag, folder] = &env::args_os().collect::<Vec<_>>()[..]
        && flag == "--record"
    {
        record(folder.as_ref());
        return ExitCode::SUCCESS;
    }
    let with_ptxas = Trial::test("the_profile_accepts_and_refuses_what_the_gpu_did", || {
        assert!(!replay(&limits::all(), &[]).contains("ptxas"));
        Ok(())
    });
    let without =
        Trial::test("without_ptxas_the_other_limits_hold_and_the_gap_is_said_once", || {
            let specimens = Vec::from_iter(limits::all().into_iter().filter(|it| !it.needs_tools));
            assert_eq!(
                replay(&specimens, &WITHOUT_PTXAS).matches("ptxas was not found").count(),
                1
            );
            Ok(())
        });
    let lacks_tools = (Ptxas::find().is_err() || Nvrtc::find().is_err())
        && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
    libtest_mimic::run(
        &Arguments::from_args(),
        vec![with_ptxas.with_ignored_flag(lacks_tools), without],
    )
    .exit_code()
}
