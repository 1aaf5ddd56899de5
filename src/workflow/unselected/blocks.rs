//! Checks whether a file of `moved` blocks reaches other environments than those that it was made for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::Root;
use super::keys::KeyInputs;
use crate::code::{Engine, FileKind};
use crate::rewrite::blocks::Blocks;
use crate::system::code::{data_folder, read_configuration};
use crate::system::files::folder_of;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::options::Options;

/// What one environment needs in a file.
pub struct Addition<'a> {
    pub options: &'a Options,
    pub workspace: &'a Workspace,
    pub path: &'a Path,
    pub blocks: &'a Blocks,
}

/// Fails with [`super::Unselected`] if blocks that go into a root module may be wrong for others who read them there.
pub fn check_roots<'a>(additions: impl IntoIterator<Item = Addition<'a>>) -> Result<()> {
    let (mut roots, mut changed) = (BTreeMap::new(), BTreeSet::new());
    for Addition { options, workspace, path, blocks } in additions {
        let (folder, name) = (workspace.folder.canonicalize()?, path.file_name().unwrap_or_default());
        let is_read = FileKind::of(&name.to_string_lossy()).is_some()
            && folder_of(path).canonicalize().is_ok_and(|place| place == folder);
        let file = path.canonicalize().unwrap_or_else(|_| folder.join(name));
        let new_root = || Root { folder: folder.clone(), selected: Vec::new(), keys: KeyInputs::default() };
        let root = roots.entry(folder.clone()).or_insert_with(new_root);
        root.selected.push((options, workspace));
        if is_read {
            blocks.steps().for_each(|step| root.keys.add_address(&workspace.code, &step.to));
            changed.extend((!root.keys.are_fixed()).then_some(file));
        }
    }
    if changed.is_empty() { Ok(()) } else { super::check(&roots.into_values().collect::<Vec<_>>(), &changed) }
}

/// Why the module in `folder` must not hold these blocks: their keys come from its caller. A module may have callers
/// anywhere, so none is looked for.
pub fn callers_keys(folder: &Path, engine: Engine, blocks: &Blocks) -> Option<String> {
    let code = read_configuration(folder, &data_folder(folder), engine);
    blocks.steps().find_map(|step| {
        let mut keys = KeyInputs::default();
        keys.add_address(&code, &step.to);
        let origin = match keys.variables.first() {
            Some(variable) => format!("comes from var.{variable}"),
            None => "is not fixed by the module's code".into(),
        };
        (!keys.are_fixed()).then(|| format!("the key of {} {origin}, so another caller may need other blocks", step.to))
    })
}
