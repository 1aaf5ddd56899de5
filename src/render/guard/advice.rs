//! Says what to do about the findings that reject a plan. The advice that is most likely to help comes first.

use std::path::Path;

use indexmap::IndexSet;

use self::Advice::{Blocks, Command, Prose};
use super::allowances::allowances;
use super::{MAKE_A_COMPLETE_PLAN, caveat};
use crate::base::shell::{Shell, flag};
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};
use crate::guard::{Need, Origin, Remedy, Review};
use crate::render::{MAY_BE_STALE, departure};

pub enum Advice<'r> {
    Prose(String),
    Command(String),
    Blocks(&'r str),
    /// The name of a language, and text in it to paste into a file or a command.
    Snippet(&'static str, String),
}

/// `all` are the reviews of all the plans. If the `moved` blocks are longer than `room`, the advice gives the command
/// that writes them instead.
pub fn advice<'r>(review: &'r Review, all: &[Review], room: usize) -> Vec<Advice<'r>> {
    let needs: IndexSet<&Need> = review.rejected().map(|finding| &finding.need).collect();
    let mut advice = Vec::new();
    advice.extend(review.may_be_stale.then(|| Prose(MAY_BE_STALE.into())));
    if needs.contains(&Need::WholePlan) {
        advice.push(Prose(MAKE_A_COMPLETE_PLAN.into()));
    }
    advice.extend(retire(review).into_iter().flat_map(|(lead, command)| [Prose(format!("{lead}:")), Command(command)]));
    advice.extend(review.remedy.iter().flat_map(|remedy| moves(review, remedy, room)));
    advice.extend(needs.into_iter().flat_map(|need| for_need(need, review, all)));
    if advice.iter().any(|advice| matches!(advice, Command(_))) {
        let what = if review.origin.directory.is_some() { "workspace" } else { "directory, workspace" };
        advice.push(Prose(format!("Use the same {what} and variables as for the plan.")));
    }
    let used: usize = advice.iter().map(|advice| if let Blocks(blocks) = advice { blocks.len() } else { 0 }).sum();
    advice.extend(allowances(review, room - used));
    advice
}

/// A sentence and a command, if a list has lost an item.
pub(super) fn retire(review: &Review) -> Option<(String, String)> {
    let (lead, addresses) = departure::advice(review.departure.as_ref()?);
    Some((lead, review.origin.edit("retire", &addresses)))
}

fn moves<'r>(review: &'r Review, remedy: &'r Remedy, room: usize) -> Vec<Advice<'r>> {
    let lead = match () {
        () if review.may_be_stale => "If you do mean to go back to count,",
        () if review.departure.is_some() => "Or leave the list as it is now, and",
        () => "To fix it,",
    };
    let origin = &review.origin;
    let file = Path::new(origin.other_directory().unwrap_or_default()).join("moved.tf");
    let write_blocks = Command(origin.command("plan", &["--format", "moved", "-o", &file.to_string_lossy()]));
    let wrong = review.rejected().filter(|finding| finding.need == Need::OtherMovedBlock);
    let wrong_files: IndexSet<&str> = wrong.filter_map(|finding| Some(&*finding.position.as_ref()?.file)).collect();
    match remedy {
        Remedy::Blocks(blocks) if blocks.len() <= room => vec![
            Prose(format!("{lead} add these blocks to the root module.\n{}", caveat(review))),
            Blocks(blocks.trim_end()),
        ],
        // If only some of the blocks were shown, they would be taken for the whole fix.
        Remedy::Blocks(_) => {
            vec![Prose(format!("{lead} write the moved blocks, which do not fit here:")), write_blocks]
        }
        Remedy::Command(_) if !wrong_files.is_empty() => {
            let files = listed(wrong_files.into_iter().map(printable), 3);
            vec![
                Prose(format!("{lead} delete the blocks named below from {files}, and write new ones:")),
                write_blocks,
                Prose("Or move the objects in the state:".into()),
                Command(origin.command("apply", &[])),
            ]
        }
        Remedy::Command(cause) => vec![
            Prose(format!("{lead} move the objects in the state:")),
            Command(origin.command("apply", &[])),
            Prose(format!("Adding moved blocks would not work: {cause}.")),
        ],
    }
}

fn for_need(need: &Need, review: &Review, all: &[Review]) -> Vec<Advice<'static>> {
    let (origin, say) = (&review.origin, |text: &str| Prose(text.into()));
    match need {
        Need::WholePlan | Need::Move | Need::OtherMovedBlock | Need::Allowance => Vec::new(),
        Need::State => {
            vec![say("Terraform before 1.1 does not put every exact address in a plan. Add --state to get a fix.")]
        }
        Need::StateRm => {
            let objects =
                review.rejected().filter(|finding| finding.need == *need).map(|finding| finding.address.as_str());
            vec![
                say("These objects must not be destroyed. Take them out of the state:"),
                origin.state_rm(objects.collect()),
            ]
        }
        Need::Hint => {
            vec![
                say("It is not clear where some objects belong. To see which hint would settle it, run:"),
                Command(origin.command("plan", &[])),
            ]
        }
        Need::MoveAcross(position) => match origin.directory.as_ref().zip(all[*position].origin.directory.as_ref()) {
            Some((source, destination)) if source != destination => {
                vec![
                    say("Move the objects between the two states:"),
                    Command(origin.command("apply", &[destination, "--across"])),
                ]
            }
            _ => vec![say("To move the objects between the two states, select both for `apply --across`.")],
        },
        Need::HigherLimit { destroys, most } => vec![Prose(format!(
            "The plan destroys {}, but the limit is {most}. If you intend that, raise the limit with \
             `--max-destroy {destroys}`, or with `max-destroy = {destroys}` in the settings file.",
            counted(*destroys, "object")
        ))],
    }
}

impl Origin {
    /// The root module's directory, unless it is the current one.
    fn other_directory(&self) -> Option<&str> {
        self.directory.as_deref().filter(|directory| *directory != ".")
    }

    pub(super) fn command(&self, name: &str, more: &[&str]) -> String {
        let directory = if more.contains(&"--across") { self.directory.as_deref() } else { self.other_directory() };
        self.tfrekey(["tfrekey", name].into_iter().chain(directory).chain(more.iter().copied()))
    }

    /// A command that edits the code, which takes its directory by `-C`.
    pub(super) fn edit(&self, name: &str, addresses: &[String]) -> String {
        let directory = self.other_directory().into_iter().flat_map(|directory| ["-C", directory]);
        self.tfrekey(["tfrekey", name].into_iter().chain(addresses.iter().map(String::as_str)).chain(directory))
    }

    fn tfrekey<'w>(&self, words: impl Iterator<Item = &'w str>) -> String {
        let flags = [("--terraform", &self.program), ("--config", &self.settings)];
        let flags = flags.into_iter().flat_map(|(name, value)| value.iter().flat_map(move |value| flag(name, value)));
        printable(&Shell::default().command(words.map(String::from).chain(flags))).to_string()
    }

    fn state_rm(&self, addresses: Vec<&str>) -> Advice<'static> {
        let typed = self.program.as_deref().unwrap_or("terraform");
        let program = shlex::split(typed).unwrap_or_else(|| vec![typed.into()]);
        let (shell, words) = (Shell::default(), program.iter().map(String::as_str).chain(["state", "rm"]));
        let line = shell.command(words.chain(addresses));
        Command(printable(&shell.in_setting(self.other_directory(), &[], &line)).to_string())
    }
}
