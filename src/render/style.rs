//! Colours. They are always written, and stripped on the way to anything but a terminal.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBT: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
/// This marks a command, or code to paste. Text in this style is never wrapped.
pub const CODE: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
}

/// A command, indented, to be printed as a whole line.
pub fn command_line(command: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, "  {}", paint(CODE, &command)))
}
