//! The terminal: results on standard output, everything else on standard error.

use std::any::Any;
use std::borrow::Cow;
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use dialoguer::console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::menu;
use crate::base::text::escape::{printable, printable_lines};
use crate::render::style::{BAD, CODE, DOUBT, paint};
use crate::render::wrap::wrap;
use crate::system::terraform::program::Progress;
use crate::workflow::{Ui, go_back};

/// Prints text for people. A terminal gets colours and wrapped prose; a pipe or a log gets neither.
pub fn print(text: &str) -> Result<()> {
    print_unwrapped(&fitted(text, &Term::stdout()))
}

/// Prints text whose lines must stay as they are, such as a diff.
pub fn print_unwrapped(text: &str) -> Result<()> {
    finish(anstream::stdout().write_all(text.as_bytes()))
}

fn fitted<'t>(text: &'t str, stream: &Term) -> Cow<'t, str> {
    stream.size_checked().map_or(text.into(), |(_, columns)| wrap(text, columns.into()).into())
}

/// Prints a format that has no colours. It may be large, so it is not searched for them.
pub fn print_plain(bytes: &[u8]) -> Result<()> {
    finish(io::stdout().write_all(bytes))
}

/// A pipe that its reader has closed, as `head` does, is no error and must not change the exit status.
fn finish(written: io::Result<()>) -> Result<()> {
    match written.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

/// Prints on standard error, unless the text is empty.
pub fn remark(text: &str) {
    if text.is_empty() {
        return;
    }
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{}", fitted(text.trim_end(), &Term::stderr()));
}

pub fn warn(text: &str) {
    remark(&format!("{} {}", paint(DOUBT, "warning:"), message(text)));
}

pub fn error(text: &str) {
    remark(&format!("{} {}", paint(BAD, "error:"), message(text)));
}

/// Escapes the control characters in plain text. Indented lines are commands or quoted code, so they are marked as
/// code, which keeps them from being wrapped.
pub fn message(text: &str) -> String {
    let line = |line: &str| match line.starts_with("  ") || line.starts_with(go_back::LEAD) {
        true => paint(CODE, printable(line)).to_string(),
        false => printable(line).to_string(),
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

pub struct Terminal {
    /// Whether `--yes` was given.
    is_approved: bool,
    /// There is one spinner for each environment that is at work.
    spinners: MultiProgress,
}

impl Terminal {
    pub fn ui(is_approved: bool) -> Arc<dyn Ui> {
        Arc::new(Self { is_approved, spinners: MultiProgress::new() })
    }
}

impl Ui for Terminal {
    /// Without `--yes` and without a terminal, the answer is no.
    fn confirm(&self, question: &str) -> Result<bool> {
        if self.is_approved {
            return Ok(true);
        }
        if !io::stdin().is_terminal() {
            remark("Nothing was changed: there is no terminal to ask on. Add --yes to go ahead.");
            return Ok(false);
        }
        let question = fitted(&printable_lines(question), &Term::stderr()).into_owned();
        let _ = write!(io::stderr(), "\n{question}\nOnly 'yes' goes ahead: ");
        let mut answer = String::new();
        io::stdin().lock().read_line(&mut answer).context("cannot read the answer")?;
        let is_yes = answer.trim().eq_ignore_ascii_case("yes");
        if !is_yes {
            remark("Nothing was changed.");
        }
        Ok(is_yes)
    }

    fn choose(&self, question: &str, choices: &[String]) -> Result<Option<usize>> {
        menu::choose(question, choices)
    }

    fn introduce(&self, text: &str) {
        remark(&format!("\n{text}"));
    }

    fn warn(&self, text: &str) {
        self.spinners.suspend(|| warn(text));
    }
}

impl Progress for Terminal {
    /// Shows a spinner on a terminal, and prints one line anywhere else.
    fn begin(&self, activity: &str) -> Box<dyn Any> {
        if !io::stderr().is_terminal() {
            remark(&format!("{activity}..."));
            return Box::new(());
        }
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        let spinner = self.spinners.add(spinner);
        spinner.set_message(activity.to_owned());
        spinner.enable_steady_tick(Duration::from_millis(120));
        Box::new(spinner)
    }
}
