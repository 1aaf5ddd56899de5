//! Runs one command with an argument list, never through a shell.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::{Program, Progress};
use crate::base::error::{Error, ErrorKind};
use crate::system::interrupt::{self, Deferral};
use crate::system::platform;
use crate::system::terraform::secret_words::secret_values;
use crate::system::terraform::{options, relay};

/// Ctrl-C reaches the child by itself, and a second one makes Terraform abandon its providers. So a signal is passed
/// on only if the child is still running after this long.
const GRACE: Duration = Duration::from_secs(1);

pub struct Invocation {
    command: Command,
    subcommand: String,
    /// How errors name the command.
    label: String,
    /// The values that an error must not show.
    secrets: Vec<String>,
    last_argument: Option<String>,
    input: Vec<u8>,
    must_finish: bool,
    progress: Arc<dyn Progress>,
}

pub struct Finished {
    label: String,
    secrets: Vec<String>,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Program {
    /// Begins a command in `folder`. `arguments` start with the subcommand, as in `["state", "push", "-force"]`.
    pub fn call(&self, folder: &Path, arguments: &[&str]) -> Invocation {
        let words = self.absolute_words();
        let mut command = Command::new(platform::executable(&words[0], self.variable("PATH")));
        command.args(&words[1..]).args(arguments).current_dir(dunce::simplified(folder));
        // Terragrunt's automatic init would point a scratch backend back at the real one.
        command.envs(self.variables.iter().cloned()).envs([
            ("TF_IN_AUTOMATION", "1"),
            ("TF_INPUT", "0"),
            ("TG_NO_AUTO_INIT", "true"),
            ("TG_NON_INTERACTIVE", "true"),
        ]);
        let subcommand = arguments.iter().take_while(|word| !word.starts_with('-')).join(" ");
        Invocation {
            command,
            label: format!("{self} {subcommand}").trim_end().to_owned(),
            subcommand,
            secrets: secret_values(&words),
            last_argument: None,
            input: Vec::new(),
            must_finish: false,
            progress: self.progress.clone(),
        }
    }
}

impl Invocation {
    pub fn args<T: Into<OsString>>(mut self, arguments: impl IntoIterator<Item = T>) -> Self {
        self.command.args(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds an option after all others, even those that are added later, so that it wins over them.
    pub fn ending_with(self, option: &str) -> Self {
        Self { last_argument: Some(option.into()), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: &str) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Keeps a signal to tfrekey from stopping the command. A command that writes a state needs this.
    pub fn uninterruptible(self) -> Self {
        Self { must_finish: true, ..self }
    }

    /// Runs it, and returns what it printed if it succeeds. An empty `activity` shows no progress.
    pub fn stdout(self, activity: &str) -> Result<Vec<u8>> {
        self.run(activity)?.succeeded().map(|finished| finished.stdout)
    }

    /// Runs it, and returns what it printed if it succeeds, without terminal colours.
    pub fn text(self) -> Result<String> {
        Ok(self.run("")?.succeeded()?.text())
    }

    pub fn run(mut self, activity: &str) -> Result<Finished> {
        options::check_environment(&self.subcommand)?;
        self.command.args(&self.last_argument);
        let _deferral = Deferral::begin();
        let _progress = (!activity.is_empty()).then(|| self.progress.begin(activity));
        let program = self.command.get_program().to_string_lossy().into_owned();
        let spawned = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| {
            Error::new(format!("cannot run {program}: {error}"), "Install it, or name the program with --terraform.")
        })?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (status, stdout, stderr) = std::thread::scope(|scope| {
            // If the child exits without reading its input, its exit status and its message tell why.
            scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(&self.input)));
            let (stdout, stderr) = (scope.spawn(|| drain(stdout)), scope.spawn(|| drain(stderr)));
            (wait(&mut child, self.must_finish), stdout.join(), stderr.join())
        });
        if !self.must_finish {
            interrupt::check()?;
        }
        let lost = || anyhow!("cannot read the output of {}", self.label);
        let (stdout, stderr) = (stdout.map_err(|_| lost())??, stderr.map_err(|_| lost())??);
        Ok(Finished {
            label: self.label,
            secrets: self.secrets,
            status: status?,
            stdout,
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }
}

impl Finished {
    pub fn succeeded(self) -> Result<Self> {
        if self.status.success() { Ok(self) } else { Err(self.into_error().into()) }
    }

    /// Its standard output, without terminal colours.
    pub fn text(&self) -> String {
        anstream::adapter::strip_str(&String::from_utf8_lossy(&self.stdout)).to_string()
    }

    /// Whether it printed `text` on either stream. Releases and wrappers differ in which one they use.
    pub fn says(&self, text: &str) -> bool {
        self.stderr.contains(text) || String::from_utf8_lossy(&self.stdout).contains(text)
    }

    /// The error has only what was printed on standard error, since standard output may be a state.
    pub fn into_error(self) -> Error {
        let message = anstream::adapter::strip_str(&self.stderr).to_string();
        let is_rejected =
            message.contains("initialization required") || message.contains(&format!("not defined: {}", relay::OPTION));
        let kind = if is_rejected { ErrorKind::DataDirectoryRejected } else { ErrorKind::CommandFailed };
        let message = self.secrets.iter().fold(message, |message, secret| message.replace(secret, "(sensitive)"));
        Error::of_kind(kind, format_args!("`{}` failed ({}):\n{}", self.label, self.status, message.trim()))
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
