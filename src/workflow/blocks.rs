//! `plan --format moved`: puts the `moved` blocks of each environment into the files that `-o` names.
//!
//! Several environments may share one file, and so may several calls of one module. Such a file is written only if it
//! is right for all of them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::Ui;
use super::blocks_file::BlocksFile;
use super::each::in_each;
use super::options::Options;
use super::search::Search;
use super::unselected::blocks::{Addition, callers_keys, check_roots};
use crate::address::{Address, Key, ModulePath, Segment, Target};
use crate::base::error::ErrorKind;
use crate::model::configuration::Module;
use crate::report::Report;
use crate::rewrite::blocks::shared::{Needs, merged, relative};
use crate::rewrite::blocks::{Blocks, blocks};
use crate::system::code::{data_folder, is_code, module_folders, read_configuration};
use crate::system::files::folder_of;
use crate::system::terraform::sandbox::{Changes, Content, Sandbox, Unsupported};
use crate::system::terraform::workspace::Workspace;

/// The blocks that one environment wants in a file.
pub struct Wanted {
    options: Options,
    workspace: Option<Arc<Workspace>>,
    /// This is `None` for standard output.
    file: Option<BlocksFile>,
    /// The calls of the module that the file is in. There are none if this environment does not read the file's folder.
    calls: Vec<ModulePath>,
    /// The blocks, with addresses relative to that module, or the reason why the module cannot hold them.
    blocks: Result<Blocks, String>,
    /// What to check the finished file against. It is `None` if no other environment or call can share the file.
    needs: Option<Needs>,
    /// If the module gets its keys from its caller, this says so. The blocks may then be wrong for another caller.
    callers_keys: Option<String>,
}

/// The text for a file, or for standard output if there is no path.
pub struct Output {
    pub path: Option<PathBuf>,
    pub text: String,
    /// This is false if the file has all the blocks already.
    pub is_changed: bool,
}

/// The error if one file cannot be right for all the environments or module calls that read it.
#[derive(Debug)]
pub struct Conflict {
    pub faults: Vec<String>,
    pub is_in_module: bool,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let readers = if self.is_in_module { "call of the module" } else { "environment" };
        write!(f, "one file cannot be right for every {readers}")
    }
}

impl std::error::Error for Conflict {}

impl Wanted {
    pub fn of(search: &Search, report: &mut Report, path: Option<&Path>) -> Result<Self> {
        let (plan, workspace) = (&search.plan, search.workspace.as_deref());
        let calls = path.map(|path| calls_of(search, path)).unwrap_or_default();
        let is_in_child = calls.iter().any(|call| !call.is_empty());
        let file = path.map(|path| BlocksFile::open(path, plan.engine, workspace, report)).transpose()?;

        // Blocks that exist already are left out. With a plan file, the code beside `-o` is the best place to look.
        let mut code = match path.filter(|path| workspace.is_none() && !is_in_child && is_code(path)).map(folder_of) {
            Some(folder) => read_configuration(folder, &data_folder(folder), plan.engine),
            None => plan.code.clone(),
        };
        file.iter().filter(|_| !is_in_child).for_each(|file| file.add_existing_blocks_to(&mut code));
        let blocks = blocks(report, plan, &code).map_err(|error| match error.kind() {
            ErrorKind::NotExpressibleAsBlocks => {
                anyhow::Error::new(error).context("moved blocks cannot make these moves")
            }
            _ => error.into(),
        })?;
        let blocks = if is_in_child { relative(&blocks, &calls) } else { Ok(blocks) };

        // The source of a Terragrunt unit is its root module, but other units may use it too.
        let is_unit_source = |folder: &Path| {
            let is_outside = |unit: &Workspace| unit.folder.canonicalize().ok() != folder.canonicalize().ok();
            !calls.is_empty() && workspace.is_some_and(|unit| unit.program.is_terragrunt() && is_outside(unit))
        };
        let module = path.map(folder_of).filter(|folder| is_in_child || is_unit_source(folder));
        let may_be_shared = search.options.is_one_of_several || module.is_some();
        Ok(Self {
            options: search.options.clone(),
            workspace: search.workspace.clone(),
            needs: may_be_shared.then(|| Needs::of(plan, search.state(), report)),
            callers_keys: module
                .zip(blocks.as_ref().ok())
                .and_then(|(folder, blocks)| callers_keys(folder, plan.engine, blocks)),
            file,
            calls,
            blocks,
        })
    }

    fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.path.as_path())
    }

    fn name(&self) -> String {
        self.options.label().unwrap_or_else(|| "this state".into())
    }

    /// What the blocks would do wrong in this environment, as far as its plan shows.
    fn faults(&self, blocks: &Blocks) -> Vec<String> {
        let calls = if self.calls.is_empty() { &[ModulePath::default()][..] } else { &self.calls };
        let faults = self.needs.iter().flat_map(|needs| needs.faults(blocks, calls));
        faults.map(|fault| format!("in {}, {fault}", self.name())).collect()
    }

    /// Plans a private copy of the code in which the file has this `text`, and returns what goes wrong there.
    fn faults_in_a_plan(&self, text: &str, ui: &Arc<dyn Ui>) -> Result<Vec<String>> {
        let Some(needs) = self.needs.as_ref().filter(|_| self.options.verifies && !text.is_empty()) else {
            return Ok(Vec::new());
        };
        let skip = |cause: &str| {
            ui.warn(&format!("the blocks fit the plan of {}, but it was not planned with them: {cause}", self.name()));
            Ok(Vec::new())
        };
        let Some(workspace) = &self.workspace else { return skip("that needs the configuration's directory") };
        let sandbox = Sandbox::new(workspace);
        if let Err(Unsupported(obstacle)) = sandbox.check_can_change_files() {
            return skip(&obstacle);
        }
        let Some((_, state)) = self.options.read_state(Some(workspace))? else { return Ok(Vec::new()) };
        let is_json = self.file.as_ref().is_some_and(BlocksFile::is_json);
        let path = match self.path().filter(|_| !self.calls.is_empty()) {
            Some(path) => folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()),
            None => workspace.folder.canonicalize()?.join(if is_json {
                "tfrekey_trial.tf.json"
            } else {
                "tfrekey_trial.tf"
            }),
        };
        let changes =
            Changes { files: [(path, Content::File(text.into()))].into(), state: &state.text, ..Changes::default() };
        let plan = sandbox.plan(&changes, "Verifying: planning with the blocks");
        let faults = needs.faults_in(&plan.context("the plan with the blocks failed, so they were not written")?);
        Ok(faults.iter().map(|fault| format!("in {}, {fault}", self.name())).collect())
    }
}

/// The new text of every file. This fails with a [`Conflict`], or with [`super::unselected::Unselected`] if it
/// `seeks_others` and finds an environment that reads a file but is not selected.
pub fn outputs(all: &[Wanted], seeks_others: bool, ui: &Arc<dyn Ui>) -> Result<Vec<Output>> {
    let mut by_path = BTreeMap::<_, Vec<&Wanted>>::new();
    all.iter().for_each(|wanted| by_path.entry(wanted.path()).or_default().push(wanted));
    let outputs = by_path.values().map(|sharing| output(sharing, seeks_others, ui)).collect::<Result<_>>()?;
    check_roots(all.iter().filter(|_| seeks_others).filter_map(|wanted| {
        let (workspace, path, blocks) = (wanted.workspace.as_deref()?, wanted.path()?, wanted.blocks.as_ref().ok()?);
        Some(Addition { options: &wanted.options, workspace, path, blocks })
    }))?;
    Ok(outputs)
}

/// Joins the blocks of the environments that share one file. The cheap checks come first, and the plans last.
fn output(sharing: &[&Wanted], seeks_others: bool, ui: &Arc<dyn Ui>) -> Result<Output> {
    let is_in_module = sharing.iter().flat_map(|wanted| &wanted.calls).any(|call| !call.is_empty());
    let check = |faults: Vec<String>| if faults.is_empty() { Ok(()) } else { Err(Conflict { faults, is_in_module }) };
    // If no environment reads the file where it is, as with `moves/dev.tf`, they all will once it is copied in.
    let is_read = sharing.iter().any(|wanted| !wanted.calls.is_empty());
    let (mut readers, mut faults) = (Vec::new(), Vec::new());
    for &wanted in sharing {
        match &wanted.blocks {
            Err(cause) => faults.push(format!("in {}, {cause}", wanted.name())),
            Ok(blocks) if !is_read || !wanted.calls.is_empty() => readers.push((wanted, wanted.name(), blocks)),
            Ok(blocks) if blocks.is_empty() => {}
            Ok(_) => faults.push(format!("{} needs blocks too, but does not read this file", wanted.name())),
        }
    }
    check(faults)?;
    let (blocks, conflicts) = merged(readers.iter().map(|(_, name, blocks)| (name.as_str(), *blocks)));
    check(conflicts)?;
    check(readers.iter().flat_map(|(wanted, ..)| wanted.faults(&blocks)).collect())?;
    if let Some(fault) = sharing.iter().find_map(|wanted| wanted.callers_keys.clone()).filter(|_| seeks_others) {
        bail!(Conflict { faults: vec![fault], is_in_module: true });
    }
    let text = sharing[0].file.as_ref().map_or_else(|| Ok(blocks.to_string()), |file| file.with(&blocks))?;
    let readers = readers.iter().map(|(wanted, ..)| (wanted.options.label(), wanted)).collect_vec();
    check(in_each(readers, ui, |wanted, ui| wanted.faults_in_a_plan(&text, ui))?.concat())?;
    Ok(Output { path: sharing[0].path().map(Path::to_owned), text, is_changed: !blocks.is_empty() })
}

/// The module calls, in order, whose source is the folder of `path`. The root module's call is the empty path.
fn calls_of(search: &Search, path: &Path) -> Vec<ModulePath> {
    let (plan, workspace, folder) = (&search.plan, search.workspace.as_deref(), folder_of(path));
    let Ok(real) = folder.canonicalize() else { return Vec::new() };
    if workspace.is_some_and(|workspace| workspace.folder.canonicalize().is_ok_and(|root| root == real)) {
        return vec![ModulePath::default()];
    }
    let here = module_folders(&plan.code).into_iter().filter(|(_, module_folder)| *module_folder == real);
    let mut calls = here.map(|(call, _)| call).collect_vec();
    // Terragrunt plans a copy of the code, and a plan file may come without any code. Then paths cannot be compared, so
    // a module is taken to be the one in the folder if the folder declares all its blocks.
    let is_copy = workspace.is_some_and(|workspace| workspace.program.is_terragrunt());
    if calls.is_empty() && (is_copy || plan.code.modules().next().is_none()) {
        let code = read_configuration(folder, &data_folder(folder), plan.engine);
        let segment = |name: &_| Segment { name: Clone::clone(name), key: Key::None };
        let mut waiting: Vec<(ModulePath, &Module)> = vec![(ModulePath::default(), &plan.configuration.root)];
        while let Some((call, module)) = waiting.pop() {
            let resources = module.resources.keys().cloned();
            let resources =
                resources.map(|(kind, name)| Target::Resource(Address::of_block(ModulePath::default(), kind, name)));
            let declared =
                resources.chain(module.calls.keys().map(|name| Target::Module([segment(name)].into()))).collect_vec();
            if !declared.is_empty() && declared.iter().all(|block| code.block(block).is_some()) {
                calls.push(call);
                continue;
            }
            for (name, child) in &module.calls {
                waiting.push((call.iter().cloned().chain([segment(name)]).collect(), &child.module));
            }
        }
    }
    calls.sort();
    calls
}
