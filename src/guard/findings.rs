//! One finding for each object that a plan destroys, replaces, or turns into another.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, FindingKind, Fix, Subject};
use crate::base::text::words::listed;
use crate::matching::{Block, BlockId, Instances, Matching, Pair, PriorId, Suspicion};
use crate::model::address::Address;
use crate::model::change::Action;
use crate::model::confidence::Confidence;
use crate::model::sources::Position;
use crate::report::{Move, Report, Suspect};
use crate::rewrite::state_mv::forget_command;

pub fn find(subject: &Subject<'_>, matching: &Matching<'_>, report: &Report) -> Vec<Finding> {
    let instances = &matching.instances;
    let removed: FxHashSet<PriorId> = matching.removed().into_iter().collect();
    let finder = Finder { subject, instances, leaving: leaving_by_block(matching, &removed, report) };
    let moves: FxHashMap<&Address, &Move> = report.moves.iter().map(|found| (&found.from, found)).collect();
    let doubts: FxHashMap<&Address, &Suspect> = report.doubts.iter().map(|doubt| (&doubt.address, doubt)).collect();
    let groups: FxHashMap<&Address, _> =
        report.ambiguous.iter().flat_map(|group| group.from.iter().map(move |from| (from, group))).collect();

    let mut findings: Vec<Finding> = incompleteness(subject).into_iter().collect();
    for (id, prior) in instances.priors.iter_enumerated() {
        let (source, change) = (&prior.source, prior.change);
        if let Some((pair, found)) = matching.pairs[id].as_ref().zip(moves.get(source)) {
            findings.push(finder.moved(pair, found));
            continue;
        }
        let (kind, message) = if let Some(doubt) = doubts.get(source) {
            doubted(doubt)
        } else if let Some(group) = groups.get(source) {
            let kind = if prior.planned_at.is_some() { FindingKind::IndexShift } else { FindingKind::MissingMove };
            let planned = listed(&group.to, 3);
            (
                kind,
                format!(
                    "may be meant for {planned}, but nothing tells; `tfrekey plan` shows the {} hint that settles it",
                    group.hint.arguments[0]
                ),
            )
        } else if removed.contains(&id) && change.action != Action::Forget {
            let member = report.labels.get(source).map(|label| format!(" ({label})")).unwrap_or_default();
            (FindingKind::Destroy, format!("is really leaving{member}: the new code has no place for it"))
        } else if change.action == Action::Replace {
            let remedy = if matching.spared.contains(&id) { ". The moves should prevent that" } else { "" };
            (FindingKind::Replace, format!("is replaced: {}{remedy}", change.replacement_cause()))
        } else {
            continue;
        };
        findings.push(finder.finding(kind, vec![source.clone(), prior.address().clone()], message));
    }
    for change in instances.plan.changes.iter().filter(|change| change.is_import && change.action == Action::Replace) {
        let message = format!("is imported and replaced: {}", change.replacement_cause());
        findings.push(finder.finding(FindingKind::Replace, vec![change.address.clone()], message));
    }
    findings
}

fn doubted(doubt: &Suspect) -> (FindingKind, String) {
    let (kind, advice) = match doubt.suspicion {
        Suspicion::SameObject(_) => {
            (FindingKind::MissingMove, format!("Forget it instead: {}", forget_command(&doubt.address)))
        }
        Suspicion::Successor { .. } => (FindingKind::MissingMove, "If it really leaves, allow this finding".into()),
        Suspicion::AlikeList | Suspicion::Traded(_) => {
            (FindingKind::IndexShift, "If nothing shifts, allow this finding".into())
        }
    };
    (kind, format!("{}. {advice}", doubt.reason))
}

fn incompleteness(subject: &Subject<'_>) -> Option<Finding> {
    let cause = match (subject.plan.errored, subject.plan.is_partial) {
        (true, _) => "the plan stopped at an error",
        (false, true) => "the plan is targeted, or defers changes",
        (false, false) => return None,
    };
    Some(Finding::new(
        subject,
        FindingKind::IncompletePlan,
        Vec::new(),
        format!("{cause}, so it does not show all that an apply would do"),
    ))
}

/// The members that each list really loses, as a phrase.
fn leaving_by_block(
    matching: &Matching<'_>,
    removed: &FxHashSet<PriorId>,
    report: &Report,
) -> FxHashMap<BlockId, String> {
    let phrase = |(id, block): (BlockId, &Block<'_>)| {
        let mut leaving = block
            .priors
            .iter()
            .filter(|prior| removed.contains(prior))
            .map(|&prior| report.labelled(&matching.instances.priors[prior].source))
            .peekable();
        leaving.peek().is_some().then(|| (id, format!(". What really leaves is {}", listed(leaving, 3))))
    };
    matching.instances.blocks.iter().enumerate().filter_map(phrase).collect()
}

impl Finding {
    fn new(subject: &Subject<'_>, kind: FindingKind, subjects: Vec<Address>, message: String) -> Self {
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
    fn finding(&self, kind: FindingKind, subjects: Vec<Address>, message: String) -> Finding {
        let position = subjects.iter().rev().find_map(|address| self.subject.plan.sources.position(address));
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
                FindingKind::IdentitySwap,
                format!("is sent to {} by a moved block, but belongs at {}", prior.address(), found.to),
            )
        } else if planned.occupant.is_some_and(is_misdirected) {
            (FindingKind::IdentitySwap, format!("belongs at {}, where a moved block sends another object", found.to))
        } else if prior.planned_at.is_some() || planned.occupant.is_some() {
            let fate = match prior.change.action {
                Action::Delete => "is destroyed",
                Action::Forget | Action::CreateAndForget => "is forgotten",
                Action::Replace => "is replaced",
                _ => "is given another member's role",
            };
            (FindingKind::IndexShift, format!("{fate} only because its list changed; it belongs at {}", found.to))
        } else {
            let fate = if prior.change.action == Action::Forget { "forgotten" } else { "destroyed" };
            (FindingKind::MissingMove, format!("is {fate}, and created again as {}", found.to))
        };
        let trust = if found.confidence == Confidence::Likely { "only likely, and unverified: " } else { "" };
        let leaving =
            self.leaving.get(&prior.block).filter(|_| kind == FindingKind::IndexShift).map_or("", String::as_str);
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
        let block = self.subject.plan.sources.block_moving(&found.from).filter(|_| kind == FindingKind::IdentitySwap);
        finding.at(block.map(|block| &block.position))
    }
}
