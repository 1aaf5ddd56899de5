//! What the old code says of the objects.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::value::{Mask, Path, Value};
use crate::address::Address;
use crate::base::text::Text;
use crate::base::text::words::contains_words;

/// What the old code says about each object, by the object's address in the real state.
pub type History = FxHashMap<Address, TracedObject>;

#[derive(Clone)]
pub struct TracedObject {
    /// The instance that the new code declares for the same item. `None` if the item was removed from the list.
    pub to: Option<Address>,
    pub item: Arc<OldItem>,
}

/// The item of a list that an object was made for.
#[derive(Clone, PartialEq, Eq)]
pub struct OldItem {
    /// `None` if it was `tfrekey convert` that read the old code.
    pub commit: Option<Text>,
    /// The value that names the item, as HCL. `None` if there is none, or if it is secret.
    pub label: Option<String>,
    pub caveat: Option<Caveat>,
    pub edited: EditedValues,
}

/// The old values of the fields that were edited in an item that kept its name. They may be secret.
///
/// If `{ name = "web", tier = "gold" }` becomes `{ name = "web", tier = "silver" }`, that is `gold`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct EditedValues(pub Vec<Text>);

impl EditedValues {
    /// Whether one of the wanted attributes of an object was made from one of them.
    pub fn are_in(&self, object: &Value, is_wanted: impl Fn(Path) -> bool) -> bool {
        let mut is_found = false;
        object.each_leaf(Mask::NONE, |trail, leaf| {
            let holds = |text: &Text| self.0.iter().any(|edited| contains_words(text, edited));
            is_found |= is_wanted(trail.path) && leaf.scalar().is_some_and(holds);
        });
        is_found
    }
}

/// Why the old code may mislead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// The list depends on this input from outside git, so it was evaluated with today's value.
    OutsideGit(Text),
    /// This earlier commit fits the state too, and has other items at these indexes.
    OtherCommit(Text),
}
