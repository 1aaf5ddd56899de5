//! Sorts what a plan changes after the removal of members: their own objects, consumers of the pool, and the rest.
//!
//! A consumer, such as a monitor of all servers, rightly changes. It loses the member, and keeps the others.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::finder::Finder;
use super::passed_values;
use crate::address::{Address, Key, ModulePath, Target};
use crate::base::text::escape::quoted;
use crate::code::{Node, Symbol};
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::value::Value;
use crate::render::removal::{Removal, SideEffect};
use crate::rewrite::convert::Moves;
use crate::rewrite::pools::{Draft, Member, Pool, Root};
use crate::workflow::change_set::Baseline;
use crate::workflow::plan_diff::PlanDiff;

/// The members of one pool in one instance of its module.
struct Roster {
    /// The pool's blocks, as targets without a key.
    blocks: Vec<Target>,
    keys: Vec<String>,
    leaving: BTreeSet<String>,
    key_finder: Finder,
    id_finder: Finder,
}

/// The keys of the members that something mentions.
#[derive(Default)]
struct Mentions<'r> {
    leaving: BTreeSet<&'r str>,
    staying: BTreeSet<&'r str>,
}

struct Judge<'j> {
    rosters: Vec<Roster>,
    pools: Vec<&'j Pool>,
    /// The code without the members, its root module in the members' environment, and its plan.
    draft: &'j Draft,
    root: &'j Root,
    plan: &'j Plan,
}

/// The objects that today's plan declares for each member of a pool. `module` is the path after the moves.
pub fn objects_by_key<'p>(
    plan: &'p Plan,
    moves: &Moves,
    draft: &Draft,
    pool: &Pool,
    module: &ModulePath,
) -> BTreeMap<String, Vec<&'p Change>> {
    let (blocks, mut objects) = (blocks_of(draft, pool, module), BTreeMap::<_, Vec<_>>::new());
    let names: BTreeSet<_> = blocks.iter().map(Symbol::of).collect();
    for change in plan.changes.iter().filter(|change| {
        change.is_declared() && Symbol::all_around(&change.address).any(|block| names.contains(&block))
    }) {
        key_in(&blocks, &moves.carry(&change.address))
            .into_iter()
            .for_each(|key| objects.entry(key.into()).or_default().push(change));
    }
    objects
}

fn blocks_of(draft: &Draft, pool: &Pool, module: &ModulePath) -> Vec<Target> {
    targets(draft, pool, &pool.blocks(draft), module)
}

/// The blocks of these names in one instance of the pool's module, as targets without a key.
fn targets(draft: &Draft, pool: &Pool, names: &[String], module: &ModulePath) -> Vec<Target> {
    names.iter().filter_map(|name| draft.module(&pool.folder)?.block(name)?.address(module, Key::None)).collect()
}

/// The key of the instance of one of `blocks` that an object is, or is inside.
fn key_in<'a>(blocks: &[Target], address: &'a Address) -> Option<&'a str> {
    let block = blocks.iter().find(|block| block.covers(address))?;
    Some(address.keys().nth(block.parent().len())?.name()?)
}

pub fn names_of(members: &[Member<'_>]) -> Vec<String> {
    members.iter().map(|member| member.key.clone()).unique().collect()
}

/// Counts it as a side effect if the members' own blocks lose an instance in another call of their module.
///
/// Two calls may share one default. Whoever deletes an entry from it by hand means both, but an address names only one.
pub fn spare_other_calls(removal: &mut Removal, draft: &Draft, members: &[Member<'_>]) {
    let root = &draft.roots[members[0].environment];
    let is_in_other_call = |address: &mut Address| {
        Symbol::all_around(address).enumerate().any(|(depth, block)| {
            let of_block = |member: &&Member<'_>| {
                root.folders.get(&block.module) == Some(&member.pool.folder)
                    && member.pool.blocks(draft).contains(&block.name)
            };
            let mut named = members.iter().filter(of_block).peekable();
            named.peek().is_some() && named.all(|member| *member.module != address.module[..depth])
        })
    };
    let spared = removal.destroyed.extract_if(.., is_in_other_call).map(|address| SideEffect {
        position: root.code.position(&address),
        address,
        action: Action::Delete,
        cause: "it is in another call of the module, which shares the list".into(),
    });
    removal.side_effects.extend(spared);
}

/// The member's objects in the blocks that have several for each member, such as one attachment for each port.
///
/// A block counts only if each of its objects names just one member.
pub fn objects_in_multiples(baseline: &Baseline<'_>, moves: &Moves, draft: &Draft, member: &Member<'_>) -> Vec<Target> {
    let (roster, mut found) = (Roster::new(&baseline.plan, moves, draft, &[member]), Vec::new());
    for block in targets(draft, member.pool, &member.pool.multiples(draft), &member.module) {
        let is_in_block = |change: &&Change| change.is_declared() && block.covers(&moves.carry(&change.address));
        let with_owner = |change: &Change| {
            let owners = &roster.key_finder.find_in(&change.before) | &roster.id_finder.find_in(&change.before);
            let (owner, address) = (owners.into_iter().exactly_one().ok()?, &change.address);
            let instance = address.module.get(..=member.module.len()).map(|call| Target::Module(call.into()));
            Some((&roster.keys[owner], instance.unwrap_or_else(|| Target::Resource(address.clone()))))
        };
        let owned: Option<Vec<_>> = baseline.plan.changes.iter().filter(is_in_block).map(with_owner).collect();
        found.extend(owned.into_iter().flatten().filter(|(key, _)| **key == member.key).map(|(_, instance)| instance));
    }
    found
}

/// `removed` is the draft without the members, and `plan` is its plan.
pub fn of(baseline: &Baseline<'_>, moves: &Moves, removed: &Draft, members: &[Member<'_>], plan: &Plan) -> Removal {
    let pools = members.iter().into_group_map_by(|member| (&member.pool.folder, &member.pool.block, &member.module));
    let rosters = pools.into_values().map(|leaving| Roster::new(&baseline.plan, moves, removed, &leaving));
    let judge = Judge {
        rosters: rosters.collect(),
        pools: members.iter().map(|member| member.pool).collect(),
        draft: removed,
        root: &removed.roots[baseline.environment.index],
        plan,
    };
    let diff = PlanDiff::between(&baseline.plan, plan, |address| moves.carry(address));
    let objection_to_output = |name: &&String| {
        let [old, new] = [&*baseline.plan, plan].map(|plan| Some(&plan.outputs.get(*name)?.after));
        Some(((*name).clone(), format!("it {}", judge.passed_value(old?, new?)?)))
    };
    let mut removal = Removal {
        members: names_of(members),
        shifted_outputs: diff.outputs.iter().filter_map(objection_to_output).collect(),
        outputs: diff.outputs.into_iter().cloned().collect(),
        ..Removal::default()
    };
    let changes = match baseline.environment.is_applied() {
        true => diff.objects.into_iter().cloned().collect(),
        false => once_applied(&baseline.plan, moves, plan, diff.objects),
    };
    for change in &changes {
        let (address, action) = (change.address.clone(), change.action);
        // The old plan would have created it, and the new one no longer does.
        let is_called_off = action == Action::Create && plan.change_at(&address).is_none();
        match judge.objection_to(change, is_called_off) {
            Some(cause) => {
                let held = judge.mentions(&change.before);
                let is_instance = address.keys().any(|key| *key != Key::None);
                removal.held.extend(
                    (is_instance && held.staying.is_empty() && !held.leaving.is_empty())
                        .then(|| change.stored_at().clone()),
                );
                removal.shifted.extend(
                    judge
                        .vanished_instance(&address)
                        .filter(|instance| instance.key().index().is_some())
                        .as_ref()
                        .map(Symbol::of),
                );
                removal.side_effects.push(SideEffect {
                    position: baseline.environment.code().position(&address),
                    address,
                    action,
                    cause,
                });
            }
            None if is_called_off => {}
            None if action == Action::Delete => removal.destroyed.push(address),
            None => removal.consumers.push((address, action)),
        }
    }
    for member in members {
        let instance = member.address(removed, &member.pool.block);
        let stays = instance.filter(|instance| plan.changes_under(instance).iter().any(Change::is_declared));
        removal.failure = removal.failure.or(stays.map(|instance| format!("{instance} would stay")));
    }
    removal
}

/// Without a state, both plans only create. This says what their differences would do once the old plan was applied.
fn once_applied(old: &Plan, moves: &Moves, new: &Plan, differences: Vec<&Change>) -> Vec<Change> {
    let made: BTreeMap<_, _> = old.changes.iter().map(|change| (moves.carry(&change.address), &change.after)).collect();
    let as_applied = |change: &Change| {
        let is_in_new_plan = new.change_at(&change.address).is_some_and(|planned| std::ptr::eq(planned, change));
        let address = if is_in_new_plan { change.address.clone() } else { moves.carry(&change.address) };
        let Some(before) = made.get(&address).copied().cloned() else { return change.clone() };
        let (action, after) =
            if is_in_new_plan { (Action::Update, change.after.clone()) } else { (Action::Delete, Value::Null) };
        Change { address, action, before, after, ..change.clone() }
    };
    differences.into_iter().map(as_applied).collect()
}

impl Roster {
    /// `leaving` are members of one pool, in one instance of its module.
    fn new(old: &Plan, moves: &Moves, draft: &Draft, leaving: &[&Member<'_>]) -> Self {
        let Member { pool, module, .. } = leaving[0];
        let objects = objects_by_key(old, moves, draft, pool, module);
        let keys: Vec<_> = objects.keys().cloned().collect();
        let by_index = objects
            .values()
            .enumerate()
            .flat_map(|(index, objects)| objects.iter().map(move |object| (index, *object)));
        Self {
            blocks: blocks_of(draft, pool, module),
            leaving: leaving.iter().map(|member| member.key.clone()).collect(),
            key_finder: Finder::of_keys(&keys),
            id_finder: Finder::of_ids(old, by_index),
            keys,
        }
    }
}

impl Judge<'_> {
    /// Why a change is a side effect, as a clause. `None` if it is to a leaving member's object, or to a consumer.
    fn objection_to(&self, change: &Change, is_called_off: bool) -> Option<String> {
        let is_removal = change.action == Action::Delete || is_called_off;
        let owners = self.rosters.iter().filter_map(|roster| Some((roster, key_in(&roster.blocks, &change.address)?)));
        let (leaving, staying): (Vec<_>, Vec<_>) = owners.partition(|(roster, key)| roster.leaving.contains(*key));
        match (leaving.is_empty(), staying.first()) {
            (false, _) if is_removal => None,
            (_, Some((_, key))) => Some(format!("it belongs to {}{}", quoted(key), changed_attributes(change))),
            _ if is_removal => self.objection_to_removal(change),
            _ if matches!(change.action, Action::Update | Action::Replace) => self.objection_to_update(change),
            _ => Some("the removal should add nothing".into()),
        }
    }

    /// An object of another block is the member's if its key or its values say so, or if its key has gone with the member.
    fn objection_to_removal(&self, change: &Change) -> Option<String> {
        let Some(instance) = self.vanished_instance(&change.address) else {
            return Some("nothing shows that it is the member's".into());
        };
        let by_key = self.mentions(&instance.key().name().map_or(Value::Null, |key| Value::Text(key.clone())));
        let by_values = self.mentions(&change.before);
        // The last key of a block that is keyed by position goes, whichever member leaves.
        let is_position = instance.key().name().is_none_or(|key| key.ends_with(|last: char| last.is_ascii_digit()));
        let is_members = by_values.staying.is_empty()
            && by_key.staying.is_empty()
            && (!by_values.leaving.is_empty() || !is_position);
        match (by_key.leaving.is_empty() && !is_members, by_values.staying.first()) {
            (false, _) => None,
            (_, Some(key)) => Some(format!("its block goes by position, and it belongs to {}", quoted(key))),
            _ => Some("its block goes by position, so it may be another member's".into()),
        }
    }

    /// The outermost instance around an object that the new code no longer has.
    fn vanished_instance(&self, address: &Address) -> Option<Target> {
        let modules = address.module_prefixes().map(|path| Target::Module(path.into()));
        let mut instances =
            modules.chain([Target::Resource(address.clone())]).filter(|instance| *instance.key() != Key::None);
        instances.find(|instance| !self.plan.changes_under(instance).iter().any(Change::is_declared))
    }

    fn objection_to_update(&self, change: &Change) -> Option<String> {
        let held = self.mentions(&change.before);
        let by_keys =
            self.mentions(&Value::List(Vec::from_iter(change.address.key_names().cloned().map(Value::Text)).into()));
        let is_instance = change.address.keys().any(|key| *key != Key::None);
        let sole_owner = held.staying.iter().exactly_one().ok().filter(|_| is_instance && held.leaving.is_empty());
        if let Some(key) = by_keys.staying.first().or(sole_owner) {
            return Some(format!("it belongs to {}{}", quoted(key), changed_attributes(change)));
        }
        let attributes = change.after.entries().iter().filter(|(_, value)| *value != Value::Unknown);
        for (name, new) in attributes.filter(|(name, new)| change.before.get(name) != Some(new)) {
            let (old, planned) = (self.mentions(change.before.get(name).unwrap_or(&Value::Null)), self.mentions(new));
            if let Some(key) = planned.staying.difference(&old.staying).next() {
                return Some(format!("its {name} would pass to {}", quoted(key)));
            }
            if let Some(key) = old.staying.difference(&planned.staying).next().filter(|_| !new.has_unknown()) {
                return Some(format!("its {name} would lose {}", quoted(key)));
            }
            if let Some(passed) = change.before.get(name).and_then(|old| self.passed_value(old, new)) {
                return Some(format!("its {name} {passed}"));
            }
            let values = self.values_of(&change.address, name);
            if values.iter().any(|(module, value)| self.picks_by_position(module, value)) {
                return Some(format!("its {name} takes a list's item by position"));
            }
            // The size is an offset in `cidrsubnet(var.network, 8, length(var.zones))`, which gives the next free range.
            let takes_size =
                || values.iter().flat_map(|(_, value)| value.all()).any(|node| node.call("length").is_some());
            if change.action == Action::Replace && held.leaving.is_empty() && takes_size() {
                return Some(format!("its {name} is made from the size of the pool"));
            }
        }
        None
    }

    /// Says which member would take another's value, as the rest of a clause.
    fn passed_value(&self, old: &Value, new: &Value) -> Option<String> {
        let mentioned = |value: &Value| {
            let Mentions { leaving, staying } = self.mentions(value);
            &leaving | &staying
        };
        let is_leaving = |key: &str| self.rosters.iter().any(|roster| roster.leaving.contains(key));
        let [taker, giver] = passed_values::find([old, new], mentioned, is_leaving)?;
        Some(format!("would give {} a value that {} has now", quoted(taker), quoted(giver)))
    }

    /// The expressions that set an attribute, and those of the variables, local values and outputs behind them.
    fn values_of(&self, address: &Address, attribute: &str) -> Vec<(ModulePath, &Node)> {
        let (code, resource) = (&self.root.code, Symbol::of_resource(address));
        let direct: Vec<_> =
            code.declaration(&resource).into_iter().flat_map(|block| block.values_of(attribute)).collect();
        let references = direct.iter().flat_map(|value| code.references(&resource.module, value)).collect();
        let behind = code.origins(references, Symbol::is_plain_value).into_iter().filter(Symbol::is_plain_value);
        let behind = behind.flat_map(|symbol| code.definition(&symbol)).map(|value| (value.module, value.node));
        direct.into_iter().map(|value| (resource.module.clone(), value)).chain(behind).collect()
    }

    /// Whether an expression takes some of the members by their position. Its value may hide which, as a hash does.
    fn picks_by_position(&self, path: &ModulePath, value: &Node) -> bool {
        let Some((module, folder)) = self.root.code.module(path).zip(self.root.folders.get(path)) else { return false };
        let is_of_members = |list: &Node| {
            module.repetition(list.code()).is_none()
                && self.pools.iter().any(|pool| pool.shortens(self.draft, folder, list))
        };
        // An index with a loop's variable in it goes through the whole list.
        let is_position = |index: &Node| {
            module.is_self_contained(index) && index.string().is_none() && index.spelling() != "each.key"
        };
        value.all().into_iter().any(|node| {
            let part = node.call("slice").or(node.call("chunklist")).and_then(<[Node]>::first);
            part.is_some_and(|list| is_of_members(list) && !self.pools.iter().any(|pool| pool.walks(self.draft, node)))
                || node.lookups().iter().any(|lookup| is_position(lookup.index) && is_of_members(&lookup.from.list))
        })
    }

    fn mentions(&self, value: &Value) -> Mentions<'_> {
        let mut mentions = Mentions::default();
        for roster in &self.rosters {
            for index in [&roster.key_finder, &roster.id_finder].into_iter().flat_map(|finder| finder.find_in(value)) {
                let key = &roster.keys[index];
                let is_leaving = self.rosters.iter().any(|roster| roster.leaving.contains(key));
                if is_leaving { &mut mentions.leaving } else { &mut mentions.staying }.insert(key);
            }
        }
        mentions
    }
}

/// Names the arguments that change, as a clause that follows another. It is empty for a removal.
fn changed_attributes(change: &Change) -> String {
    let changed = change
        .after
        .entries()
        .iter()
        .filter(|(name, new)| *new != Value::Unknown && change.before.get(name) != Some(new));
    let names = crate::base::text::words::listed(changed.map(|(name, _)| name), 3);
    if names.is_empty() || change.action == Action::Create {
        String::new()
    } else {
        format!(", and its {names} would change")
    }
}
