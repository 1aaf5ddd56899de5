//! A Terragrunt unit, as a change of its code needs it.
//!
//! Terragrunt copies the module's source and then the unit's files into a cache, and runs Terraform there. An edit
//! belongs in the original, but a proof must plan a copy of the cache. This file translates between the two.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::environment::Environment;
use super::planning::PLAN;
use super::sandbox::{Content, Files};
use super::workspace::{Workspace, path_option};
use super::{options, relay};
use crate::code::{Code, File, Module};
use crate::system::code::{normalise, tidy};
use crate::system::files::folder_of;
use crate::system::temp::PrivateFolder;

pub struct Unit {
    /// Terraform itself in the cache, with the variables and the credentials that Terragrunt gives a plan.
    pub workspace: Workspace,
    /// The files that are in the cache only while Terragrunt runs.
    pub passing_files: Files,
    pub cache: Cache,
}

pub struct Cache {
    /// The real folder that holds the source of the root module.
    pub source: PathBuf,
    top: PathBuf,
    /// Each real folder that is copied, with its copy. The first one wins where both have a file.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl Unit {
    /// `terragrunt` is a workspace whose program is Terragrunt.
    pub fn open(terragrunt: &Workspace) -> Result<Self> {
        let call = noted_plan(terragrunt)?;
        let root = terragrunt.working_folder.canonicalize()?;
        let variables = call.variables.into_iter().filter(|(name, value)| std::env::var(name).as_ref() != Ok(value));
        let environment = Environment {
            directory: root.clone(),
            workspace: None,
            arguments: options::variables(&call.arguments)
                .map(|(option, value)| format!("-{option}={value}"))
                .collect(),
            variables: variables.collect(),
            ..terragrunt.environment.clone()
        };
        let variables = environment.variables.iter();
        let engine =
            variables.fold(terragrunt.engine.clone(), |engine, (name, value)| engine.with_variable(name, value));
        let null_inputs = call.null_inputs.map(|text| (root.join(relay::NULL_INPUTS), Content::File(text.into())));
        Ok(Self {
            workspace: Workspace::open(&environment, engine)?,
            passing_files: null_inputs.into_iter().collect(),
            cache: Cache::of(terragrunt)?,
        })
    }
}

impl Cache {
    pub fn of(terragrunt: &Workspace) -> Result<Self> {
        let (folder, root) = (terragrunt.folder.canonicalize()?, terragrunt.working_folder.canonicalize()?);
        let above = |folder: &Path, inner: &Path| {
            folder.ancestors().nth(normalise(inner).components().count()).unwrap_or(folder).to_owned()
        };
        let working_folder = above(&root, terragrunt.program.chdir().unwrap_or(Path::new("")));
        let (package, inner) = split_source(terragrunt.source.as_deref().unwrap_or("."));
        let cache = above(&working_folder, inner.as_ref());
        let package = folder.join(package).canonicalize().ok().filter(|package| package.is_dir());
        let source =
            package.as_ref().and_then(|package| package.join(root.strip_prefix(&cache).ok()?).canonicalize().ok());
        Ok(Self {
            source: source.unwrap_or(root),
            copies: [(folder, working_folder)].into_iter().chain(package.zip(Some(cache.clone()))).collect(),
            top: cache,
        })
    }

    /// The code with each file under the name of its original.
    pub fn original_code(&self, cached: &Code) -> Code {
        let (mut code, mut renamed) = (Code::default(), BTreeMap::new());
        code.warnings.clone_from(&cached.warnings);
        for (path, module) in cached.modules() {
            let rename = || {
                Module::new(module.files.iter().map(|file| self.original(file)).collect(), module.unreadable.clone())
            };
            let module = renamed.entry(std::ptr::from_ref(module)).or_insert_with(|| Arc::new(rename()));
            code.add_module(path.clone(), module.clone());
        }
        code
    }

    /// A file under the name of its original. One in the cache that has no original counts as downloaded.
    pub fn original(&self, file: &File) -> File {
        let (mut file, name) = (file.clone(), Path::new(&file.name));
        let path = folder_of(name).canonicalize().map(|folder| folder.join(name.file_name().unwrap_or_default()));
        if let Some(path) = path.ok().filter(|path| path.starts_with(&self.top)) {
            let mut originals =
                self.copies.iter().filter_map(|(from, to)| Some(from.join(path.strip_prefix(to).ok()?)));
            match originals.find(|original| is_copy(original, &path)) {
                Some(original) => file.name = tidy(&original).to_string_lossy().into_owned(),
                None => file.kind.is_downloaded = true,
            }
        }
        file
    }

    /// These files, and each once more wherever Terragrunt would copy it to.
    pub fn with_copies(&self, mut files: Files) -> Files {
        let mut copied = Files::new();
        for (from, to) in self.copies.iter().rev() {
            let originals = files.iter().filter(|(path, _)| !path.starts_with(&self.top));
            let copies = originals.filter_map(|(path, content)| {
                Some(to.join(path.strip_prefix(from).ok()?))
                    .filter(|copy| is_copy(path, copy))
                    .zip(Some(content.clone()))
            });
            copied.extend(copies);
        }
        files.append(&mut copied);
        files
    }
}

/// Whether two files have the same content, or neither exists.
fn is_copy(original: &Path, copy: &Path) -> bool {
    fs::read(original).ok() == fs::read(copy).ok()
}

/// Has Terragrunt start a plan, which the [`relay`] notes and does not run.
fn noted_plan(terragrunt: &Workspace) -> Result<relay::Call> {
    let folder = PrivateFolder::new()?;
    let (file, links) = (folder.path().join("call.json"), folder.path().join("bin"));
    let program = relay::install(&terragrunt.program, &[&terragrunt.engine.words()[0]], &links)?;
    let plan = program.call(&terragrunt.start, PLAN).args([path_option(relay::NOTING_OPTION, &file)]);
    let finished = plan.args(&terragrunt.environment.arguments).run("Asking Terragrunt for the inputs")?;
    // A hook after the plan may fail, since there is no plan.
    let Ok(noted) = fs::read(&file) else { return Err(terragrunt.explain(finished)) };
    serde_json::from_slice(&noted).context("cannot read what Terragrunt has given Terraform")
}

/// What Terragrunt copies of a source, and the folder of the module within that.
fn split_source(source: &str) -> (&str, &str) {
    let source = source.split_once('?').map_or(source, |(address, _)| address);
    let divider =
        source.match_indices("//").map(|(at, _)| at).find(|&at| at > 0 && !source[..at].ends_with([':', '/']));
    divider.map_or((source, ""), |at| (&source[..at], source[at..].trim_start_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_splits_at_its_double_slash() {
        assert_eq!(split_source("../../modules//pool"), ("../../modules", "pool"));
        assert_eq!(split_source("../pool"), ("../pool", ""));
        assert_eq!(
            split_source("git::https://example.com/a.git//b/c?ref=v1"),
            ("git::https://example.com/a.git", "b/c")
        );
        assert_eq!(split_source("tfr:///owner/pool/aws"), ("tfr:///owner/pool/aws", ""));
    }
}
