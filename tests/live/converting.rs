//! What the tests of `tfrekey convert` share.

use std::collections::BTreeMap;

use serde_json::json;

use crate::project::{Project, only_destroys};
use crate::sandbox::{Run, items};

pub const NAMES: &str = "variable \"names\" {\n  type    = list(string)\n  default = [\"web\", \"api\", \"db\"]\n}\n";

pub fn block(name: &str, body: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n")
}

pub fn listed() -> String {
    NAMES.to_owned() + &block("a", "  count = length(var.names)\n  input = var.names[count.index]")
}

pub fn deployed(program: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(program);
    files.iter().for_each(|(name, text)| project.write(name, text));
    project.init();
    project.apply();
    project
}

impl Project {
    pub fn convert(&self, arguments: &[&str]) -> Run {
        self.tfrekey(&[&["convert", "--yes"], arguments].concat())
    }

    pub fn contents(&self) -> BTreeMap<String, String> {
        self.files()
            .into_iter()
            .filter(|name| !name.starts_with(".terraform") && !name.starts_with(".git/"))
            .map(|name| (name.clone(), self.read(&name)))
            .collect()
    }

    #[track_caller]
    pub fn assert_only_moves(&self) {
        assert_eq!(self.counts(), only_destroys(0));
        let plan = self.json("plan.json");
        let mut outputs = plan["output_changes"].as_object().into_iter().flatten();
        assert!(outputs.all(|(_, change)| change["actions"] == json!(["no-op"])));
        assert!(items(&plan["resource_changes"]).any(|change| change["previous_address"].is_string()));
    }

    #[track_caller]
    pub fn assert_refuses(&self, arguments: &[&str], cause: &str) -> Run {
        let before = self.contents();
        let run = self.convert(arguments).exits(2).says(cause);
        assert_eq!(self.contents(), before);
        run
    }
}
