//! What a rewrite does to code, or to a state's addresses. No attribute of a state is shown.

use similar::{Algorithm, TextDiff};

use super::redact::without_secrets;
use super::style::{BAD, FAINT, GOOD, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::model::moves::MoveSet;
use crate::model::state::State;
use crate::model::value::secrets::Secrets;
use crate::report::environments::Transfer;

/// A unified diff with one line for each object, in the order of the old addresses.
pub fn addresses(name: &str, state: &State, moves: &MoveSet) -> String {
    let mut sources: Vec<_> = state.objects.keys().collect();
    sources.sort_unstable();
    let (mut before, mut after) =
        (format!("serial {}\n", state.version.serial), format!("serial {}\n", state.version.serial.saturating_add(1)));
    for source in sources {
        before += &format!("{source}\n");
        // Without the old address, a swap of two objects would look like no change.
        after +=
            &moves.destination(source).map_or_else(|| format!("{source}\n"), |to| format!("{to}  (was {source})\n"));
    }
    let name = printable(name).to_string();
    unified([&name, &format!("{name} (after the moves)")], [&before, &after], str::to_owned)
}

/// One line for each move between states, which no single state's diff can show.
pub fn transfers(transfers: &[Transfer]) -> String {
    let line = |Transfer { from, from_environment, to, to_environment, .. }: &Transfer| {
        format!("{from} in {} -> {to} in {}\n", printable(from_environment), printable(to_environment))
    };
    transfers.iter().map(line).collect()
}

/// A unified diff of one file, with its secrets hidden. `old` is `None` for a new file, and `new` for a removed one.
pub fn code(name: &str, old: Option<&str>, new: Option<&str>, secrets: &Secrets) -> String {
    let shown = |text: &str| -> String {
        let line =
            |line: &str| line.split('\t').map(|part| printable(part).to_string()).collect::<Vec<_>>().join("\t") + "\n";
        text.trim_start_matches('\u{feff}').lines().map(line).collect()
    };
    let name = printable(name).to_string();
    let names = [old, new].map(|text| if text.is_some() { &*name } else { "/dev/null" });
    unified(names, [&shown(old.unwrap_or_default()), &shown(new.unwrap_or_default())], |line| {
        without_secrets(line, secrets)
    })
}

/// `shown` gives what is printed for a line of either text.
fn unified(names: [&str; 2], [before, after]: [&str; 2], shown: impl Fn(&str) -> String) -> String {
    let diff = TextDiff::configure().algorithm(Algorithm::Patience).diff_lines(before, after);
    let mut page = Page::default();
    for (number, line) in diff.unified_diff().header(names[0], names[1]).to_string().lines().enumerate() {
        let (sign, text) = line.split_at_checked(1).unwrap_or((line, ""));
        let is_header = number < names.len() || sign == "@";
        let line = if is_header { line.into() } else { format!("{sign}{}", shown(text)) };
        match sign {
            "-" => page.line(paint(BAD, line)),
            "+" => page.line(paint(GOOD, line)),
            "@" => page.line(paint(FAINT, line)),
            _ => page.line(line),
        }
    }
    page.finish()
}
