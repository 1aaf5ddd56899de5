//! The blocks that are converted together, and where their keys come from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::counts::Counted;
use super::{Refusal, key_option, same_count};
use crate::code::{Kind, Lookup, Module, Node, blocks_in_path};
use crate::rewrite::names::unused;

/// Stands for the item, or the index, in the code of a key. It cannot be confused with the user's code, since no
/// argument of a command can hold a zero byte.
const PLACEHOLDER: &str = "\0";

/// Blocks whose `count` comes from the same source. They get the same keys.
#[derive(Clone)]
pub struct Group<'m> {
    pub module: &'m Module,
    /// The real folder of the module.
    pub folder: &'m Path,
    /// Whether the module's inputs must keep their meaning, since callers that nobody here can see may rely on it.
    pub keeps_inputs: bool,
    /// It keeps the names of the probes of a run's groups apart.
    pub number: usize,
    /// The first block is the one that the user has named.
    pub blocks: Vec<Counted<'m>>,
    /// The blocks with the same count that the keys do not fit. They keep their `count`.
    pub left_out: Vec<String>,
    /// The names of all the blocks of this module that the user has named.
    requested: Vec<String>,
    pub(super) source: Source,
    /// The expression from `--key`. For a count that is not the length of one list, tfrekey chooses one.
    pub key_option: Option<Node>,
    /// The code of `--key`, with a [`PLACEHOLDER`] for the item. `None` if the key is the item itself, or its default.
    key: Option<String>,
}

/// What the keys are taken from. It has one item for each instance.
#[derive(Clone)]
pub(super) enum Source {
    /// The collection whose length is counted.
    Whole(Node),
    /// The first items of another list, as with `count = 3` and `--key 'var.names[count.index]'`.
    First(Node),
    /// The indexes. This is the code of a key, with a [`PLACEHOLDER`] for the index.
    Range(String),
}

impl Module {
    /// One group for each list that the blocks in `names` count. `keys` has the `--key` of some of those blocks.
    ///
    /// Named blocks with the same count get the same keys. With `may_split`, those that the keys do not fit get their own.
    pub fn groups<'m>(
        &'m self,
        folder: &'m Path,
        names: &[String],
        keys: &BTreeMap<String, String>,
        may_split: bool,
    ) -> Result<Vec<Group<'m>>, Refusal> {
        let mut sets = same_count::sets(self.counted());
        let numbered = sets.iter().enumerate().flat_map(|(number, set)| set.iter().map(move |block| (block, number)));
        let set_of: BTreeMap<_, _> = numbered.map(|(block, number)| (block.name.clone(), number)).collect();
        let mut groups = Vec::new();
        for name in names {
            let set = &mut sets[*set_of.get(name).ok_or_else(|| self.not_counted(name))?];
            // An earlier group has taken the block.
            let Some(at) = set.iter().position(|block| block.name == *name) else { continue };
            let mut blocks = std::mem::take(set);
            blocks[..=at].rotate_right(1);
            let key = keys.get(name).map(String::as_str);
            let requested = if may_split { vec![name.clone()] } else { names.into() };
            let mut group = Group { folder, requested, ..self.group(blocks, key)? };
            if let Some(key) = group.key_option.clone() {
                let fitting = group.blocks_that_fit(&key);
                let is_apart = |block: &mut Counted<'_>| !fitting.contains(&block.name) && names.contains(&block.name);
                *set = group.blocks.extract_if(.., is_apart).collect();
                group.leave_out(|block| !fitting.contains(&block.name));
                group.check_key_suits_every_branch()?;
            }
            groups.push(group);
        }
        Ok(groups)
    }

    fn not_counted(&self, name: &str) -> Refusal {
        let position = self.written_block(name).map(|(file, block)| file.position(block.span.start));
        Refusal::at(position, format!("{name} has no count"), "`tfrekey convert` alone lists the counted blocks.")
    }

    /// `blocks` have the same count, and the first is the one that was named.
    pub(super) fn group<'m>(&'m self, blocks: Vec<Counted<'m>>, key: Option<&str>) -> Result<Group<'m>, Refusal> {
        let named = &blocks[0];
        if self.is_zero_or_one(named.repetition.amount) {
            return Err(named.refuse("has one instance or none, so no index can shift", "Leave it as it is."));
        }
        if let Some(block) = blocks.iter().find(|block| block.file.kind.is_override) {
            let problem = format!("an override file sets the count of {}", block.name);
            let advice = "Move that count into the block itself, and convert again.";
            return Err(Refusal::at(block.position(), problem, advice));
        }
        let key = key.map_or_else(|| key_option::chosen_for(&blocks), |key| Some(key.into()));
        let key_option = key.map(|key| key_option::parse(&key, &blocks)).transpose()?;
        let (source, key) = match (&key_option, named.repetition.collection().cloned()) {
            (None, Some(collection)) => (Source::Whole(collection), None),
            (Some(key), collection) => keyed_by(key.bare(), collection),
            (None, None) => (Source::Range(PLACEHOLDER.into()), None),
        };
        let (left_out, requested) = Default::default();
        Ok(Group {
            module: self,
            folder: Path::new(""),
            keeps_inputs: false,
            number: 0,
            blocks,
            left_out,
            requested,
            source,
            key_option,
            key,
        })
    }
}

/// Splits `--key` into the list that it reads and the code that makes a key of an item.
///
/// `lower(var.names[count.index])` reads `var.names`. A key that reads several lists, or none, is made from the index.
fn keyed_by(key: &Node, collection: Option<Node>) -> (Source, Option<String>) {
    let mut lists = Vec::new();
    let of_item = with_item_placeholders(key, &mut lists);
    lists.dedup_by_key(|list| list.as_ref().map(Node::spelling));
    let is_item = of_item == PLACEHOLDER;
    let [Some(list)] = &lists[..] else { return (Source::Range(with_index_placeholders(key)), None) };
    let inner = list.argument_of("tolist").or_else(|| list.argument_of("keys").filter(|_| is_item)).unwrap_or(list);
    let source = match collection {
        Some(collection) if collection.spelling() == inner.spelling() => Source::Whole(collection),
        _ => Source::First(list.clone()),
    };
    (source, (!is_item).then_some(of_item))
}

/// The code with a placeholder for each item that it takes at `count.index`.
///
/// `lists` gets the list of each such item, and a `None` for any other use of the index.
fn with_item_placeholders(node: &Node, lists: &mut Vec<Option<Node>>) -> String {
    let is_item = |lookup: &Lookup<'_>| {
        lookup.is_by_count_index()
            && !lookup.from.list.has_name("count")
            && lookup.steps().all(|step| !step.is_splat() && step.index().is_none_or(|index| !index.has_name("count")))
    };
    if let Some(lookup) = node.lookups().into_iter().find(is_item) {
        let code = [PLACEHOLDER].into_iter().chain(lookup.steps().map(|step| node.slice(step.span.clone()))).collect();
        lists.push(Some(lookup.from.list));
        return code;
    }
    lists.extend(node.is_count_index().then_some(None));
    node.with(node.span.clone(), node.parts(), |part| with_item_placeholders(part, lists))
}

fn with_index_placeholders(node: &Node) -> String {
    if node.is_count_index() {
        PLACEHOLDER.into()
    } else {
        node.with(node.span.clone(), node.parts(), with_index_placeholders)
    }
}

impl Group<'_> {
    /// The block that the user has named.
    pub fn named(&self) -> &Counted<'_> {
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

    /// Refuses the group if a block that the user has named has been left out of it.
    pub fn check_has_all_named_blocks(&self) -> Result<(), Refusal> {
        let Some(name) = self.left_out.iter().find(|name| self.requested.contains(name)) else { return Ok(()) };
        let problem = format!("reads the list in another order than {name}, so they cannot share keys");
        Err(self.refuse(&problem, "Convert them one after the other."))
    }

    /// `problem` goes on from the name of the named block, as in "has no count".
    pub fn refuse(&self, problem: &str, advice: &str) -> Refusal {
        self.named().refuse(problem, advice)
    }

    /// The same for a problem that another `--key` may solve.
    pub fn refuse_keys(&self, problem: &str, advice: &str) -> Refusal {
        self.refuse(problem, advice).wanting_key()
    }

    /// The blocks for which `--key` makes good names.
    ///
    /// Public and private subnets may both count the zones, but the public ranges are no names for the private subnets.
    fn blocks_that_fit(&self, key: &Node) -> BTreeSet<String> {
        let lookups = key.all().into_iter().flat_map(Node::lookups).filter(|lookup| lookup.index.has_name("count"));
        let lists: BTreeSet<_> = lookups.map(|lookup| lookup.from.list.spelling()).collect();
        let counted = self.named().repetition.collection().map(Node::spelling);
        let fits_all = key.bare().is_count_index() || counted.is_some_and(|counted| lists.contains(&counted));
        let reads = |block: &Counted<'_>, is_wanted: &dyn Fn(&Node) -> bool| {
            block.block.lists_by_count_index().iter().any(is_wanted)
        };
        let (mut fitting, mut undecided): (Vec<_>, Vec<_>) = self.blocks.iter().partition(|block| {
            // The key `"web-${count.index}"` suits a password too, but not a block that makes the names `db-0` and `db-1`.
            let takes_name =
                || lists.is_empty() && key_option::name_made_by(block).is_none_or(|name| name == key.code());
            fits_all
                || takes_name()
                || self.requested.contains(&block.name)
                || reads(block, &|list| lists.contains(&list.spelling()))
        });
        let mut next = 0;
        while let Some(&block) = fitting.get(next) {
            // A DNS record that points at a host belongs to that host. So does a password that the host takes, unless
            // the password reads a list itself.
            fitting.extend(undecided.extract_if(.., |candidate| {
                candidate.takes_from(block)
                    || candidate.counts(block)
                    || (block.takes_from(candidate) && !reads(candidate, &|list| !self.is_named_in(list)))
            }));
            next += 1;
        }
        fitting.iter().map(|block| block.name.clone()).collect()
    }

    /// The counted collection, if no `--key` says how a key is made of an item.
    pub fn keyed_by_its_items(&self) -> Option<&Node> {
        if let (Source::Whole(list), None) = (&self.source, &self.key) { Some(list) } else { None }
    }

    /// The code of an item's key, where `--key` gave one.
    pub(super) fn key_of(&self, item: &str) -> Option<String> {
        self.key.as_ref().map(|key| key.replace(PLACEHOLDER, item))
    }

    /// The list whose item at `count.index` is the one that an instance was made for.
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
                    code_of(self.named().repetition.amount),
                    key.replace(PLACEHOLDER, &index)
                )
            }
        }
    }

    /// An expression that refers to everything that decides the keys and their number, except the switches.
    pub fn key_inputs(&self) -> Option<Node> {
        let (source, key) = (self.source_code(|node| node.code().into()), self.key_of("item").unwrap_or_default());
        Node::parse(&format!("[(\n{source}\n), {key}\n]"))
    }

    /// An expression that refers only to what the text of the keys comes from. A secret count would show no secret.
    pub fn key_texts(&self) -> Option<Node> {
        let source = match &self.source {
            Source::Whole(list) | Source::First(list) => list.code().into(),
            Source::Range(key) => key.replace(PLACEHOLDER, "0"),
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
