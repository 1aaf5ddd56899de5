//! Takes members out of the code, as a person would: it deletes their entries, or names them in the retired list.
//!
//! The choice of an entry is a guess from its text. Only a plan can show that it was the right one.

use std::collections::BTreeMap;

use super::draft::{Draft, Edits};
use super::pool::{Pool, PoolCode};
use super::retired;
use super::sources::{Place, Written};
use super::written::Collection;
use crate::address::{Key, ModulePath, Target};
use crate::base::text::escape::quoted;
use crate::base::text::words::contains_words;
use crate::code::literal::Literal;
use crate::code::{File, Kind, Node, Symbol};

/// One member of a pool.
#[derive(Clone)]
pub struct Member<'p> {
    pub pool: &'p Pool,
    /// The index of its environment.
    pub environment: usize,
    /// The instance of the pool's module, with its keys.
    pub module: ModulePath,
    pub key: String,
}

impl Member<'_> {
    /// The address of its instance of one of the pool's blocks.
    pub fn address(&self, draft: &Draft, block: &str) -> Option<Target> {
        draft.module(&self.pool.folder)?.block(block)?.address(&self.module, Key::Name(self.key.as_str().into()))
    }
}

/// Deletes each member's entry. The members for which no entry is found are returned.
pub fn delete_entries<'m, 'p>(draft: &Draft, members: &[&'m Member<'p>]) -> Option<(Draft, Vec<&'m Member<'p>>)> {
    // For each collection, the items that go, each with its member's key. For each number, by how much it goes down.
    let (mut deleted, mut lowered) = (BTreeMap::<Place, BTreeMap<usize, &str>>::new(), BTreeMap::<Place, usize>::new());
    let (mut arguments, mut others) = (Vec::new(), Vec::new());
    for &member in members {
        let Some((Collection { written, limit }, index)) = entry_of(draft, member) else {
            others.push(member);
            continue;
        };
        if deleted.entry(written.place()).or_default().insert(index, &member.key).is_none() {
            limit.iter().for_each(|limit| *lowered.entry(limit.place()).or_default() += 1);
            arguments.extend(limit.into_iter().chain([written]));
        }
    }
    let mut edits = Edits::default();
    for argument in arguments {
        let code = without_items(&argument.inner(&argument.argument.value), &deleted, &lowered);
        // The comments of a deleted entry go with it, so they count as kept.
        edits.add(argument.file, argument.file.set(argument.argument, &code, argument.argument.value.code()));
    }
    Some((draft.edited(edits)?, others))
}

fn without_items(
    value: &Written<'_>,
    deleted: &BTreeMap<Place, BTreeMap<usize, &str>>,
    lowered: &BTreeMap<Place, usize>,
) -> String {
    let code_of = |part| without_items(&value.inner(part), deleted, lowered);
    let is_collection = matches!(value.node.kind, Kind::List | Kind::Object);
    match (deleted.get(&value.place()).filter(|_| is_collection), lowered.get(&value.place()).zip(value.node.number()))
    {
        (Some(items), _) => {
            let mut literal = Literal::new(value.node, code_of);
            items.iter().rev().for_each(|(&index, key)| {
                literal.remove(index, |comment| contains_words(&comment.to_lowercase(), &key.to_lowercase()))
            });
            literal.code()
        }
        (_, Some((by, number))) => number.saturating_sub(*by).to_string(),
        _ => value.node.with_parts(code_of),
    }
}

/// The written collection that has the member, and the index of its item there.
fn entry_of<'d>(draft: &'d Draft, member: &Member<'_>) -> Option<(Collection<'d>, usize)> {
    let (root, pool) = (&draft.roots[member.environment], PoolCode::new(draft, member.pool)?);
    let mut collections = root.collections_behind(&root.argument(&member.module, &member.pool.block, "for_each")?);
    collections.retain(|list| !(list.written.file.kind.is_downloaded || draft.keeps_inputs && is_input(&list.written)));
    // With `{ for disk in LIST : disk.name => disk }`, only the name of an item counts.
    let key = pool.walk().key_of("item").and_then(|key| Node::parse(&key));
    let field = key.and_then(|key| key.argument_of("tonumber").unwrap_or(&key).steps().first()?.field());
    let mut scored = Vec::new();
    for (at, Collection { written, .. }) in collections.iter().enumerate() {
        let step = if matches!(written.node.kind, Kind::Object) { 2 } else { 1 };
        let scores =
            written.node.children.iter().step_by(step).map(|item| likeness(item, field.as_deref(), &member.key));
        scored.extend(
            scores
                .enumerate()
                .filter(|(_, score)| *score > 0)
                .map(|(index, score)| (score, written.place(), index, at)),
        );
    }
    scored.sort();
    scored.dedup_by(|a, b| (&a.1, a.2) == (&b.1, b.2));
    let (best, _, index, at) = scored.pop()?;
    scored.last().is_none_or(|(second, ..)| *second < best).then(|| (collections.swap_remove(at), index))
}

/// Whether a value is a variable's, and not a local value or a part of a `for_each`.
fn is_input(Written { file, argument, .. }: &Written<'_>) -> bool {
    argument.name != "for_each" && !file.blocks_of("locals").any(|block| block.span.contains(&argument.span.start))
}

/// How well an item explains a key. It is highest if the item is the key, and 0 if the key has none of the item's texts.
fn likeness(item: &Node, field: Option<&str>, key: &str) -> usize {
    let item = field.and_then(|field| item.entry(field)).unwrap_or(item);
    let text_of = |node: &Node| node.string().or_else(|| matches!(node.kind, Kind::Number).then(|| node.code().into()));
    if text_of(item).is_some_and(|text| text == key) {
        return usize::MAX;
    }
    let values =
        if matches!(item.kind, Kind::Object) { item.entries().map(|(_, value)| value).collect() } else { vec![item] };
    // `"${var.stage}-web"` explains the key `prod-web`.
    let texts = values
        .into_iter()
        .flat_map(|value| value.literal_texts().or_else(|| Some(vec![text_of(value)?])).unwrap_or_default());
    let words = texts.map(|text| text.trim_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase());
    words.filter(|words| !words.is_empty() && contains_words(&key.to_lowercase(), words)).map(|words| words.len()).sum()
}

/// Names a member in its pool's retired list. `None` if the pool has none, or if it cannot be edited for this member.
pub fn add_to_retired(draft: &Draft, member: &Member<'_>) -> Option<Draft> {
    let (root, pool) = (&draft.roots[member.environment], PoolCode::new(draft, member.pool)?);
    let (name, mut edits) = (retired::list_of(&pool)?, Edits::default());
    let set = root.value_of(&member.module, &name)?.written;
    let selector = selector(draft, member, name.starts_with("var."));
    let selector = selector.as_ref().map(|(code, choice)| (code.as_str(), choice.as_str()));
    if name.starts_with("local.") || set.argument.name != "default" {
        edits.set(
            set.file,
            set.argument,
            &with_key(set.node, &member.key, selector.filter(|_| !set.file.kind.holds_values))?,
        );
        return draft.edited(edits);
    }
    let (name, empty) = (name.trim_start_matches("var."), Node::parse("[]")?);
    if member.module.is_empty() {
        let file = root
            .variable_files
            .iter()
            .rfind(|file| !file.kind.is_downloaded && is_exclusive(draft, member.environment, file))?;
        edits.add(file, file.add_argument(None, name, &with_key(&empty, &member.key, None)?));
    } else {
        let call = Symbol::of_call(&member.module);
        let (file, block) = root.code.module(&call.module)?.written_block(&call.name)?;
        edits.add(file, file.add_argument(Some(block), name, &with_key(&empty, &member.key, selector)?));
    }
    draft.edited(edits)
}

fn is_exclusive(draft: &Draft, environment: usize, file: &File) -> bool {
    let others = draft.roots.iter().enumerate().filter(|(index, root)| *index != environment && !root.is_test);
    others.flat_map(|(_, root)| &*root.variable_files).all(|other| other.name != file.name)
}

/// Where one retired list serves several instances of the pool: the code that tells those apart, and its value for the
/// member. With `is_in_call`, the list is an argument of the module's call.
fn selector(draft: &Draft, member: &Member<'_>, is_in_call: bool) -> Option<(String, String)> {
    let root = &draft.roots[member.environment];
    let shares_folder =
        |other: &&super::draft::Root| !other.is_test && other.folders.get(&[][..]) == root.folders.get(&[][..]);
    let workspace =
        (draft.roots.iter().filter(shares_folder).count() > 1).then(|| ("terraform.workspace", root.workspace.clone()));
    let instance = member.module.last().filter(|_| is_in_call).and_then(|call| match &call.key {
        Key::Name(name) => Some(("each.key", name.to_string())),
        key => Some(("count.index", key.index()?.to_string())),
    });
    match (workspace, instance) {
        (Some((first, a)), Some((second, b))) => Some((format!("\"${{{first}}}/${{{second}}}\""), format!("{a}/{b}"))),
        (workspace, instance) => workspace.or(instance).map(|(code, choice)| (code.into(), choice)),
    }
}

/// The code of a retired list with one more key. With a selector, it is `lookup({ prod = ["a"] }, SELECTOR, [])`.
fn with_key(list: &Node, key: &str, selector: Option<(&str, &str)>) -> Option<String> {
    let added_to = |list: &Node| {
        let mut literal = Literal::new(list, |item| item.code().into());
        literal.push(quoted(key).to_string());
        matches!(list.kind, Kind::List).then(|| literal.code())
    };
    let Some((code, choice)) = selector else { return added_to(list) };
    let (lists, others) = match list.call("lookup") {
        Some([lists, by, others]) if by.code() == code && matches!(lists.kind, Kind::Object) => (lists.clone(), others),
        _ => (Node::parse("{}")?, list),
    };
    let known = lists.entry(choice);
    let new = added_to(known.unwrap_or(others))?;
    let mut literal = Literal::new(&lists, |part| {
        if known.is_some_and(|known| std::ptr::eq(known, part)) { new.clone() } else { part.code().into() }
    });
    if known.is_none() {
        literal.push(format!("{} = {new}", quoted(choice)));
    }
    Some(format!("lookup({}, {code}, {})", literal.code(), others.code()))
}
