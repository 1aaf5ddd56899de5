//! The verdict as SARIF 2.1.0, in the subset that GitHub's code scanning takes.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{MAKE_A_COMPLETE_PLAN, all_notes, in_full};
use crate::base::text::escape::printable;
use crate::guard::{Finding, FindingKind, Review};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn sarif(reviews: &[Review]) -> serde_json::Result<String> {
    let message = |review: &Review, text: &str| {
        let plan = if reviews.len() > 1 { format!("In {}: ", printable(&review.plan)) } else { String::new() };
        json!({"text": literal(&(plan + text))})
    };
    let (mut results, mut notes) = (Vec::new(), Vec::new());
    for review in reviews {
        results.extend(in_full(review).map(|(finding, text)| result(review, finding, message(review, &text))));
        notes.extend(all_notes(review).map(|note| json!({"level": "note", "message": message(review, &note)})));
    }
    let driver = json!({"name": "tfrekey", "version": env!("CARGO_PKG_VERSION"), "rules": FindingKind::ALL.map(rule)});
    let invocation = json!({"executionSuccessful": true, "toolExecutionNotifications": notes});
    let mut log = json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "invocations": [invocation]}]});
    // The results are added afterwards, because `json!` would copy them all.
    log["runs"][0]["results"] = results.into();
    serde_json::to_string_pretty(&log).map(|json| json + "\n")
}

fn rule(kind: FindingKind) -> Value {
    let help = match kind {
        FindingKind::IncompletePlan => MAKE_A_COMPLETE_PLAN,
        FindingKind::IdentitySwap => {
            "Delete the wrong moved blocks, and have `tfrekey plan --format moved` write new ones."
        }
        FindingKind::IndexShift => {
            "If you deleted an item, put it back, and remove its member with `tfrekey retire`. Or move the objects with \
             `tfrekey apply`. To prevent the next shift, go to for_each with `tfrekey convert`."
        }
        FindingKind::MissingMove => "Add moved blocks, or move the objects with `tfrekey apply`.",
        FindingKind::Replace => "Revert the change that forces the replacement. If you intend it, use --allow.",
        FindingKind::Destroy => "Put the object back into the code. If you intend to destroy it, use --allow.",
    };
    json!({
        "id": kind.name(),
        "shortDescription": {"text": kind.meaning()},
        "fullDescription": {"text": format!("{}.", kind.meaning())},
        "help": {"text": help},
        "defaultConfiguration": {"level": "error"},
    })
}

fn result(review: &Review, finding: &Finding, message: Value) -> Value {
    // GitHub rejects the whole file for one result without a location.
    let (file, line) = finding.position.as_ref().map_or((&review.origin.file, 1), |at| (&at.file, at.line));
    let region = json!({"startLine": line});
    let mut location = json!({"physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": region}});
    if !finding.address.is_empty() {
        location["logicalLocations"] = json!([{"fullyQualifiedName": finding.address, "kind": "resource"}]);
    }
    // GitHub reads only this kind of fingerprint. Without one it hashes the line, which all instances of a block share.
    let identity = format!("{}\n{}\n{}", finding.kind, finding.address, finding.plan.trim_start_matches("./"));
    let fingerprint = Uuid::new_v5(&Uuid::NAMESPACE_OID, identity.as_bytes()).simple().to_string();
    let mut result = json!({
        "ruleId": finding.kind.name(),
        // GitHub ignores suppressions, so an allowed finding is a note, which fails no check.
        "level": if finding.allowed { "note" } else { "error" },
        "message": message,
        "locations": [location],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "suppressions": [],
    });
    if finding.allowed {
        let justification = finding.reason.as_deref().unwrap_or("An allowance covers it.");
        result["suppressions"] = json!([{"kind": "external", "status": "accepted", "justification": justification}]);
    }
    result
}

fn uri(path: &str) -> String {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), ESCAPED_IN_PATH))
}

/// Escapes a message, in which braces are placeholders and `[text](target)` is a link. In an HCL string, `\u0028` means
/// the same as `(`, so an address stays right.
fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace("](", r"]\u0028")
}
