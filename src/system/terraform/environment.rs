//! Which state a run is about.

use std::path::{Component, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// One state, as the user selects it. [`super::workspace::Workspace::open`] finds out the rest.
#[derive(Clone, Default)]
pub struct Environment {
    /// The name that tells it apart from the other environments of a run.
    pub name: String,
    pub directory: PathBuf,
    /// `None` stands for the workspace that is selected in the directory.
    pub workspace: Option<String>,
    /// The arguments of every `terraform plan`. Other commands get the `-var` and `-var-file` options if they need
    /// them.
    pub arguments: Vec<String>,
    /// Environment variables for every command.
    pub variables: Vec<(String, String)>,
}

impl Environment {
    /// Fills in `{name}`, `{directory}` and, if it is known, `{workspace}`. HCL's `${name}` stays as it is.
    pub fn fill(&self, text: &str) -> String {
        static PLACEHOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$?\{(name|directory|workspace)\}").expect("the pattern is valid"));
        let value = |found: &Captures<'_>| match (&found[0], &self.workspace) {
            ("{name}", _) => self.name.clone(),
            ("{directory}", _) => self.directory_name(),
            ("{workspace}", Some(workspace)) => workspace.clone(),
            (text, _) => text.to_owned(),
        };
        PLACEHOLDER.replace_all(text, value).into_owned()
    }

    /// All the options that its plans get from the user, whether typed or in `TF_CLI_ARGS*`.
    pub fn plan_options(&self) -> Vec<String> {
        super::options::of_plan(&self.variables, &self.arguments)
    }

    /// The directory, without a leading `./` or a trailing `/`.
    pub fn directory_name(&self) -> String {
        let plain: PathBuf = self.directory.components().filter(|part| *part != Component::CurDir).collect();
        if plain.as_os_str().is_empty() { ".".into() } else { plain.to_string_lossy().into_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_once() {
        let (name, workspace) = ("{workspace}".into(), Some("dev".into()));
        let environment = Environment { name, directory: "./envs/eu/".into(), workspace, ..Environment::default() };
        assert_eq!(
            environment.fill("{directory}/{workspace}-{name} ${name} {a}"),
            "envs/eu/dev-{workspace} ${name} {a}"
        );
    }
}
