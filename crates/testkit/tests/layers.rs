//! A crate depends only on its own layer and on those below it.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// The folders under `crates/`, from the bottom up. The last is itself a crate.
const LAYERS: [&str; 5] = ["core", "engine", "services", "frontends", "lakebinder"];

struct Crate {
    layer: usize,
    dependencies: Vec<String>,
}

type Workspace = BTreeMap<String, Crate>;

fn workspace() -> Workspace {
    let mut crates = Workspace::new();
    for (layer, name) in LAYERS.iter().enumerate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name);
        let inside = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        for manifest in inside.chain([folder]).map(|it| it.join("Cargo.toml")) {
            let Ok(text) = fs::read_to_string(manifest) else { continue };
            let name = text.lines().find_map(|it| it.strip_prefix("name = ")).unwrap();
            let dependencies = dependencies(&text);
            crates.insert(name.trim_matches('"').to_owned(), Crate { layer, dependencies });
        }
    }
    crates
}

/// The workspace's crates that a manifest needs in order to build. Tests may use any crate.
fn dependencies(manifest: &str) -> Vec<String> {
    let (mut names, mut is_needed) = (Vec::new(), false);
    for line in manifest.lines() {
        let mut entry = line;
        if let Some(section) = line.strip_prefix('[') {
            is_needed = section.contains("dependencies") && !section.contains("dev-dependencies");
            entry = section.split_once("dependencies.").unwrap_or_default().1;
        }
        let name = entry.split(['.', ' ', '=', ']']).next().unwrap();
        names.extend((is_needed && name.starts_with("lakebinder")).then(|| name.to_owned()));
    }
    names
}

fn violations(crates: &Workspace) -> Vec<String> {
    let mut found = Vec::new();
    for (name, own) in crates {
        for needed in &own.dependencies {
            let is_above = crates.get(needed).is_none_or(|it| it.layer > own.layer);
            let skips_catalog = LAYERS[own.layer] == "frontends" && needed == "lakebinder-store";
            found.extend((is_above || skips_catalog).then(|| format!("{name} uses {needed}")));
        }
    }
    found
}

#[test]
fn no_crate_uses_a_higher_layer_and_no_frontend_uses_the_store() {
    assert_eq!(violations(&workspace()), [""; 0]);
}

#[test]
fn each_forbidden_dependency_would_be_found() {
    let mut crates = workspace();
    for (name, manifest) in [
        ("lakebinder-catalog", "[dependencies]\nlakebinder-lake.workspace = true"),
        ("lakebinder-lake", "[dependencies.lakebinder-testkit]\nworkspace = true"),
        ("lakebinder-model", "[dev-dependencies]\nlakebinder-s3.workspace = true"),
        ("lakebinder-s3", "[dependencies]\nlakebinder-store = { workspace = true }"),
    ] {
        crates.get_mut(name).unwrap().dependencies = dependencies(manifest);
    }
    let expected = [
        "lakebinder-catalog uses lakebinder-lake",
        "lakebinder-lake uses lakebinder-testkit",
        "lakebinder-s3 uses lakebinder-store",
    ];
    assert_eq!(violations(&crates), expected);
}
