//! Works out which old object belongs at which new address. `docs/matching.md` describes the method.

pub mod assignment;
pub mod census;
mod doubts;
mod grade;
mod hints;
pub mod instances;
mod leftovers;
pub mod lookalikes;
mod mask;
mod modules;
mod passes;
mod provider;
mod references;
mod scope;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::error::Result;
use crate::hints::Hints;
use crate::read::change::Action;
use crate::read::plan::Plan;
use crate::read::state::State;
use crate::report::Confidence;
use crate::value::Mask;
use crate::value::compare::differing_paths;
use assignment::{Assignment, Basis, Pair, Reason};
use census::key_spells;
use hints::{ResolvedHints, contradictions};
use instances::{Instances, Planned, PlannedId, PriorId};
use lookalikes::Bucket;
use modules::{ModuleMapping, Modules};
use references::References;

/// How often the matching starts again without pairs that later evidence refuted. After that they stay, as likely.
const MOST_RESTARTS: usize = 4;

/// What verification has done and learnt, by the addresses in the scratch state.
#[derive(Default)]
pub struct Trial {
    /// Objects that were put here on weak evidence.
    pub tentative: FxHashSet<Address>,
    /// Objects that were put here by a hint.
    pub fixed: FxHashSet<Address>,
    pub refuted: Vec<(Address, Address)>,
}

pub struct Matching<'a> {
    pub instances: Instances<'a>,
    /// By object. An object that stays is paired with its own planned instance.
    pub pairs: Vec<Option<Pair>>,
    /// Objects that stay, and that the plan changes only because it expects their neighbours to be recreated.
    pub spared: FxHashSet<PriorId>,
    pub ambiguous: Vec<Bucket>,
    /// Objects left to be destroyed that a new, different-looking address may yet be meant for.
    pub unproven: FxHashSet<PriorId>,
    pub warnings: Vec<String>,
}

impl<'a> Matching<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>, hints: &Hints, trial: &Trial) -> Result<Self> {
        let mut instances = Instances::new(plan, state, |address| trial.tentative.contains(address));
        let hints = ResolvedHints::new(&instances, hints)?;
        instances.assign_masks(&hints.ignored);
        let may_shift = !trial.tentative.is_empty()
            || instances.planned.iter().any(|planned| planned.is_held_by_position && !planned.is_untouched());
        let references = References::new(&mut instances, may_shift);
        let modules = Modules::new(&instances, &hints.mapping);
        let mut forbidden = refuted(&instances, trial);

        let mut restarts = 0..MOST_RESTARTS;
        let (assignment, mapping) = loop {
            let mut assignment = Assignment::new(&instances, &references, &forbidden);
            settle_given(&mut assignment, &hints, trial, may_shift);
            let mapping = search(&mut assignment, &modules, &hints);
            let wrong = grade::refuted_pairs(&assignment);
            if wrong.is_empty() || restarts.next().is_none() {
                break (assignment, mapping);
            }
            forbidden.extend(wrong);
        };
        let (ambiguous, unproven) = leftovers::sort(&assignment, &mapping);
        let (pairs, spared) = grade::grade(assignment, &modules, &mapping, &hints.ignored);
        let warnings = [hints.warnings.clone(), contradictions(&instances, &hints)].concat();
        Ok(Self { instances, pairs, spared, ambiguous, unproven, warnings })
    }

    pub fn moves(&self) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().flatten().filter(|pair| self.instances.priors[pair.prior].planned_at != Some(pair.planned))
    }

    /// The object that each planned instance ends up with: the one paired with it, or else an unpaired occupant.
    pub fn assigned(&self) -> Vec<Option<PriorId>> {
        let unpaired = |planned: &Planned<'_>| planned.occupant.filter(|&prior| self.pairs[prior].is_none());
        let mut assigned: Vec<_> = self.instances.planned.iter().map(unpaired).collect();
        self.pairs.iter().flatten().for_each(|pair| assigned[pair.planned] = Some(pair.prior));
        assigned
    }

    /// The objects that are left without an address.
    pub fn removed(&self) -> Vec<PriorId> {
        let housed: FxHashSet<PriorId> = self.assigned().into_iter().flatten().collect();
        (0..self.instances.priors.len()).filter(|prior| !housed.contains(prior)).collect()
    }
}

fn refuted(instances: &Instances<'_>, trial: &Trial) -> FxHashSet<(PriorId, PlannedId)> {
    trial.refuted.iter().filter_map(|(from, to)| instances.find_prior(from).zip(instances.find_planned(to))).collect()
}

/// Pairs what the hints say, and the objects that no evidence may move.
fn settle_given(assignment: &mut Assignment<'_>, hints: &ResolvedHints, trial: &Trial, may_shift: bool) {
    let instances = assignment.instances;
    for &(prior, planned, flag) in &hints.pairs {
        assignment.settle(Pair { prior, planned, reason: Reason::new(Confidence::Told, Basis::Hint, flag) });
    }
    let rehomed: FxHashSet<_> = hints.mapping.iter().flat_map(|(from, to)| [&**from, &**to]).collect();
    for (id, planned) in instances.planned.iter().enumerate() {
        let is_pinned = match planned.change.action {
            _ if trial.fixed.contains(planned.address()) => true,
            _ if planned.address().module_prefixes().any(|module| rehomed.contains(module)) => false,
            Action::NoOp => !(planned.is_held_by_position && may_shift),
            Action::Update => !planned.is_held_by_position && !is_name_in_doubt(planned),
            _ => false,
        };
        if let Some(prior) = planned.occupant.filter(|&prior| is_pinned && assignment.allows(prior, id)) {
            assignment.settle(Pair { prior, planned: id, reason: passes::stays() });
        }
    }
}

/// Whether a key like `subnet-2` may be a position, or the update rewrites the object into what the key names.
fn is_name_in_doubt(planned: &Planned<'_>) -> bool {
    let changed = differing_paths(&planned.change.before, planned.value());
    let mut takes_name = false;
    planned.value().each_leaf(Mask::NONE, |trail, leaf| {
        takes_name |= trail.is_under(&changed) && key_spells(planned.address(), leaf)
    });
    takes_name || planned.address().key_names().any(|key| key.ends_with(|c: char| c.is_ascii_digit()))
}

/// Runs the evidence to a fixed point, and returns the homes that hold there.
fn search<'a>(assignment: &mut Assignment<'a>, modules: &Modules<'a>, hints: &ResolvedHints) -> ModuleMapping<'a> {
    let kinds = passes::in_order(&hints.chosen);
    let mut fruitless = FxHashSet::default();
    loop {
        let mapping = ModuleMapping::new(assignment, modules);
        let groups = scope::groups(assignment, &mapping);
        let mut has_progress = false;
        for (rank, kind) in kinds.iter().enumerate() {
            for group in &groups {
                if fruitless.contains(&(rank, group.digest)) {
                    continue;
                }
                let proposals = kind.propose(assignment, group);
                if proposals.is_empty() && !kind.can_relax() {
                    fruitless.insert((rank, group.digest));
                }
                has_progress |= accept(assignment, proposals, modules, hints);
            }
            if has_progress {
                fruitless.clear();
                break;
            }
        }
        if !has_progress && std::mem::replace(&mut assignment.is_relaxed, true) {
            return mapping;
        }
    }
}

/// Settles the proposals that have no rival. Returns whether there were any.
fn accept(
    assignment: &mut Assignment<'_>,
    mut proposals: Vec<Pair>,
    modules: &Modules<'_>,
    hints: &ResolvedHints,
) -> bool {
    let instances = assignment.instances;
    let (mut priors, mut wanted) = (FxHashMap::<PriorId, usize>::default(), FxHashMap::<PlannedId, usize>::default());
    for pair in &proposals {
        *priors.entry(pair.prior).or_default() += 1;
        *wanted.entry(pair.planned).or_default() += 1;
    }
    proposals.retain(|pair| {
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let differs_in = |(type_name, chosen): &(_, Mask)| {
            let digest = |value| passes::chosen_digest(value, chosen);
            *type_name == prior.source.type_name
                && digest(prior.value()).zip(digest(planned.value())).is_some_and(|(prior, new)| prior != new)
        };
        let is_overruled = pair.reason.basis != Basis::Hint
            && prior.planned_at != Some(pair.planned)
            && hints.chosen.iter().any(differs_in);
        let must_wait =
            !assignment.is_relaxed && modules.is_crossing(&prior.address().module, &planned.address().module);
        priors[&pair.prior] == 1
            && wanted[&pair.planned] == 1
            && assignment.allows(pair.prior, pair.planned)
            && !is_overruled
            && !must_wait
    });
    let has_any = !proposals.is_empty();
    proposals.into_iter().for_each(|pair| assignment.settle(pair));
    has_any
}
