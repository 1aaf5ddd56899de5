//! Reads a pool's code: the list that its blocks walk with `for_each`, and where code takes a member's position in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::draft::{Draft, arguments_of};
use crate::code::{Argument, Block, File, Kind, Loop, Module, Node, block_named, split_switch};
use crate::rewrite::names::{item_of, unused};

/// This ends local values, or blocks, that refer to each other in a circle.
const MAX_STEPS: usize = 32;
/// The usual names for the position in a loop.
const POSITION_NAMES: [&str; 6] = ["i", "j", "n", "idx", "index", "position"];

/// A block with `for_each`, and all the blocks of its module that walk the same list.
#[derive(Clone)]
pub struct Pool {
    /// The real folder of the module.
    pub folder: PathBuf,
    /// The name of the block, such as `aws_instance.web`.
    pub block: String,
    /// The keys of its largest instance, in the order of the list. This is empty if the order is not known.
    pub keys: Vec<String>,
}

/// A pool as one draft has it.
pub struct PoolCode<'d> {
    pub draft: &'d Draft,
    pub folder: &'d Path,
    pub module: &'d Module,
    pub block: &'d str,
    /// How each of its blocks walks the list, by the block's name.
    pub walks: BTreeMap<String, Walk<'d>>,
    /// The list behind all switches and other names. It has one item for each member, in their order.
    pub list: &'d Node,
}

/// How a block's `for_each` goes over a list.
#[derive(Clone, Copy)]
pub struct Walk<'d> {
    /// The list, as the `for_each` names it.
    pub list: &'d Node,
    pub form: Form<'d>,
    /// Whether the block's `for_each` is this very expression. It is not if it names a local value or another block.
    pub is_in_block: bool,
}

#[derive(Clone, Copy)]
pub enum Form<'d> {
    /// `{ for item in LIST : KEY => VALUE }`
    Loop(&'d Node),
    /// `toset(LIST)`
    Set,
    /// The collection is a map or a set already.
    Direct,
}

/// `[for INDEX in range(AMOUNT) : KEY]`, which is how a count that is a number gets its keys.
#[derive(Clone)]
pub struct Numbered<'d> {
    pub index: &'d str,
    pub amount: &'d Node,
    pub key: &'d Node,
}

/// A block or a loop, in which code is evaluated once for each item of something.
#[derive(Clone, Default)]
pub struct Scope {
    /// The list as it is named here. `None` if the scope goes over something else than the pool's members.
    pub list: Option<String>,
    /// The code for the list's item, such as `each.value` or a loop's variable.
    pub item: Option<String>,
    /// The loop's variable for the position, or for the key of a map.
    pub index: Option<String>,
    pub is_block: bool,
}

impl<'d> PoolCode<'d> {
    /// `None` if the block has no `for_each`.
    pub fn new(draft: &'d Draft, pool: &'d Pool) -> Option<Self> {
        let module = draft.module(&pool.folder)?;
        let list = *layers(module, Walk::of(module, &pool.block)?.list).last()?;
        let mut code = Self { draft, folder: &pool.folder, module, block: &pool.block, walks: BTreeMap::new(), list };
        let walks = module.declared_names().filter_map(|name| Some((name.clone(), Walk::of(module, name)?)));
        code.walks = walks.filter(|(_, walk)| code.is_its_list(walk.list)).collect();
        Some(code)
    }

    /// How the named block walks the list.
    pub fn walk(&self) -> Walk<'d> {
        self.walks[self.block]
    }

    pub fn has_block(&self, block: &Block) -> bool {
        block.name().is_some_and(|name| self.walks.contains_key(&name))
    }

    /// The arguments of a module that may have to do with the pool, or with one of `names`.
    ///
    /// A look at their text is enough to pass over most others. That matters in a module with hundreds of pools.
    pub fn arguments_near<'m>(&self, module: &'m Module, names: &[String]) -> Vec<(&'m File, &'m Block, &'m Argument)> {
        let in_list: Vec<_> = self.list.all().into_iter().filter_map(Node::named_value).map(|(name, _)| name).collect();
        let is_near = |(_, block, argument): &(&File, &Block, &Argument)| {
            let (code, mut names) = (argument.value.code(), names.iter().chain(&in_list).chain(self.walks.keys()));
            in_list.is_empty()
                || block.kind == "locals"
                || code.contains("local.")
                || self.has_block(block)
                || names.any(|name| code.contains(name))
        };
        arguments_of(module).filter(is_near).collect()
    }

    /// The list that the members are filtered from, as `var.names` is in `[for name in var.names : name if …]`.
    pub fn unfiltered_list(&self) -> Option<&'d Node> {
        self.module.through_locals(self.list).last().filter(|list| list.filter().is_some())?.children.first()
    }

    /// Whether a list has one item for each member, in their order.
    pub fn is_its_list(&self, list: &Node) -> bool {
        layers(self.module, list).last().is_some_and(|list| list.is_spelled_like(self.list))
    }

    /// The last name on the way from a list to what it is made of: `var.names` for `local.on ? var.names : []`.
    pub fn last_name_of<'n>(&'n self, list: &'n Node) -> Option<&'n Node> {
        let layers = layers(self.module, list).into_iter();
        // The items of a numbered list are keys, and not those of the list that it measures.
        layers.take_while(|layer| Numbered::of(layer).is_none()).filter(|layer| layer.dotted().is_some()).last()
    }

    /// Whether a number is the size of the pool.
    pub fn is_its_size(&self, number: &Node) -> bool {
        let number = amount_behind(self.module, number);
        match (number.argument_of("length"), Numbered::of(self.list)) {
            (_, Some(numbered)) if amount_behind(self.module, numbered.amount).spelling() == number.spelling() => true,
            (Some(list), _) => self.is_its_list(list) || self.is_block(list),
            _ => false,
        }
    }

    /// Whether an expression is the name of one of the pool's blocks.
    pub fn is_block(&self, expression: &Node) -> bool {
        block_named(expression).is_some_and(|name| self.walks.contains_key(&name))
    }

    /// The last label of the named block, such as `web`.
    pub fn label(&self) -> &str {
        self.block.rsplit('.').next().unwrap_or_default()
    }

    /// A loop variable for one member that hides nothing in `code`.
    pub fn item_name(&self, code: &str) -> String {
        let list = self.last_name_of(self.walk().list).and_then(Node::dotted);
        unused(&item_of(list.as_deref(), self.label()), &format!("{code} {}", self.block))
    }

    /// The scope of a top-level block. A block that is not one of the pool's has no list.
    pub fn scope_of_block(&self, block: &Block) -> Scope {
        let walk = block.name().and_then(|name| self.walks.get(&name));
        Scope {
            list: walk.map(|walk| walk.list.code().into()),
            item: walk.filter(|walk| walk.gives_items()).map(|_| "each.value".into()),
            index: None,
            is_block: true,
        }
    }

    /// The scope of a `for` with these variables, such as `for i, name in LIST` or `for i in range(length(LIST))`.
    pub fn scope_of_loop(&self, names: &[String], collection: &Node) -> Scope {
        let (index, item) = (names.len().checked_sub(2).map(|first| names[first].clone()), names.last().cloned());
        if let Some(size) =
            collection.bare().argument_of("range").filter(|size| index.is_none() && self.is_its_size(size))
        {
            let measured = amount_behind(self.module, size).argument_of("length").filter(|list| self.is_its_list(list));
            let list = measured.unwrap_or(self.walk().list).code().into();
            return Scope { list: Some(list), item: None, index: item, is_block: false };
        }
        let is_of_members =
            self.is_its_list(collection) && index.as_deref().is_none_or(|name| self.is_position_name(name));
        Scope { list: is_of_members.then(|| collection.code().into()), item, index, is_block: false }
    }

    /// Whether the first of two loop variables holds a position. In a loop over a map or a set, it holds a key.
    fn is_position_name(&self, name: &str) -> bool {
        let declared = self.module.of_variable(self.list, "type").map(Node::spelling).unwrap_or_default();
        let value = self.module.of_variable(self.list, "default").or(self.module.local(self.list)).unwrap_or(self.list);
        match value.bare().kind {
            _ if declared.contains('(') => declared.starts_with("list("),
            Kind::List | Kind::For(_, Loop::List) => true,
            Kind::Object | Kind::For(..) => false,
            _ => POSITION_NAMES.contains(&name),
        }
    }

    /// If an expression is a member's position, this is the index in `scopes` of the scope that it is the member of.
    ///
    /// A position is a loop's index, or a search for the member, such as `index(var.names, each.key)`.
    pub fn position(&self, expression: &Node, scopes: &[Scope]) -> Option<usize> {
        let expression = expression.bare();
        let binding =
            |name: &str| scopes.iter().rposition(|scope| [&scope.index, &scope.item].contains(&&Some(name.to_owned())));
        let found = if let Some([keys, wanted]) = expression.call("index") {
            let (list, _) = column_of(keys, "");
            let is_wanted = |scope: &Scope| match &scope.item {
                _ if scope.is_block && wanted.spelling() == "each.key" => true,
                Some(item) => {
                    Node::parse(&column_of(keys, item).1).is_some_and(|key| key.spelling() == wanted.spelling())
                }
                None => false,
            };
            self.is_its_list(&list).then(|| scopes.iter().rposition(is_wanted))?
        } else {
            let name = matches!(expression.kind, Kind::Name).then(|| expression.code())?;
            binding(name).filter(|&at| scopes[at].index.as_deref() == Some(name))
        };
        found.filter(|&at| scopes[at].list.is_some())
    }

    /// Whether an expression is made from something that `is_source` accepts, directly or through local values.
    pub fn is_made_from(&self, expression: &Node, is_source: impl Fn(&Node) -> bool) -> bool {
        let locals = self.locals_behind(expression.all()).into_values();
        [expression]
            .into_iter()
            .chain(locals)
            .flat_map(Node::all)
            .any(|node| is_source(node) || (1..node.steps().len()).any(|step| is_source(&node.before(step))))
    }

    /// Whether an expression is made from the instances of the pool's blocks.
    pub fn is_of_instances(&self, expression: &Node) -> bool {
        self.is_made_from(expression, |node| self.is_block(node))
    }

    /// The local values that these nodes refer to, directly or through others, each with its value.
    pub fn locals_behind<'n>(&'n self, mut waiting: Vec<&'n Node>) -> BTreeMap<String, &'n Node> {
        let mut locals = BTreeMap::new();
        while let Some(node) = waiting.pop() {
            if let Some((name, _)) = node.named_value()
                && let Some(value) = self.module.local_named(&name)
                && locals.insert(name, value).is_none()
            {
                waiting.extend(value.all());
            }
        }
        locals
    }

    /// Every expression in the pool's blocks.
    pub fn nodes(&self) -> Vec<&'d Node> {
        self.walks.keys().filter_map(|name| self.module.block(name)).flat_map(Block::nodes).collect()
    }
}

impl<'d> Walk<'d> {
    fn of(module: &'d Module, block: &str) -> Option<Self> {
        let for_each = module.block(block)?.value("for_each")?.bare();
        let mut node = for_each;
        for _ in 0..MAX_STEPS {
            let walk =
                |list: &'d Node, form| Self { list: list.bare(), form, is_in_block: std::ptr::eq(node, for_each) };
            let set = node.argument_of("toset");
            let followed = block_named(set.and_then(|set| set.argument_of("keys")).unwrap_or(node));
            let behind = followed.and_then(|name| module.block(&name)?.value("for_each"));
            let behind = behind.or_else(|| module.local(node).filter(|value| !matches!(value.kind, Kind::Object)));
            match (behind.or_else(|| Some(split_switch(node)?.1)), set, &node.kind) {
                (Some(behind), ..) => node = behind.bare(),
                (_, Some(list), _) => return Some(walk(list, Form::Set)),
                (.., Kind::For(_, Loop::Map)) => return Some(walk(&node.children[0], Form::Loop(node))),
                _ => return Some(walk(node, Form::Direct)),
            }
        }
        None
    }

    /// Whether the block's `each.value` is the list's item.
    pub fn gives_items(&self) -> bool {
        match self.form {
            Form::Loop(Node { kind: Kind::For(names, _), children, .. }) => {
                self.is_in_block && names.last().is_some_and(|item| children[2].code() == item)
            }
            _ => self.is_in_block,
        }
    }

    /// The code of the key that an item of the list gets. `None` if the item alone does not say.
    pub fn key_of(&self, item: &str) -> Option<String> {
        match self.form {
            Form::Loop(Node { kind: Kind::For(names, _), children, .. }) => {
                let (name, index) = names.split_last()?;
                (!index.iter().any(|index| children[1].has_name(index)))
                    .then(|| children[1].with_name_replaced(name, item))
            }
            Form::Set => Some(item.into()),
            _ => None,
        }
    }
}

impl<'d> Numbered<'d> {
    pub fn of(list: &'d Node) -> Option<Self> {
        let (Kind::For(names, Loop::List), [range, key]) = (&list.kind, &list.children[..]) else { return None };
        let [index] = &names[..] else { return None };
        Some(Self { index, amount: range.bare().argument_of("range")?, key })
    }

    /// Whether the keys are made from the index and from nothing else, as `"web-${i + 1}"` is.
    pub fn has_constant_keys(&self) -> bool {
        self.key.all().iter().all(|node| !matches!(node.kind, Kind::Name) || node.code() == self.index)
    }
}

/// A list, then the list that it is another name for or a switch in front of, and so on.
pub fn layers<'n>(module: &'n Module, list: &'n Node) -> Vec<&'n Node> {
    let behind = |list: &&'n Node| {
        let is_layer = |value: &&Node| {
            let value = value.bare();
            value.dotted().is_some() || Numbered::of(value).is_some() || inner_list(module, value).is_some()
        };
        inner_list(module, list).or_else(|| module.local(list).filter(is_layer)).map(Node::bare)
    };
    std::iter::successors(Some(list.bare()), behind).take(MAX_STEPS).collect()
}

/// The list in `on ? LIST : []`, `tolist(LIST)`, `[for x in LIST : x if on]` and `[for i in range(length(LIST)) : …]`.
fn inner_list<'n>(module: &'n Module, list: &'n Node) -> Option<&'n Node> {
    match (&list.kind, &list.children[..]) {
        (Kind::For(names, Loop::List), [inner, item, switch]) if names.len() == 1 && item.code() == names[0] => {
            (!switch.has_name(&names[0])).then_some(inner)
        }
        (Kind::For(..), _) => {
            let measured = amount_behind(module, Numbered::of(list)?.amount).argument_of("length")?;
            Some(measured.listed_collection().unwrap_or(measured))
        }
        _ => list.argument_of("tolist").or_else(|| Some(split_switch(list)?.1)),
    }
}

/// A number without the switches in front of it, and without the local values that only pass it on.
pub fn amount_behind<'n>(module: &'n Module, number: &'n Node) -> &'n Node {
    let behind = |number: &&'n Node| {
        let local = module.local(number).filter(|value| {
            matches!(value.bare().kind, Kind::Conditional | Kind::Path(_)) || value.bare().call("length").is_some()
        });
        local.or_else(|| Some(split_switch(number)?.1)).map(Node::bare)
    };
    std::iter::successors(Some(number.bare()), behind).take(MAX_STEPS).last().unwrap_or(number)
}

/// Splits a list with one value for each item of another list into that other list, and the value's code for `item`.
///
/// `var.disks[*].name` gives `var.disks` and `item.name`. Any other list is a column of itself.
fn column_of(keys: &Node, item: &str) -> (Node, String) {
    let keys = keys.bare();
    match (&keys.kind, &keys.children[..]) {
        (Kind::For(names, Loop::List), [list, key]) if names.len() == 1 && Numbered::of(keys).is_none() => {
            (list.clone(), key.with_name_replaced(&names[0], item))
        }
        _ => {
            let splat = keys.as_list();
            let list = splat.list.argument_of("keys").unwrap_or(&splat.list).clone();
            (list, format!("{item}{}", keys.with_steps(splat.each, |index| index.code().into())))
        }
    }
}

/// The code of a `for` with other variables. `parts` has the code of its collection and of the parts after that.
pub fn loop_with(node: &Node, names: &[&str], parts: Vec<String>) -> String {
    let (start, mut parts) = (node.children[0].span.start, parts.into_iter());
    let opening = node.slice(node.span.start..start);
    let rest = node.with(start..node.span.end, node.parts(), |_| parts.next().unwrap_or_default());
    match &node.kind {
        Kind::For(old, _) if old == names => format!("{opening}{rest}"),
        _ => format!("{}for {} in {rest}", opening.split("for").next().unwrap_or_default(), names.join(", ")),
    }
}

/// Whether any of these pieces of code uses a loop variable.
pub fn any_uses(parts: &[String], name: &str) -> bool {
    parts.iter().any(|code| Node::parse(&format!("(\n{code}\n)")).is_none_or(|node| node.has_name(name)))
}
