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
    /// The object and the instance agree in the attributes that `--match` names.
    MatchHint,
    /// The object and the instance share a value that no rival has, and whose role passes this test.
    SharedValue(fn(Role) -> bool),
    /// Both have the same paired neighbour, through references of at least this strength.
    References(Strength, Values),
    /// The object's module instance has moved, and takes it along.
    Module,
    /// An output has the object's value under a name that now stands for the instance.
    Output,
    /// The object has every value that the plan knows for the instance, and no rival does. Such matches must account
    /// for every object or for every instance of the group.
    EqualValuesForAll,
    /// The object follows one with the same index in a block that is in step.
    InStep,
    /// As `EqualValuesForAll`, but a single match is enough.
    EqualValues,
    /// The object and the instance have more in common with each other than with any rival.
    Likeness,
    /// The instance's key is one of the object's values, or a part of one.
    KeyIsValue,

    /// The object is in a list inside a module instance that has moved, and keeps its index.
    ModuleIndexes,
    /// The group has one object and one instance, even counting those that are already paired.
    OnlyCandidate,
    /// The object is at the instance already.
    Stay,
}

/// The passes, from the strongest evidence to the weakest. A pass runs only when those before it find nothing more. So
/// once a database is paired by its name, its volume follows it by reference, even if another volume now has its size.
pub const PASSES: [Pass; 19] = [
    Pass::MatchHint,
    // The value is in the key or the id: `owner = "ann"` at `["ann"]`.
    Pass::SharedValue(Role::is_in_key),
    Pass::References(Strength::SameKey, Values::MustAgree),
    // The value is a name: `name = "ann"`.
    Pass::SharedValue(Role::is_name),
    Pass::References(Strength::SameKey, Values::MayDiffer),
    Pass::Module,
    Pass::Output,
    Pass::References(Strength::Guess, Values::MustAgree),
    Pass::References(Strength::Guess, Values::MayDiffer),
    // The value is text that may be a name: `host = "red"`, while other hosts come and go.
    Pass::SharedValue(Role::may_be_name),
    // The value is a short number that every member retains: `port = 80`.
    Pass::SharedValue(Role::identifies),
    Pass::EqualValuesForAll,
    Pass::InStep,
    Pass::EqualValues,
    Pass::Likeness,
    Pass::KeyIsValue,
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
            Self::KeyIsValue => names::by_key(assignment, group),
            Self::ModuleIndexes => members::with_module_by_index(assignment, group),
            Self::OnlyCandidate => last_resorts::only_candidate(assignment, group),
            Self::Stay => last_resorts::stay(assignment, group),
        }
    }

    /// Whether the pass sees each group only once in each phase of the search, because it looks only at values.
    ///
    /// A later pair can still break a tie for `SharedValue`, by taking one of the rivals away. What is left then rests
    /// on that pair's weaker evidence too, so it waits for the next `SharedValue` pass, or for the last phase.
    pub fn runs_once_per_phase(self) -> bool {
        matches!(self, Self::MatchHint | Self::SharedValue(_) | Self::EqualValuesForAll | Self::EqualValues)
    }

    /// Whether the pass has to wait for the last phase of the search, which begins when all better evidence is used up.
    pub fn is_last_resort(self) -> bool {
        matches!(self, Self::ModuleIndexes | Self::OnlyCandidate | Self::Stay)
    }
}
