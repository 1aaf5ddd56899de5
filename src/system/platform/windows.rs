//! Windows. `unix.rs` says what each item is for.

use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::{Child, Command, ExitCode};

use same_file::Handle;

const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_LOCK_VIOLATION: i32 = 33;
const ERROR_PRIVILEGE_NOT_HELD: i32 = 1314;

pub const STOP_SIGNALS: &[i32] = &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM];

/// Terraform opens a file in a way that forbids replacing it, and some file systems always forbid that.
pub const CAN_REPLACE_OPEN_FILES: bool = false;

pub fn symlink(target: &Path, path: &Path, like: &Path) -> io::Result<()> {
    // A link with forward slashes, as git has them, leads nowhere.
    let target: PathBuf = target.components().collect();
    if like.is_dir() { symlink_dir(target, path) } else { symlink_file(target, path) }
}

pub fn needs_privilege(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_PRIVILEGE_NOT_HELD)
}

pub fn junction(target: &Path, path: &Path) -> io::Result<()> {
    match target.components().next() {
        Some(Component::Prefix(start)) if matches!(start.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..)) => {
            Err(io::Error::other("a link to a network share takes Developer Mode or an administrator"))
        }
        _ => junction::create(dunce::simplified(target), path),
    }
}

/// This calls `LockFileEx`, as Terraform does.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub fn is_locked(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION))
}

pub use same_file::is_same_file;

pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(Handle::from_file(file.try_clone()?)? == Handle::from_path(path)?)
}

pub fn link_count(file: &File) -> io::Result<u64> {
    Ok(winapi_util::file::information(file)?.number_of_links())
}

/// The file inherits the permissions of its folder.
pub fn create_private(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

pub fn create_private_folders(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// What is made in the folder inherits its permissions. It must hold no link yet, or they would spread through that.
pub fn create_private_root(path: &Path) -> io::Result<()> {
    create_private_folders(path)?;
    let done = Command::new("icacls").arg(dunce::simplified(path)).args(crate::base::shell::ICACLS_PRIVATE).output()?;
    if done.status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("icacls cannot make it private: {}", String::from_utf8_lossy(&done.stderr).trim())))
}

pub fn copy_owner(_: &Metadata, _: &File) -> io::Result<()> {
    Ok(())
}

pub fn make_executable(_: &File) -> io::Result<()> {
    Ok(())
}

pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Only the console sends signals, and the child has had the same one. Killing it would orphan its providers.
pub fn interrupt(_: &mut Child) -> io::Result<()> {
    Ok(())
}

/// The system would find `terraform.exe`, but not a version manager's `terraform.cmd`.
pub fn executable(name: &str, search_path: Option<String>) -> PathBuf {
    which::which_in(name, search_path, ".").unwrap_or_else(|_| name.into())
}

pub fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    Ok(command.status()?.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into())
}

pub fn who() -> String {
    let variable = |name| std::env::var(name).unwrap_or_default();
    format!("{}@{}", variable("USERNAME"), variable("COMPUTERNAME"))
}
