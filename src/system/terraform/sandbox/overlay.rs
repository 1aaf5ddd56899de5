//! A private view of the file system, in which files can be replaced. What is not replaced is a link to the real thing,
//! so every relative path leads where it did.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use crate::system::links;
use crate::system::platform::{create_private, create_private_folders};
use crate::system::temp::PrivateFolder;

/// [`Overlay::detach`] stops copying when it reaches one of these limits.
const MAX_COPIED_FILES: usize = 5_000;
const MAX_COPIED_BYTES: u64 = 256 << 20;

/// Its methods take the real, absolute paths. None of them writes through a link.
pub struct Overlay {
    /// The folder that stands for the root of the file system.
    root: PathBuf,
    link: Link,
}

type Link = fn(&Path, &Path) -> io::Result<()>;

impl Overlay {
    /// Makes the view in `folder`. It shows the file system, or on Windows the drive, that `real` is on.
    pub fn new(folder: &PrivateFolder, real: &Path) -> io::Result<Self> {
        Self::linking(folder.path().canonicalize()?.join("code"), real, links::link)
    }

    /// Makes a view in `folder` that has nothing in it yet.
    pub fn empty(folder: &PrivateFolder) -> io::Result<Self> {
        let root = folder.path().canonicalize()?.join("code");
        create_private_folders(&root)?;
        Ok(Self { root, link: links::link })
    }

    fn linking(root: PathBuf, real: &Path, link: Link) -> io::Result<Self> {
        let overlay = Self { root, link };
        overlay.link_entries(real.ancestors().last().unwrap_or(real), &overlay.root)?;
        Ok(overlay)
    }

    /// Where `real` is in the view, in a form that Terraform takes.
    pub fn path(&self, real: &Path) -> PathBuf {
        let parts = real.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
        dunce::simplified(&self.root.join(parts.collect::<PathBuf>())).to_owned()
    }

    /// A `-var` or `-var-file` option for a plan in the view. An absolute path would lead out, to the file as it is today.
    pub fn variable_option(&self, option: &str, value: &str) -> String {
        let file = Some(Path::new(value)).filter(|file| option == "var-file" && file.is_absolute());
        match file.and_then(|file| file.canonicalize().ok()).filter(|real| real.is_file()) {
            Some(real) => format!("-{option}={}", self.path(&real).display()),
            None => format!("-{option}={value}"),
        }
    }

    pub fn write(&self, real: &Path, content: &[u8]) -> io::Result<()> {
        create_private(&self.remove(real)?)?.write_all(content)
    }

    pub fn link(&self, real: &Path, target: &Path) -> io::Result<()> {
        links::relink(real, target, &self.remove(real)?)
    }

    /// Removes a file or a folder from the view, and returns the path that it had there.
    pub fn remove(&self, real: &Path) -> io::Result<PathBuf> {
        let (folder, name) = real.parent().zip(real.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let path = self.open(folder)?.join(name);
        links::remove(&path).map(|()| path)
    }

    /// Turns the links in a folder into copies, nearest first, since a data source may write an archive during a plan.
    /// Hidden folders, such as `.git` and `.terraform`, stay links.
    pub fn detach(&self, real: &Path) -> io::Result<()> {
        let (mut waiting, mut files, mut bytes) = (VecDeque::from([real.to_owned()]), 0, 0);
        while let Some(folder) = waiting.pop_front().filter(|_| files < MAX_COPIED_FILES) {
            for entry in fs::read_dir(self.open(&folder)?)?.collect::<io::Result<Vec<_>>>()? {
                let (path, original) = (entry.path(), folder.join(entry.file_name()));
                let Ok(kind) = original.symlink_metadata() else { continue };
                files += 1;
                if kind.is_dir() && path.is_dir() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    waiting.push_back(original);
                } else if kind.is_file()
                    && bytes + kind.len() <= MAX_COPIED_BYTES
                    && path.read_link().is_ok_and(|target| dunce::simplified(&target) == dunce::simplified(&original))
                    && fs::File::open(&original).is_ok()
                {
                    bytes += kind.len();
                    fs::remove_file(&path)?;
                    fs::copy(&original, &path)?;
                }
            }
        }
        Ok(())
    }

    /// Turns each link on the way to a folder into a real folder of links, so that its entries can be replaced.
    fn open(&self, real: &Path) -> io::Result<PathBuf> {
        let mut path = self.root.clone();
        for part in real.components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::ParentDir if path != self.root => drop(path.pop()),
                _ => continue,
            }
            if path.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
                continue;
            }
            let target = path.canonicalize();
            links::remove(&path)?;
            match target {
                Ok(target) => self.link_entries(&target, &path)?,
                Err(_) => create_private_folders(&path)?,
            }
        }
        Ok(path)
    }

    fn link_entries(&self, from: &Path, to: &Path) -> io::Result<()> {
        create_private_folders(to)?;
        let seen_at = if from.starts_with(&self.root) { from.to_owned() } else { self.path(from) };
        // The user may lack the right to list a folder above the configuration.
        for entry in fs::read_dir(from).into_iter().flatten().flatten() {
            // A relative link, as to a file that several directories share, must lead to the view's version.
            let (original, path) = (entry.path(), to.join(entry.file_name()));
            match original.read_link() {
                Ok(target) if target.is_relative() => links::relink(&original, &seen_at.join(target), &path)?,
                _ => (self.link)(&original, &path)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_show_in_the_view_and_nowhere_else() {
        change_a_view(links::link);
    }

    #[test]
    fn so_they_do_where_files_are_copied() {
        change_a_view(links::junction_or_copy);
    }

    fn change_a_view(link: Link) {
        let temporary = tempfile::tempdir().unwrap();
        let real = temporary.path().canonicalize().unwrap().join("real");
        fs::create_dir_all(real.join("live/build")).unwrap();
        for name in ["shared.tf", "live/gone.tf", "live/build/a.zip"] {
            fs::write(real.join(name), "today").unwrap();
        }
        links::relink(&real.join("shared.tf"), "../shared.tf".as_ref(), &real.join("live/main.tf")).unwrap();

        let overlay = Overlay::linking(real.with_file_name("view"), &real, link).unwrap();
        overlay.write(&real.join("live/../shared.tf"), b"old").unwrap();
        overlay.remove(&real.join("live/gone.tf")).unwrap();
        overlay.detach(&real.join("live")).unwrap();
        let seen = overlay.path(&real.join("live"));
        fs::write(seen.join("build/a.zip"), "old").unwrap();

        assert_eq!(fs::read_to_string(seen.join("main.tf")).unwrap(), "old");
        assert!(!seen.join("gone.tf").exists());
        for name in ["shared.tf", "live/gone.tf", "live/build/a.zip"] {
            assert_eq!(fs::read_to_string(real.join(name)).unwrap(), "today");
        }
    }
}
