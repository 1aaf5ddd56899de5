//! The parts of a collection that the code spells out: the entries of `{ name = "web" }`, and the filter of a loop.

use super::syntax::{Kind, Node, comments_in};

pub struct Entry<'n> {
    /// The key, if it is a bare word or a plain string.
    pub name: Option<String>,
    /// The key's expression, unless it is a bare word.
    pub key: Option<&'n Node>,
    pub value: &'n Node,
}

impl Node {
    /// The text of a quoted string that interpolates nothing, with its escapes as they are written.
    pub fn plain_string(&self) -> Option<&str> {
        self.code().strip_prefix('"')?.strip_suffix('"').filter(|_| self.children.is_empty())
    }

    /// The condition after `if`, in a `for` expression.
    pub fn filter(&self) -> Option<&Self> {
        match (&self.kind, self.code().chars().next()?) {
            (Kind::For(_), '[') => self.children.get(2),
            (Kind::For(_), '{') => self.children.get(3),
            _ => None,
        }
    }

    /// None, unless it is an object.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let (mut entries, mut key, mut done) = (Vec::new(), None::<&Self>, self.span.start);
        for child in self.children.iter().filter(|_| matches!(self.kind, Kind::Object)) {
            let mut gap = self.slice(done..child.span.start).to_owned();
            for comment in comments_in(&gap, 0..gap.len()).into_iter().rev() {
                gap.replace_range(comment, " ");
            }
            done = child.span.end;
            let Some(before) = gap.trim_end().strip_suffix(['=', ':']) else {
                key = Some(child);
                continue;
            };
            let word = before.trim_end().rsplit(|c: char| c.is_whitespace() || matches!(c, '{' | ',')).next();
            let name = key.map_or(word, Self::plain_string).map(Into::into);
            entries.push(Entry { name, key: key.take(), value: child });
        }
        entries
    }

    /// The value of an object's entry.
    pub fn entry(&self, name: &str) -> Option<&Self> {
        self.entries().into_iter().find(|entry| entry.name.as_deref() == Some(name)).map(|entry| entry.value)
    }
}
