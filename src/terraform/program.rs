//! Runs the program with argument lists, never through a shell.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};

use crate::interrupt::{self, Deferral};
use crate::platform;

/// Ctrl-C reaches the child by itself, and a second one makes Terraform abandon its providers. So a signal is passed
/// on only if the child is still running after this long.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Program {
    /// As the user would type it: `tofu`, or `terragrunt run --`.
    words: Vec<String>,
}

impl Program {
    /// The default is `terraform`, else `tofu`.
    pub fn new(typed: Option<&str>) -> Result<Self> {
        let Some(typed) = typed.filter(|typed| !typed.trim().is_empty()) else {
            let has_only_tofu = which::which("terraform").is_err() && which::which("tofu").is_ok();
            return Ok(Self { words: vec![if has_only_tofu { "tofu" } else { "terraform" }.into()] });
        };
        let words = if Path::new(typed).is_file() { Some(vec![typed.to_owned()]) } else { shlex::split(typed) };
        let words = words
            .filter(|words| !words.is_empty())
            .context("--terraform has an open quote\nName a program, as in --terraform tofu.")?;
        let mut program = Self { words };
        if program.is_terragrunt() && program.words.len() == 1 {
            program.words.extend(["run", "--"].map(String::from));
        }
        Ok(program)
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn is_terragrunt(&self) -> bool {
        is_named(&self.words[0], "terragrunt")
    }

    /// Terragrunt's own commands, which do not go through `run --`.
    pub fn without_run(&self) -> Self {
        Self { words: self.words.iter().filter(|word| !matches!(word.as_str(), "run" | "--")).cloned().collect() }
    }

    pub fn call(&self, folder: &Path, arguments: &[&str]) -> Call {
        // A relative path to the program is meant from where tfrekey was started.
        let path = Path::new(&self.words[0]);
        let path = if path.components().count() > 1 {
            std::path::absolute(path).unwrap_or_else(|_| path.into())
        } else {
            PathBuf::from(path)
        };
        let mut command = Command::new(path);
        command.args(&self.words[1..]).args(arguments).current_dir(folder);
        // Terragrunt's automatic init would point a scratch backend back at the real one.
        command.envs([
            ("TF_IN_AUTOMATION", "1"),
            ("TF_INPUT", "0"),
            ("TG_NO_AUTO_INIT", "true"),
            ("TG_NON_INTERACTIVE", "true"),
        ]);
        let subcommand = arguments.iter().copied().take_while(|word| !word.starts_with('-'));
        let label = self.words.iter().map(String::as_str).chain(subcommand).collect::<Vec<_>>().join(" ");
        Call { command, label, input: Vec::new(), must_finish: false }
    }
}

pub fn is_named(program: &str, name: &str) -> bool {
    Path::new(program).file_name().and_then(OsStr::to_str).is_some_and(|file| file.starts_with(name))
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words.join(" "))
    }
}

pub struct Call {
    command: Command,
    label: String,
    input: Vec<u8>,
    must_finish: bool,
}

pub struct Outcome {
    label: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Call {
    pub fn args<T: Into<OsString>>(mut self, arguments: impl IntoIterator<Item = T>) -> Self {
        self.command.args(arguments.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: &str) -> Self {
        Self { input: input.into(), ..self }
    }

    /// It writes a state, so a signal to tfrekey must not cut it short.
    pub fn uninterruptible(self) -> Self {
        Self { must_finish: true, ..self }
    }

    /// Runs it under a progress line, and returns what it printed if it succeeds.
    pub fn stdout(self, activity: &str) -> Result<Vec<u8>> {
        let outcome = self.run(activity)?;
        if outcome.status.success() { Ok(outcome.stdout) } else { Err(outcome.into_error()) }
    }

    pub fn run(mut self, activity: &str) -> Result<Outcome> {
        let _deferral = Deferral::begin();
        let _progress = Progress::begin(activity);
        let program = self.command.get_program().to_string_lossy().into_owned();
        let spawned = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| {
            anyhow!("cannot run {program}: {error}\nInstall it, or name the program with --terraform.")
        })?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (status, stdout, stderr) = std::thread::scope(|scope| {
            // A child that exits without reading says why on its own.
            scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(&self.input)));
            let (stdout, stderr) = (scope.spawn(|| drain(stdout)), scope.spawn(|| drain(stderr)));
            (wait(&mut child, self.must_finish), stdout.join(), stderr.join())
        });
        if !self.must_finish {
            interrupt::check()?;
        }
        let lost = || anyhow!("cannot read the output of {}", self.label);
        let (stdout, stderr) = (stdout.map_err(|_| lost())??, stderr.map_err(|_| lost())??);
        Ok(Outcome {
            label: self.label,
            status: status?,
            stdout,
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }
}

impl Outcome {
    /// Standard output is left out: it may be a state.
    pub fn into_error(self) -> anyhow::Error {
        let message = anstream::adapter::strip_str(&self.stderr).to_string();
        anyhow!("`{}` failed ({}):\n{}", self.label, self.status, message.trim())
    }
}

fn drain(pipe: Option<impl Read>) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.map_or(Ok(0), |mut pipe| pipe.read_to_end(&mut bytes))?;
    Ok(bytes)
}

fn wait(child: &mut Child, must_finish: bool) -> std::io::Result<ExitStatus> {
    let mut deadline = None;
    let mut is_passed_on = must_finish;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if !is_passed_on
            && interrupt::was_interrupted()
            && Instant::now() >= *deadline.get_or_insert_with(|| Instant::now() + GRACE)
        {
            is_passed_on = true;
            platform::interrupt(child)?;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A spinner on a terminal, and one line in a log.
struct Progress(Option<ProgressBar>);

impl Progress {
    fn begin(activity: &str) -> Self {
        if activity.is_empty() {
            return Self(None);
        }
        if !std::io::stderr().is_terminal() {
            let _ = writeln!(std::io::stderr(), "{activity}...");
            return Self(None);
        }
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(style).with_message(activity.to_owned());
        bar.enable_steady_tick(Duration::from_millis(120));
        Self(Some(bar))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.0 {
            bar.finish_and_clear();
        }
    }
}
