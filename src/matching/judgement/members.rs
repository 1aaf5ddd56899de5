//! Checks whether a move takes the right object.
//!
//! An object is not judged alone, because the objects of a member stand or fall together. A password has no name, but
//! it is Ann's if the user that refers to it is Ann. [`MemberJudge::objection`] lists the rules.
//!
//! The rules use two roles. `pair_role` comes from the values that this one pair shares. `member_role` is the strongest
//! among the objects that are in one member both before and after the moves, so an object gets no support from those
//! that it parts from. What speaks against a move counts from the whole old member.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Objection;
use crate::address::Address;
use crate::base::parallel;
use crate::base::text::mix;
use crate::matching::identity::{Conflict, Weight};
use crate::matching::members::join;
use crate::matching::references::Strength;
use crate::matching::{Assignment, BlockId, ByPrior, Doubt, Evidence, Pair, PlannedId, PriorId, Role};
use crate::model::history::OldItem;

pub struct MemberJudge<'j, 'a> {
    assignment: &'j Assignment<'a>,
    /// For each object: the strongest role among the objects that are in its member both before and after the moves.
    member_roles: ByPrior<Role>,
    /// For each member: its strongest conflict, and the object that has it.
    conflicts: FxHashMap<PriorId, (Conflict, PriorId)>,
    /// The members in which some pair has a name or a hint.
    named_members: FxHashSet<PriorId>,
    blocks_with_unpaired_object: FxHashSet<BlockId>,
    blocks_with_free_instance: FxHashSet<BlockId>,
    /// The new blocks in which more than a setting or an index tells some instance apart.
    blocks_with_identity: FxHashSet<BlockId>,
}

impl<'j, 'a> MemberJudge<'j, 'a> {
    pub fn new(assignment: &'j Assignment<'a>) -> Self {
        let (instances, member_of) = (assignment.instances, &assignment.members.first_of_member);
        let named = assignment.pairs().filter(|pair| pair.identity.sets_object_apart() || pair.rests_on_hint);
        let with_identity = assignment.pairs().filter(|pair| pair.identity.role.tells_apart());
        let mut judge = Self {
            assignment,
            member_roles: member_roles(assignment),
            conflicts: FxHashMap::default(),
            named_members: named.map(|pair| member_of[pair.prior]).collect(),
            blocks_with_unpaired_object: assignment.unpaired().map(|prior| instances[prior].block).collect(),
            blocks_with_free_instance: assignment.free().map(|planned| instances[planned].block).collect(),
            blocks_with_identity: with_identity.map(|pair| instances[pair.planned].block).collect(),
        };
        let priors: Vec<PriorId> = instances.priors.indices().collect();
        let conflicts: Vec<_> =
            parallel::map(&priors, |&prior| Some((judge.conflict_of(prior)?, prior))).flatten().collect();
        for (conflict, prior) in conflicts {
            let strongest = judge.conflicts.entry(member_of[prior]).or_insert((conflict, prior));
            *strongest = (conflict, prior).max(*strongest);
        }
        judge
    }

    /// Tries the rules in order, and returns the first objection to the move.
    pub fn objection(&self, pair: &Pair) -> Option<Objection> {
        if let Evidence::OldCode(item) = &pair.evidence {
            return self.old_code_doubt(pair, item).map(Objection::Doubt);
        }
        self.member_changes_name(pair)
            .or_else(|| self.refers_to_other_member(pair).map(Objection::Refutation))
            .or_else(|| self.leaves_its_member(pair).map(Objection::Doubt))
            .or_else(|| self.may_be_edit(pair).map(Objection::Doubt))
            .or_else(|| self.lacks_identity(pair).map(Objection::Doubt))
            .or_else(|| self.may_be_other_block(pair).map(Objection::Doubt))
    }

    /// The strongest identifying value that this object changes or loses. Such a value is a sign that one member is
    /// removed and another added, rather than that one member moves.
    fn conflict_of(&self, prior: PriorId) -> Option<Conflict> {
        let (assignment, instances) = (self.assignment, self.assignment.instances);
        let Some(pair) = assignment.pair(prior) else {
            // The object's name disappears. That matters only if one list item may have been removed and another added.
            let may_have_replacement_item = instances.old_block(prior).planned.is_empty()
                || self.blocks_with_free_instance.contains(&instances[prior].block);
            return assignment.identities.lost_name(prior).filter(|_| may_have_replacement_item);
        };
        if !assignment.is_moving(prior) || matches!(pair.evidence, Evidence::Hint(_) | Evidence::OldCode(_)) {
            return None;
        }
        // The only instance of a block is the same object if an unmoved resource refers to it before and after.
        let keeps_its_referrer = || {
            let checks = assignment.check_references(prior, pair.planned);
            instances.new_block(pair.planned).planned.len() == 1
                && checks.agreeing().any(|(check, referrer)| check.is_incoming && !assignment.is_moving(referrer))
        };
        assignment.identities.conflicts(prior, pair.planned).into_iter().max().filter(|_| !keeps_its_referrer())
    }

    /// The old code has shown which list item the object was made for. Three things can still be wrong.
    fn old_code_doubt(&self, pair: &Pair, item: &OldItem) -> Option<Doubt> {
        let instances = self.assignment.instances;
        let (object, to) = (&instances[pair.prior], instances[pair.planned].address());
        // The object's name goes to another instance, and no edit of the item explains that.
        let is_unexplained = |conflict: &Conflict| {
            conflict.is_traded
                && conflict.shows_names_differ()
                && !item.edited.are_in(object.value(), |path| path == conflict.path)
        };
        if let Some(conflict) =
            self.assignment.identities.conflicts(pair.prior, pair.planned).into_iter().find(is_unexplained)
        {
            let attribute = instances.attribute_name(pair.prior, conflict.path);
            return Some(Doubt::OtherIdentity { address: object.real_address.clone(), attribute });
        }
        // The commit may not be the one that made the state.
        if let Some(caveat) = &item.caveat {
            return Some(Doubt::OldCode(caveat.clone()));
        }
        // A block with another name may count the same list and yet do something else.
        (is_renamed(&object.real_address, to) && !pair.identity.role.tells_apart()).then_some(Doubt::MayBeRename)
    }

    /// Objects to a move if something in its member changes or loses its name. If the user Bob is removed and Cy is
    /// added, Bob's password must not move to Cy, even though both passwords have the same length.
    fn member_changes_name(&self, pair: &Pair) -> Option<Objection> {
        let instances = self.assignment.instances;
        let &(conflict, object) =
            self.conflicts.get(&self.assignment.members.first_of_member[pair.prior]).filter(|_| !pair.rests_on_hint)?;
        let doubt = || {
            let (address, attribute) =
                (instances[object].real_address.clone(), instances.attribute_name(object, conflict.path));
            match conflict.is_ignored {
                true => Doubt::IgnoredIdentity { address, attribute },
                false => Doubt::OtherIdentity { address, attribute },
            }
        };
        match conflict.weigh(self.member_roles[pair.prior], object == pair.prior) {
            Weight::Outweighed => None,
            Weight::RaisesDoubt => Some(Objection::Doubt(doubt())),
            Weight::Refutes => Some(Objection::Refutation(doubt())),
        }
    }

    /// Refutes the move of an object without a name if its references lead elsewhere. A backup that refers to Ann's
    /// database does not belong at the instance that will refer to Bob's.
    fn refers_to_other_member(&self, pair: &Pair) -> Option<Doubt> {
        if pair.identity.role.tells_apart() {
            return None;
        }
        // A guessed reference does not overrule equal values.
        let weakest = if pair.evidence == Evidence::Values { Strength::SameKey } else { Strength::Guess };
        let checks = self.assignment.check_references(pair.prior, pair.planned);
        let check = checks.conflicting().find(|check| check.link.strength >= weakest)?;
        let (attribute, is_incoming) = (check.link.attribute.clone(), check.is_incoming);
        Some(Doubt::OtherReference { attribute, is_incoming })
    }

    /// Doubts a move that separates an object from a better identified one of its member, as when `disk[0]` goes to
    /// `["bob"]` while `server[0]` goes to `["ann"]`.
    fn leaves_its_member(&self, pair: &Pair) -> Option<Doubt> {
        let (assignment, members, pair_role) = (self.assignment, self.assignment.members, pair.identity.role);
        let (from, to) = (members.prior_items[pair.prior]?, members.planned_items[pair.planned]?);
        let leader =
            assignment.leader(from.across_blocks_in_step).filter(|leader| leader.identity.role.outranks(pair_role))?;
        let goes_elsewhere = members.planned_items[leader.planned]?.across_blocks_in_step != to.across_blocks_in_step;
        // A name, a number that all members keep, or an agreeing reference is reason enough to go another way.
        let has_reason = || {
            pair_role.is_name()
                || pair_role.is_number()
                || assignment.check_references(pair.prior, pair.planned).agreeing().next().is_some()
        };
        (goes_elsewhere && !has_reason())
            .then(|| Doubt::SplitsMember(assignment.instances[leader.prior].real_address.clone()))
    }

    /// Doubts a move where the plan may be right as it is, because someone has simply edited the values.
    fn may_be_edit(&self, pair: &Pair) -> Option<Doubt> {
        let (instances, member_role) = (self.assignment.instances, self.member_roles[pair.prior]);
        let (present, instance) = (instances[pair.prior].planned_at, &instances[pair.planned]);
        if pair.rests_on_hint || present == Some(pair.planned) {
            return None;
        }
        // A list keeps its length and is updated in place, as from `a, b, c` to `b, c, d`. Only a name shows a shift.
        let is_update =
            instances.is_edit_in_place(pair.planned) && instance.change.previous.is_none() && !member_role.is_name();

        // The move takes an object from a key such as `["ann"]`, or displaces one there. Only the key can justify that.
        let is_there_by_name =
            |planned: PlannedId| instances[planned].occupant.is_some() && !instances[planned].occupant_may_be_wrong;
        let overrules_key =
            (is_there_by_name(pair.planned) || present.is_some_and(is_there_by_name)) && !member_role.is_in_key();
        (is_update || overrules_key).then_some(Doubt::MayBeEdit)
    }

    /// Doubts a move whose evidence does not say which object it is. A pair that was found through a reference or a
    /// module instance is not checked, because it shares the doubts of the pair that it rests on.
    fn lacks_identity(&self, pair: &Pair) -> Option<Doubt> {
        let items = &self.assignment.members.prior_items;
        match pair.evidence {
            _ if pair.rests_on_hint => None,
            // The two items are equal if both objects lie in one module instance, and then they surely belong together.
            // If they differ, the objects only have the same index in two blocks, so it is an assumption.
            Evidence::InStep(leader) if items[leader] != items[pair.prior] && !pair.identity.role.tells_apart() => {
                Some(Doubt::InStep)
            }
            Evidence::OnlyCandidate if self.member_roles[pair.prior].is_setting() && !self.is_same_block(pair) => {
                Some(Doubt::MayBeRename)
            }
            Evidence::Values if self.are_values_too_weak(pair) => Some(Doubt::NoIdentity),
            _ => None,
        }
    }

    /// Whether a pair that was found by its values shares only settings, an index or one number, where that matters.
    fn are_values_too_weak(&self, pair: &Pair) -> bool {
        let (instances, member_role) = (self.assignment.instances, self.member_roles[pair.prior]);
        let (object, instance) = (&instances[pair.prior], &instances[pair.planned]);
        let member_leaves = self.blocks_with_unpaired_object.contains(&object.block);
        let member_joins = self.blocks_with_free_instance.contains(&instance.block);
        if member_role.is_setting() {
            // A block's only object gets its first key, as `a` does with `a["main"]`. It cannot be another one.
            let gains_key = self.is_same_block(pair)
                && instances.old_block(pair.prior).priors.len() == 1
                && instances.new_block(pair.planned).planned.len() == 1
                && object.real_address.key_names().next().is_none();
            if gains_key {
                return false;
            }
            // `0`, `""` and `null` are not compared, so a firewall rule with port 0 shares no value with its instance.
            // It is safe all the same if values tell other instances of the block apart, and no member comes or goes.
            let shares_no_value = pair.identity.deciding.is_empty();
            let others_are_identified = self.blocks_with_identity.contains(&instance.block);
            let is_the_one_left = shares_no_value && others_are_identified && !member_leaves && !member_joins;
            !is_the_one_left
        } else if member_role.is_index() {
            // `db-1` stays with its member only as long as the list keeps its members.
            member_leaves || member_joins
        } else {
            // Quotas that go from `10, 20` to `20, 30` may be two edits, or one member that leaves and one that joins.
            !member_role.identifies() && pair.identity.is_one_number && member_leaves && member_joins
        }
    }

    /// Doubts a move between two blocks with one instance each, if no name connects them. Both may have the value
    /// `"v1"`, and yet do different things.
    fn may_be_other_block(&self, pair: &Pair) -> Option<Doubt> {
        let (assignment, instances) = (self.assignment, self.assignment.instances);
        let (from, to) = (&instances[pair.prior].real_address, instances[pair.planned].address());
        let is_weak =
            pair.identity.is_lone_weak_match && matches!(pair.evidence, Evidence::Values | Evidence::OnlyCandidate);
        let has_other_name = is_renamed(from, to) || from.key_names().zip(to.key_names()).any(|(old, new)| old != new);
        // A weak pair does not name its member, so for the pair itself this asks about the other objects of the member.
        let is_in_named_member =
            |object: PriorId| self.named_members.contains(&assignment.members.first_of_member[object]);
        // A neighbour confirms the pair if it moves and is named, or if it stays and refers to the object.
        let is_confirmed = || {
            let checks = assignment.check_references(pair.prior, pair.planned);
            checks.agreeing().any(|(check, neighbour)| match assignment.is_moving(neighbour) {
                true => is_in_named_member(neighbour),
                false => check.is_incoming,
            })
        };
        (is_weak && has_other_name && !is_in_named_member(pair.prior) && !is_confirmed()).then_some(Doubt::MayBeRename)
    }

    fn is_same_block(&self, pair: &Pair) -> bool {
        let (object, instance) = (&self.assignment.instances[pair.prior], &self.assignment.instances[pair.planned]);
        if object.was_moved() {
            object.real_address.block() == instance.address().block()
        } else {
            object.block == instance.block
        }
    }
}

/// Whether the block or a module call around it has another name. Moving into a module or out of one is no rename.
fn is_renamed(from: &Address, to: &Address) -> bool {
    from.name != to.name || (from.module.len() == to.module.len() && from.block() != to.block())
}

/// Gives each object the strongest role among the objects that are in its member both before and after the moves. A
/// password that stays with a named user counts as named too.
fn member_roles(assignment: &Assignment<'_>) -> ByPrior<Role> {
    let (instances, members) = (assignment.instances, assignment.members);
    // Objects stay together if they go from the same item to the same item, or if a reference between them still holds.
    let old_and_new_item = |pair: &Pair| {
        let (from, to) = (members.prior_items[pair.prior]?, members.planned_items[pair.planned]);
        let module = || FxBuildHasher.hash_one(&instances[pair.planned].address().module);
        Some((pair.prior, mix(from.across_blocks_in_step, to.map_or_else(module, |item| item.across_blocks_in_step))))
    };
    let lasting_references = |pair: &Pair| {
        let checks = assignment.check_outgoing_references(pair.prior, pair.planned);
        checks.agreeing().map(|(_, neighbour)| (pair.prior, neighbour)).collect::<Vec<_>>()
    };
    let references =
        assignment.pairs().flat_map(lasting_references).filter(|reference| members.one_to_one.contains(reference));
    let first_of = join(instances, references, assignment.pairs().filter_map(old_and_new_item));

    let mut strongest = instances.by_prior(Role::default());
    for pair in assignment.pairs() {
        let keeps_its_key = !assignment.is_moving(pair.prior) && !instances[pair.planned].occupant_may_be_wrong;
        let is_given = keeps_its_key || matches!(pair.evidence, Evidence::Hint(_) | Evidence::OldCode(_));
        let role = if is_given { Role::GIVEN } else { pair.identity.role };
        if role.outranks(strongest[first_of[pair.prior]]) {
            strongest[first_of[pair.prior]] = role;
        }
    }
    first_of.iter().map(|&first| strongest[first]).collect()
}
