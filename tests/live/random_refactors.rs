//! The states and plans of the random worlds are those that Terraform writes for their code.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::project::Project;
use crate::sandbox::{STATE, items};
use crate::states::objects;
use crate::worlds::{Recording, World};

/// The first world of each story, and a project with the code of one of its sides.
fn projects(side: &str) -> impl Iterator<Item = (String, Recording, Project)> {
    let mut seen = BTreeSet::new();
    let worlds = (0..200).map(|number| (number, World::numbered(1, number)));
    worlds.filter(move |(_, (world, _))| seen.insert(world.story)).map(move |(number, (world, recording))| {
        let project = Project::new("terraform");
        for (name, text) in world.files() {
            name.strip_prefix(side).into_iter().for_each(|name| project.write(name, &text));
        }
        project.init();
        (format!("{:?}-1-{number}", world.story), recording, project)
    })
}

#[test]
fn terraform_plans_the_same_changes() {
    let changes = |plan: &Value| -> BTreeMap<String, Value> {
        let change = |entry: &Value| {
            let change = &entry["change"];
            let fields = ["actions", "before", "after", "after_unknown", "replace_paths"].map(|field| &change[field]);
            (
                entry["address"].to_string(),
                json!([entry["module_address"], entry["index"], entry["action_reason"], fields]),
            )
        };
        items(&plan["resource_changes"]).map(change).collect()
    };
    for (name, Recording { state, plan }, project) in projects("after/") {
        project.write(STATE, state.to_string());
        let real = project.plan();
        assert_eq!(changes(&plan), changes(&real), "{name}");
        assert_eq!(plan["configuration"], real["configuration"], "{name}");
    }
}

#[test]
fn terraform_stores_the_same_attributes_and_dependencies() {
    let outline = |state: &Value| -> Vec<_> {
        let outline = |(address, object): (_, Value)| {
            let attributes: Vec<String> = object["attributes"].as_object().unwrap().keys().cloned().collect();
            (address, attributes, object["dependencies"].clone())
        };
        objects(state).into_iter().map(outline).collect()
    };
    for (name, recording, project) in projects("before/") {
        project.apply();
        assert_eq!(outline(&recording.state), outline(&project.json(STATE)), "{name}");
    }
}
