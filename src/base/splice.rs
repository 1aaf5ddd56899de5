//! Changes parts of a text, and keeps every other byte.

use std::ops::Range;

use serde_json::value::RawValue;

use super::error::{Error, Result};

/// Puts `text` in the place of the bytes in `range`.
#[derive(PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// Where `part`, which was borrowed from `text`, lies in it.
pub fn span(text: &str, part: &RawValue) -> Range<usize> {
    let start = part.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + part.get().len()
}

/// Makes all the edits at once. Insertions at one position keep their order.
pub fn splice(original: &str, mut edits: Vec<Edit>) -> Result<String> {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut spliced, mut done) = (String::new(), 0);
    for Edit { range, text } in &edits {
        let (Some(kept), Some(_)) = (original.get(done..range.start), original.get(range.clone())) else {
            return Err(Error::new(
                format!("the edit of bytes {range:?} overlaps another, or does not fit the text"),
                "Nothing was changed. This is a fault in tfrekey: please report it.",
            ));
        };
        spliced.extend([kept, text]);
        done = range.end;
    }
    Ok(spliced + &original[done..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spliced(edits: &[(usize, usize, &str)]) -> Option<String> {
        let edits = edits.iter().map(|&(start, end, text)| Edit { range: start..end, text: text.into() });
        splice("abcdé", edits.collect()).ok()
    }

    #[test]
    fn edits_may_touch_and_come_in_any_order() {
        assert_eq!(spliced(&[(2, 3, ""), (1, 2, "B"), (1, 1, "<"), (1, 1, ">")]).unwrap(), "a<>Bdé");
    }

    #[test]
    fn an_edit_that_overlaps_or_does_not_fit_is_rejected() {
        for other in [(1, 3), (0, 2), (2, 4), (2, 2), (0, 4), (4, 5), (6, 7), (4, 3)] {
            assert_eq!(spliced(&[(1, 3, "x"), (other.0, other.1, "y")]), None, "{other:?}");
        }
    }
}
