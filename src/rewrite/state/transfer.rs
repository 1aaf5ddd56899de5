//! Takes objects out of one state and puts them into another. Their attributes keep their bytes.

use rustc_hash::FxHashSet;

use super::layout::string;
use super::resources::{Resource, Resources};
use super::{malformed, parse, with_moves};
use crate::address::{Address, Segment, module_text};
use crate::base::error::Result;
use crate::base::raw_json::RawObject;
use crate::model::moves::MoveSet;
use crate::model::state::State;
use crate::report::across::module_of;

/// A state without objects, for a destination that has none yet. It names the same release of Terraform as `like`.
pub fn blank(like: &State, lineage: &str) -> Result<State> {
    let top: RawObject<'_> = parse(&like.text)?;
    let release = top.get("terraform_version").ok_or_else(malformed)?.get();
    State::from_json(format!(
        "{{\n  \"version\": 4,\n  \"terraform_version\": {release},\n  \"serial\": 0,\n  \"lineage\": {},\n  \"outputs\": {{}},\n  \"resources\": []\n}}\n",
        string(lineage)
    ))
}

/// `state` without these objects. Dependencies on a block go with its last object. The serial stays.
pub fn without(state: &State, is_leaving: impl Fn(&Address) -> bool) -> Result<State> {
    let (leaving, staying): (Vec<_>, Vec<_>) = state.objects.keys().partition(|address| is_leaving(address));
    let emptied = &block_names(leaving) - &block_names(staying);
    let mut resources = Resources::of(state)?;
    resources.retain(|address, _| !is_leaving(address));
    resources.rename_dependencies(|_, old| old.iter().filter(|name| !emptied.contains(*name)).cloned().collect())?;
    resources.into_state()
}

/// `host` with copies of some of `source`'s objects, which are put inside `module`. The copies still depend on each
/// other. They lose their dependencies on what stays behind, since the host may have another resource of that name.
pub fn with_copies(host: &State, source: &State, objects: &FxHashSet<&Address>, module: &[Segment]) -> Result<State> {
    let blocks = block_names(objects.iter().copied());
    let inside = |name: &String| blocks.contains(name).then(|| format!("{}.{name}", module_text(module)));
    let mut copies = Resources::of(source)?;
    copies.retain(|address, _| objects.contains(address));
    copies.rename_dependencies(|_, old| old.iter().filter_map(inside).collect())?;
    let mut resources = Resources::of(host)?;
    for entry in copies.entries.into_iter().filter(|entry| !entry.instances.is_empty()) {
        let copy = entry.empty_copy_at(entry.address.in_module(0, module));
        resources.entries.push(Resource { instances: entry.instances, ..copy });
    }
    resources.into_state()
}

/// `host` with copies of `source`'s objects at their new addresses. The serial stays.
pub fn with_arrivals(host: &State, source: &State, pairs: &[(Address, Address)]) -> Result<State> {
    let module = module_of(0);
    let copied = with_copies(host, source, &pairs.iter().map(|(from, _)| from).collect(), &module)?;
    let moves = MoveSet::new(pairs.iter().map(|(from, to)| (from.in_module(0, &module), to.clone())))?;
    with_moves(&copied, &moves)
}

/// The blocks of these objects, spelled as in `dependencies`.
fn block_names<'a>(objects: impl IntoIterator<Item = &'a Address>) -> FxHashSet<String> {
    objects.into_iter().map(|address| address.block().to_string()).collect()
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
            |entry: &Value| (entry["name"].as_str().unwrap().to_owned(), entry["instances"][0]["dependencies"].clone());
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
        let rest = without(&source, |address| pairs.iter().any(|(from, _)| from == address)).unwrap();
        assert_eq!(needs(&rest), json!({"net": [], "dns": ["t.net"]}));
    }

    #[test]
    fn an_arrival_never_replaces_an_object() {
        let pair = ("t.a[0]".parse().unwrap(), "t.a[0]".parse().unwrap());
        let error = with_arrivals(&state(&[("a", &[])]), &state(&[("a", &[])]), &[pair]).unwrap_err();
        assert!(error.problem().contains("another object"));
    }
}
