//! The long test: every barrier of the built-in kernels is needed, and the simulator knows it.
//!
//! Each is taken out in turn, in OpenCL C and in CUDA, and in OpenCL C also given the wrong flag.

mod common;

use std::env;

use coincide::backend::FindingKind;
use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::program::{Language, Source};
use coincide::{Registry, chains};
use libtest_mimic::{Arguments, Trial};

use common::{WithProgram, settings};

/// Numbers of events, with their generator's settings, that together launch all of a chain's kernels.
fn batches(chain: &dyn Chain) -> &'static [(usize, &'static str)] {
    match chain.name() {
        "vertex" => &[(3, ""), (1, ""), (1, "tracks=2100"), (2200, "tracks=0")],
        _ => &[(3, "")],
    }
}

/// The kinds that the checks find in the first batch that has any. Results are not looked at.
fn found(chain: &dyn Chain, language: Language, text: &str) -> Vec<FindingKind> {
    let mut program = chain.program();
    program.sources = vec![Source::from_files(language, [("unit", text)])];
    let edited = &WithProgram(chain, program);
    let device = Registry::builtin().find(&["sim"]).unwrap().targets[0].open().unwrap();
    let mut pipeline =
        Pipeline::new(&device, edited, &Settings::new(), &RunOptions::default()).unwrap();
    let run = |&(events, generator): &(usize, &str)| {
        let generator = chain.generator(&settings(generator)).unwrap();
        let ended =
            pipeline.run(&generator.batch(&chain.input(), 1, events).unwrap(), Wanted::Final);
        let findings = pipeline.take_findings();
        assert!(ended.is_ok() || !findings.is_empty(), "{ended:?}");
        Vec::from_iter(
            findings.iter().filter(|finding| !finding.is_note).map(|finding| finding.kind),
        )
    };
    batches(chain).iter().map(run).find(|kinds| !kinds.is_empty()).unwrap_or_default()
}

/// What a line that is a barrier can become, by name.
fn edits(line: &str, language: Language) -> Vec<(&'static str, &'static str)> {
    let other_flag = match line.trim() {
        "barrier(CLK_LOCAL_MEM_FENCE);" => Some("barrier(CLK_GLOBAL_MEM_FENCE);"),
        "barrier(CLK_GLOBAL_MEM_FENCE);" => Some("barrier(CLK_LOCAL_MEM_FENCE);"),
        line if ["barrier(", "__syncthreads(", "__syncwarp("]
            .iter()
            .any(|call| line.starts_with(call)) =>
        {
            None
        }
        _ => return Vec::new(),
    };
    let misflagged = other_flag
        .filter(|_| language == Language::OpenCl)
        .map(|line| ("with_the_other_flag", line));
    [("removed", ";")].into_iter().chain(misflagged).collect()
}

fn main() {
    let simulator = Registry::builtin().find(&["sim"]).unwrap().targets.remove(0);
    let mut trials = Vec::new();
    for chain in chains::all() {
        let program = chain.program();
        let is_text =
            |source: &&Source| matches!(source.language(), Language::OpenCl | Language::Cuda);
        for source in program.sources.iter().filter(is_text) {
            let (language, lines) = (source.language(), source.text().lines().collect::<Vec<_>>());
            let mut units = vec![("unchanged".to_owned(), source.text().to_owned(), false)];
            for (index, line) in lines.iter().enumerate() {
                for (name, edited) in edits(line, language) {
                    let (file, number) = source.place(index + 1).unwrap();
                    let text =
                        [&lines[..index], &[edited], &lines[index + 1..]].concat().join("\n");
                    units.push((format!("{file}:{number}::{name}"), text, true));
                }
            }
            assert!(units.len() > 1, "`{}` has no barrier in {language}", chain.name());
            let is_ignored = !simulator.info().languages.contains(&language)
                && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
            for (name, text, is_faulty) in units {
                let (name, chain) =
                    (format!("{}::{language:?}::{name}", chain.name()), chain.clone());
                let body = move || {
                    let kinds = found(&*chain, language, &text);
                    assert!(
                        if is_faulty {
                            kinds.contains(&FindingKind::Race)
                        } else {
                            kinds.is_empty()
                        },
                        "{kinds:?}"
                    );
                    Ok(())
                };
                trials.push(Trial::test(name, body).with_ignored_flag(is_ignored));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
