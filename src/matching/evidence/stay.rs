//! An object that nothing sends elsewhere keeps its address, and can then anchor its neighbours.

use rustc_hash::FxHashSet;

use super::Evidence;
use crate::matching::board::{Basis, Board, Pair, Reason};
use crate::matching::lookalikes::buckets;
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::value::Mask;

pub struct Stay {
    /// Those that the plan changes wait, since the untouched ones may yet show that they have shifted.
    pub only_untouched: bool,
}

impl Evidence for Stay {
    fn can_relax(&self) -> bool {
        true
    }

    fn propose<'a>(&self, board: &Board<'a>, group: &Group<'a>) -> Vec<Pair> {
        let cast = board.cast;
        let mut staying: Vec<_> = (group.olds.iter().filter(|_| board.is_relaxed))
            .filter_map(|&old| Some((old, cast.olds[old].own_place?)))
            .filter(|&(old, place)| board.allows(old, place) && (cast.olds[old].is_untouched() || !self.only_untouched))
            .filter(|&(old, place)| cast.olds[old].is_untouched() || !board.forward_verdict(old, place).refutes())
            .collect();
        if !self.only_untouched && !staying.is_empty() {
            // Where others fit the place better than its occupant does, the tie is reported instead.
            let olds: Vec<_> = group.olds.iter().copied().filter(|&old| board.is_open(old)).collect();
            let places: Vec<_> = group.places.iter().copied().filter(|&place| board.is_free(place)).collect();
            let lookalikes = buckets(cast, &olds, &places, Mask::NONE);
            let contested: FxHashSet<_> = lookalikes.iter().flat_map(|bucket| &bucket.places).collect();
            let wanted: FxHashSet<_> = lookalikes.iter().flat_map(|bucket| &bucket.olds).collect();
            staying.retain(|&(old, place)| {
                !(contested.contains(&place) || wanted.contains(&old)) || cast.agree(old, place)
            });
        }
        staying.into_iter().map(|(old, place)| Pair { old, place, reason: stays() }).collect()
    }
}

pub fn stays() -> Reason {
    Reason::new(Confidence::Certain, Basis::Occupancy, "it is at this address already")
}
