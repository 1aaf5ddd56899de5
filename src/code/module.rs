//! The files of one module, and what they declare between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::block::{Argument, Block};
use super::file::{File, FileKind};
use super::node::{Kind, Node};

#[derive(Default)]
pub struct Module {
    /// Override files come last, in the order in which they apply.
    pub files: Vec<File>,
    /// The files of the module that cannot be read.
    pub unreadable: Vec<Unreadable>,
    /// The keys are names as a reference spells them, such as `var.names`. An output is `output.NAME`.
    declarations: BTreeMap<String, Declaration>,
    /// For each name, the indexes of the file and of the block wherever it is used. This is worked out on first need.
    referrers: OnceLock<BTreeMap<String, BTreeSet<(usize, usize)>>>,
}

#[derive(Clone)]
pub struct Unreadable {
    pub kind: FileKind,
    /// A sentence that names the file and the cause.
    pub warning: String,
}

/// Where a name is declared, as indexes into the module's files and into that file's blocks.
struct Declaration {
    file: usize,
    block: usize,
    /// For a local value, the index of its argument in the `locals` block.
    local: Option<usize>,
    /// The block with its overrides applied, if it has any.
    overridden: Option<Box<Block>>,
}

/// The name of the block that an expression refers to, if it is nothing but such a name.
pub fn block_named(node: &Node) -> Option<String> {
    let name = node.dotted()?;
    Some(name.strip_prefix("resource.").unwrap_or(&name).to_owned())
}

/// The names of the blocks that a reference might lead to: `data.a` and `data.a.b` for `data.a.b[0].id`.
pub fn blocks_in_path(node: &Node) -> impl Iterator<Item = String> {
    let names = node.leading_names();
    let first = usize::from(names.first() == Some(&"resource"));
    (first + 2..=names.len()).map(move |end| names[first..end].join("."))
}

/// The name under which a block is declared. A `locals` block has none, since each of its arguments has one.
fn declared_name(block: &Block) -> Option<String> {
    match (block.kind.as_str(), &block.labels[..]) {
        ("variable", [name]) => Some(format!("var.{name}")),
        ("output", [name]) => Some(format!("output.{name}")),
        ("ephemeral", [kind, name]) => Some(format!("ephemeral.{kind}.{name}")),
        _ => block.name(),
    }
}

impl Module {
    /// `files` are in the order of their names.
    pub fn new(mut files: Vec<File>, unreadable: Vec<Unreadable>) -> Self {
        files.sort_by_key(|file| file.kind.is_override);
        let mut declarations = BTreeMap::<String, Declaration>::new();
        for (file_index, file) in files.iter().enumerate() {
            for (block_index, block) in file.blocks.iter().enumerate() {
                let here = |local| Declaration { file: file_index, block: block_index, local, overridden: None };
                for (index, local) in block.arguments.iter().enumerate().filter(|_| block.kind == "locals") {
                    declarations.insert(format!("local.{}", local.name), here(Some(index)));
                }
                let Some(name) = declared_name(block) else { continue };
                if !file.kind.is_override {
                    declarations.insert(name, here(None));
                } else if let Some(base) = declarations.get_mut(&name) {
                    let original = &files[base.file].blocks[base.block];
                    base.overridden.get_or_insert_with(|| original.clone().into()).apply_override(block);
                }
            }
        }
        Self { files, unreadable, declarations, referrers: OnceLock::new() }
    }

    /// Every top-level block as it is written, with its file.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = (&File, &Block)> {
        self.files.iter().flat_map(|file| file.blocks.iter().map(move |block| (file, block)))
    }

    /// The top-level blocks that declare or refer to any of these blocks or local values, in the order of the files.
    pub fn blocks_about<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<(&File, &Block)> {
        let referrers = self.referrers.get_or_init(|| {
            let mut referrers = BTreeMap::<_, BTreeSet<_>>::new();
            for (file_index, file) in self.files.iter().enumerate() {
                for (block_index, block) in file.blocks.iter().enumerate() {
                    for name in block.nodes().into_iter().flat_map(blocks_in_path).chain(block.name()) {
                        referrers.entry(name).or_default().insert((file_index, block_index));
                    }
                }
            }
            referrers
        });
        let places: BTreeSet<_> = names.into_iter().filter_map(|name| referrers.get(name)).flatten().collect();
        places.into_iter().map(|&(file, block)| (&self.files[file], &self.files[file].blocks[block])).collect()
    }

    /// The names of its variables, local values, outputs, resources, data sources and module calls, in order.
    pub fn declared_names(&self) -> impl Iterator<Item = &String> {
        self.declarations.keys()
    }

    /// The names that begin with a prefix such as `local.`, without that prefix.
    pub fn names_after<'m>(&'m self, prefix: &'m str) -> impl Iterator<Item = &'m str> {
        self.declarations.range(prefix.to_owned()..).map_while(move |(name, _)| name.strip_prefix(prefix))
    }

    pub fn declares(&self, name: &str) -> bool {
        self.declarations.contains_key(name)
    }

    /// The block that declares a name, as it is written, with its file.
    pub fn written_block(&self, name: &str) -> Option<(&File, &Block)> {
        let Declaration { file, block, .. } = *self.declarations.get(name)?;
        Some((&self.files[file], &self.files[file].blocks[block]))
    }

    /// The block that declares a name, with its overrides applied. For a local value, see [`Self::local`].
    pub fn block(&self, name: &str) -> Option<&Block> {
        let declaration = self.certain_declaration(name).filter(|declaration| declaration.local.is_none())?;
        Some(declaration.overridden.as_deref().unwrap_or(&self.files[declaration.file].blocks[declaration.block]))
    }

    /// Finds where an argument of the block `name` is written. If an override file sets it, that is the place.
    pub fn written_argument(&self, name: &str, argument: &str) -> Option<(&File, &Block, &Argument)> {
        let overrides = self.files.iter().filter(|file| file.kind.is_override);
        let overrides = overrides.flat_map(|file| file.blocks.iter().map(move |block| (file, block)));
        let overrides = overrides.filter(|(_, block)| declared_name(block).is_some_and(|declared| declared == name));
        let mut blocks = self.written_block(name).into_iter().chain(overrides).rev();
        blocks.find_map(|(file, block)| Some((file, block, block.argument(argument)?)))
    }

    /// The value of the local value `name`, which begins with `local.`.
    pub fn local_named(&self, name: &str) -> Option<&Node> {
        Some(&self.written_local(name)?.2.value)
    }

    /// Where the local value `name`, which begins with `local.`, is written.
    pub fn written_local(&self, name: &str) -> Option<(&File, &Block, &Argument)> {
        let (file, block) = self.written_block(name)?;
        Some((file, block, &block.arguments[self.certain_declaration(name)?.local?]))
    }

    /// The value that a reference such as `local.names` stands for.
    pub fn local(&self, reference: &Node) -> Option<&Node> {
        self.local_named(&reference.dotted()?)
    }

    /// An override file that cannot be read may replace any expression of its module.
    fn certain_declaration(&self, name: &str) -> Option<&Declaration> {
        self.declarations.get(name).filter(|_| !self.unreadable.iter().any(|file| file.kind.is_override))
    }

    /// The expression, then the value of the local value that it names, and so on.
    pub fn through_locals<'n>(&'n self, expression: &'n Node) -> impl Iterator<Item = &'n Node> {
        let values = std::iter::successors(Some(expression.bare()), |node| self.local(node).map(Node::bare));
        // The limit ends a local value that refers to itself.
        values.take(self.declarations.len() + 1)
    }

    /// Sees through local values that are only another name for something. If the code has `hosts = var.names`, this
    /// returns `var.names` for `local.hosts`. Any other expression is returned as it is.
    pub fn without_alias<'n>(&'n self, expression: &'n Node) -> &'n Node {
        self.through_locals(expression).take_while(|value| value.dotted().is_some()).last().unwrap_or(expression.bare())
    }

    /// An argument, such as `type`, of the variable that a reference such as `var.names` leads to.
    pub fn of_variable(&self, reference: &Node, argument: &str) -> Option<&Node> {
        self.block(&reference.dotted().filter(|name| name.starts_with("var."))?)?.value(argument)
    }

    /// Whether the code shows that a list holds only strings, with any input.
    pub fn is_list_of_strings(&self, list: &Node) -> bool {
        let mut waiting = vec![list];
        // The limit ends a local value that refers to itself.
        for _ in 0..=self.declarations.len() {
            let Some(list) = waiting.pop().and_then(|list| self.through_locals(list).last()) else { return true };
            match &list.kind {
                Kind::Call(function) if function == "concat" => waiting.extend(&list.children),
                Kind::Call(function)
                    if ["compact", "formatlist", "keys", "sort", "split"].contains(&function.as_str()) => {}
                Kind::List if list.children.iter().all(|item| matches!(item.kind, Kind::Template(_))) => {}
                _ if self
                    .of_variable(list, "type")
                    .is_some_and(|kind| ["list(string)", "set(string)"].contains(&&*kind.spelling())) => {}
                _ => return false,
            }
        }
        false
    }

    /// The name of each module call, in order, with its `source` if that is a plain string.
    pub fn calls(&self) -> impl Iterator<Item = (&str, Option<String>)> {
        let source = |call: &str| self.written_argument(&format!("module.{call}"), "source")?.2.value.string();
        self.names_after("module.").map(move |call| (call, source(call)))
    }

    /// Whether every plan measures this list or loops over it, whatever the switches say. It is then never null.
    pub fn always_reads(&self, list: &Node) -> bool {
        let is_written_out = self.local(list).is_some_and(|value| matches!(value.kind, Kind::List | Kind::For(..)));
        let mut evaluated = self.blocks().flat_map(|(_, block)| {
            let is_repetition = |argument: &Argument| ["count", "for_each"].contains(&argument.name.as_str());
            block.arguments.iter().filter(move |argument| block.kind == "locals" || is_repetition(argument))
        });
        is_written_out || evaluated.any(|argument| always_reads(&argument.value, list))
    }

    /// Whether an expression of a block means the same outside the loops and `dynamic` blocks around it.
    pub fn is_self_contained(&self, expression: &Node) -> bool {
        let nodes = expression.all();
        let mut bound = BTreeSet::from(["count", "each", "path", "terraform"]);
        for node in &nodes {
            if let Kind::For(names, _) = &node.kind {
                bound.extend(names.iter().map(String::as_str));
            }
        }
        let mut roots = nodes.iter().filter(|node| matches!(node.kind, Kind::Name)).map(|node| node.code());
        roots.all(|root| bound.contains(root) || self.names_after(&format!("{root}.")).next().is_some())
    }
}

/// Only the first part of a loop or a conditional is sure to be evaluated.
fn always_reads(expression: &Node, list: &Node) -> bool {
    let starts_with_list = || expression.children.first().is_some_and(|first| first.bare().is_spelled_like(list));
    match &expression.kind {
        Kind::Call(function) if ["can", "try"].contains(&function.as_str()) => false,
        Kind::Call(function) if ["length", "toset"].contains(&function.as_str()) && starts_with_list() => true,
        Kind::For(..) if starts_with_list() => true,
        Kind::For(..) | Kind::Conditional | Kind::IfDirective | Kind::Operation("&&" | "||") => {
            always_reads(&expression.children[0], list)
        }
        _ => expression.children.iter().any(|part| always_reads(part, list)),
    }
}
