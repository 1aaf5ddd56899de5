//! What `plan` does with a script or with blocks while something is in doubt.
//!
//! With a likely move, such a file may pair the wrong objects. Without it, Terraform destroys that object. So until the
//! user accepts the doubt, no file is written, and what is printed cannot take effect.

use anyhow::Result;

use super::args::{PlanArgs, PlanFormat};
use super::next_step::steps;
use super::typed::Typed;
use super::{Exit, terminal};
use crate::render::script;

/// No block has this type, so Terraform rejects a file that the output was redirected to.
const NOT_ACCEPTED: &str = "\
# Some moves are in doubt, so this block stops Terraform. Settle them, or run tfrekey again with --accept-doubt.
doubt_not_accepted {}
";

#[derive(Clone, Copy)]
pub struct Doubts {
    /// The moves that are only likely.
    pub likely: usize,
    /// The ambiguous groups, and the objects that perhaps should move.
    pub unsettled: usize,
    /// The members that would be replaced at their new addresses too, as after a typo in the new code.
    pub replaced: usize,
}

impl Doubts {
    /// Whether the output would take effect, and must not.
    pub fn withhold(self, args: &PlanArgs) -> bool {
        matches!(args.format, PlanFormat::Script | PlanFormat::Moved)
            && !args.accept_doubt
            && self.likely + self.unsettled + self.replaced > 0
    }

    pub fn exit(self, args: &PlanArgs) -> Exit {
        Exit::unless(self.unsettled > 0 || (self.likely > 0 && !args.accept_doubt))
    }

    /// Says how to go on. `printed` is the text, if it was meant for standard output.
    pub fn refuse(self, printed: Option<&str>, args: &PlanArgs, typed: &Typed) -> Result<Exit> {
        let disabled = printed.map(|text| match args.format {
            PlanFormat::Script => script::disabled(text, args.shell.into()),
            _ => format!("{NOT_ACCEPTED}\n{text}"),
        });
        disabled.iter().try_for_each(|text| terminal::print_plain(text.as_bytes()))?;
        let outcome = if printed.is_some() { "The output is only for reading" } else { "No file was written" };
        let (cause, lead) = match self.unsettled {
            0 if self.likely == 0 => (
                "no move prevents the replacement of some objects",
                "Check the new code for a slip. If they are meant:",
            ),
            0 => ("some moves are only likely", "Check them, and then accept them:"),
            _ => ("some objects are in doubt", "Settle them as shown above. Or leave them where they are:"),
        };
        let check = (self.likely > 0 && typed.is_repeatable()).then(|| typed.again("plan", &[]));
        let check = ("This shows the evidence:".into(), Vec::from_iter(check));
        let accept = (lead.into(), vec![typed.with(&["--accept-doubt"])]);
        terminal::remark(&format!("\n{outcome}: {cause}.{}", steps([check, accept], typed)));
        Ok(Exit::NeedsPerson)
    }
}
