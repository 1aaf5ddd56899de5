//! Parses one file of code.

use std::panic::resume_unwind;
use std::thread;

use hcl_edit::Span;

use super::hcl_json;
use crate::model::sources::{FileKind, SourceFile};

/// The parser limits nesting, but at its limit needs more stack than some threads have.
const STACK: usize = 32 << 20;

/// The error is the cause. It quotes nothing, since code may hold secrets.
pub fn parse(name: String, kind: FileKind, text: String) -> Result<SourceFile, String> {
    let parser = thread::Builder::new().stack_size(STACK).spawn(move || parse_here(name, kind, text));
    parser.map_err(|error| error.to_string())?.join().unwrap_or_else(|panic| resume_unwind(panic))
}

fn parse_here(name: String, kind: FileKind, text: String) -> Result<SourceFile, String> {
    let (body, starts) = if kind.is_json {
        hcl_json::parse(&text)?
    } else {
        let body = hcl_edit::parser::parse_body(&text)
            .map_err(|error| format!("line {}: {}", error.location().line(), error.message()))?;
        let starts =
            body.blocks().map(|block| block.ident.span().or_else(|| block.span()).map_or(0, |span| span.start));
        let starts = starts.collect();
        (body, starts)
    };
    Ok(SourceFile::new(name, kind, text, body, &starts))
}
