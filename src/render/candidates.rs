//! The list of counted blocks, which `convert` prints without an address.

use serde_json::json;

use super::style::{DOUBT, FAINT, GOOD, HEADING, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::code::Symbol;
use crate::rewrite::convert::{BY_INDEX, Candidate, Companions, Convertibility, Items, Shift};

const SWITCH: &str = "it has one instance or none";
/// A list of all for each block would grow with the square of their number.
const MAX_COMPANIONS: usize = 100;

/// `is_complete` says whether all the code could be read.
pub fn list(all: &[Candidate], is_complete: bool) -> String {
    let mut page = Page::default();
    for Candidate { block, position, convertibility, shift } in all {
        let (style, word, detail) = match convertibility {
            Convertibility::Converts { items, key, companions } => {
                (GOOD, "converts", describe(*items, key.as_deref(), companions))
            }
            Convertibility::NeedsKey { cause, key } => {
                (DOUBT, "needs --key", format!("{cause}; give it --key '{key}'"))
            }
            Convertibility::Switch => (FAINT, "keep count", SWITCH.into()),
            Convertibility::Refused(cause) => (FAINT, "keep count", cause.clone()),
        };
        page.line(format_args!("{}  {}", paint(HEADING, printable(&block.to_string())), paint(FAINT, position)));
        page.line(format_args!("  {}: {}", paint(style, word), printable(&detail)));
        if let Some(Shift { replaced, updated, destroyed }) = shift {
            page.line(format_args!(
                "  without its first item: {replaced} to replace, {updated} to update, {destroyed} to destroy"
            ));
        }
    }
    match (all.is_empty(), is_complete) {
        (true, true) => page.line("No block has a count."),
        (true, false) => page.line("The code that could be read has no count, but the rest may."),
        (false, false) => page.line("The code that could not be read may have more."),
        (false, true) => {}
    }
    page.finish()
}

pub fn json(all: &[Candidate], warnings: &[String]) -> String {
    let block = |Candidate { block, position, convertibility, shift }: &Candidate| {
        let (verdict, reason, key, companions) = match convertibility {
            Convertibility::Converts { key, companions, .. } => ("converts", None, key.as_ref(), Some(companions)),
            Convertibility::NeedsKey { cause, key } => ("needs-key", Some(&**cause), Some(key), None),
            Convertibility::Switch => ("leave", Some(SWITCH), None, None),
            Convertibility::Refused(cause) => ("leave", Some(&**cause), None, None),
        };
        let companions = companions.into_iter().flat_map(Companions::names).take(MAX_COMPANIONS);
        json!({
            "address": block.to_string(),
            "file": position.file,
            "line": position.line,
            "verdict": verdict,
            "reason": reason,
            "key": key,
            "together_with": Vec::from_iter(companions.map(|name| Symbol::new(&block.module, name).to_string())),
            "without_first_item": shift,
        })
    };
    format!(
        "{:#}\n",
        json!({ "format_version": 1, "blocks": Vec::from_iter(all.iter().map(block)), "warnings": warnings })
    )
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
