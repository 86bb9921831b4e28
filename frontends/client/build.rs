//! Builds the shared libraries that the command carries, since `cargo install` installs none.
//!
//! There is one library with the code, and one *door* for each library that it stands in for. A door
//! has only the entry points, each of which passes its number to `coincide_enter`.

#[allow(dead_code)]
#[path = "src/doors.rs"]
mod doors;

use std::env;
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use doors::{CORE_FILE, Door, OPENCL_EXPORTS};

type Built = Result<(), Box<dyn Error>>;

fn main() -> Built {
    for input in ["library", "names", "src/doors.rs", "src/protocol.rs"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    // The library knows one calling convention. Elsewhere its files are empty, and `run` is refused.
    if target != "x86_64-unknown-linux-gnu" {
        let mut files = Door::ALL.map(Door::file).into_iter().chain([CORE_FILE]);
        return Ok(files.try_for_each(|file| fs::write(out.join(file), []))?);
    }
    build_core(&out, &target)?;
    Door::ALL.into_iter().try_for_each(|door| build_door(&out, door))
}

fn build_core(out: &Path, target: &str) -> Built {
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["library/lib.rs", "--crate-type=cdylib", "--edition=2024", "--target", target]);
    rustc.args([
        "-Copt-level=2",
        "-Cpanic=abort",
        "-Cforce-unwind-tables",
        "-Clto",
        "-Cstrip=symbols",
    ]);
    rustc.arg(format!("-Clink-arg=-Wl,-soname,{CORE_FILE}"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    run(rustc.arg("-o").arg(out.join(CORE_FILE)))
}

fn build_door(out: &Path, door: Door) -> Built {
    let (mut code, file) =
        (String::from(".section .note.GNU-stack,\"\",@progbits\n.text\n"), door.file());
    let is_exported = |name| door != Door::OpenCl || OPENCL_EXPORTS.contains(&name);
    for (number, name) in door.entries() {
        writeln!(code, ".globl {name}\n.type {name},@function\n{name}:\n.L{name}:")?;
        if OPENCL_EXPORTS.contains(&name) {
            writeln!(code, "lea .Ltable(%rip),%r9")?;
        }
        writeln!(
            code,
            "mov ${number},%r11d\njmp *coincide_enter@GOTPCREL(%rip)\n.size {name},.-{name}"
        )?;
    }
    if door == Door::OpenCl {
        // The loader has functions of the same names, so the table must not go through the symbols.
        writeln!(code, ".data\n.balign 8\n.Ltable:")?;
        door.entries().try_for_each(|(_, name)| writeln!(code, ".quad .L{name}"))?;
    }
    let (source, script) = (out.join(format!("{file}.s")), out.join(format!("{file}.map")));
    fs::write(&source, code)?;
    // A program asks for the runtime's symbols with the name of the library as their version.
    let version = if matches!(door, Door::CudaDriver | Door::OpenCl) { "" } else { file };
    let exports = String::from_iter(
        door.entries().filter(|&(_, name)| is_exported(name)).flat_map(|(_, name)| [name, "; "]),
    );
    fs::write(&script, format!("{version} {{ global: {exports}local: *; }};"))?;
    let mut cc = cc::Build::new().debug(false).try_get_compiler()?.to_command();
    cc.args(["-shared", "-nostdlib", "-s", "-Wl,-rpath,$ORIGIN"])
        .arg(format!("-Wl,-soname,{file}"));
    cc.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(script);
    run(cc.arg(source).arg(out.join(CORE_FILE)).arg("-o").arg(out.join(file)))
}

fn run(command: &mut Command) -> Built {
    match command.status()? {
        status if status.success() => Ok(()),
        status => Err(format!("{command:?} has failed with {status}").into()),
    }
}
