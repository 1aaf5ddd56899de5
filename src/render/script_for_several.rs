//! One `sh` script for several states. An object changes state by `state mv` between pulled copies, a push of the
//! destination, and only then a `state rm` in the source.

use super::MERGE_FIRST;
use crate::base::error::Result;
use crate::base::page::Page;
use crate::base::shell::Shell;
use crate::base::text::escape::printable;
use crate::model::confidence::Confidence;
use crate::report::environments::Reports;

/// How to run Terraform for one environment.
pub struct Place {
    pub directory: String,
    pub variables: Vec<(String, String)>,
    pub program: Vec<String>,
    /// For each command that writes the state.
    pub options: Vec<String>,
}

const BEGINNING: &str = r#"# shellcheck disable=SC1003,SC1112,SC2016 # keys are text, whatever they look like
set -eu

mkdir -p .tfrekey
echo '*' >.tfrekey/.gitignore
work=$(mktemp -d "$PWD/.tfrekey/before-script.XXXXXX")

stop() {
  echo "$1" >&2
  exit 1
}
failed() {
  echo "A step failed; those before it are done. No object is lost, and the states from before are in $work." >&2
  stop 'Fix the cause. Then finish with tfrekey apply on the same environments, before any terraform apply.'
}
has_version() { tr -d ' \r\n' <"$1" | grep -qF "$2"; }
is_empty() { ! grep -q '"instances"' "$1"; }"#;

pub fn script(reports: &Reports, places: &[Place]) -> Result<String> {
    let mut page = Page::default();
    page.line(format_args!("#!/bin/sh\n# Written by tfrekey. {}", super::several::headline(reports)));
    let is_touched = |at: &usize| {
        !reports.environments[*at].report.steps.is_empty()
            || reports.transfers.iter().any(|own| [own.source, own.destination].contains(at))
    };
    let touched: Vec<usize> = (0..places.len()).filter(is_touched).collect();
    if touched.is_empty() {
        return Ok(page.finish());
    }
    page.line(format_args!("# Run it once, in the directory that tfrekey was run in.\n{BEGINNING}\n"));
    let quote = |text: &dyn ToString| Shell::Sh.quote(&text.to_string());
    let check = |at: usize, file: &str, refusal: &str| {
        let test = match &reports.environments[at].report.state {
            Some(own) => format!(
                "has_version {file} {}",
                quote(&printable(&format!("\"serial\":{},\"lineage\":{}", own.serial, serde_json::json!(own.lineage))))
            ),
            None => format!("is_empty {file}"),
        };
        let message = format!(
            "{} is not the state that the script was made for{refusal}",
            printable(&reports.environments[at].name)
        );
        format!("in_{at} state pull >{file}\n{test} ||\n  stop {}", quote(&message))
    };
    for &at in &touched {
        let Place { directory, variables, program, .. } = &places[at];
        let variables: String = variables.iter().map(|(name, value)| format!("{name}={} ", quote(value))).collect();
        page.line(format_args!(
            "in_{at}() {{ (CDPATH='' cd -- {} && {variables}{} \"$@\"); }}",
            quote(directory),
            Shell::Sh.command(program)
        ));
        page.line(check(
            at,
            &format!("\"$work/{at}.tfstate\""),
            ", or the script has run already. Nothing was changed.",
        ));
        page.gap();
    }
    let options = |at: usize| places[at].options.iter().map(|own| format!(" {}", quote(own))).collect::<String>();
    let note = |is_likely| if is_likely { " # only likely" } else { "" };
    let own_moves = |page: &mut Page, at: usize, options: &str| {
        let report = &reports.environments[at].report;
        let doubted = report.doubted_targets();
        for step in &report.steps {
            page.line(format_args!(
                "in_{at} state mv{options} {} {} || failed{}",
                quote(&step.from),
                quote(&step.to),
                note(doubted.contains(&step.to))
            ));
        }
    };
    for &at in &touched {
        let (new, mut copied) = (format!("\"$work/{at}.new\""), None);
        if reports.arriving(at).next().is_none() {
            own_moves(&mut page, at, &options(at));
            page.gap();
            continue;
        }
        if reports.environments[at].report.state.is_some() {
            page.line(format_args!("cp \"$work/{at}.tfstate\" {new}"));
        }
        own_moves(&mut page, at, &format!(" -state={new}"));
        for own in reports.arriving(at) {
            if copied.replace(own.source) != Some(own.source) {
                page.line(format_args!("cp \"$work/{}.tfstate\" \"$work/source\"", own.source));
            }
            let (from, to, note) = (quote(&own.from), quote(&own.to), note(own.confidence == Confidence::Likely));
            page.line(format_args!(
                "in_{at} state mv -state=\"$work/source\" -state-out={new} {from} {to} || failed{note}"
            ));
        }
        // Each `state mv` has raised the copy's serial, so the push itself would not notice another's write.
        page.line(check(at, "\"$work/now\"", " any more. Finish with tfrekey apply --across."));
        page.line(format_args!("in_{at} state push{} {new} || failed\n", options(at)));
    }
    for &at in &touched {
        let moves = reports.environments[at].report.move_set()?;
        for own in reports.leaving(at) {
            page.line(format_args!("in_{at} state rm{} {} || failed", options(at), quote(moves.after(&own.from))));
        }
    }
    page.gap();
    page.line(format_args!("echo \"Done. The states from before are in $work.\"\necho '{MERGE_FIRST}'"));
    Ok(page.finish())
}
