//! What the removal of members does, as `convert` predicts it and as `retire` shows it.

use std::collections::BTreeSet;

use super::style::{BAD, DOUBT, HEADING, paint};
use crate::address::Address;
use crate::base::page::Page;
use crate::base::text::escape::{printable, printable_lines};
use crate::base::text::words::{counted, listed};
use crate::code::{Position, Symbol};
use crate::model::change::Action;

/// More side effects than this are only counted.
const MAX_SIDE_EFFECTS: usize = 12;

#[derive(Clone, Default)]
pub struct Removal {
    /// The keys of the members.
    pub members: Vec<String>,
    /// Their objects.
    pub destroyed: Vec<Address>,
    /// The objects that use the whole pool, and rightly change.
    pub consumers: Vec<(Address, Action)>,
    /// The root module's outputs that change.
    pub outputs: Vec<String>,
    /// Those of them in which a member would take another's value, each with a clause that says so.
    pub shifted_outputs: Vec<(String, String)>,
    /// Every other change.
    pub side_effects: Vec<SideEffect>,
    /// The blocks with `count` that would lose their last instance in place of the member's.
    pub shifted: BTreeSet<Symbol>,
    /// The instances among the side effects that use the members, and no other member.
    pub held: Vec<Address>,
    /// The lists and blocks in which the members keep an item.
    pub left_behind: BTreeSet<String>,
    /// Whether the failure is that of a validation or a condition, which the code's author has put there on purpose.
    pub is_forbidden: bool,
    /// Why there is no plan that removes the members, as a clause.
    pub failure: Option<String>,
}

#[derive(Clone)]
pub struct SideEffect {
    pub address: Address,
    pub action: Action,
    pub position: Option<Position>,
    /// Why it is not a consumer's change, as a clause.
    pub cause: String,
}

impl Removal {
    /// Whether the members leave, and only consumers change besides.
    pub fn is_alone(&self) -> bool {
        self.failure.is_none() && self.side_effects.is_empty() && self.shifted_outputs.is_empty()
    }

    /// The members, as a sentence names them. A key that is a number would be no name by itself.
    fn names(&self) -> String {
        let name = |key: &String| {
            if key.parse::<u64>().is_ok() { format!("member {key}") } else { printable(key).to_string() }
        };
        listed(self.members.iter().map(name), 3)
    }

    /// Such as "its 3 objects".
    pub fn objects(&self) -> String {
        let owner = if self.members.len() == 1 { "its" } else { "their" };
        if self.destroyed.len() == 1 {
            format!("{owner} one object")
        } else {
            format!("{owner} {} objects", self.destroyed.len())
        }
    }
}

/// What the drop test has shown.
pub fn prediction(removal: &Removal) -> String {
    if removal.is_alone() {
        return format!(
            "Removing {} would destroy {} and change no other member.\n",
            removal.names(),
            removal.objects()
        );
    }
    let mut text = obstacles(removal);
    text[..1].make_ascii_uppercase();
    text
}

/// Why the members cannot leave alone. It begins in lower case, as a refusal does.
pub fn obstacles(removal: &Removal) -> String {
    let mut page = Page::default();
    if let Some(failure) = &removal.failure {
        page.line(format_args!("removing {} would not work, since {}", removal.names(), printable_lines(failure)));
        return page.finish();
    }
    let counts = [(removal.side_effects.len(), "other object"), (removal.shifted_outputs.len(), "output")];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    page.line(format_args!("removing {} would also change {}:", removal.names(), listed(counts, 2)));
    page.folded(
        &removal.side_effects,
        MAX_SIDE_EFFECTS,
        "  ",
        |page, SideEffect { address, action, position, cause }| {
            let place = position.as_ref().map(|position| format!(" ({position})")).unwrap_or_default();
            page.line(format_args!("  {} {address}{place}: {}", verb(*action), printable(cause)));
        },
    );
    for (name, cause) in &removal.shifted_outputs {
        page.line(format_args!("  update output.{}: {}", printable(name), printable(cause)));
    }
    page.finish()
}

/// What to do about those obstacles.
pub fn advice(removal: &Removal) -> String {
    let held = listed(&removal.held, MAX_SIDE_EFFECTS);
    match removal.failure {
        Some(_) if removal.is_forbidden => "The code does not allow this pool. Add another member first, or change the condition.".into(),
        Some(_) => "Change the code that still needs the member, apply that, and run this again.".into(),
        None if held.is_empty() => {
            "If you want those changes, run `tfrekey convert`, delete the entry by hand, and review the plan. Otherwise change that code first, so that it keeps its values.".into()
        }
        None => format!(
            "If the objects that use only this member may go with it, add their addresses: {held}. Otherwise point them at another member first."
        ),
    }
}

/// What `retire` is about to do.
pub fn plan(removal: &Removal, page: &mut Page) {
    page.line(paint(HEADING, format_args!("Retiring {} destroys {}:", removal.names(), removal.objects())));
    removal.destroyed.iter().for_each(|address| page.line(format_args!("  {}", paint(BAD, address))));
    if !removal.consumers.is_empty() || !removal.outputs.is_empty() {
        page.line(paint(HEADING, "These use the whole pool, so they change too:"));
    }
    removal.consumers.iter().for_each(|(address, action)| page.line(format_args!("  {} {address}", verb(*action))));
    removal.outputs.iter().for_each(|name| page.line(format_args!("  update output.{}", printable(name))));
    if !removal.left_behind.is_empty() {
        let names = listed(removal.left_behind.iter().map(|name| printable(name)), 5);
        page.line(paint(
            DOUBT,
            format_args!("These keep the member's item, since the others would shift without it: {names}."),
        ));
    }
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Create => "create",
        Action::Update => "update",
        Action::Replace | Action::CreateAndForget => "replace",
        Action::Delete => "destroy",
        Action::Forget => "forget",
        Action::NoOp => "no longer change",
    }
}
