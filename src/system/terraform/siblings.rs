//! The other workspaces of a directory.

use anyhow::{Result, ensure};

use super::workspace::Workspace;
use crate::model::state::State;

impl Workspace {
    /// Every workspace of the directory, this one included.
    pub fn names(&self) -> Result<Vec<String>> {
        let others = self.working_folder.join(self.record.setting("/workspace_dir").unwrap_or("terraform.tfstate.d"));
        let has_no_others =
            self.backend() == "local" && !self.is_wrapped && others.try_exists().is_ok_and(|exists| !exists);
        // These backends refuse to list workspaces, since they have only one.
        let is_single = self.backend() == "http"
            || (self.backend() == "remote" && self.record.setting("/workspaces/name").is_some());
        if is_single || has_no_others {
            return Ok(vec![self.name.clone()]);
        }
        let names = names_in(&self.list()?);
        ensure!(!names.is_empty(), "`{} workspace list` names no workspace", self.program);
        Ok(names)
    }

    /// What `workspace list` prints.
    pub(super) fn list(&self) -> Result<String> {
        let list = ["workspace", "list"];
        let call = if self.is_tofu() { self.call(&list) } else { self.program.call(&self.start, &list) };
        call.text()
    }

    /// A text that is equal for two workspaces that keep their states in the same place. It may hold a secret.
    pub fn storage(&self) -> String {
        match self.local_state() {
            Some(path) => path.canonicalize().unwrap_or(path).to_string_lossy().into_owned(),
            None => format!("{} {} {}", self.backend(), self.record.settings(), self.name),
        }
    }

    /// Whether a workspace that exists is known to have no objects.
    pub fn is_empty(&self, name: &str) -> bool {
        self.state_of(name)
            .is_ok_and(|state| state.is_none_or(|state| state.objects.keys().all(|address| address.is_data)))
    }

    /// The state of a workspace that exists, or `None` if it has none yet.
    pub fn state_of(&self, name: &str) -> Result<Option<State>> {
        let file = self.record.local_state(name).filter(|_| !self.is_wrapped && !self.is_encrypted());
        let text = match file.map(|path| self.working_folder.join(path)) {
            Some(path) if !path.try_exists()? => return Ok(None),
            Some(path) => std::fs::read(path)?,
            None => self.call(&["state", "pull"]).env("TF_WORKSPACE", name).stdout("")?,
        };
        Ok((!text.trim_ascii().is_empty()).then(|| State::from_json(text)).transpose()?)
    }
}

/// The names in the output of `workspace list`.
///
/// Terragrunt may put a prefix before each line. Terraform may put warnings above the list, and a note below it.
fn names_in(listed: &str) -> Vec<String> {
    let lines: Vec<&str> = listed.lines().map(|line| line.rsplit(": ").next().unwrap_or(line)).collect();
    let name = |line: &&str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["*", name] if !name.ends_with(':') && !name.starts_with('[') => Some(name.to_owned()),
        _ => None,
    };
    // A blank line ends a paragraph, and so does the frame around a warning.
    let paragraphs: Vec<_> = lines.split(|line| line.trim().is_empty() || line.contains(['╷', '│', '╵'])).collect();
    let last_with = |start: &str| {
        paragraphs.iter().rfind(|lines| lines.iter().any(|line| line.starts_with(start) && name(line).is_some()))
    };
    // No name has a star if the selected workspace does not exist.
    let list = ["* ", "  ", ""].into_iter().find_map(last_with);
    list.into_iter().flat_map(|lines| lines.iter().filter_map(name)).collect()
}

#[test]
fn workspaces_are_read_behind_a_prefix_and_above_a_note() {
    let listed = "  default\n10:00:00.000 STDOUT tofu: * prod\n\nThe active workspace is being overridden using the\nvariable.\n";
    assert_eq!(names_in(listed), ["default", "prod"]);
}

#[test]
fn a_warning_above_the_list_names_no_workspace() {
    let framed = "╷\n│ Warning: Deprecated\n│ \n│ Use another\n│ instead.\n╵\n";
    let plain = "\nWarning: Deprecated\n\n  on main.tf line 2:\n   2:   }\n\nUse another\ninstead.\n\n";
    for warning in [framed, plain] {
        for list in ["  default\n* prod\n\n", "  default\n  prod\n\n"] {
            assert_eq!(names_in(&format!("{warning}{list}")), ["default", "prod"]);
        }
    }
}
