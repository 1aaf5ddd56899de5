//! A script of `terraform state` commands, for one state or for several.
//!
//! The script first saves and checks every state, then runs its numbered steps, and stops at the first failure. An
//! object goes to another state by a `state mv` between pulled copies, then a push of the destination, and last a
//! `state rm` in the source. So it is always in at least one state.
//!
//! Keys appear only in quoted arguments, never in comments, because an interactive zsh runs a comment that is pasted.

mod syntax;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{MERGE_FIRST, overview};
use crate::address::Address;
use crate::base::error::{Error, Result};
use crate::base::page::Page;
use crate::base::shell::Shell;
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::model::change::Change;
use crate::model::confidence::Confidence;
use crate::model::plan::Plan;
use crate::report::Report;
use crate::report::environments::Reports;
use syntax::Syntax;

/// Without a state file there is no serial to check, so the script checks the ids of this many objects.
const CHECKED_OBJECTS: usize = 3;

/// How a script reaches one state.
pub struct StateAccess {
    /// The words that run Terraform.
    pub program: Vec<String>,
    /// Without a location, the script works in the directory and workspace that the user runs it in.
    pub location: Option<Location>,
    /// The `-lock-timeout` option for each command that writes the state.
    pub lock_timeout: Option<String>,
    /// The variables that the user must export, because `program` leaves out what may be secret.
    pub exports: Vec<String>,
    /// What the script says if one of them is not set.
    pub exports_note: String,
    pub check: Check,
    /// `state pull` prints an encrypted state in clear, so the script never saves one.
    pub is_encrypted: bool,
    pub loses_destroy_order: bool,
}

pub struct Location {
    pub directory: String,
    pub variables: Vec<(String, String)>,
}

/// How the script knows that it has the right state, and that it has not run before.
pub enum Check {
    /// The state's text, without its white space, contains this serial and lineage.
    Version(String),
    /// The objects at these addresses have these ids.
    Objects(Vec<(Address, Text)>),
    /// The state has no objects.
    Empty,
}

impl Check {
    pub fn of(report: &Report, plan: &Plan) -> Result<Self> {
        if let Some(version) = &report.state {
            let lineage = serde_json::Value::from(version.lineage.as_str());
            return Ok(Self::Version(
                printable(&format!("\"serial\":{},\"lineage\":{lineage}", version.serial)).to_string(),
            ));
        }
        if report.steps.is_empty() {
            return Ok(Self::Empty);
        }
        let type_and_id = |change: &Change| (change.address.type_name.clone(), change.before.id().cloned());
        let counts = plan.changes.iter().map(type_and_id).counts();
        let moving: FxHashSet<&Address> = report.moves.iter().map(|found| &found.from).collect();
        let may_be_shown = |id: &&Text| !id.is_empty() && !plan.secrets.is_in(id) && printable(id).to_string() == ***id;
        let identified = plan.objects().filter(|_| plan.secrets.are_marked).filter_map(|change| {
            let (from, id) = (plan.address_in_state(change, None), change.before.id().filter(may_be_shown)?);
            (counts[&type_and_id(change)] == 1 && moving.contains(&from)).then(|| (from, id.clone()))
        });
        let objects = identified.collect_vec();
        if objects.is_empty() {
            return Err(Error::new(
                "the script could not check that it runs on the right state, because no moved object has a unique id that may be shown",
                "Give the state too: terraform state pull > pulled.tfstate, then add --state pulled.tfstate.",
            ));
        }
        Ok(Self::Objects(objects.iter().step_by(objects.len().div_ceil(CHECKED_OBJECTS)).cloned().collect()))
    }
}

/// `states` has one entry for each environment of `reports`.
pub fn script(reports: &Reports, states: &[StateAccess], shell: Shell) -> Result<String> {
    let mut page = Page::default();
    page.line(format_args!("{}\n# Written by tfrekey. {}", Syntax(shell).first_lines(), overview::headline(reports)));
    let is_touched = |&position: &usize| {
        !reports.environments[position].report.steps.is_empty()
            || reports.transfers.iter().any(|transfer| [transfer.source, transfer.destination].contains(&position))
    };
    let touched = (0..states.len()).filter(is_touched).collect_vec();
    if touched.is_empty() {
        return Ok(page.finish());
    }
    let saves_any = touched.iter().any(|&position| !states[position].is_encrypted);
    let mut writer =
        Writer { shell, syntax: Syntax(shell), reports, states, saves_any, body: Page::default(), steps: 0 };
    // The body comes first, because the beginning says how many steps there are.
    writer.write_body(&touched)?;
    writer.write_beginning(&mut page, &touched);
    Ok(page.finish() + "\n" + &writer.body.finish())
}

/// The same script, for reading only. It stops before its first command.
pub fn disabled(script: &str, shell: Shell) -> String {
    let message =
        "Nothing was changed: some moves are in doubt. Resolve them, or write the script again with --accept-doubt.";
    let (first, stop) = (Syntax(shell).first_lines(), Syntax(shell).complain(&shell.quote(message)));
    script.replacen(first, &format!("{first}\n{stop}; exit 1"), 1)
}

/// In the script, an environment is known by its position: its backup is `$work/0.tfstate`, and `in_0` runs its
/// Terraform.
struct Writer<'a> {
    shell: Shell,
    syntax: Syntax,
    reports: &'a Reports,
    states: &'a [StateAccess],
    /// Whether the script has a folder `$work`, which it does unless all its states are encrypted.
    saves_any: bool,
    body: Page,
    steps: usize,
}

impl Writer<'_> {
    /// The comments, the settings and the functions.
    fn write_beginning(&self, page: &mut Page, touched: &[usize]) {
        // All the environments of a run have the same program, and either all have a location or none has.
        let (syntax, first) = (self.syntax, &self.states[0]);
        page.line(match first.location {
            Some(_) => "# Run it once, in the directory that tfrekey was run in.",
            None => "# Run it once, in the directory and workspace that the plan was made in.",
        });
        if self.states.iter().any(|state| state.loses_destroy_order) {
            page.line(
                "# WARNING: state mv erases the destroy order of dependent objects that this plan still destroys.",
            );
            page.line("# To keep it, use tfrekey apply or --format moved instead.");
        }
        page.line(syntax.settings());
        let argument = syntax.first_argument();
        page.line(syntax.function("stop", &[syntax.complain(&format!("\"{argument}\"")), "exit 1".into()]));
        let failed =
            syntax.complain(&format!("\"Step {argument} of {} failed. The steps before it are done.\"", self.steps));
        page.line(syntax.function("failed", &[vec![failed], self.after_failure(), vec!["exit 1".into()]].concat()));
        if first.location.is_some() {
            page.line(syntax.location_helper());
        }
        for &position in touched {
            let StateAccess { location: Some(location), program, .. } = &self.states[position] else { continue };
            page.line(syntax.function_in(&format!("in_{position}"), &location.directory, &location.variables, program));
        }
        page.gap();
        let stop = format!("stop {}", self.quote(format!("Nothing was changed. {}", first.exports_note)));
        first.exports.iter().for_each(|name| page.line(syntax.require(&syntax.is_set(name), &stop)));
        if self.saves_any {
            page.line(syntax.make_work_folder());
            page.line(syntax.function("refuse", &[syntax.remove_work_folder().into(), format!("stop \"{argument}\"")]));
        }
    }

    /// The commands that print how to go on, and how to go back.
    fn after_failure(&self) -> Vec<String> {
        let (syntax, state) = (self.syntax, &self.states[0]);
        let say = |text: &str| syntax.complain(&self.quote(text));
        if state.location.is_some() {
            return vec![
                syntax.complain(&format!("\"No object is lost.{}\"", self.where_backups_are())),
                say(
                    "To go on: fix the cause, and run tfrekey apply on the same environments before any terraform apply.",
                ),
            ];
        }
        let go_back = if state.is_encrypted {
            say(
                "An encrypted state has no backup. To go back, run the finished steps in reverse order, each with its two addresses swapped.",
            )
        } else {
            let push = format!(
                "To go back, if nobody else has written the state since: {} push -force",
                self.state_command(0)
            );
            syntax.complain_with_path(&push, &syntax::work_file("0.tfstate"))
        };
        vec![
            say(
                "To go on: fix the cause, and run that step and those below it. Or plan again, and ask for a new script.",
            ),
            go_back,
        ]
    }

    fn where_backups_are(&self) -> &'static str {
        match (self.saves_any, self.states.iter().any(|state| state.is_encrypted)) {
            (false, _) => "",
            (true, false) => " Each state from before is saved in $work.",
            (true, true) => " Each state from before is saved in $work, unless it is encrypted.",
        }
    }

    fn write_body(&mut self, touched: &[usize]) -> Result<()> {
        let (reports, stop) = (self.reports, if self.saves_any { "refuse" } else { "stop" });
        for &position in touched {
            let name = self.name(position);
            let refusal = format!(
                "Nothing was changed: {name} is not the one that the script was made for, or the script has run already."
            );
            self.check(position, &format!("{position}.tfstate"), stop, &refusal);
            self.body.gap();
        }
        for &position in touched {
            match reports.arriving(position).next() {
                Some(_) => self.receive(position),
                None => self.move_within(position, &self.lock_timeout(position)),
            }
            self.body.gap();
        }
        for &position in touched {
            let moves = reports.environments[position].report.move_set()?;
            for transfer in reports.leaving(position) {
                let (options, address) = (self.lock_timeout(position), self.quote(moves.after(&transfer.from)));
                self.step(format!("{} rm{options} {address}", self.state_command(position)), false);
            }
        }
        self.body.gap();
        self.body.line(format_args!("echo \"Done.{}\"\necho '{MERGE_FIRST}'", self.where_backups_are()));
        Ok(())
    }

    /// Pulls a state into `file`, unless it is encrypted. If it is not the planned state, the function `stop` is
    /// called.
    fn check(&mut self, position: usize, file: &str, stop: &str, refusal: &str) {
        let (syntax, state, command) = (self.syntax, &self.states[position], self.state_command(position));
        let (pull, file) = (format!("{command} pull"), (!state.is_encrypted).then(|| syntax::work_file(file)));
        let unreadable = format!(
            "{stop} {}",
            self.quote(format!("The script has stopped, because it cannot read {}.", self.name(position)))
        );
        let refused = format!("{stop} {}", self.quote(refusal));
        syntax.pull(&pull, file.as_deref(), &unreadable).iter().for_each(|line| self.body.line(line));
        let tests = match &state.check {
            Check::Version(version) => vec![syntax.pulled_state_has(version, &pull, file.as_deref())],
            Check::Empty => vec![syntax.not(&syntax.pulled_state_has("\"instances\"", &pull, file.as_deref()))],
            Check::Objects(objects) => {
                let list = |(address, id): &(Address, Text)| {
                    format!("{command} list {} {}", self.quote(format!("-id={id}")), self.quote(address))
                };
                objects.iter().map(|object| syntax.prints_anything(&list(object))).collect()
            }
        };
        tests.iter().for_each(|test| self.body.line(syntax.require(test, &refused)));
    }

    fn move_within(&mut self, position: usize, options: &str) {
        let (report, command) = (&self.reports.environments[position].report, self.state_command(position));
        let doubted = report.doubted_targets();
        for step in &report.steps {
            let (from, to) = (self.quote(&step.from), self.quote(&step.to));
            self.step(format!("{command} mv{options} {from} {to}"), doubted.contains(&step.to));
        }
    }

    /// For a destination: makes the moves within it and into it on a copy, and pushes that copy.
    fn receive(&mut self, position: usize) {
        let (reports, command, new) = (self.reports, self.state_command(position), format!("{position}.new"));
        if reports.environments[position].report.state.is_some() {
            self.body.line(self.syntax.copy(&format!("{position}.tfstate"), &new));
        }
        self.move_within(position, &format!(" \"-state=$work/{new}\""));
        for (source, transfers) in &reports.arriving(position).chunk_by(|transfer| transfer.source) {
            self.body.line(self.syntax.copy(&format!("{source}.tfstate"), "source"));
            for transfer in transfers {
                let (from, to) = (self.quote(&transfer.from), self.quote(&transfer.to));
                let files = format!("\"-state=$work/source\" \"-state-out=$work/{new}\"");
                self.step(format!("{command} mv {files} {from} {to}"), transfer.confidence == Confidence::Likely);
            }
        }
        // Each `state mv` has raised the copy's serial, so the push would not notice that someone else wrote meanwhile.
        let refusal =
            format!("Someone has changed {} meanwhile. Finish with tfrekey apply --across.", self.name(position));
        self.check(position, "now", "stop", &refusal);
        self.step(format!("{command} push{} {}", self.lock_timeout(position), syntax::work_file(&new)), false);
    }

    fn step(&mut self, command: String, is_likely: bool) {
        self.steps += 1;
        let note = if is_likely { " # only likely" } else { "" };
        self.body.line(self.syntax.run_or(&command, &format!("failed {}", self.steps)) + note);
    }

    /// `terraform state`, or `in_0 state` for a state with a location.
    fn state_command(&self, position: usize) -> String {
        match &self.states[position] {
            StateAccess { location: Some(_), .. } => format!("in_{position} state"),
            StateAccess { program, .. } => format!("{} state", self.shell.command(program)),
        }
    }

    fn lock_timeout(&self, position: usize) -> String {
        self.states[position].lock_timeout.iter().map(|option| format!(" {}", self.quote(option))).collect()
    }

    fn name(&self, position: usize) -> String {
        match self.states[position].location {
            Some(_) => format!("the state of {}", printable(&self.reports.environments[position].name)),
            None => "the state".into(),
        }
    }

    fn quote(&self, text: impl ToString) -> String {
        self.shell.quote(&text.to_string())
    }
}
