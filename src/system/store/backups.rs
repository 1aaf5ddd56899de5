//! The backups and undo records in `.tfrekey/`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::Error;
use crate::rewrite::state::reverse::UndoRecord;
use crate::system::files::{read_file, replace};
use crate::system::platform::{create_private_root, sync_folder};

/// A remote run is sent the whole directory, or one above it, but never what is in a folder of this name.
const NOT_UPLOADED: &str = ".terraform";

/// The applies to one state, named by the serial that each began from.
#[derive(Clone, Default)]
pub struct Backups {
    root: PathBuf,
    /// `LINEAGE/NAME`
    place: PathBuf,
}

/// The files of one apply: the state from before it, and its undo record.
pub struct SavedApply {
    backups: Backups,
    serial: u64,
    /// The record of an earlier try from the same serial, whose write may still land.
    earlier: Option<Vec<u8>>,
}

impl Backups {
    /// `name` tells apart the workspaces or files that share a lineage.
    pub fn new(beside: &Path, lineage: &str, name: &str) -> Self {
        let root = beside.strip_prefix(".").unwrap_or(beside).join(".tfrekey");
        Self { root, place: Path::new(&file_name(lineage)).join(file_name(name)) }
    }

    /// Where new files go.
    pub fn folder(&self) -> PathBuf {
        self.root.join(NOT_UPLOADED).join(&self.place)
    }

    /// That folder, and the one that tfrekey 0.1 used.
    fn folders(&self) -> [PathBuf; 2] {
        [self.folder(), self.root.join(&self.place)]
    }

    pub fn exists(&self) -> bool {
        self.folders().iter().any(|folder| folder.exists())
    }

    /// Where the file of this name is now. The next write may move it.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        let [new, old] = self.folders().map(|folder| folder.join(name));
        if old.exists() { old } else { new }
    }

    fn entry(&self, serial: u64) -> SavedApply {
        SavedApply { backups: self.clone(), serial, earlier: None }
    }

    /// Both files are on disk when this returns.
    pub fn save(&self, backup: &[u8], record: &UndoRecord) -> Result<SavedApply> {
        let serial = record.state.serial;
        let mut entry = self.entry(serial);
        entry.earlier = fs::read(entry.record()).ok();
        let json = serde_json::to_vec_pretty(record)?;
        let saved = self.write(&[(&format!("{serial}.tfstate"), backup), (&format!("{serial}.undo.json"), &json)]);
        saved.inspect_err(|_| entry.discard()).map(|()| entry)
    }

    /// Keeps the state that an undo or a transfer is about to replace.
    pub fn save_before(&self, what: &str, serial: u64, backup: &[u8]) -> Result<PathBuf> {
        let name = format!("{serial}.before-{what}.tfstate");
        self.write(&[(&name, backup)]).map(|()| self.path(&name))
    }

    /// Each file is given by its name.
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

    /// Takes all that tfrekey 0.1 left here out of the uploads. What cannot be moved is still found where it is.
    fn move_old_files(&self) {
        let is_old = |path: &PathBuf| !path.ends_with(NOT_UPLOADED) && !path.ends_with(".gitignore");
        for path in entries(&self.root).filter(is_old) {
            move_into(&path, &self.root.join(NOT_UPLOADED));
        }
    }

    /// Those of the files with this ending.
    pub(super) fn serials(&self, ending: &str) -> impl Iterator<Item = u64> {
        let paths = self.folders().into_iter().flat_map(|folder| entries(&folder));
        paths.filter_map(move |path| path.file_name()?.to_str()?.strip_suffix(ending)?.parse().ok())
    }

    /// The last apply that is not undone. One from `serial` or later never took effect.
    pub fn last_before(&self, serial: u64) -> Result<Option<(SavedApply, UndoRecord)>> {
        let Some(entry) =
            self.serials(".undo.json").filter(|&begun| begun < serial).max().map(|begun| self.entry(begun))
        else {
            return Ok(None);
        };
        let path = entry.record();
        let record = UndoRecord::from_json(&read_file(&path)?).with_context(|| path.display().to_string())?;
        Ok(Some((entry, record)))
    }

    /// Whether an apply that began at this serial is still to be undone.
    pub fn has(&self, serial: u64) -> bool {
        self.entry(serial).record().exists()
    }

    /// Where this lineage has records under another name: a renamed file's, or a workspace that tfrekey 0.1 mistook.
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

    /// For an apply that changed nothing. Files that stay are harmless: undo sees that no object has moved.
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

/// One path component for any text, and a different one for each.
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
