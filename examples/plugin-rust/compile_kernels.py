#!/usr/bin/env python3
"""Compiles the kernels that `coincide kernels --out EXPORT` wrote, for the example's accelerator.

Each program becomes OUT/HASH.so, beside a copy of kernels.json. The compiler is $CXX, or g++.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

FORMAT = 1
PRELUDE = Path(__file__).with_name("prelude.hpp")
# src/catalogue.rs reports these, and takes no request for others.
STRICT_FLAGS = ["-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
LIBRARY_FLAGS = ["-std=c++20", "-Wno-narrowing", "-shared", "-fPIC", "-fvisibility=hidden"]

Json = dict[str, Any]


def entry_point(kernel: Json) -> str:
    """A function of one signature for all kernels, which runs this one for one work-item."""
    count = len(kernel["parameters"])
    arguments = ", ".join(f"accelerator::Argument{{all[{index}]}}" for index in range(count))
    return f"""
extern "C" __attribute__((visibility("default")))
void run_{kernel["name"]}(const accelerator::WorkItem *item, const void *const *all)
{{
    accelerator::running = item;
    {kernel["name"]}({arguments});
}}"""


def compile_program(program: Json, export: Path, out: Path) -> None:
    source = next(source for source in program["sources"] if source["language"] == "opencl")
    files = [export / file["path"] for file in source["files"] if file["role"] != "prelude"]
    unit = [f'#include "{path.resolve()}"' for path in [PRELUDE, *files]]
    unit += map(entry_point, program["kernels"])
    library = out / f"{source['hash']}.so"
    unfinished = library.with_suffix(".unfinished")
    command = [os.environ.get("CXX", "g++"), *STRICT_FLAGS, *LIBRARY_FLAGS, "-x", "c++", "-"]
    subprocess.run([*command, "-o", unfinished], input="\n".join(unit), text=True, check=True)
    unfinished.replace(library)


def compile_all(export: Path, out: Path) -> None:
    text = (export / "kernels.json").read_text()
    manifest: Json = json.loads(text)
    if manifest["format"] != FORMAT:
        raise ValueError(f"kernels.json has format {manifest['format']}, and not {FORMAT}")
    out.mkdir(parents=True, exist_ok=True)
    programs = [program for program in manifest["programs"] if program["kernels"] is not None]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda program: compile_program(program, export, out), programs))
    unfinished = out / "kernels.unfinished"
    unfinished.write_text(text)
    unfinished.replace(out / "kernels.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path, metavar="EXPORT")
    parser.add_argument("out", type=Path, metavar="OUT")
    arguments = parser.parse_args()
    try:
        compile_all(arguments.export, arguments.out)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: cannot compile {arguments.export}: {error}")


if __name__ == "__main__":
    main()
