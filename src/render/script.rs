//! A script of `terraform state mv` commands.
//!
//! Keys appear only as quoted arguments, never in comments: an interactive zsh runs a pasted comment.

use rustc_hash::{FxHashMap, FxHashSet};

use super::MERGE_FIRST;
use super::text::headline;
use crate::base::error::{Error, Result};
use crate::base::page::Page;
use crate::base::shell::{ICACLS_PRIVATE, Shell};
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::matching::source;
use crate::model::address::Address;
use crate::model::change::Change;
use crate::model::order::Step;
use crate::model::plan::Plan;
use crate::model::state::{State, StateVersion};
use crate::report::Report;
use crate::rewrite::state_mv::{check_addressable, lost_order};

/// Without a state there is no serial to check, so the script checks the ids of this many objects.
const WITNESSES: usize = 3;

pub struct Script<'a> {
    pub shell: Shell,
    /// The words that run Terraform.
    pub program: &'a [String],
    /// Options for each `state mv`.
    pub options: &'a [String],
}

/// How the script knows that it has the right state, and that it has not run before.
enum Check {
    StateVersion(String),
    Objects(Vec<(String, Text)>),
}

const REFUSED: &str =
    "Nothing was changed: this is not the state that the script was made for, or the script has run already.";
const GO_ON: &str =
    "To go on: fix the cause, then run that command and those below it, or plan again and run tfrekey again.";
const GO_BACK: &str = "To go back, if nobody else has written the state since:";

pub(super) const POWERSHELL_SETTINGS: &str = "$ErrorActionPreference = 'Stop'
$PSNativeCommandArgumentPassing = 'Standard'
$PSNativeCommandUseErrorActionPreference = $false
[Console]::OutputEncoding = [Text.UTF8Encoding]::new()";

pub(super) fn first_lines(shell: Shell) -> &'static str {
    match shell {
        Shell::Sh => "#!/bin/sh",
        Shell::Fish => "#!/usr/bin/env fish",
        Shell::Powershell => "#!/usr/bin/env pwsh\n#Requires -Version 7.3",
    }
}

/// Follows a step, and calls the script's own function if that fails.
pub(super) fn or_fail(shell: Shell) -> &'static str {
    if shell == Shell::Powershell { "; Stop-IfFailed" } else { " || failed" }
}

pub(super) fn note(is_likely: bool) -> &'static str {
    if is_likely { " # only likely" } else { "" }
}

/// What a pulled state holds once its white space is removed.
pub(super) fn version_text(version: &StateVersion) -> String {
    let lineage = serde_json::Value::from(version.lineage.as_str());
    printable(&format!("\"serial\":{},\"lineage\":{lineage}", version.serial)).to_string()
}

/// Lines that leave a new file or folder to its owner.
pub(super) fn powershell_make_private(variable: &str, is_folder: bool) -> String {
    // A file has nothing to pass its permissions on to.
    let options = ICACLS_PRIVATE.map(|option| if is_folder { option.into() } else { option.replace("(OI)(CI)", "") });
    let options = options.map(|option| Shell::Powershell.quote(&option)).join(" ");
    format!(
        "if ($IsWindows) {{ icacls {variable} {options} | Out-Null }} else {{ chmod go= {variable} }}
if ($LASTEXITCODE) {{ exit 1 }}"
    )
}

impl Script<'_> {
    pub fn write(&self, report: &Report, plan: &Plan, state: Option<&State>) -> Result<String> {
        check_addressable(&report.steps, plan, state)?;
        let mut page = Page::default();
        page.line(first_lines(self.shell));
        page.line(format_args!("# Written by tfrekey. {}", headline(report)));
        if report.steps.is_empty() {
            return Ok(page.finish());
        }
        page.line("# Run it once, in the directory and workspace that the plan was made in.");
        if lost_order(report, plan, state).is_some() {
            page.line(
                "# WARNING: state mv erases the destroy order of dependent objects that this plan still destroys.",
            );
            page.line("# To keep it, use tfrekey apply or --format moved instead.");
        }
        let check = check(report, plan)?;
        let commands: Vec<String> = report.steps.iter().map(|step| self.command(step)).collect();
        match self.shell {
            Shell::Sh => self.begin_sh(&mut page, &check, &commands),
            Shell::Fish => self.begin_fish(&mut page, &check),
            Shell::Powershell => self.begin_powershell(&mut page, &check),
        }
        page.gap();
        let doubted = report.doubted_targets();
        for (number, (step, command)) in (1..).zip(report.steps.iter().zip(&commands)) {
            page.line(format_args!("{command}{} {number}{}", or_fail(self.shell), note(doubted.contains(&step.to))));
        }
        page.gap();
        let print = if self.shell == Shell::Powershell { "Write-Output" } else { "echo" };
        page.line(format_args!("{print} \"Done. The state from before is in $backup.\"\n{print} '{MERGE_FIRST}'"));
        Ok(page.finish())
    }

    fn terraform(&self, arguments: &[&str]) -> String {
        self.shell.command(self.program.iter().map(String::as_str).chain(arguments.iter().copied()))
    }

    fn command(&self, step: &Step) -> String {
        let arguments: Vec<&str> = ["state", "mv"].into_iter().chain(self.options.iter().map(String::as_str)).collect();
        let [from, to] = [&step.from, &step.to].map(|target| self.shell.quote(&target.to_string()));
        format!("{} {from} {to}", self.terraform(&arguments))
    }

    /// For sh and fish: a command that succeeds on the right state only.
    fn piped_check(&self, check: &Check) -> String {
        match check {
            Check::StateVersion(version) => {
                format!("tr -d ' \\r\\n' <\"$backup\" | grep -qF {}", self.shell.quote(version))
            }
            Check::Objects(objects) => {
                let has = |(address, id): &(String, Text)| format!("{} | grep -q .", self.list(address, id));
                objects.iter().map(has).collect::<Vec<_>>().join(" &&\n  ")
            }
        }
    }

    fn list(&self, address: &str, id: &str) -> String {
        self.terraform(&["state", "list", &format!("-id={id}"), address])
    }

    fn go_back(&self) -> String {
        self.shell.quote(&format!("{GO_BACK} {}", self.terraform(&["state", "push", "-force"])))
    }

    fn begin_sh(&self, page: &mut Page, check: &Check, commands: &[String]) {
        let check = self.piped_check(check);
        let looks_like_code = |line: &String| line.contains(['$', '`', '\\']) || !line.is_ascii();
        if commands.iter().any(looks_like_code) || check.contains('`') || check.matches('$').count() > 1 {
            page.line("# shellcheck disable=SC1003,SC1112,SC2016 # keys are text, whatever they look like");
        }
        page.line(format_args!(
            r#"set -eu

mkdir -p .tfrekey
echo '*' >.tfrekey/.gitignore
backup=$(mktemp .tfrekey/before-script.XXXXXX)
{pull} >"$backup" || {{ rm "$backup"; exit 1; }}
if ! {{ {check}; }}; then
  rm "$backup"
  echo '{REFUSED}' >&2
  exit 1
fi

failed() {{
  echo "Step $1 of {steps} failed; those before it are done." >&2
  echo '{GO_ON}' >&2
  echo {go_back} "$backup" >&2
  exit 1
}}"#,
            pull = self.terraform(&["state", "pull"]),
            steps = commands.len(),
            go_back = self.go_back(),
        ));
    }

    fn begin_fish(&self, page: &mut Page, check: &Check) {
        page.line(format_args!(
            r#"
mkdir -p .tfrekey || exit 1
echo '*' >.tfrekey/.gitignore
set -g backup (mktemp .tfrekey/before-script.XXXXXX) || exit 1
if not {pull} >"$backup"
  rm "$backup"
  exit 1
end
if not begin; {check}; end
  rm "$backup"
  echo '{REFUSED}' >&2
  exit 1
end

function failed
  echo "Step $argv failed; those before it are done." >&2
  echo '{GO_ON}' >&2
  echo {go_back} "$backup" >&2
  exit 1
end"#,
            pull = self.terraform(&["state", "pull"]),
            check = self.piped_check(check),
            go_back = self.go_back(),
        ));
    }

    fn begin_powershell(&self, page: &mut Page, check: &Check) {
        let check = match check {
            Check::StateVersion(version) => format!(r"($state -replace '\s').Contains({})", self.shell.quote(version)),
            Check::Objects(objects) => objects
                .iter()
                .map(|(address, id)| format!("({})", self.list(address, id)))
                .collect::<Vec<_>>()
                .join(" -and\n  "),
        };
        page.line(format_args!(
            r#"{POWERSHELL_SETTINGS}

$state = ({pull}) -join "`n"
if ($LASTEXITCODE) {{ exit 1 }}
if (-not ({check})) {{
  [Console]::Error.WriteLine('{REFUSED}')
  exit 1
}}
New-Item -Force -Path .tfrekey/.gitignore -Value '*' | Out-Null
$backup = (New-Item -Path ".tfrekey/before-script.$(New-Guid)").FullName
{make_private}
[IO.File]::WriteAllText($backup, $state)

function Stop-IfFailed($step) {{
  if (-not $LASTEXITCODE) {{ return }}
  [Console]::Error.WriteLine("Step $step failed; those before it are done.")
  [Console]::Error.WriteLine('{GO_ON}')
  [Console]::Error.WriteLine({go_back} + " $backup")
  exit 1
}}"#,
            pull = self.terraform(&["state", "pull"]),
            make_private = powershell_make_private("$backup", false),
            go_back = self.go_back(),
        ));
    }
}

fn check(report: &Report, plan: &Plan) -> Result<Check> {
    if let Some(version) = &report.state {
        return Ok(Check::StateVersion(version_text(version)));
    }
    let mut id_counts = FxHashMap::<_, usize>::default();
    let key = |change: &Change| (change.address.type_name.clone(), change.before.id().cloned());
    plan.changes.iter().for_each(|change| *id_counts.entry(key(change)).or_default() += 1);
    let moving: FxHashSet<&Address> = report.moves.iter().map(|found| &found.from).collect();
    let witness = |change: &Change| {
        let from = source(plan, None, change);
        let is_usable = |id: &&Text| !plan.secrets.is_in(id) && printable(id).to_string() == ***id && !id.is_empty();
        let id =
            change.before.id().filter(is_usable).filter(|_| id_counts[&key(change)] == 1 && moving.contains(&from))?;
        Some((from.to_string(), id.clone()))
    };
    let witnesses: Vec<_> = plan
        .changes
        .iter()
        .filter(|change| plan.secrets.are_marked && !change.is_deposed)
        .filter_map(witness)
        .collect();
    if witnesses.is_empty() {
        return Err(Error::new(
            "the script could not tell that it runs on the right state: no moved object has an id of its own that may be shown",
            "Give the state too: terraform state pull > pulled.tfstate, then add --state pulled.tfstate.",
        ));
    }
    Ok(Check::Objects(witnesses.iter().step_by(witnesses.len().div_ceil(WITNESSES)).cloned().collect()))
}
