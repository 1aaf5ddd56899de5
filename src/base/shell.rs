//! Quotes words so that a shell passes them on unchanged.

/// The default is the platform's, which suggested commands are written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shell {
    /// dash, bash or zsh
    #[cfg_attr(not(windows), default)]
    Sh,
    Fish,
    /// PowerShell 7.3 or later
    #[cfg_attr(windows, default)]
    Powershell,
}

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

    /// A command line, with only those words quoted that need it.
    pub fn command<T: AsRef<str>>(self, words: impl IntoIterator<Item = T>) -> String {
        let plain = if self == Self::Powershell { "-_/" } else { "-_/.:=," };
        let word = |word: T| {
            let word = word.as_ref();
            let is_plain =
                word.chars().all(|c| c.is_ascii_alphanumeric() || plain.contains(c)) && !word.starts_with('=');
            let is_special = word.is_empty() || (self == Self::Powershell && word == "--");
            if is_plain && !is_special { word.to_owned() } else { self.quote(word) }
        };
        let line = words.into_iter().map(word).collect::<Vec<_>>().join(" ");
        if self == Self::Powershell && line.starts_with('\'') { format!("& {line}") } else { line }
    }
}

/// The words that give a flag its value, which must not look like another flag.
pub fn flag(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') && value != "-" {
        vec![format!("{name}={value}")]
    } else {
        vec![name.into(), value.into()]
    }
}
