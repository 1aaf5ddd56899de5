//! `tfrekey guard`

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::Result;

use super::Exit;
use super::args::{GuardArgs, GuardFormat};
use super::terminal::{self, Terminal};
use crate::guard::{self, Review};
use crate::render::guard::github::github;
use crate::render::guard::junit::junit;
use crate::render::guard::markdown::markdown;
use crate::render::guard::sarif::sarif;
use crate::render::guard::text::text;
use crate::render::guard::{headline, json};
use crate::workflow::guard::{name_files_from_root, review_all};

pub fn run(args: &GuardArgs) -> Result<Exit> {
    let mut reviews = review_all(&args.resolve(), &Terminal::ui(false))?;
    match args.format {
        GuardFormat::Text => terminal::print(&text(&reviews))?,
        GuardFormat::Json => terminal::print_plain(json(&reviews)?.as_bytes())?,
        GuardFormat::Markdown => terminal::print_plain(markdown(&reviews).as_bytes())?,
        GuardFormat::Junit => terminal::print_plain(junit(&reviews)?.as_bytes())?,
        GuardFormat::Sarif => {
            name_files_from_root(&mut reviews);
            terminal::print_plain(sarif(&reviews)?.as_bytes())?;
        }
        GuardFormat::Github => {
            name_files_from_root(&mut reviews);
            terminal::print_unwrapped(&github(&reviews))?;
            add_step_summary(&reviews);
        }
    }
    if !matches!(args.format, GuardFormat::Text | GuardFormat::Github) {
        terminal::remark(&headline(&reviews));
    }
    Ok(Exit::unless(!guard::passes(&reviews)))
}

/// A summary that cannot be written is only a warning, so that it does not change whether the plan passes.
fn add_step_summary(reviews: &[Review]) {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "\n{}", markdown(reviews))) {
        terminal::warn(&format!("cannot write the step summary to {}: {error}", path.display()));
    }
}
