//! A private copy of the code with other files in it. It has no backend, and it uses the providers and modules that are
//! installed, so it needs no `init`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use serde_json::{Value, json};

use super::edits::{self, RealDirectory};
use super::overlay::Overlay;
use super::scratch::{Redirection, Scratch};
use super::{Content, Files, Sandbox};
use crate::address::ModulePath;
use crate::code::{Code, Symbol};
use crate::system::code::{is_local, normalise, read_configuration};
use crate::system::links::link;
use crate::system::platform::create_private_folders;
use crate::system::temp::PrivateFolder;
use crate::system::terraform::options;

pub struct InstalledModule {
    /// Its folder, as Terraform spells `path.module`.
    pub folder: PathBuf,
    /// Its entry in `modules.json`.
    record: Value,
    /// Whether it is the root module, or is called by a relative path.
    is_local: bool,
}

/// The modules that `init` would record for `code`. Local ones follow the code, which may be an old commit's.
/// Downloaded ones are those that are installed today.
pub fn installed_modules(code: &Code, data_folder: &Path) -> BTreeMap<ModulePath, InstalledModule> {
    let manifest = fs::read(data_folder.join("modules").join("modules.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let records = manifest["Modules"].as_array().into_iter().flatten();
    let records: BTreeMap<_, _> = records.filter_map(|record| Some((record["Key"].as_str()?, record))).collect();

    let root = InstalledModule { folder: PathBuf::new(), record: json!({ "Key": "", "Source": "" }), is_local: true };
    let mut modules = BTreeMap::from([(ModulePath::default(), root)]);
    // In this order, a module comes before those that it calls.
    for (module, _) in code.modules() {
        let Some((_, parent)) = module.split_last() else { continue };
        let source = code.declaration(&Symbol::of_call(module)).and_then(|call| call.value("source")?.string());
        let key = module.iter().map(|call| &*call.name).collect::<Vec<_>>().join(".");
        let installed = match (source.filter(|source| is_local(source)), modules.get(parent), records.get(&*key)) {
            (Some(source), Some(parent), _) => InstalledModule {
                folder: normalise(&parent.folder.join(source.replace('\\', "/"))),
                record: json!({ "Key": key, "Source": source }),
                is_local: true,
            },
            (.., Some(&record)) => InstalledModule {
                folder: record["Dir"].as_str().unwrap_or_default().into(),
                record: record.clone(),
                is_local: false,
            },
            _ => continue,
        };
        modules.insert(module.clone(), installed);
    }
    modules
}

impl Sandbox<'_> {
    /// The code as a plan with these files would read it.
    pub fn read(&self, files: &Files) -> Result<Code> {
        let folder = PrivateFolder::new()?;
        let root = self.overlay(files, &folder)?.path(&self.directory);
        Ok(read_configuration(&root, &self.workspace.data_folder, self.workspace.release.engine))
    }

    /// Makes the copy in `folder`. Of the user's arguments, its plans get only the variables.
    pub(super) fn copy<'s>(&'s self, files: &Files, folder: &'s PrivateFolder) -> Result<Scratch<'s>> {
        let (workspace, overlay) = (self.workspace, self.overlay(files, folder)?);
        let (root, data_folder) = (overlay.path(&self.directory), folder.path().join("data"));
        self.install(&overlay, &data_folder)?;
        let code = read_configuration(&root, &data_folder, workspace.release.engine);
        self.adapt_code(&code, &overlay)?;

        // Terraform rejects a variable that the code does not declare, and an old commit may lack one.
        let as_option = |(option, value): (&str, &str)| {
            let exists = match option {
                "var" => code.declares_variable(options::variable_name(value)),
                _ => root.join(value).exists(),
            };
            exists.then(|| overlay.variable_option(option, value))
        };
        let program = self.engine.clone().with_variable("TF_DATA_DIR", data_folder);
        Ok(Scratch {
            workspace,
            folder,
            program: program.with_variable("TF_WORKSPACE", &workspace.name),
            plan_arguments: options::variables(&workspace.environment.arguments).filter_map(as_option).collect(),
            variables: workspace.variables().filter_map(as_option).collect(),
            redirection: Redirection::None,
            start: root.clone(),
            states: root,
        })
    }

    /// A view of the file system that has the sandbox's files and these, and none of the directory's states.
    fn overlay(&self, files: &Files, folder: &PrivateFolder) -> Result<Overlay> {
        let overlay = Overlay::new(folder, &self.directory)?;
        self.put_files(files, &overlay)?;
        for state in ["terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d"] {
            overlay.remove(&self.directory.join(state))?;
        }
        Ok(overlay)
    }

    /// Puts the sandbox's files into a view, and then these.
    pub(super) fn put_files(&self, files: &Files, overlay: &Overlay) -> io::Result<()> {
        // Only today's providers are installed, so today's lock file stays.
        for (path, content) in self.files.iter().chain(files).filter(|(path, _)| !path.ends_with(".terraform.lock.hcl"))
        {
            let path = self.directory.join(path);
            match content {
                Content::File(bytes) => overlay.write(&path, bytes)?,
                Content::Link(target) => overlay.link(&path, target)?,
                Content::Removed => drop(overlay.remove(&path)?),
            }
        }
        Ok(())
    }

    /// Makes a data folder as `init` would for code without a backend.
    fn install(&self, overlay: &Overlay, data_folder: &Path) -> Result<()> {
        let real = &self.workspace.data_folder;
        create_private_folders(&data_folder.join("modules"))?;
        for name in ["providers", "plugins", "plugin_path"].into_iter().filter(|name| real.join(name).exists()) {
            link(&real.join(name), &data_folder.join(name))?;
        }
        let record = |InstalledModule { folder, record, .. }: &InstalledModule| {
            let in_copy = if folder.is_absolute() { overlay.path(folder) } else { folder.clone() };
            let mut record = record.clone();
            record["Dir"] = if in_copy.as_os_str().is_empty() { ".".into() } else { in_copy.to_string_lossy().into() };
            record
        };
        let records: Vec<Value> = self.modules.values().map(record).collect();
        fs::write(data_folder.join("modules").join("modules.json"), json!({ "Modules": records }).to_string())?;

        let local = self.modules.iter().filter(|(_, module)| module.is_local);
        let local: BTreeSet<_> = local.filter_map(|(path, _)| self.folder_of(path)).collect();
        Ok(local.iter().try_for_each(|folder| overlay.detach(folder))?)
    }

    /// Removes the backend, and either isolates the code or hides from it that it runs in a copy.
    ///
    /// A backend that is missed here does no harm. It stops the plan, since the data folder has no record of it.
    fn adapt_code(&self, code: &Code, overlay: &Overlay) -> Result<()> {
        let real = RealDirectory::new(&self.workspace.start.canonicalize()?, &self.directory, overlay);
        for (path, file) in self.code_files(code) {
            let edits = if self.is_isolated { edits::deferring_data_sources(file) } else { real.edits(file) };
            let text = edits::text_for_copy(file, edits, path.parent() == Some(&self.directory))?;
            if text != *file.text {
                overlay.write(&path, text.as_bytes())?;
            }
        }
        for module in self.modules.keys().filter(|_| self.is_isolated) {
            if let Some(folder) = self.folder_of(module) {
                overlay.write(&folder.join("tfrekey_pending.tf"), edits::pending_resource().as_bytes())?;
            }
        }
        Ok(())
    }
}
