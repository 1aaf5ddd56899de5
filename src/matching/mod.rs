//! Works out which prior object belongs at which planned address. `docs/matching.md` describes the method.

mod assignment;
mod code;
mod doubt;
mod hints;
mod identity;
mod instances;
mod judgement;
mod limits;
mod lookalikes;
mod mask;
mod members;
mod modules;
mod outputs;
mod passes;
mod provider;
mod references;
mod scope;
mod search;
mod unpaired;

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use crate::base::error::Result;
use crate::base::parallel;
use crate::model::address::Address;
use crate::model::hints::Hints;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::State;
use assignment::{Assignment, Facts};
use hints::ResolvedHints;
use identity::Identities;
use instances::{ByPlanned, ByPrior};
use limits::MOST_RESTARTS;
use members::Members;
use modules::Modules;
use references::References;
use unpaired::Unpaired;

pub use assignment::Pair;
pub use doubt::{Doubt, Evidence, Suspicion, confidence};
pub use identity::Role;
pub use identity::words::{Meaning, meaning};
pub use instances::{Block, BlockId, Instances, Planned, PlannedId, Prior, PriorId};
pub use lookalikes::Candidates;
pub use outputs::Outputs;
pub use provider::keeps_provider_configuration;

/// What verification has done and learnt, by the addresses in the scratch state.
#[derive(Default)]
pub struct Trial {
    /// Where the moved objects came from.
    pub origins: MoveSet,
    /// Objects that were put here on weak evidence.
    pub placed_by_guess: FxHashSet<Address>,
    /// Objects that were put here by a hint.
    pub placed_by_hint: Vec<Address>,
    /// For a first plan: the moves to another type or provider configuration that a plan has accepted.
    pub crossings: Vec<(Address, Address)>,
    pub refuted: Vec<(Address, Address)>,
    /// Objects that a hint says are leaving.
    pub removed: Vec<Address>,
    /// Objects that are replaced wherever they go.
    pub replaced: Vec<Address>,
}

pub struct Matching<'a> {
    pub instances: Instances<'a>,
    /// An object that stays is paired with its own address.
    pub pairs: ByPrior<Option<Pair>>,
    /// Objects that stay, and that the plan changes only because it expects their neighbours to be recreated.
    pub spared: FxHashSet<PriorId>,
    pub unpaired: Unpaired,
    /// For each object, the one that stands for its member.
    pub members: ByPrior<PriorId>,
    /// The pairs that were tried and dropped, with why.
    pub refuted: Vec<(PriorId, PlannedId, Doubt)>,
    /// The objects that a hint says are leaving.
    pub removed_by_hint: Vec<PriorId>,
    pub warnings: Vec<String>,
}

impl<'a> Matching<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>, hints: &Hints, trial: &Trial) -> Result<Self> {
        let mut instances = Instances::new(plan, state, trial);
        let mut hints = ResolvedHints::new(&instances, hints)?;
        let mut warnings = std::mem::take(&mut hints.warnings);
        instances.assign_masks(&hints.ignored);
        instances.may_shift |= !hints.pairs.is_empty() || !hints.modules.is_empty() || !hints.from_old_code.is_empty();
        hints.add_trial(&instances, trial);
        let find = |address| instances.find_planned_prior(address);
        let replaced: Vec<_> = trial.replaced.iter().filter_map(find).collect();
        let mut forbidden: FxHashSet<_> =
            trial.refuted.iter().filter_map(|(from, to)| find(from).zip(instances.find_planned(to))).collect();
        let told = hints.pairs.iter().map(|pair| (pair.0, pair.1));
        instances.allow_provider_changes(told.chain(hints.crossings.iter().copied()));
        let references = References::new(&mut instances);
        let (identities, (modules, members)) = parallel::join(
            || Identities::new(&instances),
            || (Modules::new(&instances, &hints.modules), Members::new(&instances, &references)),
        );
        let facts = Facts {
            instances: &instances,
            references: &references,
            identities,
            members,
            output_names: OnceLock::new(),
        };
        let (mut restarts, mut refuted) = (0..MOST_RESTARTS, Vec::new());
        let (mut assignment, mapping) = loop {
            let mut assignment = Assignment::new(&facts, &forbidden);
            let mapping = search::search(&mut assignment, &modules, &hints);
            let wrong = judgement::judge_identities(&mut assignment);
            if wrong.is_empty() {
                break (assignment, mapping);
            }
            if restarts.next().is_none() {
                warnings
                    .push("the search was cut short, so some likely moves are ones that it would have dropped".into());
                break (assignment, mapping);
            }
            forbidden.extend(wrong.iter().map(|&(prior, planned, _)| (prior, planned)));
            refuted.extend(wrong);
        };
        let spared = judgement::judge_replacements(&mut assignment, &modules, &hints.ignored);
        let unpaired = unpaired::judge(&assignment, &mapping, &hints.removed, &replaced);
        let (pairs, removed_by_hint) = (assignment.by_prior, hints.removed.iter().copied().collect());
        let members = facts.members.of;
        Ok(Self { instances, pairs, spared, unpaired, members, refuted, removed_by_hint, warnings })
    }

    /// Whether the hints would be accepted for this plan.
    pub fn accepts(&self, hints: &Hints) -> bool {
        ResolvedHints::new(&self.instances, hints).is_ok_and(|resolved| resolved.warnings.is_empty())
    }

    pub fn moves(&self) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().flatten().filter(|pair| self.instances.priors[pair.prior].planned_at != Some(pair.planned))
    }

    /// The object that each planned instance ends up with: the one paired with it, or else an unpaired occupant.
    pub fn assigned(&self) -> ByPlanned<Option<PriorId>> {
        let unpaired = |planned: &Planned<'_>| planned.occupant.filter(|&prior| self.pairs[prior].is_none());
        let mut assigned: ByPlanned<_> = self.instances.planned.iter().map(unpaired).collect();
        self.pairs.iter().flatten().for_each(|pair| assigned[pair.planned] = Some(pair.prior));
        assigned
    }

    /// The objects that are left without an address.
    pub fn removed(&self) -> Vec<PriorId> {
        let mut is_housed = self.instances.by_prior(false);
        self.assigned().into_iter().flatten().for_each(|prior| is_housed[prior] = true);
        self.instances.priors.indices().filter(|&prior| !is_housed[prior]).collect()
    }
}
