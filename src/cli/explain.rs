//! `tfrekey explain`

use anyhow::Result;

use super::args::ExplainArgs;
use super::search::Search;
use super::{Exit, ui};
use crate::emit::explain::explain;

pub fn run(args: &ExplainArgs) -> Result<Exit> {
    let workspace = args.search.workspace()?;
    let search = Search::begin(&args.search, workspace.as_ref())?;
    let (matching, report) = search.run()?;
    let explanation = explain(&matching, &report, &args.address)?;
    ui::print(&explanation.text)?;
    Ok(Exit::unless(explanation.is_in_doubt))
}
