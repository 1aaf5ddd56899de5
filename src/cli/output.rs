//! Writes what `plan -o` names.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::args::{PlanArgs, PlanFormat};
use super::terminal;
use crate::base::error::Error;
use crate::read::identify::holds_state_or_plan;
use crate::system::code::roots::is_unit;
use crate::system::files::{folder_of, is_stdin, read_file, replace};
use crate::system::platform;
use crate::system::terraform::options::variables;
use crate::workflow::Ui;
use crate::workflow::blocks::Output;
use crate::workflow::options::Options;
use crate::workflow::selection::fill;

/// The endings of code files. Only `moved` blocks may be written to those.
const CODE: &[&str] = &[".tf", ".tofu", ".tf.json", ".tofu.json"];
/// The endings of other files that Terraform, Terragrunt or tfrekey find by name. Even a new one would do harm.
const READ_BY_NAME: &[&str] = &[
    ".tfvars",
    ".tfvars.json",
    ".tfstate",
    ".tftest.hcl",
    ".tftest.json",
    ".tofutest.hcl",
    ".tofutest.json",
    ".terraform.lock.hcl",
    "terragrunt.hcl",
    "terragrunt.hcl.json",
    ".tfrekey.toml",
];
/// The endings of files that the code may include. An existing one is not overwritten.
const INCLUDED: &[&str] = &[".hcl", ".hcl.json", ".tfbackend", ".tftpl", ".tfrc", ".terraformrc", ".tofurc"];
/// Linux follows no more links than this.
const MAX_LINKS: usize = 40;

/// The file that `-o` names for this environment, or `None` for standard output. It fails if that must not be written.
pub fn path_for(args: &PlanArgs, options: &Options, ui: &Arc<dyn Ui>) -> Result<Option<PathBuf>> {
    let Some(typed) = args.output.as_deref().filter(|path| !is_stdin(path)) else { return Ok(None) };
    let path = match typed.to_str() {
        Some(text) => fill(text, options, ui)?.into(),
        None => typed.to_owned(),
    };
    check_output(&path, args.format, options).with_context(|| path.display().to_string())?;
    Ok(Some(path))
}

/// A typo in `-o` must not overwrite a state, the code or its variables.
fn check_output(path: &Path, format: PlanFormat, options: &Options) -> Result<()> {
    let (is_blocks, folder) = (format == PlanFormat::Moved, options.directory());
    let holds_blocks = || fs::read_to_string(path).is_ok_and(|text| text.lines().any(|line| line == "moved {"));
    for name in names(path, folder) {
        let text = name.to_string_lossy().to_lowercase();
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
        let subject = if name == path { "it".into() } else { format!("it is also {}, which", name.display()) };
        if ends_in(CODE) && !is_blocks {
            bail!(Error::new(
                format!("{subject} is a name for Terraform code"),
                "Only --format moved writes that. Name another file."
            ));
        }
        if ends_in(READ_BY_NAME) || (ends_in(INCLUDED) && path.is_file() && !(is_blocks && holds_blocks())) {
            bail!(Error::new(
                format!("{subject} is a name for code, variables, settings or a state"),
                "Name another file."
            ));
        }
    }
    let plan_options = options.environment().cloned().unwrap_or_default().plan_options();
    let variable_files = variables(&plan_options).filter(|(name, _)| *name == "var-file");
    let mut inputs = variable_files.map(|(_, file)| folder.join(file)).chain(options.settings.clone());
    ensure!(
        !inputs.any(|input| is_same(&input, path)),
        Error::new("-o would write over this run's variables or settings", "Name another file.")
    );
    let is_state_or_plan = !is_blocks && path.is_file() && holds_state_or_plan(read_file(path)?);
    ensure!(!is_state_or_plan, Error::new("-o would write over a state or a plan", "Name another file."));
    Ok(())
}

/// The names of the file: `path`, the targets of its symbolic links, and any link to it beside it or beside the code.
fn names(path: &Path, code_folder: &Path) -> Vec<PathBuf> {
    let target = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), target).take(MAX_LINKS);
    let entries = [folder_of(path), code_folder].into_iter().flat_map(fs::read_dir).flatten().flatten();
    chain.chain(entries.map(|entry| entry.path()).filter(|entry| is_same(entry, path))).collect()
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.is_file() && b.is_file() && platform::is_same_file(a, b).unwrap_or(false)
}

/// Prints the output, or writes it to its file.
pub fn put(Output { path, text, is_changed }: &Output, format: PlanFormat, makes_folder: bool) -> Result<()> {
    let Some(path) = path else {
        return if format == PlanFormat::Text { terminal::print(text) } else { terminal::print_plain(text.as_bytes()) };
    };
    if !is_changed && (path.exists() || is_unit(folder_of(path))) {
        return Ok(());
    }
    let made = if makes_folder { fs::create_dir_all(folder_of(path)) } else { Ok(()) };
    made.and_then(|()| write(path, format, text)).with_context(|| format!("cannot write {}", path.display()))
}

fn write(path: &Path, format: PlanFormat, text: &str) -> std::io::Result<()> {
    if format != PlanFormat::Moved || !path.is_file() {
        // The file's other hard links may be anywhere. Removing this one first lets them keep their content.
        if path.is_file() && platform::link_count(&File::open(path)?)? > 1 {
            fs::remove_file(path.canonicalize()?)?;
        }
        let mut file = File::create(path)?;
        let plain =
            if format == PlanFormat::Text { anstream::adapter::strip_str(text).to_string() } else { text.to_owned() };
        file.write_all(plain.as_bytes())?;
        return if format == PlanFormat::Script && path.is_file() { platform::make_executable(&file) } else { Ok(()) };
    }
    // The file has the user's code in it, so it is replaced in one step. A full disk then cannot leave half of it.
    let path = path.canonicalize()?;
    let old = path.metadata()?;
    replace(&path, text.as_bytes(), |new| platform::copy_owner(&old, new).and(new.set_permissions(old.permissions())))
        .map(drop)
}
