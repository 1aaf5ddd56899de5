//! What `terraform init` has recorded in the data directory: where the state is kept, and the selected workspace.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::workspace::Workspace;
use crate::system::links::link;
use crate::system::platform::{create_private, create_private_folders};
use crate::system::temp::PrivateFolder;

/// The record of the backend. It is empty if the code has no backend.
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

    /// A workspace's state file, relative to the working directory, if the backend is the local one.
    pub fn local_state(&self, workspace: &str) -> Option<PathBuf> {
        (self.backend() == "local").then(|| match workspace {
            "default" => PathBuf::from(self.setting("/path").unwrap_or("terraform.tfstate")),
            name => Path::new(self.setting("/workspace_dir").unwrap_or("terraform.tfstate.d"))
                .join(name)
                .join("terraform.tfstate"),
        })
    }
}

impl Workspace {
    /// Makes a data folder in `folder` that is like the real one, but records another backend.
    ///
    /// Terraform trusts a record for as long as its hash matches the code's backend block, so the hash stays.
    pub(super) fn data_folder_with_backend(
        &self,
        backend: &str,
        settings: Value,
        folder: &PrivateFolder,
    ) -> Result<PathBuf> {
        let mut record = self.record.0.clone();
        record["backend"]["type"] = backend.into();
        record["backend"]["config"] = settings;
        let data_folder = folder.path().join("data");
        mirror(&self.data_folder, &data_folder)?;
        create_private(&data_folder.join("terraform.tfstate"))?.write_all(record.to_string().as_bytes())?;
        Ok(data_folder)
    }
}

/// Links every entry of `from` into `to`, except for states and for what would lead Terragrunt to a state.
pub fn mirror(from: &Path, to: &Path) -> Result<()> {
    create_private_folders(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let name = entry?.file_name();
        let text = name.to_string_lossy();
        let is_wanted = !text.trim_start_matches('.').starts_with("terraform.tfstate") && text != "terragrunt.hcl";
        if is_wanted && to.join(&name).symlink_metadata().is_err() {
            link(&from.join(&name), &to.join(&name)).context("cannot make a link in the temporary folder")?;
        }
    }
    Ok(())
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
