//! All that differs between operating systems. Only Linux is tested.

pub use imp::*;

#[cfg(unix)]
mod imp {
    use std::fs::{DirBuilder, File, Metadata, OpenOptions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
    use std::path::Path;

    use nix::errno::Errno;
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc;
    use nix::sys::signal::{Signal, kill};
    use nix::unistd::{Pid, Uid, User, gethostname};
    pub use std::os::unix::fs::symlink;

    pub const STOP_SIGNALS: &[i32] = &[libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

    /// Takes the lock that Terraform takes, without waiting. `File::try_lock` is another kind, which it ignores.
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

    pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
        (a.dev(), a.ino()) == (b.dev(), b.ino())
    }

    pub fn link_count(metadata: &Metadata) -> u64 {
        metadata.nlink()
    }

    /// A new file that only its owner can read.
    pub fn create_private(path: &Path) -> io::Result<File> {
        OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
    }

    pub fn create_private_folders(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub fn copy_owner(from: &Metadata, to: &File) -> io::Result<()> {
        let own = to.metadata()?;
        if (own.uid(), own.gid()) == (from.uid(), from.gid()) {
            Ok(())
        } else {
            fchown(to, Some(from.uid()), Some(from.gid()))
        }
    }

    pub fn make_executable(file: &File) -> io::Result<()> {
        use std::os::unix::fs::PermissionsExt;
        let mode = file.metadata()?.mode();
        file.set_permissions(PermissionsExt::from_mode(mode | ((mode & 0o444) >> 2)))
    }

    pub fn sync_folder(path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    /// Asks a child to stop as Ctrl-C would, so that it ends its providers too.
    pub fn interrupt(child: &mut std::process::Child) -> io::Result<()> {
        Ok(kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT)?)
    }

    /// Becomes the command, so that signals and the exit status are its own.
    pub fn hand_over(command: &mut std::process::Command) -> io::Result<std::process::ExitCode> {
        Err(std::os::unix::process::CommandExt::exec(command))
    }

    /// `user@host`, as Terraform names a lock's holder.
    pub fn who() -> String {
        let user = User::from_uid(Uid::current()).ok().flatten().map(|user| user.name).unwrap_or_default();
        format!("{user}@{}", gethostname().unwrap_or_default().to_string_lossy())
    }
}

#[cfg(windows)]
mod imp {
    use std::fs::{File, Metadata, TryLockError};
    use std::io;
    use std::os::windows::fs::{symlink_dir, symlink_file};
    use std::path::Path;

    pub const STOP_SIGNALS: &[i32] = &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM];

    pub fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
        if original.as_ref().is_dir() { symlink_dir(original, link) } else { symlink_file(original, link) }
    }

    /// `LockFileEx`, as Terraform uses.
    pub fn try_lock(file: &File) -> io::Result<bool> {
        match file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
        (a.len(), a.modified().ok()) == (b.len(), b.modified().ok())
    }

    /// Windows cannot replace a file that Terraform has open, so no waiting Terraform can be left with the old one.
    pub fn link_count(_: &Metadata) -> u64 {
        1
    }

    pub fn create_private(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn create_private_folders(path: &Path) -> io::Result<()> {
        std::fs::create_dir_all(path)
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

    pub fn interrupt(child: &mut std::process::Child) -> io::Result<()> {
        child.kill()
    }

    pub fn hand_over(command: &mut std::process::Command) -> io::Result<std::process::ExitCode> {
        Ok(command.status()?.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into())
    }

    pub fn who() -> String {
        let variable = |name| std::env::var(name).unwrap_or_default();
        format!("{}@{}", variable("USERNAME"), variable("COMPUTERNAME"))
    }
}
