//! Works out which existing object belongs at which address of the new code. `docs/matching.md` describes the result
//! for users. This comment says how to read the code.
//!
//! # Terms
//!
//! The examples come from `aws_instance.web` going from `count` over `["ann", "bob"]` to `for_each`.
//!
//! | Term | Meaning | Example |
//! | --- | --- | --- |
//! | object | something that exists in the state; its Rust name is `prior` | `aws_instance.web[0]` |
//! | instance | an address that the new code declares; its Rust name is `planned` | `aws_instance.web["ann"]` |
//! | module instance | one instance of a module call, on either side; never just "instance" | `module.site[0]` |
//! | side | the objects are the old side of the plan, and the instances the new side | |
//! | key | the part of an address in brackets; an *index* is a key from `count` | `"ann"` |
//! | occupant | the object that the plan leaves at an instance, rightly or not | none here |
//! | kept | said of an object that Terraform neither replaces nor destroys | |
//! | pair | an object and the instance where it belongs; a move if it is not the occupant | `web[0]` and `web["ann"]` |
//! | unpaired, free | an object without a pair, and an instance without a pair | |
//! | rival | another object or instance that could take the place of one in a pair | `web[1]` for `web[0]` |
//! | tie | two rivals with equally good evidence, so that neither is paired | |
//! | twin | an object that differs from another of its block only in settings and position | |
//! | role | how strongly a shared value shows that an object belongs at an instance | a name shows more than a size |
//! | hold | to have one of another object's values, and so to refer to it | `web[0]` holds a disk's id |
//! | owner | the object that a held value comes from | that disk |
//! | neighbour | what an object or instance refers to, or what refers to it | the disk that `web[0]` uses |
//! | member | the objects that were made for one item of a list | Ann's server, disk and password |
//! | label | the name under which an output or a map has an object's value | `ann` in `{ ann = "i-123" }` |
//! | hidden | not shown, because it is a secret | |
//! | hint | what the user says with `--pair`, `--keys`, `--match`, `--ignore` or `--removed` | `--keys web=ann,bob` |
//! | the code | the new code, as the plan's `configuration` and, if they are at hand, the `.tf` files show it | |
//! | old code | the code in git that made the state. `workflow/history/` reads it, and passes it in like a hint. | |
//! | shift | the later items of a list on `count` get lower indexes when one is removed | Bob goes to `[0]` |
//! | second plan | a plan against a scratch state in which the moves are made. It is matched too. | |
//! | digest | a hash that stands for a value, so that equal values are found without comparing all pairs | |
//!
//! # Reading order
//!
//! [`Matching::new`] runs these steps. Each folder's `mod.rs` says what its files do.
//!
//! 1. **Collect the facts.** `instances.rs` lists the objects and instances, and `mask.rs` says which planned values
//!    count. `identity/` gives each value a role. `references/` finds who refers to whom, and `members.rs` which
//!    objects belong together. `hints/` looks up what the user named.
//! 2. **Make pairs.** `search.rs` runs the passes of `passes/`, strongest evidence first, on each group of rivals from
//!    `groups.rs`. It records the pairs in `assignment.rs`, from which `modules.rs` learns where module instances went.
//! 3. **Check the pairs.** `judgement/` drops a pair or attaches one of the doubts in `doubt.rs`. If it drops any, step
//!    2 starts again without them.
//! 4. **Check the rest.** `unpaired/` decides whether an object without a pair is really meant to be destroyed.
//!
//! To audit the rules, read `identity/`, `search.rs`, `passes/`, `judgement/` and `unpaired/`, and then what they rest
//! on: `instances.rs`, `members.rs`, `groups.rs`, `modules.rs` and `references/checks.rs`. The other files gather
//! facts: `code/` from the `.tf` files, `outputs.rs` and `labels.rs` from outputs, `secrets.rs` from sensitive values,
//! and `provider.rs` from provider configurations. `lookup.rs` and `limits.rs` keep the searches fast.
//!
//! `tests/rules/` has the rules as small examples, each with the result that it gives.

mod assignment;
mod code;
mod doubt;
mod groups;
mod hints;
mod identity;
mod instances;
mod judgement;
mod labels;
mod limits;
mod lookup;
mod mask;
mod members;
mod modules;
mod outputs;
mod passes;
mod provider;
mod references;
mod search;
mod secrets;
mod unpaired;

use rustc_hash::FxHashSet;

use crate::address::Address;
use crate::base::error::Result;
use crate::base::parallel;
use crate::model::hints::Hints;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::State;
use assignment::Assignment;
use groups::Group;
use hints::ResolvedHints;
use identity::Identities;
use instances::{ByPlanned, ByPrior};
use limits::MAX_RESTARTS;
use members::Members;
use modules::Modules;
use references::References;
use unpaired::Unpaired;

pub use assignment::Pair;
pub use doubt::{Doubt, Evidence, Suspicion, confidence};
pub use identity::Role;
pub use identity::words::{Meaning, meaning};
pub use instances::{Block, BlockId, Instances, Planned, PlannedId, Prior, PriorId};
pub use labels::repointed_resources;
pub use lookup::Candidates;
pub use outputs::Outputs;
pub use provider::keeps_provider_configuration;

/// What verification has done and learnt so far. The addresses are those of the scratch state, in which the moves are
/// made. Without verification, all of this is empty.
#[derive(Default)]
pub struct VerificationFacts {
    /// Maps each moved object's address in the scratch state to its address in the real state.
    pub real_addresses: MoveSet,
    /// The objects that a `likely` move put where they are.
    pub placed_by_guess: FxHashSet<Address>,
    /// The objects that a hint put where they are.
    pub placed_by_hint: Vec<Address>,
    /// The moves to another type or provider configuration that Terraform has accepted in a plan.
    pub type_or_provider_changes: Vec<(Address, Address)>,
    /// The moves that were tried and turned out to be wrong.
    pub refuted: Vec<(Address, Address)>,
    /// The objects that a hint says are meant to be destroyed.
    pub removed: Vec<Address>,
    /// The objects that Terraform replaces wherever they go.
    pub replaced: Vec<Address>,
}

/// The result of matching one plan.
pub struct Matching<'a> {
    pub instances: Instances<'a>,
    /// The pair of each object. An object that stays is paired with the address that it has.
    pub pairs: ByPrior<Option<Pair>>,
    /// The objects that stay, and that the plan changes only because something that they refer to would be recreated.
    /// The moves spare them that change.
    pub spared: FxHashSet<PriorId>,
    pub unpaired: Unpaired,
    /// For each object, the first object of its member. Two objects are in one member if this is the same for both.
    pub members: ByPrior<PriorId>,
    /// The pairs that were made and dropped again, each with the reason.
    pub refuted: Vec<(PriorId, PlannedId, Doubt)>,
    /// The objects that a hint or the old code shows are meant to be destroyed.
    pub known_removals: Vec<PriorId>,
    pub warnings: Vec<String>,
}

impl<'a> Matching<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>, hints: &Hints, verification: &VerificationFacts) -> Result<Self> {
        // Step 1: collect the facts.
        let mut instances = Instances::new(plan, state, verification);
        let mut hints = ResolvedHints::new(&instances, hints)?;
        let mut warnings = std::mem::take(&mut hints.warnings);
        instances.assign_masks(&hints.ignored);
        instances.may_shift |= hints.moves_anything();
        hints.add_verification(&instances, verification);
        let hinted_pairs = hints.pairs.iter().map(|&(prior, planned, _)| (prior, planned));
        instances.allow_provider_changes(hinted_pairs.chain(hints.type_or_provider_changes.iter().copied()));
        let references = References::new(&mut instances);
        let (identities, (modules, members)) = parallel::join(
            || Identities::new(&instances),
            || (Modules::new(&instances, &hints.modules), Members::new(&instances, &references)),
        );
        let mut assignment = Assignment::new(&instances, &references, &identities, &members);
        let find = |address| instances.find_prior_in_plan(address);
        assignment
            .forbid(verification.refuted.iter().filter_map(|(from, to)| find(from).zip(instances.find_planned(to))));

        // Steps 2 and 3: make pairs and check them, until none is dropped.
        let (mut restarts, mut refuted) = (0, Vec::new());
        let module_destinations = loop {
            let module_destinations = search::search(&mut assignment, &modules, &hints);
            let wrong = judgement::judge_identities(&mut assignment);
            if wrong.is_empty() {
                break module_destinations;
            }
            if restarts == MAX_RESTARTS {
                warnings.push("the search reached its limit, so some of the likely moves are probably wrong".into());
                break module_destinations;
            }
            restarts += 1;
            assignment.clear();
            assignment.forbid(wrong.iter().map(|&(prior, planned, _)| (prior, planned)));
            refuted.extend(wrong);
        };
        let spared = judgement::judge_replacements(&mut assignment, &modules);
        assignment.mark_pairs_that_needed_ignore(&hints.ignored);

        // Step 4: check the rest.
        let replaced: Vec<_> = verification.replaced.iter().filter_map(find).collect();
        let unpaired = unpaired::judge(&assignment, &module_destinations, &hints.removed, &replaced);
        let (pairs, known_removals) = (assignment.by_prior, hints.removed.iter().copied().collect());
        Ok(Self {
            instances,
            pairs,
            spared,
            unpaired,
            members: members.first_of_member,
            refuted,
            known_removals,
            warnings,
        })
    }

    /// Whether these hints would be accepted for this plan, without an error or a warning.
    pub fn accepts(&self, hints: &Hints) -> bool {
        ResolvedHints::new(&self.instances, hints).is_ok_and(|resolved| resolved.warnings.is_empty())
    }

    /// The pairs whose object is not at its instance yet.
    pub fn moves(&self) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().flatten().filter(|pair| self.instances[pair.prior].planned_at != Some(pair.planned))
    }

    /// The object that each instance ends up with: the one that is paired with it, or else an unpaired occupant.
    pub fn assigned(&self) -> ByPlanned<Option<PriorId>> {
        let unpaired = |planned: &Planned<'_>| planned.occupant.filter(|&prior| self.pairs[prior].is_none());
        let mut assigned: ByPlanned<_> = self.instances.planned.iter().map(unpaired).collect();
        self.pairs.iter().flatten().for_each(|pair| assigned[pair.planned] = Some(pair.prior));
        assigned
    }

    /// The objects that are left without an address after the moves.
    pub fn removed(&self) -> Vec<PriorId> {
        let mut has_address = self.instances.by_prior(false);
        self.assigned().into_iter().flatten().for_each(|prior| has_address[prior] = true);
        self.instances.priors.indices().filter(|&prior| !has_address[prior]).collect()
    }
}
