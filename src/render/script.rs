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
    pub exports: Exports,
    /// `state pull` prints an encrypted state in clear, so the script of such a state saves no backup.
    pub is_encrypted: bool,
}

/// The variables that a script needs, because its commands leave out what may be secret.
pub struct Exports {
    pub variables: Vec<String>,
    /// What it says if one is not set.
    pub note: String,
}

impl Exports {
    /// Stops the script unless each is set.
    pub(super) fn check(&self, page: &mut Page, shell: Shell) {
        let stop = stop(shell, &format!("Nothing was changed. {}", self.note));
        for name in &self.variables {
            page.line(match shell {
                Shell::Sh => format!("if [ -z \"${{{name}+set}}\" ]; then {stop}; fi"),
                Shell::Fish => format!("if not set -q {name}; {stop}; end"),
                Shell::Powershell => format!("if ($null -eq $env:{name}) {{ {stop} }}"),
            });
        }
    }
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
const GO_BACK_BY_STEPS: &str = "An encrypted state has no backup. To go back, run the steps that are done in reverse order, each with its two addresses swapped.";
const NOT_ACCEPTED: &str =
    "Nothing was changed: some moves are in doubt. Settle them, or write the script again with --accept-doubt.";

/// Commands that end a script with an error.
fn stop(shell: Shell, message: &str) -> String {
    match shell {
        Shell::Powershell => format!("[Console]::Error.WriteLine({}); exit 1", shell.quote(message)),
        _ => format!("echo {} >&2; exit 1", shell.quote(message)),
    }
}

/// The same script, for reading only: it stops before its first command.
pub fn disabled(script: &str, shell: Shell) -> String {
    let first = first_lines(shell);
    script.replacen(first, &format!("{first}\n{}", stop(shell, NOT_ACCEPTED)), 1)
}

/// Makes the folder for backups. Git ignores it, and Terraform uploads no folder that is called `.terraform`.
pub(super) fn make_backup_folder(shell: Shell) -> &'static str {
    match shell {
        Shell::Sh => "mkdir -p .tfrekey/.terraform\necho '*' >.tfrekey/.gitignore",
        Shell::Fish => "mkdir -p .tfrekey/.terraform || exit 1\necho '*' >.tfrekey/.gitignore",
        Shell::Powershell => {
            "New-Item -Force -ItemType Directory -Path .tfrekey/.terraform | Out-Null
New-Item -Force -Path .tfrekey/.gitignore -Value '*' | Out-Null"
        }
    }
}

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
        let backup = if self.is_encrypted { "" } else { " The state from before is in $backup." };
        page.line(format_args!("{print} \"Done.{backup}\"\n{print} '{MERGE_FIRST}'"));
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
            Check::StateVersion(version) if self.is_encrypted => {
                format!("{} | tr -d ' \\r\\n' | grep -qF {}", self.pull(), self.shell.quote(version))
            }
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

    fn pull(&self) -> String {
        self.terraform(&["state", "pull"])
    }

    /// Prints the way back. The backup's path is absolute, since Terragrunt runs Terraform in its cache, and is quoted.
    fn go_back(&self) -> String {
        let push = self.shell.quote(&format!("{GO_BACK} {}", self.terraform(&["state", "push", "-force"])));
        match (self.shell, self.is_encrypted) {
            (Shell::Powershell, true) => format!("[Console]::Error.WriteLine('{GO_BACK_BY_STEPS}')"),
            (_, true) => format!("echo '{GO_BACK_BY_STEPS}' >&2"),
            (Shell::Sh, false) => format!(
                r#"quoted=$(printf '%s' "$backup" | sed "s/'/'\\\\''/g")
  printf "%s '%s'\n" {push} "$quoted" >&2"#
            ),
            (Shell::Fish, false) => format!(r#"echo {push} (string escape -- "$backup") >&2"#),
            (Shell::Powershell, false) => format!(
                r#"$quoted = [Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($backup)
  [Console]::Error.WriteLine({push} + " '$quoted'")"#
            ),
        }
    }

    fn begin_sh(&self, page: &mut Page, check: &Check, commands: &[String]) {
        let check = self.piped_check(check);
        let looks_like_code = |line: &String| line.contains(['$', '`', '\\']) || !line.is_ascii();
        if commands.iter().any(looks_like_code) || check.contains('`') || check.matches('$').count() > 1 {
            page.line("# shellcheck disable=SC1003,SC1112,SC2016 # keys are text, whatever they look like");
        }
        page.line("set -eu\n");
        self.exports.check(page, self.shell);
        if !self.is_encrypted {
            page.line(make_backup_folder(self.shell));
            page.line(r#"backup=$(mktemp "$PWD/.tfrekey/.terraform/before-script.XXXXXX")"#);
            page.line(format_args!(r#"{} >"$backup" || {{ rm "$backup"; exit 1; }}"#, self.pull()));
        }
        page.line(format_args!(
            r#"if ! {{ {check}; }}; then{discard}
  echo '{REFUSED}' >&2
  exit 1
fi

failed() {{
  echo "Step $1 of {steps} failed; those before it are done." >&2
  echo '{GO_ON}' >&2
  {go_back}
  exit 1
}}"#,
            discard = self.discard_backup(),
            steps = commands.len(),
            go_back = self.go_back(),
        ));
    }

    /// For sh and fish: a further line of a block, or nothing.
    fn discard_backup(&self) -> &'static str {
        if self.is_encrypted { "" } else { "\n  rm \"$backup\"" }
    }

    fn begin_fish(&self, page: &mut Page, check: &Check) {
        page.gap();
        self.exports.check(page, self.shell);
        if !self.is_encrypted {
            page.line(make_backup_folder(self.shell));
            page.line(r#"set -g backup (mktemp "$PWD/.tfrekey/.terraform/before-script.XXXXXX") || exit 1"#);
            page.line(format_args!("if not {} >\"$backup\"{}\n  exit 1\nend", self.pull(), self.discard_backup()));
        }
        page.line(format_args!(
            r#"if not begin; {check}; end{discard}
  echo '{REFUSED}' >&2
  exit 1
end

function failed
  echo "Step $argv failed; those before it are done." >&2
  echo '{GO_ON}' >&2
  {go_back}
  exit 1
end"#,
            check = self.piped_check(check),
            discard = self.discard_backup(),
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
        page.line(format_args!("{POWERSHELL_SETTINGS}\n"));
        self.exports.check(page, self.shell);
        page.line(format_args!(
            r#"$state = ({pull}) -join "`n"
if ($LASTEXITCODE) {{ exit 1 }}
if (-not ({check})) {{
  [Console]::Error.WriteLine('{REFUSED}')
  exit 1
}}"#,
            pull = self.pull(),
        ));
        if !self.is_encrypted {
            page.line(make_backup_folder(self.shell));
            page.line(r#"$backup = (New-Item -Path ".tfrekey/.terraform/before-script.$(New-Guid)").FullName"#);
            page.line(powershell_make_private("$backup", false));
            page.line("[IO.File]::WriteAllText($backup, $state)");
        }
        page.line(format_args!(
            r#"
function Stop-IfFailed($step) {{
  if (-not $LASTEXITCODE) {{ return }}
  [Console]::Error.WriteLine("Step $step failed; those before it are done.")
  [Console]::Error.WriteLine('{GO_ON}')
  {go_back}
  exit 1
}}"#,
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
        let from = plan.address_in_state(change, None);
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
