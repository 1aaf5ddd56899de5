//! What is known of an expression's value: enough to follow keys, and which instances the rest comes from.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::address::{Key, ModulePath};
use crate::base::text::Text;
use crate::matching::instances::PlannedId;
use crate::matching::limits::{MAX_SEARCHED, MAX_TARGETS};
use crate::model::value::Value;

#[derive(Clone)]
pub enum Traced {
    Null,
    Bool(bool),
    Number(f64),
    Text(Text),
    List(Rc<[Self]>),
    /// A set of strings is the map from each to itself, which is how `for` and `for_each` see it.
    Map(Rc<BTreeMap<Text, Self>>),
    Instance(PlannedId),
    Module(ModulePath),
    /// The value is not known, but it is made from exactly these instances.
    From(Rc<[PlannedId]>),
    /// The value may come from any instance.
    Lost,
}

impl Traced {
    /// A value that is not known, and that comes from no instance.
    pub fn unknown_without_source() -> Self {
        Self::From(Rc::new([]))
    }

    pub fn is_unknown_without_source(&self) -> bool {
        matches!(self, Self::From(sources) if sources.is_empty())
    }

    pub fn map(entries: impl IntoIterator<Item = (Text, Self)>) -> Self {
        Self::Map(Rc::new(entries.into_iter().collect()))
    }

    pub fn of_key(key: &Key) -> Self {
        match key {
            Key::None => Self::Null,
            Key::Index(index) => Self::Number(*index as f64),
            Key::Name(name) => Self::Text(name.clone()),
        }
    }

    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Unknown => Self::Lost,
            Value::Bool(flag) => Self::Bool(*flag),
            // Longer numbers are not exact as floats, and serve only as keys.
            Value::Number(digits) if digits.len() < 16 => {
                digits.parse().map_or_else(|_| Self::unknown_without_source(), Self::Number)
            }
            Value::Number(text) | Value::Text(text) => Self::Text(text.clone()),
            Value::List(items) => Self::List(items.iter().map(Self::of_value).collect()),
            Value::Map(entries) => Self::map(entries.iter().map(|(name, value)| (name.clone(), Self::of_value(value)))),
        }
    }

    /// A value that is made from all of these, as `format()` makes one.
    pub fn made_from_all<'t>(parts: impl IntoIterator<Item = &'t Self>) -> Self {
        let mut found = Vec::new();
        if parts.into_iter().all(|part| part.add_sources(&mut found)) { Self::From(found.into()) } else { Self::Lost }
    }

    /// A value that is one of these, where nothing shows which. If any of them comes from an instance, the result is
    /// `Lost`, since the value may or may not come from that instance.
    pub fn one_of<'t>(parts: impl IntoIterator<Item = &'t Self>) -> Self {
        if Self::made_from_all(parts).is_unknown_without_source() { Self::unknown_without_source() } else { Self::Lost }
    }

    /// Adds the instances that the value comes from. It returns false if they are not all known, or are too many.
    fn add_sources(&self, found: &mut Vec<PlannedId>) -> bool {
        let mut add = |&source: &PlannedId| {
            if !found.contains(&source) {
                found.push(source);
            }
            found.len() <= MAX_TARGETS
        };
        match self {
            Self::Null | Self::Bool(_) | Self::Number(_) | Self::Text(_) => true,
            Self::Instance(planned) => add(planned),
            Self::From(sources) => sources.iter().all(add),
            Self::List(items) => items.len() <= MAX_SEARCHED && items.iter().all(|item| item.add_sources(found)),
            Self::Map(entries) => {
                entries.len() <= MAX_SEARCHED && entries.values().all(|value| value.add_sources(found))
            }
            Self::Module(_) | Self::Lost => false,
        }
    }

    pub fn text(&self) -> Option<Text> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Number(number) => Some(number.to_string().as_str().into()),
            Self::Bool(flag) => Some(flag.to_string().as_str().into()),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn position(&self) -> Option<usize> {
        self.number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
    }

    /// The keys and values that `for` would see.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        match self {
            Self::List(items) => {
                Some((0..).map(|index| Self::Number(f64::from(index))).zip(items.iter().cloned()).collect())
            }
            Self::Map(entries) => {
                Some(entries.iter().map(|(key, value)| (Self::Text(key.clone()), value.clone())).collect())
            }
            _ => None,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::List(items) => items.len(),
            Self::Map(entries) => entries.len(),
            _ => 0,
        }
    }

    pub fn items(&self) -> Option<Vec<Self>> {
        Some(self.entries()?.into_iter().map(|(_, item)| item).collect())
    }
}
