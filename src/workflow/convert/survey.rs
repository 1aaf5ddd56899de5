//! The counted blocks of a configuration, from its code alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::base::error::Error;
use crate::code::{Code, Engine, child};
use crate::model::address::{ModulePath, Segment, module_text};
use crate::rewrite::convert::Prospect;
use crate::system::sources::{data_folder, is_local, read_sources};

/// `name` is a block of `module`, as a reference there spells it.
pub(super) fn address(module: &[Segment], name: &str) -> String {
    if module.is_empty() { name.into() } else { format!("{}.{name}", module_text(module)) }
}

pub(super) fn addresses(sources: &Code) -> Vec<String> {
    let blocks = sources.modules().flat_map(|(path, module)| module.blocks().map(move |(_, block)| (path, block)));
    blocks.filter_map(|(path, block)| Some(address(path, &block.name()?))).collect()
}

/// With whole addresses, the root module's first.
pub fn prospects(sources: &Code) -> Vec<Prospect> {
    let mut folders: Vec<_> = sources.modules().collect();
    folders.sort_by_key(|(module, _)| *module);
    let (mut all, mut surveyed) = (Vec::new(), BTreeMap::new());
    for (module, folder) in folders {
        let own = surveyed.entry(std::ptr::from_ref(folder)).or_insert_with(|| folder.survey());
        all.extend(own.iter().map(|prospect| Prospect { name: address(module, &prospect.name), ..prospect.clone() }));
    }
    all
}

/// The prospects, and a warning for each file and module that cannot be read. It runs nothing.
pub fn in_directory(directory: &Path, program: Option<&str>) -> Result<(Vec<Prospect>, Vec<String>)> {
    let is_tofu = program.map_or_else(|| which::which("terraform").is_err(), |program| program.contains("tofu"));
    let sources =
        read_sources(directory, &data_folder(directory), if is_tofu { Engine::OpenTofu } else { Engine::Terraform });
    ensure!(
        sources.modules().any(|(_, folder)| !folder.files.is_empty())
            || (directory.is_dir() && !sources.warnings.is_empty()),
        Error::new(format!("{} has no .tf files", directory.display()), "Give a configuration's directory with -C.")
    );
    Ok((prospects(&sources), [unread_modules(&sources), sources.warnings.clone()].concat()))
}

/// A warning for each call whose code is not at hand.
fn unread_modules(sources: &Code) -> Vec<String> {
    let read: BTreeSet<_> = sources.modules().map(|(module, _)| module).collect();
    let calls = sources.modules().flat_map(|(module, folder)| {
        folder.calls().map(move |(name, source)| (child(module, name), source.is_some_and(|source| is_local(&source))))
    });
    let unread: BTreeMap<_, _> = calls.filter(|(call, _)| !read.contains(call)).collect();
    let warning = |(call, is_local): (ModulePath, bool)| {
        let cause = if is_local { "its folder cannot be read" } else { "it has not been downloaded. Run init first" };
        format!("the blocks of {} are not listed, since {cause}.", module_text(&call))
    };
    unread.into_iter().map(warning).collect()
}
