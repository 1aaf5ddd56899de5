//! Names the environments that a run has left out. They share the code, so they need the moves too.

use super::args::SearchArgs;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::options::Options;
use crate::workflow::selection::{other_environments, other_workspaces};

const MOST_LISTED: usize = 20;

/// A line about the settings' other environments, or nothing.
pub fn unselected(args: &SearchArgs, selected: &[Options]) -> String {
    let names = other_environments(&args.selection(), selected);
    line("The settings have other environments", &names, "Leave out --environment")
}

/// A line about the settings' other environments or else the directory's other workspaces, or nothing.
pub fn beside(args: &SearchArgs, options: &Options, workspace: Option<&Workspace>) -> String {
    if !args.select.environments.is_empty() {
        return unselected(args, std::slice::from_ref(options));
    }
    let names = workspace.filter(|_| !args.select.all_workspaces).map(other_workspaces).unwrap_or_default();
    line("Other workspaces have a state too", &names, "Add --all-workspaces")
}

fn line(lead: &str, names: &[String], way: &str) -> String {
    if names.is_empty() {
        return String::new();
    }
    let names = listed(names.iter().map(|name| printable(name)), MOST_LISTED);
    format!(
        "{lead}: {names}. Each needs its own moves before it is applied with the new code. {way} to cover them all.\n"
    )
}
