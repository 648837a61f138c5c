//! Tests of how this crate's source is laid out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The folders and top-level files, lowest layer first. Each may import only from lower layers.
const LAYERS: &[&[&str]] = &[
    &["common"],
    &["pipeline", "float", "crossbar", "ecc", "scheduler"],
    &["arithmetic", "atomic", "divergence", "tensor"],
    &["cache", "operands"],
    &["front_end", "texture"],
    &["load_store"],
    &["sm"],
    &["chip"],
    &["components", "proofs", "protocols"],
];

/// Every source file of the hardware, by its path below `src`, with its text.
fn sources() -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut folders, mut files) = (vec![root.clone()], BTreeMap::new());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|it| it == "rs") {
                let text = fs::read_to_string(&path).unwrap();
                files.insert(path.strip_prefix(&root).unwrap().to_owned(), text);
            }
        }
    }
    files.retain(|path, _| path != Path::new("lib.rs") && path != Path::new("structure.rs"));
    files
}

fn layer(unit: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&unit))
}

fn identifier(text: &str) -> &str {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or_default()
}

/// The paths in a file that name a unit of its own layer or a higher one.
fn upward_imports(path: &Path, text: &str) -> Vec<String> {
    let unit = identifier(path.to_str().unwrap());
    let own = layer(unit).unwrap_or_else(|| panic!("`{unit}` needs a layer in `LAYERS`"));
    let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let named = code.flat_map(|line| roots.iter().flat_map(|root| line.split(root).skip(1)));
    // A list in braces has no identifier, and would hide its members from this test.
    let is_upward = |other: &&str| {
        other.is_empty() || *other != unit && layer(other).is_some_and(|theirs| theirs >= own)
    };
    named.map(identifier).filter(is_upward).map(|it| format!("{}: {it}", path.display())).collect()
}

#[test]
fn a_folder_imports_only_from_lower_layers() {
    let found =
        Vec::from_iter(sources().iter().flat_map(|(path, text)| upward_imports(path, text)));
    assert!(found.is_empty(), "move what these share into `pipeline`: {found:#?}");
}

#[test]
fn an_import_from_the_same_or_a_higher_layer_is_noticed() {
    let text = "use crate::common::*;\nuse crate::sm::ids;\nuse super::super::texture::IDS;\nuse crate::{chip};";
    let found = upward_imports(Path::new("front_end/fetch.rs"), text);
    assert_eq!(found, ["sm", "texture", ""].map(|it| format!("front_end/fetch.rs: {it}")));
}

#[test]
fn no_two_structs_share_a_name() {
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    let sources = sources();
    for (path, text) in &sources {
        let lines = text.lines().map(|line| line.strip_prefix("pub ").unwrap_or(line));
        for rest in lines.filter_map(|line| line.strip_prefix("struct ")) {
            homes.entry(identifier(rest)).or_default().push(path);
        }
    }
    assert!(homes.contains_key("Decoded"), "the search finds no structs");
    homes.retain(|_, paths| paths.len() > 1);
    assert!(homes.is_empty(), "{homes:#?}");
}
