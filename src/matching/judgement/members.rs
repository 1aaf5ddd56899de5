//! Who a pair is: what identifies its member, against what in that member speaks against it.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::base::parallel;
use crate::base::text::mix;
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::{Doubt, Evidence};
use crate::matching::identity::{Conflict, Role};
use crate::matching::instances::{BlockId, ByPrior, PlannedId, PriorId};
use crate::matching::members::{alike, join};
use crate::matching::references::Strength;
use crate::model::address::Address;
use crate::model::history::OldItem;

pub enum Ruling {
    Holds,
    Doubted(Doubt),
    /// The pair is dropped, and so is all that rests on it.
    Refuted(Doubt),
}

pub struct MemberJudge<'j, 'a> {
    assignment: &'j Assignment<'a>,
    /// The strongest identity among the pairs that stay together with each object.
    roles: ByPrior<Role>,
    /// The strongest conflict in each member, and the object that has it.
    conflicts: FxHashMap<PriorId, (Conflict, PriorId)>,
    /// For each block: whether one of its objects is left over, and one of its addresses.
    left_over: Vec<(bool, bool)>,
    /// The blocks in which more than a setting or an index tells some instance from the others.
    identified: FxHashSet<BlockId>,
    /// The members in which some pair says who its object is.
    named: FxHashSet<PriorId>,
}

impl<'j, 'a> MemberJudge<'j, 'a> {
    pub fn new(assignment: &'j Assignment<'a>) -> Self {
        let instances = assignment.instances;
        let left_over = instances.blocks.iter().map(|block| {
            let has_open = block.priors.iter().any(|&prior| assignment.is_open(prior));
            (has_open, block.planned.iter().any(|&planned| assignment.is_free(planned)))
        });
        let (roles, left_over) = (member_roles(assignment), left_over.collect());
        let identified = assignment.pairs().filter(|pair| pair.identity.role >= Role::Detail);
        let identified = identified.map(|pair| instances.planned[pair.planned].block).collect();
        let named = assignment.pairs().filter(|pair| pair.identity.names_object() || pair.is_hinted);
        let named = named.map(|pair| assignment.members.of[pair.prior]).collect();
        let mut judge = Self { assignment, roles, conflicts: FxHashMap::default(), left_over, identified, named };
        let priors: Vec<PriorId> = instances.priors.indices().collect();
        let found: Vec<_> =
            parallel::map(&priors, |&prior| Some((judge.own_conflict(prior)?, prior))).flatten().collect();
        for own in found {
            judge
                .conflicts
                .entry(assignment.members.of[own.1])
                .and_modify(|known| *known = own.max(*known))
                .or_insert(own);
        }
        judge
    }

    /// An identifying value that changes, or that leaves while a newcomer takes its place.
    fn own_conflict(&self, prior: PriorId) -> Option<Conflict> {
        let (assignment, identities) = (self.assignment, self.assignment.identities);
        let Some(pair) = assignment.pair(prior) else {
            let block = &assignment.instances.blocks[assignment.instances.priors[prior].block];
            let has_newcomer = block.planned.is_empty() || self.left_over[assignment.instances.priors[prior].block].1;
            return identities.lost(prior).filter(|_| has_newcomer);
        };
        // A lone object that keeps its referrers is the same one, whatever becomes of its tags.
        let is_vouched_for = || {
            let is_lone =
                assignment.instances.blocks[assignment.instances.planned[pair.planned].block].planned.len() == 1;
            let verdict = assignment.verdict(prior, pair.planned);
            let mut referrers = verdict.agreeing().filter(|(check, _)| check.is_backwards);
            is_lone && referrers.any(|(_, other)| !assignment.is_moving(other))
        };
        let conflict = identities.conflicts(prior, pair.planned).into_iter().max();
        conflict.filter(|_| {
            assignment.is_moving(prior)
                && !matches!(pair.evidence, Evidence::Hint(_) | Evidence::OldCode(_))
                && !is_vouched_for()
        })
    }

    pub fn rule(&self, pair: &Pair) -> Ruling {
        if let Evidence::OldCode(item) = &pair.evidence {
            return self.old_code_doubt(pair, item).map_or(Ruling::Holds, Ruling::Doubted);
        }
        let rules =
            [Self::other_identity, Self::split_member, Self::may_be_edit, Self::no_identity, Self::may_be_rename];
        let mut rulings = rules.iter().map(|rule| rule(self, pair));
        rulings.find(|ruling| !matches!(ruling, Ruling::Holds)).unwrap_or(Ruling::Holds)
    }

    /// The old code shows the item, and not that a block with another name is the same block. A value that changes was
    /// edited. One that goes to another member speaks against the pair, unless the item shows that edit too.
    fn old_code_doubt(&self, pair: &Pair, item: &OldItem) -> Option<Doubt> {
        let instances = self.assignment.instances;
        let (from, to) = (&instances.priors[pair.prior].origin, instances.planned[pair.planned].address());
        let mut conflicts = self.assignment.identities.conflicts(pair.prior, pair.planned).into_iter();
        let is_unexplained = |conflict: &Conflict| {
            !item.edited.are_in(instances.priors[pair.prior].value(), |path| path == conflict.path)
        };
        if let Some(conflict) =
            conflicts.find(|conflict| conflict.is_traded && conflict.is_other_name() && is_unexplained(conflict))
        {
            let attribute = instances.attribute_name(pair.prior, conflict.path);
            return Some(Doubt::OtherIdentity { address: from.clone(), attribute });
        }
        let may_be_rename = is_renamed(from, to) && pair.identity.role < Role::Detail;
        item.caveat.clone().map(Doubt::OldCode).or(may_be_rename.then_some(Doubt::MayBeRename))
    }

    /// A leaver takes its key along, however well that would suit the newcomer.
    fn other_identity(&self, pair: &Pair) -> Ruling {
        let Some(&(conflict, at)) = self.conflicts.get(&self.assignment.members.of[pair.prior]) else {
            return Ruling::Holds;
        };
        let (instances, role) = (self.assignment.instances, self.roles[pair.prior]);
        let doubt = || {
            let (address, attribute) =
                (instances.priors[at].origin.clone(), instances.attribute_name(at, conflict.path));
            match conflict.is_ignored {
                true => Doubt::IgnoredIdentity { address, attribute },
                false => Doubt::OtherIdentity { address, attribute },
            }
        };
        let (is_name, is_named) = (conflict.role >= Role::Text, role >= Role::Text);
        // Text that all members keep may show that a key was renamed. Against a key, text that comes and goes does not.
        let is_weaker = role < if conflict.role == Role::Key { Role::Name } else { Role::Text };
        let is_outweighed = match role {
            Role::Key => conflict.role < Role::Key || at != pair.prior,
            // A number that every member keeps may be the identity, and the text a setting that goes up a ladder.
            Role::Text => conflict.role < Role::Number,
            _ => is_named && !is_name,
        };
        match () {
            () if pair.is_hinted || is_outweighed => Ruling::Holds,
            () if conflict.is_other_name() && is_weaker => Ruling::Refuted(doubt()),
            () => Ruling::Doubted(doubt()),
        }
    }

    /// An object that nothing identifies does not leave the rest of its member.
    fn split_member(&self, pair: &Pair) -> Ruling {
        let (assignment, members) = (self.assignment, self.assignment.members);
        let role = pair.identity.role;
        let verdict = assignment.verdict(pair.prior, pair.planned);
        let is_found_by_values = pair.evidence == Evidence::Values;
        let is_unsupported = role < Role::Detail
            && verdict.conflicts(if is_found_by_values { Strength::SameKey } else { Strength::Guess });
        if let Some(check) = verdict.conflicting().next().filter(|_| is_unsupported && verdict.refutes()) {
            let (attribute, is_backwards) = (check.link.attribute.clone(), check.is_backwards);
            return Ruling::Refuted(Doubt::OtherReference { attribute, is_backwards });
        }
        let (Some(from), Some(to)) = (members.prior_items[pair.prior], members.planned_items[pair.planned]) else {
            return Ruling::Holds;
        };
        let is_elsewhere = |leader: &&Pair| {
            let goes_to = members.planned_items[leader.planned];
            leader.identity.role.outranks(role) && goes_to.is_some_and(|item| item.in_step != to.in_step)
        };
        let is_sure = role.is_number() || role >= Role::Name || verdict.agreeing().next().is_some();
        match assignment.leader(from.in_step).filter(|_| !is_sure).filter(is_elsewhere) {
            Some(leader) => {
                Ruling::Doubted(Doubt::SplitsMember(assignment.instances.priors[leader.prior].origin.clone()))
            }
            None => Ruling::Holds,
        }
    }

    /// Updates that look like a shift may be just the edits that the plan says they are.
    fn may_be_edit(&self, pair: &Pair) -> Ruling {
        let (instances, role) = (self.assignment.instances, self.roles[pair.prior]);
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let is_named = |planned: PlannedId| {
            instances.planned[planned].occupant.is_some() && !instances.planned[planned].is_held_by_position
        };
        let displaces_named = is_named(pair.planned) || prior.planned_at.is_some_and(is_named);
        let is_edit =
            instances.is_edit_in_place(pair.planned) && planned.change.previous.is_none() && role < Role::Name;
        let is_doubted = prior.planned_at != Some(pair.planned)
            && !pair.is_hinted
            && (is_edit || (displaces_named && role < Role::Key));
        if is_doubted { Ruling::Doubted(Doubt::MayBeEdit) } else { Ruling::Holds }
    }

    /// Pairs that were found through a neighbour need none of their own: they fall with that neighbour.
    fn no_identity(&self, pair: &Pair) -> Ruling {
        let (instances, role) = (self.assignment.instances, self.roles[pair.prior]);
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let is_same_block = if prior.was_moved() {
            prior.origin.block() == planned.address().block()
        } else {
            prior.block == planned.block
        };
        let ((has_leaver, _), (_, has_newcomer)) = (self.left_over[prior.block], self.left_over[planned.block]);
        let is_lone = instances.blocks[prior.block].priors.len() == 1
            && instances.blocks[planned.block].planned.len() == 1
            && prior.origin.key_names().next().is_none();
        let items = &self.assignment.members.prior_items;
        let doubt = match (&pair.evidence, role) {
            _ if pair.is_hinted => None,
            // Within one module instance, there is only one list.
            (&Evidence::InStep(leader), _) if items[leader] == items[pair.prior] => None,
            (Evidence::InStep(_), _) if pair.identity.role < Role::Detail => Some(Doubt::InStep),
            (Evidence::OnlyCandidate, Role::Setting)
                if is_same_block || prior.origin.name == planned.address().name && !pair.rests_on.is_empty() =>
            {
                None
            }
            (Evidence::OnlyCandidate, _) if role.is_setting() => Some(Doubt::MayBeRename),
            (Evidence::Values, Role::Setting) if is_same_block && is_lone => None,
            // With no deciding value, it may be the one that has 0 or "" where the others have their numbers or names.
            (Evidence::Values, Role::Setting)
                if !pair.identity.deciding.is_empty() || !self.identified.contains(&planned.block) =>
            {
                Some(Doubt::NoIdentity)
            }
            (Evidence::Values, Role::Setting | Role::Index) if has_leaver || has_newcomer => Some(Doubt::NoIdentity),
            (Evidence::Values, Role::Detail) if pair.identity.is_one_number && has_leaver && has_newcomer => {
                Some(Doubt::NoIdentity)
            }
            _ => None,
        };
        doubt.map_or(Ruling::Holds, Ruling::Doubted)
    }

    /// Two lone blocks may both have the value `"v1"`, or both refer to the database, and yet do different things.
    fn may_be_rename(&self, pair: &Pair) -> Ruling {
        let (assignment, instances) = (self.assignment, self.assignment.instances);
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let (from, to) = (&prior.origin, planned.address());
        let is_named = |object: PriorId| self.named.contains(&assignment.members.of[object]);
        let is_weak =
            pair.identity.is_lone_value && matches!(pair.evidence, Evidence::Values | Evidence::OnlyCandidate);
        let has_other_key = from.key_names().zip(to.key_names()).any(|(old, new)| old != new);
        let is_vouched_for = || {
            assignment
                .verdict(pair.prior, pair.planned)
                .agreeing()
                .any(|(check, other)| if assignment.is_moving(other) { is_named(other) } else { check.is_backwards })
        };
        let is_doubted = is_weak && (is_renamed(from, to) || has_other_key) && !is_named(pair.prior);
        if is_doubted && !is_vouched_for() { Ruling::Doubted(Doubt::MayBeRename) } else { Ruling::Holds }
    }
}

/// Whether the block or a module call around it has another name. To move into a module, or out of one, is no rename.
fn is_renamed(from: &Address, to: &Address) -> bool {
    from.name != to.name || (from.module.len() == to.module.len() && from.block() != to.block())
}

/// An object shares in the identity of those that it is tied to both before and after the moves.
fn member_roles(assignment: &Assignment<'_>) -> ByPrior<Role> {
    let (instances, members) = (assignment.instances, assignment.members);
    let items = assignment.pairs().filter_map(|pair| {
        let (from, to) = (members.prior_items[pair.prior]?, members.planned_items[pair.planned]);
        let module = || FxBuildHasher.hash_one(&instances.planned[pair.planned].address().module);
        Some((mix(from.in_step, to.map_or_else(module, |item| item.in_step)), pair.prior))
    });
    let held = |pair: &Pair| {
        let verdict = assignment.forward_verdict(pair.prior, pair.planned);
        verdict.agreeing().map(|(_, other)| (pair.prior, other)).collect::<Vec<_>>()
    };
    let ties = assignment.pairs().flat_map(held).filter(|tie| members.ties.contains(tie));
    let together = join(instances, ties.chain(alike(items)));
    let mut strongest = instances.by_prior(Role::Setting);
    for pair in assignment.pairs() {
        let is_named = !assignment.is_moving(pair.prior) && !instances.planned[pair.planned].is_held_by_position;
        let role = if is_named || matches!(pair.evidence, Evidence::Hint(_) | Evidence::OldCode(_)) {
            Role::Key
        } else {
            pair.identity.role
        };
        strongest[together[pair.prior]] = strongest[together[pair.prior]].max(role);
    }
    together.iter().map(|&first| strongest[first]).collect()
}
