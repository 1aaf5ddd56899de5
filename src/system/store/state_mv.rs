//! `--via state-mv`: Terraform makes the moves, one command each.

use anyhow::{Context, Result, bail};

use super::push::{also, was_refused};
use super::{Store, Write, Written};
use crate::address::Step;
use crate::base::error::{Error, ErrorKind};
use crate::base::page::Page;
use crate::base::shell::Shell;
use crate::system::interrupt::{self, Deferral};
use crate::system::terraform::options::check_environment;
use crate::system::terraform::program::{Finished, Invocation};
use crate::system::terraform::workspace::lock_timeout_option;

/// How many of the remaining commands an error lists.
const MAX_LISTED: usize = 20;

impl Store {
    /// Runs one `state mv` for each step. `state_mv` prepares a command for this store from its arguments. `pasted` is
    /// the same command as a user would type it, for the advice after a failure.
    pub fn move_stepwise(
        &self,
        write: &Write<'_>,
        steps: &[Step],
        pasted: &str,
        state_mv: impl Fn(&[&str]) -> Invocation,
    ) -> Result<Written> {
        let _deferral = Deferral::begin();
        check_environment("state mv")?;
        let bytes = self.backup_bytes(write.base)?;
        self.check_unchanged(write.base).with_context(|| self.name())?;
        let (backup, _) = self.back_up(write, &bytes)?;
        let mut warning = None;
        for (done, step) in steps.iter().enumerate() {
            let call = state_mv(&["state", "mv", &lock_timeout_option(write.lock_timeout)])
                .args([step.from.to_string(), step.to.to_string()]);
            let activity = format!("Moving {} of {}", done + 1, steps.len());
            let finished = interrupt::check().and_then(|()| call.uninterruptible().run(&activity));
            let may_be_written = finished.as_ref().is_ok_and(|finished| !was_refused(finished));
            // A step that could not unlock makes the next one fail, so its warning is kept.
            warning = finished.as_ref().ok().and_then(|finished| self.left_locked(finished)).or(warning);
            if let Err(error) = finished.and_then(Finished::succeeded) {
                let error = Error::of_kind(ErrorKind::CommandFailed, error).advise(also(warning.as_deref()));
                bail!(error.advise(recovery(pasted, steps, done, may_be_written).trim_end()).advise(write.undo_advice));
            }
        }
        Ok(Written { backup, warning })
    }
}

fn recovery(state_mv: &str, steps: &[Step], done: usize, may_be_written: bool) -> String {
    let mut page = Page::default();
    page.line(format_args!("Stopped at step {} of {}; those before it are done.", done + 1, steps.len()));
    if may_be_written {
        page.line("A write that failed may still arrive later, so check with `state list` whether this step was made.");
    }
    page.line("To continue, fix the cause. Then apply again with a new plan, or run these:");
    page.folded(&steps[done..], MAX_LISTED, "  ", |page, step| {
        page.line(format_args!(
            "  {state_mv} {} {}",
            Shell::default().quote(&step.from.to_string()),
            Shell::default().quote(&step.to.to_string())
        ));
    });
    page.finish()
}
