//! A module's counted blocks, and what each `count` counts.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::{Argument, Block, File};
use super::syntax::{Kind, Node};
use crate::model::sources::{Position, SourceFile};

/// Ends a local value that refers to itself.
const MOST_STEPS: usize = 32;

pub struct Module {
    pub(super) files: Vec<File>,
    /// For `local.NAME` and `var.NAME`, each declaration: its file, its block, and its place among the block's names.
    declarations: BTreeMap<String, Vec<[usize; 3]>>,
}

/// A block with `count`.
#[derive(Clone)]
pub struct Counted<'m> {
    /// As a reference spells it.
    pub name: String,
    pub(super) file: &'m File,
    pub(super) block: &'m Block,
    pub(super) count: &'m Argument,
    /// Each condition that stands before the number, and the value with which it switches the block on.
    pub(super) switches: Vec<(&'m Node, bool)>,
    /// The number behind the switches, the local values and the lengths of other blocks.
    pub(super) amount: &'m Node,
    /// The block whose length it counts, and whether a switch of its own comes first.
    leader: Option<(String, bool)>,
}

impl Counted<'_> {
    pub fn position(&self) -> Position {
        self.file.position(self.count.name_start)
    }

    pub fn ignores_changes(&self) -> bool {
        let ignores = |lifecycle: &Block| {
            lifecycle.argument("ignore_changes").is_some()
                || lifecycle.blocks.iter().any(|list| list.kind == "ignore_changes")
        };
        self.block.blocks.iter().any(|block| block.kind == "lifecycle" && ignores(block))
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

/// The name of the block that an expression is a plain reference to, if it is one.
pub(super) fn block_named(node: &Node) -> Option<String> {
    let name = node.dotted()?;
    Some(name.strip_prefix("resource.").unwrap_or(&name).to_owned())
}

/// Each name that a path begins with, among which is that of the block that it refers to.
pub(super) fn blocks_in_path(node: &Node) -> impl Iterator<Item = String> {
    (1..=node.steps().len()).filter_map(|end| block_named(&node.before(end)))
}

impl Module {
    /// Overrides come last.
    pub fn new(files: &[SourceFile]) -> Self {
        let files: Vec<File> = files.iter().map(File::new).collect();
        let mut declarations = BTreeMap::<_, Vec<_>>::new();
        for (in_module, file) in files.iter().enumerate() {
            for (in_file, block) in file.blocks.iter().enumerate() {
                let names: Vec<String> = match (block.kind.as_str(), &block.labels[..]) {
                    ("locals", _) => local_names(block).map(|name| format!("local.{name}")).collect(),
                    ("variable", [name]) => vec![format!("var.{name}")],
                    _ => Vec::new(),
                };
                for (in_block, name) in names.into_iter().enumerate() {
                    declarations.entry(name).or_default().push([in_module, in_file, in_block]);
                }
            }
        }
        Self { files, declarations }
    }

    pub(super) fn blocks(&self) -> impl DoubleEndedIterator<Item = (&File, &Block)> {
        self.files.iter().flat_map(|file| file.blocks.iter().map(move |block| (file, block)))
    }

    /// The name of every resource, data source and module call.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.blocks().filter_map(|(_, block)| block.name())
    }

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
                matches!(value.bare().kind, Kind::Conditional | Kind::Path(_)) || value.bare().call("length").is_some()
            };
            let next = match (&amount.kind, &amount.children[..]) {
                (Kind::Conditional, [condition, on, off]) if off.number() == Some(0) => {
                    counted.switches.push((condition, true));
                    Some(on)
                }
                (Kind::Conditional, [condition, off, on]) if off.number() == Some(0) => {
                    counted.switches.push((condition, false));
                    Some(on)
                }
                _ => leader.map(|count| &count.value).or_else(|| self.local(amount).filter(is_telling)),
            };
            let Some(next) = next else { return };
            counted.amount = next.bare();
        }
    }

    /// What `local.NAME` stands for.
    pub(super) fn local(&self, reference: &Node) -> Option<&Node> {
        let name = reference.dotted().filter(|name| name.starts_with("local."))?;
        let &[file, block, place] = self.declarations.get(&name)?.last()?;
        Some(&self.files[file].blocks[block].arguments.get(place)?.value)
    }

    pub(super) fn local_names(&self) -> BTreeSet<String> {
        self.declarations.keys().filter_map(|name| Some(name.strip_prefix("local.")?.into())).collect()
    }

    /// An argument of the variable that `var.NAME` refers to.
    pub(super) fn of_variable(&self, reference: &Node, argument: &str) -> Option<&Node> {
        let name = reference.dotted().filter(|name| name.starts_with("var."))?;
        self.declaring(&name).find_map(|block| Some(&block.argument(argument)?.value))
    }

    /// Overrides come first.
    fn declaring<'m>(&'m self, name: &str) -> impl Iterator<Item = &'m Block> + use<'m> {
        self.declarations.get(name).into_iter().flatten().rev().map(|&[file, block, _]| &self.files[file].blocks[block])
    }
}

fn local_names(block: &Block) -> impl Iterator<Item = &str> {
    block.arguments.iter().map(|local| local.name.as_str()).chain(block.blocks.iter().map(|local| local.kind.as_str()))
}
