//! The reasons for a pair, the doubts about it, and the confidence that follows. `report/describe.rs` puts them into
//! words.

use std::sync::Arc;

use super::PriorId;
use crate::address::Address;
use crate::base::text::Text;
use crate::model::confidence::Confidence;
use crate::model::history::{Caveat, OldItem};

/// Why a pair was chosen over its rivals.
#[derive(Clone, PartialEq, Eq)]
pub enum Evidence {
    /// The user gave it with this flag.
    Hint(&'static str),
    /// The old code made the object for this list item, and the new code declares the instance for the same item.
    OldCode(Arc<OldItem>),
    /// The object and the instance have the same values.
    Values,
    /// The object refers to `neighbour` in this attribute, and the instance will too. If `is_incoming`, it is
    /// `neighbour` that has the attribute and refers to the object.
    Reference { attribute: Text, neighbour: PriorId, is_incoming: bool },
    /// Its module instance moves, and takes it along.
    ModuleInstance,
    /// It has the same index as this paired object, in a block that seems to count the same list.
    InStep(PriorId),
    /// This output had one of the object's values under a name that now stands for the instance.
    Output(String),
    /// The instance's key is one of the object's values, or a part of one.
    KeyIsValue,

    /// There never was another candidate.
    OnlyCandidate,
    /// The object is at this address already, and nothing suggests another.
    Address,
}

/// Why a move may be wrong, or may not prevent a replacement. The attribute names in it are safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    // These doubts are about whether Terraform would keep the object. A second plan settles them.
    /// Some values differ, and no plan says whether that forces a replacement.
    ValuesDiffer,
    /// A list has the same items in another order.
    ListOrder,
    /// The new value is unknown, and may differ from the old one.
    Unknown { attribute: Text },
    /// The attribute may now refer to another existing object. If `is_incoming`, it is the attribute of a referrer.
    OtherReference { attribute: Text, is_incoming: bool },
    /// The attribute now refers to an object that is yet to be created.
    NewReference { attribute: Text, target: Address },
    /// The provider configuration may change, and with it the region or the account.
    Provider,
    /// The object goes from one module instance to another although both remain, so it may only look the same.
    OtherModuleInstance,
    /// The evidence is a guess. Either the plan does not show which instance a reference selects, or the pair was found
    /// only through a key or an output, such as `["web"]` for the name `web-1f3a`.
    Guess,
    /// The pair depends on the object at `address`. If `is_moving`, it holds only if the `likely` move of that object,
    /// or of one that it depends on, is right. Otherwise it holds only if that object is not replaced.
    RestsOn { address: Address, is_moving: bool },

    // These doubts are about which object it is. They remain even if a second plan keeps the object.
    /// Only settings or a position agree.
    NoIdentity,
    /// The block has another name, and nothing shows that its only object is the same one.
    MayBeRename,
    /// The plan's updates may be just the edits that they appear to be.
    MayBeEdit,
    /// The pair assumes that the old code counted two blocks over the same list.
    InStep,
    /// The object at `address`, which is in the same member, changes or loses a value that may be its name.
    OtherIdentity { address: Address, attribute: String },
    /// As `OtherIdentity`, but the attribute is under `ignore_changes`, so a second plan will not show the difference.
    IgnoredIdentity { address: Address, attribute: String },
    /// The object at this address was in the same member, and goes to another key.
    SplitsMember(Address),
    /// A second plan keeps the object, but would keep any other with the same values too.
    Lookalikes,
    /// In a second plan, this output or resource has another member's value in place of this one's.
    /// [`Suspicion::Traded`] says the same of an object that gets no move.
    Traded(String),
    /// A hint gives the move, but `object` has the same name as `instance`, and the hint does not pair those two.
    AgainstHint { object: Address, attribute: String, instance: Address },
    /// The old code that was read may not be the code that made the state.
    OldCode(Caveat),
    /// The values suggest the move, but the old code made the object for the list item that is described here, and the
    /// new code does not have that item at the destination.
    OtherItem(String),
    /// A destroy provisioner uses this reference, `count.index` or `each.key`, and the move changes its value.
    DestroyProvisioner(&'static str),
    /// Verification reached its limit of plans while the moves were still changing.
    Unsettled,
}

impl Doubt {
    /// Whether the doubt is in the second group above.
    pub fn is_about_identity(&self) -> bool {
        !matches!(
            self,
            Self::ValuesDiffer
                | Self::ListOrder
                | Self::Unknown { .. }
                | Self::OtherReference { .. }
                | Self::NewReference { .. }
                | Self::Provider
                | Self::OtherModuleInstance
                | Self::Guess
                | Self::RestsOn { .. }
        )
    }

    /// Whether the object may be another one than the move takes it for. A guessed reference counts too.
    pub fn may_be_another_object(&self) -> bool {
        self.is_about_identity() || *self == Self::Guess
    }

    pub fn is_against_hint(&self) -> bool {
        matches!(self, Self::AgainstHint { .. })
    }
}

/// Why an object that gets no move may need one, or may be unsafe to destroy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suspicion {
    /// The object is destroyed, while `successor` is created with the same value.
    Successor {
        successor: Address,
        attribute: String,
        /// Whether that value may be a name. If not, it is a number or is made from the index.
        is_by_name: bool,
        /// Whether both have the same type and provider configuration.
        can_move: bool,
    },
    /// The object is destroyed, but the instance at this address manages the same real object.
    SameObject(Address),
    /// The object is the last of a list whose instances all look the same. Any of them may be the one that was removed.
    AlikeList,
    /// The object stays, but this attribute, output or resource shows its value at another index.
    Traded(String),
}

/// Decides the confidence of a move. No other function does. `is_kept` says whether a second plan keeps the object.
pub fn confidence(rests_on_hint: bool, doubts: &[Doubt], is_kept: bool) -> Confidence {
    if !doubts.is_empty() {
        Confidence::Likely
    } else if rests_on_hint {
        Confidence::Told
    } else if is_kept {
        Confidence::Verified
    } else {
        Confidence::Certain
    }
}
