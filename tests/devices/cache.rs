//! The disk cache of compiled programs, across runs of the command.

use std::fs;

use coincide::Target;
use serde_json::Value;

pub fn a_second_run_loads_its_kernels_unless_damaged_or_unwanted(target: &Target) {
    let folder = tempfile::tempdir().unwrap();
    let (cache, report) = (folder.path().join("cache"), folder.path().join("report.json"));
    let is_from_cache = |no_cache: &str| {
        let mut command = crate::coincide();
        command.args(["check", "vertex/chi2-zero", "-b", target.name(), "--json"]).arg(&report);
        let output = command
            .env("COINCIDE_CACHE_DIR", &cache)
            .env("COINCIDE_NO_CACHE", no_cache)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let report: Value = serde_json::from_slice(&fs::read(&report).unwrap()).unwrap();
        report["results"][0]["from_cache"].as_bool().unwrap()
    };
    assert_eq!(["", "", "1"].map(is_from_cache), [false, true, false]);
    for entry in fs::read_dir(&cache).unwrap() {
        fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(["", ""].map(is_from_cache), [false, true]);
}
