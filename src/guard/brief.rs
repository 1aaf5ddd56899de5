//! The short form of a finding, for the formats that list findings under a heading.

use crate::address::{Address, Key, module_text};

#[derive(Default)]
pub struct Brief {
    /// Findings with the same group are shown together. They belong to one member, or have one cause.
    pub group: String,
    /// The old key or module instance, such as `[2]`. It stands for all the objects in the group that have it.
    pub member: String,
    pub outcome: Outcome,
    /// The heading to list it under, if the one for its kind would not be true of it.
    pub heading: Option<&'static str>,
    /// The value that identifies a removed member, or the reason why a move is only likely.
    pub remark: Option<String>,
}

/// What is said of an object or a member. It continues a sentence that begins with the address.
#[derive(Default, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// Nothing is said, because the heading says it all.
    #[default]
    Plain,
    Belongs {
        /// This is `at` for an instance, and `in` for a module.
        preposition: &'static str,
        place: String,
        /// Where a wrong `moved` block sends it instead.
        instead_of: Option<String>,
    },
    Other(String),
}

impl Brief {
    pub fn of_cause(text: String) -> Self {
        Self { group: text.clone(), outcome: Outcome::Other(text), ..Self::default() }
    }

    pub fn of_removal(group: String, object: &Address, label: Option<String>) -> Self {
        let member = match object.module.iter().rposition(|call| call.key != Key::None) {
            Some(level) if object.key == Key::None => module_text(&object.module[..=level]).to_string(),
            _ => object.key.to_string(),
        };
        Self { group, member, outcome: Outcome::Plain, heading: None, remark: label }
    }

    pub fn of_move(group: String, from: &Address, to: &Address, sent_to: Option<&Address>) -> Self {
        let (preposition, member, place) = difference(from, to);
        let instead_of = sent_to.map(|sent| difference(to, sent).2);
        Self { group, member, outcome: Outcome::Belongs { preposition, place, instead_of }, ..Self::default() }
    }
}

/// The preposition for a move, and the part that differs in its source and in its destination. That part is the key,
/// the module instance, or else the whole address.
fn difference(from: &Address, to: &Address) -> (&'static str, String, String) {
    if from.is_same_resource(to) && to.key != Key::None {
        return ("at", from.key.to_string(), to.key.to_string());
    }
    let shared = from.module.iter().rev().zip(to.module.iter().rev()).take_while(|(old, new)| old == new).count();
    let outer = |address: &Address| module_text(&address.module[..address.module.len() - shared]).to_string();
    match (&from.type_name, &from.name, &from.key) == (&to.type_name, &to.name, &to.key) && to.module.len() > shared {
        true => ("in", outer(from), outer(to)),
        false => ("at", from.to_string(), to.to_string()),
    }
}
