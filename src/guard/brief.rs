//! A finding in the few words that are left to say under the heading of its kind.

use crate::model::address::{Address, Key, module_text};

#[derive(Default)]
pub struct Brief {
    /// Equal for the findings that are shown together: those of one member, or with one cause.
    pub group: String,
    /// The old key or module instance, which stands for all the objects that have it.
    pub member: String,
    pub fate: Fate,
    /// What names a member that leaves, or why a move is only likely.
    pub remark: Option<String>,
}

/// Reads on from an address or a member.
#[derive(Default, PartialEq, Eq, Hash)]
pub enum Fate {
    /// The heading says it all.
    #[default]
    Plain,
    Belongs {
        /// With `at` or `in`.
        preposition: &'static str,
        place: String,
        /// Where a `moved` block sends it.
        instead_of: Option<String>,
    },
    Other(String),
}

impl Brief {
    pub fn of_cause(text: String) -> Self {
        Self { group: text.clone(), fate: Fate::Other(text), ..Self::default() }
    }

    pub fn of_removal(group: String, object: &Address, label: Option<String>) -> Self {
        let member = match object.module.iter().rposition(|call| call.key != Key::None) {
            Some(level) if object.key == Key::None => module_text(&object.module[..=level]).to_string(),
            _ => object.key.to_string(),
        };
        Self { group, member, fate: Fate::Plain, remark: label }
    }

    pub fn of_move(group: String, from: &Address, to: &Address, sent_to: Option<&Address>) -> Self {
        let (preposition, member, place) = difference(from, to);
        let instead_of = sent_to.map(|sent| difference(to, sent).2);
        Self { group, member, fate: Fate::Belongs { preposition, place, instead_of }, remark: None }
    }
}

/// The part of each address that differs: the key, the module instance, or else all of it.
fn difference(from: &Address, to: &Address) -> (&'static str, String, String) {
    if from.resource() == to.resource() && to.key != Key::None {
        return ("at", from.key.to_string(), to.key.to_string());
    }
    let shared = from.module.iter().rev().zip(to.module.iter().rev()).take_while(|(old, new)| old == new).count();
    let outer = |address: &Address| module_text(&address.module[..address.module.len() - shared]).to_string();
    match (&from.type_name, &from.name, &from.key) == (&to.type_name, &to.name, &to.key) && to.module.len() > shared {
        true => ("in", outer(from), outer(to)),
        false => ("at", from.to_string(), to.to_string()),
    }
}
