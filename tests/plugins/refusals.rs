//! Files that are no usable plug-in. Each is bad input, with a message of its own.

use std::fs;

use similar_asserts::assert_eq;

use crate::Folder;

fn refusal(folder: &Folder, path: &str) -> String {
    folder.refusal(&format!("check case.yaml -b plugin:{path}"))
}

/// What is said of `tiny.c` after `edit`.
fn refusal_after(edit: &str) -> String {
    let folder = Folder::new();
    folder.tiny("lib.so", edit);
    refusal(&folder, "lib.so").strip_prefix("lib.so: ").unwrap().to_owned()
}

pub fn a_missing_file_and_a_folder_are_refused() {
    let folder = Folder::new();
    assert_eq!(refusal(&folder, "lib.so:1"), "lib.so: there is no such file");
    assert_eq!(refusal(&folder, "."), ".: it is not a file; name the shared library itself");
    assert_eq!(refusal(&folder, ""), "plugin: the path is missing; write `plugin:PATH[:DEVICE]`");
}

pub fn a_file_that_is_no_library_is_refused() {
    let folder = Folder::new();
    folder.write("empty.so", "");
    for name in ["case.yaml", "empty.so"] {
        let message = refusal(&folder, name);
        assert!(message.starts_with(&format!("{name}: it is not a shared library (")), "{message}");
    }
}

pub fn a_library_that_is_cut_short_is_refused() {
    let folder = Folder::new();
    folder.tiny("lib.so", "");
    let whole = fs::read(folder.path("lib.so")).unwrap();
    folder.write("lib.so", &whole[..4096]);
    let expected = format!("lib.so: it is cut short: it has 4096 of its {} bytes", whole.len());
    assert_eq!(refusal(&folder, "lib.so"), expected);
}

pub fn a_library_without_the_entry_symbol_is_refused() {
    let folder = Folder::new();
    folder.compile("lib.so", "int something_else;", &[]);
    assert_eq!(
        refusal(&folder, "lib.so"),
        "lib.so: it is no plug-in: it does not export `coincide_plugin_entry`, as \
         coincide_plugin.h declares it"
    );
}

pub fn a_missing_dependency_or_symbol_is_named() {
    let folder = Folder::new();
    let caller = "void vendor_start(void); void start(void) { vendor_start(); }";
    folder.compile("libvendor.so", "int unused;", &[]);
    folder.compile("dependent.so", caller, &["-L.", "-Wl,--no-as-needed", "-lvendor"]);
    folder.compile("unresolved.so", caller, &[]);
    fs::remove_file(folder.path("libvendor.so")).unwrap();
    for (name, missing) in [("dependent.so", "libvendor.so"), ("unresolved.so", "vendor_start")] {
        let message = refusal(&folder, name);
        let cause = message.strip_prefix(&format!("{name}: it cannot be loaded: "));
        assert!(cause.is_some_and(|cause| cause.contains(missing)), "{message}");
    }
}

pub fn another_major_version_is_refused() {
    assert_eq!(
        refusal_after("plugin->major = 2; plugin->minor = 3; plugin->struct_size = 16"),
        "it is for version 2.3 of the plug-in interface, and this coincide has 1.2; use a newer \
         coincide, or build it with the header that `coincide kernels` writes"
    );
    assert!(refusal_after("plugin->major = 0").starts_with("it is for version 0.2 of"));
}

pub fn a_struct_that_is_null_or_too_short_is_refused() {
    assert_eq!(refusal_after("plugin = NULL"), "its `coincide_plugin_entry` returned null");
    assert_eq!(
        refusal_after("plugin->struct_size = offsetof(CoincidePlugin, launch)"),
        "the `struct_size` of the `CoincidePlugin`, 208, is too short for the 216 bytes that are \
         required; set it to its `sizeof`"
    );
}

pub fn a_null_required_function_is_named() {
    assert_eq!(refusal_after("plugin->launch = NULL"), "its required function `launch` is null");
    let required = coincide_plugin::HEADER.split_once("struct CoincidePlugin {").unwrap().1;
    let required = required.split_once("Optional").unwrap().0.split("(*").skip(1);
    let names: Vec<_> = required.map(|rest| rest.split_once(')').unwrap().0).collect();
    let edit: String = names.iter().map(|name| format!("plugin->{name} = NULL;")).collect();
    let expected = format!("its required functions `{}` are null", names.join("`, `"));
    assert_eq!(refusal_after(&edit), expected);
}
