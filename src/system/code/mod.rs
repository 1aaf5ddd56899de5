//! Loads the files that the engine reads: those of a directory, and of the modules that it calls.

pub mod roots;
pub mod surroundings;
pub mod test_files;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::files::folder_of;
use crate::address::ModulePath;
use crate::base::text::escape::printable;
use crate::code::{Code, DEEPEST_MODULE, Engine, File, FileKind, Module, Unreadable, child};
use crate::read::encoding::decode;

/// This limit ends a module that calls itself several times.
const MAX_MODULES: usize = 50_000;

/// `init`'s record of where each module is.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Option<Vec<Installed>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Installed {
    /// The names of the calls, joined by dots.
    key: String,
    source: String,
    dir: PathBuf,
}

/// The data directory of a configuration, where no wrapper chooses another.
pub fn data_folder(root: &Path) -> PathBuf {
    root.join(std::env::var_os("TF_DATA_DIR").filter(|name| !name.is_empty()).unwrap_or_else(|| ".terraform".into()))
}

/// The configuration in `root`. A module that has not been downloaded is left out.
pub fn read_configuration(root: &Path, data_folder: &Path, engine: Engine) -> Code {
    let mut loader = Loader { engine, folders: FxHashMap::default(), warnings: Vec::new() };
    let installed = loader.manifest(&data_folder.join("modules").join("modules.json"));
    let mut code = Code::default();
    let mut waiting = VecDeque::from([(ModulePath::default(), root.to_owned(), false)]);
    let mut count = 0;
    while let Some((module, path, is_downloaded)) = waiting.pop_front() {
        let Some(folder) = loader.folder(&path, is_downloaded) else { continue };
        for (name, source) in folder.calls() {
            let call = child(&module, name);
            let key = || call.iter().map(|segment| &*segment.name).collect::<Vec<_>>().join(".");
            if let Some(source) = source.filter(|source| is_local(source)) {
                waiting.push_back((call, tidy(&path.join(source.replace('\\', "/"))), is_downloaded));
            } else if let Some(found) = installed.get(&key()) {
                waiting.push_back((call, root.join(&found.dir), is_downloaded || !is_local(&found.source)));
            }
            count += 1;
        }
        if module.len() > DEEPEST_MODULE || count > MAX_MODULES {
            loader.warn(&path, "its module calls have no end");
            break;
        }
        code.add_module(module, folder);
    }
    code.warnings = loader.warnings;
    code
}

/// The real folder of each module that has a file.
pub fn module_folders(code: &Code) -> BTreeMap<ModulePath, PathBuf> {
    let real_folder = |module: &Module| folder_of(Path::new(&module.files.first()?.name)).canonicalize().ok();
    code.modules().filter_map(|(path, module)| Some((path.clone(), real_folder(module)?))).collect()
}

pub fn is_local(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|start| source.starts_with(start))
}

struct Loader {
    engine: Engine,
    /// The modules that have been read, by their real path and by whether that is in a downloaded module.
    folders: FxHashMap<(PathBuf, bool), Option<Arc<Module>>>,
    warnings: Vec<String>,
}

impl Loader {
    fn warn(&mut self, path: &Path, cause: &str) -> String {
        let warning = format!("cannot read {} ({cause}), so what it declares is not considered", tidy(path).display());
        let warning = printable(&warning).to_string();
        self.warnings.push(warning.clone());
        warning
    }

    fn manifest(&mut self, path: &Path) -> FxHashMap<String, Installed> {
        let read = || anyhow::Ok(serde_json::from_slice::<Manifest>(&fs::read(path)?)?);
        let manifest = path.exists().then(read).transpose().unwrap_or_else(|error| {
            self.warn(path, &error.to_string());
            None
        });
        let modules = manifest.unwrap_or_default().modules.unwrap_or_default();
        modules.into_iter().map(|module| (module.key.clone(), module)).collect()
    }

    fn folder(&mut self, path: &Path, is_downloaded: bool) -> Option<Arc<Module>> {
        // An empty path is what `tidy` leaves of the current directory.
        let path = &Path::new(".").join(path);
        let key = (path.canonicalize().unwrap_or_else(|_| path.clone()), is_downloaded);
        if let Some(known) = self.folders.get(&key) {
            return known.clone();
        }
        let listed = code_files(path, self.engine).inspect_err(|error| _ = self.warn(path, &error.to_string()));
        let folder = listed.ok().map(|listed| {
            let (mut files, mut unread) = (Vec::new(), Vec::new());
            for (path, kind) in listed {
                match read_code(&path, FileKind { is_downloaded, ..kind }) {
                    Ok(file) => files.push(file),
                    Err(cause) => unread.push(Unreadable { kind, warning: self.warn(&path, &cause) }),
                }
            }
            Arc::new(Module::new(files, unread))
        });
        self.folders.insert(key, folder.clone());
        folder
    }
}

/// Reads a file of code, of tests or of variable values. The error is the cause, without the name of the file.
pub fn read_code(path: &Path, kind: FileKind) -> Result<File, String> {
    let text =
        decode(fs::read(path).map_err(|error| error.to_string())?).map_err(|error| error.problem().to_owned())?;
    File::parse(tidy(path).to_string_lossy().into_owned(), kind, &text)
}

/// Reads a variable file, or another file that holds only arguments, such as a backend's settings.
pub fn read_values(path: &Path) -> Result<File, String> {
    let is_json = path.extension().is_some_and(|extension| extension == "json");
    read_code(path, FileKind { is_json, holds_values: true, ..FileKind::default() })
}

/// The files that the engine reads from a folder, in order.
///
/// OpenTofu reads `a.tofu` in place of `a.tf`, and `a.tofu.json` in place of `a.tf.json`.
fn code_files(folder: &Path, engine: Engine) -> std::io::Result<Vec<(PathBuf, FileKind)>> {
    let mut files = FxHashMap::default();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Some((stem, kind)) = FileKind::of(&name) else { continue };
        let key = (stem.to_owned(), kind.is_json);
        let is_read = if kind.is_tofu { engine == Engine::OpenTofu } else { !files.contains_key(&key) };
        // A link to nothing is an error to report, but a folder or a pipe is no code.
        if is_read && path.metadata().map_or(true, |file| file.is_file()) {
            files.insert(key, (path, kind));
        }
    }
    let mut files: Vec<_> = files.into_values().collect();
    files.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(files)
}

/// The variable files that Terraform reads from a root module's folder without being told to, in its order.
pub fn automatic_variable_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|file| is_loaded_automatically(file)).collect();
    files.sort_by_key(|file| (file.file_name().unwrap_or_default().to_string_lossy().contains(".auto."), file.clone()));
    files
}

/// Whether Terraform reads this variable file without a `-var-file`, if it is in the root module's directory.
pub fn is_loaded_automatically(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.strip_suffix(".json").unwrap_or(&name).strip_suffix(".tfvars");
    stem.is_some_and(|stem| stem == "terraform" || stem.ends_with(".auto"))
}

pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tf" || extension == "tofu")
}

/// The path without its `.` and `a/..` parts.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            _ => normal.push(part),
        }
    }
    normal
}

/// The way from a folder to `path`, with `..` where that is needed. Both are real paths.
pub fn path_from(folder: &Path, path: &Path) -> PathBuf {
    let mut ways_up = folder.ancestors().enumerate();
    let way = ways_up.find_map(|(levels, above)| Some((levels, path.strip_prefix(above).ok()?)));
    way.map_or_else(
        || path.to_owned(),
        |(levels, down)| std::iter::repeat_n("..".as_ref(), levels).chain(down).collect(),
    )
}

/// A real path as the user would type it in the current directory.
pub fn shown_path(path: &Path) -> String {
    let way = Path::new(".").canonicalize().map_or_else(|_| path.to_owned(), |current| path_from(&current, path));
    if way.as_os_str().is_empty() { ".".into() } else { way.display().to_string() }
}

/// The path from the current directory where possible, since CI services want such paths.
pub fn tidy(path: &Path) -> PathBuf {
    let tidy = normalise(path);
    std::env::current_dir().ok().and_then(|current| Some(tidy.strip_prefix(current).ok()?.to_owned())).unwrap_or(tidy)
}
