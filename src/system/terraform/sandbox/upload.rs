//! Plans other code where plans run remotely: it uploads a copy, for a speculative run against the real state.
//!
//! The copy consists of real files. Terraform would follow a link out of the uploaded folder, and there
//! `.terraformignore` no longer applies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::overlay::Overlay;
use super::{Files, Sandbox, edits};
use crate::base::splice::splice;
use crate::model::plan::Plan;
use crate::system::code::read_configuration;
use crate::system::files::folder_of;
use crate::system::links::relink;
use crate::system::platform::create_private_folders;
use crate::system::temp::PrivateFolder;
use crate::system::terraform::options;
use crate::system::terraform::planning::PLAN;

const MAX_COPIED_BYTES: u64 = 1 << 30;
/// No run needs these folders.
const NOT_COPIED: [&str; 4] = [".git", ".terraform", ".terragrunt-cache", ".tfrekey"];

impl Sandbox<'_> {
    /// Plans the code with these files, without a refresh. Of the user's arguments, the run gets only the variables.
    pub fn plan_as_remote_run(&self, files: &Files, activity: &str) -> Result<Plan> {
        let workspace = self.workspace;
        let run = || {
            let folder = PrivateFolder::new()?;
            let copy = self.copy_for_upload(files, &folder)?;
            let code =
                read_configuration(&copy.path(&self.directory), &workspace.data_folder, workspace.release.engine);
            for (path, file) in self.code_files(&code) {
                let text = splice(&file.text, edits::with_fixed_time(file))?;
                if text != *file.text {
                    copy.write(&path, text.as_bytes())?;
                }
            }
            let variables = options::variables(&workspace.environment.arguments);
            let arguments = variables.map(|(option, value)| copy.variable_option(option, value));
            self.upload(&copy, &Vec::from_iter(arguments.chain(["-refresh=false".into()])), activity)
        };
        let is_first = workspace.uploaded_folder().is_none();
        match run() {
            // Only now is it known that runs get more than the modules, and the code may read a file from there.
            Err(_) if is_first && workspace.uploaded_folder().is_some_and(|folder| folder != self.directory) => run(),
            planned => planned,
        }
    }

    pub(super) fn upload(&self, copy: &Overlay, arguments: &[String], activity: &str) -> Result<Plan> {
        let (workspace, root) = (self.workspace, copy.path(&self.directory));
        let call = self.engine.call(&root, PLAN).env("TF_DATA_DIR", &workspace.data_folder);
        workspace.plan_speculatively(call, &root, arguments, activity)
    }

    /// Copies what a run needs, with these files in it. Before the first run, that is taken to be the local modules.
    pub(super) fn copy_for_upload(&self, files: &Files, folder: &PrivateFolder) -> Result<Overlay> {
        let (workspace, here) = (self.workspace, &self.directory);
        let code_files = self.code_files(&self.code).into_iter().filter(|(_, file)| !file.kind.is_downloaded);
        let modules = code_files.flat_map(|(path, _)| path.canonicalize().into_iter().chain([path]));
        let folders: BTreeSet<PathBuf> = match workspace.uploaded_folder() {
            Some(uploaded) => [uploaded].into(),
            None => modules.map(|file| folder_of(&file).into()).chain([here.clone()]).collect(),
        };
        let outermost = folders.iter().filter(|inner| !inner.ancestors().skip(1).any(|outer| folders.contains(outer)));
        let downloads = workspace.data_folder.join("modules");
        let downloads = downloads.strip_prefix(&workspace.working_folder).ok().map(|modules| here.join(modules));
        let ignored = here.ancestors().map(|above| above.join(".terraformignore"));
        let single_files = workspace.variable_files().into_iter().map(|file| here.join(file)).chain(ignored);
        let copy = || {
            let (copy, mut room) = (Overlay::empty(folder)?, MAX_COPIED_BYTES);
            for tree in outermost.chain(downloads.iter().filter(|modules| modules.is_dir())) {
                copy_tree(tree, &copy.remove(tree)?, &mut room)?;
            }
            for file in single_files.filter(|file| file.is_file()) {
                let real = file.canonicalize()?;
                let content = fs::read(&real)?;
                copy.write(&real, &content)?;
                if !copy.path(&file).exists() {
                    copy.write(&file, &content)?;
                }
            }
            self.put_files(files, &copy).map(|()| copy)
        };
        copy().with_context(|| format!("{} cannot be copied for a remote run", here.display()))
    }
}

/// Copies at most `room` bytes. Links stay as they are. What cannot be read is left out, since no run could
/// upload it.
fn copy_tree(from: &Path, to: &Path, room: &mut u64) -> io::Result<()> {
    create_private_folders(to)?;
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let (path, target, kind) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        if NOT_COPIED.iter().any(|name| entry.file_name() == *name) {
            continue;
        } else if kind.is_symlink() {
            relink(&path, &path.read_link()?, &target)?;
        } else if kind.is_dir() {
            // TMPDIR may lie in the folder.
            if !to.starts_with(&path) {
                copy_tree(&path, &target, room)?;
            }
        } else if kind.is_file() && fs::File::open(&path).is_ok() {
            *room = room.checked_sub(kind.len()).ok_or_else(|| io::Error::other("it is larger than 1 GiB"))?;
            fs::copy(&path, &target)?;
        }
    }
    Ok(())
}
