//! Plug-ins that work, however they are named and whichever minor version they have.

use crate::Folder;

pub fn a_shorter_older_struct_works_whatever_lies_beyond_it() {
    let folder = Folder::new();
    let shorter = "plugin->struct_size = offsetof(CoincidePlugin, reload)";
    let garbage = "memset(&plugin->reload, 0xab, sizeof exported - plugin->struct_size)";
    folder.tiny("lib.so", &format!("{shorter}; {garbage}"));
    assert_eq!(folder.passes_on("plugin:lib.so:0", ""), ["plugin:lib.so:0"]);

    // The garbage is fatal where the size covers it, so the case does reach those functions.
    folder.tiny("lib.so", &format!("{shorter}; {garbage}; plugin->struct_size = sizeof *plugin"));
    let run = folder.run("check case.yaml -b plugin:lib.so:0");
    assert!(run.code == 1 && run.stdout.contains("crash"), "{run:?}");
}

pub fn a_plugin_of_version_1_0_works() {
    let folder = Folder::new();
    let older = "plugin->minor = 0; plugin->struct_size = offsetof(CoincidePlugin, set_stage)";
    let garbage = "memset(&plugin->set_stage, 0xab, sizeof exported - plugin->struct_size)";
    folder.tiny("lib.so", &format!("{older}; {garbage}"));
    assert_eq!(folder.passes_on("plugin:lib.so:0", ""), ["plugin:lib.so:0"]);
}

pub fn a_longer_struct_of_a_newer_minor_version_works() {
    let folder = Folder::new();
    let newer = "plugin->minor += 5; plugin->struct_size = sizeof exported";
    folder.tiny("lib.so", &format!("{newer}; memset(exported.later, 0xab, sizeof exported.later)"));
    assert_eq!(folder.passes_on("plugin:lib.so:0", ""), ["plugin:lib.so:0"]);
}

pub fn a_device_is_picked_by_index_or_by_name() {
    let folder = Folder::new();
    folder.tiny("lib.so", "");
    assert_eq!(folder.passes_on("plugin:lib.so", ""), ["plugin:lib.so:0", "plugin:lib.so:1"]);
    assert_eq!(folder.passes_on("plugin:lib.so:1", ""), ["plugin:lib.so:1"]);
    assert_eq!(folder.passes_on("plugin:lib.so:Second", ""), ["plugin:lib.so:1"]);
    let run = folder.run("check case.yaml -b plugin:lib.so:2");
    let choices = "no device matches `2`; choose from 0 (first card), 1 (second card)\n";
    assert!(run.code == 3 && run.stderr.ends_with(choices), "{run:?}");
}

pub fn a_bare_name_is_a_file_in_the_working_folder() {
    let folder = Folder::new();
    let name = "libthread_db.so.1";
    let backend = format!("plugin:{name}:0");
    // The system has a library of this name.
    let refusal = folder.refusal(&format!("check case.yaml -b {backend}"));
    assert_eq!(refusal, format!("{name}: there is no such file"));
    folder.tiny(name, "");
    assert_eq!(folder.passes_on(&backend, ""), [backend]);
}

pub fn a_path_may_hold_colons() {
    let folder = Folder::new();
    folder.tiny("build 12:30/lib:2", "");
    let names = ["plugin:build 12:30/lib:2:0", "plugin:build 12:30/lib:2:1"];
    assert_eq!(folder.passes_on("plugin:build 12:30/lib:2", ""), names);
    assert_eq!(folder.passes_on("plugin:build 12:30/lib:2:first", ""), [names[0]]);
}

pub fn the_search_path_takes_files_and_folders() {
    let folder = Folder::new();
    ["one.so", "more/b.so", "more/a.so"].iter().for_each(|name| folder.tiny(name, ""));
    folder.write("more/notes.txt", "");
    let mut names = folder.passes_on("plugin", "one.so::more:./one.so");
    names.retain(|name| name.ends_with(":0"));
    assert_eq!(names, ["plugin:one.so:0", "plugin:more/a.so:0", "plugin:more/b.so:0"]);

    let listed = folder.run_with("devices", "gone.so:one.so").stdout;
    assert!(listed.contains("second card (tiny 1.0)"), "{listed}");
    assert!(listed.contains("unavailable: gone.so: there is no such file"), "{listed}");
    assert_eq!(folder.run_with("check case.yaml -b plugin", "gone.so:one.so").code, 2);
}

pub fn with_no_plugin_the_command_says_how_to_add_one() {
    let run = Folder::new().run("check case.yaml -b plugin");
    let expected = "error: `plugin` is unavailable: no plug-in is named; name one with \
                    `-b plugin:PATH`, or in COINCIDE_PLUGIN_PATH\n";
    assert_eq!((run.code, &*run.stderr), (3, expected));
}

pub fn a_plugin_without_a_device_is_unavailable_with_its_remedy() {
    let folder = Folder::new();
    folder.tiny("lib.so", "plugin->context = \"no card\"");
    let run = folder.run("check case.yaml -b plugin:lib.so");
    let expected = "error: `plugin:lib.so` is unavailable: lib.so: no card; plug one in\n";
    assert_eq!((run.code, &*run.stderr), (3, expected));
}
