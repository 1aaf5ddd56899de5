//! A file of `moved` blocks that several environments, or several calls of a module, share. It is written only if it is
//! right for all of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::base::text::escape::printable;
use crate::model::address::{Address, Key, ModulePath, Segment, Target};
use crate::model::configuration::Module;
use crate::report::Report;
use crate::rewrite::blocks::Blocks;
use crate::rewrite::blocks::shared::{Needs, merged, relative};
use crate::system::files::folder_of;
use crate::system::sources::{data_folder, read_sources};
use crate::system::terraform::sandbox::{Changes, Content, Sandbox, Unsupported};
use crate::system::terraform::workspace::Workspace;
use crate::workflow::Ui;
use crate::workflow::blocks_file::{BlocksFile, lacking_blocks};
use crate::workflow::each::in_each;
use crate::workflow::options::Options;
use crate::workflow::search::Search;
use crate::workflow::unselected::blocks::{Addition, callers_keys};

/// What one environment asks of the file.
pub struct Share {
    options: Options,
    workspace: Option<Arc<Workspace>>,
    /// `None` for standard output.
    pub path: Option<PathBuf>,
    file: Option<BlocksFile>,
    /// The calls of the module that the file is in. Empty if the configuration does not read it where it is.
    calls: Vec<ModulePath>,
    /// As the file must spell them, or why it cannot.
    blocks: Result<Blocks, String>,
    needs: Needs,
    /// Why the blocks suit only this caller of the module that the file is in.
    callers_keys: Option<String>,
}

pub enum Shared {
    /// The file's new text, whether that adds anything, and warnings.
    Right {
        text: String,
        is_new: bool,
        warnings: Vec<String>,
    },
    Wrong {
        faults: Vec<String>,
        is_in_module: bool,
    },
}

/// Whether the file lies in a module that the configuration calls, or in the source of a Terragrunt unit.
pub fn is_in_module(search: &Search, path: &Path) -> bool {
    let is_outside_unit = search.workspace.as_ref().is_some_and(|unit| {
        unit.program.is_terragrunt() && unit.folder.canonicalize().ok() != folder_of(path).canonicalize().ok()
    });
    calls_of(search, path).iter().any(|call| !call.is_empty() || is_outside_unit)
}

impl Share {
    pub fn of(search: &Search, report: &mut Report, path: Option<PathBuf>) -> Result<Self> {
        let calls = path.as_deref().map(|path| calls_of(search, path)).unwrap_or_default();
        let is_in_module = calls.iter().any(|call| !call.is_empty());
        let (blocks, file) = lacking_blocks(search, report, path.as_deref(), is_in_module)?;
        let blocks = if is_in_module { relative(&blocks, &calls) } else { Ok(blocks) };
        let module = path.as_deref().filter(|path| self::is_in_module(search, path)).map(folder_of);
        let in_module = module.zip(blocks.as_ref().ok());
        Ok(Self {
            callers_keys: in_module.and_then(|(folder, blocks)| callers_keys(folder, search.plan.engine, blocks)),
            workspace: search.workspace.clone(),
            options: search.options.clone(),
            path,
            file,
            calls,
            blocks,
            needs: Needs::of(&search.plan, search.state(), report),
        })
    }

    /// `None` without a directory, a file or blocks.
    pub fn addition(&self) -> Option<Addition<'_>> {
        let (workspace, path) = (self.workspace.as_deref()?, self.path.as_deref()?);
        Some(Addition { options: &self.options, workspace, path, blocks: self.blocks.as_ref().ok()? })
    }

    fn name(&self) -> String {
        Some(printable(self.options.name()).to_string())
            .filter(|name| !name.is_empty() && name != ".")
            .unwrap_or_else(|| "this state".into())
    }

    /// Plans a private copy that has the file. `Err` has why there can be none.
    fn try_out(&self, text: &str, ui: &Arc<dyn Ui>) -> Result<Result<Vec<String>, String>> {
        let Some(workspace) = self.options.open_workspace(ui)? else { return Ok(Err("that takes a directory".into())) };
        let sandbox = Sandbox::new(&workspace);
        if let Err(Unsupported(obstacle)) = sandbox.check_can_change_files() {
            return Ok(Err(obstacle));
        }
        let Some((_, state)) = self.options.read_state(Some(&workspace))? else { return Ok(Ok(Vec::new())) };
        let path = match self.path.as_deref().filter(|_| !self.calls.is_empty()) {
            Some(path) => folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()),
            None if self.file.as_ref().is_some_and(BlocksFile::is_json) => {
                workspace.folder.canonicalize()?.join("tfrekey_trial.tf.json")
            }
            None => workspace.folder.canonicalize()?.join("tfrekey_trial.tf"),
        };
        let changes =
            Changes { files: [(path, Content::File(text.into()))].into(), state: &state.text, ..Changes::default() };
        let plan = sandbox.plan(&changes, "Verifying: planning with the blocks");
        Ok(Ok(self.needs.faults_in(&plan.context("the plan with the blocks failed, so they were not written")?)))
    }
}

/// `shares` are those of one file, and at least one.
pub fn share(shares: &[&Share], may_have_other_callers: bool, ui: &Arc<dyn Ui>) -> Result<Shared> {
    let is_in_module = shares.iter().flat_map(|own| &own.calls).any(|call| !call.is_empty());
    let wrong = |faults| Ok(Shared::Wrong { faults, is_in_module });
    let names: Vec<String> = shares.iter().map(|own| own.name()).collect();
    let each = || names.iter().zip(shares);
    let is_read = shares.iter().any(|own| !own.calls.is_empty());
    let refusals = each().filter_map(|(name, own)| match &own.blocks {
        Ok(blocks) if is_read && own.calls.is_empty() && !blocks.is_empty() => {
            Some(format!("{name} needs blocks too, but does not read this file"))
        }
        blocks => Some(format!("in {name}, {}", blocks.as_ref().err()?)),
    });
    let refusals: Vec<String> = refusals.collect();
    if !refusals.is_empty() {
        return wrong(refusals);
    }
    let readers = || each().filter(|(_, own)| !is_read || !own.calls.is_empty());
    let (blocks, mut faults) =
        merged(readers().filter_map(|(name, own)| Some((name.as_str(), own.blocks.as_ref().ok()?))));
    for (name, own) in readers().filter(|_| faults.is_empty()).collect::<Vec<_>>() {
        let calls = if own.calls.is_empty() { &[ModulePath::default()][..] } else { &own.calls };
        faults.extend(own.needs.faults(&blocks, calls).into_iter().map(|fault| format!("in {name}, {fault}")));
    }
    if !faults.is_empty() {
        return wrong(faults);
    }
    if let Some(fault) = shares.iter().find_map(|share| share.callers_keys.clone()).filter(|_| may_have_other_callers) {
        return Ok(Shared::Wrong { faults: vec![fault], is_in_module: true });
    }
    let text = shares[0].file.as_ref().map_or_else(|| Ok(blocks.to_string()), |file| file.with(&blocks))?;
    let tried: Vec<_> = readers().filter(|(_, own)| own.options.verifies && !text.is_empty()).collect();
    let trials = in_each(tried.iter().map(|&(name, own)| (name.clone(), own)), ui, |own, ui| own.try_out(&text, ui))?;
    let mut warnings = Vec::new();
    for ((name, _), trial) in tried.iter().zip(trials) {
        match trial {
            Ok(found) => faults.extend(found.into_iter().map(|fault| format!("in {name}, {fault}"))),
            Err(cause) => {
                warnings.push(format!("the blocks fit the plan of {name}, but it was not planned with them: {cause}"))
            }
        }
    }
    if faults.is_empty() { Ok(Shared::Right { text, is_new: !blocks.is_empty(), warnings }) } else { wrong(faults) }
}

/// The calls whose folder has the file, in order. The root module's is empty.
fn calls_of(search: &Search, path: &Path) -> Vec<ModulePath> {
    let (plan, folder) = (&search.plan, folder_of(path));
    let Ok(real) = folder.canonicalize() else { return Vec::new() };
    let is_here = |folder: &Path| folder.canonicalize().is_ok_and(|own| own == real);
    if search.workspace.as_ref().is_some_and(|workspace| is_here(&workspace.folder)) {
        return vec![ModulePath::default()];
    }
    let here = plan
        .sources
        .modules()
        .filter(|(_, own)| own.files.first().is_some_and(|file| is_here(folder_of(Path::new(&file.name)))));
    let mut calls: Vec<ModulePath> = here.map(|(call, _)| call.clone()).collect();
    // Terragrunt plans a copy of the code, and a plan file may come without any. Then only the blocks can tell.
    let is_copy = search.workspace.as_ref().is_some_and(|workspace| workspace.program.is_terragrunt());
    if calls.is_empty() && (is_copy || plan.sources.modules().next().is_none()) {
        let code = read_sources(folder, &data_folder(folder), plan.engine);
        let mut waiting: Vec<(ModulePath, &Module)> = vec![(ModulePath::default(), &plan.configuration.root)];
        while let Some((call, module)) = waiting.pop() {
            let segment = |name: &_| Segment { name: Clone::clone(name), key: Key::None };
            let resources = module.resources.keys().map(|(kind, name)| {
                Target::Resource(Address::of_block(ModulePath::default(), kind.clone(), name.clone()))
            });
            let mut declared =
                resources.chain(module.calls.keys().map(|name| Target::Module([segment(name)].into()))).peekable();
            if declared.peek().is_some() && declared.all(|block| code.block(&block).is_some()) {
                calls.push(call);
            } else {
                waiting.extend(
                    module
                        .calls
                        .iter()
                        .map(|(name, inner)| (call.iter().cloned().chain([segment(name)]).collect(), &inner.module)),
                );
            }
        }
    }
    calls.sort();
    calls
}
