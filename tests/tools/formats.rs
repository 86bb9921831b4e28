//! coincide's schemas and its coverage, in the tools that are meant to read them.

use std::process::{Command, Output};

use coincide_formats::yaml::Document;
use serde_json::Value;

use crate::folder::Folder;

fn tool(folder: &Folder, name: &str, arguments: &[String]) -> Output {
    Command::new(name).args(arguments).current_dir(folder.path(".")).output().unwrap()
}

/// Validates YAML `texts` against the schema of a `format`.
fn validate(format: &str, texts: &[String]) -> Output {
    let (folder, mut arguments) = (Folder::new(), Vec::new());
    folder.write("schema.json", folder.succeed(&format!("schema {format}")));
    for (index, text) in texts.iter().enumerate() {
        // JSON lacks these numbers.
        let text = text.replace(".nan", "0").replace(".inf", "0");
        let value: Value = Document { path: format.into(), text }.parse().unwrap();
        folder.write(&format!("{index}.json"), value.to_string());
        arguments.extend(["--instance".into(), format!("{index}.json")]);
    }
    arguments.push("schema.json".into());
    tool(&folder, "jsonschema", &arguments)
}

fn files(folders: &[&str], ending: &str) -> Vec<String> {
    let entries = folders.iter().flat_map(walkdir::WalkDir::new).map(Result::unwrap);
    let chosen = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(ending));
    chosen.map(|entry| std::fs::read_to_string(entry.path()).unwrap()).collect()
}

pub fn every_shipped_file_fits_its_schema_and_a_misspelt_key_does_not() {
    let newer = "format: 1\nsource: k.cu\nwaive: [{kind: race, at: 'a:1', with: 'a:2', reason: R.}]
launches: [{kernel: k, groups: 1, group_size: [8, 8], repeat: 2, queue: q, after: main, args: [{struct: {n: {i32: 1}}}]}]";
    let cases =
        [files(&["golden", "tests/cases", "examples/cases/tests"], ".yaml"), vec![newer.into()]]
            .concat();
    let waivers =
        vec!["format: 1\nwaive: [{kind: race, function: 'scan*', reason: R.}]".to_owned()];
    for (format, texts, key) in [
        ("case", cases, "format:"),
        ("waivers", waivers, "function:"),
        ("known", files(&["known"], "drivers.yaml"), "reason:"),
        ("profile", files(&["backends/sim/profiles"], ".yaml"), "name:"),
        ("conditions", files(&["chains/conditions"], ".yaml"), "first_lumi:"),
        ("hashes", files(&["golden"], ".hashes"), "hashes:"),
    ] {
        let output = validate(format, &texts);
        assert!(output.status.success(), "{format}: {}", String::from_utf8_lossy(&output.stderr));
        assert!(
            !validate(format, &[texts[0].replace(key, "misspelt:")]).status.success(),
            "{format}"
        );
    }
}

pub fn genhtml_reads_the_coverage() {
    let folder = Folder::with_kernel(
        ".reg .pred p; setp.lt.u32 p, t, 99; @p bra END;\nst.global.u32 [own], t;\nEND: ret;",
        "",
    );
    assert!(
        folder
            .succeed("check case.yaml -b sim --coverage out.info")
            .contains("4 of 5 lines (80.0%) and 1 of 2 branches")
    );
    let output = tool(
        &folder,
        "genhtml",
        &["out.info", "--branch-coverage", "-o", "pages"].map(String::from),
    );
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(
        ["(4 of 5 lines)", "(1 of 2 branches)", "(1 of 1 function"]
            .iter()
            .all(|it| said.contains(it)),
        "{output:?}"
    );
}
