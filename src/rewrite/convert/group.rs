//! The blocks that are counted in step, and where their keys come from.

use std::collections::BTreeSet;

use super::counts::Counted;
use super::names::unused;
use super::{Refusal, in_step, key_option};
use crate::code::{Kind, Lookup, Module, Node, Step, blocks_in_path};

/// Stands for the item, or the index, in the code of a key. No argument of a command can hold it.
const HOLE: &str = "\0";

pub struct Group<'m> {
    pub(super) module: &'m Module,
    /// The first is the one that was named.
    pub blocks: Vec<Counted<'m>>,
    /// The blocks with the same count that the keys do not fit. They keep their `count`.
    pub left_out: Vec<String>,
    pub(super) source: Source,
    /// Whether the user chose the keys, with `--key`.
    pub(super) has_key: bool,
    /// From `--key`, as a function of the item.
    key: Option<String>,
}

/// What has one item for each instance.
pub(super) enum Source {
    /// The collection whose length is counted.
    Whole(Node),
    /// As many items of this list as are counted.
    First(Node),
    /// A key for each index.
    Range(String),
}

impl Module {
    /// One group for each list that `names` count. `key` is an expression in the old block.
    pub fn groups(&self, names: &[String], key: Option<&str>) -> Result<Vec<Group<'_>>, Refusal> {
        let mut sets = in_step::sets(self.counted());
        let mut groups: Vec<Group<'_>> = Vec::new();
        for name in names {
            if groups.iter().flat_map(|group| &group.blocks).any(|block| block.name == *name) {
                continue;
            }
            let position = |set: &[Counted<'_>]| set.iter().position(|block| block.name == *name);
            let found = sets.iter_mut().find_map(|set| Some((position(set)?, std::mem::take(set))));
            let (at, mut blocks) = found.ok_or_else(|| self.not_counted(name))?;
            blocks[..=at].rotate_right(1);
            if key.is_some() && !groups.is_empty() {
                let problem = format!("{name} is not counted in step with {}, so one --key cannot fit both", names[0]);
                return Err(Refusal::at(blocks[0].position(), problem, "Convert them one after the other."));
            }
            let mut group = self.group(blocks, key)?;
            if let Some(key) = key.and_then(|key| Node::parse(key.trim())) {
                let fitting = group.blocks_that_fit(&key, names);
                group.leave_out(|block| !fitting.contains(&block.name));
                group.check_key_suits_every_branch()?;
            }
            groups.push(group);
        }
        Ok(groups)
    }

    fn not_counted(&self, name: &str) -> Refusal {
        let found = self.blocks().find(|(_, block)| block.name().is_some_and(|own| own == name));
        let has_for_each = found.is_some_and(|(_, block)| block.argument("for_each").is_some());
        Refusal {
            position: found.map(|(file, block)| file.position(block.span.start)),
            problem: format!("{name} {}", if has_for_each { "has for_each already" } else { "has no count" }),
            advice: "`tfrekey convert` alone lists the counted blocks.".into(),
        }
    }

    /// `blocks` are in step, and the first is the one that was named.
    pub(super) fn group<'m>(&'m self, blocks: Vec<Counted<'m>>, key: Option<&str>) -> Result<Group<'m>, Refusal> {
        let named = &blocks[0];
        let refuse =
            |problem: &str, advice: &str| Refusal::at(named.position(), format!("{} {problem}", named.name), advice);
        if self.is_zero_or_one(named.repetition.amount) {
            return Err(refuse("has one instance or none, so no index can shift", "Leave it as it is."));
        }
        if let Some(block) = blocks.iter().find(|block| block.file.kind.is_override) {
            let problem = format!("an override file sets the count of {}", block.name);
            return Err(Refusal::at(
                block.position(),
                problem,
                "Move that count into the block itself, and convert again.",
            ));
        }
        let (collection, has_key) = (named.repetition.collection().cloned(), key.is_some());
        let (source, key) = match (key, collection) {
            (Some(key), collection) => {
                let key = Node::parse(key.trim()).ok_or_else(|| {
                    let advice = "Write it as the block would, such as --key 'var.names[count.index]'. A string needs its own quotes.";
                    refuse("cannot take this --key, which is not an expression", advice)
                })?;
                let is_converted = |name: String| blocks.iter().any(|block| block.name == name);
                if key.all().into_iter().flat_map(blocks_in_path).any(is_converted) {
                    let advice = "Give --key what that block's value is made from, such as an item of a variable.";
                    return Err(refuse("cannot be keyed by itself, or by a block in step with it", advice));
                }
                keyed_by(key.bare(), collection)
            }
            (None, Some(collection)) => (Source::Whole(collection), None),
            (None, None) => {
                return Err(refuse("is counted by a number, and not by one list", &key_option::advice(&blocks)));
            }
        };
        Ok(Group { module: self, blocks, left_out: Vec::new(), source, has_key, key })
    }
}

fn keyed_by(key: &Node, collection: Option<Node>) -> (Source, Option<String>) {
    let mut lists = Vec::new();
    let of_item = with_holes(key, &mut lists);
    lists.dedup_by_key(|list| list.as_ref().map(Node::spelling));
    let is_item = of_item == HOLE;
    let [Some(list)] = &lists[..] else { return (Source::Range(with_index_holes(key)), None) };
    let inner = list.argument_of("tolist").or_else(|| list.argument_of("keys").filter(|_| is_item)).unwrap_or(list);
    let source = match collection {
        Some(collection) if collection.spelling() == inner.spelling() => Source::Whole(collection),
        _ => Source::First(list.clone()),
    };
    (source, (!is_item).then_some(of_item))
}

/// Notes the list of each item that it replaces, and `None` for any other use of the index.
fn with_holes(node: &Node, lists: &mut Vec<Option<Node>>) -> String {
    let is_fixed = |steps: &[Step]| {
        steps.iter().all(|step| !step.is_splat() && step.index().is_none_or(|index| !index.has_name("count")))
    };
    let is_item = |pick: &Lookup<'_>| {
        pick.index.bare().is_count_index()
            && !pick.from.list.has_name("count")
            && is_fixed(pick.from.each)
            && is_fixed(pick.from.rest)
    };
    if let Some(pick) = node.lookups().into_iter().find(is_item) {
        let steps = pick.from.each.iter().chain(pick.from.rest).map(|step| node.slice(step.span.clone()));
        let code = [HOLE].into_iter().chain(steps).collect();
        lists.push(Some(pick.from.list));
        return code;
    }
    lists.extend(node.is_count_index().then_some(None));
    node.with(node.span.clone(), node.parts(), |part| with_holes(part, lists))
}

fn with_index_holes(node: &Node) -> String {
    if node.is_count_index() { HOLE.into() } else { node.with(node.span.clone(), node.parts(), with_index_holes) }
}

impl Group<'_> {
    pub(super) fn named(&self) -> &Counted<'_> {
        &self.blocks[0]
    }

    pub(super) fn has_block(&self, name: &str) -> bool {
        self.blocks.iter().any(|block| block.name == name)
    }

    /// Whether an expression refers to one of its blocks.
    pub(super) fn is_named_in(&self, expression: &Node) -> bool {
        expression.all().into_iter().flat_map(blocks_in_path).any(|name| self.has_block(&name))
    }

    /// Whether an expression is its list, or the same value under the name of a local value.
    pub(super) fn is_its_list(&self, expression: &Node) -> bool {
        self.list().is_some_and(|list| {
            self.module.without_alias(list).spelling() == self.module.without_alias(expression).spelling()
        })
    }

    pub(super) fn leave_out(&mut self, keeps_count: impl Fn(&Counted<'_>) -> bool) {
        self.left_out.extend(self.blocks.extract_if(.., |block| keeps_count(block)).map(|block| block.name));
    }

    /// The blocks whose instances a `--key` names. `names` are the blocks that the user gave it for.
    ///
    /// Public and private subnets may both count the zones, but the public ranges are no names for the private subnets.
    fn blocks_that_fit(&self, key: &Node, names: &[String]) -> BTreeSet<String> {
        let picks = key.all().into_iter().flat_map(Node::lookups).filter(|pick| pick.index.has_name("count"));
        let lists: BTreeSet<_> = picks.map(|pick| pick.from.list.spelling()).collect();
        let counted = self.named().repetition.collection().map(Node::spelling);
        let fits_all = key.bare().is_count_index() || counted.is_some_and(|counted| lists.contains(&counted));
        let reads_key = |block: &Counted<'_>| {
            block.block.lists_by_count_index().iter().any(|list| lists.contains(&list.spelling()))
        };
        let (mut fitting, mut others): (Vec<_>, Vec<_>) =
            self.blocks.iter().partition(|block| fits_all || names.contains(&block.name) || reads_key(block));
        let has_own_list =
            |block: &Counted<'_>| block.block.lists_by_count_index().iter().any(|list| !self.is_named_in(list));
        let mut next = 0;
        while let Some(&block) = fitting.get(next) {
            // A record that points at a host is that host's, and so is a password that has nothing else to go by.
            fitting.extend(others.extract_if(.., |other| {
                other.picks_from(block) || other.counts(block) || (block.picks_from(other) && !has_own_list(other))
            }));
            next += 1;
        }
        fitting.iter().map(|block| block.name.clone()).collect()
    }

    /// The code of an item's key, where `--key` gave one.
    pub(super) fn key_of(&self, item: &str) -> Option<String> {
        self.key.as_ref().map(|key| key.replace(HOLE, item))
    }

    /// The list whose item at `count.index` is the instance's own.
    pub(super) fn list(&self) -> Option<&Node> {
        if let Source::Whole(list) | Source::First(list) = &self.source { Some(list) } else { None }
    }

    /// The code of the source, without any switch. `code_of` gives that of an expression of the module.
    pub(super) fn source_code(&self, mut code_of: impl FnMut(&Node) -> String) -> String {
        let mut operand = |node: &Node| {
            let needs_parentheses = matches!(node.kind, Kind::Conditional)
                || (node.code().contains('\n') && matches!(node.kind, Kind::Operation(_) | Kind::Path(_)));
            if needs_parentheses { format!("({})", code_of(node)) } else { code_of(node) }
        };
        match &self.source {
            Source::Whole(collection) => operand(collection),
            Source::First(list) => format!("slice({}, 0, {})", operand(list), operand(self.named().repetition.amount)),
            Source::Range(key) => {
                let index = unused("i", key);
                format!(
                    "[for {index} in range({}) : {}]",
                    operand(self.named().repetition.amount),
                    key.replace(HOLE, &index)
                )
            }
        }
    }

    /// An expression that refers to all that the keys are made from. The switches are not part of it.
    pub fn key_inputs(&self) -> Option<Node> {
        let (source, key) = (self.source_code(|node| node.code().into()), self.key_of("item").unwrap_or_default());
        Node::parse(&format!("[(\n{source}\n), {key}\n]"))
    }

    /// An expression that refers to all that the text of the keys comes from. Their number is not part of it.
    pub fn key_values(&self) -> Option<Node> {
        let source = match &self.source {
            Source::Whole(list) | Source::First(list) => list.code().into(),
            Source::Range(key) => key.replace(HOLE, "0"),
        };
        Node::parse(&format!("[(\n{source}\n), {}\n]", self.key_of("item").unwrap_or_default()))
    }

    /// The type of one attribute, where the source is declared as a list of objects.
    pub(super) fn declared_field(&self, field: &str) -> Option<&Node> {
        self.module.of_variable(self.list()?, "type")?.children.first()?.argument_of("object")?.entry(field)
    }

    /// The source's declared type, without spaces.
    pub(super) fn declared_type(&self) -> Option<String> {
        Some(self.module.of_variable(self.list()?, "type")?.spelling())
    }
}
