//! Holds the oldest target of each form to what NVIDIA's assembler takes.

use std::collections::HashSet;
use std::process::Command;
use std::{env, fs};

use coincide_sim::Form;

use crate::probes::{self, Probe};

const TARGETS: [u32; 12] = [50, 52, 53, 60, 61, 70, 72, 75, 80, 86, 89, 90];

/// The mnemonics that ptxas complains of in a module for `target`.
fn refused(probes: &[Probe], target: u32) -> HashSet<String> {
    // With each instruction on a line of its own, a complaint names one. The last keeps ptxas from compiling.
    let text =
        probes::program(probes, target).replace(';', ";\n") + ".entry last() { bra NOWHERE; }";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.ptx"), &text).unwrap();
    let mut ptxas = Command::new(env::var_os("COINCIDE_PTXAS").unwrap_or("ptxas".into()));
    let output = ptxas.args(["-arch=sm_90", "all.ptx"]).current_dir(&folder).output().unwrap();
    let (lines, log) = (Vec::from_iter(text.lines()), String::from_utf8(output.stderr).unwrap());
    assert!(log.contains("NOWHERE"), "{log:.2000}");
    let mnemonic = |complaint: &str| {
        let line: usize = complaint.split_once("line ")?.1.split_once("; error")?.0.parse().ok()?;
        lines[line - 1]
            .split([' ', ';'])
            .find(|word| word.starts_with(char::is_lowercase))
            .map(str::to_owned)
    };
    log.lines().filter_map(mnemonic).collect()
}

/// The forms whose target in the table is not the oldest that ptxas takes them for.
pub fn differences() -> Vec<String> {
    let probes = probes::all();
    let by_target = TARGETS.map(|target| (target, refused(&probes, target)));
    let difference = |Probe { form, .. }: &Probe| {
        let ours = Form::find(form)?.target().max(TARGETS[0]);
        let theirs = by_target
            .iter()
            .find(|(_, refused)| !refused.contains(form))
            .map(|(target, _)| *target);
        (Some(ours) != theirs)
            .then(|| format!("{form} needs {theirs:?}, and the table says {ours}"))
    };
    probes.iter().filter_map(difference).collect()
}
