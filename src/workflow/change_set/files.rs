//! The exact bytes of the files that a change set writes, with their byte-order marks and line endings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use similar::{DiffTag, TextDiff};

use crate::address::Step;
use crate::base::text::line_end;
use crate::rewrite::blocks::Blocks;
use crate::rewrite::convert::{Moves, Refusal};
use crate::rewrite::pools::NewText;
use crate::system::files::{Change, folder_of};
use crate::system::terraform::sandbox::Content;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::each::side_by_side;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Default)]
pub struct ChangedFiles {
    /// The change of each file, by its real path.
    changes: BTreeMap<PathBuf, Change>,
    /// The path at which a module reads each rewritten file, which may be a link, and the file's real path.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl ChangedFiles {
    pub fn rewrite(&mut self, file: &NewText, formatter: Option<&Workspace>) -> Result<()> {
        let (name, path) = (&file.name, Path::new(&file.name));
        let real = path.canonicalize().context(name.clone())?;
        let old = String::from_utf8(std::fs::read(&real).context(name.clone())?).unwrap_or_default();
        let Some(mark) = old.strip_suffix(&file.old).filter(|start| start.chars().all(|c| c == BYTE_ORDER_MARK)) else {
            bail!(Refusal::new(
                format!("{name} is not UTF-8, or has changed since it was read"),
                "Save it as UTF-8, and convert again."
            ));
        };
        let formatter = formatter.filter(|_| !name.ends_with(".json") && !file.new.is_empty());
        let text = formatter.and_then(|workspace| formatted(&file.old, &file.new, workspace));
        let new = format!("{mark}{}", text.as_ref().unwrap_or(&file.new));
        if self.changes.get(&real).is_some_and(|earlier| earlier.new != new) {
            let problem = format!("{name} is linked into several modules, which need different code in it");
            bail!(Refusal::new(problem, "Give each a copy of its own, and convert again."));
        }
        self.links.insert(folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()), real.clone());
        self.changes.insert(real.clone(), Change { path: real, old: Some(old), new, is_removal: false });
        Ok(())
    }

    /// Adds `moved` blocks to a root's file. A called module gets none, since each of its calls may have other keys.
    pub fn add_moved(&mut self, path: &Path, moves: &Moves) -> Result<()> {
        if moves.steps.is_empty() {
            return Ok(());
        }
        let path = path.to_owned();
        let is_crlf = self.changes.values().all(|change| line_end(&change.new) == "\r\n");
        let change = match self.changes.remove(&path) {
            Some(change) => change,
            None => {
                let old = path
                    .exists()
                    .then(|| std::fs::read_to_string(&path))
                    .transpose()
                    .with_context(|| path.display().to_string())?;
                Change { path: path.clone(), new: old.clone().unwrap_or_default(), old, is_removal: false }
            }
        };
        let steps = moves.steps.iter().map(|(from, to)| Step { from: from.clone(), to: to.clone() });
        let new = Blocks::sure(steps).added_to(&path, &change.new)?;
        let new = if change.old.is_none() && is_crlf { new.replace('\n', "\r\n") } else { new };
        self.changes.insert(path, Change { new, ..change });
        Ok(())
    }

    /// Removes the files that have become empty. One that a link leads to stays, since the link would break.
    pub fn remove_empty(&mut self) {
        for change in self.changes.values_mut().filter(|change| change.new.chars().all(|c| c == BYTE_ORDER_MARK)) {
            change.is_removal = self.links.iter().all(|(path, real)| *real != change.path || path == real);
        }
    }

    pub fn paths(&self) -> BTreeSet<PathBuf> {
        self.changes.keys().cloned().collect()
    }

    /// What a private copy must have in place of today's files.
    pub fn replacements(&self) -> BTreeMap<PathBuf, Content> {
        let paths = self.changes.keys().map(|real| (real, real)).chain(&self.links);
        let content = |change: &Change| {
            if change.is_removal { Content::Removed } else { Content::File(change.new.clone().into()) }
        };
        paths.map(|(path, real)| (path.clone(), content(&self.changes[real]))).collect()
    }

    /// The file of `moved` blocks comes last, which is where a reader of the diff expects it.
    pub fn into_changes(self) -> Vec<Change> {
        let mut changes: Vec<_> = self.changes.into_values().collect();
        changes.sort_by_key(|change| !self.links.values().any(|real| *real == change.path));
        changes
    }
}

/// The new text as `terraform fmt` would have it. A line that the user had left unformatted stays as it is, so that the
/// diff shows only the conversion.
fn formatted(old: &str, new: &str, workspace: &Workspace) -> Option<String> {
    let (old_formatted, new_formatted) = side_by_side(|| workspace.format(old), || workspace.format(new));
    let (old_formatted, new_formatted) = (old_formatted?, new_formatted?);
    if old_formatted == old {
        return Some(new_formatted);
    }
    let [old_lines, new_lines, old_formatted_lines, new_formatted_lines] =
        [old, new, &old_formatted, &new_formatted].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    if (old_lines.len(), new_lines.len()) != (old_formatted_lines.len(), new_formatted_lines.len()) {
        return None;
    }
    let mut text = String::new();
    for operation in TextDiff::from_slices(&old_lines, &new_lines).ops() {
        let (tag, before, after) = operation.as_tag_tuple();
        for (nth, line) in after.enumerate() {
            let mut origin =
                if tag == DiffTag::Equal { before.start + nth..before.start + nth + 1 } else { before.clone() };
            let indent = |line: &str| line.len() - line.trim_start().len();
            // Formatting a line that was `"${…}"` in the old style is part of rewriting it.
            let was_formatted = origin.all(|at| {
                old_lines[at] == old_formatted_lines[at]
                    || (tag != DiffTag::Equal && indent(old_lines[at]) == indent(old_formatted_lines[at]))
            });
            text += if was_formatted { new_formatted_lines[line] } else { new_lines[line] };
        }
    }
    Some(text)
}
