//! Linux and macOS.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, gethostname};

pub const STOP_SIGNALS: &[i32] = &[libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// Whether a file can be replaced by a rename while another process has it open.
pub const CAN_REPLACE_OPEN_FILES: bool = true;

/// Makes a link at `path`. Windows has to know whether it leads to a file or a folder, and sees that from `_like`.
pub fn symlink(target: &Path, path: &Path, _like: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Whether a link could not be made because the user lacks the right to make links.
pub fn needs_privilege(_: &io::Error) -> bool {
    false
}

/// Makes a link to a folder in a way that needs no privilege.
pub fn junction(target: &Path, path: &Path) -> io::Result<()> {
    symlink(target, path, target)
}

/// Takes the lock that Terraform takes, without waiting. `File::try_lock` takes another kind, which Terraform ignores.
pub fn try_lock(file: &File) -> io::Result<bool> {
    let whole_file =
        libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    // A plain fcntl lock is lost when any descriptor of the file is closed. Linux has one that is not.
    #[cfg(target_os = "linux")]
    let request = FcntlArg::F_OFD_SETLK(&whole_file);
    #[cfg(not(target_os = "linux"))]
    let request = FcntlArg::F_SETLK(&whole_file);
    match fcntl(file, request) {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether a read failed because another process has locked the file. On Unix, a lock stops no reader.
pub fn is_locked(_: &io::Error) -> bool {
    false
}

pub fn is_same_file(a: &Path, b: &Path) -> io::Result<bool> {
    Ok(identity(&a.metadata()?) == identity(&b.metadata()?))
}

/// Whether `path` still names this open file. The path is not opened, because on macOS that would release the lock.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(identity(&file.metadata()?) == identity(&path.metadata()?))
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

pub fn link_count(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.nlink())
}

/// A new file that only its owner can read.
pub fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
}

pub fn create_private_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Creates the outermost private folder. Only Windows treats it specially, since files there inherit their permissions.
pub fn create_private_root(path: &Path) -> io::Result<()> {
    create_private_folders(path)
}

pub fn copy_owner(from: &Metadata, to: &File) -> io::Result<()> {
    let current = to.metadata()?;
    if (current.uid(), current.gid()) == (from.uid(), from.gid()) {
        Ok(())
    } else {
        fchown(to, Some(from.uid()), Some(from.gid()))
    }
}

pub fn make_executable(file: &File) -> io::Result<()> {
    let mode = file.metadata()?.mode();
    file.set_permissions(PermissionsExt::from_mode(mode | ((mode & 0o444) >> 2)))
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Asks a child to stop as Ctrl-C would, so that it ends its providers too.
pub fn interrupt(child: &mut Child) -> io::Result<()> {
    Ok(kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT)?)
}

/// The program to start for a name. The system searches `PATH` as a shell does.
pub fn executable(name: &str, _search_path: Option<String>) -> PathBuf {
    name.into()
}

/// Replaces this process with the command, which so gets the signals and decides the exit status.
pub fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

/// Returns `user@host`, which is how Terraform names the holder of a lock.
pub fn who() -> String {
    // Looking the name up would make a static build load the system's libraries, which may not fit it.
    let user = std::env::var("USER").unwrap_or_else(|_| format!("uid {}", Uid::current()));
    format!("{user}@{}", gethostname().unwrap_or_default().to_string_lossy())
}
