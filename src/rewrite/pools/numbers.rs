//! Turns the number that counts a pool into a list of its keys, so that any one of them can be taken out.
//!
//! `web_count = 3` becomes `web_members = ["web-1", "web-2", "web-3"]`, and other code reads `length()` of that.

use std::collections::BTreeMap;

use super::Ask;
use super::draft::{Draft, Edits, arguments_of};
use super::pool::{Numbered, Pool, PoolCode};
use super::sources::{Named, Source, Sources, Written};
use super::variables;
use crate::base::text::escape::quoted;
use crate::code::{Kind, Node};
use crate::model::value::Value;
use crate::rewrite::names::{list_for_number, take};

/// Up to this many numbers stand on one line.
const MAX_NUMBERS_ON_A_LINE: usize = 16;

/// `None` if the number is computed or cannot be edited, or if the keys are made from more than the index.
pub fn as_list(code: &PoolCode<'_>, pool: &Pool, ask: Ask<'_>) -> Option<Draft> {
    let numbered = Numbered::of(code.list).filter(Numbered::has_constant_keys)?;
    let is_key_list = |node: &Node| node.spelling() == code.list.spelling() && Numbered::of(node).is_some();
    let mut edits = Edits::default();
    if let Some(size) = numbered.amount.number() {
        let keys = keys(code, pool, &numbered, size, ask)?;
        let walked = code.locals_behind(code.walks.values().map(|walk| walk.list).collect());
        // Blocks with different switches each have a copy of the list. A member would then have several entries.
        let [name] = Vec::from_iter(
            walked.iter().filter(|(_, value)| value.all().into_iter().any(is_key_list)).map(|(name, _)| name),
        )[..] else {
            return None;
        };
        let (file, _, argument) = code.module.written_local(name)?;
        let list = literal(&keys[..size], file.indent_at(argument.name_start));
        edits.set(file, argument, &replaced(&argument.value, &|node| is_key_list(node).then(|| list.clone())));
        return code.draft.edited(edits);
    }
    let sources = Sources::of(code.draft, code.folder, [numbered.amount]);
    let is_plain =
        |argument: &Node| matches!(Source::of(code.module, argument.bare()), Source::Literal | Source::Reference(_));
    if sources.is_fixed || !sources.arguments.values().all(|(_, set)| is_plain(&set.argument.value)) {
        return None;
    }
    let sizes = sources.literals.values().map(|number| number.node.number()).collect::<Option<Vec<_>>>()?;
    let keys = keys(code, pool, &numbered, sizes.into_iter().max()?, ask)?;
    let names = new_names(code, &sources);
    for (folder, module) in
        code.draft.modules().filter(|(folder, _)| sources.holders.iter().any(|(held, _)| held == folder))
    {
        let list_for = |node: &Node| names.get(&(folder.into(), node.bare().dotted()?)).cloned();
        let new_code = |node: &Node| match Numbered::of(node).filter(|_| is_key_list(node)) {
            Some(numbered) => list_for(numbered.amount),
            None => list_for(node).filter(|_| node.dotted().is_some()).map(|list| format!("length({list})")),
        };
        for (file, _, argument) in
            arguments_of(module).filter(|(file, _, argument)| sources.holder_set_by(file, argument).is_none())
        {
            edits.set(file, argument, &replaced(&argument.value, &new_code));
        }
    }
    for (holder, set) in sources.arguments.values() {
        let value = Written { file: set.file, argument: set.argument, node: set.argument.value.bare() };
        let new = match value.node.number() {
            Some(size) => literal(&keys[..size], value.indent()),
            None => {
                let (folder, _) =
                    sources.holders.iter().find(|(folder, _)| code.draft.declares_in(folder, set.file))?;
                names.get(&(folder.clone(), value.node.dotted()?))?.clone()
            }
        };
        edits.set(set.file, set.argument, &new);
        if set.argument.name != "default" {
            edits.add(set.file, [set.file.rename(set.argument, names[holder].split_once('.')?.1)]);
        }
    }
    let item = if keys.first().is_some_and(|key| key.starts_with('"')) { "string" } else { "number" };
    for (holder, name) in &names {
        variables::turn_into_list(code, holder, name, item, &mut edits)?;
    }
    code.draft.edited(edits)
}

/// The new name of each holder. A name that is a plural stays, since it suits a list too.
fn new_names(code: &PoolCode<'_>, sources: &Sources<'_>) -> BTreeMap<Named, String> {
    let mut taken = BTreeMap::new();
    let new_name = |holder @ (folder, name): &Named| {
        let (kind, old) = name.split_at(name.find('.').map_or(0, |dot| dot + 1));
        let taken =
            taken.entry((folder.clone(), kind.to_owned())).or_insert_with(|| code.draft.taken_names(folder, kind));
        let wanted = list_for_number(old, code.label());
        let new = if wanted == old { wanted } else { take(&[wanted.clone(), format!("all_{wanted}")], taken) };
        (holder.clone(), format!("{kind}{new}"))
    };
    sources.holders.iter().map(new_name).collect()
}

/// The code of at least the first `size` keys.
fn keys(code: &PoolCode<'_>, pool: &Pool, numbered: &Numbered<'_>, size: usize, ask: Ask<'_>) -> Option<Vec<String>> {
    let Numbered { index, key, .. } = numbered;
    if key.code() == *index {
        return Some((0..size).map(|index| index.to_string()).collect());
    }
    if !matches!(key.kind, Kind::Template(_)) && key.call("format").is_none() {
        return None;
    }
    if pool.keys.len() >= size {
        return Some(pool.keys.iter().map(|key| quoted(key).to_string()).collect());
    }
    // The `=` in front keeps a key such as `[1]` from being read as JSON.
    let answers = ask(code.draft, code.folder, &format!("[for {index} in range({size}) : \"=${{{}}}\"]", key.code()));
    let Value::List(keys) = &answers.first()?.value else { return None };
    keys.iter().map(|key| Some(quoted(key.scalar()?.strip_prefix('=')?).to_string())).collect()
}

fn literal(keys: &[String], indent: &str) -> String {
    if keys.len() <= MAX_NUMBERS_ON_A_LINE && keys.iter().all(|key| !key.starts_with('"')) {
        return format!("[{}]", keys.join(", "));
    }
    format!("[\n{}{indent}]", keys.iter().map(|key| format!("{indent}  {key},\n")).collect::<String>())
}

/// The code of an expression, with what `replacement` gives in place of the outermost parts that it gives anything for.
pub fn replaced(node: &Node, replacement: &dyn Fn(&Node) -> Option<String>) -> String {
    replacement(node).unwrap_or_else(|| node.with_parts(|part| replaced(part, replacement)))
}
