//! What `coincide kernels` writes.

use std::fs;

use coincide::backend::Parameter;
use coincide::program::{Language, Program, Source};
use coincide::{Registry, chains};
use serde_json::Value;

use crate::Folder;

/// An export in `out`, and each built-in program with its entry in the manifest.
fn export() -> (Folder, Vec<(Program, Value)>) {
    let folder = Folder::new();
    assert_eq!(folder.run("kernels --out out").code, 0);
    let manifest: Value = serde_json::from_str(&folder.read("out/kernels.json")).unwrap();
    let (programs, listed) = (chains::programs(), all(&manifest["programs"]));
    assert_eq!((&manifest["format"], listed.len()), (&1.into(), programs.len()));
    let paired = programs.into_iter().zip(listed).map(|((name, program), listed)| {
        assert_eq!(listed["name"], name);
        (program, listed.clone())
    });
    let paired = paired.collect();
    (folder, paired)
}

fn all(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap()
}

pub fn each_source_is_exported_whole_and_file_by_file_under_its_hash() {
    let (folder, programs) = export();
    let read = |path: &Value| folder.read(&format!("out/{}", text(path)));
    assert_eq!(folder.read("out/coincide_plugin.h"), coincide_plugin::HEADER);
    for (program, listed) in programs {
        assert_eq!(listed["options"]["math"], "strict");
        for (index, language) in [Language::OpenCl, Language::Cuda].into_iter().enumerate() {
            let (source, listed) = (&program.sources[index], &listed["sources"][index]);
            let (unit, files) = (read(&listed["unit"]), all(&listed["files"]));
            let texts: Vec<_> = files.iter().map(|file| read(&file["path"])).collect();
            let files_again =
                files.iter().zip(&texts).map(|(file, one)| (text(&file["path"]), &**one));
            assert!(unit == source.text());
            assert!(unit == Source::from_files(language, files_again).text());
            assert_eq!(listed["hash"], blake3::hash(unit.as_bytes()).to_string());
            let roles: Vec<_> = files.iter().map(|file| text(&file["role"])).collect();
            assert_eq!(roles[..3], ["prelude", "collectives", "body"]);
        }
    }
}

/// Compiles each program's source in `language` on `backend`, and lets `agree` judge every
/// parameter.
fn compare_signatures(backend: &str, language: Language, agree: fn(Parameter, Parameter) -> bool) {
    let device = Registry::builtin().find(&[backend]).unwrap().targets[0].open().unwrap();
    for (mut program, listed) in export().1 {
        let kernels = all(&listed["kernels"]);
        let starts = program.sources[0].text().lines().filter(|line| line.starts_with("__kernel"));
        assert_eq!(kernels.len(), starts.count());
        program.sources.retain(|source| source.language() == language);
        let module = device.compile(&program).unwrap();
        for kernel in kernels {
            let exported = all(&kernel["parameters"]).iter().map(|parameter| {
                let size = parameter["size"].as_u64().map(|size| size as usize);
                match (text(&parameter["kind"]), size) {
                    ("buffer", None) => Parameter::Buffer,
                    ("local", None) => Parameter::Local,
                    ("integer", Some(size)) => Parameter::Integer(size),
                    ("float", Some(size)) => Parameter::Float(size),
                    ("value", Some(_)) => Parameter::Value(size),
                    _ => panic!("{parameter}"),
                }
            });
            let compiled = module.kernel(text(&kernel["name"])).unwrap().info().parameters.clone();
            assert_eq!(exported.len(), compiled.len(), "{kernel}");
            assert!(exported.zip(&compiled).all(|(a, b)| agree(a, *b)), "{kernel} {compiled:?}");
        }
    }
}

pub fn signatures_are_those_that_an_opencl_driver_reports() {
    compare_signatures("opencl", Language::OpenCl, |exported, compiled| exported == compiled);
}

/// The shipped PTX needs no tool, but tells less about a parameter's kind.
pub fn signatures_have_the_sizes_that_clang_gave_them() {
    compare_signatures("sim", Language::PortablePtx, |exported, compiled| {
        let size = |parameter| match parameter {
            Parameter::Integer(size) | Parameter::Float(size) => Some(size),
            Parameter::Value(size) => size,
            _ => Some(8),
        };
        size(exported) == size(compiled)
    });
}

pub fn the_contract_names_all_that_the_preludes_supply() {
    let (folder, programs) = export();
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let words = |path: &str| -> Vec<String> {
        let text = folder.read(&format!("out/{path}"));
        let code = text.lines().map(|line| line.split("//").next().unwrap());
        code.flat_map(|line| line.split(|letter| !is_in_word(letter))).map(Into::into).collect()
    };
    let prelude = folder.read("out/kernels-cu/prelude.cuh");
    // The name that a line defines follows `#define`, or precedes its first bracket or semicolon.
    let defined = prelude.lines().filter_map(|line| match line.split_once(' ')? {
        ("#define", rest) => rest.split(|letter| !is_in_word(letter)).next(),
        ("typedef" | "uint" | "float" | "void", rest) => {
            rest.split(['(', ';']).next()?.rsplit(' ').next()
        }
        _ => None,
    });
    let units = programs.iter().map(|(_, listed)| text(&listed["sources"][0]["unit"]));
    let (contract, used) = (words("CONTRACT.md"), units.flat_map(words).collect::<Vec<_>>());
    let defined: Vec<String> = defined.map(Into::into).collect();
    assert!(defined.len() > 20, "{defined:?}");
    for name in defined.iter().filter(|name| used.contains(name)) {
        assert!(contract.contains(name), "CONTRACT.md lacks `{name}`");
    }
}

pub fn an_export_that_fails_leaves_no_file() {
    let folder = Folder::new();
    let refusal = folder.refusal("kernels --out case.yaml");
    assert_eq!(refusal, "case.yaml: --out must be a folder, and this is a file");

    fs::create_dir_all(folder.path("out/kernels.json")).unwrap();
    let refusal = folder.refusal("kernels --out out");
    assert_eq!(refusal, "out/kernels.json: cannot write it: it must name a file, not a folder");
    let mut folders = vec![folder.path("out")];
    while let Some(folder) = folders.pop() {
        assert!(folder.is_dir(), "{folder:?}");
        folders.extend(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    }
}

pub fn a_plugin_is_given_the_exported_hash_and_may_skip_it() {
    let (folder, programs) = export();
    folder.tiny("lib.so", "");
    folder.run("check vertex/empty -b plugin:lib.so:0 --json report.json");
    let report: Value = serde_json::from_str(&folder.read("report.json")).unwrap();
    let result = &report["results"][0];
    assert_eq!(result["verdict"], "skip");
    assert!(
        text(&result["reason"]).contains(text(&programs[0].1["sources"][0]["hash"])),
        "{result}"
    );
}
