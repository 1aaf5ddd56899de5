//! What the tests of removing a member share. They know an object by its id, since its address may change.

use std::collections::BTreeSet;

use serde_json::json;

use crate::converting::{NAMES, block};
use crate::project::Project;
use crate::sandbox::{Run, items};
use crate::states::{address, objects};

/// The objects of the member `web` in [`servers`].
pub const WEB: [&str; 2] = ["terraform_data.server[0]", "terraform_data.disk[0]"];
/// The objects of the member `api` in [`servers`].
pub const API: [&str; 2] = ["terraform_data.server[1]", "terraform_data.disk[1]"];

/// The members `web`, `api` and `db`. Each has a server, whose port comes from its position, and a disk.
pub fn servers() -> String {
    let server = "  count = length(var.names)\n  input = { name = var.names[count.index], port = 8000 + count.index }";
    let disk = "  count = length(var.names)\n  input = terraform_data.server[count.index].id";
    NAMES.to_owned() + &block("server", server) + &block("disk", disk)
}

impl Project {
    pub fn retire(&self, arguments: &[&str]) -> Run {
        self.tfrekey(&[&["retire", "--yes"], arguments].concat())
    }

    /// The ids that the objects at these addresses have in the state.
    #[track_caller]
    pub fn ids(&self, addresses: &[impl AsRef<str>]) -> BTreeSet<String> {
        let objects = objects(&self.pull());
        let id = |text: &str| {
            let Some(object) = objects.get(&(address(&json!(text)), None)) else { panic!("the state has no {text}") };
            object["attributes"]["id"].as_str().unwrap().to_owned()
        };
        addresses.iter().map(|text| id(text.as_ref())).collect()
    }

    /// A new plan destroys the objects with these ids, updates the `consumers`, and changes nothing else.
    #[track_caller]
    pub fn assert_destroys(&self, ids: &BTreeSet<String>, consumers: &[&str]) {
        let (plan, mut destroyed, mut others) = (self.plan(), BTreeSet::new(), Vec::new());
        for resource in items(&plan["resource_changes"]) {
            let change = &resource["change"];
            if change["actions"] == json!(["delete"]) {
                destroyed.insert(change["before"]["id"].as_str().unwrap().to_owned());
            } else if change["actions"] != json!(["no-op"]) {
                others.push(json!([resource["address"], change["actions"]]));
            }
        }
        let updates: Vec<_> = consumers.iter().map(|consumer| json!([consumer, ["update"]])).collect();
        assert_eq!((&destroyed, others), (ids, updates), "{}", self.code());
    }

    /// `retire` leaves the state as it is. The next plan destroys `objects`, and changes nothing else.
    #[track_caller]
    pub fn assert_retires(&self, arguments: &[&str], objects: &[&str]) -> Run {
        let (ids, state) = (self.ids(objects), self.pull());
        let run = self.retire(arguments).exits(0);
        assert_eq!(self.pull(), state);
        self.assert_destroys(&ids, &[]);
        run
    }

    /// `retire` ends with this status, names the cause, and changes no file.
    #[track_caller]
    pub fn assert_keeps(&self, arguments: &[&str], status: i32, cause: &str) -> Run {
        let before = self.contents();
        let run = self.retire(arguments).exits(status).says(cause);
        assert_eq!(self.contents(), before);
        run
    }

    /// The code and the variable files, for the message of a failed test.
    fn code(&self) -> String {
        let files = self.contents().into_iter().filter(|(name, _)| name.ends_with(".tf") || name.ends_with(".tfvars"));
        files.map(|(name, text)| format!("## {name}\n{text}")).collect()
    }
}
