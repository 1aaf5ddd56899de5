//! Changes several files of code, all or none.
//!
//! Each file is replaced by one rename, so a kill between two renames leaves the change half made. A journal lets the
//! next run take it back.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::files::{Change, hidden_beside};
use super::interrupt::{self, Deferral};
use super::platform;
use crate::base::error::Error;

const JOURNAL: &str = ".tfrekey-unfinished.json";
const FORMAT_VERSION: u64 = 1;

/// On disk, its paths are relative to its directory, so that a copy of the project never changes the original.
#[derive(Serialize, Deserialize)]
struct Journal {
    format_version: u64,
    /// The directories that have a copy of this journal.
    directories: Vec<PathBuf>,
    changes: Vec<Change>,
}

/// Makes all the changes or none. Whatever needs room on the disk, even for going back, is written before any file is
/// replaced. The last change is made first. If this is killed, [`recover`] works in any of `directories`.
pub fn replace_all(changes: &[Change], directories: &[&Path]) -> Result<()> {
    let _deferral = Deferral::begin();
    let mut directories =
        directories.iter().map(|directory| directory.canonicalize()).collect::<io::Result<Vec<_>>>()?;
    directories.sort();
    directories.dedup();
    if let Some(other) = directories.iter().map(|directory| directory.join(JOURNAL)).find(|path| path.exists()) {
        let problem =
            format!("{} shows that another run is changing the code, so no file was changed", other.display());
        bail!(Error::new(problem, "Run the command again."));
    }
    let journal = Journal { format_version: FORMAT_VERSION, directories, changes: changes.to_vec() };
    let result = journal.save().and_then(|()| stage_and_rename(changes));
    if result.is_ok() || !journal.is_half_made() {
        journal.remove();
    }
    result
}

fn stage_and_rename(changes: &[Change]) -> Result<()> {
    let unchanged = |change: &Change| format!("cannot write {}, so no file was changed", change.path.display());
    let mut staged = Vec::new();
    for change in changes.iter().rev() {
        let both = || {
            let old = change.old.as_ref().map(|old| stage(&change.path, "old", old));
            let new = (!change.is_removal).then(|| stage(&change.path, "new", &change.new));
            anyhow::Ok((change, new.transpose()?, old.transpose()?))
        };
        staged.push(both().with_context(|| unchanged(change))?);
    }
    for change in changes {
        let problem = format!("{} has changed since it was read, so no file was changed", change.path.display());
        ensure!(change.has_old_text(), Error::new(problem, "Run the command again."));
    }
    interrupt::check().context("no file was changed")?;
    let mut made: Vec<(&Change, Option<TempPath>)> = Vec::new();
    for (change, new, old) in staged {
        if let Err(failure) = put(change, new) {
            let stuck = made.into_iter().rev().filter_map(|(change, old)| put(change, old).err().map(|_| change));
            return Err(anyhow!(failure).context(match names(stuck) {
                stuck if stuck.is_empty() => unchanged(change),
                stuck => format!(
                    "cannot write {}, nor restore {stuck}: run the command again before any apply",
                    change.path.display()
                ),
            }));
        }
        made.push((change, old));
    }
    Ok(())
}

/// Puts a staged file in the place of the change's file. Without one, that file is removed.
fn put(change: &Change, staged: Option<TempPath>) -> io::Result<()> {
    staged.map_or_else(|| fs::remove_file(&change.path), |staged| Ok(staged.persist(&change.path)?))
}

/// A hidden file beside the one at `path`, with that one's owner and permissions.
fn stage(path: &Path, purpose: &str, text: &str) -> Result<TempPath> {
    let hidden = hidden_beside(path, purpose);
    let _ = fs::remove_file(&hidden);
    let mut file = File::create_new(&hidden)?;
    let staged = TempPath::try_from_path(hidden)?;
    if let Ok(old) = path.metadata() {
        ensure!(
            !old.permissions().readonly(),
            Error::new("it is read-only", "Make it writable, and run the command again.")
        );
        platform::copy_owner(&old, &file)?;
        file.set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    Ok(staged)
}

/// Goes back from a run that was killed in `directory`, unless that had written every file. Returns what to tell the
/// user, or `None` if there was no such run.
pub fn recover(directory: &Path) -> Result<Option<String>> {
    let _deferral = Deferral::begin();
    let Some(journal) = Journal::read(directory)? else { return Ok(None) };
    let edited = names(journal.changes.iter().filter(|change| !change.has_old_text() && !change.has_new_text()));
    if !edited.is_empty() {
        journal.remove_staged();
        let (all, path) = (names(&journal.changes), directory.join(JOURNAL));
        bail!(Error::new(
            format!("an earlier `tfrekey convert` was cut short, and {edited} has been edited since"),
            format!(
                "Make sure that all or none of these are converted: {all}.\nThen delete {}, which has their old and new text.",
                path.display()
            )
        ));
    }
    let made: Vec<&Change> = journal.changes.iter().filter(|change| !change.has_old_text()).collect();
    let outcome = if made.is_empty() {
        "before it had changed any file".into()
    } else if journal.is_half_made() {
        for change in &made {
            let old = change.old.as_ref().map(|old| stage(&change.path, "old", old)).transpose();
            old.and_then(|old| Ok(put(change, old)?)).with_context(|| {
                format!("cannot restore {} after a conversion that was cut short", change.path.display())
            })?;
        }
        format!("half way, so its changes to {} have been taken back", names(made))
    } else {
        "after it had written every file, so that conversion is complete".into()
    };
    journal.remove();
    Ok(Some(format!("an earlier `tfrekey convert` was cut short {outcome}")))
}

/// Fails if a conversion is half made. Commands that change no code call this in place of [`recover`].
pub fn check_whole(directory: &Path) -> Result<()> {
    let Some(journal) = Journal::read(directory)?.filter(Journal::is_half_made) else { return Ok(()) };
    let made = names(journal.changes.iter().filter(|change| !change.has_old_text()));
    bail!(Error::new(
        format!("an earlier `tfrekey convert` was cut short, and has changed only {made}"),
        "Run that command again before any apply. It first puts the old code back."
    ))
}

impl Journal {
    fn save(&self) -> Result<()> {
        for directory in &self.directories {
            let path = directory.join(JOURNAL);
            let save = || {
                let json = serde_json::to_vec(&self.with_paths(|path| relative(path, directory)))?;
                let mut file = platform::create_private(&path)?;
                file.write_all(&json)?;
                file.sync_all().and_then(|()| platform::sync_folder(directory))
            };
            save().with_context(|| format!("cannot write {}, so no file was changed", path.display()))?;
        }
        Ok(())
    }

    fn read(directory: &Path) -> Result<Option<Self>> {
        let Ok(bytes) = fs::read(directory.join(JOURNAL)) else { return Ok(None) };
        // No file is changed until the journal is whole.
        let cut_short = || Self { format_version: FORMAT_VERSION, directories: vec![".".into()], changes: Vec::new() };
        let journal = serde_json::from_slice(&bytes).unwrap_or_else(|_| cut_short());
        ensure!(
            journal.format_version == FORMAT_VERSION,
            Error::new(format!("{} has a newer format", directory.join(JOURNAL).display()), "Upgrade tfrekey.")
        );
        Ok(Some(journal.with_paths(|path| directory.strip_prefix(".").unwrap_or(directory).join(path))))
    }

    fn with_paths(&self, convert: impl Fn(&Path) -> PathBuf) -> Self {
        Self {
            format_version: self.format_version,
            directories: self.directories.iter().map(|directory| convert(directory)).collect(),
            changes: self
                .changes
                .iter()
                .map(|change| Change { path: convert(&change.path), ..change.clone() })
                .collect(),
        }
    }

    fn is_half_made(&self) -> bool {
        let is_made = |change: &Change| change.has_new_text() && !change.has_old_text();
        self.changes.iter().any(is_made) && !self.changes.iter().all(Change::has_new_text)
    }

    fn remove_staged(&self) {
        let staged =
            self.changes.iter().flat_map(|change| ["new", "old"].map(|text| hidden_beside(&change.path, text)));
        staged.for_each(|path| drop(fs::remove_file(path)));
    }

    /// Removes the staged files, and then the journal.
    fn remove(&self) {
        self.remove_staged();
        self.directories.iter().for_each(|directory| drop(fs::remove_file(directory.join(JOURNAL))));
    }
}

impl Change {
    fn has_old_text(&self) -> bool {
        fs::read(&self.path).ok().as_deref() == self.old.as_deref().map(str::as_bytes)
    }

    fn has_new_text(&self) -> bool {
        fs::read(&self.path).ok().as_deref() == (!self.is_removal).then_some(self.new.as_bytes())
    }
}

fn names<'c>(changes: impl IntoIterator<Item = &'c Change>) -> String {
    changes.into_iter().map(|change| change.path.display().to_string()).collect::<Vec<_>>().join(", ")
}

/// The way from `directory` to `path`, neither of which has a link in it. It is absolute if they are on two drives.
fn relative(path: &Path, directory: &Path) -> PathBuf {
    let way = |(steps_up, ancestor)| {
        Some(std::iter::repeat_n("..", steps_up).collect::<PathBuf>().join(path.strip_prefix(ancestor).ok()?))
    };
    directory.ancestors().enumerate().find_map(way).unwrap_or_else(|| path.to_owned())
}
