//! Where states live, and the only ways in which tfrekey changes one.

mod backups;
mod converted;
pub mod journal;
mod lock;
mod push;
mod state_mv;
pub mod unfinished_run;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::files::{folder_of, input_name, read_file};
use super::interrupt::{self, Deferral};
use super::terraform::workspace::Workspace;
use crate::base::error::Error;
use crate::model::state::State;
use crate::read::identify::is_encrypted;
use crate::rewrite::state::reverse::UndoRecord;
use crate::rewrite::state::with_serial;
pub use backups::{Backups, SavedApply};
use lock::LockedState;

pub enum Store {
    /// A plain file that tfrekey locks and rewrites itself.
    File(PathBuf),
    /// Any other state, which tfrekey reaches through `state pull` and `state push`.
    Backend(Arc<Workspace>),
}

/// What every way of changing a state needs to know.
pub struct Write<'a> {
    /// The state that the change starts from, which must still be the stored one.
    pub base: &'a State,
    pub operation: Operation<'a>,
    pub lock_timeout: Duration,
    /// Says how to undo the write. It ends any error after which the state may have changed.
    pub undo_advice: &'a str,
}

#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Apply(&'a UndoRecord),
    /// Objects move to or from another state. The journal of their source records that.
    Transfer,
    Undo,
}

pub struct Written {
    pub backup: PathBuf,
    pub warning: Option<String>,
}

impl Store {
    /// The workspace's state and where it lives, or `None` if it has none.
    pub fn of(workspace: &Arc<Workspace>) -> Result<Option<(Self, State)>> {
        Ok(match workspace.plain_local_state()? {
            Some((path, state)) => Some((Self::File(path), state)),
            None => workspace.pull()?.map(|state| (Self::Backend(workspace.clone()), state)),
        })
    }

    pub fn name(&self) -> String {
        match self {
            Self::File(path) => input_name(path),
            Self::Backend(workspace) => workspace.title(),
        }
    }

    pub fn backups(&self, state: &State) -> Backups {
        let beside_file = |path: &Path| {
            Backups::new(
                folder_of(path),
                &state.version.lineage,
                &path.file_name().unwrap_or_default().to_string_lossy(),
            )
        };
        match self {
            Self::File(path) => beside_file(path),
            // A push upgrades a local 0.11 state. The undo then sees a `File`, and must find the same backups.
            Self::Backend(workspace) => workspace.local_state().map_or_else(
                || Backups::new(&workspace.folder, &state.version.lineage, &format!("workspace-{}", workspace.name)),
                |path| beside_file(&path),
            ),
        }
    }

    pub fn read_backup(&self, saved: &SavedApply, record: &UndoRecord) -> Result<State> {
        self.read_saved(&saved.backup(), record.state.serial)
    }

    fn read_saved(&self, path: &Path, serial: u64) -> Result<State> {
        let bytes = read_file(path)?;
        let state = match self {
            Self::Backend(workspace) if is_encrypted(&bytes) => {
                // The backup was encrypted by pushing it, which raised its serial.
                let decrypted = workspace.decrypt(&bytes)?;
                State::from_json(with_serial(&decrypted, serial)?)
            }
            _ => State::from_json(bytes),
        };
        state.with_context(|| path.display().to_string())
    }

    /// Backs the state up and replaces it with `text`. An error says whether the state may have changed.
    pub fn write(&self, write: &Write<'_>, text: &str) -> Result<Written> {
        let _deferral = Deferral::begin();
        match self {
            Self::File(path) => self.write_file(path, write, text),
            Self::Backend(workspace) => self.push(workspace, write, text),
        }
        .with_context(|| self.name())
    }

    fn write_file(&self, path: &Path, write: &Write<'_>, text: &str) -> Result<Written> {
        let mut locked = LockedState::acquire(path, write.lock_timeout)?;
        let bytes = locked.read()?;
        ensure!(holds(&bytes, write.base), changed_meanwhile());
        let (backup, saved) = self.back_up(write, &bytes)?;
        match interrupt::check().and_then(|()| locked.write(text)) {
            Ok(warning) => Ok(Written { backup, warning }),
            Err(error) if locked.read().is_ok_and(|now| now == bytes) => {
                saved.iter().for_each(SavedApply::discard);
                Err(error)
            }
            Err(error) => bail!(Error::new(
                format!("{error:#}"),
                format!("The file may be damaged. Copy {} over it before anything else.", backup.display())
            )),
        }
    }

    fn back_up(&self, write: &Write<'_>, bytes: &[u8]) -> Result<(PathBuf, Option<SavedApply>)> {
        let backups = self.backups(write.base);
        let save_before = |what| backups.save_before(what, write.base.version.serial, bytes).map(|path| (path, None));
        match write.operation {
            Operation::Apply(record) => backups.save(bytes, record).map(|saved| (saved.backup(), Some(saved))),
            Operation::Transfer => save_before("transfer"),
            Operation::Undo => save_before("undo"),
        }
    }

    /// The backup for a write that Terraform makes: the file as it is stored, or the state as it was pulled. The backup
    /// of an encrypted state is encrypted too.
    fn backup_bytes(&self, base: &State) -> Result<Vec<u8>> {
        match self {
            Self::File(path) => read_file(path),
            Self::Backend(workspace) if workspace.is_encrypted() => workspace.encrypt(&base.text),
            Self::Backend(_) => Ok(base.text.clone().into_bytes()),
        }
    }

    pub fn check_unchanged(&self, base: &State) -> Result<()> {
        let is_unchanged = match self {
            Self::File(path) => holds(&read_file(path)?, base),
            // Two pulls of one state may list `check_results` in different orders.
            Self::Backend(workspace) => {
                workspace.check_still_selected()?;
                let is_first = base.version.serial == 0 && base.objects.is_empty();
                workspace.pull()?.map_or(is_first, |now| now.version == base.version && now.has_objects_of(base))
            }
        };
        ensure!(is_unchanged, changed_meanwhile());
        Ok(())
    }
}

/// Whether a file's bytes are `state`, perhaps in another encoding or inside a wrapper's lines.
fn holds(bytes: &[u8], state: &State) -> bool {
    bytes == state.text.as_bytes() || State::from_json(bytes).is_ok_and(|now| now.text == state.text)
}

fn changed_meanwhile() -> Error {
    Error::new("the state has changed since it was read", "Nothing was changed by this run. Run it again.")
}
