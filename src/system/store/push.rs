//! Writes a state through its backend, and works out what became of the write.

use anyhow::{Result, bail};

use super::{SavedApply, Store, Write, Written};
use crate::base::error::{Error, ErrorKind, NextCommand};
use crate::model::state::State;
use crate::system::terraform::options::check_environment;
use crate::system::terraform::program::Finished;
use crate::system::terraform::workspace::Workspace;

/// Terraform prints one of these when it stops before it has sent anything.
const REFUSALS: [&str; 5] = [
    "cannot import state with",
    "cannot overwrite existing state with",
    "Error acquiring the state lock",
    "Error locking state",
    OTHER_RELEASE,
];
/// Terraform names this flag when a workspace with remote execution refuses a state from a different release.
const OTHER_RELEASE: &str = "-ignore-remote-version";

impl Store {
    pub(super) fn push(&self, workspace: &Workspace, write: &Write<'_>, text: &str) -> Result<Written> {
        check_environment("state push")?;
        let expected = State::from_json(text)?;
        let (backup, saved) = self.back_up(write, &self.backup_bytes(write.base)?)?;
        // No lock is held from the pull to the push, so the state is checked once more, as late as possible.
        self.check_unchanged(write.base).inspect_err(|_| saved.iter().for_each(SavedApply::discard))?;
        let finished = workspace.push(text, write.lock_timeout);
        let is_refused = finished.as_ref().is_ok_and(was_refused);
        let is_other_release = finished.as_ref().is_ok_and(|finished| finished.says(OTHER_RELEASE));
        let warning = finished.as_ref().ok().and_then(|finished| self.left_locked(finished));
        let locked = also(warning.as_deref());
        let is_stored = workspace.pull().map(|stored| stored.is_some_and(|stored| stored.has_objects_of(&expected)));
        let failed = |error: anyhow::Error| Error::of_kind(ErrorKind::CommandFailed, error);
        let error = match (finished.and_then(Finished::succeeded), is_stored) {
            (Ok(_), Ok(true)) => return Ok(Written { backup, warning }),
            (Err(error), Ok(true)) => {
                let warning = format!("the new state is stored, although {error}\n{locked}");
                return Ok(Written { backup, warning: Some(warning.trim_end().to_owned()) });
            }
            (Err(error), _) if is_refused => {
                saved.iter().for_each(SavedApply::discard);
                let advice = if is_other_release {
                    "The state was not changed by this run. Name the workspace's release with --terraform, or set TF_CLI_ARGS_state_push=-ignore-remote-version."
                } else {
                    "The state was not changed by this run. If someone else wrote it meanwhile, their write is kept: run tfrekey again."
                };
                bail!(failed(error).advise(advice).advise(locked))
            }
            (Err(error), Ok(false)) => {
                failed(error).advise("The new state is not stored now, but a write that failed may still arrive later.")
            }
            (Ok(_), Ok(false)) => Error::of_kind(
                ErrorKind::Other,
                "the push succeeded, but the state now has other objects: someone else may have written it too",
            ),
            (Err(error), Err(_)) | (Ok(_), Err(error)) => {
                failed(error).advise("It is not known whether the new state is stored.")
            }
        };
        let look = format!("The state from before is in {}. See where things stand:", backup.display());
        bail!(error.advise(locked).advise(look).suggest(NextCommand::Plan).advise(write.undo_advice))
    }

    /// A warning, if a command that writes has not released its lock.
    pub(super) fn left_locked(&self, finished: &Finished) -> Option<String> {
        let hosted = match self {
            Self::Backend(workspace) => workspace.hosted_name().map(|name| (workspace.pasted(&["force-unlock"]), name)),
            _ => None,
        };
        // Terraform still exits 0 after this.
        let failed_to_unlock = finished.says("Error releasing the state lock");
        match hosted {
            // After a failed upload, Terraform keeps the lock on purpose, and does not say so.
            Some((unlock, name)) if failed_to_unlock || finished.says("error uploading state") => Some(format!(
                "the workspace is left locked. Unlock it on its page, or with:\n  {unlock} {name}"
            )),
            _ => failed_to_unlock.then(|| {
                "the state's lock could not be released, so it may still be locked. If so, the next plan names the lock's ID, which `force-unlock` takes."
                    .into()
            }),
        }
    }
}

/// Turns a warning into a line of advice. Without a warning, the line is empty.
pub(super) fn also(warning: Option<&str>) -> String {
    warning.map(|warning| format!("Also, {warning}")).unwrap_or_default()
}

/// Whether a failed command is known to have written nothing. Terragrunt retries a command, so a refusal may have
/// followed an attempt that did write.
pub(super) fn was_refused(finished: &Finished) -> bool {
    REFUSALS.iter().any(|refusal| finished.says(refusal))
        && !finished.says("Retrying")
        && !finished.says("Failed to persist")
}
