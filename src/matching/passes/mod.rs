//! The passes, each of which proposes pairs within one group from one kind of evidence.
//!
//! [`PASSES`] gives their order. A pass only proposes: `search.rs` drops the proposals that compete with each other,
//! and `judgement/` checks the rest once all are known.

mod last_resorts;
mod likeness;
mod members;
mod names;
mod references;
mod values;

use super::references::Strength;
use super::{Assignment, Group, Pair, ResolvedHints, Role};
use references::Values;
pub use values::differs_in_matched_attributes;

#[derive(Clone, Copy)]
pub enum Pass {
    /// They agree in the attributes that `--match` names.
    MatchHint,
    /// They are alone in sharing a value whose role passes this test.
    SharedValue(fn(Role) -> bool),
    /// They are tied to the same paired object, by references of at least this strength.
    References(Strength, Values),
    /// The object's module instance has moved, and takes it along.
    Module,
    /// An output has the object's value under a name that now stands for the instance.
    Output,
    /// As `EqualValues`, but only where that finds a partner for every object or for every instance of the group.
    EqualValuesForAll,
    /// The object follows one with the same index in a block that is in step.
    InStep,
    /// Every value that the plan knows is the same, and that holds for no rival.
    EqualValues,
    /// They have more in common with each other than with any rival.
    Likeness,
    /// The instance's key is one of the object's values, or a part of one.
    Key,
    /// The object is in a list inside a module instance that has moved, and keeps its index.
    ModuleIndexes,
    /// The group never had another object or instance.
    OnlyCandidate,
    /// The object is at the instance already.
    Stay,
}

/// The passes, from the strongest evidence to the weakest. A pass runs only when those before it find nothing more. So
/// once a database is paired by its name, its volume follows it by reference, even if another volume now has its size.
pub const PASSES: [Pass; 19] = [
    Pass::MatchHint,
    Pass::SharedValue(Role::is_key),
    Pass::References(Strength::SameKey, Values::MustAgree),
    Pass::SharedValue(Role::is_name),
    Pass::References(Strength::SameKey, Values::MayDiffer),
    Pass::Module,
    Pass::Output,
    Pass::References(Strength::Guess, Values::MustAgree),
    Pass::References(Strength::Guess, Values::MayDiffer),
    Pass::SharedValue(Role::may_be_name),
    Pass::SharedValue(Role::identifies),
    Pass::EqualValuesForAll,
    Pass::InStep,
    Pass::EqualValues,
    Pass::Likeness,
    Pass::Key,
    Pass::ModuleIndexes,
    Pass::OnlyCandidate,
    Pass::Stay,
];

impl Pass {
    pub fn propose(self, assignment: &Assignment<'_>, group: &Group<'_>, hints: &ResolvedHints) -> Vec<Pair> {
        match self {
            Self::MatchHint => values::by_match_hint(assignment, group, hints),
            Self::SharedValue(is_strong_enough) => values::by_shared_value(assignment, group, is_strong_enough),
            Self::References(weakest, values) => references::by_references(assignment, group, weakest, values),
            Self::Module => members::with_module(assignment, group),
            Self::Output => names::by_output(assignment, group),
            Self::EqualValuesForAll => values::by_equal_values_for_all(assignment, group),
            Self::InStep => members::in_step(assignment, group),
            Self::EqualValues => values::by_equal_values(assignment, group),
            Self::Likeness => likeness::by_likeness(assignment, group),
            Self::Key => names::by_key(assignment, group),
            Self::ModuleIndexes => members::with_module_by_index(assignment, group),
            Self::OnlyCandidate => last_resorts::only_candidate(assignment, group),
            Self::Stay => last_resorts::stay(assignment, group),
        }
    }

    /// Whether new pairs elsewhere can make it find more in a group. If not, it needs to see each group only once.
    pub fn depends_on_other_pairs(self) -> bool {
        !matches!(self, Self::MatchHint | Self::SharedValue(_) | Self::EqualValuesForAll | Self::EqualValues)
    }

    pub fn is_last_resort(self) -> bool {
        matches!(self, Self::ModuleIndexes | Self::OnlyCandidate | Self::Stay)
    }
}
