//! Hides the secrets in a line of the user's code.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::value::secrets::Secrets;

const HIDDEN: &str = "(sensitive)";
/// A shorter piece of a line could be part of some secret by chance, so it is hidden only if it holds a whole one.
const SHORTEST_PART: usize = 8;

/// The text between quotes, interpolations and equals signs.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[^"{}=$\s](?:[^"{}=$]*[^"{}=$\s])?"#).expect("the pattern is valid"));
/// The `from` or `to` line of a `moved` block. Its key is known to be no secret. It is shown even if a secret contains
/// it, as a connection string contains a user's name.
static MOVED_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^\s*(from|to)\s*= [\w.-]+\["#).expect("the pattern is valid"));

/// Hides each piece that holds a secret or is part of one, as a line of a private key is.
pub fn without_secrets(line: &str, secrets: &Secrets) -> String {
    if MOVED_END.is_match(line) {
        return line.into();
    }
    let is_secret =
        |piece: &str| secrets.is_in(&piece.into()) || (piece.len() >= SHORTEST_PART && secrets.has_part(piece));
    let hide = |piece: &Captures<'_>| if is_secret(&piece[0]) { HIDDEN.into() } else { piece[0].to_owned() };
    let hidden = PIECE.replace_all(line, hide);
    // A secret that contains a quote or an equals sign lies across several pieces. Then the whole line is hidden.
    if secrets.is_in(&hidden.replace(HIDDEN, "").as_str().into()) {
        return HIDDEN.into();
    }
    hidden.into_owned()
}

#[test]
fn secrets_are_hidden_and_the_code_around_them_stays() {
    let mut secrets = Secrets::default();
    for secret in ["hunter2", "line one of a key\nline two of a key", "prefix-of-it-7", "a=b$c"] {
        secrets.add_whole(&crate::model::value::Value::Text(secret.into()));
    }
    for (line, shown) in [
        (r#"  input = { pin = "hunter2", name = each.key }"#, r#"  input = { pin = "(sensitive)", name = each.key }"#),
        ("    line two of a key", "    (sensitive)"),
        (r#"  v = "prefix-of-it-${count.index}""#, r#"  v = "(sensitive)${count.index}""#),
        (r#"  v = "a=b$c""#, "(sensitive)"),
        (r#"  password = "${var.password}""#, r#"  password = "${var.password}""#),
    ] {
        assert_eq!(without_secrets(line, &secrets), shown);
    }
}
