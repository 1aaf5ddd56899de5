//! Checks that a plan was made from this state. A plan holds no serial or lineage, so only the objects can tell.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::base::error::{Error, Result};
use crate::base::parallel::in_parts;
use crate::base::text::escape::printable;
use crate::matching::{Instances, Matching, Pair, Planned, Prior, VerificationFacts};
use crate::model::change::Action;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::{State, StoredAttributes};
use crate::model::value::compare::loose_digest;
use crate::model::value::parse::Parser;
use crate::model::value::{Mask, Path, Value};

/// Up to this many values are looked for in an attribute's text. For more, it is quicker to parse the attribute.
const MAX_SOUGHT: usize = 8;

/// The stored attributes of the objects that may move. Finding them takes as long as the rest of the check, so it is
/// done on another thread while the matcher runs.
#[derive(Default)]
pub struct ReadAhead<'s>(FxHashMap<&'s Address, StoredAttributes<'s>>);

impl<'s> ReadAhead<'s> {
    pub fn new(plan: &'s Plan, state: &'s State) -> Self {
        let changed = plan.changes.iter().filter(|change| !matches!(change.action, Action::Create | Action::NoOp));
        let sources = changed.map(|change| change.stored_at());
        Self(sources.filter_map(|source| Some((source, state.attributes(source)?))).collect())
    }
}

pub fn check(matching: &Matching<'_>, state: Option<&State>, ahead: &ReadAhead<'_>) -> Result<()> {
    let instances = &matching.instances;
    let Some(state) = state else { return check_sources_are_known(matching) };
    if let Some(prior) = instances.priors.iter().find(|prior| !state.has_current_object(&prior.address_in_state)) {
        return Err(mismatch(format!("the state has no object at {}", prior.address_in_state)));
    }
    let mut id_counts = FxHashMap::<_, usize>::default();
    instances.priors.iter().for_each(|prior| *id_counts.entry((prior.block, prior.value().id())).or_default() += 1);
    let seen = instances.plan.changes.iter().filter(|change| change.has_object());
    let seen: FxHashSet<Address> = seen.map(|change| instances.plan.address_in_state(change, Some(state))).collect();

    let check_part = |pairs: &[&Pair]| {
        let mut checker = Checker { plan: instances.plan, state, ahead, parser: Parser::default() };
        for pair in pairs {
            let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
            let id = prior.value().id();
            // If the object has no unique id, and no values decided its move, all of its strings are compared.
            let is_anonymous = pair.identity.deciding.is_empty() && (id.is_none() || id_counts[&(prior.block, id)] > 1);
            checker.compare(prior, |path, leaf| {
                pair.identity.deciding.contains(&path) || (is_anonymous && matches!(leaf, Value::Text(_)))
            })?;
            if let Some(displaced) = planned.occupant.filter(|&occupant| matching.pairs[occupant].is_none()) {
                checker.compare(&instances.priors[displaced], |_, _| false)?;
            }
            let to = planned.address();
            if state.has_current_object(to) && !seen.contains(to) && !instances.plan.drifted.contains_key(to) {
                return Err(mismatch(format!("the state has an object at {to}, which the plan creates")));
            }
        }
        Ok(())
    };
    in_parts(&matching.moves().collect::<Vec<_>>(), check_part).into_iter().collect()
}

/// Whether a plan really was made from `scratch`, and so has the objects where `moves` put them. Terraform silently
/// ignores some ways of naming a scratch state, and takes a missing one for empty.
pub fn saw_moves(plan: &Plan, scratch: &State, moves: &MoveSet) -> bool {
    let instances = Instances::new(plan, Some(scratch), &VerificationFacts::default());
    let destinations = moves.reversed();
    let mut checker = Checker { plan, state: scratch, ahead: &ReadAhead::default(), parser: Parser::default() };
    let is_stored = |prior: &Prior<'_>| {
        scratch.has_current_object(&prior.address_in_state)
            && (destinations.destination(&prior.address_in_state).is_none()
                || checker.compare(prior, |_, _| false).is_ok())
    };
    let is_missing =
        |planned: &Planned<'_>| planned.occupant.is_none() && scratch.has_current_object(planned.address());
    let is_empty = instances.priors.is_empty() && plan.drifted.is_empty() && instances.planned.iter().any(is_missing);
    !is_empty && instances.priors.iter().all(is_stored)
}

fn mismatch(evidence: String) -> Error {
    Error::new(
        format!("the plan was not made from this state: {evidence}"),
        "The plan is stale, or from another workspace. If the moves were made already, nothing is left to do; otherwise plan again.",
    )
}

fn check_sources_are_known(matching: &Matching<'_>) -> Result<()> {
    let instances = &matching.instances;
    match matching.moves().find(|pair| instances.is_source_uncertain(pair.prior)) {
        None => Ok(()),
        Some(pair) => {
            let resource = instances.priors[pair.prior].address_in_state.resource();
            Err(Error::new(
                format!(
                    "a plan by Terraform before 1.1 does not say whether the state has {resource} or {resource}[0]"
                ),
                "Add --state pulled.tfstate, after this in the configuration's directory:\n  terraform state pull > pulled.tfstate",
            ))
        }
    }
}

struct Checker<'c> {
    plan: &'c Plan,
    state: &'c State,
    ahead: &'c ReadAhead<'c>,
    parser: Parser,
}

impl Checker<'_> {
    /// Checks that the state has the same object as the plan. It compares the id, and the leaves that `is_compared`
    /// picks.
    fn compare(&mut self, prior: &Prior<'_>, is_compared: impl Fn(Path, &Value) -> bool) -> Result<()> {
        let read_now = LazyCell::new(|| self.state.attributes(&prior.address_in_state));
        let Some(stored) = self.ahead.0.get(&prior.address_in_state).or_else(|| read_now.as_ref()) else {
            return Ok(());
        };
        // After drift, the plan also records what the state had before the refresh.
        let seen = self.plan.drifted.get(prior.address()).unwrap_or(prior.value());
        let differs = |attribute: &str| {
            Err(mismatch(format!("the object at {} has a different {}", prior.address_in_state, printable(attribute))))
        };
        if seen.id().zip(stored.id()).is_some_and(|(seen, stored)| **seen != *stored) {
            return differs("id");
        }
        let mut leaves = Vec::new();
        seen.each_leaf(Mask::NONE, |trail, leaf| {
            if is_compared(trail.path, leaf) {
                leaves.extend(trail.attribute().map(|attribute| (attribute, leaf)));
            }
        });
        for leaves in leaves.chunk_by(|a, b| a.0 == b.0) {
            let attribute = leaves[0].0;
            let is_quoted = |(_, leaf): &(_, &Value)| leaf.scalar().is_some_and(|text| stored.quotes(attribute, text));
            if leaves.len() <= MAX_SOUGHT && leaves.iter().all(is_quoted) {
                continue;
            }
            let stored = stored.digests(attribute, &mut self.parser);
            if stored.is_some_and(|stored| leaves.iter().any(|(_, leaf)| !stored.contains(&loose_digest(leaf)))) {
                return differs(attribute);
            }
        }
        Ok(())
    }
}
