//! Every test that needs nothing but Rust.

#[path = "../support/sandbox.rs"]
mod sandbox;
#[path = "../support/sketch.rs"]
mod sketch;
#[path = "../support/states.rs"]
mod states;
#[cfg(unix)]
#[path = "../support/terminal.rs"]
mod terminal;
#[path = "../support/worlds/mod.rs"]
mod worlds;

mod convert;
mod environments;
mod formats;
mod guard;
mod hints;
mod inputs;
mod layers;
mod library;
#[cfg(unix)]
mod locking;
mod manual;
#[cfg(unix)]
mod output;
#[cfg(unix)]
mod questions;
mod random_refactors;
mod recorded;
mod released;
mod rewrite;
mod rules;
mod sources;
#[cfg(unix)]
mod suggested;
mod undo;
mod values;
#[cfg(unix)]
mod wrapping;

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

fn snapshot(name: &str, text: &str) {
    let folder = sandbox::repository().join("snapshots");
    insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}
