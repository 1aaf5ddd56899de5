//! `tfrekey plan`

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::args::{PlanArgs, PlanFormat};
use super::search::Search;
use super::{Exit, ui};
use crate::emit::script::{Script, lost_order};
use crate::emit::shell::Shell;
use crate::emit::{blocks, markdown, text};
use crate::platform;
use crate::read::identify::holds_state_or_plan;
use crate::report::Report;
use crate::store::files::{folder_of, is_code, is_stdin, read_code, read_file, replace};
use crate::terraform::workspace::{Workspace, lock_timeout_option};
use crate::text::escape::printable;

pub fn run(args: &PlanArgs) -> Result<Exit> {
    let output = args.output.as_deref().filter(|path| !is_stdin(path));
    if let Some(path) = output {
        check_output(path, args.format).with_context(|| path.display().to_string())?;
    }
    let workspace = args.search.workspace()?;
    let search = Search::begin(&args.search, workspace.as_ref())?;
    let (_, mut report) = search.run()?;
    let text = match args.format {
        PlanFormat::Text => text::report(&report, args.all) + &next_step(args, &search, &report),
        PlanFormat::Markdown => markdown::report(&report, args.all),
        PlanFormat::Json => serde_json::to_string_pretty(&report)? + "\n",
        PlanFormat::Script => script(args, &search, workspace.as_ref(), &mut report)?,
        PlanFormat::Moved => moved(&search, workspace.as_ref(), &report, output)?,
    };
    match (output, args.format) {
        (None, PlanFormat::Text) => ui::print(&text)?,
        (None, _) => ui::print_plain(text.as_bytes())?,
        (Some(path), format) => {
            write(path, format, &text).with_context(|| format!("cannot write {}", path.display()))?
        }
    }
    if args.format != PlanFormat::Text || output.is_some() {
        ui::remark(&text::summary(&report));
    }
    if let Some(path) = output {
        let outcome = if text.is_empty() { "Nothing to add to" } else { "Wrote" };
        ui::remark(&format!("{outcome} {}.", printable(&path.to_string_lossy())));
    }
    Ok(Exit::unless(report.is_in_doubt()))
}

fn script(args: &PlanArgs, search: &Search<'_>, workspace: Option<&Workspace>, report: &mut Report) -> Result<String> {
    report.warnings.extend(lost_order(report, &search.plan, search.state()));
    if workspace.is_some_and(|workspace| workspace.is_encrypted) {
        report.warnings.push("the script's backup is not encrypted; that of `tfrekey apply` is".into());
    }
    let options: Vec<String> = args.search.run.lock_timeout.map(lock_timeout_option).into_iter().collect();
    let program = args.search.program()?;
    Ok(Script { shell: args.shell, program: program.words(), options: &options }.write(
        report,
        &search.plan,
        search.state(),
    )?)
}

/// Blocks must agree with those in the directory, and in the file that they are added to.
fn moved(search: &Search<'_>, workspace: Option<&Workspace>, report: &Report, output: Option<&Path>) -> Result<String> {
    let folder =
        workspace.map(|workspace| workspace.folder.as_path()).or(output.filter(|path| is_code(path)).map(folder_of));
    let mut code = folder.map(read_code).unwrap_or_default();
    if let Some(path) = output.filter(|path| path.is_file()) {
        let text = String::from_utf8(read_file(path)?).ok();
        let added = text.and_then(|text| {
            code.add_file(&Default::default(), &path.to_string_lossy(), text.trim_start_matches('\u{feff}'))
        });
        added.with_context(|| {
            format!("{}: it is not HCL in UTF-8, so nothing was added\nMend it, or name a new file.", path.display())
        })?;
    }
    Ok(blocks::blocks(report, &search.plan, &code)?)
}

/// A slip in `-o` must not cost a state or the code.
fn check_output(path: &Path, format: PlanFormat) -> Result<()> {
    if format != PlanFormat::Moved && path.is_file() {
        ensure!(
            !is_code(path),
            "-o would write over Terraform code\nOnly --format moved adds to a file. Name another one."
        );
        ensure!(!holds_state_or_plan(read_file(path)?), "-o would write over a state or a plan\nName another file.");
    }
    Ok(())
}

fn write(path: &Path, format: PlanFormat, text: &str) -> std::io::Result<()> {
    if format != PlanFormat::Moved || !path.is_file() {
        let mut file = File::create(path)?;
        file.write_all(anstream::adapter::strip_str(text).to_string().as_bytes())?;
        return if format == PlanFormat::Script && path.is_file() { platform::make_executable(&file) } else { Ok(()) };
    }
    // The user's own bytes are kept as they are, and a full disk cannot leave half a block after them.
    let (path, mut content) = (path.canonicalize()?, fs::read_to_string(path)?);
    let newline = if content.contains("\r\n") { "\r\n" } else { "\n" };
    while !text.is_empty() && !content.trim().is_empty() && !content.ends_with(&newline.repeat(2)) {
        content += newline;
    }
    content += &text.replace('\n', newline);
    let old = path.metadata()?;
    replace(&path, content.as_bytes(), |new| {
        platform::copy_owner(&old, new).and(new.set_permissions(old.permissions()))
    })
    .map(drop)
}

fn next_step(args: &PlanArgs, search: &Search<'_>, report: &Report) -> String {
    if report.moves.is_empty() {
        return String::new();
    }
    let again =
        |command: &str, more: &[&str]| format!("  {}\n", printable(&Shell::Sh.command(same_input(command, more))));
    let is_files = args.search.plan.is_some();
    let mut text = String::from(match () {
        () if !report.ambiguous.is_empty() => {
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
        text += &again("plan", &["--format", "moved", "-o", "moved.tf"]);
    }
    text + &again("plan", &["--format", "script", "-o", "moves.sh"])
}

/// This run's command line with another command and other output options.
fn same_input(command: &str, more: &[&str]) -> Vec<String> {
    let mut typed = std::env::args_os().skip(2).map(|word: OsString| word.to_string_lossy().into_owned());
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
