//! `tfrekey convert`

use anyhow::{Result, ensure};

use super::args::{ConvertArgs, ListFormat};
use super::next_step::steps;
use super::terminal::Terminal;
use super::typed::Typed;
use super::{Exit, edit, terminal};
use crate::base::error::Error;
use crate::code::Symbol;
use crate::render::{candidates, convert};
use crate::rewrite::convert::{BY_INDEX, Candidate, Convertibility};
use crate::workflow::change_set::ProvedChanges;
use crate::workflow::convert::{Request, all, prove, survey};
use crate::workflow::run::Run;

pub fn run(args: &ConvertArgs, typed: &Typed) -> Result<Exit> {
    let request = args.conversion.request(args.addresses.iter().map(Symbol::of).collect(), &args.edit);
    if args.addresses.is_empty() && !args.all {
        return list(args, &request, typed);
    }
    ensure!(
        !args.all || request.key.as_ref().is_none_or(|key| key == BY_INDEX),
        Error::new(
            "only --key count.index fits all the blocks",
            "Name the block that this key is for, in place of --all."
        )
    );
    edit::run(&args.edit, typed, |environments| {
        let converted =
            if args.all { all::prove(environments, &request)? } else { Some(prove(environments, &request)?) };
        let Some((proved, summary)) = converted else {
            let summary = "No block is left to convert. `tfrekey convert` alone says why any keeps its count.\n".into();
            return Ok(edit::Proposal { proved: ProvedChanges::default(), summary, next: String::new() });
        };
        let next = match summary.moves {
            0 => "\nNo object has to move.".into(),
            _ if args.conversion.no_moved => move_objects(typed),
            _ => format!("\n{}", convert::next_step(&summary)),
        };
        Ok(edit::Proposal {
            proved,
            summary: convert::summary(&summary),
            next: next + &convert::upgrade_note(&summary),
        })
    })
}

/// The next step after a conversion without `moved` blocks.
pub fn move_objects(typed: &Typed) -> String {
    let lead = "Next, move the objects in each environment. Until then, a plan would recreate them.";
    steps([(lead.into(), vec![typed.again("apply", &[])])], typed)
}

fn list(args: &ConvertArgs, request: &Request, typed: &Typed) -> Result<Exit> {
    let Run { environments, ui, .. } = args.edit.run(Terminal::ui(false))?;
    let survey = survey::list(&environments, (!args.check).then_some(request), &ui)?;
    survey.warnings.iter().for_each(|warning| terminal::warn(warning));
    if args.format == ListFormat::Json {
        terminal::print_plain(candidates::json(&survey.candidates, &survey.warnings).as_bytes())?;
    } else {
        terminal::print(&candidates::list(&survey.candidates, survey.warnings.is_empty()))?;
        let converts = |candidate: &&Candidate| matches!(candidate.convertibility, Convertibility::Converts { .. });
        if let Some(first) = survey.candidates.iter().find(converts) {
            let again = typed.without(&["check", "format"]);
            let lead = "Next, name one or more, or take all. You see the diff before any file changes:";
            let commands = vec![again.with(&[&first.block.to_string()]), again.with(&["--all"])];
            terminal::print(&steps([(lead.into(), commands)], typed))?;
        }
    }
    Ok(Exit::unless(args.check && survey.candidates.iter().any(Candidate::is_to_convert)))
}
