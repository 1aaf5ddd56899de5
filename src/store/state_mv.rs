//! `--via state-mv`: Terraform makes the moves, one command each.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::Store;
use crate::emit::Page;
use crate::emit::shell::Shell;
use crate::interrupt::{self, Deferral};
use crate::order::Step;
use crate::read::state::State;
use crate::rekey::reverse::UndoRecord;
use crate::terraform::program::Call;
use crate::terraform::workspace::lock_timeout_option;

/// How many of the remaining commands an error lists.
const MOST_LISTED: usize = 20;

impl Store<'_> {
    /// `state_mv` begins one command for this store, from its arguments. Returns the backup.
    pub fn move_stepwise(
        &self,
        (base, record): (&State, &UndoRecord),
        steps: &[Step],
        lock_timeout: Duration,
        state_mv: impl Fn(&[&str]) -> Call,
    ) -> Result<PathBuf> {
        let _deferral = Deferral::begin();
        let bytes = self.backup_bytes(base)?;
        self.check_unchanged(base).with_context(|| self.name())?;
        let entry = self.history(base).save(&bytes, record)?;
        for (done, step) in steps.iter().enumerate() {
            let call = state_mv(&["state", "mv", &lock_timeout_option(lock_timeout)])
                .args([step.from.to_string(), step.to.to_string()]);
            let activity = format!("Moving {} of {}", done + 1, steps.len());
            if let Err(error) = interrupt::check().and_then(|()| call.uninterruptible().stdout(&activity)) {
                return Err(anyhow!("{error}\n\n{}", recovery(steps, done)));
            }
        }
        Ok(entry.backup)
    }
}

fn recovery(steps: &[Step], done: usize) -> String {
    let mut page = Page::default();
    page.line(format_args!("Stopped at step {} of {}; those before it are done.", done + 1, steps.len()));
    page.line(
        "To go back, run `tfrekey undo`. To go on, fix the cause and run `tfrekey apply` on a new plan, or these:",
    );
    page.folded(&steps[done..], MOST_LISTED, "  ", |page, step| {
        page.line(format_args!(
            "  state mv {} {}",
            Shell::Sh.quote(&step.from.to_string()),
            Shell::Sh.quote(&step.to.to_string())
        ));
    });
    page.finish()
}
