//! The rules of `docs/architecture.md` on what each folder of `src/` may use.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::sandbox::repository;

/// The layers, from the top down.
const LAYERS: [&str; 13] = [
    "cli", "workflow", "system", "render", "guard", "rewrite", "report", "matching", "read", "model", "code",
    "address", "base",
];
const LAYERS_WITH_IO: usize = 3;

const IO: &str = r"\bstd::(\{|(fs|io|env|process|net|os)\b)|\b(anyhow|tempfile|which|nix|signal_hook)::";
const TERMINAL: &str =
    r"\b(clap\w*|dialoguer|indicatif)::|\bIsTerminal\b|\b(io|anstream)::(\{[^}]*)?std(out|err)\b|\b(e?print(ln)?|dbg)!";

/// What a file's text uses and must not. `path` is relative to `src/`.
fn faults(path: &Path, text: &str) -> Vec<String> {
    let level = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let Some(layer) = level(path.iter().next().unwrap().to_str().unwrap()) else { return vec!["no layer".into()] };
    let code: String = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
    let found = |pattern: &str| -> Vec<String> {
        Regex::new(pattern).unwrap().find_iter(&code).map(|found| found.as_str().to_owned()).collect()
    };
    // A group or a re-export from the crate's root would hide the layer, so a path from the root must name it first.
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let mut faults = found(&format!(r"\bcrate::(\w+|\W)|(super::){{{depth}}}({})::", LAYERS.join("|")));
    faults.retain(|used| {
        let name = used.trim_end_matches("::").rsplit("::").next().unwrap();
        name != "seeded" && level(name).is_none_or(|used| used < layer)
    });
    if layer >= LAYERS_WITH_IO {
        faults.extend(found(IO));
    }
    if layer > 0 {
        faults.extend(found(TERMINAL));
    }
    faults
}

/// Each file's path relative to `src/`, and its text.
fn source_files() -> Vec<(PathBuf, String)> {
    let root = repository().join("src");
    let (mut waiting, mut files) = (vec![root.clone()], Vec::new());
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            files.push((path.strip_prefix(&root).unwrap().to_owned(), fs::read_to_string(&path).unwrap()));
        }
    }
    files
}

#[test]
fn each_folder_keeps_to_its_layer() {
    let mut all = Vec::new();
    for (name, text) in source_files().iter().filter(|(name, _)| name != "lib.rs" && name != "main.rs") {
        all.extend(faults(name, text).iter().map(|fault| format!("{}: {fault}", name.display())));
    }
    assert!(all.is_empty(), "{all:#?}");
}

#[test]
fn each_way_out_of_a_layer_is_seen() {
    for (path, text) in [
        ("matching/a.rs", "use crate::report::Report;"),
        ("matching/a.rs", "use crate::{report::Report};"),
        ("matching/a.rs", "fn f(_: crate::Report) {}"),
        ("matching/mod.rs", "use super::report::Report;"),
        ("matching/a/b.rs", "use super::super::super::report::Report;"),
        ("render/a.rs", "use std::fs;"),
        ("workflow/a.rs", "#[derive(clap::ValueEnum)]"),
        ("system/a.rs", "eprintln!()"),
        ("loose.rs", ""),
    ] {
        assert_eq!(faults(path.as_ref(), text).len(), 1, "{path}: {text}");
    }
}

#[test]
fn the_manual_lists_the_layers_in_their_order() {
    let manual = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let listed = manual.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("/` |")?.0));
    assert_eq!(listed.take(LAYERS.len()).collect::<Vec<_>>(), LAYERS);
}

/// The places where a file names a role, compares two or sorts by one.
fn role_comparisons(text: &str) -> Vec<&str> {
    let role = r"\b\w*role(_with\(\w+\)|\(\))?";
    let pattern = format!(r"\bRole::[A-Z][a-z]+|{role} ([<>]=?|[=!]=) |{role}\.(min|max|cmp)\(|_by_key\(.*{role}\)");
    Regex::new(&pattern).unwrap().find_iter(text).map(|found| found.as_str()).collect()
}

#[test]
fn only_the_identity_folder_compares_roles() {
    for text in ["Role::Name => 1", "pair.identity.role >= other", "a.role_with(b) == c", "max_by_key(|a| a.role)"] {
        assert_eq!(role_comparisons(text).len(), 1, "{text}");
    }
    for (name, text) in source_files().iter().filter(|(name, _)| !name.starts_with("matching/identity")) {
        assert_eq!(role_comparisons(text), [""; 0], "{} must ask one of the methods of Role", name.display());
    }
}
