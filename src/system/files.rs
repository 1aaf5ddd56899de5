//! Reads input files within limits, and writes files whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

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

/// Reads a whole file. The path `-` stands for standard input.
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

/// A path beside `path` that Terraform ignores, such as `.main.tf.tfrekey-new`.
pub(super) fn hidden_beside(path: &Path, purpose: &str) -> PathBuf {
    path.with_file_name(format!(".{}.tfrekey-{purpose}", path.file_name().unwrap_or_default().to_string_lossy()))
}

/// Writes a private file beside `path`, lets `prepare` finish it, syncs it, and renames it into place.
///
/// The temporary name is fixed, so that a killed run's leftover is replaced by the next run instead of piling up.
pub fn replace(path: &Path, bytes: &[u8], prepare: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
    let temporary = hidden_beside(path, "new");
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
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub path: PathBuf,
    /// `None` for a new file.
    pub old: Option<String>,
    pub new: String,
    /// Whether the file is removed. Then `new` is empty.
    #[serde(default)]
    pub is_removal: bool,
}
