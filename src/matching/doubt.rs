//! Why a pair was made, what is open about it, and the confidence that follows. `report/` puts these into words.

use std::sync::Arc;

use super::instances::PriorId;
use crate::base::text::Text;
use crate::model::address::Address;
use crate::model::confidence::Confidence;
use crate::model::history::{Caveat, OldItem};

/// What tells a pair from its rivals.
#[derive(Clone, PartialEq, Eq)]
pub enum Evidence {
    /// With the flag that says so.
    Hint(&'static str),
    /// The old code made it for the item that the new code has this instance for.
    OldCode(Arc<OldItem>),
    /// The values that both have.
    Values,
    /// The object holds a value of `other`, or `other` one of the object's, as the new code has it too.
    Reference {
        attribute: Text,
        other: PriorId,
        is_backwards: bool,
    },
    ModuleInstance,
    /// It has the same index as this object, in a block that is counted in step.
    InStep(PriorId),
    /// This output of the state has one of its values under the name that the instance has now.
    Output(String),
    /// The new key contains one of its values.
    Key,
    /// It has no rivals.
    OnlyCandidate,
    /// Nothing: the object is at this address already.
    Address,
}

/// Why a move may be wrong, or of no use. Attribute names are safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Values differ, and no plan says whether that forces replacement.
    ValuesDiffer,
    ListOrder,
    Unknown {
        attribute: Text,
    },
    OtherReference {
        attribute: Text,
        is_backwards: bool,
    },
    NewReference {
        attribute: Text,
        target: Address,
    },
    Provider,
    /// It leaves one module instance for another, and both remain.
    Twin,
    /// The plan does not show which instance a reference selects, or whose value a key contains.
    Guess,
    /// It holds only if the object here moves as found, or if it stays, is not replaced.
    RestsOn {
        address: Address,
        is_moving: bool,
    },

    /// Only settings or a position agree.
    NoIdentity,
    /// A lone object that nothing identifies, in a block with another name.
    MayBeRename,
    /// The plan as it stands is a fair reading too.
    MayBeEdit,
    /// That the old code counted both blocks in step is an assumption.
    InStep,
    /// The object at `address`, of the same member, changes or loses a value that may identify it.
    OtherIdentity {
        address: Address,
        attribute: String,
    },
    /// The same under `ignore_changes`, where a second plan no longer shows the difference.
    IgnoredIdentity {
        address: Address,
        attribute: String,
    },
    /// This object of the same member goes to another.
    SplitsMember(Address),
    /// A second plan keeps it, but would keep any of its lookalikes too.
    Lookalikes,
    /// In a second plan, this output or attribute has another member's value in place of this one's.
    Traded(String),
    /// A hint moves it, but `object` and `place` share a name, and the hint does not pair them.
    AgainstHint {
        object: Address,
        attribute: String,
        place: Address,
    },
    /// The old code may not be as the state was made by it.
    OldCode(Caveat),
    /// Its values give this address, but the old code made it for an item that has another.
    OtherItem(String),
    /// A destroy provisioner uses this reference, `count.index` or `each.key`, and the move changes its value.
    DestroyProvisioner(&'static str),
    /// The plans did not agree on it.
    Unsettled,
}

impl Doubt {
    /// Whether the object may be another one than the move takes it for. A guessed reference counts too.
    pub fn may_be_another_object(&self) -> bool {
        self.is_about_identity() || *self == Self::Guess
    }

    pub fn is_against_hint(&self) -> bool {
        matches!(self, Self::AgainstHint { .. })
    }

    /// Whether it is about who the object is. That a second plan keeps the object does not settle these.
    pub fn is_about_identity(&self) -> bool {
        use Doubt::{Guess, ListOrder, NewReference, OtherReference, Provider, RestsOn, Twin, Unknown, ValuesDiffer};
        !matches!(
            self,
            ValuesDiffer
                | ListOrder
                | Unknown { .. }
                | OtherReference { .. }
                | NewReference { .. }
                | Provider
                | Twin
                | Guess
                | RestsOn { .. }
        )
    }
}

/// Why an object that is not moved may not be where it belongs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suspicion {
    /// It is destroyed, and `successor` is created with the value that it has in `attribute`. Unless `is_by_name`, that
    /// is only a number, or made from the index.
    Successor { successor: Address, attribute: String, is_by_name: bool, can_move: bool },
    /// It is destroyed, but the instance at this address is the same real object.
    SameObject(Address),
    /// It is the last of a list of alike instances, so any of them may be the one that left.
    AlikeList,
    /// It stays, but this attribute or output gives its value to another index.
    Traded(String),
}

/// The one place where confidence is decided. `is_kept` is whether a second plan keeps the object.
pub fn confidence(is_hinted: bool, doubts: &[Doubt], is_kept: bool) -> Confidence {
    match (doubts, is_hinted, is_kept) {
        ([_, ..], ..) => Confidence::Likely,
        ([], true, _) => Confidence::Told,
        ([], false, true) => Confidence::Verified,
        ([], false, false) => Confidence::Certain,
    }
}
