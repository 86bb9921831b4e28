//! No case in a folder is left out without a word.

use std::os::unix::fs::symlink;

use similar_asserts::assert_eq;

use crate::{CASE, Folder};

fn with_cases(names: &[&str]) -> Folder {
    let folder = Folder::new();
    names.iter().for_each(|name| folder.write(name, CASE));
    folder
}

#[test]
fn either_extension_counts_in_any_letters() {
    let folder = with_cases(&["mine/A.YAML", "mine/b.yml", "mine/c.Yml", "mine/notes.txt"]);
    let run = folder.run("check --list mine");
    assert_eq!((&*run.stdout, &*run.stderr), ("mine/A.YAML\nmine/b.yml\nmine/c.Yml\n", ""));
}

#[test]
fn linked_folders_are_searched_once_each_even_in_a_cycle() {
    let folder = with_cases(&["mine/real/a.yaml", "other/b.yaml"]);
    for (target, link) in
        [("real", "mine/alias"), ("../other", "mine/linked"), ("../mine", "other/back")]
    {
        symlink(target, folder.path(link)).unwrap();
    }
    assert_eq!(folder.succeed("check --list mine"), "mine/linked/b.yaml\nmine/real/a.yaml\n");
}

#[test]
fn a_broken_link_is_refused_only_if_it_may_have_led_to_cases() {
    let folder = with_cases(&["mine/a.yaml"]);
    for link in ["mine/compile_commands.json", "mine/.#a.yaml"] {
        symlink("gone", folder.path(link)).unwrap();
    }
    assert_eq!(folder.succeed("check --list mine"), "mine/a.yaml\n");
    symlink("gone", folder.path("mine/more")).unwrap();
    assert!(folder.refusal("check --list mine").starts_with("mine/more: cannot follow this link"));
}

#[test]
fn disabled_cases_are_named_and_other_hidden_files_are_not() {
    let folder = with_cases(&["a.yaml", ".b.yaml", ".old/deep/c.yaml", "d.yaml.off"]);
    folder.write(".github/workflows/ci.yml", "on: push\n");
    let run = folder.run("check --list .");
    let named = Vec::from_iter(run.stderr.lines().map(|line| line.split(' ').nth(1).unwrap()));
    assert_eq!((&*run.stdout, named), ("./a.yaml\n", vec!["./.b.yaml", "./.old", "./d.yaml.off"]));
    assert_eq!(folder.succeed("check --list .old"), ".old/deep/c.yaml\n");
}

#[test]
fn a_built_in_name_that_is_also_a_folder_of_cases_is_ambiguous() {
    let folder = with_cases(&["vertex/empty/mine.yaml"]);
    for line in ["check vertex", "check vertex/empty", "bless vertex/empty"] {
        let name = line.split(' ').nth(1).unwrap();
        assert!(folder.refusal(line).ends_with(&format!("write `./{name}` or `builtin:{name}`")));
    }
    assert_eq!(
        folder.succeed("check --list ./vertex builtin:vertex/empty vertex/dbscan"),
        "./vertex/empty/mine.yaml\nvertex/empty\nvertex/dbscan\n"
    );
}

#[test]
fn a_folder_without_cases_does_not_get_in_a_built_in_names_way() {
    let folder = Folder::new();
    folder.write("vertex/empty/tracks.csv", "z\n");
    assert_eq!(folder.succeed("check --list vertex/empty"), "vertex/empty\n");
}
