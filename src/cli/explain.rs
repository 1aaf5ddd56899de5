//! `tfrekey explain`

use anyhow::Result;

use super::Exit;
use super::args::ExplainArgs;
use super::terminal::{self, Terminal};
use crate::render::explain::explain;
use crate::workflow::search::Search;

pub fn run(args: &ExplainArgs) -> Result<Exit> {
    let ui = Terminal::ui(false);
    let search = Search::begin(args.search.resolve_one(&ui)?, &ui)?;
    let (matching, report) = search.run()?;
    let explanation = explain(&matching, &report, &args.address)?;
    terminal::print(&explanation.text)?;
    Ok(Exit::unless(explanation.is_in_doubt))
}
