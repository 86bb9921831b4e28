//! Finding the files that a source may include, with no compiler.

use std::fs;

use coincide_core::program::{CompileOptions, Coverage, Headers};

/// A folder whose `own` is searched for headers.
struct Tree(tempfile::TempDir);

impl Tree {
    fn with(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| tree.write(name, text));
        tree
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, self.placed(text)).unwrap();
    }

    /// `ROOT` stands for the folder.
    fn placed(&self, text: &str) -> String {
        text.replace("ROOT", self.0.path().to_str().unwrap())
    }

    fn headers(&self, text: &str, flags: &str) -> Headers {
        let mut options = CompileOptions::default();
        options.include = vec![self.0.path().join("own")];
        options.flags = flags.split_whitespace().map(|flag| self.placed(flag)).collect();
        Headers::of(text, &options)
    }

    fn names(&self, headers: &Headers) -> Vec<String> {
        let root = self.0.path().canonicalize().unwrap();
        let names = headers.files().iter().map(|file| file.strip_prefix(&root).unwrap());
        names.map(|name| name.display().to_string()).collect()
    }
}

#[test]
fn a_header_is_found_however_it_is_asked_for() {
    let tree = Tree::with(&[("own/a.h", ""), ("own/unused.h", "")]);
    for (text, flags) in [
        ("#include \"a.h\"", ""),
        ("\u{feff} # /* why\n not */ include<a.h> // and so on", ""),
        ("int x;\r/* first */ #inc\\\r\nlude \"a.h\"", ""),
        ("%:include_next <a.h>", ""),
        ("#if defined(__has_include) && __has_include ( <a.h> )", ""),
        ("#define B \"a.h\"\n#define A B\n#define B B\n#include A // computed", ""),
        ("#include A", "-DA=\"a.h\""),
        ("#include A", "--define-macro A=<a.h>"),
        ("", "-include a.h"),
        ("", "--pre-include=ROOT/own/a.h"),
        ("", "-Xclang -include -Xclang a.h"),
        ("", "-Wp,-imacros,a.h"),
    ] {
        let headers = tree.headers(text, flags);
        assert_eq!(tree.names(&headers), ["own/a.h"], "{text} {flags}");
        assert_eq!(headers.coverage(), Coverage::Complete, "{text} {flags}");
    }
}

#[test]
fn a_source_that_asks_for_no_file_has_no_headers() {
    let tree = Tree::with(&[("own/a.h", "")]);
    let text = "// #include \"a.h\"\n#define NAME \"a.h\"\n#ifdef __has_include\n#endif";
    assert_eq!(tree.headers(text, "-O2 -IROOT"), Headers::default());
}

#[test]
fn headers_are_followed_through_each_other_and_through_the_folders_in_flags() {
    let tree = Tree::with(&[
        ("own/a.h", "#include \"sub/b.h\"\n#include LATE"),
        ("own/sub/b.h", "#include \"../a.h\"\n#include \"c.h\""),
        ("own/sub/c.h", "#define LATE <d.h>"),
        ("far/d.h", ""),
        ("flags", "-I ROOT/far @ROOT/flags"),
    ]);
    let all = ["own/a.h", "own/sub/b.h", "own/sub/c.h", "far/d.h"];
    for flags in ["-IROOT/far", "-isystem ROOT/far", "--include-path=ROOT/none,ROOT/far"] {
        assert_eq!(tree.names(&tree.headers("#include <a.h>", flags)), all, "{flags}");
    }
    let names = tree.names(&tree.headers("#include <a.h>", "@ROOT/flags"));
    assert_eq!(names, [&["flags"][..], &all].concat());
}

#[test]
fn the_hash_changes_with_an_edit_a_header_that_hides_another_and_one_that_is_asked_about() {
    let tree = Tree::with(&[("own/a.h", "#include <b.h>"), ("far/b.h", "1")]);
    let text = "#include <a.h>\n#if __has_include(<c.h>)\n#endif";
    let hash = || tree.headers(text, "-IROOT/far").hash().to_owned();
    for (name, contents, changes) in [
        ("far/b.h", "1", false),
        ("own/unused.h", "", false),
        ("far/b.h", "2", true),
        ("own/b.h", "2", true),
        ("far/c.h", "", true),
    ] {
        let before = hash();
        tree.write(name, contents);
        assert_eq!(hash() != before, changes, "{name}");
    }
}

#[test]
fn a_name_that_cannot_be_followed_lowers_the_coverage() {
    let tree = Tree::with(&[("own/a.h", "")]);
    for (text, coverage) in [
        ("#include <no_such_header>", Coverage::ExceptSystemHeaders),
        ("#include UNDEFINED", Coverage::Partial),
        ("#define HAS(name) __has_include(name)", Coverage::Partial),
        ("#define HAS __has_include", Coverage::Partial),
        ("#define STEM a\n#define A <STEM.h>\n#include A", Coverage::Partial),
    ] {
        assert_eq!(tree.headers(text, "").coverage(), coverage, "{text}");
    }
}

#[test]
fn a_name_that_macros_assemble_stands_for_every_file_that_it_could_be() {
    let tree = Tree::with(&[("own/a.h", ""), ("own/sub/b.table", ""), ("own/report.json", "")]);
    let headers = tree.headers("#define QUOTE(x) #x\n#include QUOTE(sub/b.table)", "");
    assert_eq!(tree.names(&headers), ["own/a.h", "own/sub/b.table"]);
    assert_eq!(headers.coverage(), Coverage::Partial);
}
