//! Takes objects out of one state and puts them into another. Their attributes keep their bytes.

use rustc_hash::FxHashSet;

use super::layout::{Layout, string};
use super::resources::{self, dependencies, set_dependencies};
use super::{malformed, parse, rekey_at};
use crate::base::error::Result;
use crate::model::address::{Address, Segment, module_text};
use crate::model::moves::MoveSet;
use crate::model::state::State;
use crate::model::value::raw::RawObject;
use crate::report::across::module_of;

/// A state without objects, for a destination that has none yet. It is stamped with the release of `like`.
pub fn blank(like: &State, lineage: &str) -> Result<State> {
    let top: RawObject<'_> = parse(&like.text)?;
    let release = top.get("terraform_version").ok_or_else(malformed)?.get();
    State::from_json(format!(
        "{{\n  \"version\": 4,\n  \"terraform_version\": {release},\n  \"serial\": 0,\n  \"lineage\": {},\n  \"outputs\": {{}},\n  \"resources\": []\n}}\n",
        string(lineage)
    ))
}

/// `state` without these objects, and without dependencies on blocks that have no others. The serial stays.
pub fn without(state: &State, is_leaving: impl Fn(&Address) -> bool) -> Result<State> {
    let mut gone: FxHashSet<String> =
        state.objects.keys().filter(|own| is_leaving(own)).map(|own| own.block().to_string()).collect();
    state.objects.keys().filter(|own| !is_leaving(own)).for_each(|own| _ = gone.remove(&own.block().to_string()));
    let layout = Layout::of(&state.text);
    let staying =
        entries(state, &layout, |own| !is_leaving(own), &[], |name| (!gone.contains(name)).then(|| name.to_owned()))?;
    resources::replaced(state, &layout, staying)
}

/// `host` with copies of some of `source`'s objects inside `module`. They still depend on each other, and on nothing
/// that stays behind: the host may have another resource of that name.
pub fn with_copies(host: &State, source: &State, objects: &FxHashSet<&Address>, module: &[Segment]) -> Result<State> {
    let blocks: FxHashSet<String> = objects.iter().map(|own| own.block().to_string()).collect();
    let inside = |name: &str| blocks.contains(name).then(|| format!("{}.{name}", module_text(module)));
    let layout = Layout::of(&host.text);
    let mut all = entries(host, &layout, |_| true, &[], |name| Some(name.to_owned()))?;
    all.extend(entries(source, &layout, |own| objects.contains(own), module, inside)?);
    resources::replaced(host, &layout, all)
}

/// `host` with copies of `source`'s objects at their new addresses. The serial stays.
pub fn with_arrivals(host: &State, source: &State, pairs: &[(Address, Address)]) -> Result<State> {
    let module = module_of(0);
    let copied = with_copies(host, source, &pairs.iter().map(|(from, _)| from).collect(), &module)?;
    let moves = MoveSet::new(pairs.iter().map(|(from, to)| (from.in_module(0, &module), to.clone())))?;
    State::from_json(rekey_at(&copied, &moves, host.version.serial)?)
}

/// The entries of `resources`, with the wanted instances only, inside `module`, and with each dependency renamed or
/// dropped.
fn entries(
    state: &State,
    layout: &Layout<'_>,
    is_wanted: impl Fn(&Address) -> bool,
    module: &[Segment],
    rename: impl Fn(&str) -> Option<String>,
) -> Result<Vec<String>> {
    resources::rewritten(state, layout, module, |address, mut instance| {
        if !is_wanted(address) {
            return Ok(None);
        }
        let old = dependencies(&instance)?;
        let new: Vec<String> = old.iter().filter_map(|name| rename(name)).collect();
        if new != old {
            set_dependencies(&mut instance, &new, layout);
        }
        Ok(Some(instance))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn state(resources: &[(&str, &[&str])]) -> State {
        let entry = |(name, needs): &(&str, &[&str])| {
            let instance = json!({"index_key": 0, "attributes": {"id": name}, "dependencies": needs});
            json!({"mode": "managed", "type": "t", "name": name, "provider": "provider[\"p\"]", "instances": [instance]})
        };
        let resources: Vec<Value> = resources.iter().map(entry).collect();
        State::from_json(json!({"version": 4, "serial": 3, "lineage": "l", "resources": resources}).to_string())
            .unwrap()
    }

    fn needs(state: &State) -> Value {
        let state: Value = serde_json::from_str(&state.text).unwrap();
        let entry =
            |own: &Value| (own["name"].as_str().unwrap().to_owned(), own["instances"][0]["dependencies"].clone());
        state["resources"].as_array().unwrap().iter().map(entry).collect()
    }

    #[test]
    fn dependencies_name_only_what_is_in_the_same_state() {
        let source =
            state(&[("net", &[]), ("key", &["t.net"]), ("host", &["t.key", "t.net"]), ("dns", &["t.host", "t.net"])]);
        let pairs = [("t.key[0]", "t.token[\"a\"]"), ("t.host[0]", "t.host[\"a\"]")]
            .map(|(from, to)| (from.parse().unwrap(), to.parse().unwrap()));
        let destination = with_arrivals(&state(&[("net", &[])]), &source, &pairs).unwrap();
        assert_eq!(needs(&destination), json!({"host": ["t.token"], "net": [], "token": null}));
        let rest = without(&source, |own| pairs.iter().any(|(from, _)| from == own)).unwrap();
        assert_eq!(needs(&rest), json!({"net": [], "dns": ["t.net"]}));
    }

    #[test]
    fn an_arrival_never_replaces_an_object() {
        let pair = ("t.a[0]".parse().unwrap(), "t.a[0]".parse().unwrap());
        let error = with_arrivals(&state(&[("a", &[])]), &state(&[("a", &[])]), &[pair]).unwrap_err();
        assert!(error.problem().contains("another object"));
    }
}
