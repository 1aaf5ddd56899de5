//! Writes JSON in the layout of the file that it goes into.

use std::borrow::Cow;

use crate::base::raw_json::RawObject;

/// The white space of a state file. Terraform indents by two spaces, and OpenTofu writes everything on one line.
pub struct Layout<'a> {
    newline: &'a str,
    indent: &'a str,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str) -> Self {
        let inside = text.trim_start().strip_prefix('{').unwrap_or_default();
        let space = &inside[..inside.len() - inside.trim_start().len()];
        let (newline, indent) = space.split_at(space.rfind('\n').map_or(0, |at| at + 1));
        Self { newline, indent: if newline.is_empty() { "" } else { indent } }
    }

    /// `depth` is how many containers lie around this one.
    pub fn array<T: AsRef<str>>(&self, depth: usize, items: impl IntoIterator<Item = T>) -> String {
        self.container(['[', ']'], depth, items, |text, item| text.push_str(item.as_ref()))
    }

    pub fn object(&self, depth: usize, fields: &Fields<'_>) -> String {
        let colon = if self.newline.is_empty() { ":" } else { ": " };
        self.container(['{', '}'], depth, &fields.0, |text, (name, value)| text.extend([&string(name), colon, value]))
    }

    fn container<T>(
        &self,
        [open, close]: [char; 2],
        depth: usize,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut String, T),
    ) -> String {
        let break_line = |text: &mut String, depth| {
            text.extend([self.newline].into_iter().chain(std::iter::repeat_n(self.indent, depth)))
        };
        let mut text = String::from(open);
        for item in items {
            if text.len() > 1 {
                text.push(',');
            }
            break_line(&mut text, depth + 1);
            write(&mut text, item);
        }
        if text.len() > 1 {
            break_line(&mut text, depth);
        }
        text.push(close);
        text
    }
}

/// A JSON object's fields in their order. Each value is JSON text, and is borrowed from the file until it is set.
#[derive(Clone)]
pub struct Fields<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> From<RawObject<'a>> for Fields<'a> {
    fn from(object: RawObject<'a>) -> Self {
        Self(object.0.into_iter().map(|(name, value)| (name, value.get().into())).collect())
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(field, _)| field == name).map(|(_, value)| &**value)
    }

    /// Replaces the field, or removes it if `value` is `None`. A new field goes after `previous`, or else first.
    pub fn set(&mut self, name: &'a str, value: Option<String>, previous: Option<&str>) {
        let position = |wanted: &str| self.0.iter().position(|(field, _)| field == wanted);
        match (position(name), value) {
            (Some(at), Some(value)) => self.0[at].1 = value.into(),
            (Some(at), None) => {
                self.0.remove(at);
            }
            (None, Some(value)) => {
                self.0.insert(previous.and_then(position).map_or(0, |at| at + 1), (name.into(), value.into()))
            }
            (None, None) => {}
        }
    }
}

/// A JSON string as Go writes it, so that Terraform's next write changes no bytes here.
pub fn string(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    let needs_escape = |c| matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}');
    if !json.contains(needs_escape) {
        return json;
    }
    json.chars().map(|c| if needs_escape(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
