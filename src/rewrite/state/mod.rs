//! Makes moves in the text of a state. Everything that is not an address keeps its bytes.

mod layout;
pub mod refresh;
mod resources;
pub mod reverse;
pub mod transfer;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use crate::address::{Address, Key, module_text};
use crate::base::error::{Error, NextCommand, Result};
use crate::base::raw_json::RawObject;
use crate::base::splice::{Edit, span, splice};
use crate::model::moves::MoveSet;
use crate::model::state::State;
use layout::{Fields, string};
use resources::{Resource, Resources};

/// The text of the state after the moves, with the next serial.
pub fn rekey(state: &State, moves: &MoveSet) -> Result<String> {
    moved_resources(state, moves)?.into_text(next_serial(state)?)
}

/// The state after the moves, with the same serial. It is for a trial plan, or for more edits.
pub fn with_moves(state: &State, moves: &MoveSet) -> Result<State> {
    moved_resources(state, moves)?.into_state()
}

fn moved_resources<'a>(state: &'a State, moves: &MoveSet) -> Result<Resources<'a>> {
    check_moves(state, moves)?;
    let mut resources = Resources::of(state)?;
    resources.entries = move_instances(std::mem::take(&mut resources.entries), moves)?;
    let always_has_each = resources.is_by_0_12();
    let has_each = |entry: &&mut Resource<'_>| always_has_each || entry.fields.get("each").is_some();
    resources.entries.iter_mut().filter(has_each).for_each(set_each);
    follow_renamed_blocks(&mut resources, state, moves)?;
    Ok(resources)
}

/// The text of `state` with another serial.
pub fn with_serial(state: &State, serial: u64) -> Result<String> {
    splice(&state.text, vec![serial_edit(state, &parse(&state.text)?, serial)?])
}

pub fn next_serial(state: &State) -> Result<u64> {
    state.version.serial.checked_add(1).ok_or_else(malformed)
}

/// Refuses a state whose format tfrekey cannot write.
pub fn check_format(state: &State) -> Result<()> {
    if state.format == 4 {
        return Ok(());
    }
    Err(Error::new(
        "it has the state format of Terraform 0.11, which tfrekey reads but does not write",
        "Leave out the files and work in the directory, where Terraform upgrades the state. Or write a script:",
    )
    .suggest(NextCommand::WriteScript))
}

pub fn check_moves(state: &State, moves: &MoveSet) -> Result<()> {
    check_format(state)?;
    let advice = "Nothing was changed. Plan again, and find the moves again.";
    if let Some((from, _)) = moves.iter().find(|(from, _)| !state.objects.contains_key(from)) {
        return Err(Error::new(format!("the state has no object at {from}"), advice));
    }
    let mut blocked = moves.blocked(|to| state.objects.contains_key(to));
    blocked
        .next()
        .map_or(Ok(()), |to| Err(Error::new(format!("another object is at {to}, and does not move away"), advice)))
}

fn malformed() -> Error {
    Error::new("the state does not have the structure that Terraform writes", "Nothing was changed. Pull it again.")
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| malformed())
}

fn serial_edit(state: &State, top_level: &RawObject<'_>, serial: u64) -> Result<Edit> {
    Ok(Edit { range: span(&state.text, top_level.get("serial").ok_or_else(malformed)?), text: serial.to_string() })
}

/// Puts each moved instance into the entry of its new resource. The entries come back in Terraform's order.
fn move_instances<'a>(old_entries: Vec<Resource<'a>>, moves: &MoveSet) -> Result<Vec<Resource<'a>>> {
    let mut entries = BTreeMap::<Address, Resource<'a>>::new();
    let mut departures = Vec::new();
    for mut old in old_entries {
        let (moving, staying): (Vec<_>, Vec<_>) =
            std::mem::take(&mut old.instances).into_iter().partition(|(from, _)| moves.destination(from).is_some());
        if moving.is_empty() || !staying.is_empty() {
            let entry = entries.entry(old.address.clone()).or_insert_with(|| old.empty_copy_at(old.address.clone()));
            entry.instances.extend(staying);
        }
        departures.push((old, moving));
    }
    for (old, moving) in departures {
        for (from, mut instance) in moving {
            let to = moves.after(&from);
            let entry = entries.entry(to.resource()).or_insert_with(|| old.empty_copy_at(to.resource()));
            if entry.instances.is_empty() {
                entry.fields.set("provider", old.fields.get("provider").map(str::to_owned), Some("name"));
            } else if provider_source(&entry.fields) != provider_source(&old.fields) {
                return Err(Error::new(
                    format!("{} and {} are recorded with different providers", old.address, entry.address),
                    "Nothing was changed. If they are the same one, run `terraform state replace-provider` first.",
                ));
            }
            instance.set("index_key", key_json(&to.key), None);
            entry.instances.push((to.clone(), instance));
        }
    }
    // Both sorts are stable. So a current object stays before its deposed ones, and names stay in order.
    entries.values_mut().for_each(|entry| entry.instances.sort_by(|(a, _), (b, _)| a.key.cmp(&b.key)));
    let place = |entry: &Resource<'_>| (module_text(&entry.address.module).to_string(), !entry.address.is_data);
    Ok(entries.into_values().sorted_by_cached_key(place).collect())
}

/// Brings the `each` field up to date, in which Terraform 0.12 records whether a resource is a list or a map.
fn set_each(entry: &mut Resource<'_>) {
    let each = match entry.instances.last().map(|(address, _)| &address.key) {
        None => return,
        Some(Key::None) => None,
        Some(Key::Index(_)) => Some("list"),
        Some(Key::Name(_)) => Some("map"),
    };
    entry.fields.set("each", each.map(string), Some("name"));
}

/// Where objects have moved to another block, makes those that depended on the old block depend on the new one.
fn follow_renamed_blocks(resources: &mut Resources<'_>, state: &State, moves: &MoveSet) -> Result<()> {
    let blocks = moves.iter().map(|(from, to)| (from.block(), to.block()));
    let renamed: FxHashSet<Address> = blocks.filter(|(from, to)| from != to).map(|(from, _)| from).collect();
    if renamed.is_empty() {
        return Ok(());
    }
    // The objects of one block may end up in several, among them the block itself.
    let mut new_names = FxHashMap::<String, BTreeSet<String>>::default();
    for address in state.objects.keys().filter(|address| renamed.contains(&address.block())) {
        new_names.entry(address.block().to_string()).or_default().insert(moves.after(address).block().to_string());
    }
    resources.rename_dependencies(|address, old| {
        if !old.iter().any(|name| new_names.contains_key(name)) {
            return old.to_vec();
        }
        let new = old.iter().flat_map(|name| new_names.get(name).map_or_else(|| vec![name], Vec::from_iter));
        let itself = address.block().to_string();
        new.filter(|name| **name != itself).sorted().dedup().cloned().collect()
    })
}

/// The provider that an entry is recorded with, without its module and its alias. Those need no edit when two entries
/// are merged, because Terraform takes a declared instance's provider configuration from the code.
fn provider_source<'f>(entry: &'f Fields<'_>) -> Option<&'f str> {
    let recorded = entry.get("provider")?;
    let quoted = recorded.split_once("provider[").and_then(|(_, rest)| rest.split(']').next());
    quoted.or_else(|| recorded.split_once("provider.")?.1.split(['.', '"']).next())
}

fn key_json(key: &Key) -> Option<String> {
    match key {
        Key::None => None,
        Key::Index(index) => Some(index.to_string()),
        Key::Name(name) => Some(string(name)),
    }
}
