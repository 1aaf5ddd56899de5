//! A module instance that is known to have moved takes its other resources along.

use super::Evidence;
use crate::matching::board::{Basis, Board, Pair, Reason};
use crate::matching::homes::Origin;
use crate::matching::scope::{Breadth, Group};
use crate::report::Confidence;

pub struct Module {
    pub allows_changes: bool,
}

impl Evidence for Module {
    fn can_relax(&self) -> bool {
        true
    }

    fn propose<'a>(&self, board: &Board<'a>, group: &Group<'a>) -> Vec<Pair> {
        if group.origin == Origin::SameAddress || group.breadth != Breadth::Block || !group.is_one_instance(board) {
            return Vec::new();
        }
        let cast = board.cast;
        let carry = |&old: &usize| {
            let address = cast.olds[old].address();
            let place = cast.find_place(&address.rehomed(group.depth, group.module))?;
            // A list inside the module may have shifted as well, so its indexes are trusted last.
            let is_early = address.key.is_position() && group.olds.len() > 1 && !board.is_relaxed;
            if is_early || !board.allows(old, place) || board.verdict(old, place).refutes() {
                return None;
            }
            let confidence = match () {
                () if cast.agree(old, place) || group.origin == Origin::Hint => Confidence::Certain,
                () if self.allows_changes && (!address.key.is_position() || group.olds.len() == group.places.len()) => {
                    Confidence::Likely
                }
                () => return None,
            };
            let mut reason = Reason::new(confidence, Basis::Context, "moves with its module instance");
            group.underpin(&mut reason);
            Some(Pair { old, place, reason })
        };
        group.olds.iter().filter_map(carry).collect()
    }
}
