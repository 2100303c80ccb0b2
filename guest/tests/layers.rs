//! Keeps the order of the layers: the code in each folder of `src` uses only the layers below it.

#![allow(unused_crate_dependencies)]

use std::fs;
use std::path::{Path, PathBuf};

/// Lowest first.
const LAYERS: [&str; 10] =
    ["base", "model", "rows", "format", "table", "write", "commit", "ops", "service", "bindings"];

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn sources(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.to_owned())));
    }
    Ok(entries(path)?.iter().map(|entry| sources(entry)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// What follows each path to the crate's root, in a module that is `depth` levels below it. Unit tests are left out.
fn layers_named(source: &str, depth: usize) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let starts = roots.iter().flat_map(|root| code.match_indices(root.as_str()).map(|(at, root)| at + root.len()));
    starts.filter_map(|at| code[at..].split(|c: char| !c.is_ascii_lowercase() && c != '_').next()).collect()
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

#[test]
fn every_module_is_in_a_layer() {
    let mut expected: Vec<_> = LAYERS.iter().chain(&["lib.rs", "fixtures.rs"]).map(|name| src().join(name)).collect();
    let mut found = entries(&src()).unwrap();
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
}

#[test]
fn no_layer_uses_a_higher_one() {
    let mut faults = Vec::new();
    for (level, layer) in LAYERS.iter().enumerate() {
        for file in sources(&src().join(layer)).unwrap() {
            let path = file.strip_prefix(src()).unwrap();
            if path.iter().any(|part| part == "tests" || part == "tests.rs") {
                continue;
            }
            let (source, depth) = (fs::read_to_string(&file).unwrap(), path.iter().count());
            let named = layers_named(&source, depth - usize::from(path.ends_with("mod.rs")));
            // A group such as `crate::{a, b}` has no name here, and could hide any layer.
            let higher = named.into_iter().filter(|name| name.is_empty() || LAYERS[level + 1..].contains(name));
            faults.extend(higher.map(|name| format!("{} uses `{name}`", path.display())));
        }
    }
    assert!(faults.is_empty(), "each path from the crate's root must name the same or a lower layer: {faults:#?}");
}

#[test]
fn both_kinds_of_path_to_another_layer_are_found() {
    let source = "use crate::ops::Writer;\nuse super::near;\nfn f() { super::super::commit::g() }\nuse crate::{a, b};";
    assert_eq!(layers_named(source, 2), ["ops", "", "commit"]);
}
