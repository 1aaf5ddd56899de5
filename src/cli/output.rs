//! Writes what `plan -o` names.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use super::args::PlanFormat;
use crate::platform;
use crate::read::identify::holds_state_or_plan;
use crate::store::files::{is_code, read_file, replace};

/// A slip in `-o` must not cost a state or the code.
pub fn check_output(path: &Path, format: PlanFormat) -> Result<()> {
    if format != PlanFormat::Moved {
        ensure!(!is_code(path), "it is a name for Terraform code\nOnly --format moved writes that. Name another file.");
        let is_precious = path.is_file() && holds_state_or_plan(read_file(path)?);
        ensure!(!is_precious, "-o would write over a state or a plan\nName another file.");
    }
    Ok(())
}

pub fn write(path: &Path, format: PlanFormat, text: &str) -> std::io::Result<()> {
    if format != PlanFormat::Moved || !path.is_file() {
        let mut file = File::create(path)?;
        file.write_all(anstream::adapter::strip_str(text).to_string().as_bytes())?;
        return if format == PlanFormat::Script && path.is_file() { platform::make_executable(&file) } else { Ok(()) };
    }
    // The user's own bytes are kept as they are, and a full disk cannot leave half a block after them.
    let (path, mut content) = (path.canonicalize()?, fs::read_to_string(path)?);
    let newline = if content.contains("\r\n") { "\r\n" } else { "\n" };
    while !text.is_empty() && !content.trim().is_empty() && !content.ends_with(&newline.repeat(2)) {
        content += newline;
    }
    content += &text.replace('\n', newline);
    let old = path.metadata()?;
    replace(&path, content.as_bytes(), |new| {
        platform::copy_owner(&old, new).and(new.set_permissions(old.permissions()))
    })
    .map(drop)
}
