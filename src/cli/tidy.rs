//! `tfrekey tidy`

use anyhow::Result;

use super::args::TidyArgs;
use super::typed::Typed;
use super::{Exit, edit};
use crate::render::tidy::summary;
use crate::workflow::tidy::{Request, prove};

pub fn run(args: &TidyArgs, typed: &Typed) -> Result<Exit> {
    let request = Request { removes_backups: args.backups, seeks_other_environments: !args.edit.no_other_environments };
    edit::run(&args.edit, typed, |environments| {
        let (proved, found) = prove(environments, &request)?;
        let next = if proved.changes.is_empty() { "" } else { "\nNext, commit. There is nothing to apply." };
        Ok(edit::Proposal { proved, summary: summary(&found), next: next.into() })
    })
}
