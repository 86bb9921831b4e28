//! Plug-ins and `coincide kernels`, as a vendor uses them.

mod export;
mod loading;
mod refusals;
mod signatures;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use coincide::Registry;
use coincide_compilers::clang::Clang;
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

/// A folder to run the command in. Its `case.yaml` runs the one kernel of `tiny.c`.
struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

const KERNEL: &str = "__kernel void triple(__global uint *words) { words[get_global_id(0)] *= 3; }";
const CASE: &str = "format: 1
source: triple.cl
buffers: {words: {type: u32, values: [3, 1, 4, 1]}}
launches: [{kernel: triple, groups: 2, group_size: 2, args: [words]}]
expect: {words: {values: [9, 3, 12, 3]}}
";

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("triple.cl", KERNEL);
        folder.write("case.yaml", CASE);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Compiles the C in `text` to the library `name`.
    fn compile(&self, name: &str, text: &str, flags: &[&str]) {
        self.write("coincide_plugin.h", coincide_plugin::HEADER);
        self.write("library.c", text);
        self.write(name, "");
        let mut compiler = Command::new("cc");
        compiler.args(["-std=c11", "-shared", "-fPIC", "-fvisibility=hidden", "library.c", "-o"]);
        let output = compiler.arg(name).args(flags).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Compiles `tiny.c`, with statements that change its `plugin`.
    fn tiny(&self, name: &str, edit: &str) {
        self.compile(name, include_str!("tiny.c"), &[&format!("-DEDIT={edit}")]);
    }

    /// Runs `coincide` with arguments as a shell would split them.
    fn run_with(&self, arguments: &str, plugin_path: &str) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.path(""));
        command.env_remove("CLICOLOR_FORCE").env("COINCIDE_PLUGIN_PATH", plugin_path);
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().expect("a signal ended it"), stdout, stderr }
    }

    fn run(&self, arguments: &str) -> Run {
        self.run_with(arguments, "")
    }

    /// Expects the case to pass, and returns where, with this folder left out of the names.
    fn passes_on(&self, backend: &str, plugin_path: &str) -> Vec<String> {
        let arguments = format!("check case.yaml -b '{backend}' --no-skips --json report.json");
        let run = self.run_with(&arguments, plugin_path);
        assert_eq!(run.code, 0, "{run:?}");
        let report: Value = serde_json::from_str(&self.read("report.json")).unwrap();
        let results = report["results"].as_array().unwrap().iter();
        let names = results.map(|result| result["backend"].as_str().unwrap());
        names.map(|name| name.replace(self.path("").to_str().unwrap(), "")).collect()
    }

    /// Expects exit code 2, and returns the message.
    fn refusal(&self, arguments: &str) -> String {
        let run = self.run(arguments);
        assert_eq!(run.code, 2, "{run:?}");
        run.stderr.trim_start_matches("error: ").trim_end().to_owned()
    }
}

/// Tests that are ignored unless `$can_run`, or unless the tools are required.
macro_rules! trials {
    ($can_run:expr => $($test:path),+ $(,)?) => {{
        let is_ignored = !$can_run && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
        [$((stringify!($test), $test as fn())),+].into_iter().map(move |(name, test)| {
            let body = move || {
                test();
                Ok(())
            };
            Trial::test(name, body).with_ignored_flag(is_ignored)
        })
    }};
}

fn main() {
    let has_compiler = Command::new("cc").arg("--version").output().is_ok();
    let mut all = Vec::from_iter(trials!(true =>
        refusals::a_missing_file_and_a_folder_are_refused,
        refusals::a_file_that_is_no_library_is_refused,
        loading::with_no_plugin_the_command_says_how_to_add_one,
        export::each_source_is_exported_whole_and_file_by_file_under_its_hash,
        export::signatures_have_the_sizes_that_clang_gave_them,
        export::the_contract_names_all_that_the_preludes_supply,
        export::an_export_that_fails_leaves_no_file,
    ));
    all.extend(trials!(has_compiler =>
        refusals::a_library_that_is_cut_short_is_refused,
        refusals::a_library_without_the_entry_symbol_is_refused,
        refusals::a_missing_dependency_or_symbol_is_named,
        refusals::another_major_version_is_refused,
        refusals::a_struct_that_is_null_or_too_short_is_refused,
        refusals::a_null_required_function_is_named,
        loading::a_shorter_older_struct_works_whatever_lies_beyond_it,
        loading::a_plugin_of_version_1_0_works,
        loading::a_longer_struct_of_a_newer_minor_version_works,
        loading::a_device_is_picked_by_index_or_by_name,
        loading::a_bare_name_is_a_file_in_the_working_folder,
        loading::a_path_may_hold_colons,
        loading::the_search_path_takes_files_and_folders,
        loading::a_plugin_without_a_device_is_unavailable_with_its_remedy,
        export::a_plugin_is_given_the_exported_hash_and_may_skip_it,
    ));
    all.extend(trials!(Clang::find().is_ok() =>
        signatures::macros_comments_attributes_and_prototypes_hide_no_parameter,
        signatures::a_struct_has_its_padding_and_an_opaque_type_has_no_size,
        signatures::conditions_are_followed_and_a_source_that_does_not_compile_is_refused,
    ));
    if cfg!(feature = "opencl") {
        all.extend(trials!(Registry::builtin().find(&["opencl"]).is_ok() =>
            export::signatures_are_those_that_an_opencl_driver_reports,
        ));
    }
    libtest_mimic::run(&Arguments::from_args(), all).exit();
}
