//! Writes a local state file while it holds the same lock as Terraform. Nothing else in tfrekey writes such a file.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::system::files::{folder_of, read_all, replace};
use crate::system::interrupt::{self, Deferral};
use crate::system::platform;

/// This is written over a state file that has been replaced, for a Terraform that still has it open. It must not be
/// JSON, and not empty: an empty file would mean "no state", and everything would be created again.
const SUPERSEDED: &str = "tfrekey replaced this state while you waited for its lock. Run the command again.\n";

pub struct LockedState {
    file: File,
    /// The path with links resolved, so that replacing the file does not replace a link to it.
    real_path: PathBuf,
    info_files: Vec<PathBuf>,
    /// The state's new file, which stays locked until the lock-info file is gone.
    successor: Option<File>,
    _deferral: Deferral,
}

impl LockedState {
    pub fn acquire(path: &Path, timeout: Duration) -> Result<Self> {
        let deferral = Deferral::begin();
        let started = Instant::now();
        let unwritable = |error| {
            Error::new(format!("cannot open it for writing: {error}"), "Nothing was changed. Check its permissions.")
        };
        let real_path = path.canonicalize().map_err(unwritable)?;
        let file = loop {
            let file = OpenOptions::new().read(true).write(true).open(&real_path).map_err(unwritable)?;
            // Whoever held the lock may have put a new file in this one's place.
            if platform::try_lock(&file).context("cannot lock it")? {
                if platform::is_at(&file, &real_path)? {
                    break file;
                }
            } else if started.elapsed() >= timeout {
                bail!(Error::new(
                    format!("it is locked by {}", holder(&[path, &real_path])),
                    "Nothing was changed. Wait for that to finish, or give --lock-timeout 60s."
                ));
            } else {
                std::thread::sleep(Duration::from_millis(50));
            }
            interrupt::check()?;
        };
        let mut locked = Self { file, real_path, info_files: Vec::new(), successor: None, _deferral: deferral };
        // Without this file, a waiting Terraform gives up at once instead of honouring its timeout.
        for info in [info_file(path), info_file(&locked.real_path)] {
            let written = fs::write(&info, lock_info(path).to_string());
            locked.info_files.push(info);
            written.map_err(|error| {
                Error::new(
                    format!("cannot write the lock's info file beside it: {error}"),
                    "Nothing was changed. The folder must be writable, and have room.",
                )
            })?;
        }
        Ok(locked)
    }

    pub fn read(&mut self) -> Result<Vec<u8>> {
        self.file.rewind()?;
        read_all(&self.file, self.file.metadata()?.len())
    }

    /// Writes the new state, and returns a warning if there is one. After a failure, [`Self::read`] tells whether the
    /// old state is intact.
    pub fn write(&mut self, text: &str) -> Result<Option<String>> {
        // A file with a second hard link cannot be marked as superseded, so it is overwritten instead of replaced.
        if platform::CAN_REPLACE_OPEN_FILES && platform::link_count(&self.file)? == 1 {
            self.replace(text)
        } else {
            self.overwrite(text).map(|()| None)
        }
    }

    /// Writes into the existing file, as Terraform does.
    fn overwrite(&mut self, text: &str) -> Result<()> {
        let (file, length) = (&mut self.file, text.len() as u64);
        // The file is first padded with spaces, which JSON allows. So a full disk shows while the old state is whole.
        let old_length = file.seek(SeekFrom::End(0))?;
        io::copy(&mut io::repeat(b' ').take(length.saturating_sub(old_length)), file)
            .inspect_err(|_| drop(file.set_len(old_length)))
            .map_err(|error| {
                Error::new(format!("cannot make room for the new state: {error}"), "Nothing was changed.")
            })?;
        file.rewind()
            .and_then(|()| file.write_all(text.as_bytes()))
            .and_then(|()| file.set_len(length))
            .and_then(|()| file.sync_all())
            .context("cannot write the new state")
    }

    /// Renames a new file into place, so that the state changes in one step.
    fn replace(&mut self, text: &str) -> Result<Option<String>> {
        let old = self.file.metadata()?;
        let prepare = |new: &File| {
            platform::try_lock(new)?;
            platform::copy_owner(&old, new)?;
            new.set_permissions(old.permissions())
        };
        let written = replace(&self.real_path, text.as_bytes(), prepare);
        self.successor = Some(written.map_err(|error| {
            Error::new(
                format!("cannot write the new state with the old one's owner and mode: {error}"),
                "Nothing was changed.",
            )
        })?);

        // The new state is in place, so what follows can only warn.
        let links = platform::link_count(&self.file).ok();
        // A Terraform that waits for the lock has the old file open. It would read it, and destroy what has moved.
        let marked = if links == Some(0) {
            self.file.rewind().and_then(|()| self.file.write_all(SUPERSEDED.as_bytes()))
        } else {
            Ok(())
        };
        Ok(marked.and(platform::sync_folder(folder_of(&self.real_path))).err().map(|error| {
            format!(
                "the new state is in place, but finishing up failed ({error}): stop any Terraform that is waiting for its lock"
            )
        }))
    }
}

impl Drop for LockedState {
    fn drop(&mut self) {
        // A stale info file blocks nothing.
        self.info_files.iter().for_each(|info| drop(fs::remove_file(info)));
    }
}

fn info_file(state: &Path) -> PathBuf {
    let name = state.file_name().unwrap_or_default().to_string_lossy();
    state.with_file_name(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name)))
}

fn lock_info(path: &Path) -> Value {
    json!({
        "ID": format!("tfrekey-{}", std::process::id()),
        "Operation": "tfrekey",
        "Info": "",
        "Who": platform::who(),
        "Version": env!("CARGO_PKG_VERSION"),
        "Created": humantime::format_rfc3339(SystemTime::now()).to_string(),
        "Path": path.to_string_lossy(),
    })
}

fn holder(paths: &[&Path]) -> String {
    let Some(info) =
        paths.iter().find_map(|path| serde_json::from_slice::<Value>(&fs::read(info_file(path)).ok()?).ok())
    else {
        return "another process".into();
    };
    let field = |name: &str| printable(info[name].as_str().unwrap_or("?")).to_string();
    format!("{} ({}, since {}, lock ID {})", field("Who"), field("Operation"), field("Created"), field("ID"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_that_is_overwritten_may_grow_or_shrink() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("terraform.tfstate");
        for new in ["{}", r#"{"serial": 2}"#, r#"{"serial": 2, "resources": []}"#] {
            fs::write(&path, r#"{"serial": 1}"#).unwrap();
            let mut waiting = File::open(&path).unwrap();
            LockedState::acquire(&path, Duration::ZERO).unwrap().overwrite(new).unwrap();
            assert_eq!(io::read_to_string(&mut waiting).unwrap(), new);
        }
    }
}
