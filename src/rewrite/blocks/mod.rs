//! The one writer of `moved` blocks, for `plan`, `convert` and the guard.
//!
//! [`blocks`] says which blocks a report needs, and [`shared`] checks blocks that several states obey. [`Blocks`] then
//! prints them, or adds them to a file without changing the bytes that are there.

mod needed;
pub mod shared;

use std::fmt;
use std::path::Path;

use serde_json::json;

use crate::address::Step;
use crate::base::error::{Error, Result};
use crate::base::raw_json::RawObject;
use crate::base::splice::{Edit, span, splice};
use crate::base::text::line_end;

pub use needed::{blocks, obstacle, start_of};

const ONLY_LIKELY: &str = "Only likely: check that the next plan keeps this object.";

/// A list of `moved` blocks. It prints as HCL.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Blocks(Vec<Block>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Block {
    step: Step,
    /// The block of a likely move gets a comment that asks for a check.
    is_likely: bool,
}

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, Block { step, is_likely }) in self.0.iter().enumerate() {
            f.write_str(if position > 0 { "\n" } else { "" })?;
            if *is_likely {
                writeln!(f, "# {ONLY_LIKELY}")?;
            }
            writeln!(f, "moved {{\n  from = {}\n  to   = {}\n}}", step.from, step.to)?;
        }
        Ok(())
    }
}

impl Blocks {
    /// One block for each step, with none of them marked as likely.
    pub fn sure(steps: impl IntoIterator<Item = Step>) -> Self {
        Self(steps.into_iter().map(|step| Block { step, is_likely: false }).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.0.iter().map(|block| &block.step)
    }

    /// The new text of the file at `path`, which holds `text` so far. For a new file, `text` is empty.
    ///
    /// The blocks come last, with the file's line ending. They are JSON in a `.tf.json` or `.tofu.json` file.
    pub fn added_to(&self, path: &Path, text: &str) -> Result<String> {
        let name = path.to_string_lossy();
        if name.ends_with(".tf.json") || name.ends_with(".tofu.json") {
            return self.added_to_json(text);
        }
        let (mut text, newline) = (text.to_owned(), line_end(text));
        while !self.is_empty() && !text.trim().is_empty() && !text.ends_with(&newline.repeat(2)) {
            text += newline;
        }
        Ok(text + &self.to_string().replace('\n', newline))
    }

    fn added_to_json(&self, text: &str) -> Result<String> {
        let text = if text.trim().is_empty() { "{}\n" } else { text };
        let RawObject(members) = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|_| Error::new("it is not a JSON object, so nothing was added", "Fix it, or name a new file."))?;
        if self.is_empty() {
            return Ok(text.to_owned());
        }
        let item = |Block { step, is_likely }: &Block| {
            let note = if *is_likely { format!("\"//\": {}, ", json!(ONLY_LIKELY)) } else { String::new() };
            format!("\n    {{ {note}\"from\": {}, \"to\": {} }}", json!(step.from), json!(step.to))
        };
        let items = self.0.iter().map(item).collect::<Vec<_>>().join(",");
        let space_before = |bracket: usize| text[..bracket].trim_end().len()..bracket;
        let existing = members.iter().rfind(|(name, _)| name == "moved").map(|(_, value)| span(text, value));
        // The file may have a list of blocks, a single block that must become a list, or no `moved` at all.
        let (range, added) = match existing {
            Some(list) if text[list.clone()].starts_with('[') => {
                let space = space_before(list.end - 1);
                let comma = if space.start == list.start + 1 { "" } else { "," };
                (space, format!("{comma}{items}\n  "))
            }
            Some(block) => (block.clone(), format!("[{},{items}\n  ]", text[block].replace("\r\n", "\n"))),
            None => {
                let comma = if members.is_empty() { "" } else { "," };
                (space_before(text.trim_end().len() - 1), format!("{comma}\n  \"moved\": [{items}\n  ]\n"))
            }
        };
        splice(text, vec![Edit { range, text: added.replace('\n', line_end(text)) }])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn json_gets_the_blocks_whatever_it_had() {
        let step = Step { from: "a.b[0]".parse().unwrap(), to: r#"a.b["x\"y"]"#.parse().unwrap() };
        let (new, old) = (json!({"from": "a.b[0]", "to": r#"a.b["x\"y"]"#}), json!({"from": "a.c", "to": "a.d"}));
        for (text, expected) in [
            (String::new(), json!({"moved": [new]})),
            ("{ \"locals\": {} }\r\n".into(), json!({"locals": {}, "moved": [new]})),
            ("{\"moved\": [ ]}".into(), json!({"moved": [new]})),
            (json!({"moved": [old], "z": 1}).to_string(), json!({"moved": [old, new], "z": 1})),
            (json!({"moved": old}).to_string(), json!({"moved": [old, new]})),
        ] {
            let added = Blocks::sure([step.clone()]).added_to("a.tf.json".as_ref(), &text).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&added).unwrap(), expected, "{added}");
        }
    }
}
