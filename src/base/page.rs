//! Text that is built line by line, with long lists folded.

use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, line: impl Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.0, "{line}");
    }

    /// Ends a paragraph, if one is open.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// Writes up to `most` items, then one line that counts the rest.
    pub fn folded<T>(&mut self, items: &[T], most: usize, indent: &str, mut write: impl FnMut(&mut Self, &T)) {
        // A line that says "and 1 more" could have been the item.
        let shown = if items.len() > most.saturating_add(1) { most } else { items.len() };
        items[..shown].iter().for_each(|item| write(self, item));
        if shown < items.len() {
            self.line(format_args!("{indent}... and {} more", items.len() - shown));
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn finish(mut self) -> String {
        self.0.truncate(self.0.len() - usize::from(self.0.ends_with("\n\n")));
        self.0
    }
}
