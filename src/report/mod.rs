//! The outcome of matching, in the words and addresses that users see.

pub(crate) mod across;
mod arrange;
mod assemble;
pub(crate) mod consistency;
pub(crate) mod departure;
mod describe;
mod differences;
pub(crate) mod environments;
mod moved_faults;
pub(crate) mod provider_fit;
pub(crate) mod saved;
mod suggest;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::NonZero;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::address::{Address, Step, Target};
use crate::base::error::{Error, NextCommand, Result};
use crate::base::text::words::listed;
use crate::matching::{Doubt, Role, Suspicion};
use crate::model::change::Action;
use crate::model::confidence::Confidence;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::StateVersion;

pub(crate) use assemble::{find, find_with, narrow};
pub(crate) use describe::changes;

/// The version of the JSON report, which is also the moves file.
pub(crate) const FORMAT_VERSION: u64 = 1;

/// One object, and the new address that it belongs at.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Move {
    /// Its address in the state file.
    pub from: Address,
    /// Its address in the new code.
    pub to: Address,
    /// How far the move can be trusted.
    pub confidence: Confidence,
    /// The evidence, for people. It never holds a sensitive value.
    pub because: String,
    /// The attributes that are known to change after the move.
    pub changes: Vec<String>,
    /// Its address in the plan, if an existing `moved` block changes it.
    #[serde(skip)]
    pub(crate) redirected_to: Option<Address>,
    /// If a `moved` block inside its new module changes its type: the address that this block takes it from. The object
    /// then only has to be moved that far.
    #[serde(skip)]
    pub(crate) before_type_block: Option<Address>,
    #[serde(skip)]
    pub(crate) grounds: Grounds,
}

/// Why a move was made. Verification needs this after the plan that the move was found in is gone.
#[derive(Clone, Debug)]
pub(crate) struct Grounds {
    /// The text of [`Move::because`] without the doubt.
    pub evidence: String,
    /// How well the object's values identify it.
    pub role: Role,
    pub is_hinted: bool,
    /// The objects whose moves this one was derived from, by their addresses in the state. It is dropped if one of
    /// those is.
    pub rests_on: Vec<Address>,
    pub doubts: Vec<Doubt>,
}

/// Objects and new addresses that nothing tells apart.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ambiguity {
    /// The objects, by their addresses in the state file.
    pub from: Vec<Address>,
    /// The addresses that they may belong at.
    pub to: Vec<Address>,
    pub(crate) hint: Suggestion,
}

/// A hint that the user can give to settle a doubt.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Suggestion {
    /// The flag and its values, unquoted.
    pub arguments: Vec<String>,
    /// What to check before using it.
    pub note: String,
    /// Whether it only shows the syntax, and no evidence supports its order or its pair.
    pub is_example: bool,
}

/// A move that the matcher did not find, but that the other moves need.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SupportingMove {
    pub from: Address,
    pub to: Address,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Purpose {
    /// The object is to be destroyed, and another needs its address. It moves to a spare index until then.
    #[serde(rename = "set-aside")]
    Displaced,
    /// An existing `moved` block would make this move, but Terraform skips that block once its destination exists.
    MovedBlock,
}

/// A move that was dropped, because a second plan showed it to be wrong or of no use.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RefusedMove {
    pub from: Address,
    pub to: Address,
    pub cause: Refutation,
    /// Whether both addresses were known to be the same member. Otherwise the move was only a guess to be tried.
    #[serde(skip)]
    pub is_same_member: bool,
}

/// Why a second plan drops a move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refutation {
    /// The object would be replaced at its new address too, for this cause.
    Replaced(String),
    /// The provider does not find the object at its new address.
    NotFound,
    /// The provider cannot move it to the other type.
    TypeRejected,
    /// The second plan contradicts the move, in the way that the text says.
    Contradicted(String),
    /// The move was derived from that of this object, which was dropped.
    RestsOn(Address),
    /// Another move took its place, so there is nothing to warn of.
    Overturned,
}

/// An object that is not moved, and may not be where it belongs.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Suspect {
    pub address: Address,
    pub reason: String,
    pub hint: Option<Suggestion>,
    #[serde(skip)]
    pub suspicion: Suspicion,
}

impl Suspect {
    pub fn new(address: Address, suspicion: Suspicion) -> Self {
        Self {
            reason: suspicion.to_string(),
            hint: Suggestion::for_suspicion(&address, &suspicion),
            address,
            suspicion,
        }
    }
}

/// What a plan does, with a replacement counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Counts {
    pub create: usize,
    pub update: usize,
    pub replace: usize,
    pub delete: usize,
}

/// The moves that a plan calls for, and what is left after them. It serialises as `tfrekey plan --format json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    format_version: u64,
    pub(crate) state: Option<StateVersion>,
    pub(crate) moves: Vec<Move>,
    pub(crate) supporting_moves: Vec<SupportingMove>,
    pub(crate) steps: Vec<Step>,
    pub(crate) ambiguous: Vec<Ambiguity>,
    pub(crate) doubts: Vec<Suspect>,
    pub(crate) destroyed: Vec<Address>,
    /// What identifies each destroyed object's member, where that may be shown.
    #[serde(rename = "destroyed_members")]
    pub(crate) labels: BTreeMap<Address, String>,
    pub(crate) created: Vec<Address>,
    pub(crate) replaced: Vec<Address>,
    pub(crate) updated: Vec<Address>,
    pub(crate) changed_outputs: Vec<String>,
    /// How many objects the code's `moved` blocks have yet to move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pending_moves: Option<NonZero<usize>>,
    pub(crate) before: Counts,
    pub(crate) after: Counts,
    /// Whether `after` and the lists of what remains come from a second plan. Otherwise they are an estimate.
    pub(crate) replanned: bool,
    pub(crate) refusals: Vec<RefusedMove>,
    /// Whether the last plan failed part of the way, as `prevent_destroy` makes it.
    #[serde(rename = "incomplete")]
    pub(crate) is_incomplete: bool,
    /// Whether the plan is targeted, or defers changes.
    #[serde(rename = "partial")]
    pub(crate) is_partial: bool,
    pub(crate) warnings: Vec<String>,
    /// The resources whose objects the last plan left out, because `prevent_destroy` stopped it.
    #[serde(skip)]
    pub(crate) unplanned: BTreeSet<Address>,
    /// The destination of each hinted move whose object a second plan replaces anyway, with the cause.
    #[serde(skip)]
    pub(crate) replaced_though_moved: Vec<(Address, String)>,
    /// The objects that move to other states.
    #[serde(skip)]
    pub(crate) transferred: BTreeSet<Address>,
    /// The objects that a hint, such as `--removed`, says are meant to be destroyed.
    #[serde(skip)]
    pub(crate) hinted_removals: Vec<Address>,
    /// The `state rm` command for this state, without its address.
    #[serde(skip)]
    pub(crate) state_rm: String,
    /// The error that stopped the last plan, unless the cause was `prevent_destroy`.
    #[serde(skip)]
    pub(crate) failure: Option<Error>,
}

impl Report {
    /// The moves, sorted by source. They are simultaneous: one's destination may be another's source.
    /// Make them together with [`Self::supporting_moves`], or follow [`Self::steps`].
    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// The source and destination of each further move that [`Self::moves`] need. Either an object that is to be
    /// destroyed has to make room, or an existing `moved` block would no longer make its move.
    pub fn supporting_moves(&self) -> impl Iterator<Item = (&Address, &Address)> {
        self.supporting_moves.iter().map(|found| (&found.from, &found.to))
    }

    /// All the moves, as the two arguments of one `terraform state mv` after another. A step may move a whole module.
    pub fn steps(&self) -> impl Iterator<Item = (String, String)> {
        self.steps.iter().map(|step| (step.from.to_string(), step.to.to_string()))
    }

    /// The groups that only a hint can settle.
    pub fn ambiguous(&self) -> &[Ambiguity] {
        &self.ambiguous
    }

    /// The objects that a plan still destroys after the moves, by their present addresses.
    pub fn destroyed(&self) -> &[Address] {
        &self.destroyed
    }

    /// The addresses at which a plan still creates an object after the moves.
    pub fn created(&self) -> &[Address] {
        &self.created
    }

    /// The addresses at which a plan still replaces the object after the moves.
    pub fn replaced(&self) -> &[Address] {
        &self.replaced
    }

    /// The addresses at which a plan still updates the object in place after the moves.
    pub fn updated(&self) -> &[Address] {
        &self.updated
    }

    /// The names of the root module's outputs that still change after the moves.
    pub fn changed_outputs(&self) -> &[String] {
        &self.changed_outputs
    }

    /// The objects that are not moved but perhaps should be, each with the reason, for people.
    pub fn doubts(&self) -> impl Iterator<Item = (&Address, &str)> {
        self.doubts.iter().map(|doubt| (&doubt.address, &*doubt.reason))
    }

    /// What else a person should know, such as that the plan failed part of the way.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let incomplete = self.is_incomplete.then(|| match self.unplanned.is_empty() {
            true => "the plan failed part of the way, so resources may be missing from it".into(),
            false => format!(
                "the plan failed before it reached {}, which may need moves too. If prevent_destroy stopped it, turn \
                 that off for this run",
                listed(&self.unplanned, 5)
            ),
        });
        let refusals = self.refusals.iter().filter(|refusal| refusal.cause != Refutation::Overturned);
        self.warnings.iter().cloned().chain(incomplete).chain(refusals.map(ToString::to_string))
    }

    /// Whether a person must look: a move is only likely, or an object that is not moved perhaps should be.
    pub fn is_in_doubt(&self) -> bool {
        self.unsettled() + self.likely() > 0
    }

    /// How many ambiguous groups, doubts and unplanned resources there are. `--accept-doubt` moves none of them.
    pub(crate) fn unsettled(&self) -> usize {
        self.ambiguous.len() + self.doubts.len() + self.unplanned.len()
    }

    /// How many objects a plan destroys or replaces after the moves.
    pub(crate) fn destroys(&self) -> usize {
        self.after.delete + self.after.replace
    }

    /// The new address of each member that would be replaced there too, with what forces that.
    pub(crate) fn replaced_members(&self) -> impl Iterator<Item = (&Address, &String)> {
        let refused = self.refusals.iter().filter_map(|refusal| match &refusal.cause {
            Refutation::Replaced(cause) if refusal.is_same_member => Some((&refusal.to, cause)),
            _ => None,
        });
        refused.chain(self.replaced_though_moved.iter().map(|(address, cause)| (address, cause)))
    }

    /// A destroyed object's address, and what identifies its member.
    pub(crate) fn labelled(&self, address: &Address) -> String {
        self.labels.get(address).map_or_else(|| address.to_string(), |label| format!("{address} ({label})"))
    }

    /// The moves of the objects that make room for others, and are destroyed at a spare index.
    pub(crate) fn displaced(&self) -> impl Iterator<Item = &SupportingMove> {
        self.supporting_moves.iter().filter(|found| found.purpose == Purpose::Displaced)
    }

    pub(crate) fn likely(&self) -> usize {
        self.moves.iter().filter(|found| found.confidence == Confidence::Likely).count()
    }

    /// The destinations of likely moves, and the module instances around them.
    pub(crate) fn doubted_targets(&self) -> FxHashSet<Target> {
        let likely = self.moves.iter().filter(|found| found.confidence == Confidence::Likely).map(|found| &found.to);
        likely
            .flat_map(|to| {
                to.module_prefixes().map(|path| Target::Module(path.into())).chain([Target::Resource(to.clone())])
            })
            .collect()
    }

    /// The `moved` blocks that change a type. Each names a whole resource: Terraform rejects one that changes a key
    /// too.
    pub(crate) fn type_changes(&self) -> Vec<Step> {
        let moves = self.moves.iter().filter(|found| found.needs_type_block());
        let resources: BTreeSet<_> = moves.map(|found| (found.from.resource(), found.to.resource())).collect();
        resources.iter().map(|(from, to)| Step::of(from, to)).collect()
    }

    /// Refuses to change a state where only blocks can make the moves.
    pub(crate) fn check_types_stay(&self) -> Result<()> {
        self.type_changes().first().map_or(Ok(()), |Step { from, to }| {
            Err(Error::new(
                format!("{from} becomes {to}, and only its provider can change an object's type"),
                "Nothing was changed. Write blocks instead:",
            )
            .suggest(NextCommand::WriteBlocks))
        })
    }

    /// Every change of address, the supporting ones included.
    pub(crate) fn move_set(&self) -> Result<MoveSet> {
        let supporting = self.supporting_moves.iter().map(|found| (found.from.clone(), found.to.clone()));
        MoveSet::new(self.moves.iter().map(|found| (found.from.clone(), found.stored_to())).chain(supporting))
    }
}

impl Move {
    /// Where a state has the object after the move.
    fn stored_to(&self) -> Address {
        self.before_type_block.clone().unwrap_or_else(|| self.from.stored_for(&self.to))
    }

    /// Whether both addresses are known to be the same member. The object may still be replaced after the move.
    pub(crate) fn is_same_member(&self) -> bool {
        !self.grounds.doubts.iter().any(Doubt::may_be_another_object)
    }

    /// Whether it changes the type, and no existing block does that for the whole resource.
    pub(crate) fn needs_type_block(&self) -> bool {
        let has_block = self.redirected_to.as_ref().is_some_and(|now| *now == self.to.with_key(self.from.key.clone()));
        self.from.type_name != self.to.type_name && !has_block && self.before_type_block.is_none()
    }
}

impl Counts {
    pub fn of(plan: &Plan) -> Self {
        let mut counts = Self::default();
        plan.changes.iter().for_each(|change| counts.add(change.action));
        counts
    }

    pub fn add(&mut self, action: Action) {
        match action {
            Action::Create | Action::CreateAndForget => self.create += 1,
            Action::Update => self.update += 1,
            Action::Replace => self.replace += 1,
            Action::Delete => self.delete += 1,
            Action::NoOp | Action::Forget => {}
        }
    }
}

/// Prints the counts as Terraform's summary line does, where a replacement both adds and destroys.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} to add, {} to change, {} to destroy",
            self.create + self.replace,
            self.update,
            self.delete + self.replace
        )
    }
}

impl fmt::Display for RefusedMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not moved to {}: {}", self.from, self.to, self.cause)
    }
}
