//! Where a workspace's variables come from, and whether those files or the code have changed since it was opened.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::workspace::Workspace;
use super::{options, terragrunt};
use crate::base::error::Error;
use crate::code::Code;
use crate::system::code::{automatic_variable_files, read_configuration, tidy};

/// The content of each file, by its path.
pub(super) type Contents = BTreeMap<PathBuf, Vec<u8>>;

impl Workspace {
    /// The files that `-var-file` names.
    pub fn variable_files(&self) -> Vec<PathBuf> {
        let words = self.environment.plan_options();
        options::variables(&words).filter(|(option, _)| *option == "var-file").map(|(_, file)| file.into()).collect()
    }

    /// A variable that `-var` sets, although the root module does not declare it.
    pub fn undeclared_variable(&self) -> Option<&str> {
        options::set_variables(&self.environment.arguments).find(|name| !self.code.declares_variable(name))
    }

    /// Whether `-var` or a `TF_VAR_` environment variable sets this variable.
    pub fn is_given(&self, variable: &str) -> bool {
        self.program.variable(&format!("TF_VAR_{variable}")).is_some() || self.has_var_option(variable)
    }

    pub fn has_var_option(&self, variable: &str) -> bool {
        options::set_variables(&self.environment.plan_options()).any(|name| name == variable)
    }

    /// Whether `TF_CLI_ARGS_apply` has a `-var` or a `-var-file` that plans do not get.
    pub fn applies_with_other_variables(&self) -> bool {
        let (plan, apply) = (self.environment.plan_options(), options::of_apply(&self.environment.variables));
        options::variables(&apply).any(|applied| options::variables(&plan).all(|planned| planned != applied))
    }

    /// The files that `-var-file` names, those that Terraform loads by itself, and Terragrunt's configuration.
    pub(super) fn read_variable_files(&self) -> Contents {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let automatic = automatic_variable_files(&self.working_folder).into_iter();
        let given = self.variable_files().into_iter().map(|file| self.working_folder.join(file));
        // A unit's inputs may come from any file that it includes, and those lie above it.
        let unit = self.folder.canonicalize().ok().filter(|_| self.program.is_terragrunt());
        let above = unit.iter().flat_map(|unit| unit.ancestors()).flat_map(entries);
        let included = above.filter(|file| file.extension().is_some_and(|extension| extension == "hcl"));
        // A pipe, as in `-var-file=<(...)`, can be read only once.
        let files = automatic.chain(given).chain(included).filter(|file| file.is_file());
        files.filter_map(|file| Some((tidy(&file), fs::read(&file).ok()?))).collect()
    }

    /// Fails if a plan would now read other code or other variable files than when the workspace was opened.
    pub fn check_inputs_unchanged(&self) -> Result<()> {
        if self.program.is_terragrunt() {
            // This copies an edited source into the cache, where it is read from.
            terragrunt::ask(&self.program, &self.folder)?;
        }
        let code = read_configuration(self.code_folder(), &self.data_folder, self.release.engine);
        let then = with_code(self.variable_contents.clone(), &self.code);
        let now = with_code(self.read_variable_files(), &code);
        if let Some(file) = then.keys().chain(now.keys()).find(|file| then.get(*file) != now.get(*file)) {
            bail!(Error::new(
                format!("{} has changed since it was read", file.display()),
                "Nothing was changed by this run. Run it again."
            ));
        }
        self.check_still_selected()
    }
}

fn with_code(mut contents: Contents, code: &Code) -> Contents {
    let files = code.modules().flat_map(|(_, folder)| &folder.files);
    contents.extend(files.map(|file| (PathBuf::from(&file.name), file.text.as_bytes().to_vec())));
    contents
}
