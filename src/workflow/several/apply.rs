//! Makes the moves of several environments. All are found and checked before any is written.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::{digest, search_all};
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::address::Address;
use crate::model::state::{State, StateVersion};
use crate::render::diff;
use crate::report::environments::{Reports, Transfer};
use crate::report::saved::Proposal;
use crate::rewrite::state::rekey;
use crate::system::interrupt;
use crate::system::store::Backups;
use crate::system::store::unfinished_run::Goals;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::Ui;
use crate::workflow::across::write::{Outcome, Side, transfer};
use crate::workflow::apply::{Method, Migration, propose};
use crate::workflow::each::named;
use crate::workflow::options::Options;

pub struct Migrations<'o> {
    all: &'o [Options],
    method: Method,
    pub reports: Reports,
    /// `None` for an environment without a state.
    pending: Vec<Option<Pending>>,
}

/// The state itself is read again for the write, so that only one is in memory then.
struct Pending {
    proposal: Proposal,
    version: StateVersion,
    history: Backups,
    /// Of the objects, before and after the state's own moves.
    digests: [u64; 2],
    diff: String,
    /// As it was planned.
    workspace: Option<Arc<Workspace>>,
}

pub struct Applied {
    pub outcome: Outcome,
    /// What `undo --serial` takes for each environment that it needs to be given. It includes what an unfinished
    /// run did, which this one goes on with.
    pub serials: Vec<(String, u64)>,
    /// Whether the serials are those of transfers, which `undo --across` takes.
    pub is_across: bool,
}

impl<'o> Migrations<'o> {
    pub fn find(
        all: &'o [Options],
        is_across: bool,
        method: Method,
        is_dry_run: bool,
        ui: &Arc<dyn Ui>,
    ) -> Result<Self> {
        let (reports, pending) = search_all(all, is_across, ui, |search, report, _| {
            let Some((store, state)) = &search.stored else { return Ok(None) };
            let proposal = propose(search, report, method)?;
            let after = State::from_json(rekey(state, &proposal.moves).with_context(|| store.name())?)?;
            let diff = if is_dry_run && !proposal.moves.is_empty() {
                diff::addresses(&store.name(), state, &proposal.moves)
            } else {
                String::new()
            };
            Ok(Some(Pending {
                version: state.version.clone(),
                history: store.backups(state),
                digests: [digest(state), digest(&after)],
                proposal,
                diff,
                workspace: search.workspace.clone(),
            }))
        })?;
        Ok(Self { all, method, reports, pending })
    }

    /// For a dry run.
    pub fn diff(&self) -> String {
        self.pending.iter().flatten().map(|own| own.diff.as_str()).collect()
    }

    /// The names of those that would be written.
    pub fn changing(&self) -> Vec<&str> {
        let changes = |at: &usize| self.has_own_moves(*at) || self.is_in_transfer(*at);
        (0..self.all.len()).filter(changes).map(|at| self.all[at].name()).collect()
    }

    fn has_own_moves(&self, at: usize) -> bool {
        self.pending[at].as_ref().is_some_and(|own| !own.proposal.moves.is_empty())
    }

    fn is_in_transfer(&self, at: usize) -> bool {
        self.reports.leaving(at).chain(self.reports.arriving(at)).next().is_some()
    }

    fn goals(&self) -> Goals {
        let goal = |pending: &Pending, to: &Address| (pending.version.lineage.clone(), to.block().to_string());
        let within = self.pending.iter().flatten();
        let within = within.flat_map(|pending| pending.proposal.moves.iter().map(move |(_, to)| goal(pending, to)));
        let transfers = self.reports.transfers.iter();
        let between =
            transfers.filter_map(|transfer| Some(goal(self.pending[transfer.source].as_ref()?, &transfer.to)));
        within.chain(between).collect()
    }

    /// An error says which environments are done, and ends with the lines that `way_back` gives for those.
    pub fn write(&self, way_back: impl Fn(&Applied) -> Result<String>, ui: &Arc<dyn Ui>) -> Result<Applied> {
        let mut planned = self.pending.iter().flatten().filter_map(|pending| pending.workspace.as_ref());
        planned.try_for_each(|workspace| workspace.check_inputs_unchanged())?;
        let mut applied = Applied { outcome: Outcome::default(), serials: Vec::new(), is_across: false };
        let Err(error) = self.write_each(&mut applied, ui) else {
            self.pending.iter().flatten().for_each(|pending| pending.history.mark_finished());
            return Ok(applied);
        };
        let way_back = if applied.serials.is_empty() { String::new() } else { format!("\n{}", way_back(&applied)?) };
        let Outcome { done, warnings, .. } = applied.outcome;
        let names = |names: Vec<&str>| {
            if names.is_empty() { "none".into() } else { listed(names.iter().map(|name| printable(name)), names.len()) }
        };
        let (done, rest) = self.changing().into_iter().partition(|name| done.iter().any(|own| own == name));
        let in_both = match self.reports.transfers.is_empty() {
            true => "",
            false => " No object is lost, but some may be in two states: apply no Terraform plan in them until then.",
        };
        let warnings: String = warnings.iter().map(|warning| format!("\nAlso, {warning}")).collect();
        Err(anyhow!(
            "{error:#}\n\nDone: {}. Not done: {}.{warnings}\nFix the cause, and run the same command again to finish.{in_both}{way_back}",
            names(done),
            names(rest)
        ))
    }

    fn write_each(&self, Applied { outcome, serials, is_across }: &mut Applied, ui: &Arc<dyn Ui>) -> Result<()> {
        let (goals, mut applies) = (self.goals(), Vec::new());
        for (at, options) in self.all.iter().enumerate().filter(|(at, _)| !self.has_own_moves(*at)) {
            let Some(Pending { history, version, .. }) = &self.pending[at] else { continue };
            if let Some(serial) = history.unfinished_apply(version.serial, &goals) {
                serials.push((options.name().to_owned(), serial));
                applies.push(StateVersion { serial, ..version.clone() });
            }
        }
        for (at, options) in self.all.iter().enumerate().filter(|(at, _)| self.has_own_moves(*at)) {
            let (Some(pending), name) = (&self.pending[at], options.name()) else { continue };
            let write = |ui: &Arc<dyn Ui>| {
                interrupt::check()?;
                let migration = Migration::of(options.clone(), self.method, ui, |_| Ok(pending.proposal.clone()))?;
                ensure!(
                    migration.state.version == pending.version && digest(&migration.state) == pending.digests[0],
                    changed()
                );
                pending.history.mark_unfinished(pending.version.serial, &goals)?;
                migration.write(ui)
            };
            let written = write(&named(name, ui)).with_context(|| format!("in {}", printable(name)))?.written;
            outcome.backups.push(written.backup);
            outcome.warnings.extend(written.warning);
            outcome.done.extend((!self.is_in_transfer(at)).then(|| name.to_owned()));
            serials.push((name.to_owned(), pending.version.serial));
            applies.push(pending.version.clone());
        }
        if self.reports.transfers.is_empty() {
            return Ok(());
        }
        let mut sides = Vec::new();
        for (options, pending) in self.all.iter().zip(&self.pending) {
            let open = || {
                let side = Side::open(options, ui)?;
                ensure!(side.state().map_or(0, digest) == pending.as_ref().map_or(0, |own| own.digests[1]), changed());
                Ok(side)
            };
            sides.push(open().with_context(|| format!("in {}", printable(options.name())))?);
        }
        // An object that had to make room leaves from where it was set aside.
        let moved = |own: &Transfer| {
            let from =
                self.pending[own.source].as_ref().map_or(&own.from, |pending| pending.proposal.moves.after(&own.from));
            Transfer { from: from.clone(), ..own.clone() }
        };
        // From here on, only the journals can undo the run.
        serials.clear();
        *is_across = true;
        let journals =
            transfer(&mut sides, &self.reports.transfers.iter().map(moved).collect::<Vec<_>>(), &applies, outcome)?;
        *serials = journals.into_iter().map(|(at, serial)| (self.all[at].name().to_owned(), serial)).collect();
        Ok(())
    }
}

fn changed() -> Error {
    Error::new("the state has changed since it was read", "It was not written.")
}
