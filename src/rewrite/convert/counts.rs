//! A module's counted blocks, and what each `count` counts.

use std::collections::{BTreeMap, BTreeSet};

use crate::code::module::{Module, block_named, blocks_in_path};
use crate::code::outline::{Argument, Block, File};
use crate::code::syntax::{Kind, Node};
use crate::model::sources::Position;

/// Ends a local value that refers to itself.
const MOST_STEPS: usize = 32;

/// A block with `count`.
#[derive(Clone)]
pub struct Counted<'m> {
    /// As a reference spells it.
    pub name: String,
    pub(super) file: &'m File,
    pub(super) block: &'m Block,
    pub(super) count: &'m Argument,
    /// Each condition that stands before the number, and the value with which it switches the block on.
    /// `try(length(L), 0)` has the condition `can(length(L))`.
    pub(super) switches: Vec<(Node, bool)>,
    /// The number behind the switches, the local values and the lengths of other blocks.
    pub(super) amount: &'m Node,
    /// The block whose length it counts, and whether a switch of its own comes first.
    leader: Option<(String, bool)>,
}

impl Counted<'_> {
    pub fn position(&self) -> Position {
        self.file.position(self.count.name_start)
    }

    /// Whether it takes an instance of `other` by `count.index`.
    pub(super) fn picks_from(&self, other: &Counted<'_>) -> bool {
        self.indexed().iter().any(|list| block_named(list).is_some_and(|name| name == other.name))
    }

    /// Whether its count is the length of `other`.
    pub(super) fn counts(&self, other: &Counted<'_>) -> bool {
        self.leader.as_ref().is_some_and(|(name, _)| *name == other.name)
    }

    /// Its leader, if nothing but the count makes it wait for that.
    pub(super) fn awaited(&self) -> Option<&(String, bool)> {
        let in_count = self.count.value.all();
        let others =
            self.block.nodes().into_iter().filter(|node| !in_count.iter().any(|own| std::ptr::eq(*own, *node)));
        let named: BTreeSet<_> = others.flat_map(blocks_in_path).collect();
        self.leader.as_ref().filter(|(name, _)| !named.contains(name))
    }

    /// The list, set or map whose length it is.
    pub(super) fn collection(&self) -> Option<&Node> {
        let measured = self.amount.argument_of("length")?;
        Some(
            ["keys", "values", "tolist"].iter().find_map(|function| measured.argument_of(function)).unwrap_or(measured),
        )
    }

    /// Whether it can only be 0 or 1.
    pub(super) fn is_switch(&self) -> bool {
        fn is_bit(node: &Node) -> bool {
            match node.bare() {
                choice @ Node { kind: Kind::Conditional, .. } => choice.children[1..].iter().all(is_bit),
                other => matches!(other.number(), Some(0 | 1)),
            }
        }
        is_bit(self.amount)
    }

    /// The lists that it takes the item at `count.index` of.
    pub(super) fn indexed(&self) -> Vec<Node> {
        let picks = self.block.nodes().into_iter().flat_map(Node::picks);
        picks.filter(|pick| pick.index.bare().is_count_index()).map(|pick| pick.from.list).collect()
    }

    /// The fields of its own item that it reads.
    pub(super) fn fields(&self) -> BTreeSet<String> {
        let list = self.collection().map(Node::spelling);
        let is_item = |node: &Node| {
            let mut picks = node.bare().picks().into_iter();
            picks.any(|pick| {
                let is_whole = pick.from.each.is_empty() && pick.from.rest.is_empty();
                is_whole && pick.index.bare().is_count_index() && Some(pick.from.list.spelling()) == list
            })
        };
        let quoted = |node: &Node| node.code().trim_matches('"').to_owned();
        let mut fields = BTreeSet::new();
        for node in self.block.nodes() {
            let own = node
                .picks()
                .into_iter()
                .filter(|pick| pick.index.bare().is_count_index() && Some(pick.from.list.spelling()) == list);
            fields.extend(own.filter_map(|pick| Some(pick.from.each.first()?.attribute()?.to_owned())));
            if let Some([item, field, ..]) = node.call("lookup") {
                fields.extend(is_item(item).then(|| quoted(field)));
            }
            let steps = node.steps().iter().enumerate().filter(|(at, _)| is_item(&node.before(*at)));
            fields.extend(
                steps.filter_map(|(_, step)| step.attribute().map(Into::into).or_else(|| step.index().map(quoted))),
            );
        }
        fields
    }
}

impl Module {
    /// In the order of the files.
    pub fn counted(&self) -> Vec<Counted<'_>> {
        let declared =
            self.blocks().filter_map(|(file, block)| Some((block.name()?, file, block, block.argument("count")?)));
        let declared: Vec<_> = declared.collect();
        let counts: BTreeMap<_, _> = declared.iter().map(|(name, _, _, count)| (name.clone(), *count)).collect();
        let in_force = declared.into_iter().filter(|(name, _, _, count)| std::ptr::eq(counts[name], *count));
        let counted = in_force.map(|(name, file, block, count)| {
            let mut counted =
                Counted { name, file, block, count, switches: Vec::new(), amount: count.value.bare(), leader: None };
            self.resolve(&mut counted, &counts);
            counted
        });
        counted.collect()
    }

    fn resolve<'m>(&'m self, counted: &mut Counted<'m>, counts: &BTreeMap<String, &'m Argument>) {
        for _ in 0..MOST_STEPS {
            let amount = counted.amount;
            let measured = amount.argument_of("length").and_then(|list| block_named(&list.as_list().list));
            let leader = measured.as_ref().and_then(|name| counts.get(name));
            if let Some(name) = measured.filter(|_| leader.is_some()) {
                counted.leader.get_or_insert((name, !counted.switches.is_empty()));
            }
            // A local value that holds a sum is the better name for it.
            let is_telling = |value: &&Node| {
                matches!(value.bare().kind, Kind::Conditional | Kind::Path(_))
                    || ["length", "try"].iter().any(|function| value.bare().call(function).is_some())
            };
            let next = match (&amount.kind, &amount.children[..]) {
                (Kind::Conditional, [condition, on, off]) if off.number() == Some(0) => {
                    counted.switches.push((condition.clone(), true));
                    Some(on)
                }
                (Kind::Conditional, [condition, off, on]) if off.number() == Some(0) => {
                    counted.switches.push((condition.clone(), false));
                    Some(on)
                }
                (Kind::Call(function), [on, off]) if function == "try" && off.number() == Some(0) => {
                    Node::parse(&format!("can({})", on.code())).map(|condition| {
                        counted.switches.push((condition, true));
                        on
                    })
                }
                _ => leader.map(|count| &count.value).or_else(|| self.local(amount).filter(is_telling)),
            };
            let Some(next) = next else { return };
            counted.amount = next.bare();
        }
    }
}
