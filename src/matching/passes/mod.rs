//! The passes that propose pairs, and their order.

mod chosen;
mod exact;
mod identity;
mod in_step;
mod key;
mod last_resorts;
mod likeness;
mod module;
mod output;
mod references;

use super::assignment::{Assignment, Pair};
use super::hints::ResolvedHints;
use super::identity::Role;
use super::references::Strength;
use super::scope::Group;

pub use chosen::chosen_digest;
pub use identity::Sole;

/// Whether a pass may pair instances whose known values differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Values {
    Equal,
    MayDiffer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// `--match`
    Chosen,
    /// A value with at least this role is theirs alone.
    Identity(Role),
    /// They are tied to the same paired neighbour, by references of at least this strength.
    References(Strength, Values),
    Module,
    /// Every known value agrees, and so it does for all of the shorter side.
    ExactThroughout,
    InStep,
    /// An output of the state says whose its value is.
    Output,
    /// Every known value agrees.
    Exact,
    /// No other candidate shares as much with either.
    Likeness,
    Key,
    ModuleIndexes,
    OnlyCandidate,
    Stay,
}

/// Strongest first. A pass runs only when those before it have nothing more to say, so a member that one of its
/// objects identifies takes the others along before their settings are looked at.
pub const PASSES: [Pass; 19] = [
    Pass::Chosen,
    Pass::Identity(Role::Key),
    Pass::References(Strength::SameKey, Values::Equal),
    Pass::Identity(Role::Name),
    Pass::References(Strength::SameKey, Values::MayDiffer),
    Pass::Module,
    Pass::Output,
    Pass::References(Strength::Guess, Values::Equal),
    Pass::References(Strength::Guess, Values::MayDiffer),
    Pass::Identity(Role::Text),
    Pass::Identity(Role::Number),
    Pass::ExactThroughout,
    Pass::InStep,
    Pass::Exact,
    Pass::Likeness,
    Pass::Key,
    Pass::ModuleIndexes,
    Pass::OnlyCandidate,
    Pass::Stay,
];

impl Pass {
    /// The pairs that it supports. The search drops those that compete for an object or an address.
    pub fn propose<'a>(self, assignment: &Assignment<'a>, group: &Group<'a>, hints: &ResolvedHints) -> Vec<Pair> {
        match self {
            Self::Chosen => chosen::propose(assignment, group, &hints.chosen),
            Self::Identity(weakest) => identity::propose(assignment, group, weakest),
            Self::References(weakest, values) => references::propose(assignment, group, weakest, values),
            Self::Module => module::propose(assignment, group),
            Self::ExactThroughout => exact::throughout(assignment, group),
            Self::Output => output::propose(assignment, group),
            Self::InStep => in_step::propose(assignment, group),
            Self::Exact => exact::propose(assignment, group),
            Self::Likeness => likeness::propose(assignment, group),
            Self::Key => key::propose(assignment, group),
            Self::ModuleIndexes => module::by_index(assignment, group),
            Self::OnlyCandidate => last_resorts::only_candidate(assignment, group),
            Self::Stay => last_resorts::stay(assignment, group),
        }
    }

    /// Whether its answer for a group does not depend on the other pairs, so that asking once is enough.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Chosen | Self::Identity(_) | Self::ExactThroughout | Self::Exact)
    }
}
