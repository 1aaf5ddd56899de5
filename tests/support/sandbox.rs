//! A temporary directory to run programs in, and what they printed.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const TFREKEY: &str = env!("CARGO_BIN_EXE_tfrekey");
pub const STATE: &str = "terraform.tfstate";
pub const FILES: [&str; 4] = ["--plan", "plan.json", "--state", STATE];

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Case {
    pub name: String,
    pub folder: PathBuf,
    pub expected: Value,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let groups = ["core", "load-balancers", "traps"]
            .map(|group| fs::read_dir(repository().join("tests/cases").join(group)).unwrap());
        let mut folders: Vec<PathBuf> = groups.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        folders.sort();
        assert!(folders.len() > 60);
        let case = |folder: PathBuf| Self {
            name: folder.file_name().unwrap().to_str().unwrap().into(),
            expected: read_json(&folder.join("expected.json")),
            folder,
        };
        folders.into_iter().map(case).collect()
    }

    pub fn named(name: &str) -> Self {
        Self::all().into_iter().find(|case| case.name == name).expect("the case exists")
    }

    pub fn json(&self, file: &str) -> Value {
        read_json(&self.folder.join(file))
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The items of a JSON list. It fails on a missing field, which would otherwise pass every check of its items.
#[track_caller]
pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    let Some(list) = list.as_array() else { panic!("not a list: {list}") };
    list.iter()
}

/// The confidences that occur among a report's moves. Comparing these fails where there are no moves.
#[track_caller]
pub fn confidences(report: &Value) -> Vec<&str> {
    let all: BTreeSet<&str> = items(&report["moves"]).map(|found| found["confidence"].as_str().unwrap()).collect();
    all.into_iter().collect()
}

pub struct Sandbox {
    root: TempDir,
    pub variables: Vec<(&'static str, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { root: TempDir::new().unwrap(), variables: Vec::new() };
        fs::create_dir(sandbox.path("")).unwrap();
        fs::create_dir(sandbox.temporary()).unwrap();
        sandbox
    }

    /// A sandbox with a recorded case's plan, state and new code.
    pub fn of(case: &str) -> Self {
        let (sandbox, case) = (Self::new(), Case::named(case));
        sandbox.copy(&case.folder.join("after"), "");
        ["plan.json", STATE].iter().for_each(|file| sandbox.copy(&case.folder.join(file), file));
        sandbox
    }

    /// The space and the accent keep every test honest about paths.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("café work").join(name)
    }

    /// What programs get as `TMPDIR`.
    pub fn temporary(&self) -> PathBuf {
        self.root.path().join("tmp")
    }

    pub fn copy(&self, from: &Path, to: &str) {
        if !from.is_dir() {
            return self.write(to, fs::read(from).unwrap());
        }
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            self.copy(&entry.path(), Path::new(to).join(entry.file_name()).to_str().unwrap());
        }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        read_json(&self.path(name))
    }

    pub fn edit_json(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = self.json(name);
        edit(&mut value);
        self.write(name, serde_json::to_string_pretty(&value).unwrap());
    }

    /// Every file below the directory, sorted, without following links.
    pub fn files(&self) -> Vec<String> {
        let (mut folders, mut files) = (vec![self.path("")], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                if entry.file_type().unwrap().is_dir() {
                    folders.push(entry.path());
                } else {
                    files.push(entry.path().strip_prefix(self.path("")).unwrap().to_str().unwrap().to_owned());
                }
            }
        }
        files.sort();
        files
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path("")).env("TMPDIR", self.temporary());
        for inherited in [
            "GITHUB_STEP_SUMMARY",
            "GITHUB_WORKSPACE",
            "TFREKEY_TERRAFORM",
            "CLICOLOR_FORCE",
            "NO_COLOR",
            "TF_DATA_DIR",
            "TF_WORKSPACE",
            "AWS_PROFILE",
        ] {
            command.env_remove(inherited);
        }
        // Suggested commands name the program by its path unless it is on `PATH`.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = [Path::new(TFREKEY).parent().unwrap().to_owned()].into_iter().chain(std::env::split_paths(&path));
        command.env("PATH", std::env::join_paths(folders).unwrap());
        command.envs(self.variables.iter().cloned()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, program: &str, arguments: &[&str]) -> Child {
        self.command(program, arguments).spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}"))
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Run {
        Run::of(self.start(program, arguments))
    }

    pub fn tfrekey(&self, arguments: &[&str]) -> Run {
        self.run(TFREKEY, arguments)
    }

    /// Runs a command in files mode.
    pub fn on_files(&self, command: &str, more: &[&str]) -> Run {
        self.tfrekey(&[&[command], &FILES[..], more].concat())
    }

    pub fn piping(&self, input: &[u8], arguments: &[&str]) -> Run {
        let mut child = self.command(TFREKEY, arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        Run::of(child)
    }
}

pub struct Run {
    /// The exit status, or `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn transcript(&self) -> String {
        format!("exit {}\n--- stdout\n{}--- stderr\n{}", self.code.unwrap_or(-1), self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.transcript());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "`{text}` is not in:\n{}", self.transcript());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}", self.transcript()))
    }
}
