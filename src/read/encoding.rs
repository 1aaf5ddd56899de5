//! Decodes text as shells and editors save it.

use crate::base::error::{Error, Result};

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode(mut bytes: Vec<u8>) -> Result<String> {
    let text = match bytes.as_slice() {
        // These are the byte-order marks of UTF-32.
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => None,
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(std::mem::take(&mut bytes)).ok(),
    };
    // Guessing a legacy code page could turn a key into another one.
    let mut text = text.ok_or_else(|| {
        Error::new(
            "it is not UTF-8 or UTF-16 text",
            "Make it again without converting it. In Windows PowerShell, pipe into `Out-File -Encoding utf8`.",
        )
    })?;
    let marks = text.len() - text.trim_start_matches('\u{feff}').len();
    text.drain(..marks);
    Ok(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, _odd_line_feed) = bytes.as_chunks();
    char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect::<std::result::Result<_, _>>().ok()
}
