//! The file that `moved` blocks are added to. It must be one that Terraform or OpenTofu reads.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::base::error::Error;
use crate::code::{Code, Engine, File, FileKind};
use crate::report::Report;
use crate::rewrite::blocks::Blocks;
use crate::system::files::{folder_of, read_file};
use crate::system::terraform::workspace::Workspace;

/// The file as it is now. If it does not exist yet, its text is empty.
pub struct BlocksFile {
    pub path: PathBuf,
    kind: FileKind,
    text: String,
    parsed: Option<File>,
}

impl BlocksFile {
    /// `report` gets a warning if the file's name is plainly not that of code, such as `blocks.txt`.
    pub fn open(path: &Path, engine: Engine, workspace: Option<&Workspace>, report: &mut Report) -> Result<Self> {
        let name = || path.display().to_string();
        let kind = check_name(path, engine, workspace).with_context(name)?.unwrap_or_else(|| {
            report.warnings.push(format!(
                "Terraform reads only .tf and .tf.json files, so it will not see the blocks in {}",
                name()
            ));
            FileKind::default()
        });
        let not_code =
            || Error::new("it is not Terraform code in UTF-8, so nothing was added", "Fix it, or name a new file.");
        let bytes = if path.is_file() { read_file(path)? } else { Vec::new() };
        let text = String::from_utf8(bytes).map_err(|_| not_code()).with_context(name)?;
        let parsed = (!text.trim().is_empty()).then(|| File::parse(name(), kind, text.trim_start_matches('\u{feff}')));
        let parsed = parsed.transpose().map_err(|_| not_code()).with_context(name)?;
        Ok(Self { path: path.to_owned(), kind, text, parsed })
    }

    pub fn is_json(&self) -> bool {
        self.kind.is_json
    }

    /// Counts the file's `moved` blocks among those of the root module, wherever the file lies.
    pub fn add_existing_blocks_to(&self, code: &mut Code) {
        self.parsed.iter().for_each(|file| code.add_moved(&Default::default(), file));
    }

    /// The file's text with these blocks added.
    pub fn with(&self, blocks: &Blocks) -> Result<String> {
        blocks.added_to(&self.path, &self.text).with_context(|| self.path.display().to_string())
    }
}

/// The file of a root module that gets the blocks when the user names none: `moved.tf`, or else `moved_2.tf` and so on.
///
/// A link is passed over, because other directories may share it. So is a file that OpenTofu ignores for its `.tofu`
/// twin, and one that would hide a file of a Terragrunt unit's source. Terraform runs in `working_folder`.
pub fn default_path(root: &Path, working_folder: &Path) -> PathBuf {
    let is_usable = |path: &PathBuf| {
        let in_cache = working_folder.join(path.file_name().unwrap_or_default());
        let is_hidden = in_cache.with_extension("tofu").exists();
        !path.is_symlink() && !path.is_dir() && !is_hidden && (path.exists() || !in_cache.exists())
    };
    let names = ["moved.tf".to_owned()].into_iter().chain((2..).map(|number| format!("moved_{number}.tf")));
    names.map(|name| root.join(name)).find(is_usable).unwrap_or_default()
}

/// Refuses a name that looks like code, but whose blocks would not take effect or would hide other code.
fn check_name(path: &Path, engine: Engine, workspace: Option<&Workspace>) -> Result<Option<FileKind>> {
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
    let is_tofu = engine == Engine::OpenTofu;
    // Terragrunt copies the unit's files over those of its source module.
    let is_in_source = |workspace: &Workspace| {
        let is_in_unit = folder_of(path).canonicalize().ok() == workspace.folder.canonicalize().ok();
        is_in_unit && !path.exists() && workspace.working_folder().join(&*name).is_file()
    };
    let cause = match () {
        () if kind.is_override => "an override file cannot hold moved blocks".into(),
        () if kind.is_tofu && !is_tofu => "Terraform ignores .tofu files".into(),
        () if is_tofu && !kind.is_tofu && has(&twin("tofu")) => format!("OpenTofu reads {} in its place", twin("tofu")),
        () if kind.is_tofu && !path.exists() && has(&twin("tf")) => {
            format!("it would hide {} from OpenTofu", twin("tf"))
        }
        () if workspace.is_some_and(is_in_source) => {
            "it would hide the file of this name in the unit's source module".into()
        }
        () => return Ok(Some(kind)),
    };
    bail!(refuse(cause))
}
