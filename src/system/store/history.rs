//! The backups and undo records in `.tfrekey/`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::Error;
use crate::rewrite::state::reverse::UndoRecord;
use crate::system::files::{read_file, replace};
use crate::system::platform::{create_private_root, sync_folder};

/// The applies to one state, named by the serial that each began from.
pub struct History {
    root: PathBuf,
    folder: PathBuf,
}

/// The files of one apply: the state from before it, and its undo record.
pub struct HistoryEntry {
    pub backup: PathBuf,
    record: PathBuf,
    /// The record of an earlier try from the same serial, whose write may still land.
    earlier: Option<Vec<u8>>,
}

impl History {
    /// `name` tells apart the workspaces or files that share a lineage.
    pub fn new(beside: &Path, lineage: &str, name: &str) -> Self {
        let root = beside.strip_prefix(".").unwrap_or(beside).join(".tfrekey");
        Self { folder: root.join(file_name(lineage)).join(file_name(name)), root }
    }

    fn entry(&self, serial: u64) -> HistoryEntry {
        HistoryEntry {
            backup: self.folder.join(format!("{serial}.tfstate")),
            record: self.folder.join(format!("{serial}.undo.json")),
            earlier: None,
        }
    }

    /// Both files are on disk when this returns.
    pub fn save(&self, backup: &[u8], record: &UndoRecord) -> Result<HistoryEntry> {
        let mut entry = self.entry(record.state.serial);
        entry.earlier = fs::read(&entry.record).ok();
        let json = serde_json::to_vec_pretty(record)?;
        let saved = self.write(&[(&entry.backup, backup), (&entry.record, &json)]);
        saved.inspect_err(|_| entry.discard()).map(|()| entry)
    }

    /// Keeps the state that an undo or a transfer is about to replace.
    pub fn save_before(&self, what: &str, serial: u64, backup: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(format!("{serial}.before-{what}.tfstate"));
        self.write(&[(&path, backup)]).map(|()| path)
    }

    pub(super) fn write(&self, files: &[(&Path, &[u8])]) -> Result<()> {
        let write = || -> io::Result<()> {
            create_private_root(&self.folder)?;
            replace(&self.root.join(".gitignore"), b"*\n", |_| Ok(()))?;
            files.iter().try_for_each(|(path, bytes)| replace(path, bytes, |_| Ok(())).map(drop))?;
            self.folder.ancestors().take(4).try_for_each(|folder| sync_folder(&Path::new(".").join(folder)))
        };
        Ok(write().map_err(|error| {
            Error::new(
                format!("cannot save a backup in {}: {error}", self.root.display()),
                "Nothing was changed. The folder must be writable, and have room.",
            )
        })?)
    }

    /// Those of the files with this ending.
    pub(super) fn serials(&self, ending: &str) -> impl Iterator<Item = u64> {
        let names = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.filter_map(move |name| name.to_str()?.strip_suffix(ending)?.parse().ok())
    }

    /// The last apply that is not undone. One from `serial` or later never took effect.
    pub fn last_before(&self, serial: u64) -> Result<Option<(HistoryEntry, UndoRecord)>> {
        let Some(entry) =
            self.serials(".undo.json").filter(|&begun| begun < serial).max().map(|begun| self.entry(begun))
        else {
            return Ok(None);
        };
        let record =
            UndoRecord::from_json(&read_file(&entry.record)?).with_context(|| entry.record.display().to_string())?;
        Ok(Some((entry, record)))
    }

    /// Whether an apply that began at this serial is still to be undone.
    pub fn has(&self, serial: u64) -> bool {
        self.entry(serial).record.exists()
    }

    /// Where this lineage has records under another name: a renamed file's, or a workspace that tfrekey 0.1 mistook.
    pub fn other_folders(&self) -> Vec<PathBuf> {
        let folders =
            self.folder.parent().and_then(|lineage| fs::read_dir(lineage).ok()).into_iter().flatten().flatten();
        folders.map(|entry| entry.path()).filter(|folder| *folder != self.folder).collect()
    }

    pub fn is_undone(&self, serial: u64) -> bool {
        let record = self.entry(serial).record;
        record.with_extension("done").exists() && !record.exists()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl HistoryEntry {
    /// For an apply that changed nothing. Files that stay are harmless: undo sees that no object has moved.
    pub fn discard(&self) {
        if let Some(earlier) = &self.earlier {
            let _ = replace(&self.record, earlier, |_| Ok(()));
            return;
        }
        let _ = fs::remove_file(&self.record);
        let _ = fs::remove_file(&self.backup);
    }

    pub fn mark_undone(&self) -> io::Result<()> {
        fs::rename(&self.record, self.record.with_extension("done"))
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
