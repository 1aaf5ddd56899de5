//! Quotes words so that a shell passes them on unchanged.

use itertools::Itertools;

/// A shell to write commands for. Suggested commands use the default, which depends on the platform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shell {
    /// This stands for dash, bash and zsh.
    #[cfg_attr(not(windows), default)]
    Sh,
    Fish,
    /// This needs PowerShell 7.3 or later.
    #[cfg_attr(windows, default)]
    Powershell,
}

/// With these options, Windows's `icacls` gives only the owner and the system access to a folder and its content.
pub const ICACLS_PRIVATE: [&str; 4] = ["/inheritance:r", "/grant:r", "*S-1-3-4:(OI)(CI)F", "*S-1-5-18:(OI)(CI)F"];

impl Shell {
    pub fn quote(self, word: &str) -> String {
        let mut quoted = String::from("'");
        for c in word.chars() {
            match (self, c) {
                (Self::Sh, '\'') => quoted.push_str(r"'\'"),
                (Self::Fish, '\'' | '\\') => quoted.push('\\'),
                // PowerShell takes typographic quotes for plain ones.
                (Self::Powershell, '\'' | '\u{2018}'..='\u{201b}') => quoted.push(c),
                _ => {}
            }
            quoted.push(c);
        }
        quoted + "'"
    }

    /// Joins words into a command line, and quotes only those that need it.
    pub fn command<T: AsRef<str>>(self, words: impl IntoIterator<Item = T>) -> String {
        let plain = if self == Self::Powershell { "-_/" } else { "-_/.:=," };
        let word = |word: T| {
            let word = word.as_ref();
            let is_plain =
                word.chars().all(|c| c.is_ascii_alphanumeric() || plain.contains(c)) && !word.starts_with('=');
            let is_special = word.is_empty() || (self == Self::Powershell && word == "--");
            if is_plain && !is_special { word.to_owned() } else { self.quote(word) }
        };
        let line = words.into_iter().map(word).join(" ");
        if self == Self::Powershell && line.starts_with('\'') { format!("& {line}") } else { line }
    }

    /// Writes one word that consists of `start` and the value of an environment variable, as in `"token=${TOKEN:?}"`.
    /// The command fails if the variable is not set. `start` must need no quotes.
    pub fn with_value_of(self, start: &str, name: &str) -> String {
        match self {
            Self::Powershell => format!("\"{start}$($env:{name} ?? $(throw '{name} is not set'))\""),
            _ => format!("\"{start}${{{name}:?}}\""),
        }
    }

    /// Writes a line that runs `command` with these environment variables, and in `folder` if one is given.
    pub fn in_setting(self, folder: Option<&str>, variables: &[(&str, String)], command: &str) -> String {
        let assign = |(name, value): &(&str, String)| match self {
            Self::Powershell => format!("$env:{name} = {}; ", self.quote(value)),
            _ => format!("{name}={} ", self.command([value])),
        };
        let variables: String = variables.iter().map(assign).collect();
        match (self, folder) {
            (_, None) => format!("{variables}{command}"),
            (Self::Powershell, Some(folder)) => {
                format!("{variables}cd -LiteralPath {} && {command}", self.quote(folder))
            }
            (_, Some(folder)) => format!("{} && {variables}{command}", self.command(["cd", folder])),
        }
    }
}

/// The words that give a flag its value. A value such as `-x` is joined with `=`, or it would be taken for a flag.
pub fn flag(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') && value != "-" {
        vec![format!("{name}={value}")]
    } else {
        vec![name.into(), value.into()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_set_as_each_shell_does_it() {
        let line = |shell: Shell| shell.in_setting(Some("a[1]"), &[("TF_DATA_DIR", "it's".into())], "tfrekey undo");
        assert_eq!(line(Shell::Sh), r"cd 'a[1]' && TF_DATA_DIR='it'\''s' tfrekey undo");
        assert_eq!(line(Shell::Powershell), "$env:TF_DATA_DIR = 'it''s'; cd -LiteralPath 'a[1]' && tfrekey undo");
    }
}
