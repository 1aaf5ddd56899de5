//! Says what a wrong file is, and how to make the right one. Nothing in the file is quoted.

use serde_json::error::Category;

use crate::base::error::{Error, ErrorKind, NextCommand, Result};
use crate::base::raw_json::RawObject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Plan,
    State,
    Moves,
}

impl Wanted {
    fn noun(self) -> &'static str {
        match self {
            Self::Plan => "a plan in JSON",
            Self::State => "a state file",
            Self::Moves => "a moves file",
        }
    }

    /// Adds to an error the command that makes such a file.
    fn with_recipe(self, error: Error) -> Error {
        match self {
            Self::Plan => {
                error.advise("Make one with:\n  terraform plan -out=tfplan && terraform show -json tfplan > plan.json")
            }
            Self::State => error.advise("Get one with:\n  terraform state pull > pulled.tfstate"),
            Self::Moves => error.advise("Make one with:").suggest(NextCommand::WriteMovesFile),
        }
    }

    fn instead(self, found: &str) -> Error {
        self.with_recipe(Error::new(format!("it is {found}, not {}", self.noun()), ""))
    }
}

/// Whether `terraform show -json` can turn these bytes into a plan. They are then a zip file, a plan that OpenTofu has
/// encrypted, or the bookmark of a remote run.
pub fn is_saved_plan(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || (bytes.starts_with(b"{\"meta\"") && is_encrypted(bytes)) || is_bookmark(bytes)
}

/// Whether the bytes are what `plan -out` writes for a remote run, which is only the run's id and its host.
pub fn is_bookmark(bytes: &[u8]) -> bool {
    bytes.len() < 4096
        && serde_json::from_slice::<RawObject<'_>>(bytes).is_ok_and(|object| object.get("remote_plan_format").is_some())
}

pub fn is_encrypted(bytes: &[u8]) -> bool {
    serde_json::from_slice::<RawObject<'_>>(bytes).is_ok_and(|object| object.get("encrypted_data").is_some())
}

/// Whether a file is one that a report must never be written over.
pub fn holds_state_or_plan(bytes: Vec<u8>) -> bool {
    let is_precious = |text: String| kind_of_object(&text).is_some_and(|found| found != FileKind::Known(Wanted::Moves));
    is_saved_plan(&bytes) || super::encoding::decode(bytes).is_ok_and(is_precious)
}

pub(super) fn refuse_binary(bytes: &[u8], wanted: Wanted) -> Result<()> {
    match bytes {
        [b'P', b'K', 3, 4, ..] => Err(wanted.instead("a binary plan or another zip file")),
        [0x1f, 0x8b, ..] => Err(Error::new("it is compressed with gzip", "Unpack it first, with gunzip.")),
        _ => Ok(()),
    }
}

pub(super) fn several(first: &str, wanted: Wanted) -> Error {
    match kind_of_object(first) {
        Some(found) if found != FileKind::Known(wanted) => wanted.instead(found.noun()),
        _ => wanted.with_recipe(Error::new(
            "it holds more than one JSON document",
            "Write each to a separate file, with `>` and not `>>`.",
        )),
    }
}

pub(super) fn wrong_file(text: &str, wanted: Wanted, cause: Option<&serde_json::Error>) -> Error {
    let start = text.trim_start();
    if start.is_empty() {
        return wanted.with_recipe(Error::new("it is empty; the command that wrote it may have failed", ""));
    }
    if let Some(found) = kind_of_object(text).filter(|found| *found != FileKind::Known(wanted)) {
        return match found {
            FileKind::Encrypted if wanted == Wanted::State => Error::of_kind(
                ErrorKind::Encrypted,
                "it is encrypted by OpenTofu",
            )
            .advise(
                "Run tfrekey in the configuration's directory, without --plan and --state: OpenTofu then decrypts it.",
            ),
            _ => wanted.instead(found.noun()),
        };
    }
    if !start.starts_with('{') {
        return wanted.instead(kind_of_text(text));
    }
    let Some(cause) = cause else { return wanted.instead("another kind of JSON") };
    let position = format!("line {}, column {}", cause.line(), cause.column());
    let message = cause.to_string();
    let problem = match cause.classify() {
        Category::Eof => format!("it is cut off at {position}"),
        // serde's other messages about data quote the value, which may be a secret.
        Category::Data if message.starts_with("missing field") || message.starts_with("duplicate field") => {
            format!("it is not {}: {message}", wanted.noun())
        }
        Category::Data => format!("it is not {}: the value before {position} is of the wrong kind", wanted.noun()),
        _ if message.starts_with("recursion") => format!("it is nested too deeply at {position}"),
        _ => format!("it is not valid JSON: {message}"),
    };
    wanted.with_recipe(Error::new(problem, ""))
}

/// What a JSON object turns out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FileKind {
    Known(Wanted),
    Encrypted,
    Other(&'static str),
}

impl FileKind {
    fn noun(self) -> &'static str {
        match self {
            Self::Known(Wanted::Plan) => "a plan",
            Self::Known(Wanted::State) => "a state file",
            Self::Known(Wanted::Moves) => "a tfrekey moves file",
            Self::Encrypted => "a file encrypted by OpenTofu",
            Self::Other(noun) => noun,
        }
    }
}

fn kind_of_object(text: &str) -> Option<FileKind> {
    let object: RawObject<'_> = serde_json::from_str(text).ok()?;
    let has = |key| object.get(key).is_some();
    Some(match () {
        () if has("encrypted_data") => FileKind::Encrypted,
        () if has("remote_plan_format") => FileKind::Other("the bookmark of a remote run"),
        () if has("@level") => FileKind::Other("the log that `terraform plan -json` streams"),
        () if has("backend") && has("version") => {
            FileKind::Other("the backend record that `terraform init` keeps in .terraform")
        }
        () if has("planned_values") || has("resource_changes") => FileKind::Known(Wanted::Plan),
        () if has("moves") => FileKind::Known(Wanted::Moves),
        () if has("version") && has("serial") => FileKind::Known(Wanted::State),
        () if has("format_version") && (has("values") || object.0.len() == 1) => {
            FileKind::Other("what `terraform show -json` prints for a state when it is given no plan file")
        }
        () => return None,
    })
}

fn kind_of_text(text: &str) -> &'static str {
    let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    match () {
        () if has(&["will perform the following actions", "No changes.", "to destroy."]) => "a plan's text for people",
        () if has(&["\"format_version\":", "\"lineage\":"]) => "JSON that is cut off or mixed with other text",
        () if text.starts_with("version https://git-lfs") => "a Git LFS pointer",
        () if has(&["Error: "]) => "an error message",
        () if has(&["resource \"", "module \"", "moved {"]) => "Terraform code",
        () => "some other text",
    }
}
