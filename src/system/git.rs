//! Reads a repository's history with the `git` program. No command here writes, not even to the index.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::interrupt;
use super::terraform::program::{Invocation, Program};
use super::terraform::sandbox::{Content, Files};
use crate::code::FileKind;

pub struct Repository {
    git: Program,
    top: PathBuf,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Commit {
    id: String,
    /// The abbreviated id.
    pub name: String,
}

impl Repository {
    /// The repository that `folder` is in. git runs with the variables and the progress display of `beside`.
    pub fn around(folder: &Path, beside: &Program) -> Result<Self> {
        which::which("git").ok().context("git is not installed")?;
        let git = beside.at("git".into()).with_variable("GIT_OPTIONAL_LOCKS", "0");
        let git = git.with_variable("GIT_NO_LAZY_FETCH", "1").with_variable("GIT_LITERAL_PATHSPECS", "1");
        let found = git.call(folder, &["rev-parse", "--show-toplevel"]).run("")?;
        ensure!(found.status.success(), "git finds no repository here");
        let top = String::from_utf8(found.stdout)?;
        Ok(Self { git, top: Path::new(top.trim_end_matches(['\r', '\n'])).canonicalize()? })
    }

    /// `None` if `revision` names no commit.
    pub fn commit(&self, revision: &str) -> Result<Option<Commit>> {
        let found = self.log(1, &format!("{revision}^{{commit}}"), &[]);
        interrupt::check()?;
        Ok(found.ok().and_then(|commits| commits.into_iter().next()))
    }

    /// The latest commits up to HEAD that changed any of `paths`, newest first.
    pub fn commits_changing(&self, paths: &[PathBuf], most: usize) -> Result<Vec<Commit>> {
        let inside = paths.iter().filter_map(|path| Some(Path::new(".").join(path.strip_prefix(&self.top).ok()?)));
        self.log(most, "HEAD", &inside.collect::<Vec<_>>())
    }

    /// Whether `git add` would pass over a file, which need not exist yet.
    pub fn ignores(&self, file: &Path) -> bool {
        // This command takes paths and no patterns, and rejects the variable.
        self.call(&["check-ignore", "--quiet", "--"]).env("GIT_LITERAL_PATHSPECS", "0").args([file]).stdout("").is_ok()
    }

    pub fn is_shallow(&self) -> bool {
        self.call(&["rev-parse", "--is-shallow-repository"]).stdout("").is_ok_and(|answer| answer.starts_with(b"true"))
    }

    /// Every file that the commit has.
    pub fn files(&self, commit: &Commit) -> Result<BTreeSet<PathBuf>> {
        let listed = self.fields(&["ls-tree", "-r", "-z", "--name-only", &commit.id])?;
        Ok(listed.iter().map(|name| self.top.join(name)).collect())
    }

    /// The files that turn the working tree into the commit. Ignored files stay, and so do untracked ones that are no
    /// code.
    pub fn changes_back_to(&self, commit: &Commit) -> Result<Files> {
        let untracked = self.fields(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let is_code = |path: &PathBuf| path.file_name().and_then(|name| FileKind::of(name.to_str()?)).is_some();
        let untracked = untracked.iter().map(|name| self.top.join(name)).filter(is_code);
        let mut changes: Files = untracked.map(|path| (path, Content::Removed)).collect();

        let differing = self.fields(&["diff-index", "-z", "--no-renames", "--ignore-submodules", &commit.id, "--"])?;
        let mut wanted = Vec::new();
        for [status, name] in differing.as_chunks().0 {
            match status.split(' ').collect::<Vec<_>>()[..] {
                [":000000", ..] => drop(changes.insert(self.top.join(name), Content::Removed)),
                [mode, _, blob, ..] => wanted.push((self.top.join(name), mode == ":120000", blob)),
                _ => {}
            }
        }
        let blobs: String = wanted.iter().map(|(.., blob)| format!("{blob}\n")).collect();
        let output = self.call(&["cat-file", "--batch=%(objectsize)"]).input(&blobs).stdout("")?;
        let mut rest = output.as_slice();
        for (path, is_link, _) in wanted {
            let content = next_blob(&mut rest).with_context(|| format!("this clone lacks files of {}", commit.name))?;
            let link = || Content::Link(String::from_utf8_lossy(content).into_owned().into());
            changes.insert(path, if is_link { link() } else { Content::File(content.to_vec()) });
        }
        Ok(changes)
    }

    fn log(&self, most: usize, from: &str, paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let most = format!("--max-count={most}");
        let call = self.call(&["log", "--no-show-signature", "--format=%H %h", &most, "--end-of-options", from, "--"]);
        let listed = String::from_utf8(call.args(paths).stdout("")?)?;
        let commits = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(commits.map(|(id, name)| Commit { id: id.into(), name: name.into() }).collect())
    }

    /// The output of a command that separates its fields by zero bytes.
    fn fields(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let output = self.call(arguments).stdout("")?;
        Ok(String::from_utf8_lossy(&output).split_terminator('\0').map(str::to_owned).collect())
    }

    fn call(&self, arguments: &[&str]) -> Invocation {
        self.git.call(&self.top, arguments)
    }
}

/// Takes one file from the output of `cat-file`, which has a line with the size, that many bytes, and a line end.
fn next_blob<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, rest) = output.split_at(output.iter().position(|&byte| byte == b'\n')?);
    let (content, rest) = rest[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
    *output = rest.get(1..)?;
    Some(content)
}
