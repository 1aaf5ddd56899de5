//! One script for several states. An object changes state by `state mv` between pulled copies, a push of the
//! destination, and only then a `state rm` in the source.

use super::MERGE_FIRST;
use super::script::{
    Exports, POWERSHELL_SETTINGS, first_lines, make_backup_folder, note, or_fail, powershell_make_private, version_text,
};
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
    pub exports: Exports,
    /// `state pull` prints an encrypted state in clear, so such a state is never saved.
    pub is_encrypted: bool,
}

const FAILED: &str =
    "A step failed; those before it are done. No object is lost, and the states from before are in $work";
const GO_ON: &str =
    "Fix the cause. Then finish with tfrekey apply on the same environments, before any terraform apply.";

pub fn script(reports: &Reports, places: &[Place], shell: Shell) -> Result<String> {
    let mut page = Page::default();
    page.line(format_args!("{}\n# Written by tfrekey. {}", first_lines(shell), super::several::headline(reports)));
    let is_touched = |at: &usize| {
        !reports.environments[*at].report.steps.is_empty()
            || reports.transfers.iter().any(|own| [own.source, own.destination].contains(at))
    };
    let touched: Vec<usize> = (0..places.len()).filter(is_touched).collect();
    if touched.is_empty() {
        return Ok(page.finish());
    }
    let exception = if places.iter().any(|place| place.is_encrypted) { ", but for the encrypted ones" } else { "" };
    page.line("# Run it once, in the directory that tfrekey was run in.");
    page.line(format_args!("{}\n", beginning(shell, &format!("{FAILED}{exception}."))));
    // All the environments have the same program.
    places[0].exports.check(&mut page, shell);
    let mut script = Script { page, shell, reports, places };
    for &at in &touched {
        script.define(at);
        script.check(at, &format!("{at}.tfstate"), ", or the script has run already. Nothing was changed.");
        script.page.gap();
    }
    for &at in &touched {
        match reports.arriving(at).next() {
            Some(_) => script.receive(at),
            None => script.own_moves(at, &script.options(at)),
        }
        script.page.gap();
    }
    for &at in &touched {
        let moves = reports.environments[at].report.move_set()?;
        for own in reports.leaving(at) {
            script.step(at, &format!("rm{} {}", script.options(at), script.quote(moves.after(&own.from))), false);
        }
    }
    script.page.gap();
    script
        .page
        .line(format_args!("echo \"Done. The states from before are in $work{exception}.\"\necho '{MERGE_FIRST}'"));
    Ok(script.page.finish())
}

/// Environments are known by their index. Files are in the folder `$work`, which every shell spells alike.
struct Script<'a> {
    page: Page,
    shell: Shell,
    reports: &'a Reports,
    places: &'a [Place],
}

impl Script<'_> {
    fn quote(&self, text: impl ToString) -> String {
        self.shell.quote(&text.to_string())
    }

    fn options(&self, at: usize) -> String {
        self.places[at].options.iter().map(|own| format!(" {}", self.quote(own))).collect()
    }

    /// The function that runs Terraform for one environment, and leaves the caller's directory and variables alone.
    fn define(&mut self, at: usize) {
        let Place { directory, variables, program, .. } = &self.places[at];
        let (directory, command) = (self.quote(directory), self.shell.command(program));
        let variables = variables.iter().map(|(name, value)| (name, self.quote(value)));
        let function = match self.shell {
            Shell::Sh => {
                let variables: String = variables.map(|(name, value)| format!("{name}={value} ")).collect();
                format!("in_{at}() {{ (CDPATH='' cd -- {directory} && {variables}{command} \"$@\"); }}")
            }
            Shell::Fish => {
                let variables: String = variables.map(|(name, value)| format!("{name}={value} ")).collect();
                format!("function in_{at}; {variables}in_directory {directory} {command} $argv; end")
            }
            Shell::Powershell => {
                let variables: String = variables.map(|(name, value)| format!(" {name} = {value};")).collect();
                let words: Vec<_> = program.iter().map(|word| self.quote(word)).collect();
                format!(
                    "function in_{at} {{ Invoke-In {directory} @{{{variables} }} (@({}) + $args) }}",
                    words.join(", ")
                )
            }
        };
        self.page.line(function);
    }

    /// Stops unless a state is the one that was planned. It is pulled into `file`, unless it is encrypted.
    fn check(&mut self, at: usize, file: &str, refusal: &str) {
        let (environment, file) = (&self.reports.environments[at], format!("\"$work/{file}\""));
        let test = match &environment.report.state {
            Some(version) => format!("has_version {}", self.quote(version_text(version))),
            None => "is_empty".into(),
        };
        let name = printable(&environment.name);
        let stop =
            format!("stop {}", self.quote(format!("{name} is not the state that the script was made for{refusal}")));
        let pull = format!("in_{at} state pull");
        self.page.line(match (self.shell, self.places[at].is_encrypted) {
            (Shell::Powershell, true) => format!("if (-not ({test} ({pull}))) {{\n  {stop}\n}}"),
            (Shell::Powershell, false) => {
                format!(
                    "Save-State {file} ({pull})\nif (-not ({test} ([IO.File]::ReadAllText({file})))) {{\n  {stop}\n}}"
                )
            }
            (_, true) => format!("{pull} | {test} ||\n  {stop}"),
            (_, false) => format!("{pull} >{file} || exit 1\n{test} <{file} ||\n  {stop}"),
        });
    }

    fn copy_backup(&mut self, at: usize, to: &str) {
        let (from, to) = (format!("\"$work/{at}.tfstate\""), format!("\"$work/{to}\""));
        self.page.line(match self.shell {
            Shell::Powershell => format!("[IO.File]::Copy({from}, {to}, $true)"),
            _ => format!("cp {from} {to} || failed"),
        });
    }

    fn step(&mut self, at: usize, state_command: &str, is_likely: bool) {
        self.page.line(format_args!("in_{at} state {state_command}{}{}", or_fail(self.shell), note(is_likely)));
    }

    fn own_moves(&mut self, at: usize, options: &str) {
        let report = &self.reports.environments[at].report;
        let doubted = report.doubted_targets();
        for step in &report.steps {
            let command = format!("mv{options} {} {}", self.quote(&step.from), self.quote(&step.to));
            self.step(at, &command, doubted.contains(&step.to));
        }
    }

    /// Makes a destination's own moves and those into it on a copy, and pushes that.
    fn receive(&mut self, at: usize) {
        let (new, mut copied) = (format!("{at}.new"), None);
        if self.reports.environments[at].report.state.is_some() {
            self.copy_backup(at, &new);
        }
        self.own_moves(at, &format!(" \"-state=$work/{new}\""));
        for own in self.reports.arriving(at) {
            if copied.replace(own.source) != Some(own.source) {
                self.copy_backup(own.source, "source");
            }
            let (from, to) = (self.quote(&own.from), self.quote(&own.to));
            let command = format!("mv \"-state=$work/source\" \"-state-out=$work/{new}\" {from} {to}");
            self.step(at, &command, own.confidence == Confidence::Likely);
        }
        // Each `state mv` has raised the copy's serial, so the push itself would not notice another's write.
        self.check(at, "now", " any more. Finish with tfrekey apply --across.");
        self.step(at, &format!("push{} \"$work/{new}\"", self.options(at)), false);
    }
}

/// Makes `$work`, and defines what the steps call.
fn beginning(shell: Shell, failure: &str) -> String {
    let make_folder = make_backup_folder(shell);
    match shell {
        Shell::Sh => format!(
            r#"# shellcheck disable=SC1003,SC1112,SC2016 # keys are text, whatever they look like
set -eu

{make_folder}
work=$(mktemp -d "$PWD/.tfrekey/.terraform/before-script.XXXXXX")

stop() {{
  echo "$1" >&2
  exit 1
}}
failed() {{
  echo "{failure}" >&2
  stop '{GO_ON}'
}}
has_version() {{ tr -d ' \r\n' | grep -qF "$1"; }}
is_empty() {{ ! grep -q '"instances"'; }}"#
        ),
        Shell::Fish => format!(
            r#"
{make_folder}
set -g work (mktemp -d "$PWD/.tfrekey/.terraform/before-script.XXXXXX") || exit 1

function stop
  echo $argv >&2
  exit 1
end
function failed
  echo "{failure}" >&2
  stop '{GO_ON}'
end
function has_version; tr -d ' \r\n' | grep -qF $argv[1]; end
function is_empty; not grep -q '"instances"'; end
function in_directory; sh -c 'CDPATH= cd -- "$0" && exec "$@"' $argv; end"#
        ),
        Shell::Powershell => format!(
            r#"{POWERSHELL_SETTINGS}

{make_folder}
$work = (New-Item -ItemType Directory -Path ".tfrekey/.terraform/before-script.$(New-Guid)").FullName
{make_private}

function stop($message) {{
  [Console]::Error.WriteLine($message)
  exit 1
}}
function Stop-IfFailed {{
  if ($LASTEXITCODE) {{ stop "{failure}`n{GO_ON}" }}
}}
function Save-State($file, $lines) {{
  if ($LASTEXITCODE) {{ exit 1 }}
  [IO.File]::WriteAllText($file, $lines -join "`n")
}}
function has_version($version, $state) {{ ("$state" -replace '\s').Contains($version) }}
function is_empty($state) {{ -not "$state".Contains('"instances"') }}
function Invoke-In($directory, $variables, $words) {{
  $before = @($variables.Keys | ForEach-Object {{ Get-Item "Env:$_" -ErrorAction Ignore }})
  $program, $arguments = $words
  Push-Location -LiteralPath $directory
  try {{
    foreach ($name in $variables.Keys) {{ Set-Item "Env:$name" $variables[$name] }}
    & $program @arguments
  }} finally {{
    Pop-Location
    foreach ($name in $variables.Keys) {{ Remove-Item "Env:$name" -ErrorAction Ignore }}
    foreach ($variable in $before) {{ Set-Item "Env:$($variable.Name)" $variable.Value }}
  }}
}}"#,
            make_private = powershell_make_private("$work", true),
        ),
    }
}
