//! The other workspaces of a directory.

use anyhow::Result;

use super::workspace::Workspace;
use crate::model::state::State;

impl Workspace {
    /// Every workspace of the directory, this one included.
    pub fn names(&self) -> Result<Vec<String>> {
        let others = self.working_folder.join(self.record.setting("/workspace_dir").unwrap_or("terraform.tfstate.d"));
        if self.backend() == "http" || (self.backend() == "local" && !others.exists()) {
            return Ok(vec![self.name.clone()]);
        }
        Ok(listed_names(&self.list()?))
    }

    /// Equal for two that keep their states in the same place. It may hold a secret.
    pub fn storage(&self) -> String {
        match self.local_state() {
            Some(path) => path.canonicalize().unwrap_or(path).to_string_lossy().into_owned(),
            None => format!("{} {} {}", self.backend(), self.record.settings(), self.name),
        }
    }

    /// Whether a workspace that exists is known to have no objects.
    pub fn is_empty(&self, name: &str) -> bool {
        let has_none = |text: Vec<u8>| {
            text.trim_ascii().is_empty()
                || State::from_json(text).is_ok_and(|state| state.objects.keys().all(|address| address.is_data))
        };
        match self
            .record
            .local_state(name)
            .filter(|_| !self.is_wrapped && !self.is_encrypted())
            .map(|path| self.working_folder.join(path))
        {
            Some(path) => !path.exists() || std::fs::read(path).is_ok_and(has_none),
            None => self.call(&["state", "pull"]).env("TF_WORKSPACE", name).stdout("").is_ok_and(has_none),
        }
    }
}

/// Terragrunt may put its own prefix before each line, and Terraform a note below the list.
fn listed_names(listed: &str) -> Vec<String> {
    let name = |line: &str| match line.rsplit(": ").next()?.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["*", name] if !name.ends_with(':') && !name.starts_with('[') => Some(name.to_owned()),
        _ => None,
    };
    listed
        .lines()
        .skip_while(|line| line.trim().is_empty())
        .take_while(|line| !line.trim().is_empty())
        .filter_map(name)
        .collect()
}

#[test]
fn workspaces_are_read_behind_a_prefix_and_above_a_note() {
    let listed = "  default\n10:00:00.000 STDOUT tofu: * prod\n\nThe active workspace is being overridden using the\nvariable.\n";
    assert_eq!(listed_names(listed), ["default", "prod"]);
}
