//! Which state a run is about.

use std::path::PathBuf;

/// One state, as the user selects it. [`super::workspace::Workspace::open`] finds out the rest.
#[derive(Clone)]
pub struct Environment {
    pub directory: PathBuf,
    /// `None` for the one that is selected in the directory.
    pub workspace: Option<String>,
    /// For every `terraform plan`. Other commands get the variables among them where they need those.
    pub arguments: Vec<String>,
}
