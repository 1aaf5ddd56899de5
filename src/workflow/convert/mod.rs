//! `tfrekey convert`: gives each instance a key, rewrites the code with `for_each`, and frees it from positions.
//!
//! `conversion` finds the keys and makes the first draft of the code. `trial` frees a draft from positions and proves
//! it, with `effects` to say what the removal of a member would change. `all` does that for as many blocks as it can,
//! and `survey` lists them.
//!
//! The blocks that count the same list are a [`Group`](crate::rewrite::convert::Group), and get the same keys. Each
//! file below answers one question about those keys, and refuses the conversion if the answer is bad:
//!
//! | File | Question |
//! | --- | --- |
//! | `evaluate` | Which key does each index stand for? |
//! | `applied`, `ignored`, `committed` | Is the list still the one that was applied? |
//! | `owners` | Does the state say that an object belongs to another key? |
//! | `secret_keys` | Would a key show a secret? |
//! | `other_inputs`, `test_files` | Do the keys work with other inputs than today's? |
//! | `other_environments` | Does the change reach an environment that is not selected? |
//! | `other_keys` | Which key works where these do not? |

pub mod all;
mod applied;
mod committed;
pub(super) mod conversion;
pub(super) mod effects;
mod evaluate;
mod finder;
mod groups;
mod ignored;
mod moves;
mod other_environments;
mod other_inputs;
pub(super) mod other_keys;
mod owners;
mod passed_values;
mod pool;
mod secret_keys;
mod shifts;
pub mod survey;
mod test_files;
pub(super) mod trial;
mod users;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::change_set::{OpenEnvironment, ProvedChanges};
use super::each::side_by_side;
use crate::base::error::NextCommand;
use crate::code::Symbol;
use crate::render::convert::Summary;
use crate::rewrite::convert::Refusal;
use crate::rewrite::pools::{Draft, Pool};
use crate::system::terraform::workspace::Workspace;

#[derive(Clone)]
pub struct Request {
    /// The blocks that the user has named.
    pub blocks: Vec<Symbol>,
    /// The expression from `--key`, written as the old block would write it.
    pub key: Option<String>,
    /// Further blocks to convert, since they would shift when a member of the named blocks leaves.
    pub followers: Vec<Symbol>,
    /// The keys that tfrekey has chosen for some blocks, since their own do not work.
    pub chosen_keys: BTreeMap<Symbol, String>,
    /// The blocks that are only converted, since their code without positions has failed its proof.
    pub keeping_positions: BTreeSet<Symbol>,
    /// Whether `blocks` are all that tfrekey has found, and not the user's choice.
    pub takes_all: bool,
    pub adds_moved: bool,
    pub keeps_inputs: bool,
    /// This is false if the user has said that there are no other environments.
    pub seeks_other_environments: bool,
}

impl Request {
    fn key_of(&self, block: &Symbol) -> Option<&String> {
        self.chosen_keys.get(block).or(self.key.as_ref().filter(|_| self.blocks.contains(block)))
    }
}

/// Works out the conversion and proves it. An error that is a `Refusal` needs a person.
pub fn prove(environments: &[OpenEnvironment], request: &Request) -> Result<(ProvedChanges, Summary)> {
    check_has_state_for_blocks(environments, request)?;
    prove_in(environments, &mut request.clone()).map_err(|error| other_keys::suggest(error, environments, request))
}

/// A module's users each have their own keys, so its author has no `moved` blocks to write.
fn check_has_state_for_blocks(environments: &[OpenEnvironment], request: &Request) -> Result<(), Refusal> {
    let Some(example) = environments.iter().find(|environment| environment.is_example && request.adds_moved) else {
        return Ok(());
    };
    let Workspace { name, folder, .. } = &*example.workspace;
    Err(Refusal::new(
        format!("workspace {name} of {} has no state, so no moves can be worked out", folder.display()),
        "Select one that has been applied, with -C or --workspace. If this is the example of a module, convert the \
         module without moved blocks:",
    )
    .suggest(NextCommand::ConvertWithoutBlocks))
}

fn prove_in(environments: &[OpenEnvironment], request: &mut Request) -> Result<(ProvedChanges, Summary)> {
    let conversion = other_keys::convert(environments, request, other_keys::Fallback::ForNumbers)?;
    let members = conversion.first_members();
    let attempt = |draft: &Draft| {
        let paths = conversion.unformatted(draft)?.paths();
        let variables = draft.changed_variables(&conversion.original);
        conversion.check_reach(&paths, variables.iter().any(|variable| variable.module.is_empty()))?;
        let prove = || conversion.change_set(draft)?.prove(&conversion.baselines, None);
        let (proved, removal) = side_by_side(prove, || conversion.drop_test(draft, &members));
        anyhow::Ok((proved?, Summary { removal: removal?, ..conversion.summary(draft) }))
    };
    let freed = conversion.freed(&[])?;
    let first = trial::unless_refused(attempt(&freed))?;
    let is_settled = |(_, summary): &(ProvedChanges, Summary)| {
        summary.removal.as_ref().is_none_or(|removal| removal.is_alone() || removal.is_forbidden)
    };
    if first.as_ref().is_ok_and(is_settled) {
        return unless_unchanged(first?, request);
    }
    // A retired list leaves every index as it is, which may help where entries did not.
    let mut indexed: Vec<_> = conversion.pools.iter().filter(|pool| pool.has_indexes(&conversion.draft)).collect();
    let side_effects = first.iter().flat_map(|(_, summary)| &summary.removal).flat_map(|removal| &removal.side_effects);
    let changed: BTreeSet<_> =
        side_effects.flat_map(|effect| Symbol::all_around(&effect.address)).map(|block| block.name).collect();
    let is_changed = |pool: &&Pool| pool.blocks(&conversion.draft).iter().any(|block| changed.contains(block));
    if indexed.iter().any(is_changed) {
        indexed.retain(is_changed);
    }
    let with_lists = conversion.freed(&indexed)?;
    if with_lists.changes() != freed.changes()
        && let Ok(second) = trial::unless_refused(attempt(&with_lists))?
        && (first.is_err() || is_settled(&second))
    {
        return unless_unchanged(second, request);
    }
    match first {
        Err(_) if conversion.draft.changes() != freed.changes() && conversion.has_groups() && !request.takes_all => {
            attempt(&conversion.draft)
        }
        first => unless_unchanged(first?, request),
    }
}

fn unless_unchanged(result: (ProvedChanges, Summary), request: &Request) -> Result<(ProvedChanges, Summary)> {
    if !result.0.changes.is_empty() {
        return Ok(result);
    }
    let name = request.blocks.first().map(Symbol::to_string).unwrap_or_default();
    let advice =
        result.1.removal.as_ref().map_or_else(|| "Leave it as it is.".into(), crate::render::removal::prediction);
    bail!(Refusal::new(
        format!("{name} has for_each already, and no position that convert could take out"),
        advice.trim_end()
    ))
}
