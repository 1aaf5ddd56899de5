//! A private copy of a configuration with other code in it. It has no backend, and uses the installed providers and
//! modules, so it needs no `init`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use hcl_edit::Span;
use serde_json::{Value, json};

use super::options;
use super::planning::{Commands, PLAN, SHOW};
use super::program::Invocation;
use super::workspace::Workspace;
use crate::base::splice::{Edit, splice};
use crate::code::outline::File;
use crate::model::address::{Address, ModulePath, Segment};
use crate::model::plan::Plan;
use crate::model::sources::{SourceFile, Sources};
use crate::rewrite::for_copy::{DATA_WORDS, Surroundings, deferring_data_sources};
use crate::rewrite::probe::{self, Probe};
use crate::system::links::link;
use crate::system::overlay::Overlay;
use crate::system::platform::create_private_folders;
use crate::system::sources::{is_local, normalise, read_sources};
use crate::system::temp::PrivateFolder;

/// What the copy has in place of a file of today.
#[derive(PartialEq, Eq)]
pub enum Replacement {
    File(Vec<u8>),
    Link(PathBuf),
    Nothing,
}

/// By absolute paths without links in them. The files may lie outside the directory.
pub type Replacements = BTreeMap<PathBuf, Replacement>;

pub struct PrivateCopy<'w> {
    workspace: &'w Workspace,
    folder: PrivateFolder,
    overlay: Overlay,
    /// The real directory, without links in its path.
    directory: PathBuf,
    /// Each module's folder, as Terraform spells `path.module`.
    modules: BTreeMap<ModulePath, PathBuf>,
    pub sources: Sources,
}

impl Workspace {
    /// Why a private copy would not plan as the directory does.
    pub fn obstacle_to_copying(&self) -> Option<&'static str> {
        if self.run_by_terragrunt().is_some() {
            Some("Terragrunt supplies the code and its inputs")
        } else {
            self.runs_remotely().then_some("this backend keeps the variables remotely")
        }
    }

    /// As `terraform fmt` has it. `None` if that fails.
    pub fn format(&self, code: &str) -> Option<String> {
        let call = self.engine.call(&self.working_folder, &["fmt", "-no-color"]).args(["-"]);
        String::from_utf8(call.input(code).stdout("").ok()?).ok().filter(|formatted| !formatted.is_empty())
    }

    /// The files that `-var-file` names.
    pub fn variable_files(&self) -> Vec<PathBuf> {
        let words = self.environment.plan_options();
        options::variables(&words).filter(|(option, _)| *option == "var-file").map(|(_, file)| file.into()).collect()
    }

    /// A variable that `-var` sets, though the root module does not declare it.
    pub fn undeclared_variable(&self) -> Option<String> {
        let given = options::variables(&self.environment.arguments).filter(|(option, _)| *option == "var");
        given.map(|(_, value)| name_in(value)).find(|name| !self.sources.declares_variable(name)).map(Into::into)
    }

    /// Whether `TF_CLI_ARGS_apply` has a `-var` or a `-var-file` that plans do not get.
    pub fn applies_with_other_variables(&self) -> bool {
        let (plan, apply) = (self.environment.plan_options(), options::of_apply(&self.environment.variables));
        options::variables(&apply).any(|applied| options::variables(&plan).all(|planned| planned != applied))
    }

    /// Whether `-var` or the environment sets a variable.
    pub fn is_given(&self, variable: &str) -> bool {
        let words = self.environment.plan_options();
        self.program.variable(&format!("TF_VAR_{variable}")).is_some()
            || options::variables(&words).any(|(option, value)| option == "var" && name_in(value) == variable)
    }
}

impl<'w> PrivateCopy<'w> {
    pub fn new(workspace: &'w Workspace, replaced: &Replacements) -> Result<Self> {
        if let Some(obstacle) = workspace.obstacle_to_copying() {
            bail!(obstacle);
        }
        let (folder, directory) = (PrivateFolder::new()?, workspace.working_folder.canonicalize()?);
        let overlay = Overlay::new(folder.path().canonicalize()?.join("code"), &directory)?;
        // Only today's providers are installed.
        for (path, replacement) in replaced.iter().filter(|(path, _)| !path.ends_with(".terraform.lock.hcl")) {
            match replacement {
                Replacement::File(content) => overlay.write(path, content)?,
                Replacement::Link(target) => overlay.link(path, target)?,
                Replacement::Nothing => drop(overlay.remove(path)?),
            }
        }
        for state in ["terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d"] {
            overlay.remove(&directory.join(state))?;
        }
        let sources = read_sources(&overlay.path(&directory), &workspace.data_folder, workspace.release.engine);
        let mut copy = Self { workspace, folder, overlay, directory, modules: BTreeMap::new(), sources };
        copy.install_modules()?;
        copy.remove_backend()?;
        Ok(copy)
    }

    /// The real folder of a module, whose path has no keys. Calls with the same source share one.
    pub fn folder_of(&self, module: &[Segment]) -> Option<PathBuf> {
        Some(normalise(&self.directory.join(self.modules.get(module)?)))
    }

    /// Adds a file, by the path that it would really have.
    pub fn add(&self, path: &Path, text: &str) -> Result<()> {
        Ok(self.overlay.write(path, text.as_bytes())?)
    }

    /// Edits each file that has one of `words` in it, in downloaded modules too.
    pub fn edit(&self, words: &[&str], edits: impl Fn(&File) -> Vec<Edit>) -> Result<()> {
        // Earlier edits, and the removal of the backend, are not in `self.sources`.
        let data = self.folder.path().join("data");
        let sources = read_sources(&self.overlay.path(&self.directory), &data, self.workspace.release.engine);
        let folders = sources.folders().filter_map(|(module, folder)| Some((self.folder_of(module)?, folder)));
        for (path, folder) in folders.collect::<BTreeMap<_, _>>() {
            for file in folder.files.iter().filter(|file| words.iter().any(|word| file.text.contains(word))) {
                let name = Path::new(&file.name).file_name().unwrap_or_default();
                self.add(&path.join(name), &splice(&file.text, edits(&File::new(file)))?)?;
            }
        }
        Ok(())
    }

    /// Gives `abspath()` and `path.cwd` the values that they have in the real directory, and `plantimestamp()` one
    /// value for all copies. A data source can then write to the real directory, so this is for today's code only.
    pub fn imitate_real_directory(&self) -> Result<()> {
        static STARTED: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);
        let spelled = |path: &Path| {
            let path = dunce::simplified(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            path.trim_end_matches('/').to_owned()
        };
        let top = self.directory.ancestors().last().unwrap_or(&self.directory);
        let surroundings = Surroundings {
            working_directory: spelled(&self.workspace.start.canonicalize()?),
            path_prefixes: [spelled(&self.overlay.path(top)), spelled(top)],
            timestamp: humantime::format_rfc3339_seconds(*STARTED).to_string(),
        };
        self.edit(Surroundings::WORDS, |file| surroundings.edits(file))
    }

    /// Leaves the data sources that might write outside the copy unread, so that their values are unknown.
    pub fn defer_data_sources(&self) -> Result<()> {
        const PENDING: &str = "pending";
        let resource = Probe { count: None, expression: "true".into() }.code(PENDING);
        for folder in self.modules.keys().filter_map(|module| self.folder_of(module)).collect::<BTreeSet<_>>() {
            self.add(&folder.join("tfrekey_pending.tf"), &resource)?;
        }
        self.edit(DATA_WORDS, |file| deferring_data_sources(file, &probe::name(PENDING)))
    }

    /// Plans against `state`, without a refresh. Of the user's arguments, it takes only the variables.
    pub fn plan(&self, state: &str, activity: &str) -> Result<Plan> {
        self.plan_only(state, &[], activity)
    }

    /// Only `targets` and what they need, if there are any.
    pub fn plan_only(&self, state: &str, targets: &[Address], activity: &str) -> Result<Plan> {
        self.store(state)?;
        let targets = targets.iter().map(|target| format!("-target={target}"));
        let arguments: Vec<String> = targets.chain(self.variables()).collect();
        let plan = self.call(PLAN).args(["-refresh=false"]);
        let commands = Commands { plan, arguments: &arguments, show: self.call_with_keys(SHOW) };
        match self.workspace.run_plan(commands, &self.folder, activity)? {
            Plan { failure: Some(failure), .. } => Err(failure.into()),
            plan => Ok(plan),
        }
    }

    fn store(&self, state: &str) -> Result<()> {
        let file = self.directory.join(match self.workspace.name.as_str() {
            "default" => "terraform.tfstate".into(),
            name => Path::new("terraform.tfstate.d").join(name).join("terraform.tfstate"),
        });
        if self.workspace.is_encrypted() {
            self.overlay.remove(&file)?;
            self.workspace.check_is_scratch(self.call_with_keys(&["state", "pull"]))?;
            return self.call_with_keys(&["state", "push"]).args(["-"]).input(state).stdout("").map(drop);
        }
        self.add(&file, state).context("cannot write the scratch state")
    }

    fn call(&self, arguments: &[&str]) -> Invocation {
        let call = self.workspace.engine.call(&self.overlay.path(&self.directory), arguments);
        call.env("TF_DATA_DIR", self.folder.path().join("data")).env("TF_WORKSPACE", &self.workspace.name)
    }

    /// OpenTofu needs the variables in every command.
    fn call_with_keys(&self, arguments: &[&str]) -> Invocation {
        let needs_variables = self.workspace.variables().next().is_some();
        self.call(arguments).args(self.variables().filter(|_| needs_variables))
    }

    /// Without those that this code does not have, which Terraform would reject.
    fn variables(&self) -> impl Iterator<Item = String> {
        let applies = |(option, value): &(&str, &str)| match *option {
            "var" => self.sources.declares_variable(name_in(value)),
            _ => self.overlay.path(&self.directory).join(value).exists(),
        };
        let variables = options::variables(&self.workspace.environment.arguments).filter(applies);
        variables.map(|(option, value)| format!("-{option}={value}"))
    }

    /// Makes a data folder as `init` would: with this code's local modules, and without the record of a backend.
    fn install_modules(&mut self) -> Result<()> {
        let (real, data) = (&self.workspace.data_folder, self.folder.path().join("data"));
        create_private_folders(&data.join("modules"))?;
        for name in ["providers", "plugins", "plugin_path"].into_iter().filter(|name| real.join(name).exists()) {
            link(&real.join(name), &data.join(name))?;
        }
        let manifest = fs::read(real.join("modules").join("modules.json")).unwrap_or_default();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
        let installed = manifest["Modules"].as_array().into_iter().flatten();
        let installed: BTreeMap<_, _> = installed.map(|record| (record["Key"].as_str(), record)).collect();
        let mut records = vec![json!({ "Key": "", "Source": "", "Dir": "." })];
        let mut own = BTreeSet::from([self.directory.clone()]);
        self.modules.insert(ModulePath::default(), PathBuf::new());
        let folders: BTreeMap<_, _> = self.sources.folders().collect();
        for &module in folders.keys() {
            let Some((call, parent)) = module.split_last() else { continue };
            let calls = folders.get(&ModulePath::from(parent)).map(|folder| folder.calls()).unwrap_or_default();
            let source = calls.into_iter().find(|(name, _)| **name == call.name).and_then(|(_, source)| source);
            let key = module.iter().map(|call| &*call.name).collect::<Vec<_>>().join(".");
            let known = installed.get(&Some(&*key));
            let (mut record, folder) = match (source.filter(|source| is_local(source)), self.modules.get(parent), known)
            {
                (Some(source), Some(parent), _) => {
                    let folder = normalise(&parent.join(source.replace('\\', "/")));
                    own.insert(normalise(&self.directory.join(&folder)));
                    (json!({ "Key": key, "Source": source }), folder)
                }
                (.., Some(&record)) => (record.clone(), record["Dir"].as_str().unwrap_or_default().into()),
                _ => continue,
            };
            let seen = if folder.is_absolute() { self.overlay.path(&folder) } else { folder.clone() };
            record["Dir"] = if seen.as_os_str().is_empty() { ".".into() } else { seen.to_string_lossy().into() };
            records.push(record);
            self.modules.insert(module.clone(), folder);
        }
        fs::write(data.join("modules").join("modules.json"), json!({ "Modules": records }).to_string())?;
        Ok(own.iter().try_for_each(|folder| self.overlay.detach(folder))?)
    }

    /// One that is missed stops the plan, since the data folder has no record of it.
    fn remove_backend(&self) -> Result<()> {
        for file in self.sources.root_files() {
            if let Some((name, text)) = Path::new(&file.name).file_name().zip(without_backend(file)?) {
                self.add(&self.directory.join(name), &text)?;
            }
        }
        Ok(())
    }
}

/// `None` if the file has none.
fn without_backend(file: &SourceFile) -> Result<Option<String>> {
    const BACKENDS: [&str; 2] = ["backend", "cloud"];
    if file.kind.is_json {
        let mut code: Value = serde_json::from_str(&file.text)?;
        let blocks = match code.get_mut("terraform") {
            Some(Value::Array(blocks)) => blocks.iter_mut().collect(),
            block => Vec::from_iter(block),
        };
        let blocks = blocks.into_iter().filter_map(Value::as_object_mut);
        let removed = blocks.flat_map(|block| BACKENDS.map(|name| block.remove(name))).flatten().count();
        return Ok((removed > 0).then(|| code.to_string()));
    }
    let blocks = file.body.get_blocks("terraform").flat_map(|block| block.body.blocks());
    let spans = blocks.filter(|block| BACKENDS.contains(&block.ident.as_str())).filter_map(Span::span);
    let edits: Vec<_> = spans.map(|range| Edit { range, text: String::new() }).collect();
    Ok((!edits.is_empty()).then(|| splice(&file.text, edits)).transpose()?)
}

fn name_in(assignment: &str) -> &str {
    assignment.split('=').next().unwrap_or_default().trim()
}
