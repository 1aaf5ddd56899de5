//! Parses one `.tf` file.

use crate::model::address::ModulePath;
use crate::model::sources::SourceFile;

/// The parser recurses, so files nested more deeply than any real one are not given to it.
const DEEPEST: usize = 64;

/// `None` if the text is not HCL.
pub fn parse(module: ModulePath, name: String, text: String) -> Option<SourceFile> {
    if nesting(&text) > DEEPEST {
        return None;
    }
    let body = hcl_edit::parser::parse_body(&text).ok()?;
    Some(SourceFile::new(module, name, text, body))
}

fn nesting(text: &str) -> usize {
    let step = |depth: &mut usize, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    };
    text.bytes().scan(0, step).max().unwrap_or(0)
}
