//! How sh, fish and PowerShell each write the few things that a script needs.

use itertools::Itertools;

use crate::base::shell::{ICACLS_PRIVATE, Shell};

#[derive(Clone, Copy)]
pub struct Syntax(pub Shell);

/// A file in the script's private folder, as one quoted word. The path is absolute, because Terragrunt runs Terraform
/// in its cache.
pub fn work_file(name: &str) -> String {
    format!("\"$work/{name}\"")
}

impl Syntax {
    fn pick<T>(self, sh: T, fish: T, powershell: T) -> T {
        match self.0 {
            Shell::Sh => sh,
            Shell::Fish => fish,
            Shell::Powershell => powershell,
        }
    }

    /// Picks for the many things that sh and fish write in the same way.
    fn unix_or<T>(self, unix: T, powershell: T) -> T {
        if self.0 == Shell::Powershell { powershell } else { unix }
    }

    pub fn first_lines(self) -> &'static str {
        self.pick("#!/bin/sh", "#!/usr/bin/env fish", "#!/usr/bin/env pwsh\n#Requires -Version 7.3")
    }

    pub fn settings(self) -> &'static str {
        let powershell = "$ErrorActionPreference = 'Stop'
$PSNativeCommandArgumentPassing = 'Standard'
$PSNativeCommandUseErrorActionPreference = $false
[Console]::OutputEncoding = [Text.UTF8Encoding]::new()\n";
        self.pick(
            "# shellcheck disable=SC1003,SC1112,SC2016 # keys are text, whatever they look like\nset -eu\n",
            "",
            powershell,
        )
    }

    pub fn function(self, name: &str, body: &[String]) -> String {
        let body = body.join("\n").replace('\n', "\n  ");
        self.pick(
            format!("{name}() {{\n  {body}\n}}"),
            format!("function {name}\n  {body}\nend"),
            format!("function {name} {{\n  {body}\n}}"),
        )
    }

    /// A function's first argument, as it is written between double quotes.
    pub fn first_argument(self) -> &'static str {
        self.pick("$1", "$argv[1]", "$($args[0])")
    }

    /// Prints a word, which is quoted already, on standard error.
    pub fn complain(self, word: &str) -> String {
        self.unix_or(format!(r"printf '%s\n' {word} >&2"), format!("[Console]::Error.WriteLine({word})"))
    }

    /// Prints `text` and then a path on standard error. The path is printed with quotes, so that the user can paste it.
    pub fn complain_with_path(self, text: &str, path: &str) -> String {
        let text = self.0.quote(text);
        let escape = "[Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent";
        self.pick(
            format!(
                "quoted=$(printf '%s' {path} | sed \"s/'/'\\\\\\\\''/g\")\nprintf \"%s '%s'\\n\" {text} \"$quoted\" >&2"
            ),
            format!("echo {text} (string escape -- {path}) >&2"),
            format!("$quoted = {escape}({path})\n[Console]::Error.WriteLine({text} + \" '$quoted'\")"),
        )
    }

    /// Runs a program, and then `otherwise` if it failed.
    pub fn run_or(self, command: &str, otherwise: &str) -> String {
        self.unix_or(format!("{command} || {otherwise}"), format!("{command}; if ($LASTEXITCODE) {{ {otherwise} }}"))
    }

    /// Runs `otherwise` unless the test holds. The tests are [`Self::is_set`] and those after it.
    pub fn require(self, test: &str, otherwise: &str) -> String {
        self.unix_or(format!("{test} ||\n  {otherwise}"), format!("if (-not ({test})) {{\n  {otherwise}\n}}"))
    }

    pub fn is_set(self, variable: &str) -> String {
        self.pick(
            format!("[ -n \"${{{variable}+set}}\" ]"),
            format!("set -q {variable}"),
            format!("$null -ne $env:{variable}"),
        )
    }

    pub fn not(self, test: &str) -> String {
        self.unix_or(format!("! {test}"), format!("-not {test}"))
    }

    pub fn prints_anything(self, command: &str) -> String {
        self.unix_or(format!("{command} | grep -q ."), command.into())
    }

    /// Tests the state that [`Self::pull`] got for a text, ignoring the state's white space.
    pub fn pulled_state_has(self, text: &str, pull: &str, file: Option<&str>) -> String {
        let (text, squeeze) = (self.0.quote(text), r"tr -d ' \r\n'");
        let squeezed = file.map_or_else(|| format!("{pull} | {squeeze}"), |file| format!("{squeeze} <{file}"));
        self.unix_or(format!("{squeezed} | grep -qF {text}"), format!(r"($state -replace '\s').Contains({text})"))
    }

    /// The lines that pull a state and save it in `file`. Without a file, sh and fish pull it in the test instead.
    pub fn pull(self, pull: &str, file: Option<&str>, otherwise: &str) -> Vec<String> {
        let into_variable = self.run_or(&format!("$state = ({pull}) -join \"`n\""), otherwise);
        let Some(file) = file else { return self.unix_or(Vec::new(), vec![into_variable]) };
        let make_private = format!("chmod go= {file}");
        let save = format!("[IO.File]::WriteAllText({file}, $state)\nif (-not $IsWindows) {{ {make_private} }}");
        self.unix_or(vec![self.require(&format!("{pull} >{file}"), otherwise), make_private], vec![into_variable, save])
    }

    /// Copies one file in the script's folder to another.
    pub fn copy(self, from: &str, to: &str) -> String {
        let (from, to) = (work_file(from), work_file(to));
        self.unix_or(format!("cp {from} {to} || exit 1"), format!("[IO.File]::Copy({from}, {to}, $true)"))
    }

    /// Makes the folder `$work`, which only the user can read. Git ignores it. It is inside a folder that is called
    /// `.terraform`, because Terraform leaves those out when it uploads the code for a remote run.
    pub fn make_work_folder(self) -> String {
        let parent = "mkdir -p .tfrekey/.terraform || exit 1\necho '*' >.tfrekey/.gitignore";
        let make = r#"mktemp -d "$PWD/.tfrekey/.terraform/before-script.XXXXXX""#;
        let private = ICACLS_PRIVATE.iter().map(|option| self.0.quote(option)).join(" ");
        let powershell = format!(
            r#"New-Item -Force -ItemType Directory -Path .tfrekey/.terraform | Out-Null
New-Item -Force -Path .tfrekey/.gitignore -Value '*' | Out-Null
$work = (New-Item -ItemType Directory -Path ".tfrekey/.terraform/before-script.$(New-Guid)").FullName
if ($IsWindows) {{ icacls $work {private} | Out-Null }} else {{ chmod go= $work }}
if ($LASTEXITCODE) {{ exit 1 }}"#
        );
        self.pick(format!("{parent}\nwork=$({make})"), format!("{parent}\nset -g work ({make}) || exit 1"), powershell)
    }

    pub fn remove_work_folder(self) -> &'static str {
        self.unix_or("rm -r \"$work\"", "Remove-Item -Recurse -Force -LiteralPath $work")
    }

    /// What [`Self::function_in`] calls to change the directory for one command only. In sh, a subshell does that.
    pub fn location_helper(self) -> &'static str {
        let powershell = r#"function Invoke-In($directory, $variables, $words) {
  $before = @($variables.Keys | ForEach-Object { Get-Item "Env:$_" -ErrorAction Ignore })
  $program, $arguments = $words
  Push-Location -LiteralPath $directory
  try {
    foreach ($name in $variables.Keys) { Set-Item "Env:$name" $variables[$name] }
    & $program @arguments
  } finally {
    Pop-Location
    foreach ($name in $variables.Keys) { Remove-Item "Env:$name" -ErrorAction Ignore }
    foreach ($variable in $before) { Set-Item "Env:$($variable.Name)" $variable.Value }
  }
}"#;
        self.pick("", r#"function in_directory; sh -c 'CDPATH= cd -- "$0" && exec "$@"' $argv; end"#, powershell)
    }

    /// A function that runs `program` in a directory, with variables set. The rest of the script sees neither.
    pub fn function_in(
        self,
        name: &str,
        directory: &str,
        variables: &[(String, String)],
        program: &[String],
    ) -> String {
        let (directory, command) = (self.0.quote(directory), self.0.command(program));
        let assign = |(name, value): &(String, String)| {
            let value = self.0.quote(value);
            self.unix_or(format!("{name}={value} "), format!("{name} = {value}; "))
        };
        let variables: String = variables.iter().map(assign).collect();
        let words = program.iter().map(|word| self.0.quote(word)).join(", ");
        self.pick(
            format!("{name}() {{ (CDPATH='' cd -- {directory} && {variables}{command} \"$@\"); }}"),
            format!("function {name}; {variables}in_directory {directory} {command} $argv; end"),
            format!("function {name} {{ Invoke-In {directory} @{{ {variables}}} (@({words}) + $args) }}"),
        )
    }
}
