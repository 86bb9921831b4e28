//! The manual's page on the `runtime` suite must match the suite.

use std::fs;
use std::path::Path;

use coincide_runner::runtime::PROBES;

/// The text of every `runtime.md` at or below `path`.
fn pages(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| pages(&entry.unwrap().path()))
            .collect();
    }
    Vec::from_iter(path.ends_with("runtime.md").then(|| fs::read_to_string(path).unwrap()))
}

#[test]
fn the_manual_lists_every_case_in_order_with_its_promise() {
    let pages = pages(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs"));
    let rows = PROBES.iter().map(|probe| format!("| `{}` | {} |\n", probe.name, probe.promise));
    let table: String = rows.collect();
    assert!(pages.iter().any(|page| page.contains(&table)), "runtime.md must have:\n{table}");
}
