//! Which settings of a workspace's backend are written in its code, and which come from elsewhere.

use serde_json::Value;

use super::workspace::Workspace;
use crate::code::{Block, File};

/// A setting with one of these in its name says who asks for the state, and not where that is.
const CREDENTIALS: [&str; 7] = ["password", "token", "access_key", "secret_key", "client_", "credentials", "username"];

impl Workspace {
    fn backend_block(&self) -> Option<&Block> {
        self.code.root_files().iter().rev().find_map(File::backend)
    }

    /// Whether `init` or the environment says where the state is, because the code leaves that open.
    pub fn has_partial_backend(&self) -> bool {
        let Some(block) = self.backend_block() else { return false };
        let is_in_code = |name: &str| block.argument(name).is_some() || block.nested(name).is_some();
        let is_set = |value: &Value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
        let mut settings = self.record.settings().as_object().into_iter().flatten();
        let is_given = settings.any(|(name, value)| {
            is_set(value) && !is_in_code(name) && !CREDENTIALS.iter().any(|word| name.contains(word))
        });
        // These have no default, so an environment variable such as TF_HTTP_ADDRESS stands in for them.
        let is_left_out = match self.backend() {
            "local" => false,
            "http" => !is_in_code("address"),
            "pg" => !is_in_code("conn_str"),
            "cloud" | "remote" => !is_in_code("workspaces"),
            _ => block.arguments.is_empty() && block.blocks.is_empty(),
        };
        is_given || is_left_out
    }

    /// Whether the backend's settings refer to variables or local values, as OpenTofu allows.
    pub fn has_computed_backend(&self) -> bool {
        let mut values = self.backend_block().into_iter().flat_map(Block::values);
        // In JSON, the settings are read as plain text, so their references are not in the syntax tree.
        values.any(|value| ["var.", "local."].iter().any(|name| value.code().contains(name)))
    }

    /// What `init` has recorded for a setting of the backend. `None` if the backend has no such setting.
    pub fn backend_setting(&self, name: &str) -> Option<&Value> {
        self.record.settings().get(name)
    }

    /// Whether both were initialised with the same settings.
    pub fn shares_backend_with(&self, workspace: &Self) -> bool {
        self.record.settings() == workspace.record.settings()
    }
}
