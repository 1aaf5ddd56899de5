//! Undoes moves on a state that may have changed since.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{next_serial, rekey, with_serial};
use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::model::address::{Address, Target};
use crate::model::moves::MoveSet;
use crate::model::order::Step;
use crate::model::state::{State, StateVersion};
use crate::model::value::parse::Parser;

const FORMAT_VERSION: u64 = 1;

/// What an apply did. It is stored beside the backup of the state from before.
#[derive(Serialize, Deserialize)]
pub struct UndoRecord {
    format_version: u64,
    /// The state before the moves.
    pub state: StateVersion,
    moves: Vec<RecordedMove>,
    /// Where `state mv` parks objects on the way, and where a failed run may have left one.
    waypoints: Vec<Address>,
}

#[derive(Serialize, Deserialize)]
struct RecordedMove {
    from: Address,
    to: Address,
    /// It was moved only to be destroyed, so it may be gone.
    set_aside: bool,
}

pub struct Reversal {
    pub moves: MoveSet,
    pub text: String,
}

impl Reversal {
    /// The objects from before the apply that are gone, and those that have come since, as the undo leaves them.
    pub fn gone_and_new<'a>(&'a self, backup: &'a State, current: &'a State) -> [Vec<&'a Address>; 2] {
        let then: BTreeSet<_> = backup.objects.keys().collect();
        let now: BTreeSet<_> = current.objects.keys().map(|address| self.moves.after(address)).collect();
        [then.difference(&now), now.difference(&then)]
            .map(|only| only.copied().filter(|address| !address.is_data).collect())
    }
}

impl UndoRecord {
    pub fn new(state: &State, moves: &MoveSet, is_set_aside: impl Fn(&Address) -> bool, steps: &[Step]) -> Self {
        let finals = moves.reversed();
        let waypoint = |step: &Step| match &step.to {
            Target::Resource(to) if finals.destination(to).is_none() => Some(to.clone()),
            _ => None,
        };
        Self {
            format_version: FORMAT_VERSION,
            state: state.version.clone(),
            moves: moves
                .iter()
                .map(|(from, to)| RecordedMove { from: from.clone(), to: to.clone(), set_aside: is_set_aside(from) })
                .collect(),
            waypoints: steps.iter().filter_map(waypoint).collect(),
        }
    }

    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u64,
        }
        let damaged = |_| {
            Error::new("the undo record is damaged", "Restore the backup beside it by hand; docs/state.md says how.")
        };
        match serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.format_version {
            FORMAT_VERSION => serde_json::from_slice(bytes).map_err(damaged),
            newer => Err(Error::new(format!("the undo record has format {newer}"), "Upgrade tfrekey.")),
        }
    }

    /// The state that follows `current` once the moves are undone. Attributes are never older than `current`'s.
    pub fn reverse(&self, backup: &State, current: &State) -> Result<Reversal> {
        let made = MoveSet::new(self.moves.iter().map(|found| (found.from.clone(), found.to.clone())))?;
        if backup.version != self.state {
            return Err(Error::new(
                "the backup is not the one that the undo record was written with",
                "Nothing was changed. Move the objects back with `terraform state mv`.",
            ));
        }
        // Folding blocks merges their names in `dependencies`, which only the backup can take apart again.
        if rekey(backup, &made)? == with_serial(current, next_serial(backup)?)? {
            return Ok(Reversal { moves: made.reversed(), text: with_serial(backup, next_serial(current)?)? });
        }
        let mut identities = Identities::new(backup, current);
        let mut back = Vec::new();
        for RecordedMove { from, to, set_aside } in &self.moves {
            let waypoints = self.waypoints.iter().filter(|waypoint| waypoint.resource() == from.resource());
            match [to, from].into_iter().chain(waypoints).find(|now| identities.is_same(from, now)) {
                Some(now) => back.push((now.clone(), from.clone())),
                None if *set_aside && !current.objects.contains_key(to) => {}
                None => {
                    return Err(Error::new(
                        format!(
                            "the state has changed since: the object that was moved from {from} is no longer at {to}"
                        ),
                        "Nothing was changed. Check out the old code, and let tfrekey find the way back for what is still there:\n  tfrekey apply",
                    ));
                }
            }
        }
        let moves = MoveSet::new(back)?;
        Ok(Reversal { text: rekey(current, &moves)?, moves })
    }
}

/// Tells whether an object of one state is at an address of another.
pub struct Identities<'a> {
    backup: &'a State,
    current: &'a State,
    id_counts: FxHashMap<(Text, String), usize>,
    parser: Parser,
}

impl<'a> Identities<'a> {
    pub fn new(backup: &'a State, current: &'a State) -> Self {
        let mut id_counts = FxHashMap::default();
        for address in backup.objects.keys().filter(|address| !address.is_data) {
            if let Some(id) = backup.attributes(address).and_then(|attributes| attributes.id()) {
                *id_counts.entry((address.type_name.clone(), id)).or_default() += 1;
            }
        }
        Self { backup, current, id_counts, parser: Parser::default() }
    }

    /// An id identifies an object unless others share it. Then only equal attributes do.
    pub fn is_same(&mut self, then: &Address, now: &Address) -> bool {
        let (old, new) = (self.backup.attributes(then), self.current.attributes(now));
        let (Some(old), Some(new)) = (&old, &new) else {
            return old.is_none() && new.is_none() && self.current.objects.contains_key(now);
        };
        match old.id().filter(|id| self.id_counts.get(&(then.type_name.clone(), id.clone())) == Some(&1)) {
            Some(id) => new.id() == Some(id),
            None => old.value(&mut self.parser) == new.value(&mut self.parser),
        }
    }
}
