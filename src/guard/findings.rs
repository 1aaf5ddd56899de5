//! Makes one finding for each object that a plan destroys, replaces, or updates with another member's values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::brief::Brief;
use super::{Finding, FindingKind, Fix, Need, Subject};
use crate::address::Address;
use crate::base::text::words::listed;
use crate::code::moved::MovedBlock;
use crate::matching::{Block, BlockId, Matching, Pair, PriorId, Suspicion};
use crate::model::change::Action;
use crate::model::confidence::Confidence;
use crate::report::{Ambiguity, Move, Report, Suspect};

pub fn find(subject: &Subject<'_>, matching: &Matching<'_>, report: &Report) -> Vec<Finding> {
    let instances = &matching.instances;
    let removed: FxHashSet<PriorId> = matching.removed().into_iter().collect();
    let finder = Finder { subject, matching, removals: removals_by_block(matching, &removed, report) };
    let moves: FxHashMap<&Address, &Move> = report.moves.iter().map(|found| (&found.from, found)).collect();
    let doubts: FxHashMap<&Address, &Suspect> = report.doubts.iter().map(|doubt| (&doubt.address, doubt)).collect();
    let groups: FxHashMap<&Address, _> =
        report.ambiguous.iter().flat_map(|group| group.from.iter().map(move |from| (from, group))).collect();

    let of_objects = instances.priors.iter_enumerated().filter_map(|(id, prior)| {
        let (source, action) = (&prior.address_in_state, prior.change.action);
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
        (false, true) => "the plan is targeted or defers changes",
        (false, false) => return None,
    };
    let finding = Finding::new(subject, FindingKind::IncompletePlan, Vec::new(), cause.into());
    Some(finding.needing(Need::WholePlan, ", so an apply may do more than it shows"))
}

/// For each block, a sentence that names the objects which were removed from it on purpose.
fn removals_by_block(
    matching: &Matching<'_>,
    removed: &FxHashSet<PriorId>,
    report: &Report,
) -> FxHashMap<BlockId, String> {
    let phrase = |(id, block): (BlockId, &Block<'_>)| {
        let mut removal = block
            .priors
            .iter()
            .filter(|prior| removed.contains(prior))
            .map(|&prior| report.labelled(&matching.instances.priors[prior].address_in_state))
            .peekable();
        removal.peek().is_some().then(|| (id, format!(". What was removed from the list is {}", listed(removal, 3))))
    };
    matching.instances.blocks.iter().enumerate().filter_map(phrase).collect()
}

impl Finding {
    fn new(subject: &Subject<'_>, kind: FindingKind, subjects: Vec<Address>, message: String) -> Self {
        let position = subjects.iter().rev().find_map(|address| subject.plan.code.position(address));
        Self {
            kind,
            plan: subject.name.to_owned(),
            address: subjects.first().map(ToString::to_string).unwrap_or_default(),
            allowed: false,
            reason: None,
            brief: Brief::of_cause(message.clone()),
            message,
            fix: Vec::new(),
            position,
            subjects,
            need: Need::Allowance,
        }
    }

    /// Points at the `moved` block that is at fault, if there is one, and not at the resource.
    fn at(self, block: Option<&MovedBlock>) -> Self {
        Self { position: block.map(|block| block.position.clone()).or(self.position), ..self }
    }

    /// Also appends `advice` to the message, because some formats show a message without the advice for the whole plan.
    fn needing(self, need: Need, advice: &str) -> Self {
        Self { need, message: self.message + advice, ..self }
    }
}

struct Finder<'f> {
    subject: &'f Subject<'f>,
    matching: &'f Matching<'f>,
    removals: FxHashMap<BlockId, String>,
}

impl Finder<'_> {
    fn unmoved(&self, id: PriorId, kind: FindingKind, message: String) -> Finding {
        let prior = &self.matching.instances.priors[id];
        Finding::new(self.subject, kind, vec![prior.address_in_state.clone(), prior.address().clone()], message)
    }

    fn member(&self, id: PriorId) -> String {
        self.matching.instances.priors[self.matching.members[id]].address_in_state.to_string()
    }

    fn doubted(&self, id: PriorId, doubt: &Suspect) -> Finding {
        let (kind, need, advice) = match doubt.suspicion {
            Suspicion::SameObject(_) => {
                (FindingKind::MissingMove, Need::StateRm, ". Take it out of the state with `state rm` instead")
            }
            Suspicion::Successor { .. } => {
                (FindingKind::MissingMove, Need::Hint, ". If you do want to destroy it, allow this finding")
            }
            Suspicion::Traded(_) if self.is_misdirected(id) => {
                (FindingKind::IdentitySwap, Need::Hint, ". If its moved block is right, allow this finding")
            }
            Suspicion::AlikeList | Suspicion::Traded(_) => {
                (FindingKind::IndexShift, Need::Hint, ". If no item has changed its position, allow this finding")
            }
        };
        let prior = &self.matching.instances.priors[id];
        let finding = match &doubt.suspicion {
            Suspicion::Traded(holder) if kind == FindingKind::IdentitySwap => {
                let to = prior.address();
                let message = format!(
                    "is sent to {to} by a moved block, but {holder} shows that this key belongs to another member"
                );
                let block = self.subject.plan.code.block_moving(&prior.address_in_state);
                self.unmoved(id, kind, message).at(block)
            }
            _ => self.unmoved(id, kind, doubt.reason.clone()),
        };
        finding.needing(need, advice)
    }

    fn ambiguous(&self, id: PriorId, group: &Ambiguity) -> Finding {
        let stays = self.matching.instances.priors[id].planned_at.is_some();
        let kind = if stays { FindingKind::IndexShift } else { FindingKind::MissingMove };
        let advice = format!(". `tfrekey plan` shows how to say so with {}", group.hint.arguments[0]);
        self.unmoved(id, kind, format!("may belong at {}, but the plan does not show where", listed(&group.to, 3)))
            .needing(Need::Hint, &advice)
    }

    fn destroyed(&self, id: PriorId, label: Option<&String>) -> Finding {
        let member = label.map(|label| format!(" ({label})")).unwrap_or_default();
        let message = format!("is destroyed{member}: it is no longer in the configuration");
        let brief =
            Brief::of_removal(self.member(id), &self.matching.instances.priors[id].address_in_state, label.cloned());
        Finding { brief, ..self.unmoved(id, FindingKind::Destroy, message) }
    }

    fn replaced(&self, id: PriorId) -> Finding {
        let change = self.matching.instances.priors[id].change;
        let mut finding =
            self.unmoved(id, FindingKind::Replace, format!("is replaced: {}", change.replacement_cause()));
        if self.matching.spared.contains(&id) {
            finding.brief.heading =
                Some("These objects depend on others that need a move. The move should keep them too");
            return finding.needing(Need::Move, ". The moves should prevent that");
        }
        if change.requested_replacement().is_some() {
            finding.brief.heading = Some("Terraform was told to replace these objects. A move will not prevent that");
        }
        finding
    }

    fn moved(&self, pair: &Pair, found: &Move) -> Finding {
        let (instances, code) = (&self.matching.instances, &self.subject.plan.code);
        let prior = &instances.priors[pair.prior];
        let rivals = [Some(pair.prior), instances.planned[pair.planned].occupant];
        let misdirected = rivals.into_iter().flatten().find(|&id| self.is_misdirected(id));
        let (kind, harm) = self.harm(pair, found, misdirected);
        let is_likely = found.confidence == Confidence::Likely;
        let trust = if is_likely { "only likely, and unverified: " } else { "" };
        let removal =
            self.removals.get(&prior.block).filter(|_| kind == FindingKind::IndexShift).map_or("", String::as_str);
        let message = format!("{harm} ({trust}{}){removal}", found.because);
        let sent_to = (misdirected == Some(pair.prior)).then(|| prior.address());
        let brief = Brief {
            remark: is_likely.then(|| format!("only likely: {}", found.because)),
            ..Brief::of_move(self.member(pair.prior), &found.from, &found.to, sent_to)
        };
        let block = misdirected.and_then(|id| code.block_moving(&instances.priors[id].address_in_state));
        let finding = Finding::new(self.subject, kind, vec![found.from.clone(), found.to.clone()], message);
        let finding = Finding { brief, ..finding }.at(block);
        if self.subject.state.is_none() && instances.is_source_uncertain(pair.prior) {
            let advice = ". Terraform before 1.1 does not put its exact address in a plan, so add --state to get a fix";
            return finding.needing(Need::State, advice);
        }
        let fix = vec![Fix { from: found.from.clone(), to: found.to.clone(), confidence: found.confidence }];
        Finding { fix, need: if block.is_some() { Need::OtherMovedBlock } else { Need::Move }, ..finding }
    }

    /// Whether a `moved` block gives the object another key. Callers only ask this of an object that has to move or
    /// make room, so such a block is wrong.
    fn is_misdirected(&self, id: PriorId) -> bool {
        let prior = &self.matching.instances.priors[id];
        prior.planned_at.is_some()
            && prior.change.previous.is_some()
            && prior.address_in_state.key_names().ne(prior.address().key_names())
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
            let outcome = match prior.change.action {
                Action::Delete => "is destroyed",
                Action::Forget | Action::CreateAndForget => "is forgotten",
                Action::Replace => "is replaced",
                _ => "is updated with another member's values",
            };
            (FindingKind::IndexShift, format!("{outcome} only because its list changed. It belongs at {to}"))
        } else {
            let outcome = if prior.change.action == Action::Forget { "forgotten" } else { "destroyed" };
            (FindingKind::MissingMove, format!("is {outcome}, and created again as {to}"))
        }
    }
}
