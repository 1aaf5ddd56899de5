//! Text that is built line by line, with long lists folded.

use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Page {
    text: String,
    has_folded: bool,
}

impl Page {
    pub fn line(&mut self, line: impl Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{line}");
    }

    /// Ends a paragraph, if one is open.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Writes up to `most` items, then one line that counts the rest.
    pub fn folded<T>(&mut self, items: &[T], most: usize, indent: &str, mut write: impl FnMut(&mut Self, &T)) {
        // If just one item is left over, it is shown, since "and 1 more" would take a line too.
        let shown = if items.len() > most.saturating_add(1) { most } else { items.len() };
        items[..shown].iter().for_each(|item| write(self, item));
        if shown < items.len() {
            self.has_folded = true;
            self.line(format_args!("{indent}... and {} more", items.len() - shown));
        }
    }

    /// Whether any list was cut short.
    pub fn has_folded(&self) -> bool {
        self.has_folded
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn finish(mut self) -> String {
        self.text.truncate(self.text.len() - usize::from(self.text.ends_with("\n\n")));
        self.text
    }
}
