//! `tfrekey explain`

use anyhow::{Result, bail};

use super::Exit;
use super::args::ExplainArgs;
use super::terminal::{self, Terminal};
use crate::base::error::Error;
use crate::render::explain::explain;
use crate::workflow::search::Search;

pub fn run(args: &ExplainArgs) -> Result<Exit> {
    let run = args.search.run(false, Terminal::ui(false))?;
    let [options] = &*run.environments else {
        let problem = format!("explain works in one environment, but {} are selected", run.environments.len());
        bail!(Error::new(problem, "Choose one, with its directory, --workspace or --environment."));
    };
    let search = Search::begin(options.clone(), &run.ui)?;
    let (matching, report) = search.run()?;
    let explanation = explain(&matching, &report, &args.address)?;
    terminal::print(&explanation.text)?;
    Ok(Exit::unless(explanation.is_in_doubt))
}
