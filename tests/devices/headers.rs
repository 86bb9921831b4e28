//! Sources with headers are cached, and never served stale.

use std::fs;

use coincide::Target;
use serde_json::Value;

use crate::kernels::{edit, extensions, folder};

/// A case whose source starts with `heading`, and passes only if that defines `FIVE` as 5.
struct Case<'a>(tempfile::TempDir, &'a Target);

/// Whether a run passed, and whether its kernel came from the cache.
const COMPILED: (bool, bool) = (true, false);
const CACHED: (bool, bool) = (true, true);
const WRONG: (bool, bool) = (false, false);

impl<'a> Case<'a> {
    fn new(target: &'a Target, extension: &str, heading: &str, keys: &str) -> Self {
        let folder = folder(extension, &format!("{heading}\nKERNEL {{ *out = FIVE + two; }}"));
        edit(folder.path(), "buffers", &format!("{keys}\nbuffers"));
        Self(folder, target)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn run(&self) -> (bool, bool) {
        let mut command = crate::coincide();
        command.args(["check", "case.yaml", "--schedules", "1", "--json", "report.json"]);
        command.args(["-b", self.1.name()]).current_dir(self.0.path());
        command.env("COINCIDE_CACHE_DIR", self.0.path().join(".cache"));
        let output = command.env("COINCIDE_NO_CACHE", "").output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
        let report = fs::read(self.0.path().join("report.json")).unwrap();
        let report: Value = serde_json::from_slice(&report).unwrap();
        (output.status.success(), report["results"][0]["from_cache"] == true)
    }
}

pub fn an_edit_or_a_header_that_hides_another_is_compiled_anew(target: &Target) {
    for extension in extensions(target) {
        let heading = "#define OUTER <outer.h>\n#include OUTER";
        let case = Case::new(target, extension, heading, "include: near\noptions: -Ifar");
        case.write("near/outer.h", "#include <five.h>\n");
        case.write("far/five.h", "#define FIVE 5\n");
        assert_eq!([case.run(), case.run()], [COMPILED, CACHED], "{extension}");
        case.write("far/five.h", "#define FIVE 6\n");
        assert_eq!(case.run(), WRONG, "{extension}");
        case.write("near/five.h", "#define FIVE 5\n");
        assert_eq!(case.run(), COMPILED, "{extension}");
    }
}

pub fn a_header_that_is_only_asked_about_is_noticed(target: &Target) {
    for extension in extensions(target) {
        let heading = "#if __has_include(<six.h>)\n#define FIVE 6\n#else\n#define FIVE 5\n#endif";
        let case = Case::new(target, extension, heading, "");
        assert_eq!(case.run(), COMPILED, "{extension}");
        case.write("six.h", "");
        assert_eq!(case.run(), WRONG, "{extension}");
    }
}

pub fn a_header_whose_name_macros_assemble_is_never_stale(target: &Target) {
    for extension in extensions(target) {
        let heading = "#define QUOTE(name) #name\n#include QUOTE(five.table)";
        let case = Case::new(target, extension, heading, "");
        case.write("five.table", "#define FIVE 5\n");
        assert_eq!(case.run(), COMPILED, "{extension}");
        case.write("five.table", "#define FIVE 6\n");
        assert_eq!(case.run(), WRONG, "{extension}");
    }
}

pub fn nvcc_is_cached_until_a_header_changes_that_only_it_finds(target: &Target) {
    let keys = "compiler: nvcc\noptions: -Xcompiler -iprefix,./,-iwithprefix,system";
    let case = Case::new(target, "cu", "#include <cstdint>\n#include <five.h>", keys);
    case.write("system/five.h", "#define FIVE 5\n");
    assert_eq!([case.run(), case.run()], [COMPILED, CACHED]);
    case.write("system/five.h", "#define FIVE 6\n");
    assert_eq!(case.run(), WRONG);
}
