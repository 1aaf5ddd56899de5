//! One finding for each object that a plan destroys, replaces, or turns into another.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, Fix, Kind, Subject};
use crate::address::Address;
use crate::code::Position;
use crate::emit::shell::Shell;
use crate::matching::Matching;
use crate::matching::assignment::Pair;
use crate::matching::instances::{Block, BlockId, Instances, PriorId};
use crate::read::change::Action;
use crate::report::{Confidence, Move, Report};
use crate::text::words::listed;

pub fn find(subject: &Subject<'_>, matching: &Matching<'_>, report: &Report) -> Vec<Finding> {
    let instances = &matching.instances;
    let removed: FxHashSet<PriorId> = matching.removed().into_iter().collect();
    let finder = Finder { subject, instances, leaving: leaving_by_block(matching, &removed) };
    let moves: FxHashMap<&Address, &Move> = report.moves.iter().map(|found| (&found.from, found)).collect();
    let ties: FxHashMap<&Address, _> =
        report.ambiguous.iter().flat_map(|tie| tie.from.iter().map(move |from| (from, tie))).collect();
    let imports = || instances.plan.changes.iter().filter(|change| change.is_import);
    let imported: FxHashMap<_, _> = imports()
        .filter_map(|change| Some(((&change.address.type_name, change.before.id()?), &change.address)))
        .collect();

    let mut findings: Vec<Finding> = incompleteness(subject).into_iter().collect();
    for (index, prior) in instances.priors.iter().enumerate() {
        let source = &prior.source;
        let is_leaving = removed.contains(&index);
        let finding = |kind, message| finder.finding(kind, vec![source.clone(), prior.address().clone()], message);
        findings.push(if let Some((pair, found)) = matching.pairs[index].as_ref().zip(moves.get(source)) {
            finder.moved(pair, found)
        } else if let Some(tie) = ties.get(source) {
            let (planned, flag) = (listed(&tie.to, 3), Shell::Sh.command(tie.hint.arguments.iter().take(1)));
            finding(Kind::MissingMove, format!("may be meant for {planned}, but nothing says which; `tfrekey plan` shows the {flag} hint that settles it"))
        } else if let Some(import) = prior.value().id().and_then(|id| imported.get(&(&source.type_name, id))).filter(|_| is_leaving) {
            finding(Kind::MissingMove, format!("is destroyed while an object with its id is imported at {import}; move it instead"))
        } else if is_leaving && matching.unproven.contains(&index) {
            let message = "is destroyed while another of its type is created, and nothing shows whether that is meant to be it";
            finding(Kind::MissingMove, format!("{message}; pair the two in .tfrekey.toml, or allow this finding"))
        } else if is_leaving {
            finding(Kind::Destroy, "is really leaving: the new code has no place for it".into())
        } else if matching.spared.contains(&index) && prior.change.action == Action::Replace {
            finding(Kind::Replace, format!("is replaced: {}. The moves should prevent that", prior.change.replacement_cause()))
        } else if prior.change.action == Action::Replace {
            finding(Kind::Replace, format!("is replaced: {}", prior.change.replacement_cause()))
        } else {
            continue;
        });
    }
    for change in imports().filter(|change| change.action == Action::Replace) {
        findings.push(finder.finding(
            Kind::Replace,
            vec![change.address.clone()],
            format!("is imported and replaced: {}", change.replacement_cause()),
        ));
    }
    findings
}

fn incompleteness(subject: &Subject<'_>) -> Option<Finding> {
    let cause = match (subject.plan.errored, subject.plan.is_partial) {
        (true, _) => "the plan stopped at an error",
        (false, true) => "the plan is targeted, or defers changes",
        (false, false) => return None,
    };
    Some(Finding::new(
        subject,
        Kind::IncompletePlan,
        Vec::new(),
        format!("{cause}, so it does not show all that an apply would do"),
    ))
}

/// The members that each list really loses, as a phrase.
fn leaving_by_block(matching: &Matching<'_>, removed: &FxHashSet<PriorId>) -> FxHashMap<BlockId, String> {
    let phrase = |(id, block): (BlockId, &Block<'_>)| {
        let mut leaving = block
            .priors
            .iter()
            .filter(|prior| removed.contains(prior))
            .map(|&prior| &matching.instances.priors[prior].source)
            .peekable();
        leaving.peek().is_some().then(|| (id, format!(". What really leaves is {}", listed(leaving, 3))))
    };
    matching.instances.blocks.iter().enumerate().filter_map(phrase).collect()
}

impl Finding {
    fn new(subject: &Subject<'_>, kind: Kind, subjects: Vec<Address>, message: String) -> Self {
        let address = subjects.first().map(ToString::to_string).unwrap_or_default();
        let plan = subject.name.to_owned();
        Self {
            kind,
            plan,
            address,
            allowed: false,
            reason: None,
            message,
            fix: Vec::new(),
            file: None,
            line: None,
            subjects,
        }
    }

    fn at(mut self, position: Option<&Position>) -> Self {
        if let Some(position) = position {
            (self.file, self.line) = (Some(position.file.clone()), Some(position.line));
        }
        self
    }
}

struct Finder<'f> {
    subject: &'f Subject<'f>,
    instances: &'f Instances<'f>,
    leaving: FxHashMap<BlockId, String>,
}

impl Finder<'_> {
    fn finding(&self, kind: Kind, subjects: Vec<Address>, message: String) -> Finding {
        let position = subjects.iter().rev().find_map(|address| self.subject.code.position(address));
        Finding::new(self.subject, kind, subjects, message).at(position)
    }

    fn moved(&self, pair: &Pair, found: &Move) -> Finding {
        let instances = self.instances;
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let is_misdirected = |prior: PriorId| {
            let prior = &instances.priors[prior];
            prior.planned_at.is_some()
                && prior.change.previous.is_some()
                && prior.source.key_names().ne(prior.address().key_names())
        };
        let (kind, what) = if is_misdirected(pair.prior) {
            (
                Kind::IdentitySwap,
                format!("is sent to {} by a moved block, but belongs at {}", prior.address(), found.to),
            )
        } else if planned.occupant.is_some_and(is_misdirected) {
            (Kind::IdentitySwap, format!("belongs at {}, where a moved block sends another object", found.to))
        } else if prior.planned_at.is_some() || planned.occupant.is_some() {
            let fate = match prior.change.action {
                Action::Delete => "is destroyed",
                Action::Replace => "is replaced",
                _ => "is given another member's role",
            };
            (Kind::IndexShift, format!("{fate} only because its list changed; it belongs at {}", found.to))
        } else {
            (Kind::MissingMove, format!("is destroyed, and created again as {}", found.to))
        };
        let trust = if found.confidence == Confidence::Likely { "only likely, and unverified: " } else { "" };
        let leaving = self.leaving.get(&prior.block).filter(|_| kind == Kind::IndexShift).map_or("", String::as_str);
        let mut finding = self.finding(
            kind,
            vec![found.from.clone(), found.to.clone()],
            format!("{what} ({trust}{}){leaving}", found.because),
        );
        if self.subject.state.is_none() && instances.is_source_uncertain(pair.prior) {
            finding.message += ". A plan this old does not give its exact address, so its fix needs --state";
        } else {
            finding.fix.push(Fix { from: found.from.clone(), to: found.to.clone(), confidence: found.confidence });
        }
        let block = self.subject.code.block_moving(&found.from).filter(|_| kind == Kind::IdentitySwap);
        finding.at(block.map(|block| &block.position))
    }
}
