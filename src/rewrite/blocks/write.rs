//! Writes `moved` blocks as HCL or as JSON, by themselves or added to a file whose own bytes stay.

use std::fmt;

use serde_json::json;

use crate::base::error::{Error, Result};
use crate::base::splice::{Edit, span, splice};
use crate::base::text::line_end;
use crate::model::order::Step;
use crate::model::value::raw::RawObject;

const ONLY_LIKELY: &str = "Only likely: check that the next plan keeps this object.";

/// Each with whether it is only likely. They print as HCL.
#[derive(Default)]
pub struct Blocks(pub Vec<(Step, bool)>);

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (step, is_likely)) in self.0.iter().enumerate() {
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
    pub fn sure(steps: impl IntoIterator<Item = Step>) -> Self {
        Self(steps.into_iter().map(|step| (step, false)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn added_to_hcl(&self, text: &str) -> String {
        let (mut text, newline) = (text.to_owned(), line_end(text));
        while !self.is_empty() && !text.trim().is_empty() && !text.ends_with(&newline.repeat(2)) {
            text += newline;
        }
        text + &self.to_string().replace('\n', newline)
    }

    /// `text` is a `.tf.json` file, or empty.
    pub fn added_to_json(&self, text: &str) -> Result<String> {
        let text = if text.trim().is_empty() { "{}\n" } else { text };
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let RawObject(members) = serde_json::from_str(&text[start..])
            .map_err(|_| Error::new("it is not a JSON object, so nothing was added", "Mend it, or name a new file."))?;
        let item = |(step, is_likely): &(Step, bool)| {
            let note = if *is_likely { format!("\"//\": {}, ", json!(ONLY_LIKELY)) } else { String::new() };
            format!("\n    {{ {note}\"from\": {}, \"to\": {} }}", json!(step.from), json!(step.to))
        };
        let items = self.0.iter().map(item).collect::<Vec<_>>().join(",");
        let end_of_content = |end: usize| text[..end].trim_end().len();
        let (range, added) = match members.iter().rfind(|(name, _)| name == "moved").map(|(_, own)| span(text, own)) {
            _ if self.is_empty() => return Ok(text.to_owned()),
            Some(list) if text[list.clone()].starts_with('[') => {
                let at = end_of_content(list.end - 1);
                (at..list.end - 1, format!("{}{items}\n  ", if at == list.start + 1 { "" } else { "," }))
            }
            Some(block) => (block.clone(), format!("[{},{items}\n  ]", text[block].replace("\r\n", "\n"))),
            None => {
                let end = text.trim_end().len() - 1;
                (
                    end_of_content(end)..end,
                    format!("{}\n  \"moved\": [{items}\n  ]\n", if members.is_empty() { "" } else { "," }),
                )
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
            let added = Blocks(vec![(step.clone(), false)]).added_to_json(&text).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&added).unwrap(), expected, "{added}");
        }
    }
}
