//! What `tidy` says.

use super::convert::in_environments;
use super::style::{DOUBT, GOOD, HEADING, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::counted;

pub struct Summary {
    /// The number of `moved` blocks that are removed.
    pub spent: usize,
    /// How many blocks each environment still needs. The only environment of a run has no name.
    pub needed: Vec<(Option<String>, usize)>,
    /// The number of blocks that belong to modules.
    pub shared: usize,
    /// The names of the environments, if there are several.
    pub environments: Vec<String>,
    /// The folders that are removed.
    pub backups: Vec<String>,
    pub has_kept_backups: bool,
}

pub fn summary(summary: &Summary) -> String {
    let mut page = Page::default();
    match summary.spent {
        0 => page.line("No moved block can be removed."),
        spent => {
            page.line(paint(HEADING, format_args!("{} to remove.", counted(spent, "spent moved block"))));
            let place = in_environments(&summary.environments);
            page.line(format_args!("{}{place}: the plan stays the same.", paint(GOOD, "Proved")));
        }
    }
    for (name, blocks) in &summary.needed {
        let name = printable(name.as_deref().unwrap_or("The state"));
        page.line(paint(
            DOUBT,
            format_args!("{name} still needs {}. Apply there first.", counted(*blocks, "moved block")),
        ));
    }
    if summary.shared > 0 {
        page.line(format_args!("Kept {} in modules, which other callers may need.", counted(summary.shared, "block")));
    }
    for name in summary.backups.iter().map(|name| printable(name)) {
        page.line(format_args!("To remove: {name}, with every backup in it. `tfrekey undo` needs those."));
    }
    if summary.has_kept_backups {
        page.line("The backups in .tfrekey hold whole states, with their secrets. --backups removes them.");
    }
    page.finish()
}
