//! The rewrites without Terraform. The live tests prove that their results plan as they should.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::generated::Generated;
use super::large::with_quick_lookups;
use super::*;
use crate::address::ModulePath;
use crate::code::{File, FileKind, Module, child};
use crate::rewrite::convert::{Facts, Items, rewrite};

/// The files in `pool/` are the module that the root module calls as `pool`.
fn draft(files: &[(&str, &str)]) -> Draft {
    let (mut root, mut values) = (Root { workspace: "default".into(), ..Root::default() }, Vec::new());
    let mut modules = BTreeMap::<PathBuf, Vec<File>>::new();
    for &(name, text) in files {
        let of_values = FileKind { holds_values: true, is_json: name.ends_with(".json"), ..FileKind::default() };
        let file = File::parse(name.into(), FileKind::of(name).map_or(of_values, |(_, kind)| kind), text).unwrap();
        if file.kind.holds_values {
            &mut values
        } else {
            modules.entry(Path::new(name).parent().unwrap().into()).or_default()
        }
        .push(file);
    }
    for (folder, files) in modules {
        let path = if folder.as_os_str().is_empty() { ModulePath::default() } else { child(&[], "pool") };
        root.code.add_module(path.clone(), Arc::new(Module::new(files, Vec::new())));
        root.folders.insert(path, folder);
    }
    Draft::new(vec![Root { variable_files: values.into(), ..root }], "", false)
}

/// Gives the pool `for_each` if it has a count, and frees it.
fn freed(original: &Draft, pool: &Pool, key: Option<&str>) -> Draft {
    let module = original.module(&pool.folder).unwrap();
    let keys = key.map(|key| (pool.block.clone(), key.into())).into_iter().collect();
    let mut draft = original.clone();
    if let Ok(groups) = module.groups(&pool.folder, std::slice::from_ref(&pool.block), &keys, false) {
        let has_objects = module.files.iter().any(|file| file.text.contains("].name"));
        let items = Some(if has_objects { Items::Objects } else { Items::Strings });
        let facts =
            Facts { keys: pool.keys.clone(), is_on: vec![true; groups[0].blocks.len()], items, ..Facts::default() };
        draft = draft
            .with_texts(&rewrite(module, &[(&groups[0], vec![facts])], &BTreeSet::new(), BTreeSet::new()).unwrap())
            .unwrap();
    }
    without_needless_locals(original, free(&draft, pool, &|_, _, _| Vec::new()))
}

fn without(draft: &Draft, pool: &Pool, key: &str) -> Draft {
    let module = draft.calls_of(&pool.folder)[0].2.clone();
    remove(draft, &[Member { pool, environment: 0, module, key: key.into() }]).unwrap()
}

fn text(draft: &Draft) -> String {
    draft.changes().iter().map(|file| format!("## {}\n{}", file.name, file.new)).collect()
}

#[test]
fn a_generated_pool_keeps_no_position_and_loses_only_the_member() {
    for seed in 0..300 {
        let generated = Generated::new(seed);
        let files: Vec<_> = generated.files.iter().map(|(name, text)| (&**name, &**text)).collect();
        let pool =
            Pool { folder: generated.folder.into(), block: generated.blocks[0].into(), keys: generated.keys.clone() };
        let new = freed(&draft(&files), &pool, None);
        let (whole, rest) = (text(&new), text(&without(&new, &pool, &pool.keys[0])));
        assert_eq!(
            BTreeSet::from_iter(pool.blocks(&new)),
            generated.blocks.iter().map(|&block| block.into()).collect(),
            "{seed}"
        );
        // A result is written down only if Terraform has worked it out, so such a pool falls back on a retired list.
        assert_eq!(pool.retired_list(&new).is_some(), generated.has_result, "{seed}\n{whole}");
        if generated.has_result {
            assert!(rest.contains(&format!("[\"{}\"]", pool.keys[0])), "{seed}\n{rest}");
            continue;
        }
        assert!(!whole.contains("index(") && !whole.contains("count.index"), "{seed}\n{whole}");
        assert!(!rest.contains(&format!("\"{}\"", pool.keys[0])), "{seed}\n{rest}");
        for (index, key) in pool.keys.iter().enumerate().skip(1) {
            let line = rest.lines().find(|line| line.contains(&format!("\"{key}\""))).unwrap();
            assert!(!line.contains("index") || line.contains(&format!("index = {index}")), "{seed}\n{rest}");
            assert!(
                !line.contains("10.0.0.") || line.contains(&format!("\"10.0.0.{}\"", 40 - index)),
                "{seed}\n{rest}"
            );
        }
    }
}

/// Each sample begins with a line that has its block, its keys and any `--key`. A line with `##` begins a file.
#[test]
fn each_sample_is_freed_and_loses_its_first_member() {
    for sample in include_str!("samples.txt").split("\n#### ").skip(1) {
        let (heading, files) = sample.split_once("\n## ").unwrap();
        let [name, block, keys, key @ ..] = &Vec::from_iter(heading.split(' '))[..] else { panic!("{heading}") };
        let files: Vec<_> = files.split("## ").map(|file| file.split_once('\n').unwrap()).collect();
        let folder = if files.iter().any(|(name, _)| name.starts_with("pool/")) { "pool" } else { "" };
        let pool =
            Pool { folder: folder.into(), block: (*block).into(), keys: keys.split(',').map(Into::into).collect() };
        let new = without_repeats(freed(&draft(&files), &pool, key.first().copied()), &pool);
        let new = text(&without(&new, &pool, &pool.keys[0]));
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
        insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(format!("retire-{name}"), new);
        });
    }
}

#[test]
fn an_input_that_cannot_be_edited_keeps_its_type() {
    let code = "variable \"names\" {\ndefault = [\"a\", \"b\"]\n}\nresource \"x\" \"y\" {\ncount = length(var.names)\nn = count.index\n}\n";
    let pool = Pool { folder: PathBuf::new(), block: "x.y".into(), keys: vec!["a".into(), "b".into()] };
    let plain = draft(&[("main.tf", code), ("terraform.tfvars", "names = [\"a\", \"b\"]\n")]);
    let with = |root: Root, unplanned, keeps_inputs| Draft::new(vec![root], unplanned, keeps_inputs);
    let root = || plain.roots[0].clone();
    assert_eq!(pool.retired_list(&freed(&plain, &pool, None)), None);
    for fixed in [
        with(root(), "", true),
        with(root(), "variables { names = [] }", false),
        with(Root { given: ["names".into()].into(), ..root() }, "", false),
        with(Root { private_files: ["terraform.tfvars".into()].into(), ..root() }, "", false),
        with(Root { published: [PathBuf::new()].into(), ..root() }, "", false),
    ] {
        let new = freed(&fixed, &pool, None);
        assert!(pool.retired_list(&new).is_some() && new.changed_variables(&fixed).is_empty(), "{}", text(&new));
    }
}

#[test]
fn a_large_pool_evaluates_no_loop_for_each_member() {
    let code =
        "resource \"x\" \"y\" {\ncount = length(var.names)\nn = count.index\n}\noutput \"o\" {\nvalue = x.y[*].id\n}\n";
    let pool = |size| Pool {
        folder: PathBuf::new(),
        block: "x.y".into(),
        keys: (0..size).map(|number| format!("n{number}")).collect(),
    };
    let new = freed(&draft(&[("main.tf", code)]), &pool(100), None);
    assert!(with_quick_lookups(&new, &pool(99)).is_none());
    let quick = text(&with_quick_lookups(&new, &pool(100)).unwrap());
    for line in ["for_each = local.y_by_key\n", "if can(local.y_exists[name])]"] {
        assert!(quick.contains(line), "{quick}");
    }
}
