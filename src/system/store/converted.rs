//! What a conversion without `moved` blocks has found out, kept beside the backups for the `tfrekey apply` after it.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::address::Address;
use crate::model::history::{EditedValues, History, OldItem, TracedObject};
use crate::model::plan::Plan;
use crate::model::state::State;

const NAME: &str = "converted.json";
const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    format_version: u64,
    moves: Vec<Move>,
}

#[derive(Serialize, Deserialize)]
struct Move {
    from: Address,
    to: Address,
    /// The digest of the object's attributes. It shows whether the same object is still at `from`.
    digest: u64,
}

impl Store {
    /// Notes the new address of some objects of `state`. An earlier conversion's moves stay if they are still to be made.
    pub fn save_conversion(&self, state: &State, moves: &[(Address, Address)]) -> Result<()> {
        let new = moves.iter().cloned().map(|(from, to)| Move { digest: state.attributes_digest(&from), from, to });
        let record = Record { format_version: FORMAT_VERSION, moves: self.recorded(state).chain(new).collect() };
        self.backups(state).write(&[(NAME, &serde_json::to_vec_pretty(&record)?)])
    }

    /// The recorded moves that `plan` still needs. Where an object has several, the last one counts.
    pub fn converted(&self, state: &State, plan: &Plan) -> History {
        let item = Arc::new(OldItem { commit: None, label: None, caveat: None, edited: EditedValues::default() });
        let needed =
            self.recorded(state).filter(|Move { from, to, .. }| !plan.is_declared(from) && plan.is_declared(to));
        needed.map(|Move { from, to, .. }| (from, TracedObject { to: Some(to), item: item.clone() })).collect()
    }

    /// The record only adds evidence, so one that cannot be read is passed over.
    fn recorded(&self, state: &State) -> impl Iterator<Item = Move> {
        let bytes = fs::read(self.backups(state).path(NAME)).unwrap_or_default();
        let record =
            serde_json::from_slice(&bytes).ok().filter(|record: &Record| record.format_version == FORMAT_VERSION);
        let moves = record.into_iter().flat_map(|record| record.moves);
        moves.filter(|Move { from, digest, .. }| {
            state.has_current_object(from) && state.attributes_digest(from) == *digest
        })
    }
}
