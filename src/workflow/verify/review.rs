//! What a second plan says about each move. It shows that an object is kept, and not who it is.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::{Doubt, Evidence, Matching, Outputs, PlannedId, PriorId, Role};
use crate::model::address::Address;
use crate::model::change::Action;
use crate::report::{Move, Refutation, changes};

enum Verdict {
    /// The plan stopped short of it, or was targeted elsewhere.
    Unseen,
    /// It is replaced, but not for being moved.
    StillReplaced(String),
    Kept {
        doubts: Vec<Doubt>,
        changes: Vec<String>,
    },
    /// `is_root_cause` is false where it is replaced only for an unknown value, which another move may yet explain.
    Refuted {
        cause: Refutation,
        is_root_cause: bool,
    },
}

/// Drops the moves that the second plan refutes and returns them; or if there are none, grades them all.
/// `matching` is that of the second plan, in which each moved object is the occupant of its address.
pub fn review(moves: &mut Vec<Move>, matching: &Matching<'_>) -> Vec<(Move, Refutation)> {
    let reviewer = Reviewer::new(matching);
    let verdicts: Vec<Verdict> = moves.iter_mut().map(|found| reviewer.verdict(found)).collect();
    let has_root_cause = verdicts.iter().any(|verdict| matches!(verdict, Verdict::Refuted { is_root_cause: true, .. }));
    let mut causes = FxHashMap::default();
    for (found, verdict) in moves.iter().zip(&verdicts) {
        if let Verdict::Refuted { cause, is_root_cause } = verdict
            && *is_root_cause == has_root_cause
        {
            causes.insert(found.from.clone(), cause.clone());
        }
    }
    if causes.is_empty() {
        grade(moves, verdicts);
        return Vec::new();
    }
    // A member that is sure, and only replaced, keeps its password. One that was a guess takes all of it along.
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

fn grade(moves: &mut [Move], verdicts: Vec<Verdict>) {
    let mut are_kept = Vec::new();
    for (found, verdict) in moves.iter_mut().zip(verdicts) {
        are_kept.push(matches!(verdict, Verdict::Kept { .. }));
        match verdict {
            Verdict::Unseen | Verdict::Refuted { .. } => {}
            Verdict::StillReplaced(cause) => {
                found.grounds.evidence += &format!("; it is still replaced: {cause}");
                found.grounds.doubts.retain(Doubt::may_be_another_object);
            }
            Verdict::Kept { doubts, changes } => (found.grounds.doubts, found.changes) = (doubts, changes),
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
    // One that has a name of its own needs no support, whichever way it was found.
    for found in moves.iter().filter(|found| !supports.is_empty() && !found.grounds.role.is_name()) {
        found.grounds.rests_on.iter().for_each(|support| dependents.entry(support).or_default().push(&found.from));
    }
    let (mut reached, mut found): (FxHashSet<Address>, _) = (supports.iter().cloned().collect(), FxHashMap::default());
    while let Some(support) = supports.pop() {
        for &dependent in dependents.get(&support).into_iter().flatten().filter(|own| reached.insert((**own).clone())) {
            found.insert(dependent.clone(), support.clone());
            supports.push(dependent.clone());
        }
    }
    found
}

struct Reviewer<'r> {
    matching: &'r Matching<'r>,
    outputs: Outputs,
    /// For both ends of each reference that now leads to another object: who holds it.
    repointed: FxHashMap<PriorId, PriorId>,
    refuted: FxHashMap<(PriorId, PlannedId), &'r Doubt>,
}

impl<'r> Reviewer<'r> {
    fn new(matching: &'r Matching<'r>) -> Self {
        let instances = &matching.instances;
        let moved =
            instances.blocks.iter().filter(|block| block.priors.iter().any(|&own| instances.priors[own].was_moved()));
        let moved: Vec<_> = moved.collect();
        let outputs = Outputs::new(instances, &moved);
        let repointed = Outputs::repointed(instances, &moved)
            .into_iter()
            .flat_map(|(holder, held)| [(holder, holder), (held, holder)]);
        let refuted = matching.refuted.iter().map(|(prior, planned, doubt)| ((*prior, *planned), doubt)).collect();
        Self { matching, outputs, repointed: repointed.collect(), refuted }
    }

    /// A doubt that only this plan can show is added to `found` at once.
    fn verdict(&self, found: &mut Move) -> Verdict {
        let instances = &self.matching.instances;
        let refuted = |cause| Verdict::Refuted { cause, is_root_cause: true };
        let Some(planned) = instances.find_planned(&found.to) else { return Verdict::Unseen };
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
                true => Verdict::StillReplaced(cause.to_string()),
                false => Verdict::Refuted {
                    cause,
                    is_root_cause: change.forced_by.iter().any(|attribute| is_known(attribute)),
                },
            };
        }
        Verdict::Kept { doubts: self.open_doubts(prior, &grounds.doubts), changes }
    }

    /// This plan may know a name that the first did not.
    fn against_hint(&self, prior: PriorId) -> Option<Doubt> {
        self.matching.pairs[prior].as_ref()?.doubts.iter().find(|doubt| doubt.is_against_hint()).cloned()
    }

    /// A name of its own outweighs a reference that changes, but not an output that gives its value to another.
    fn trade(&self, prior: PriorId, role: Role) -> Option<Doubt> {
        let holder = self
            .repointed
            .get(&prior)
            .filter(|&&holder| if holder == prior { !role.may_be_name() } else { !role.identifies() });
        let holder = holder.map(|&holder| self.matching.instances.priors[holder].address().to_string());
        self.outputs.trade(prior).or(holder).map(Doubt::Traded)
    }

    /// Where the second matching finds the pair again by evidence, its doubts replace the first one's.
    fn open_doubts(&self, prior: PriorId, earlier: &[Doubt]) -> Vec<Doubt> {
        let pair = self.matching.pairs[prior].as_ref();
        let is_found = pair.is_some_and(|pair| {
            matches!(pair.evidence, Evidence::Values | Evidence::Reference { .. } | Evidence::Output(_) | Evidence::Key)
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
