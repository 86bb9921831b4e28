//! Coverage in the format of lcov, which `genhtml` and the services for coverage read.

use std::io::{self, Write};

use coincide_core::coverage::{Coverage, File};

use crate::markup::legal;

/// The first line of a file, which names its test.
pub const HEADING: &str = "TN:coincide";

pub fn write(coverage: Option<&Coverage>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{HEADING}")?;
    coverage.into_iter().try_for_each(|coverage| {
        coverage.files.iter().try_for_each(|(path, file)| write_file(coverage, path, file, out))
    })
}

fn write_file(coverage: &Coverage, path: &str, file: &File, out: &mut dyn Write) -> io::Result<()> {
    let one_line = |text: &str| legal(text).replace('\n', "\\n");
    writeln!(out, "SF:{}", one_line(path))?;
    let mut launches = Vec::new();
    for (name, kernel) in &coverage.kernels {
        if let Some((_, line)) = kernel.start.as_ref().filter(|(own, _)| own == path) {
            // A comma would end the name.
            let name = one_line(name).replace(',', ";");
            writeln!(out, "FN:{line},{name}\nFNDA:{},{name}", kernel.launches)?;
            launches.push(kernel.launches);
        }
    }
    totals(("FNF", "FNH"), launches.into_iter(), out)?;
    for (number, line) in &file.lines {
        for (branch, ways) in line.branches.iter().enumerate() {
            for (way, count) in ways.iter().enumerate() {
                let count = if *ways == [0; 2] { "-".to_owned() } else { count.to_string() };
                writeln!(out, "BRDA:{number},{branch},{way},{count}")?;
            }
        }
    }
    totals(
        ("BRF", "BRH"),
        file.lines.values().flat_map(|line| line.branches.as_flattened()).copied(),
        out,
    )?;
    file.lines.iter().try_for_each(|(number, line)| writeln!(out, "DA:{number},{}", line.count))?;
    totals(("LF", "LH"), file.lines.values().map(|line| line.count), out)?;
    writeln!(out, "end_of_record")
}

fn totals(
    (found, hit): (&str, &str),
    counts: impl Iterator<Item = u64>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (all, reached) =
        counts.fold((0, 0), |(all, reached), count| (all + 1, reached + u64::from(count > 0)));
    writeln!(out, "{found}:{all}\n{hit}:{reached}")
}
