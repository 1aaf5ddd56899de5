//! The backups and undo records in `.tfrekey/`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::Error;
use crate::rewrite::state::reverse::UndoRecord;
use crate::system::files::{read_file, replace};
use crate::system::platform::{create_private_root, sync_folder};

/// Backups hold secrets. A remote run uploads the whole directory, but never what is in a folder of this name.
const NOT_UPLOADED: &str = ".terraform";

/// The stored files of one state. Each is named by the serial that its apply began from.
#[derive(Clone, Default)]
pub struct Backups {
    root: PathBuf,
    /// The state's subfolder, which is `LINEAGE/NAME`.
    subfolder: PathBuf,
}

/// The files of one apply: the state from before it, and its undo record.
pub struct SavedApply {
    backups: Backups,
    serial: u64,
    /// The record of an earlier attempt from the same serial. Its write may still reach the backend, so it must be
    /// kept.
    earlier: Option<Vec<u8>>,
}

impl Backups {
    /// `name` tells apart the workspaces or files that share a lineage.
    pub fn new(beside: &Path, lineage: &str, name: &str) -> Self {
        let root = beside.strip_prefix(".").unwrap_or(beside).join(".tfrekey");
        Self { root, subfolder: Path::new(&file_name(lineage)).join(file_name(name)) }
    }

    /// The `.tfrekey` folder, which other states may share.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where new files go.
    pub fn folder(&self) -> PathBuf {
        self.root.join(NOT_UPLOADED).join(&self.subfolder)
    }

    /// That folder, and the one of the older layout, which lacks the `.terraform` level.
    fn folders(&self) -> [PathBuf; 2] {
        [self.folder(), self.root.join(&self.subfolder)]
    }

    pub fn exists(&self) -> bool {
        self.folders().iter().any(|folder| folder.exists())
    }

    /// Where the file of this name is now. The next write may move it.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        let [new, old] = self.folders().map(|folder| folder.join(name));
        if old.exists() { old } else { new }
    }

    fn saved_apply(&self, serial: u64) -> SavedApply {
        SavedApply { backups: self.clone(), serial, earlier: None }
    }

    /// Saves the backup and the undo record of an apply. Both are on disk when this returns.
    pub fn save(&self, backup: &[u8], record: &UndoRecord) -> Result<SavedApply> {
        let serial = record.state.serial;
        let mut apply = self.saved_apply(serial);
        apply.earlier = fs::read(apply.record()).ok();
        let json = serde_json::to_vec_pretty(record)?;
        let saved = self.write(&[(&format!("{serial}.tfstate"), backup), (&format!("{serial}.undo.json"), &json)]);
        saved.inspect_err(|_| apply.discard()).map(|()| apply)
    }

    /// Keeps the state that an undo or a transfer is about to replace.
    pub fn save_before(&self, what: &str, serial: u64, backup: &[u8]) -> Result<PathBuf> {
        let name = format!("{serial}.before-{what}.tfstate");
        self.write(&[(&name, backup)]).map(|()| self.path(&name))
    }

    /// Writes each file under its name, and syncs the folders that may be new.
    pub(super) fn write(&self, files: &[(&str, &[u8])]) -> Result<()> {
        let write = || -> io::Result<()> {
            create_private_root(&self.folder())?;
            replace(&self.root.join(".gitignore"), b"*\n", |_| Ok(()))?;
            self.move_old_files();
            files.iter().try_for_each(|(name, bytes)| replace(&self.path(name), bytes, |_| Ok(())).map(drop))?;
            self.folder().ancestors().take(5).try_for_each(|folder| sync_folder(&Path::new(".").join(folder)))
        };
        Ok(write().map_err(|error| {
            Error::new(
                format!("cannot save a backup in {}: {error}", self.root.display()),
                "Nothing was changed. The folder must be writable, and have room.",
            )
        })?)
    }

    /// Moves the files of the older layout to where they are not uploaded. A file that cannot be moved is still found.
    fn move_old_files(&self) {
        let is_old = |path: &PathBuf| !path.ends_with(NOT_UPLOADED) && !path.ends_with(".gitignore");
        for path in entries(&self.root).filter(is_old) {
            move_into(&path, &self.root.join(NOT_UPLOADED));
        }
    }

    /// The serials in the names of the files with this ending.
    pub(super) fn serials(&self, ending: &str) -> impl Iterator<Item = u64> {
        let paths = self.folders().into_iter().flat_map(|folder| entries(&folder));
        paths.filter_map(move |path| path.file_name()?.to_str()?.strip_suffix(ending)?.parse().ok())
    }

    /// The last apply that is not undone. `serial` is the state's, so an apply that began there or later never took
    /// effect.
    pub fn last_before(&self, serial: u64) -> Result<Option<(SavedApply, UndoRecord)>> {
        let Some(begun) = self.serials(".undo.json").filter(|&begun| begun < serial).max() else { return Ok(None) };
        let apply = self.saved_apply(begun);
        let path = apply.record();
        let record = UndoRecord::from_json(&read_file(&path)?).with_context(|| path.display().to_string())?;
        Ok(Some((apply, record)))
    }

    /// Whether an apply that began at this serial is still to be undone.
    pub fn has(&self, serial: u64) -> bool {
        self.saved_apply(serial).record().exists()
    }

    /// The folders in which this lineage has records under another name, such as the old name of a renamed state file.
    pub fn other_folders(&self) -> Vec<PathBuf> {
        let folders = self.folders();
        let beside = folders.iter().filter_map(|folder| folder.parent()).flat_map(entries);
        beside.filter(|folder| !folders.contains(folder)).collect()
    }

    pub fn is_undone(&self, serial: u64) -> bool {
        self.path(&format!("{serial}.undo.done")).exists() && !self.has(serial)
    }
}

impl SavedApply {
    pub fn backup(&self) -> PathBuf {
        self.backups.path(&format!("{}.tfstate", self.serial))
    }

    fn record(&self) -> PathBuf {
        self.backups.path(&format!("{}.undo.json", self.serial))
    }

    /// Removes the files of an apply that changed nothing. It does no harm if that fails: undo sees that nothing moved.
    pub fn discard(&self) {
        if let Some(earlier) = &self.earlier {
            let _ = replace(&self.record(), earlier, |_| Ok(()));
            return;
        }
        let _ = fs::remove_file(self.record());
        let _ = fs::remove_file(self.backup());
    }

    pub fn mark_undone(&self) -> io::Result<()> {
        fs::rename(self.record(), self.record().with_extension("done"))
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Moves a file or a folder into `folder`, as far as it can. Folders of the same name are merged.
fn move_into(path: &Path, folder: &Path) {
    let target = folder.join(path.file_name().unwrap_or_default());
    if target.is_dir() {
        entries(path).for_each(|inner| move_into(&inner, &target));
        let _ = fs::remove_dir(path);
    } else {
        let _ = fs::rename(path, target);
    }
}

/// Escapes a text so that it is one path component. Different texts give different names.
fn file_name(text: &str) -> String {
    let spell = |(at, byte): (usize, u8)| match byte {
        b'.' if at > 0 => ".".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b"-_".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    if text.is_empty() { "%".into() } else { text.bytes().enumerate().map(spell).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lineage_cannot_leave_the_folder() {
        assert_eq!(file_name("../x"), "%2E.%2Fx");
        assert_eq!(file_name("terraform.tfstate"), "terraform.tfstate");
    }
}
