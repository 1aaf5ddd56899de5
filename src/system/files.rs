//! Reads input files within limits, and writes files whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempPath;

use super::interrupt::{self, Deferral};
use super::platform;
use crate::base::error::Error;

/// The largest input that is read.
const LARGEST: u64 = 4 << 30;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// How messages name an input.
pub fn input_name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        if is_stdin(path) {
            return read_all(io::stdin().lock(), 0);
        }
        ensure!(!path.is_dir(), Error::new("it is a directory", "Name a file in it."));
        let file = File::open(path)
            .map_err(|error| Error::new(error.to_string(), "Check the path, and that you may read the file."))?;
        read_all(&file, file.metadata()?.len())
    };
    read().with_context(|| input_name(path))
}

pub fn read_all(mut reader: impl Read, expected: u64) -> Result<Vec<u8>> {
    const SAMPLE: u64 = 4096;
    let too_large = || {
        Error::new(
            format!("it is larger than {} GiB, the most that tfrekey reads", LARGEST >> 30),
            "Check that it is the right file.",
        )
    };
    let no_memory = || Error::new("it does not fit into memory", "tfrekey needs about twice the size of its input.");
    ensure!(expected <= LARGEST, too_large());
    let mut bytes = Vec::new();
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::OutOfMemory => anyhow!(no_memory()),
        _ if platform::is_locked(&error) => {
            anyhow!(Error::new("another program, such as Terraform, has locked it", "Wait for that to finish."))
        }
        _ => error.into(),
    };
    reader.by_ref().take(SAMPLE).read_to_end(&mut bytes).map_err(failed)?;
    // A device or a sparse file would otherwise be read up to the limit.
    ensure!(
        bytes.len() < 4 || bytes.iter().any(|&byte| byte != 0),
        Error::new("it holds only zero bytes", "Check that it is the right file.")
    );
    bytes.try_reserve_exact(usize::try_from(expected).map_err(|_| too_large())?).map_err(|_| no_memory())?;
    reader.take(LARGEST + 1 - SAMPLE).read_to_end(&mut bytes).map_err(failed)?;
    ensure!(bytes.len() as u64 <= LARGEST, too_large());
    Ok(bytes)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a private file beside `path`, lets `prepare` finish it, syncs it, and renames it into place.
///
/// The temporary name is fixed, so that a killed run's leftover is replaced by the next run instead of piling up.
pub fn replace(path: &Path, bytes: &[u8], prepare: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
    let temporary =
        path.with_file_name(format!(".{}.tfrekey-new", path.file_name().unwrap_or_default().to_string_lossy()));
    let _ = fs::remove_file(&temporary);
    let write = || {
        let mut file = platform::create_private(&temporary)?;
        file.write_all(bytes)?;
        prepare(&file)?;
        file.sync_all()?;
        fs::rename(&temporary, path)?;
        Ok(file)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// New text for a file, whose path has no link in it.
#[derive(Clone)]
pub struct Change {
    pub path: PathBuf,
    /// `None` for a new file.
    pub old: Option<String>,
    pub new: String,
}

/// Makes all the changes or none. Whatever needs room on the disk, even for going back, is written before any file is
/// replaced. The last change is made first.
pub fn replace_all(changes: &[Change]) -> Result<()> {
    let _deferral = Deferral::begin();
    let unchanged = |change: &Change| format!("cannot write {}, so no file was changed", change.path.display());
    let mut staged = Vec::new();
    for change in changes.iter().rev() {
        let both = || {
            anyhow::Ok((
                change,
                stage(change, &change.new)?,
                change.old.as_ref().map(|old| stage(change, old)).transpose()?,
            ))
        };
        staged.push(both().with_context(|| unchanged(change))?);
    }
    for change in changes {
        let is_as_read = fs::read(&change.path).ok() == change.old.clone().map(String::into_bytes);
        let problem = format!("{} has changed since it was read, so no file was changed", change.path.display());
        ensure!(is_as_read, Error::new(problem, "Run the command again."));
    }
    interrupt::check().context("no file was changed")?;
    let mut made: Vec<(&Change, Option<TempPath>)> = Vec::new();
    for (change, new, old) in staged {
        if let Err(failure) = new.persist(&change.path) {
            let stuck = made.into_iter().filter_map(|(change, old)| {
                let restored = old.map_or_else(|| fs::remove_file(&change.path), |old| Ok(old.persist(&change.path)?));
                restored.is_err().then(|| change.path.display().to_string())
            });
            return Err(anyhow!(failure.error).context(match stuck.collect::<Vec<_>>().join(", ") {
                stuck if stuck.is_empty() => unchanged(change),
                stuck => {
                    format!("cannot write {}, nor restore {stuck}: do that before any apply", change.path.display())
                }
            }));
        }
        made.push((change, old));
    }
    Ok(())
}

/// A hidden file beside the one that it is for, with that one's owner and permissions.
fn stage(change: &Change, text: &str) -> Result<TempPath> {
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let mut file = tempfile::Builder::new().prefix(".tfrekey-").make_in(folder_of(&change.path), create)?;
    if let Ok(old) = change.path.metadata() {
        ensure!(
            !old.permissions().readonly(),
            Error::new("it is read-only", "Make it writable, and run the command again.")
        );
        platform::copy_owner(&old, file.as_file())?;
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}
