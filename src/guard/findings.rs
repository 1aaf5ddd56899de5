//! One finding for each object that a plan destroys, replaces, or turns into another.

use rustc_hash::{FxHashMap, FxHashSet};

use super::brief::Brief;
use super::{Finding, FindingKind, Fix, Need, Subject};
use crate::base::text::words::listed;
use crate::code::Position;
use crate::matching::{Block, BlockId, Matching, Pair, PriorId, Suspicion};
use crate::model::address::Address;
use crate::model::change::Action;
use crate::model::confidence::Confidence;
use crate::report::{Ambiguity, Move, Report, Suspect};

pub fn find(subject: &Subject<'_>, matching: &Matching<'_>, report: &Report) -> Vec<Finding> {
    let instances = &matching.instances;
    let removed: FxHashSet<PriorId> = matching.removed().into_iter().collect();
    let finder = Finder { subject, matching, leaving: leaving_by_block(matching, &removed, report) };
    let moves: FxHashMap<&Address, &Move> = report.moves.iter().map(|found| (&found.from, found)).collect();
    let doubts: FxHashMap<&Address, &Suspect> = report.doubts.iter().map(|doubt| (&doubt.address, doubt)).collect();
    let groups: FxHashMap<&Address, _> =
        report.ambiguous.iter().flat_map(|group| group.from.iter().map(move |from| (from, group))).collect();

    let of_objects = instances.priors.iter_enumerated().filter_map(|(id, prior)| {
        let (source, action) = (&prior.source, prior.change.action);
        if let Some((pair, found)) = matching.pairs[id].as_ref().zip(moves.get(source)) {
            Some(finder.moved(pair, found))
        } else if let Some(doubt) = doubts.get(source) {
            Some(finder.doubted(id, doubt))
        } else if let Some(group) = groups.get(source) {
            Some(finder.ambiguous(id, group))
        } else if removed.contains(&id) && action != Action::Forget {
            Some(finder.destroyed(id, report.labels.get(source)))
        } else {
            (action == Action::Replace).then(|| finder.replaced(id))
        }
    });
    let imports = instances.plan.changes.iter().filter(|change| change.is_import && change.action == Action::Replace);
    let of_imports = imports.map(|change| {
        let message = format!("is imported and replaced: {}", change.replacement_cause());
        Finding::new(subject, FindingKind::Replace, vec![change.address.clone()], message)
    });
    incompleteness(subject).into_iter().chain(of_objects).chain(of_imports).collect()
}

fn incompleteness(subject: &Subject<'_>) -> Option<Finding> {
    let cause = match (subject.plan.errored, subject.plan.is_partial) {
        (true, _) => "the plan stopped at an error",
        (false, true) => "the plan is targeted, or defers changes",
        (false, false) => return None,
    };
    let finding = Finding::new(subject, FindingKind::IncompletePlan, Vec::new(), cause.into());
    Some(finding.needing(Need::WholePlan, ", so it does not show all that an apply would do"))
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
        let position = subjects.iter().rev().find_map(|address| subject.plan.sources.position(address));
        let finding = Self {
            kind,
            plan: subject.name.to_owned(),
            address: subjects.first().map(ToString::to_string).unwrap_or_default(),
            allowed: false,
            reason: None,
            brief: Brief::of_cause(message.clone()),
            message,
            fix: Vec::new(),
            file: None,
            line: None,
            subjects,
            need: Need::Allowance,
        };
        finding.at(position.as_ref())
    }

    fn at(mut self, position: Option<&Position>) -> Self {
        if let Some(position) = position {
            (self.file, self.line) = (Some(position.file.clone()), Some(position.line));
        }
        self
    }

    /// `advice` ends the message, which programs show by itself.
    fn needing(self, need: Need, advice: &str) -> Self {
        Self { need, message: self.message + advice, ..self }
    }
}

struct Finder<'f> {
    subject: &'f Subject<'f>,
    matching: &'f Matching<'f>,
    leaving: FxHashMap<BlockId, String>,
}

impl Finder<'_> {
    fn unmoved(&self, id: PriorId, kind: FindingKind, message: String) -> Finding {
        let prior = &self.matching.instances.priors[id];
        Finding::new(self.subject, kind, vec![prior.source.clone(), prior.address().clone()], message)
    }

    fn member(&self, id: PriorId) -> String {
        self.matching.instances.priors[self.matching.members[id]].source.to_string()
    }

    fn doubted(&self, id: PriorId, doubt: &Suspect) -> Finding {
        let (kind, need, advice) = match doubt.suspicion {
            Suspicion::SameObject(_) => {
                (FindingKind::MissingMove, Need::StateRm, ". Forget it instead, with `state rm`")
            }
            Suspicion::Successor { .. } => {
                (FindingKind::MissingMove, Need::Hint, ". If it really leaves, allow this finding")
            }
            Suspicion::Traded(_) if self.is_misdirected(id) => {
                (FindingKind::IdentitySwap, Need::Hint, ". If its moved block is right, allow this finding")
            }
            Suspicion::AlikeList | Suspicion::Traded(_) => {
                (FindingKind::IndexShift, Need::Hint, ". If nothing shifts, allow this finding")
            }
        };
        let prior = &self.matching.instances.priors[id];
        let finding = match &doubt.suspicion {
            Suspicion::Traded(holder) if kind == FindingKind::IdentitySwap => {
                let to = prior.address();
                let message =
                    format!("is sent to {to} by a moved block, but {holder} shows that it is another member's");
                let block = self.subject.plan.sources.block_moving(&prior.source);
                self.unmoved(id, kind, message).at(block.map(|block| &block.position))
            }
            _ => self.unmoved(id, kind, doubt.reason.clone()),
        };
        finding.needing(need, advice)
    }

    fn ambiguous(&self, id: PriorId, group: &Ambiguity) -> Finding {
        let stays = self.matching.instances.priors[id].planned_at.is_some();
        let kind = if stays { FindingKind::IndexShift } else { FindingKind::MissingMove };
        let advice = format!("; `tfrekey plan` shows the {} hint that settles it", group.hint.arguments[0]);
        self.unmoved(id, kind, format!("may be meant for {}, but nothing tells", listed(&group.to, 3)))
            .needing(Need::Hint, &advice)
    }

    fn destroyed(&self, id: PriorId, label: Option<&String>) -> Finding {
        let member = label.map(|label| format!(" ({label})")).unwrap_or_default();
        let message = format!("is really leaving{member}: the new code has no place for it");
        let brief = Brief::of_removal(self.member(id), &self.matching.instances.priors[id].source, label.cloned());
        Finding { brief, ..self.unmoved(id, FindingKind::Destroy, message) }
    }

    fn replaced(&self, id: PriorId) -> Finding {
        let cause = self.matching.instances.priors[id].change.replacement_cause();
        let is_spared = self.matching.spared.contains(&id);
        let remedy = if is_spared { ". The moves should prevent that" } else { "" };
        let finding = self.unmoved(id, FindingKind::Replace, format!("is replaced: {cause}{remedy}"));
        Finding { need: if is_spared { Need::Move } else { Need::Allowance }, ..finding }
    }

    fn moved(&self, pair: &Pair, found: &Move) -> Finding {
        let (instances, sources) = (&self.matching.instances, &self.subject.plan.sources);
        let prior = &instances.priors[pair.prior];
        let rivals = [Some(pair.prior), instances.planned[pair.planned].occupant];
        let misdirected = rivals.into_iter().flatten().find(|&id| self.is_misdirected(id));
        let (kind, what) = self.harm(pair, found, misdirected);
        let is_likely = found.confidence == Confidence::Likely;
        let trust = if is_likely { "only likely, and unverified: " } else { "" };
        let leaving =
            self.leaving.get(&prior.block).filter(|_| kind == FindingKind::IndexShift).map_or("", String::as_str);
        let message = format!("{what} ({trust}{}){leaving}", found.because);
        let sent_to = (misdirected == Some(pair.prior)).then(|| prior.address());
        let brief = Brief {
            remark: is_likely.then(|| format!("only likely: {}", found.because)),
            ..Brief::of_move(self.member(pair.prior), &found.from, &found.to, sent_to)
        };
        let block = misdirected.and_then(|id| sources.block_moving(&instances.priors[id].source));
        let finding = Finding::new(self.subject, kind, vec![found.from.clone(), found.to.clone()], message);
        let finding = Finding { brief, ..finding }.at(block.map(|block| &block.position));
        if self.subject.state.is_none() && instances.is_source_uncertain(pair.prior) {
            let advice = ". A plan this old does not give its exact address, so its fix needs --state";
            return finding.needing(Need::State, advice);
        }
        let fix = vec![Fix { from: found.from.clone(), to: found.to.clone(), confidence: found.confidence }];
        Finding { fix, need: if block.is_some() { Need::OtherMovedBlock } else { Need::Move }, ..finding }
    }

    /// Whether a `moved` block gives it another key. Only an object that has to move, or to make room, is asked about.
    fn is_misdirected(&self, id: PriorId) -> bool {
        let prior = &self.matching.instances.priors[id];
        prior.planned_at.is_some()
            && prior.change.previous.is_some()
            && prior.source.key_names().ne(prior.address().key_names())
    }

    /// What the plan does to an object that should move.
    fn harm(&self, pair: &Pair, found: &Move, misdirected: Option<PriorId>) -> (FindingKind, String) {
        let instances = &self.matching.instances;
        let (prior, to) = (&instances.priors[pair.prior], &found.to);
        if misdirected == Some(pair.prior) {
            (FindingKind::IdentitySwap, format!("is sent to {} by a moved block, but belongs at {to}", prior.address()))
        } else if misdirected.is_some() {
            (FindingKind::IdentitySwap, format!("belongs at {to}, where a moved block sends another object"))
        } else if prior.planned_at.is_some() || instances.planned[pair.planned].occupant.is_some() {
            let fate = match prior.change.action {
                Action::Delete => "is destroyed",
                Action::Forget | Action::CreateAndForget => "is forgotten",
                Action::Replace => "is replaced",
                _ => "is given another member's role",
            };
            (FindingKind::IndexShift, format!("{fate} only because its list changed; it belongs at {to}"))
        } else {
            let fate = if prior.change.action == Action::Forget { "forgotten" } else { "destroyed" };
            (FindingKind::MissingMove, format!("is {fate}, and created again as {to}"))
        }
    }
}
