//! The kinds of evidence. To add one, write a file that implements [`Evidence`] and list it in [`in_order`].

mod attributes;
mod changed;
mod chosen;
mod key;
mod module;
mod references;
mod stay;

use super::assignment::{Assignment, Pair};
use super::references::Strength;
use super::scope::Group;
use crate::text::Text;
use crate::value::Mask;

pub use chosen::chosen_digest;
pub use stay::stays;

/// The most attributes named for a pair that no single one decides.
const MOST_DECIDING: usize = 3;

pub trait Evidence {
    /// The pairs that this evidence supports. The driver drops those that compete for an object or a planned instance.
    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair>;

    /// Whether it reads [`Assignment::is_relaxed`]. If not, it is spared a group in which it has just found nothing.
    fn can_relax(&self) -> bool {
        false
    }
}

/// Strongest first. A kind is asked only when those before it have nothing more to say.
pub fn in_order(chosen: &[(Text, Mask)]) -> Vec<Box<dyn Evidence + '_>> {
    vec![
        Box::new(chosen::Chosen(chosen)),
        Box::new(attributes::Attributes),
        Box::new(references::References { weakest: Strength::SameKey }),
        Box::new(module::Module { allows_changes: false }),
        Box::new(references::References { weakest: Strength::Guess }),
        Box::new(changed::Changed),
        Box::new(key::Key),
        Box::new(module::Module { allows_changes: true }),
        Box::new(stay::Stay { only_untouched: true }),
        Box::new(stay::Stay { only_untouched: false }),
    ]
}
