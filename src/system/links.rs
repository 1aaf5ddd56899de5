//! Makes the user's files appear in a private folder. Windows may refuse symbolic links to all but administrators.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::platform;

const LARGEST_COPY: u64 = 256 << 20;

/// Makes `path` show what is at `original`, an absolute path. It may be a copy, so it is only for reading.
pub fn link(original: &Path, path: &Path) -> io::Result<()> {
    match platform::symlink(original, path, original) {
        Err(error) if platform::needs_privilege(&error) => junction_or_copy(original, path),
        result => result,
    }
}

/// A hard link would be cheaper than a copy, but cannot be removed while another program has the original open.
pub(super) fn junction_or_copy(original: &Path, path: &Path) -> io::Result<()> {
    if original.is_dir() {
        return platform::junction(original, path);
    }
    // The folders above a configuration hold anything, such as the page file. A plan that needs one says so.
    if !File::open(original).and_then(|file| file.metadata()).is_ok_and(|file| file.len() <= LARGEST_COPY) {
        return Ok(());
    }
    match fs::copy(original, path) {
        Err(error) if platform::is_locked(&error) => remove(path),
        result => result.map(drop),
    }
}

/// Makes a link to `target` at `path`, in place of the user's link at `original`. No copy will do, since what is at
/// `target` may yet change.
pub fn relink(original: &Path, target: &Path, path: &Path) -> io::Result<()> {
    platform::symlink(target, path, original).map_err(|error| match platform::needs_privilege(&error) {
        true => io::Error::other(format!(
            "{} is a symbolic link, and making one like it takes Developer Mode or an administrator",
            original.display()
        )),
        false => error,
    })
}

/// Removes a file, a folder or a link, and never what a link leads to.
pub fn remove(path: &Path) -> io::Result<()> {
    // To Windows, a link to a folder is no file.
    match fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::temp::PrivateFolder;

    #[test]
    fn removing_never_reaches_the_original() {
        for link in [link, junction_or_copy] {
            let (real, private) = (tempfile::tempdir().unwrap(), PrivateFolder::new().unwrap());
            let (file, folder) = (real.path().join("main.tf"), private.path().to_owned());
            fs::write(&file, "code").unwrap();
            for (original, name) in [(real.path(), "a"), (real.path(), "b"), (&file, "c"), (&file, "d")] {
                link(original, &folder.join(name)).unwrap();
            }
            assert_eq!(["b/main.tf", "d"].map(|name| fs::read_to_string(folder.join(name)).unwrap()), ["code"; 2]);
            ["a", "c", "never there"].iter().for_each(|name| remove(&folder.join(name)).unwrap());
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
            drop(private);
            assert!(!folder.exists());
            assert_eq!(fs::read_to_string(&file).unwrap(), "code");
        }
    }

    #[test]
    fn a_huge_file_is_not_copied() {
        let folder = tempfile::tempdir().unwrap();
        let [huge, copy] = ["huge", "copy"].map(|name| folder.path().join(name));
        File::create(&huge).unwrap().set_len(LARGEST_COPY + 1).unwrap();
        junction_or_copy(&huge, &copy).unwrap();
        assert!(!copy.exists());
    }
}
