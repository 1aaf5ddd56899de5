//! The list of counted blocks, which `convert` prints without an address.

use super::style::{DOUBT, FAINT, GOOD, HEADING, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::rewrite::convert::{BY_INDEX, Candidate, Companions, Convertibility, Items};

/// `is_complete` says whether all the code could be read.
pub fn list(all: &[Candidate], is_complete: bool) -> String {
    let mut page = Page::default();
    for Candidate { name, position, convertibility } in all {
        let (style, word, detail) = match convertibility {
            Convertibility::Converts { items, key, companions } => {
                (GOOD, "converts", describe(*items, key.as_deref(), companions))
            }
            Convertibility::NeedsKey(cause) => (DOUBT, "needs --key", cause.clone()),
            Convertibility::Switch => (FAINT, "keep count", "it has one instance or none".into()),
            Convertibility::Refused(cause) => (FAINT, "keep count", cause.clone()),
        };
        page.line(format_args!("{}  {}", paint(HEADING, printable(name)), paint(FAINT, position)));
        page.line(format_args!("  {}: {}", paint(style, word), printable(&detail)));
    }
    match (all.is_empty(), is_complete) {
        (true, true) => page.line("No block has a count."),
        (true, false) => page.line("The code that could be read has no count, but the rest may."),
        (false, false) => page.line("The code that could not be read may have more."),
        (false, true) => {}
    }
    page.finish()
}

/// What a conversion would do with a block.
fn describe(items: Option<Items>, key: Option<&str>, companions: &Companions) -> String {
    let mut parts = vec![match (key, items) {
        (Some(BY_INDEX), _) => "the indexes become the keys".into(),
        (Some(key), _) => format!("the keys are {key}"),
        (_, Some(Items::Strings | Items::Scalars)) => "the list's items become the keys".into(),
        (_, Some(Items::Objects)) => "the items' names become the keys".into(),
        (_, Some(Items::Entries)) => "the map's keys become the keys".into(),
        (_, None) => "the items or their names become the keys, if they are unique".into(),
    }];
    parts.extend(companions.names().next().map(|_| format!("together with {}", listed(companions.names(), 3))));
    parts.join("; ")
}
