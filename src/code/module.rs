//! The files of one module, and what they declare.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::{Block, File};
use super::syntax::{Kind, Node};
use crate::model::sources::SourceFile;

pub struct Module {
    pub files: Vec<File>,
    /// Each declaration of each name: its file, its block, and its place among the block's names.
    declarations: BTreeMap<String, Vec<[usize; 3]>>,
}

/// The name of the block that an expression is a plain reference to, if it is one.
pub fn block_named(node: &Node) -> Option<String> {
    let name = node.dotted()?;
    Some(name.strip_prefix("resource.").unwrap_or(&name).to_owned())
}

/// Each name that a path begins with, among which is that of the block that it refers to.
pub fn blocks_in_path(node: &Node) -> impl Iterator<Item = String> {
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
                    ("output", [name]) => vec![format!("output.{name}")],
                    ("ephemeral", [kind, name]) => vec![format!("ephemeral.{kind}.{name}")],
                    _ => Vec::from_iter(block.name()),
                };
                for (in_block, name) in names.into_iter().enumerate() {
                    declarations.entry(name).or_default().push([in_module, in_file, in_block]);
                }
            }
        }
        Self { files, declarations }
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = (&File, &Block)> {
        self.files.iter().flat_map(|file| file.blocks.iter().map(move |block| (file, block)))
    }

    /// The name of every resource, data source and module call.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.blocks().filter_map(|(_, block)| block.name())
    }

    /// What `local.NAME` stands for.
    pub fn local(&self, reference: &Node) -> Option<&Node> {
        let name = reference.dotted().filter(|name| name.starts_with("local."))?;
        let &[file, block, place] = self.declarations.get(&name)?.last()?;
        Some(&self.files[file].blocks[block].arguments.get(place)?.value)
    }

    /// What a local value stands for, if it is only another name for that. Any other expression stands for itself.
    pub fn without_alias<'n>(&'n self, expression: &'n Node) -> &'n Node {
        let alias = |node: &&'n Node| self.local(node).map(Node::bare).filter(|value| value.dotted().is_some());
        // The limit ends a local value that refers to itself.
        std::iter::successors(Some(expression.bare()), alias)
            .take(self.declarations.len() + 1)
            .last()
            .unwrap_or(expression)
    }

    pub fn local_names(&self) -> BTreeSet<String> {
        self.declarations.keys().filter_map(|name| Some(name.strip_prefix("local.")?.into())).collect()
    }

    /// An argument of the variable that `var.NAME` refers to.
    pub fn of_variable(&self, reference: &Node, argument: &str) -> Option<&Node> {
        let name = reference.dotted().filter(|name| name.starts_with("var."))?;
        self.declaring(&name).find_map(|block| Some(&block.argument(argument)?.value))
    }

    /// Every variable, local value, output, resource, data source and module call. An output is `output.NAME`.
    pub fn declared_names(&self) -> impl Iterator<Item = &String> {
        self.declarations.keys()
    }

    pub fn declares(&self, name: &str) -> bool {
        self.declarations.contains_key(name)
    }

    /// Whether an expression of a block means the same outside the loops and `dynamic` blocks around it.
    pub fn is_self_contained(&self, expression: &Node) -> bool {
        let nodes = expression.all();
        let loops = nodes.iter().filter_map(|node| if let Kind::For(names) = &node.kind { Some(names) } else { None });
        let bound: BTreeSet<&str> =
            loops.flatten().map(String::as_str).chain(["count", "each", "path", "terraform"]).collect();
        let is_declared = |root: &str| {
            let start = format!("{root}.");
            self.declarations.range(start.clone()..).next().is_some_and(|(name, _)| name.starts_with(&start))
        };
        let mut roots = nodes.iter().filter(|node| matches!(node.kind, Kind::Name)).map(|node| node.code());
        roots.all(|root| bound.contains(root) || is_declared(root))
    }

    /// The blocks that declare one of [`Self::declared_names`]. Overrides come first.
    pub fn declaring<'m>(&'m self, name: &str) -> impl Iterator<Item = &'m Block> + use<'m> {
        self.declarations.get(name).into_iter().flatten().rev().map(|&[file, block, _]| &self.files[file].blocks[block])
    }
}

fn local_names(block: &Block) -> impl Iterator<Item = &str> {
    block.arguments.iter().map(|local| local.name.as_str()).chain(block.blocks.iter().map(|local| local.kind.as_str()))
}
