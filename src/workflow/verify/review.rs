//! What a second plan says about each move. That plan can show that an object is kept, but not that it
//! is the right object for its address.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::matching::{Doubt, Evidence, Matching, Outputs, PlannedId, PriorId, Role, repointed_resources};
use crate::model::change::Action;
use crate::report::{Move, Refutation, changes};

/// What the second plan does with a moved object.
enum Outcome {
    /// The plan failed before it reached the object, or was targeted elsewhere.
    Unseen,
    /// The object is replaced for this reason, but its move stands: it is tainted, or the user asked for the move.
    StillReplaced(String),
    Kept {
        doubts: Vec<Doubt>,
        changes: Vec<String>,
    },
    /// The move is wrong or useless. `is_root_cause` is false if the object is replaced only because of an unknown
    /// value, since another wrong move may be what makes that value unknown.
    Refuted {
        cause: Refutation,
        is_root_cause: bool,
    },
}

/// Drops the moves that the second plan refutes, and returns them. If there are none, it grades all the moves.
///
/// `matching` is that of the second plan, in which each moved object is the occupant of its address.
pub fn review(moves: &mut Vec<Move>, matching: &Matching<'_>) -> Vec<(Move, Refutation)> {
    let reviewer = Reviewer::new(matching);
    let outcomes: Vec<Outcome> = moves.iter_mut().map(|found| reviewer.outcome(found)).collect();
    let has_root_cause = outcomes.iter().any(|outcome| matches!(outcome, Outcome::Refuted { is_root_cause: true, .. }));
    let mut causes = FxHashMap::default();
    for (found, outcome) in moves.iter().zip(&outcomes) {
        if let Outcome::Refuted { cause, is_root_cause } = outcome
            && *is_root_cause == has_root_cause
        {
            causes.insert(found.from.clone(), cause.clone());
        }
    }
    if causes.is_empty() {
        grade(moves, outcomes);
        return Vec::new();
    }
    // If a matched server is replaced anyway, its password still moves: `random_password.db[0]` to `["a"]`. If the
    // server was only a guess, every move that rested on that guess is dropped with it.
    let falls = |found: &&Move| {
        causes
            .get(&found.from)
            .is_some_and(|cause| !matches!(cause, Refutation::Replaced(_)) || !found.is_same_member())
    };
    let fallen = resting_on(moves, moves.iter().filter(falls).map(|found| found.from.clone()).collect());
    for (from, support) in fallen {
        causes.entry(from).or_insert(Refutation::RestsOn(support));
    }
    let refuted: Vec<Move> = moves.extract_if(.., |found| causes.contains_key(&found.from)).collect();
    refuted
        .into_iter()
        .filter_map(|found| Some((causes.remove(&found.from)?, found)))
        .map(|(cause, found)| (found, cause))
        .collect()
}

/// Gives each move its final confidence. A move that rests on a doubted move is doubted too.
fn grade(moves: &mut [Move], outcomes: Vec<Outcome>) {
    let mut are_kept = Vec::new();
    for (found, outcome) in moves.iter_mut().zip(outcomes) {
        are_kept.push(matches!(outcome, Outcome::Kept { .. }));
        match outcome {
            Outcome::Unseen | Outcome::Refuted { .. } => {}
            Outcome::StillReplaced(cause) => {
                found.grounds.evidence += &format!("; it is still replaced: {cause}");
                found.grounds.doubts.retain(Doubt::may_be_another_object);
            }
            Outcome::Kept { doubts, changes } => (found.grounds.doubts, found.changes) = (doubts, changes),
        }
    }
    let doubted = moves.iter().filter(|found| !found.grounds.doubts.is_empty()).map(|found| found.from.clone());
    let mut spread = resting_on(moves, doubted.collect());
    for (found, is_kept) in moves.iter_mut().zip(are_kept) {
        found
            .grounds
            .doubts
            .extend(spread.remove(&found.from).map(|address| Doubt::RestsOn { address, is_moving: true }));
        found.grade(is_kept);
    }
}

/// The moves that rest on any of `supports`, directly or not, each with the one that it rests on.
fn resting_on(moves: &[Move], mut supports: Vec<Address>) -> FxHashMap<Address, Address> {
    let mut dependents = FxHashMap::<&Address, Vec<&Address>>::default();
    // An object that is identified by its name needs no support, whichever way it was found.
    for found in moves.iter().filter(|found| !supports.is_empty() && !found.grounds.role.is_name()) {
        found.grounds.rests_on.iter().for_each(|support| dependents.entry(support).or_default().push(&found.from));
    }
    let (mut reached, mut found): (FxHashSet<Address>, _) = (supports.iter().cloned().collect(), FxHashMap::default());
    while let Some(support) = supports.pop() {
        for &dependent in dependents.get(&support).into_iter().flatten().filter(|&&from| reached.insert(from.clone())) {
            found.insert(dependent.clone(), support.clone());
            supports.push(dependent.clone());
        }
    }
    found
}

struct Reviewer<'r> {
    matching: &'r Matching<'r>,
    outputs: Outputs,
    /// The references that now lead to another object. Both ends of each are mapped to the object that holds it.
    repointed: FxHashMap<PriorId, PriorId>,
    refuted: FxHashMap<(PriorId, PlannedId), &'r Doubt>,
}

impl<'r> Reviewer<'r> {
    fn new(matching: &'r Matching<'r>) -> Self {
        let instances = &matching.instances;
        let moved = instances
            .blocks
            .iter()
            .filter(|block| block.priors.iter().any(|&prior| instances.priors[prior].was_moved()));
        let moved: Vec<_> = moved.collect();
        let outputs = Outputs::new(instances, &moved);
        let repointed = repointed_resources(instances, &moved)
            .into_iter()
            .flat_map(|(holder, held)| [(holder, holder), (held, holder)]);
        let refuted = matching.refuted.iter().map(|(prior, planned, doubt)| ((*prior, *planned), doubt)).collect();
        Self { matching, outputs, repointed: repointed.collect(), refuted }
    }

    /// A doubt that only this plan can show is added to `found` at once.
    fn outcome(&self, found: &mut Move) -> Outcome {
        let instances = &self.matching.instances;
        let refuted = |cause| Outcome::Refuted { cause, is_root_cause: true };
        let Some(planned) = instances.find_planned(&found.to) else { return Outcome::Unseen };
        let Some(prior) = instances.planned[planned].occupant else { return refuted(Refutation::NotFound) };
        let (change, grounds) = (instances.planned[planned].change, &mut found.grounds);
        let contradiction = (self.refuted.get(&(prior, planned)).map(|&doubt| doubt.clone()))
            .or_else(|| self.trade(prior, grounds.role))
            .or_else(|| self.against_hint(prior));
        if let Some(doubt) = contradiction.filter(|doubt| !grounds.doubts.contains(doubt)) {
            if !grounds.is_hinted
                && !grounds.role.may_be_name()
                && grounds.doubts.iter().any(Doubt::may_be_another_object)
            {
                return refuted(Refutation::contradicted(&doubt, instances.plan, change));
            }
            grounds.doubts.insert(0, doubt);
        }
        let changes = changes(instances, prior, planned);
        if matches!(change.action, Action::Replace | Action::CreateAndForget) {
            let is_known = |attribute: &str| changes.iter().any(|name| name.split('.').next() == Some(attribute));
            let cause = Refutation::replaced(instances.plan, change);
            return match change.is_tainted || grounds.is_hinted {
                true => Outcome::StillReplaced(cause.to_string()),
                false => Outcome::Refuted {
                    cause,
                    is_root_cause: change.forced_by.iter().any(|attribute| is_known(attribute)),
                },
            };
        }
        Outcome::Kept { doubts: self.open_doubts(prior, &grounds.doubts), changes }
    }

    /// The second plan may know a name that was unknown in the first, and that contradicts a hint.
    fn against_hint(&self, prior: PriorId) -> Option<Doubt> {
        self.matching.pairs[prior].as_ref()?.doubts.iter().find(|doubt| doubt.is_against_hint()).cloned()
    }

    /// The doubt that arises if an output or another object would get a different member's value after the moves.
    ///
    /// A changed reference is no doubt for an object that is identified by its name. A changed output always is.
    fn trade(&self, prior: PriorId, role: Role) -> Option<Doubt> {
        let holder = self
            .repointed
            .get(&prior)
            .filter(|&&holder| if holder == prior { !role.may_be_name() } else { !role.identifies() });
        let holder = holder.map(|&holder| self.matching.instances.priors[holder].address().to_string());
        self.outputs.trade(prior).or(holder).map(Doubt::Traded)
    }

    /// The doubts that remain after the second plan. If the second matching finds the pair again by evidence, its
    /// doubts replace most of the `earlier` ones.
    fn open_doubts(&self, prior: PriorId, earlier: &[Doubt]) -> Vec<Doubt> {
        let pair = self.matching.pairs[prior].as_ref();
        let is_found = pair.is_some_and(|pair| {
            matches!(
                pair.evidence,
                Evidence::Values | Evidence::Reference { .. } | Evidence::Output(_) | Evidence::KeyIsValue
            )
        });
        let carried = earlier.iter().filter_map(|doubt| match doubt {
            Doubt::MayBeEdit | Doubt::Traded(_) | Doubt::AgainstHint { .. } | Doubt::IgnoredIdentity { .. } => {
                Some(doubt.clone())
            }
            _ if is_found => None,
            Doubt::Guess => Some(Doubt::Lookalikes),
            _ => doubt.is_about_identity().then(|| doubt.clone()),
        });
        // That the second matching happens to find a pair by its index takes nothing from the first one's evidence.
        // The same goes for a renamed block, since this plan has plain values where the first showed references.
        let is_news = |doubt: &&Doubt| match doubt {
            Doubt::InStep => false,
            Doubt::MayBeRename => earlier.iter().any(Doubt::may_be_another_object),
            _ => doubt.is_about_identity(),
        };
        let later = pair.into_iter().flat_map(|pair| &pair.doubts).filter(is_news);
        let mut doubts: Vec<Doubt> = carried.chain(later.cloned()).collect();
        if self.outputs.confirms(prior) {
            doubts.retain(|doubt| {
                !matches!(doubt, Doubt::NoIdentity | Doubt::InStep | Doubt::Lookalikes | Doubt::MayBeRename)
            });
        }
        doubts
    }
}
