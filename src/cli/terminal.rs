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

/// For people. A terminal gets colours and wrapped prose; a pipe or a log gets neither.
pub fn print(text: &str) -> Result<()> {
    print_unwrapped(&fitted(text, &Term::stdout()))
}

/// For text whose lines must stay as they are, such as a diff.
pub fn print_unwrapped(text: &str) -> Result<()> {
    finish(anstream::stdout().write_all(text.as_bytes()))
}

fn fitted<'t>(text: &'t str, stream: &Term) -> Cow<'t, str> {
    stream.size_checked().map_or(text.into(), |(_, columns)| wrap(text, columns.into()).into())
}

/// For formats that have no colours, and may be large.
pub fn print_plain(bytes: &[u8]) -> Result<()> {
    finish(io::stdout().write_all(bytes))
}

/// A reader that has seen enough is no error, and must not change the exit status.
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

/// Plain text, made safe to show. Its indented lines, which are commands or quoted code, are kept whole.
pub fn message(text: &str) -> String {
    let line = |line: &str| match line.starts_with("  ") || line.starts_with(go_back::LEAD) {
        true => paint(CODE, printable(line)).to_string(),
        false => printable(line).to_string(),
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

pub struct Terminal {
    /// `--yes`
    is_approved: bool,
    /// One line for each environment that is at work.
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
    /// A spinner on a terminal, and one line in a log.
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
