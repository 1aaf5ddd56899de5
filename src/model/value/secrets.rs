//! Decides what may be shown of a value. Every value that a user sees has passed through here.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::spellings::Finder;
use super::{Mask, Path, Trail, Value};
use crate::address::Address;
use crate::base::text::Text;
use crate::base::text::escape::{printable, quoted};

/// What a plan marks as sensitive. Terraform leaves copies unmarked, so values are hidden wherever they appear.
#[derive(Default)]
pub struct Secrets {
    /// Whether the plan marks secrets at all. Terraform 0.12 to 0.14 does not, so any value may then be a secret.
    pub are_marked: bool,
    /// The sensitive paths of each resource type. An attribute that is sensitive in one instance is hidden in all.
    paths: FxHashSet<(Text, Path)>,
    values: FxHashSet<Text>,
    /// The keys of sensitive maps, by resource type. A provider may copy such a map, so they are hidden in every
    /// attribute.
    keys: FxHashSet<(Text, Text)>,
    finder: OnceLock<Option<Finder>>,
}

impl Secrets {
    /// Records what `marks`, a plan's `before_sensitive` or `after_sensitive` tree, covers in `value`.
    pub fn add_marked(&mut self, type_name: &Text, value: &Value, marks: &Value) {
        let mut marked = Vec::new();
        marks.each_leaf(Mask::NONE, |trail, _| marked.push(trail.path));
        if marked.is_empty() {
            return;
        }
        self.paths.extend(marked.iter().map(|path| (type_name.clone(), *path)));
        let marked: Mask = marked.into_iter().collect();
        value.each_leaf(Mask::NONE, |trail, leaf| {
            if marked.contains(Path::ROOT) || trail.is_under(&marked) {
                self.values.extend(leaf.scalar().cloned());
                let inside = trail.upwards().take_while(|(_, path)| !marked.contains(*path));
                self.keys.extend(inside.map(|(key, _)| (type_name.clone(), key.clone())));
            }
        });
    }

    /// Records that everything in `value` is secret, as it is for a sensitive variable.
    pub fn add_whole(&mut self, value: &Value) {
        value.each_leaf(Mask::NONE, |_, leaf| self.values.extend(leaf.scalar().cloned()));
    }

    /// Also hides what another part of the plan, or another plan of the same objects, marks.
    pub fn absorb(&mut self, other: &Self) {
        self.are_marked |= other.are_marked;
        self.paths.extend(other.paths.iter().cloned());
        self.values.extend(other.values.iter().cloned());
        self.keys.extend(other.keys.iter().cloned());
        self.finder = OnceLock::new();
    }

    pub fn has_mark(&self, type_name: &Text, path: Path) -> bool {
        !self.paths.is_empty() && self.paths.contains(&(type_name.clone(), path))
    }

    /// Whether the text is a secret or contains one, also in an escaped or encoded form.
    pub fn is_in(&self, text: &Text) -> bool {
        if self.values.is_empty() {
            return false;
        }
        let finder = self.finder.get_or_init(|| Finder::new(self.values.iter().map(|value| &**value)));
        self.values.contains(text) || finder.as_ref().is_none_or(|finder| finder.is_in(text))
    }

    /// Whether a secret contains `part`. [`Self::is_in`] asks the reverse.
    pub fn has_part(&self, part: &str) -> bool {
        self.values.iter().any(|value| value.contains(part))
    }

    /// The attribute's dotted name. It stops at a sensitive map, whose keys are secret too.
    pub fn name(&self, owner: &Address, trail: &Trail<'_, '_>) -> String {
        let mut names = Vec::new();
        let mut upwards = trail.upwards().peekable();
        while let Some((name, path)) = upwards.next() {
            if self.has_mark(&owner.type_name, path) {
                names.clear();
            }
            // The outermost name comes from the provider's schema, so it is never a secret.
            let is_secret = upwards.peek().is_some()
                && (self.is_in(name) || self.keys.contains(&(owner.type_name.clone(), name.clone())));
            names.push(if is_secret { "(sensitive)".into() } else { printable(name).to_string() });
        }
        names.reverse();
        names.join(".")
    }

    /// The leaf as HCL, or `None` if it may be secret. `owner` is the object's address. If the plan has no marks, only
    /// a value that this address spells anyway is shown.
    pub fn reveal(&self, owner: &Address, trail: &Trail<'_, '_>, leaf: &Value) -> Option<String> {
        let is_secret = if self.are_marked {
            self.has_mark(&owner.type_name, Path::ROOT)
                || trail.upwards().any(|(_, path)| self.has_mark(&owner.type_name, path))
        } else {
            !leaf.scalar().is_some_and(|text| owner.key_names().any(|key| key.contains(&**text)))
        };
        match leaf {
            _ if is_secret || leaf.scalar().is_some_and(|text| self.is_in(text)) => None,
            Value::Text(text) => Some(quoted(text).to_string()),
            Value::Number(digits) => Some(digits.to_string()),
            Value::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    /// What stands in for a value that [`Self::reveal`] withholds.
    pub fn placeholder(&self) -> &'static str {
        if self.are_marked { "(sensitive)" } else { "(not shown)" }
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse::value;
    use super::*;

    fn shown(secrets: &Secrets, address: &str, object: &Value) -> Vec<String> {
        let (owner, mut lines) = (address.parse().unwrap(), Vec::new());
        object.each_leaf(Mask::NONE, |trail, leaf| {
            let text = secrets.reveal(&owner, trail, leaf).unwrap_or_else(|| "?".into());
            lines.push(format!("{}={text}", secrets.name(&owner, trail)));
        });
        lines
    }

    #[test]
    fn unmarked_copies_and_keys_of_sensitive_maps_are_hidden() {
        let object =
            value(r#"{"env":{"who":"hunter2"},"name":"db","out":{"who":1},"tags":{"hunter2":1},"url":"u:hunter2@db"}"#);
        let mut secrets = Secrets { are_marked: true, ..Secrets::default() };
        secrets.add_marked(&"a".into(), &object, &value(r#"{"env":true}"#));
        assert_eq!(
            shown(&secrets, "a.b", &object),
            ["env=?", "name=\"db\"", "out.(sensitive)=1", "tags.(sensitive)=1", "url=?"]
        );
    }

    #[test]
    fn without_marks_only_what_the_key_spells_is_shown() {
        let object = value(r#"{"host":"web","password":"hunter2"}"#);
        assert_eq!(shown(&Secrets::default(), r#"a.b["web:80"]"#, &object), ["host=\"web\"", "password=?"]);
    }
}
