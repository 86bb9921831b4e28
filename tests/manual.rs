//! Runs the commands that the README and the getting-started page show, and follows every link in
//! the project's Markdown files.
//!
//! The fenced blocks of those two pages are read in order, and each must be one of these:
//!
//! - `sh` has one command on each line. A command must succeed, unless it ends with a comment such
//!   as `# exit code 1`. The blocks marked `sh needs=nvrtc` form a test of their own, which is
//!   ignored on a machine that cannot compile CUDA. So do those marked `sh needs=nvcc`.
//! - `text` is all that the `sh` block before it prints, where `...` stands for any text.
//! - `LANGUAGE file=NAME` is a file that the reader is told to save.
//! - `text illustration` shows what a faulty device would print, so no command here gives it.

#[path = "common/folder.rs"]
mod folder;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use coincide::Registry;
use coincide::program::Language;
use coincide_compilers::cuobjdump::Cuobjdump;
use libtest_mimic::{Arguments, Trial};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use folder::Folder;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The commands that a test cannot run, each with the script that runs it instead and the start of
/// the line that does so.
const RUN_BY_SCRIPTS: [(&str, &str, &str); 4] = [
    (
        r#"pip install "$(ls coincide-*.whl)[cuda]""#,
        "scripts/check-release",
        r#""$out/from-wheel/bin/pip" install"#,
    ),
    ("cargo test", ".ci/run", "cargo test"),
    ("scripts/install-runtimes", ".ci/run", "scripts/install-runtimes"),
    ("cargo install --path .", "scripts/check-release", "cargo install --path"),
];

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// The info string and the contents of each fenced block.
fn fenced_blocks(markdown: &str) -> Vec<(String, String)> {
    let mut events = Parser::new(markdown);
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event {
            blocks.push((info.into_string(), text_until(&mut events, TagEnd::CodeBlock)));
        }
    }
    blocks
}

fn text_until(events: &mut Parser, end: TagEnd) -> String {
    let inside = events.take_while(|event| *event != Event::End(end));
    let texts = inside.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    texts.collect()
}

/// Runs one line of an `sh` block, checks its exit code, and returns what it printed.
fn run_line(folder: &Folder, line: &str) -> String {
    let (command, comment) = line.split_once(" # ").unwrap_or((line, ""));
    let command = command.trim_end();
    if let Some((_, script, start)) = RUN_BY_SCRIPTS.iter().find(|entry| entry.0 == command) {
        let is_run = read(script).lines().any(|line| line.starts_with(start));
        assert!(is_run, "{script} no longer runs `{command}`");
        return String::new();
    }
    if let Some(arguments) = command.strip_prefix("nvcc ") {
        let mut nvcc = Command::new("nvcc");
        assert!(
            nvcc.args(arguments.split(' '))
                .current_dir(folder.path(""))
                .status()
                .unwrap()
                .success()
        );
        return String::new();
    }
    let arguments = ["coincide ", "cargo run --release -- "]
        .iter()
        .find_map(|program| command.strip_prefix(program))
        .unwrap_or_else(|| panic!("nothing runs `{command}`"));
    // The pages promise to work with no driver, so the machine's own drivers are hidden.
    let no_drivers = tempfile::tempdir().unwrap();
    let variables = [
        ("OCL_ICD_VENDORS", no_drivers.path().to_owned()),
        ("COINCIDE_PLUGIN_PATH", PathBuf::new()),
        ("CUDA_VISIBLE_DEVICES", PathBuf::new()),
    ];
    let run = folder.run_with(arguments, &variables);
    let code = comment.strip_prefix("exit code ").map_or(0, |code| code.parse().unwrap());
    assert_eq!(run.code, code, "`{command}` printed:\n{}{}", run.stdout, run.stderr);
    run.stdout + &run.stderr
}

/// Whether `printed` is `shown`, with some text in place of each `...`.
fn is_as_shown(printed: &str, shown: &str) -> bool {
    let Some((start, later)) = shown.split_once("...") else { return printed == shown };
    printed.strip_prefix(start).is_some_and(|rest| {
        rest.char_indices().any(|(index, _)| is_as_shown(&rest[index..], later))
    })
}

/// Does what `page` tells its reader to do, in the blocks whose info string is `selected`.
fn follow(page: &str, selected: &str) {
    let folder = Folder::new();
    std::os::unix::fs::symlink(Path::new(ROOT).join("examples"), folder.path("examples")).unwrap();
    let blocks = fenced_blocks(&read(page));
    assert!(blocks.iter().any(|(info, _)| info == selected), "{page} has no `{selected}` block");
    // This is `None` after a block that the page's other test runs.
    let mut printed = Some(String::new());
    for (info, contents) in &blocks {
        match info.as_str() {
            "sh" | "sh needs=nvrtc" | "sh needs=nvcc" => {
                let run_all = || contents.lines().map(|line| run_line(&folder, line)).collect();
                printed = (info == selected).then(run_all);
            }
            "text" => {
                if let Some(printed) = &printed {
                    assert!(is_as_shown(printed, contents), "shown:\n{contents}\ngot:\n{printed}");
                }
            }
            "text illustration" => {}
            _ => match info.split_once(" file=") {
                Some((_, name)) => folder.write(name, contents),
                None => panic!("{page} has a block of the unknown kind `{info}`"),
            },
        }
    }
}

fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !["target", ".git"].iter().any(|name| entry.file_name() == *name)
    });
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The anchors that GitHub gives to the headings of a page.
fn anchors(markdown: &str) -> Vec<String> {
    let mut events = Parser::new(markdown);
    let mut anchors = Vec::new();
    while let Some(event) = events.next() {
        if let Event::Start(Tag::Heading { level, .. }) = event {
            let heading = text_until(&mut events, TagEnd::Heading(level));
            let mut first = heading.to_lowercase().replace(' ', "-");
            first.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
            let numbered = (1..).map(|repeat| format!("{first}-{repeat}"));
            let mut names = [first.clone()].into_iter().chain(numbered);
            anchors.extend(names.find(|name| !anchors.contains(name)));
        }
    }
    anchors
}

/// The relative links of `page` that lead to no file or to no heading.
fn broken_links(page: &Path) -> Vec<String> {
    let markdown = read(page);
    let links =
        Parser::new_ext(&markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url)
            }
            _ => None,
        });
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        target.exists() && (anchor.is_empty() || anchors(&read(target)).contains(&anchor.into()))
    };
    links.filter(|link| !link.contains("://") && !resolves(link)).map(String::from).collect()
}

fn every_relative_link_resolves() {
    let pages = markdown_files(Path::new(ROOT));
    assert!(pages.contains(&Path::new(ROOT).join("docs/README.md")));
    let broken: Vec<_> = pages
        .iter()
        .map(|page| (page, broken_links(page)))
        .filter(|(_, links)| !links.is_empty())
        .collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

fn a_link_to_a_missing_file_or_heading_is_found() {
    let folder = Folder::new();
    folder.write("a.md", "# The `sim`, twice\n[1](#the-sim-twice) [2](a.md#gone) [3](gone.md)");
    assert_eq!(broken_links(&folder.path("a.md")), ["a.md#gone", "gone.md"]);
}

fn output_may_differ_only_at_the_dots() {
    let shown = "1 passed in ... s\n";
    assert!(is_as_shown("1 passed in 0.5 s\n", shown));
    assert!(!is_as_shown("0 passed in 0.5 s\n", shown));
    assert!(!is_as_shown("1 passed in 0.5 s\nerror\n", shown));
}

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn main() -> ExitCode {
    let simulator = Registry::builtin().find(&["sim"]).unwrap().targets.remove(0);
    let lacks_nvrtc = !simulator.info().languages.contains(&Language::Cuda)
        && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
    let mut trials = vec![
        trial("every_relative_link_resolves", every_relative_link_resolves),
        trial(
            "a_link_to_a_missing_file_or_heading_is_found",
            a_link_to_a_missing_file_or_heading_is_found,
        ),
        trial("output_may_differ_only_at_the_dots", output_may_differ_only_at_the_dots),
    ];
    for page in ["README.md", "docs/getting-started.md"] {
        let name = format!("{page}::commands_run_as_shown");
        trials.push(trial(&name, || follow(page, "sh")));
        let with_nvrtc = trial(name + "_with_nvrtc", || follow(page, "sh needs=nvrtc"));
        trials.push(with_nvrtc.with_ignored_flag(lacks_nvrtc));
    }
    let lacks_nvcc = (Command::new("nvcc").arg("--version").output().is_err()
        || Cuobjdump::find().is_err())
        && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
    let with_nvcc = trial("README.md::commands_run_as_shown_with_nvcc", || {
        follow("README.md", "sh needs=nvcc")
    });
    trials.push(with_nvcc.with_ignored_flag(lacks_nvcc));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
