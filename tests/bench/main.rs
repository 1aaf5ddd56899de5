//! Time and peak memory on large refactors: `cargo bench [-- NAME...]`. It needs jq and Terraform.
//!
//! A name is a section (`matching`, `growth`, `apply`, `refresh`, `workspaces`, `convert`), or one shape of the first two.

#[path = "../support/api.rs"]
mod api;
mod apply;
mod convert;
mod estates;
mod growth;
mod matching;
mod measure;
mod refresh;
mod shapes;
mod synthetic;
mod workspaces;

use anyhow::{Result, ensure};

const TFREKEY: &str = env!("CARGO_BIN_EXE_tfrekey");
const FILES: [&str; 4] = ["--plan", "plan.json", "--state", "terraform.tfstate"];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [first, command @ ..] = arguments.as_slice()
        && first == "--measure"
    {
        return measure::report_usage(command);
    }
    // `cargo test --all-targets` runs this program too, without `--bench`.
    if !arguments.iter().any(|word| word == "--bench") {
        return Ok(());
    }
    let names: Vec<&str> = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
    let mut known = Vec::new();
    let mut is_wanted = |section, name| {
        known.extend([section, name]);
        names.is_empty() || names.contains(&section) || names.contains(&name)
    };
    let (folder, mut missed) = (tempfile::tempdir()?, Vec::new());
    let shapes: Vec<_> = shapes::SHAPES.into_iter().filter(|shape| is_wanted("matching", shape)).collect();
    missed.extend(matching::run(folder.path(), &shapes)?);
    let estates: Vec<_> = estates::ESTATES.into_iter().filter(|(name, _)| is_wanted("growth", name)).collect();
    missed.extend(growth::run(&estates)?);
    if is_wanted("apply", "apply") {
        apply::run(folder.path())?;
    }
    if is_wanted("refresh", "refresh") {
        missed.extend(refresh::run(&folder.path().join("refresh"))?);
    }
    if is_wanted("workspaces", "workspaces") {
        workspaces::run(&folder.path().join("workspaces"))?;
    }
    if is_wanted("convert", "convert") {
        missed.extend(convert::run(&folder.path().join("convert"))?);
    }
    let unknown: Vec<_> = names.iter().filter(|name| !known.contains(name)).collect();
    ensure!(unknown.is_empty(), "there is no section or shape named {unknown:?}");
    ensure!(missed.is_empty(), "these targets are missed:\n{}", missed.join("\n"));
    println!("\nNo target is missed.");
    Ok(())
}
