//! Loads the files that the arguments name. Every error names its file.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::platform::create_private;
use crate::read::identify::is_saved_plan;
use crate::read::plan::Plan;
use crate::read::settings::Settings;
use crate::read::state::State;
use crate::store::files::{folder_of, input_name, is_stdin, read_file};
use crate::terraform::program::Program;
use crate::terraform::scratch::PrivateFolder;

const SETTINGS_FILE: &str = ".tfrekey.toml";

pub fn plan(path: &Path, program: Option<&str>) -> Result<Plan> {
    let mut bytes = read_file(path)?;
    if is_saved_plan(&bytes) {
        let advice = "it is a binary plan, and turning it into JSON failed. In the directory where it was made, run `terraform show -json PLAN > plan.json`";
        bytes = show(path, &bytes, &Program::new(program)?).context(advice).with_context(|| input_name(path))?;
    }
    Plan::from_json(bytes).with_context(|| input_name(path))
}

/// `show` needs the providers, so it runs where the plan lies if that is initialised, and else here.
fn show(path: &Path, bytes: &[u8], program: &Program) -> Result<Vec<u8>> {
    let scratch = PrivateFolder::new()?;
    let copy = scratch.path().join("plan");
    create_private(&copy)?.write_all(bytes)?;
    let folder = Some(folder_of(path)).filter(|folder| folder.join(".terraform").is_dir()).unwrap_or(Path::new("."));
    program.call(folder, &["show", "-json"]).args([copy]).stdout("Turning the plan into JSON")
}

pub fn state(path: &Path) -> Result<State> {
    State::from_json(read_file(path)?).with_context(|| input_name(path))
}

/// The named file, or else the `.tfrekey.toml` of each folder that has one.
pub fn settings(named: Option<&Path>, folders: &[&Path]) -> Result<Settings> {
    let mut found: Vec<_> = folders
        .iter()
        .map(|folder| folder.strip_prefix(".").unwrap_or(folder).join(SETTINGS_FILE))
        .filter(|path| path.exists())
        .collect();
    found.dedup_by_key(|path| path.canonicalize().ok());
    let mut settings = Settings::default();
    for path in named.map_or(found, |path| vec![path.to_owned()]) {
        settings.read(read_file(&path)?).with_context(|| input_name(&path))?;
    }
    Ok(settings)
}

pub fn check_stdin<'a>(inputs: impl IntoIterator<Item = &'a std::path::PathBuf>) -> Result<()> {
    ensure!(
        inputs.into_iter().filter(|path| is_stdin(path)).count() < 2,
        "only one input can be `-`\nSave the others to files."
    );
    Ok(())
}
