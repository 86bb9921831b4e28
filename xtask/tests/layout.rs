//! The layout's rules: no crate has a cycle between its top-level modules, and the command is small.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

type Graph = BTreeMap<String, BTreeSet<String>>;

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The Rust files at or below `path`.
fn rust_files(path: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(path).into_iter();
    let paths = entries.filter_entry(|entry| entry.file_name() != "target").flatten();
    paths
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension() == Some("rs".as_ref()))
        .collect()
}

/// A file's tokens, without its module of tests.
fn code(text: &str) -> TokenStream {
    text.split("#[cfg(test)]\nmod tests {").next().unwrap().parse().unwrap()
}

/// Every path in `tokens`, each after `prefix`. A path that ends in braces stands for all those in them.
fn paths(tokens: TokenStream, prefix: &[String]) -> Vec<Vec<String>> {
    let (mut found, mut path, mut colons) = (Vec::new(), prefix.to_vec(), 0);
    for token in tokens {
        if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
            colons += 1;
            continue;
        }
        let continues = std::mem::take(&mut colons) == 2;
        if !continues {
            found.push(std::mem::replace(&mut path, prefix.to_vec()));
        }
        match token {
            TokenTree::Ident(name) => path.push(name.to_string()),
            TokenTree::Group(group) => found.extend(paths(group.stream(), &path)),
            _ => {}
        }
    }
    found.push(path);
    found
}

/// For each top-level module of the crate whose files are in `source`, the others that it uses.
fn module_graph(source: &Path) -> Graph {
    let root = code(&fs::read_to_string(source.join("lib.rs")).unwrap());
    let is_module =
        |name: &String| source.join(name).is_dir() || source.join(format!("{name}.rs")).is_file();
    let exported =
        paths(root, &[]).into_iter().filter(|path| path.len() > 1 && is_module(&path[0]));
    let exported =
        BTreeMap::from_iter(exported.map(|path| (path[path.len() - 1].clone(), path[0].clone())));
    let mut graph = Graph::new();
    for file in rust_files(source) {
        let inner = file.strip_prefix(source).unwrap().with_extension("");
        let mut module = Vec::from_iter(inner.iter().map(|part| part.display().to_string()));
        module.retain(|part| part != "mod");
        if module.iter().any(|part| ["lib", "main", "tests"].contains(&part.as_str())) {
            continue;
        }
        for path in paths(code(&fs::read_to_string(&file).unwrap()), &[]) {
            let supers = path.iter().take_while(|part| *part == "super").count();
            let name = match path.first().map(String::as_str) {
                Some("crate") => path.get(1),
                _ if supers == module.len() => path.get(supers),
                _ => None,
            };
            let used =
                name.and_then(|name| if is_module(name) { Some(name) } else { exported.get(name) });
            let other = used.filter(|used| **used != module[0]).cloned();
            graph.entry(module[0].clone()).or_default().extend(other);
        }
    }
    graph
}

/// The part of `graph` that lies on or between cycles.
fn cycles(mut graph: Graph) -> Graph {
    loop {
        let before = graph.clone();
        graph.retain(|module, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|used| used.contains(module))
        });
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn no_crate_has_a_cycle_between_its_modules() {
    let roots = rust_files(workspace()).into_iter().filter(|file| file.ends_with("src/lib.rs"));
    let graphs = Vec::from_iter(roots.map(|root| (module_graph(root.parent().unwrap()), root)));
    assert!(graphs.len() > 10);
    let cyclic = graphs.into_iter().map(|(graph, root)| (root, cycles(graph)));
    let cyclic = Vec::from_iter(
        cyclic.filter(|(_, cycles)| !cycles.is_empty()).map(|found| format!("{found:?}")),
    );
    assert!(cyclic.is_empty(), "\n{}", cyclic.join("\n"));
}

#[test]
fn a_cycle_is_found_through_braces_and_exports() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("lib.rs", "mod a; mod b; mod c; pub use a::A;");
    write("a.rs", "use crate::{b::B, c};");
    write("b.rs", "fn f(_: super::A) {}");
    write("c.rs", "");
    assert_eq!(Vec::from_iter(cycles(module_graph(folder.path())).into_keys()), ["a", "b"]);
    write("b.rs", "use crate::c;");
    assert_eq!(cycles(module_graph(folder.path())), Graph::new());
}

#[test]
fn the_facade_and_the_command_line_have_under_5000_lines() {
    let lines = |file: &PathBuf| fs::read_to_string(file).unwrap().lines().count();
    let lines: usize = rust_files(&workspace().join("src")).iter().map(lines).sum();
    assert!(
        (1..5000).contains(&lines),
        "src/ has {lines} lines; move logic into the crates below it"
    );
}
