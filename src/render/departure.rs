//! The advice for someone who has deleted an item from a counted list: put it back, and let `tfrekey retire` do it.

use crate::report::departure::Departure;

/// The text that leads up to a `retire` command, without its colon, and the addresses for that command.
///
/// `retire` reads the member from the code, so the item has to be back first. If the member is not known, the command
/// has a placeholder that `retire` rejects.
pub fn advice(departure: &Departure) -> (String, Vec<String>) {
    let (cause, addresses) = match departure {
        Departure::Of { members, is_likely } => {
            let cause = match (is_likely, members.len()) {
                (true, _) => {
                    "A list seems to have lost an item. Check that the command below names the one that you deleted."
                }
                (false, 1) => "An item was deleted from a list, so the items after it shift.",
                (false, _) => "Items were deleted from a list, so the items after them shift.",
            };
            (cause, members.iter().map(ToString::to_string).collect())
        }
        Departure::Unclear(list) => (
            "A list has lost an item, but the plan does not show which. Replace N below with its index, counted from 0.",
            vec![format!("{list}[N]")],
        ),
    };
    let remedy = match addresses.len() {
        1 => "To remove only that member, first put the item back where it was.",
        _ => "To remove only those members, first put the items back where they were.",
    };
    (format!("{cause} {remedy} Then run"), addresses)
}
