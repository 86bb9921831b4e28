//! Every kernel in this folder's sources, with its fault and without.
//!
//! Each is correct with `FAULT=0`. The line above it says what kind of finding `FAULT=1` must give,
//! and on which profile if not the default. `// !` ends each line that takes part in the fault.
//! All are launched alike: see `case.rs`. The other modules test further things that need a compiler.

mod baselines;
mod case;
mod coverage;
#[path = "../common/folder.rs"]
mod folder;
mod launches;
mod outcomes;
mod project;
mod varied;
mod waivers;

use std::process::{Command, ExitCode};
use std::{env, fs};

use coincide::Registry;
use coincide::program::Language;
use coincide_compilers::nvcc::Nvcc;
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

const SOURCES: [&str; 12] = [
    "planted.cl",
    "planted.cu",
    "erased.cl",
    "shapes.cl",
    "shapes.cu",
    "field.cl",
    "field.cu",
    "modern.cu",
    "source.cl",
    "source.cu",
    "idioms.cu",
    "libraries.cu",
];

#[derive(Clone)]
struct Planted {
    file: &'static str,
    kernel: String,
    kind: String,
    profile: String,
    /// Those that take part: the kernel's own, and those of functions outside all kernels.
    lines: Vec<u64>,
}

fn planted_in(file: &'static str) -> Vec<Planted> {
    let text = fs::read_to_string(case::source(file)).unwrap();
    let (mut all, mut in_helpers, mut is_in_kernel) = (Vec::<Planted>::new(), Vec::new(), false);
    for ((number, line), next) in (1..).zip(text.lines()).zip(text.lines().skip(1)) {
        if let Some(finds) = line.strip_prefix("// Finds: ") {
            let (kind, profile) = finds.split_once(" on ").unwrap_or((finds, "warp32"));
            let name = next
                .split_once(" void ")
                .map_or(next, |(_, name)| name)
                .trim_start_matches("KERNEL(");
            let kernel = name.split(['(', ')']).next().unwrap().to_owned();
            let (kind, profile, lines) = (kind.into(), profile.into(), in_helpers.clone());
            all.push(Planted { file, kernel, kind, profile, lines });
            is_in_kernel = true;
        } else if line.ends_with("// !") {
            all.last_mut()
                .filter(|_| is_in_kernel)
                .map_or(&mut in_helpers, |one| &mut one.lines)
                .push(number);
        }
        is_in_kernel &= line != "}";
    }
    all
}

impl Planted {
    /// The results of `coincide check`, and all that it printed.
    fn check(&self, fault: u32, options: &[&str]) -> (Vec<Value>, String) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("case.yaml"),
            case::text(self.file, &self.kernel, fault, "agree"),
        )
        .unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        // What nvcc has built is found again only from the same working folder.
        command
            .arg("check")
            .arg(folder.path().join("case.yaml"))
            .arg("--json")
            .arg(folder.path().join("report.json"));
        if self.kernel.starts_with("non_finite") {
            command.args(["--checks", "all"]);
        }
        let output = command.args(options).output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let report = fs::read(folder.path().join("report.json")).expect(&shown);
        let results = &serde_json::from_slice::<Value>(&report).unwrap()["results"];
        (results.as_array().unwrap().clone(), shown)
    }

    fn is_found(&self) {
        let (results, shown) = self.check(1, &["-b", &format!("sim:{}", self.profile)]);
        let is_it = |finding: &Value| {
            finding["kind"] == self.kind
                && finding["file"].as_str().is_some_and(|file| file.ends_with(self.file))
                && finding["marks"][0]["text"].as_str().is_some_and(|text| text.ends_with("// !"))
                && finding["line"].as_u64().is_some_and(|line| self.lines.contains(&line))
        };
        let is_found = results[0]["findings"].as_array().unwrap().iter().any(is_it);
        assert!(is_found, "no {} at one of the lines {:?}:\n{shown}", self.kind, self.lines);
    }

    fn is_the_same_on_any_threads(&self) {
        let [one, two, sixteen] = ["1", "2", "16"].map(|threads| {
            let (results, _) =
                self.check(1, &["-b", &format!("sim:{}", self.profile), "--threads", threads]);
            ["verdict", "findings", "notes"].map(|key| results[0][key].clone())
        });
        assert_eq!([&one; 2], [&two, &sixteen]);
    }

    fn has_a_clean_twin(&self) {
        let profiles = ["-bsim:warp32", "-bsim:wave64", "-bsim:simd16", "-bsim:embedded"];
        for profile in profiles.iter().take(if self.file.ends_with(".cl") { 4 } else { 1 }) {
            let (results, shown) = self.check(0, &[profile, "--schedules", "5", "--vary"]);
            let said = ["notes", "unchecked"].map(|key| results[0][key].is_null());
            assert!(results[0]["verdict"] == "pass" && said == [true; 2], "{shown}");
        }
    }
}

fn main() -> ExitCode {
    let simulator = Registry::builtin().find(&["sim"]).unwrap().targets.remove(0);
    let lacks_tools = |file: &str| {
        let language = if file.ends_with("cl") { Language::OpenCl } else { Language::Cuda };
        let lacks_nvcc = case::needs_nvcc(file) && Nvcc::find().is_err();
        (lacks_nvcc || !simulator.info().languages.contains(&language))
            && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none()
    };
    let mut trials = Vec::new();
    let modules = [
        ("outcomes", outcomes::CLAIMS),
        ("waivers", waivers::CLAIMS),
        ("baselines", baselines::CLAIMS),
        ("coverage", coverage::CLAIMS),
        ("varied", varied::CLAIMS),
        ("launches", launches::CLAIMS),
    ];
    for (module, claims) in modules {
        for (&(claim, test), extension) in
            claims.iter().flat_map(|claim| [(claim, "cl"), (claim, "cu")])
        {
            let body = move || {
                test(extension);
                Ok(())
            };
            trials.push(
                Trial::test(format!("{module}::{claim}::{extension}"), body)
                    .with_ignored_flag(lacks_tools(extension)),
            );
        }
    }
    for planted in SOURCES.into_iter().flat_map(planted_in) {
        let is_ignored = lacks_tools(planted.file);
        let claims: [(_, fn(&Planted)); 3] = [
            ("is_found", Planted::is_found),
            ("is_the_same_on_any_threads", Planted::is_the_same_on_any_threads),
            ("has_a_clean_twin", Planted::has_a_clean_twin),
        ];
        // NVIDIA's libraries take long to load, and the other sources show that threads change no finding.
        let is_wanted =
            |(claim, _): &(&str, _)| planted.file != "libraries.cu" || !claim.ends_with("threads");
        for (claim, test) in claims.into_iter().filter(is_wanted) {
            let (name, planted) =
                (format!("{}::{}::{claim}", planted.file, planted.kernel), planted.clone());
            let body = move || {
                test(&planted);
                Ok(())
            };
            trials.push(Trial::test(name, body).with_ignored_flag(is_ignored));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
