//! Lists the counted blocks of a configuration, from its code alone.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::address::module_text;
use crate::base::error::Error;
use crate::code::{Code, Engine, Symbol, child};
use crate::rewrite::convert::Candidate;
use crate::system::code::{data_folder, is_local, read_configuration};

/// Every counted block with its whole address. Those of the root module come first.
pub fn candidates(code: &Code) -> Vec<Candidate> {
    let (mut all, mut surveyed) = (Vec::new(), BTreeMap::new());
    for (path, module) in code.modules() {
        // Calls with the same source share a module, which is looked at once.
        for candidate in &*surveyed.entry(std::ptr::from_ref(module)).or_insert_with(|| module.survey()) {
            all.push(Candidate { name: Symbol::new(path, &candidate.name).to_string(), ..candidate.clone() });
        }
    }
    all
}

/// The counted blocks, and a warning for each file and module that cannot be read. No program is run.
pub fn in_directory(directory: &Path, program: Option<&str>) -> Result<(Vec<Candidate>, Vec<String>)> {
    let is_tofu = program.map_or_else(|| which::which("terraform").is_err(), |program| program.contains("tofu"));
    let code = read_configuration(
        directory,
        &data_folder(directory),
        if is_tofu { Engine::OpenTofu } else { Engine::Terraform },
    );
    ensure!(
        !code.root_files().is_empty() || (directory.is_dir() && !code.warnings.is_empty()),
        Error::new(format!("{} has no .tf files", directory.display()), "Give a configuration's directory with -C.")
    );
    Ok((candidates(&code), [unread_modules(&code), code.warnings.clone()].concat()))
}

/// A warning for each call whose code is not at hand.
fn unread_modules(code: &Code) -> Vec<String> {
    let calls =
        code.modules().flat_map(|(path, module)| module.calls().map(|(name, source)| (child(path, name), source)));
    let unread = calls.filter(|(call, _)| code.module(call).is_none()).map(|(call, source)| {
        let cause = match source.is_some_and(|source| is_local(&source)) {
            true => "its folder cannot be read",
            false => "it has not been downloaded. Run init first",
        };
        format!("the blocks of {} are not listed, since {cause}.", module_text(&call))
    });
    unread.collect()
}
