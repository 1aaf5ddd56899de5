//! The advice for someone who has deleted an item from a counted list: put it back, and let `tfrekey retire` do it.

use crate::report::departure::Departure;

/// A sentence, and the addresses for the `retire` command that follows it.
///
/// `retire` reads the member from the code, so the item has to be back first. If the member is not known, the command
/// has a placeholder that `retire` rejects.
pub fn advice(departure: &Departure) -> (&'static str, Vec<String>) {
    match departure {
        Departure::Of(members) => {
            let sentence = match members.len() {
                1 => {
                    "An item was deleted from a list, so the items after it shift. To remove only that member, first put the item back where it was. Then run"
                }
                _ => {
                    "Items were deleted from a list, so the items after them shift. To remove only those members, first put the items back where they were. Then run"
                }
            };
            (sentence, members.iter().map(ToString::to_string).collect())
        }
        Departure::Unclear(list) => (
            "If you deleted an item from a list and want to remove only that member, first put the item back where it was. Then run this with the item's index, counted from 0, in place of N",
            vec![format!("{list}[N]")],
        ),
    }
}
