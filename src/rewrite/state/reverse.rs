//! Undoes moves on a state that may have changed since.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{next_serial, rekey, with_serial};
use crate::address::{Address, Step, Target};
use crate::base::error::{Error, NextCommand, Result};
use crate::base::text::Text;
use crate::model::moves::MoveSet;
use crate::model::state::{State, StateVersion};
use crate::model::value::parse::Parser;
use crate::read::stored_record;

const FORMAT_VERSION: u64 = 1;

/// What an apply did. It is stored beside the backup of the state from before.
#[derive(Serialize, Deserialize)]
pub struct UndoRecord {
    format_version: u64,
    /// The version of the state before the moves.
    pub state: StateVersion,
    moves: Vec<RecordedMove>,
    /// The spare addresses at which `state mv` parks objects to break a cycle. A failed run may have left one there.
    waypoints: Vec<Address>,
}

#[derive(Serialize, Deserialize)]
struct RecordedMove {
    from: Address,
    to: Address,
    /// Whether it was moved only to make room and to be destroyed, so that it may be gone by now.
    #[serde(rename = "set_aside")]
    is_displaced: bool,
}

pub struct Reversal {
    pub moves: MoveSet,
    pub text: String,
}

impl Reversal {
    /// The objects that have been destroyed since the apply, and those that have been created. Each is given by the
    /// address that it has after the undo.
    pub fn gone_and_new<'a>(&'a self, backup: &'a State, current: &'a State) -> [Vec<&'a Address>; 2] {
        let then: BTreeSet<_> = backup.objects.keys().collect();
        let now: BTreeSet<_> = current.objects.keys().map(|address| self.moves.after(address)).collect();
        [then.difference(&now), now.difference(&then)]
            .map(|only| only.copied().filter(|address| !address.is_data).collect())
    }
}

impl UndoRecord {
    pub fn new(state: &State, moves: &MoveSet, is_displaced: impl Fn(&Address) -> bool, steps: &[Step]) -> Self {
        let origins = moves.reversed();
        let waypoint = |step: &Step| match &step.to {
            Target::Resource(to) if origins.destination(to).is_none() => Some(to.clone()),
            _ => None,
        };
        Self {
            format_version: FORMAT_VERSION,
            state: state.version.clone(),
            moves: moves
                .iter()
                .map(|(from, to)| RecordedMove { from: from.clone(), to: to.clone(), is_displaced: is_displaced(from) })
                .collect(),
            waypoints: steps.iter().filter_map(waypoint).collect(),
        }
    }

    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let advice = "Restore the backup beside it by hand; docs/state.md says how.";
        stored_record(bytes, FORMAT_VERSION, "the undo record", advice)
    }

    /// Undoes the moves in `current`. The result never has older attributes than `current` has.
    pub fn reverse(&self, backup: &State, current: &State) -> Result<Reversal> {
        let made = MoveSet::new(self.moves.iter().map(|found| (found.from.clone(), found.to.clone())))?;
        if backup.version != self.state {
            return Err(Error::new(
                "the backup is not the one that the undo record was written with",
                "Nothing was changed. Move the objects back with `terraform state mv`.",
            ));
        }
        // If nothing has changed since the apply, the backup is restored. That is more exact: where moves merged two
        // blocks, only the backup still has both of their names in `dependencies`.
        if rekey(backup, &made)? == with_serial(current, next_serial(backup)?)? {
            return Ok(Reversal { moves: made.reversed(), text: with_serial(backup, next_serial(current)?)? });
        }
        let mut recognizer = Recognizer::new(backup, current);
        let mut back = Vec::new();
        for RecordedMove { from, to, is_displaced } in &self.moves {
            let waypoints = self.waypoints.iter().filter(|waypoint| waypoint.resource() == from.resource());
            match [to, from].into_iter().chain(waypoints).find(|now| recognizer.is_same(from, now)) {
                Some(now) => back.push((now.clone(), from.clone())),
                None if *is_displaced && !current.objects.contains_key(to) => {}
                None => {
                    return Err(Error::new(
                        format!(
                            "the state has changed since: the object that was moved from {from} is no longer at {to}"
                        ),
                        "Nothing was changed. Check out the old code, and let tfrekey move back the objects that are still there:",
                    ).suggest(NextCommand::Apply));
                }
            }
        }
        let moves = MoveSet::new(back)?;
        Ok(Reversal { text: rekey(current, &moves)?, moves })
    }
}

/// Recognises the objects of one state in another state.
pub struct Recognizer<'a> {
    backup: &'a State,
    current: &'a State,
    id_counts: FxHashMap<(Text, String), usize>,
    parser: Parser,
}

impl<'a> Recognizer<'a> {
    pub fn new(backup: &'a State, current: &'a State) -> Self {
        let mut id_counts = FxHashMap::default();
        for address in backup.objects.keys().filter(|address| !address.is_data) {
            if let Some(id) = backup.attributes(address).and_then(|attributes| attributes.id()) {
                *id_counts.entry((address.type_name.clone(), id)).or_default() += 1;
            }
        }
        Self { backup, current, id_counts, parser: Parser::default() }
    }

    /// Whether the object that was at `then` is at `now`. Its id decides, unless other objects of its type share that
    /// id. Then all its attributes must be equal.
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
