//! The outcome of matching, in the words and addresses that users see.

pub(crate) mod across;
mod arrange;
mod assemble;
pub(crate) mod consistency;
mod describe;
mod differences;
pub(crate) mod environments;
mod moved_faults;
pub(crate) mod provider_fit;
pub(crate) mod saved;
mod suggest;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::base::text::words::listed;
use crate::matching::{Doubt, Role, Suspicion};
use crate::model::address::{Address, Target};
use crate::model::change::Action;
use crate::model::confidence::Confidence;
use crate::model::moves::MoveSet;
use crate::model::order::Step;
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
    /// Where it has to go, if a block of its new module changes its type from there.
    #[serde(skip)]
    pub(crate) before_type_block: Option<Address>,
    #[serde(skip)]
    pub(crate) grounds: Grounds,
}

/// What verification needs to remember of the plan that a move was found in.
#[derive(Clone, Debug)]
pub(crate) struct Grounds {
    /// `because` without its doubt.
    pub evidence: String,
    /// How well its own values identify the object.
    pub role: Role,
    pub is_hinted: bool,
    /// The objects whose moves it falls with, by their addresses in the state.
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

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Suggestion {
    /// The flag and its values, unquoted.
    pub arguments: Vec<String>,
    /// What to check before using it.
    pub note: String,
    /// Whether it only shows the form, and nothing supports its order or its pair.
    pub is_example: bool,
}

/// A change of address that is no pairing, but that the moves need.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SupportingMove {
    pub from: Address,
    pub to: Address,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Purpose {
    /// The object is to be destroyed, and another takes its address.
    #[serde(rename = "set-aside")]
    Displaced,
    /// An existing `moved` block would make this move, but not once its destination resource exists.
    MovedBlock,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct RefusedMove {
    pub from: Address,
    pub to: Address,
    pub cause: Refutation,
    /// Whether the two were sure to be one member, and the move was no mere trial.
    #[serde(skip)]
    pub is_same_member: bool,
}

/// Why a second plan drops a move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refutation {
    /// With the cause of the replacement.
    Replaced(String),
    NotFound,
    /// The provider cannot move it to the other type.
    TypeRejected,
    /// With the doubt, in words.
    Contradicted(String),
    /// The move of this object was dropped.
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
    pub(crate) before: Counts,
    pub(crate) after: Counts,
    /// Whether `after` and the lists of what remains come from a second plan, and are no estimate.
    pub(crate) replanned: bool,
    /// Moves that a second plan showed to be none.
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
    /// The hinted moves whose objects a second plan replaces all the same, by their destinations, with the causes.
    #[serde(skip)]
    pub(crate) replaced_though_moved: Vec<(Address, String)>,
    /// The objects that move to other states.
    #[serde(skip)]
    pub(crate) transferred: BTreeSet<Address>,
    /// The objects that a hint says are leaving.
    #[serde(skip)]
    pub(crate) hinted_removals: Vec<Address>,
    /// The `state rm` command for this state, without its address.
    #[serde(skip)]
    pub(crate) state_rm: String,
    /// The error that stopped the last plan, but for `prevent_destroy`.
    #[serde(skip)]
    pub(crate) failure: Option<Error>,
}

impl Report {
    /// The moves, sorted by source. They are simultaneous: one's destination may be another's source.
    /// Make them together with [`Self::supporting_moves`], or follow [`Self::steps`].
    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// The source and destination of each further move that [`Self::moves`] need: of an object that is to be
    /// destroyed and must make room, or one that an existing `moved` block would no longer make.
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

    /// The ambiguous groups, the doubts and the resources that were not planned, which `--accept-doubt` leaves as they are.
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

    /// The moves of objects that give up their addresses, to be destroyed elsewhere.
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

    /// The blocks for whole resources that change a type. Terraform rejects one that changes a key too.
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
                "Nothing was changed. Write blocks instead:\n  tfrekey plan --format moved -o moved.tf",
            ))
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

    /// Whether nothing is open about who the object is. The move may still be of no use.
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

/// As Terraform's summary line counts: a replacement both adds and destroys.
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
