//! Gives a pool a list of retired members. This works for any list, since the list itself stays as it is.
//!
//! The blocks walk only the members that are not retired. Positions still refer to the whole list, so they never shift.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::{Draft, Edits, arguments_of};
use super::loops::filtered_loop;
use super::pool::{Form, Numbered, Pool, PoolCode, Scope, layers};
use super::sources::Sources;
use super::{multiples, switched};
use crate::code::{Block, Kind, Node, leading_identifier};
use crate::rewrite::names::{plural_of, take, unused};

/// Common functions whose result is a list, and never a tuple.
const LIST_FUNCTIONS: [&str; 8] =
    ["cidrsubnets", "compact", "distinct", "formatlist", "range", "sort", "split", "tolist"];

struct Retired<'r> {
    pool: &'r PoolCode<'r>,
    /// The reference to the list of retired keys.
    list: String,
    /// Whether the code of a key gives a string. A number would never be found among the retired keys.
    has_string_keys: bool,
    taken: BTreeSet<String>,
    /// The name and the code of each new local value without the retired members, by the spelling of the whole list.
    active: BTreeMap<String, (String, String)>,
    scopes: Vec<Scope>,
    /// Whether the length of the list, in the code at hand, is to stay what it was with all members.
    keeps_size: bool,
    /// Whether `length(BLOCK)`, for one of the pool's blocks, is to stay what it was too.
    keeps_size_of_block: bool,
}

/// The name of the variable or local value that lists the pool's retired members, if it has one.
pub fn list_of(pool: &PoolCode<'_>) -> Option<String> {
    let for_each = pool.module.block(pool.block)?.value("for_each")?;
    let values = [for_each, pool.walk().list, pool.list].into_iter().flat_map(|list| pool.module.through_locals(list));
    values.filter_map(Node::filter).find_map(|filter| match (&filter.kind, &filter.children[..]) {
        (Kind::Operation("!"), [test]) => {
            test.call("contains")?.first()?.dotted().filter(|name| name.contains("retired"))
        }
        _ => None,
    })
}

/// With `is_input`, the list is a variable, so that each caller can have its own.
pub fn add_list(code: &PoolCode<'_>, pool: &Pool, is_input: bool) -> Option<Draft> {
    let whole = code.last_name_of(code.walk().list).and_then(Node::dotted);
    let (noun, kind) = (plural_of(whole.as_deref(), code.label()), if is_input { "var." } else { "local." });
    let name = take(
        &[format!("retired_{noun}"), format!("retired_{}_keys", code.label())],
        &mut code.draft.taken_names(code.folder, kind),
    );
    let mut retired = Retired {
        pool: code,
        list: format!("{kind}{name}"),
        has_string_keys: has_string_keys(code, pool),
        taken: code.draft.taken_names(code.folder, "local."),
        active: BTreeMap::new(),
        scopes: Vec::new(),
        keeps_size: false,
        keeps_size_of_block: false,
    };
    let mut edits = retired.edits(&noun);
    if retired.active.len() > 1 {
        // The switched lists can share one filtered list. Start again with that one, so that it is `active_NAMES`.
        (retired.taken, retired.active) = (code.draft.taken_names(code.folder, "local."), BTreeMap::new());
        retired.active_list(code.list, &noun);
        edits = retired.edits(&noun);
    }
    let mut locals = Vec::from_iter(retired.active.values().cloned());
    let list = whole.as_deref().filter(|list| list.starts_with("var.")).unwrap_or("the list");
    let advice =
        &format!("To retire a member, add its key here. Leave it in {list}, so that the others keep their positions.");
    let (file, first) = code.module.blocks().find(|(_, block)| code.has_block(block))?;
    let mut comment = Vec::new();
    if is_input {
        let (file, below) = code
            .module
            .blocks()
            .rfind(|(file, block)| block.kind == "variable" && !file.kind.is_override)
            .unwrap_or((file, first));
        edits.add(file, [file.declare_list_variable(&name, advice, Some("[]"), below)]);
    } else {
        locals.insert(0, (name, "[]".into()));
        comment.push(format!("# {advice}"));
    }
    edits.add(file, [file.declare(&locals, &comment, first)]);
    let active = |spelling: &String| Some(format!("local.{}", retired.active.get(spelling)?.0));
    let merge = |draft: Draft, name: String| {
        switched::merge(&draft, code.folder, &name, |list| active(&list.spelling())).unwrap_or(draft)
    };
    Some(retired.active.keys().filter_map(active).fold(code.draft.edited(edits)?, merge))
}

fn has_string_keys(code: &PoolCode<'_>, pool: &Pool) -> bool {
    let is_numbered = layers(code.module, code.walk().list).into_iter().any(|list| Numbered::of(list).is_some());
    let are_words = !pool.keys.is_empty()
        && pool.keys.iter().all(|key| key.parse::<f64>().is_err() && key.parse::<bool>().is_err());
    are_words
        || (!is_numbered
            && code.module.is_list_of_strings(code.list)
            && code.walk().key_of("item").is_some_and(|key| key == "item"))
}

impl Retired<'_> {
    fn edits(&mut self, noun: &str) -> Edits {
        let pool = self.pool;
        let sources = Sources::of(pool.draft, pool.folder, pool.walks.values().map(|walk| walk.list));
        // The pool's list stays whole, and so does all that members index by their position.
        let indexed = pool
            .nodes()
            .into_iter()
            .flat_map(Node::lookups)
            .filter(|lookup| lookup.index.has_name("each"))
            .map(|lookup| lookup.from.list);
        let searched = pool.nodes().into_iter().filter_map(|node| node.call("index")?.first()).cloned();
        let lists: Vec<_> = indexed.chain(searched).filter(|list| !self.pool.is_of_instances(list)).collect();
        let whole = pool
            .locals_behind(lists.iter().chain(pool.walks.values().map(|walk| walk.list)).flat_map(Node::all).collect());
        // A block with several instances for each member has a retired list of its own, so its numbers must not shrink.
        let keyed = multiples::blocks(pool).into_iter().filter_map(|name| pool.module.block(&name));
        let multiples: Vec<_> = keyed.filter(|block| block.argument("for_each").is_some()).collect();
        let behind_multiples = pool
            .locals_behind(multiples.iter().filter_map(|block| block.value("for_each")).flat_map(Node::all).collect());
        // If only `length(BLOCK)` refers to the pool, it must stay. Terraform would otherwise not create the pool first.
        let names_pool = |block: &&Block| {
            let for_each = block.value("for_each").map(|value| &value.span);
            block.values().into_iter().any(|value| Some(&value.span) != for_each && pool.is_of_instances(value))
        };
        let all_name_pool = multiples.iter().all(names_pool);
        let mut edits = Edits::default();
        for (file, block, argument) in arguments_of(pool.module) {
            let stays_whole = block.kind == "variable"
                || (block.kind == "locals" && whole.contains_key(&format!("local.{}", argument.name)));
            if stays_whole || sources.holder_set_by(file, argument).is_some() {
                continue;
            }
            self.scopes = vec![pool.scope_of_block(block)];
            let is_of_multiple = multiples.iter().any(|multiple| std::ptr::eq(*multiple, block))
                || (block.kind == "locals" && behind_multiples.contains_key(&format!("local.{}", argument.name)));
            // A condition, such as one that wants an odd number of members, must count those that are left.
            self.keeps_size = (pool.has_block(block) || is_of_multiple) && argument.name != "condition";
            self.keeps_size_of_block = is_of_multiple && all_name_pool;
            let is_for_each = block.argument("for_each").is_some_and(|for_each| std::ptr::eq(for_each, argument));
            let code = match is_for_each && self.needs_active_map(block) {
                true => self.active_map(&argument.value, noun),
                false => self.code(&argument.value, noun),
            };
            edits.set(file, argument, &code);
        }
        edits
    }

    /// Whether a block's `for_each` has to be filtered as a whole, since it does not simply walk the list.
    fn needs_active_map(&self, block: &Block) -> bool {
        let Some(walk) = block.name().and_then(|name| self.pool.walks.get(&name)) else { return false };
        let follows_block = block.value("for_each").is_some_and(|for_each| self.pool.is_of_instances(for_each));
        let walks_list =
            walk.is_in_block && walk.key_of("").is_some() && walk.key_of("item") == self.pool.walk().key_of("item");
        !follows_block && !walks_list
    }

    fn active_map(&mut self, map: &Node, noun: &str) -> String {
        let [key, value] = ["key", "value"].map(|name| unused(name, map.code()));
        let code =
            format!("{{ for {key}, {value} in {} : {key} => {value} if !contains({}, {key}) }}", map.code(), self.list);
        self.declare(format!("map of {}", map.spelling()), code, noun)
    }

    /// The code of a list without its retired members. `None` if it is no list of the members' items.
    fn active_list(&mut self, list: &Node, noun: &str) -> Option<String> {
        let mut numbered = layers(self.pool.module, list).into_iter().filter_map(Numbered::of);
        let has_indexes = numbered.any(|numbered| numbered.key.code() == numbered.index);
        let item = if has_indexes { unused("index", list.code()) } else { self.pool.item_name(list.code()) };
        let walked = self.pool.walk().list;
        let is_walked = self.pool.walks.values().any(|walk| walk.list.spelling() == list.spelling());
        let has_same_items = list.dotted().is_some()
            && self.pool.last_name_of(list).map(Node::spelling) == self.pool.last_name_of(walked).map(Node::spelling);
        let filter = self.is_active(&item).filter(|_| is_walked || has_same_items)?;
        let code = format!("[for {item} in {} : {item} if {filter}]", list.code());
        // A local value is always evaluated, so it would fail on a list that is null while the pool is switched off.
        Some(if self.pool.module.always_reads(list) { self.declare(list.spelling(), code, noun) } else { code })
    }

    fn declare(&mut self, whole: String, code: String, noun: &str) -> String {
        let own = whole.strip_prefix("local.").filter(|name| leading_identifier(name) == *name);
        let second = own.map_or_else(|| format!("{}_members", self.pool.label()), Into::into);
        let wanted = [format!("active_{noun}"), format!("active_{second}"), format!("remaining_{noun}")];
        let (name, _) = self.active.entry(whole).or_insert_with(|| (take(&wanted, &mut self.taken), code));
        format!("local.{name}")
    }

    /// The test that an item's member is not retired.
    fn is_active(&self, item: &str) -> Option<String> {
        let walk = self.pool.walk();
        let key = if matches!(walk.form, Form::Direct) { None } else { walk.key_of(item) }?;
        let is_string = self.has_string_keys || key.starts_with('"');
        Some(format!("!contains({}, {})", self.list, if is_string { key } else { format!("tostring({key})") }))
    }

    fn code(&mut self, node: &Node, noun: &str) -> String {
        let is_pool_list = |list: &Node| self.pool.is_its_list(&list.as_list().list);
        // These must go on seeing the whole list. A member's share may depend on the size that the pool once had.
        let is_size = |node: &Node| node.bare().argument_of("length").is_some_and(is_pool_list);
        // So does an offset, such as the next free range in `cidrsubnet(var.network, 8, length(var.zones))`.
        let is_offset = matches!(&node.kind, Kind::Call(function) if function.starts_with("cidr"));
        let is_size = (self.keeps_size && is_size(node))
            || (is_offset && !self.pool.is_of_instances(node) && node.all().into_iter().any(is_size));
        let is_pairing = node.call("zipmap").is_some() && !self.pool.is_of_instances(node);
        let tests_null = matches!(node.kind, Kind::Operation("==" | "!="))
            && node.children.iter().all(|side| side.code() == "null" || self.pool.is_its_list(side));
        if self.pool.position(node, &self.scopes).is_some() || is_size || is_pairing || tests_null {
            return node.code().into();
        }
        if let Some(code) = self.size_of_block(node).or_else(|| self.pairing_with_instances(node, noun)) {
            return code;
        }
        if let Some(code) =
            self.lookup(node, noun).or_else(|| self.code_of_loop(node, noun)).or_else(|| self.active_list(node, noun))
        {
            return code;
        }
        match node
            .named_value()
            .filter(|(_, steps)| !steps.is_empty())
            .and_then(|(_, steps)| Some((self.active_list(&node.before(1), noun)?, steps)))
        {
            Some((list, steps)) => list + &node.with_steps(steps, |index| self.code(index, noun)),
            None => node.with_parts(|part| self.code(part, noun)),
        }
    }

    /// `length(var.names)` in place of `length(aws_instance.web)`, which would shrink with each retired member.
    fn size_of_block(&self, node: &Node) -> Option<String> {
        let walk = self.pool.walks.get(node.argument_of("length").filter(|_| self.keeps_size_of_block)?.code())?;
        Some(format!("length({})", walk.list.dotted()?))
    }

    /// `zipmap()` and `formatlist()` need lists of one length. One beside the instances loses the retired members' items.
    fn pairing_with_instances(&mut self, node: &Node, noun: &str) -> Option<String> {
        let (pool, zipped) = (self.pool, node.call("zipmap"));
        let lists = zipped.or(node.call("formatlist")).filter(|_| pool.is_of_instances(node))?;
        let has_list_type = |list: &Node| {
            let value = pool.module.through_locals(list).last().unwrap_or(list);
            pool.module.of_variable(value, "type").is_some_and(|kind| kind.call("list").is_some())
                || matches!(&value.kind, Kind::Call(function) if LIST_FUNCTIONS.contains(&function.as_str()))
        };
        let is_parallel = |list: &Node| {
            let is_written_out = pool.module.local(list).is_some_and(|value| matches!(value.kind, Kind::List));
            (zipped.is_some() || has_list_type(list) || is_written_out)
                && !pool.is_made_from(list, |source| pool.is_block(source) || pool.is_its_list(source))
        };
        let [index, item] = ["i", "item"].map(|name| unused(name, node.code()));
        let filter = self.is_active(&format!("{}[{index}]", pool.last_name_of(pool.walk().list)?.code()))?;
        let new_code = |part: &Node| {
            let items = format!("[for {index}, {item} in {} : {item} if {filter}]", part.code());
            // A list of values makes a map, where the tuple that a `for` gives would make an object.
            let is_values = zipped.and_then(<[Node]>::last).is_some_and(|values| std::ptr::eq(values, part));
            match is_parallel(part) {
                true if is_values && has_list_type(part) => format!("tolist({items})"),
                true => items,
                false => self.code(part, noun),
            }
        };
        lists.iter().any(is_parallel).then(|| node.with_parts(new_code))
    }

    /// An index into the whole list still finds the same member. Only index 0 becomes the first member that is left.
    fn lookup(&mut self, node: &Node, noun: &str) -> Option<String> {
        let lookup = node.lookups().into_iter().next()?;
        if self.pool.is_its_list(&lookup.from.list) && lookup.index.number() != Some(0) {
            return Some(node.code().into());
        }
        // A list of the instances has only the active members, so a position in it must count only those.
        self.pool
            .position(lookup.index, &self.scopes)
            .filter(|_| !self.pool.is_block(&lookup.from.list) && self.pool.is_of_instances(&lookup.from.list))?;
        Some(node.with_parts(|part| match std::ptr::eq(part, lookup.index) {
            true => part.with_parts(|argument| self.code(argument, noun)),
            false => self.code(part, noun),
        }))
    }

    /// A loop that uses the position goes over the whole list, and skips the retired members.
    fn code_of_loop(&mut self, node: &Node, noun: &str) -> Option<String> {
        let Kind::For(names, _) = &node.kind else { return None };
        let scope = self.pool.scope_of_loop(names, &node.children[0]);
        let item = scope.list.as_ref().zip(scope.index.as_ref()).map(|(list, index)| match &scope.item {
            Some(item) if item != "_" && self.pool.walks.values().any(|walk| walk.list.code() == list) => item.clone(),
            _ => format!("{}[{index}]", self.pool.walk().list.code()),
        });
        let filter = item.and_then(|item| self.is_active(&item));
        let collection =
            if filter.is_some() { node.children[0].code().into() } else { self.code(&node.children[0], noun) };
        self.scopes.push(scope);
        let parts =
            Vec::from_iter([collection].into_iter().chain(node.children[1..].iter().map(|part| self.code(part, noun))));
        self.scopes.pop();
        let is_loose = node.filter().is_some_and(|old| matches!(old.kind, Kind::Conditional | Kind::Operation("||")));
        let both =
            |new: &str, old: &str| if is_loose { format!("{new} && ({old})") } else { format!("{new} && {old}") };
        Some(filtered_loop(node, &Vec::from_iter(names.iter().map(String::as_str)), parts, filter, both))
    }
}
