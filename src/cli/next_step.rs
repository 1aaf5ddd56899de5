//! The commands to type after `tfrekey plan`.

use super::args::PlanArgs;
use super::search::Search;
use crate::emit::blocks;
use crate::emit::shell::Shell;
use crate::emit::state_mv::check_addressable;
use crate::report::Report;
use crate::text::escape::printable;

pub fn next_step(args: &PlanArgs, search: &Search<'_>, report: &Report) -> String {
    if report.moves.is_empty() {
        return String::new();
    }
    let again =
        |command: &str, more: &[&str]| format!("  {}\n", printable(&Shell::Sh.command(same_input(command, more))));
    let beside_code =
        |name: &str| args.search.dir.clone().unwrap_or_default().join(name).to_string_lossy().into_owned();
    let is_files = args.search.plan.is_some();
    let mut text = String::from(match () {
        () if report.unsettled() > 0 => {
            "\nNext, add the hints above and run this again. To make only the moves that were found:\n"
        }
        () if report.likely() > 0 && is_files => {
            "\nNext, run `tfrekey apply` in the configuration's directory, which verifies likely moves. Or accept them:\n"
        }
        () if report.likely() > 0 => "\nNext, check the likely moves with `tfrekey explain ADDRESS`. To accept them:\n",
        () => "\nNext, one of:\n",
    });
    if !is_files || search.state().is_some_and(|state| state.format == 4) {
        text += &again("apply", if report.is_in_doubt() { &["--accept-doubt"] } else { &[] });
    }
    if blocks::blocks(report, &search.plan, &Default::default()).is_ok() {
        text += &again("plan", &["--format", "moved", "-o", &beside_code("moved.tf")]);
    }
    if check_addressable(&report.steps, &search.plan, search.state()).is_ok() {
        text += &again("plan", &["--format", "script", "-o", &beside_code("moves.sh")]);
    }
    text
}

/// This run's command line with another command and other output options.
fn same_input(command: &str, more: &[&str]) -> Vec<String> {
    let mut typed = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned());
    let mut words = vec!["tfrekey".to_owned(), command.to_owned()];
    while let Some(word) = typed.next() {
        match word.split('=').next().unwrap_or_default() {
            // What follows may hold a secret, as `-var password=…` does.
            "--" => {
                return [words, more.iter().map(|&word| word.into()).collect(), vec![word, "PLAN_ARGS".into()]]
                    .concat();
            }
            "--format" | "--shell" | "--output" | "-o" if !word.contains('=') => drop(typed.next()),
            "--format" | "--shell" | "--output" | "--all" => {}
            short if short.starts_with("-o") => {}
            _ => words.push(word),
        }
    }
    words.extend(more.iter().map(|&word| word.into()));
    words
}
