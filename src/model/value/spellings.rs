//! Finds secrets in a text, however they are quoted, escaped or encoded there.
//!
//! The text is decoded, rather than each secret encoded, so that the cost does not grow with the number of secrets,
//! and layers may come in any order.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use data_encoding::{BASE64_NOPAD, Encoding, HEXLOWER_PERMISSIVE};
use regex::bytes::{Captures, Regex};

/// A shorter secret would hide nearly everything if it were looked for inside other values.
const SHORTEST_SOUGHT: usize = 3;
/// The start of a long secret, such as a certificate, is enough to recognise it.
const LONGEST_SOUGHT: usize = 96;
/// How many layers of escapes are taken off, and how many of base64 or hex.
const DEEPEST: usize = 6;
/// The start of a gzip stream in base64, as `base64gzip` writes it. Any secret may be inside.
const GZIP: &str = "H4sI";
/// The length of the shortest gzip stream, which has only a header and a trailer.
const SHORTEST_GZIP: usize = 24;

pub struct Finder {
    /// Finds the secrets in the form that [`bare`] gives them.
    bare: AhoCorasick,
    /// Finds the secrets of which [`bare`] would leave too little, such as `$'$'`, as they are.
    literal: AhoCorasick,
}

impl Finder {
    /// Returns `None` if there are more secrets than an automaton can hold.
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (mut bares, mut literals) = (Vec::new(), Vec::new());
        let mut add = |secret: &str| {
            let bare = bare(secret);
            let (list, text) =
                if bare.len() < SHORTEST_SOUGHT { (&mut literals, secret.trim()) } else { (&mut bares, &*bare) };
            if text.len() >= SHORTEST_SOUGHT {
                list.push(text.as_bytes()[..text.len().min(LONGEST_SOUGHT)].to_vec());
            }
        };
        for secret in secrets {
            // Unescaping the text turns a secret `a%41` into `aA`, so each unescaped form of a secret is looked for
            // too. So is its decoded form, if the secret is base64 or hex.
            layers(secret).iter().for_each(|layer| add(layer));
            let decoded =
                ENCODINGS.iter().filter_map(|encoding| encoding.decode(secret.trim_end_matches('=').as_bytes()).ok());
            let plain = decoded.filter_map(|bytes| String::from_utf8(bytes).ok());
            plain.filter(|plain| plain.len() > SHORTEST_SOUGHT).for_each(|plain| add(&plain));
        }
        let build = |sought| AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(sought).ok();
        Some(Self { bare: build(bares)?, literal: build(literals)? })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.search(text, DEEPEST)
    }

    fn search(&self, text: &str, depth: usize) -> bool {
        // Decoding only shortens a text, so this ends most searches early.
        let shortest = self.bare.min_pattern_len().min(self.literal.min_pattern_len()).min(SHORTEST_GZIP);
        if text.len() < shortest {
            return false;
        }
        let layers = layers(text);
        let is_found = |layer: &str| self.bare.is_match(&bare(layer)) || self.literal.is_match(layer);
        layers.iter().any(|layer| is_found(layer) || layer.contains(GZIP))
            || (depth > 0 && decodings(&layers[layers.len() - 1], shortest).any(|plain| self.search(&plain, depth - 1)))
    }
}

/// The text in lower case, and without the characters that quoting or line wrapping may add, double or exchange.
fn bare(text: &str) -> String {
    let is_quoting = |c: char| c.is_whitespace() || c.is_control() || "\\'\"`$%+".contains(c);
    let mut bare = String::with_capacity(text.len());
    for c in text.chars().filter(|&c| !is_quoting(c)) {
        if c.is_ascii() {
            bare.push(c.to_ascii_lowercase());
        } else {
            // Going through upper case makes `ß` equal to `SS`.
            bare.extend(c.to_uppercase().flat_map(char::to_lowercase));
        }
    }
    bare
}

/// The text, and then what is left as each layer of escapes is taken off.
fn layers(text: &str) -> Vec<Cow<'_, str>> {
    type Unescape = fn(&str) -> String;
    const ESCAPES: [(char, Unescape); 3] = [
        ('\\', |text| as_text(&BACKSLASHED.replace_all(text.as_bytes(), unescaped))),
        ('&', |text| html_escape::decode_html_entities(text).into_owned()),
        ('%', |text| as_text(&Cow::from(percent_encoding::percent_decode_str(text)))),
    ];
    let mut layers = vec![Cow::Borrowed(text)];
    for _ in 0..DEEPEST {
        let count = layers.len();
        for (sign, unescape) in ESCAPES {
            let last = &layers[layers.len() - 1];
            let next = last.contains(sign).then(|| unescape(last)).filter(|next| next != last);
            layers.extend(next.map(Cow::Owned));
        }
        if layers.len() == count {
            break;
        }
    }
    layers
}

/// Matches the backslash escapes of JSON, HCL, YAML and the shells.
static BACKSLASHED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:\\u[[:xdigit:]]{4})+|\\U[[:xdigit:]]{8}|\\x[[:xdigit:]]{2}|\\[0-3][0-7]{2}|\\[\\abefnrtv]")
        .expect("the pattern is valid")
});

fn unescaped(found: &Captures<'_>) -> Vec<u8> {
    let escape = String::from_utf8_lossy(&found[0]);
    let hex = |digits: &str| u32::from_str_radix(digits, 16).unwrap_or_default();
    match found[0][1] {
        b'u' => {
            let units: Vec<u16> = escape.split("\\u").skip(1).map(|digits| hex(digits) as u16).collect();
            String::from_utf16_lossy(&units).into()
        }
        b'U' => char::from_u32(hex(&escape[2..])).unwrap_or_default().to_string().into(),
        b'x' => vec![hex(&escape[2..]) as u8],
        b'0'..=b'3' => vec![u8::from_str_radix(&escape[1..], 8).unwrap_or_default()],
        b'\\' => vec![b'\\'],
        // `bare` drops every control character, so any one will do.
        _ => vec![b'\n'],
    }
}

/// The encodings that are tried: base64 in both of its alphabets, and hex.
static ENCODINGS: LazyLock<[Encoding; 2]> = LazyLock::new(|| {
    let mut base64 = BASE64_NOPAD.specification();
    (base64.translate.from, base64.translate.to, base64.check_trailing_bits) = ("-_".into(), "+/".into(), false);
    [base64.encoding().expect("the specification is valid"), HEXLOWER_PERMISSIVE]
});

/// Decodes the text as base64 and as hex, from each offset, since an encoded part may begin anywhere. Results that are
/// shorter than `shortest` are left out.
fn decodings(text: &str, shortest: usize) -> impl Iterator<Item = String> {
    ENCODINGS.iter().flat_map(move |encoding| {
        let digits: Vec<u8> =
            text.bytes().filter(|&byte| encoding.interpret_byte(byte).is_symbol().is_some()).collect();
        (0..encoding.encode_len(encoding.encode_align())).filter_map(move |offset| {
            let digits = digits.get(offset..).filter(|digits| digits.len() >= encoding.encode_len(shortest))?;
            let whole = encoding.decode_len(digits.len()).map_or_else(|error| error.position, |_| digits.len());
            Some(as_text(&encoding.decode(&digits[..whole]).ok()?))
        })
    })
}

/// Reads bytes as UTF-8. A byte that is not valid there is read as Latin-1, which is what `\xe9` means in YAML.
fn as_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|&byte| char::from(byte)));
    }
    text
}

#[cfg(test)]
mod tests {
    use data_encoding::{BASE64, BASE64_MIME, BASE64URL_NOPAD, HEXUPPER};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;
    use crate::base::shell::Shell;
    use crate::base::text::escape::quoted;

    const SPELLINGS: [fn(&str) -> String; 13] = [
        |text| serde_json::to_string(text).unwrap().replace('&', r"\u0026").replace('<', r"\u003c").replace('/', r"\/"),
        |text| text.encode_utf16().map(|unit| format!(r"\u{unit:04X}")).collect(),
        |text| text.bytes().map(|byte| format!(r"\x{byte:02x}")).collect(),
        |text| quoted(text).to_string(),
        |text| Shell::Sh.quote(text),
        |text| text.replace('\'', "''"),
        |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%20", "+"),
        |text| html_escape::encode_safe(text).into_owned(),
        |text| text.chars().map(|c| format!("&#{};", u32::from(c))).collect(),
        |text| BASE64.encode(text.as_bytes()),
        |text| BASE64_MIME.encode(text.as_bytes()),
        |text| BASE64URL_NOPAD.encode(text.as_bytes()),
        |text| HEXUPPER.encode(text.as_bytes()),
    ];

    fn finds(secret: &str, text: &str) -> bool {
        Finder::new([secret].into_iter()).unwrap().is_in(text)
    }

    proptest! {
        #![proptest_config(crate::seeded(600))]

        #[test]
        fn a_secret_is_found_under_any_layers(
            secret in "[a-zA-Z0-9]{3}[ -~é😀]{3,20}",
            layers in prop::collection::vec((0..SPELLINGS.len(), "[a-z]{0,4}[ :=]"), 1..4),
        ) {
            let text = layers.iter().fold(secret.clone(), |text, (at, before)| format!("{before}{} end", SPELLINGS[*at](&text)));
            prop_assert!(finds(&secret, &text), "{text}");
        }
    }

    #[test]
    fn other_spellings_are_found() {
        for (secret, text) in [
            ("Straße-7", "STRASSE-7"),
            ("line one\nline two", "key: |\n  line one\n  line two\n"),
            ("line one\nline two", r"echo 'line one\nline two'"),
            ("$'$'", "a$'$'b"),
            ("hunter2", "aAB1AG4AdABlAHIAMgA="),
            ("hunter2", "H4sIAAAAAAAA/8ooLUktMgIEAAD//w=="),
            ("aHVudGVyMg==", "password=hunter2"),
        ] {
            assert!(finds(secret, text), "{text}");
        }
    }

    #[test]
    fn other_values_are_not() {
        for text in ["hunter3", "hunter-2", "aHVudGVyMw==", r"C:\new%20&amp;\u12", "10.0.0.1:443", ""] {
            assert!(!finds("hunter2", text), "{text}");
        }
    }
}
