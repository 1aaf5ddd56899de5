//! What `terraform init` has recorded in the data directory: where the state is kept, and the selected workspace.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// Empty if the code has no backend.
#[derive(Default)]
pub struct Record(Value);

impl Record {
    pub fn read(data_folder: &Path) -> Self {
        let bytes = fs::read(data_folder.join("terraform.tfstate")).unwrap_or_default();
        Self(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub fn has_backend(&self) -> bool {
        self.0["backend"].is_object()
    }

    /// Whether a provider keeps the state, in place of a backend.
    pub fn has_state_store(&self) -> bool {
        self.0["state_store"].is_object()
    }

    pub fn backend(&self) -> &str {
        match self.has_state_store() {
            true => "state_store",
            false => self.0["backend"]["type"].as_str().unwrap_or("local"),
        }
    }

    /// A setting of the backend, by a path such as `/workspaces/name`, unless it is empty.
    pub fn setting(&self, pointer: &str) -> Option<&str> {
        self.0["backend"]["config"].pointer(pointer)?.as_str().filter(|value| !value.is_empty())
    }

    /// All the backend's settings, which may be secret.
    pub fn settings(&self) -> &Value {
        &self.0["backend"]["config"]
    }

    /// A workspace's state file, from the working directory, if the backend is the local one.
    pub fn local_state(&self, workspace: &str) -> Option<PathBuf> {
        (self.backend() == "local").then(|| match workspace {
            "default" => PathBuf::from(self.setting("/path").unwrap_or("terraform.tfstate")),
            name => Path::new(self.setting("/workspace_dir").unwrap_or("terraform.tfstate.d"))
                .join(name)
                .join("terraform.tfstate"),
        })
    }

    /// The text of a record that names another backend. Terraform trusts it for as long as its hash, which stays,
    /// matches the backend block.
    pub fn redirected(&self, backend: &str, settings: Value) -> String {
        let mut record = self.0.clone();
        record["backend"]["type"] = backend.into();
        record["backend"]["config"] = settings;
        record.to_string()
    }
}

pub fn selected_workspace(data_folder: &Path) -> String {
    let selected = fs::read_to_string(data_folder.join("environment")).unwrap_or_default();
    Some(selected.trim()).filter(|name| !name.is_empty()).unwrap_or("default").into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_state_store_is_not_the_local_backend() {
        assert_eq!(Record::default().local_state("default"), Some("terraform.tfstate".into()));
        let store = Record(json!({"version": 3, "state_store": {"type": "example_bucket", "config": {}, "hash": 1}}));
        assert_eq!((store.backend(), store.local_state("default")), ("state_store", None));
    }
}
