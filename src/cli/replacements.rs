//! Stops `apply` where members would be replaced at their new addresses too, as after a typo in the new code.

use std::sync::Arc;

use anyhow::Result;

use super::args::ApplyArgs;
use super::typed::Typed;
use super::{menu, terminal};
use crate::base::page::Page;
use crate::base::text::words::counted;
use crate::report::Report;
use crate::workflow::Ui;

const MOST_LISTED: usize = 5;

/// What stands between these replacements and a write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replacements {
    /// There are none, or `--max-destroy` is given, which has its own check.
    Accepted,
    /// A yes to the question about the moves accepts them.
    ToBeConfirmed,
    Refused,
}

impl Replacements {
    /// Names them, unless they are accepted.
    pub fn check(args: &ApplyArgs, reports: &[&Report], typed: &Typed) -> Self {
        let members: Vec<_> = reports.iter().flat_map(|report| report.replaced_members()).collect();
        if members.is_empty() || args.max_destroy.is_some() {
            return Self::Accepted;
        }
        let mut page = Page::default();
        page.line(format_args!("\nNo move prevents the replacement of {}:", counted(members.len(), "object")));
        page.folded(&members, MOST_LISTED, "  ", |page, (address, cause)| {
            page.line(format_args!("  {address}: {cause}"))
        });
        if !args.yes && !args.dry_run && menu::is_possible() {
            terminal::remark(
                &(page.finish() + "Check the new code for a slip. A yes below accepts these replacements."),
            );
            return Self::ToBeConfirmed;
        }
        let most = reports.iter().map(|report| report.destroys()).max().unwrap_or_default();
        page.line("Nothing was changed. Check the new code for a slip. If the replacements are meant, accept them:");
        page.line(format_args!("  {}", typed.with(&["--max-destroy", &most.to_string()])));
        terminal::remark(&(page.finish() + &typed.note()));
        Self::Refused
    }

    /// Where nothing moves there is no other question, so this asks one. False if the user declines.
    pub fn confirm_without_moves(self, ui: &Arc<dyn Ui>) -> Result<bool> {
        Ok(self == Self::Accepted || ui.confirm("Accept these replacements?")?)
    }
}
