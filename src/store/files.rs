//! Reads input files within limits, and writes files whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::address::ModulePath;
use crate::code::Code;
use crate::error::Error;
use crate::platform;
use crate::read::encoding::decode;

/// The largest input that is read.
const LARGEST: u64 = 4 << 30;
/// Local modules are followed this deep, which also ends a module that calls itself.
const DEEPEST_MODULE: usize = 16;
const MOST_MODULES: usize = 2_000;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// How messages name an input.
pub fn input_name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        if is_stdin(path) {
            return read_all(io::stdin().lock(), 0);
        }
        ensure!(!path.is_dir(), Error::new("it is a directory", "Name a file in it."));
        let file = File::open(path)
            .map_err(|error| Error::new(error.to_string(), "Check the path, and that you may read the file."))?;
        read_all(&file, file.metadata()?.len())
    };
    read().with_context(|| input_name(path))
}

pub fn read_all(mut reader: impl Read, expected: u64) -> Result<Vec<u8>> {
    const SAMPLE: u64 = 4096;
    let too_large = || {
        Error::new(
            format!("it is larger than {} GiB, the most that tfrekey reads", LARGEST >> 30),
            "Check that it is the right file.",
        )
    };
    let no_memory = || Error::new("it does not fit into memory", "tfrekey needs about twice the size of its input.");
    ensure!(expected <= LARGEST, too_large());
    let mut bytes = Vec::new();
    reader.by_ref().take(SAMPLE).read_to_end(&mut bytes)?;
    // A device or a sparse file would otherwise be read up to the limit.
    ensure!(
        bytes.len() < 4 || bytes.iter().any(|&byte| byte != 0),
        Error::new("it holds only zero bytes", "Check that it is the right file.")
    );
    bytes.try_reserve_exact(usize::try_from(expected).map_err(|_| too_large())?).map_err(|_| no_memory())?;
    let rest = reader.take(LARGEST + 1 - SAMPLE).read_to_end(&mut bytes);
    rest.map_err(|error| if error.kind() == io::ErrorKind::OutOfMemory { anyhow!(no_memory()) } else { error.into() })?;
    ensure!(bytes.len() as u64 <= LARGEST, too_large());
    Ok(bytes)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a private file beside `path`, lets `prepare` finish it, syncs it, and renames it into place.
///
/// The temporary name is fixed, so that a killed run's leftover is replaced by the next run instead of piling up.
pub fn replace(path: &Path, bytes: &[u8], prepare: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
    let temporary =
        path.with_file_name(format!(".{}.tfrekey-new", path.file_name().unwrap_or_default().to_string_lossy()));
    let _ = fs::remove_file(&temporary);
    let write = || {
        let mut file = platform::create_private(&temporary)?;
        file.write_all(bytes)?;
        prepare(&file)?;
        file.sync_all()?;
        fs::rename(&temporary, path)?;
        Ok(file)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// The configuration in `folder` and its local modules. What cannot be read is left out: Terraform judges the code.
pub fn read_code(folder: &Path) -> Code {
    let mut code = Code::default();
    let mut modules = vec![(ModulePath::default(), folder.to_owned())];
    for _ in 0..MOST_MODULES {
        let Some((module, folder)) = modules.pop() else { break };
        for file in code_files(&folder) {
            let text = fs::read(&file).ok().and_then(|bytes| decode(bytes).ok()).unwrap_or_default();
            let calls = code.add_file(&module, &tidy(&file).to_string_lossy(), &text).unwrap_or_default();
            let local =
                calls.into_iter().filter(|(path, source)| path.len() <= DEEPEST_MODULE && source.starts_with('.'));
            modules.extend(local.map(|(path, source)| (path, folder.join(source))));
        }
    }
    code
}

fn code_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = paths.filter(|path| is_code(path) && path.is_file() && !is_hidden(path)).collect();
    files.sort();
    files
}

pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tf" || extension == "tofu")
}

/// Without `.` and `a/..`, and from the current directory where possible, as CI services want paths.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => {
                tidy.pop();
            }
            _ => tidy.push(part),
        }
    }
    std::env::current_dir().ok().and_then(|current| Some(tidy.strip_prefix(current).ok()?.to_owned())).unwrap_or(tidy)
}
