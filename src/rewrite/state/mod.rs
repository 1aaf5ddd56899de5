//! A state and a set of moves give a new state. Whatever is not an address keeps its bytes.

mod layout;
pub mod refresh;
mod resources;
pub mod reverse;
pub mod transfer;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::splice::{Edit, span, splice};
use crate::model::address::{Address, Key, module_text};
use crate::model::moves::MoveSet;
use crate::model::state::State;
use crate::model::value::raw::RawObject;
use layout::{Fields, Layout, string};
use resources::{Resource, dependencies, relabelled, set_dependencies};

/// The text of the state after the moves, with the next serial.
pub fn rekey(state: &State, moves: &MoveSet) -> Result<String> {
    rekey_at(state, moves, next_serial(state)?)
}

pub fn rekey_at(state: &State, moves: &MoveSet, serial: u64) -> Result<String> {
    check_moves(state, moves)?;
    let layout = Layout::of(&state.text);
    let top: RawObject<'_> = parse(&state.text)?;
    let mut edits = vec![serial_edit(state, &top, serial)?];
    if let Some(resources) = top.get("resources") {
        let writes_each = top.get("terraform_version").is_some_and(|version| version.get().starts_with("\"0.12."));
        let rewriter = Rewriter { layout, moves, renames: renames(state, moves), writes_each };
        edits.push(Edit { range: span(&state.text, resources), text: rewriter.resources(resources.get())? });
    }
    splice(&state.text, edits)
}

/// The text of `state` with another serial.
pub fn with_serial(state: &State, serial: u64) -> Result<String> {
    splice(&state.text, vec![serial_edit(state, &parse(&state.text)?, serial)?])
}

pub fn next_serial(state: &State) -> Result<u64> {
    state.version.serial.checked_add(1).ok_or_else(malformed)
}

/// Refuses what cannot be rewritten.
pub fn check_format(state: &State) -> Result<()> {
    if state.format == 4 {
        return Ok(());
    }
    Err(Error::new(
        "it has the state format of Terraform 0.11, which tfrekey reads but does not write",
        "Leave out the files and work in the directory, where Terraform upgrades the state. Or write a script:\n  tfrekey plan --format script",
    ))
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
    Error::new("the state is not as Terraform writes it", "Nothing was changed. Pull it again.")
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| malformed())
}

fn serial_edit(state: &State, top: &RawObject<'_>, serial: u64) -> Result<Edit> {
    Ok(Edit { range: span(&state.text, top.get("serial").ok_or_else(malformed)?), text: serial.to_string() })
}

/// For each block that objects leave, the blocks that hold its objects afterwards, spelled as `dependencies` are.
fn renames(state: &State, moves: &MoveSet) -> FxHashMap<String, BTreeSet<String>> {
    let renamed: FxHashSet<Address> = moves
        .iter()
        .map(|(from, to)| (from.block(), to.block()))
        .filter(|(from, to)| from != to)
        .map(|(from, _)| from)
        .collect();
    let mut renames = FxHashMap::<String, BTreeSet<String>>::default();
    for address in state.objects.keys().filter(|address| !renamed.is_empty() && renamed.contains(&address.block())) {
        let now = moves.after(address);
        renames.entry(address.block().to_string()).or_default().insert(now.block().to_string());
    }
    renames
}

struct Rewriter<'a> {
    layout: Layout<'a>,
    moves: &'a MoveSet,
    renames: FxHashMap<String, BTreeSet<String>>,
    /// 0.12 records whether a resource is a list or a map.
    writes_each: bool,
}

/// One entry of the new `resources`.
struct Entry<'a> {
    /// The entry that its other fields come from.
    template: Fields<'a>,
    instances: Vec<(Key, Fields<'a>)>,
}

impl<'a> Rewriter<'a> {
    fn resources(&self, json: &'a str) -> Result<String> {
        let mut entries = BTreeMap::<Address, Entry<'a>>::new();
        let mut arrivals = Vec::new();
        let mut templates = Vec::new();
        for Resource { address: resource, fields: template, instances } in resources::split(json)? {
            let (was_empty, mut staying) = (instances.is_empty(), Vec::new());
            for (address, instance) in instances {
                match self.moves.destination(&address) {
                    Some(to) => arrivals.push((to, templates.len(), instance)),
                    None => staying.push((address.key, instance)),
                }
            }
            if was_empty || !staying.is_empty() {
                entries
                    .entry(resource.clone())
                    .or_insert_with(|| Entry { template: template.clone(), instances: Vec::new() })
                    .instances
                    .extend(staying);
            }
            templates.push((resource, template));
        }
        for (to, origin, mut instance) in arrivals {
            let (from, template) = &templates[origin];
            let entry = entries
                .entry(to.resource())
                .or_insert_with(|| Entry { template: relabelled(template, from, to), instances: Vec::new() });
            if entry.instances.is_empty() {
                entry.template.set("provider", template.get("provider").map(str::to_owned), Some("name"));
            } else if provider_source(&entry.template) != provider_source(template) {
                let problem = format!("{from} and {} are recorded with different providers", to.resource());
                return Err(Error::new(
                    problem,
                    "Nothing was changed. If they are the same one, run `terraform state replace-provider` first.",
                ));
            }
            instance.set("index_key", key_json(&to.key), None);
            entry.instances.push((to.key.clone(), instance));
        }
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_cached_key(|(resource, _)| {
            (module_text(&resource.module).to_string(), !resource.is_data, resource.clone())
        });
        let written: Vec<String> =
            entries.into_iter().map(|(resource, entry)| self.entry(&resource, entry)).collect::<Result<_>>()?;
        Ok(self.layout.array(1, written))
    }

    fn entry(&self, resource: &Address, Entry { mut template, mut instances }: Entry<'a>) -> Result<String> {
        // The sort is stable, so a current object stays before its deposed ones.
        instances.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some((last, _)) = instances.last().filter(|_| self.writes_each || template.get("each").is_some()) {
            let each = Some(last)
                .filter(|key| **key != Key::None)
                .map(|key| string(if key.name().is_some() { "map" } else { "list" }));
            template.set("each", each, Some("name"));
        }
        for (_, instance) in instances.iter_mut().filter(|_| !self.renames.is_empty()) {
            self.follow_renames(resource, instance)?;
        }
        let instances = instances.iter().map(|(_, instance)| self.layout.object(4, instance));
        template.set("instances", Some(self.layout.array(3, instances)), None);
        Ok(self.layout.object(2, &template))
    }

    fn follow_renames(&self, resource: &Address, instance: &mut Fields<'a>) -> Result<()> {
        let old = dependencies(instance)?;
        if old.iter().any(|name| self.renames.contains_key(name)) {
            let renamed = |name| self.renames.get(name).map_or_else(|| vec![name], |names| names.iter().collect());
            let mut new: BTreeSet<&String> = old.iter().flat_map(renamed).collect();
            new.remove(&resource.block().to_string());
            set_dependencies(instance, &Vec::from_iter(new), &self.layout);
        }
        Ok(())
    }
}

/// Terraform takes the configuration of a declared instance from the code, so a folded alias needs no edit.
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
