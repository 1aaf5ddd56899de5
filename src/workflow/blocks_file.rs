//! The file that `moved` blocks are added to. It must be one that the engine obeys.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use crate::base::error::{Error, ErrorKind};
use crate::code::{Engine, FileKind};
use crate::model::plan::Plan;
use crate::report::Report;
use crate::rewrite::blocks::{Blocks, blocks};
use crate::system::files::{folder_of, read_file};
use crate::system::sources::{data_folder, is_code, read_sources};
use crate::system::terraform::workspace::Workspace;
use crate::workflow::search::Search;

/// What the file has so far.
pub struct BlocksFile {
    name: String,
    kind: FileKind,
    text: String,
}

impl BlocksFile {
    pub fn is_json(&self) -> bool {
        self.kind.is_json
    }

    pub fn with(&self, blocks: &Blocks) -> Result<String> {
        blocks.added_to(self.name.as_ref(), &self.text).context(self.name.clone())
    }
}

/// The file of a root module that gets the blocks when the user names none: `moved.tf`, or else `moved_2.tf` and so on.
///
/// A link is passed over, because other directories may share it. So is a file that OpenTofu ignores for its `.tofu` twin.
pub fn default_path(root: &Path) -> PathBuf {
    let is_usable = |path: &PathBuf| !path.is_symlink() && !path.is_dir() && !path.with_extension("tofu").exists();
    let names = ["moved.tf".to_owned()].into_iter().chain((2..).map(|number| format!("moved_{number}.tf")));
    names.map(|name| root.join(name)).find(is_usable).unwrap_or_default()
}

/// The blocks that the code lacks, and with a file, all of its new text.
pub fn moved_blocks(search: &Search, report: &mut Report, output: Option<&Path>) -> Result<(Blocks, String)> {
    let (blocks, file) = lacking_blocks(search, report, output, false)?;
    let text = file.map_or_else(|| Ok(blocks.to_string()), |file| file.with(&blocks))?;
    Ok((blocks, text))
}

/// The blocks have the root module's addresses, even if the file `is_in_module`.
pub(super) fn lacking_blocks(
    search: &Search,
    report: &mut Report,
    output: Option<&Path>,
    is_in_module: bool,
) -> Result<(Blocks, Option<BlocksFile>)> {
    let (plan, workspace) = (&search.plan, search.workspace.as_deref());
    let mut sources = match output.filter(|path| workspace.is_none() && !is_in_module && is_code(path)).map(folder_of) {
        Some(folder) => read_sources(folder, &data_folder(folder), plan.engine),
        None => plan.sources.clone(),
    };
    let mut file = None;
    if let Some(path) = output {
        let name = path.display().to_string();
        let kind = obeyed_kind(path, plan, workspace).context(name.clone())?;
        if kind.is_none() {
            report
                .warnings
                .push(format!("Terraform reads only .tf and .tf.json files, so it will not see the blocks in {name}"));
        }
        let not_code =
            || Error::new("it is not Terraform code in UTF-8, so nothing was added", "Mend it, or name a new file.");
        let text = if path.is_file() { String::from_utf8(read_file(path)?).ok() } else { Some(String::new()) };
        let (text, kind) = (text.ok_or_else(not_code).context(name.clone())?, kind.unwrap_or_default());
        if !text.trim().is_empty() {
            let parsed = crate::code::File::parse(name.clone(), kind, text.trim_start_matches('\u{feff}'));
            let parsed = parsed.map_err(|_| not_code()).context(name.clone())?;
            if !is_in_module {
                sources.add_moved(&Default::default(), &parsed);
            }
        }
        file = Some(BlocksFile { name, kind, text });
    }
    let blocks = blocks(report, plan, &sources).map_err(|error| match error.kind() {
        ErrorKind::NotExpressibleAsBlocks => anyhow!(error).context("moved blocks cannot make these moves"),
        _ => error.into(),
    })?;
    Ok((blocks, file))
}

/// `None` for a name that is plainly no code, such as `blocks.txt`.
fn obeyed_kind(path: &Path, plan: &Plan, workspace: Option<&Workspace>) -> Result<Option<FileKind>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let refuse = |cause: String| Error::new(cause, "Name another file, such as moved_by_tfrekey.tf.");
    let Some((stem, kind)) = FileKind::of(&name) else {
        if FileKind::of(name.trim_start_matches('.')).is_some() {
            bail!(refuse("Terraform ignores a file whose name begins with a dot".into()));
        }
        return Ok(None);
    };
    let twin = |extension: &str| format!("{stem}.{extension}{}", if kind.is_json { ".json" } else { "" });
    let has = |name: &str| folder_of(path).join(name).is_file();
    let is_tofu = plan.engine == Engine::OpenTofu;
    // Terragrunt copies the unit's files over those of its source module.
    let is_in_source = |workspace: &Workspace| {
        let is_in_unit = folder_of(path).canonicalize().ok() == workspace.folder.canonicalize().ok();
        is_in_unit && !path.exists() && workspace.working_folder().join(&*name).is_file()
    };
    match () {
        () if kind.is_override => bail!(refuse("an override file cannot hold moved blocks".into())),
        () if kind.is_tofu && !is_tofu => bail!(refuse("Terraform ignores .tofu files".into())),
        () if is_tofu && !kind.is_tofu && has(&twin("tofu")) => {
            bail!(refuse(format!("OpenTofu reads {} in its place", twin("tofu"))))
        }
        () if kind.is_tofu && !path.exists() && has(&twin("tf")) => {
            bail!(refuse(format!("it would hide {} from OpenTofu", twin("tf"))))
        }
        () if workspace.is_some_and(is_in_source) => {
            bail!(refuse("it would hide the file of this name in the unit's source module".into()))
        }
        () => Ok(Some(kind)),
    }
}
