//! How much of a workspace's backend its code fixes.

use hcl_edit::structure::{Block, Body};
use serde_json::Value;

use super::workspace::Workspace;

/// A setting with one of these in its name says who asks for the state, and not where that is.
const CREDENTIALS: [&str; 7] = ["password", "token", "access_key", "secret_key", "client_", "credentials", "username"];

/// The `backend` or `cloud` block of a file.
pub fn backend_in(file: &Body) -> Option<&Block> {
    let mut blocks = file.get_blocks("terraform").flat_map(|block| block.body.blocks());
    blocks.find(|block| block.has_ident("backend") || block.has_ident("cloud"))
}

impl Workspace {
    fn backend_block(&self) -> Option<&Block> {
        let (_, root) = self.sources.folders().find(|(module, _)| module.is_empty())?;
        root.files.iter().rev().find_map(|file| backend_in(&file.body))
    }

    /// Whether `init` or the environment supplies a part of the state's place, which the code leaves open.
    pub fn has_partial_backend(&self) -> bool {
        let Some(Block { body, .. }) = self.backend_block() else { return false };
        let is_in_code = |name: &str| body.has_attribute(name) || body.has_blocks(name);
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
            _ => body.is_empty(),
        };
        is_given || is_left_out
    }

    /// Whether the backend's settings refer to variables or local values, as OpenTofu allows.
    pub fn has_computed_backend(&self) -> bool {
        self.backend_block()
            .is_some_and(|block| ["var.", "local."].iter().any(|name| block.body.to_string().contains(name)))
    }

    /// What `init` has recorded for a setting of the backend. `None` if the backend has no such setting.
    pub fn backend_setting(&self, name: &str) -> Option<&Value> {
        self.record.settings().get(name)
    }

    /// Whether both were initialised with the same settings.
    pub fn shares_backend_with(&self, other: &Self) -> bool {
        self.record.settings() == other.record.settings()
    }
}
