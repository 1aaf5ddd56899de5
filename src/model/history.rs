//! What the old code says of the objects.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::address::Address;
use crate::base::text::Text;

/// By each object's address in the real state.
pub type History = FxHashMap<Address, Fate>;

#[derive(Clone)]
pub struct Fate {
    /// The instance that the new code declares for the same item. `None` if the item has left.
    pub to: Option<Address>,
    pub item: Arc<OldItem>,
}

/// The item of a list that an object was made for.
#[derive(Clone, PartialEq, Eq)]
pub struct OldItem {
    pub commit: Text,
    /// What names it, as HCL, where that may be shown.
    pub label: Option<String>,
    pub caveat: Option<Caveat>,
}

/// Why the old code may mislead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// The list takes this from outside git, so it was evaluated with today's value.
    OutsideGit(Text),
    /// This earlier commit fits the state too, and has other items at these indexes.
    OtherCommit(Text),
}
