//! The `inputs` that are written out in a Terragrunt unit. They count as its first variable file.
//!
//! Terragrunt passes each input in a `TF_VAR_` variable. A proof runs without Terragrunt, so it sets those itself.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use crate::base::text::escape::printable;
use crate::code::{File, FileKind, Part};
use crate::rewrite::convert::Refusal;
use crate::system::code::read_code;
use crate::system::terraform::sandbox::{Content, Files, Sandbox};
use crate::system::terraform::unit::Unit;
use crate::system::terraform::workspace::Workspace;

pub struct UnitInputs {
    pub file: File,
    /// The real path of that file.
    path: PathBuf,
    /// The variables that Terraform gets from elsewhere, such as an included file, a dependency or a local value.
    from_elsewhere: BTreeSet<String>,
}

impl UnitInputs {
    /// `None` if the unit has no `terragrunt.hcl` that can be read.
    pub fn read(terragrunt: &Workspace, unit: &Unit) -> Option<Self> {
        let path = terragrunt.folder.join("terragrunt.hcl").canonicalize().ok()?;
        let file = read_code(&path, FileKind { holds_values: true, part: Part::Inputs, ..FileKind::default() }).ok()?;
        let is_from_elsewhere = |name: &&str| {
            let passed = unit.workspace.program.variable(&format!("TF_VAR_{name}"));
            let is_as_written = match (value_in(&file, name), passed) {
                (Some(Value::String(written)), passed) => written == passed.unwrap_or_default(),
                (written, Some(passed)) => {
                    written.is_some() && written == serde_json::from_str(&passed.replace("$${", "${")).ok()
                }
                (written, None) => written.is_none(),
            };
            !is_as_written || terragrunt.is_given(name) || unit.workspace.has_var_option(name)
        };
        let variables = unit.workspace.code.module(&[])?.names_after("var.");
        Some(Self { from_elsewhere: variables.filter(is_from_elsewhere).map(Into::into).collect(), file, path })
    }

    /// Whether a variable gets its value from outside this file and the variable files.
    pub fn is_given(&self, variable: &str) -> bool {
        self.from_elsewhere.contains(variable)
    }

    /// Gives a sandbox the inputs that the unit has once `files` are written.
    pub fn pass_to<'w>(&self, mut sandbox: Sandbox<'w>, files: &Files) -> Result<Sandbox<'w>> {
        let Some(Content::File(text)) = files.get(&self.path) else { return Ok(sandbox) };
        let text = String::from_utf8_lossy(text);
        let new = File::parse(self.file.name.clone(), self.file.kind, text.trim_start_matches('\u{feff}'));
        let new = new.map_err(|cause| anyhow!("the new {} does not parse: {cause}", self.file.name))?;
        let names: BTreeSet<_> = self.file.arguments.iter().chain(&new.arguments).map(|input| &input.name).collect();
        for name in names.into_iter().filter(|name| value_in(&self.file, name) != value_in(&new, name)) {
            let is_computed = |file: &File| {
                value_in(file, name).is_none() && file.inputs.iter().any(|inputs| inputs.argument(name).is_some())
            };
            if self.is_given(name) || is_computed(&self.file) || is_computed(&new) {
                bail!(Refusal::new(
                    format!("the input {} does not come from {} alone", printable(name), printable(&self.file.name)),
                    "Write it out in the unit's inputs, and run this again."
                ));
            }
            let passed = value_in(&new, name).map(|value| match value {
                Value::String(text) => text,
                value => value.to_string().replace("${", "$${"),
            });
            sandbox = sandbox.with_input(name, passed.as_deref());
        }
        Ok(sandbox)
    }
}

fn value_in(file: &File, input: &str) -> Option<Value> {
    file.arguments.iter().rfind(|argument| argument.name == input)?.value.constant()
}
