//! Changes the `variable` blocks that hold a pool's members.
//!
//! Someone may set a variable in a place that nobody here can see. Such a value must make the plan fail, and never be
//! ignored. A variable with another type does that by itself. So does a new variable without a default.

use super::draft::Edits;
use super::fields::Fields;
use super::pool::PoolCode;
use super::sources::Named;
use crate::base::text::escape::quoted;
use crate::code::literal::Literal;
use crate::code::{Block, File, Kind, Node};

fn declaration<'d>(code: &PoolCode<'d>, (folder, name): &Named) -> Option<(&'d File, &'d Block)> {
    code.draft.module(folder)?.written_block(name).filter(|(_, block)| block.kind == "variable")
}

/// Gives a number's variable the name `name` and the type `list(item)`. A local value needs nothing.
pub fn turn_into_list(code: &PoolCode<'_>, holder: &Named, name: &str, item: &str, edits: &mut Edits) -> Option<()> {
    let Some((file, block)) = declaration(code, holder) else { return Some(()) };
    if let Some(kind) = block.argument("type") {
        edits.set(file, kind, &format!("list({item})"));
    }
    if let Some(description) = block.argument("description") {
        edits.set(
            file,
            description,
            "\"One entry for each member. Add or delete an entry to add or remove a member.\"",
        );
    }
    if holder.1 != name {
        edits.add(file, [file.relabel(block, name.strip_prefix("var.")?)?]);
        if hides_old_value(code, holder) {
            let advice = format!("List the members in {name} instead.");
            let old_variable = rejecting(&holder.1, &advice).filter(|_| !file.kind.is_json)?;
            edits.add(file, [file.insert_below(block, &old_variable)]);
        }
    }
    Some(())
}

/// Whether a plan would go on with `holder`, although someone sets a variable that it has replaced. It would if `holder`
/// has a default, or is a local value.
///
/// Terraform ignores a value for a variable that a root module does not declare. For any other module, it fails.
pub fn hides_old_value(code: &PoolCode<'_>, holder: &Named) -> bool {
    let is_root = code.draft.calls_of(&holder.0).iter().any(|(_, root, path)| path.is_empty() && !root.is_test);
    is_root && declaration(code, holder).is_none_or(|(_, block)| block.argument("default").is_some())
}

/// A variable that fails the plan if anyone still sets it.
fn rejecting(name: &str, advice: &str) -> Option<String> {
    let (label, message) = (name.strip_prefix("var.")?, quoted(advice));
    Some(format!(
        "# This only stops a plan that still sets the old variable. Delete it once nothing does.\n\
         variable \"{label}\" {{\n  type    = any\n  default = null\n\n  validation {{\n    \
         condition     = {name} == null\n    error_message = {message}\n  }}\n}}"
    ))
}

/// Removes the variable of a list whose items have become the field `field` of the entries in `entries`.
///
/// It returns the comments and the description of the variable, which now belong to that field.
pub fn remove(
    code: &PoolCode<'_>,
    holder: &Named,
    entries: &Named,
    field: &str,
    edits: &mut Edits,
) -> Option<Vec<String>> {
    let Some((file, block)) = declaration(code, holder) else { return Some(Vec::new()) };
    let (removal, comments) = file.remove_block(block);
    let description = block.value("description").and_then(Node::string).filter(|text| !text.contains(['\n', '\r']));
    let comments = comments.into_iter().map(Into::into).chain(description.map(|text| format!("# {text}"))).collect();
    if hides_old_value(code, entries) {
        let advice = format!("Set {field} in each entry of {} instead.", entries.1);
        let end = file.text[..removal.range.end].trim_end().len();
        let start = file.text.len() - file.text[removal.range.start..].trim_start().len();
        let text = rejecting(&holder.1, &advice).filter(|_| !file.kind.is_json)?;
        edits.add(file, [file.replace(start..end, &text)]);
    } else {
        edits.add(file, [removal]);
    }
    Some(comments)
}

/// Adds the new fields to the type of a variable that now holds entries. It returns whether the type explains them.
pub fn add_fields(code: &PoolCode<'_>, holder: &Named, fields: &Fields, edits: &mut Edits) -> bool {
    let Some((file, block)) = declaration(code, holder) else { return false };
    let Some(argument) = block.argument("type") else { return false };
    let Some(item) = argument.value.argument_of("list") else { return false };
    let scalar =
        fields.item.as_ref().map(|name| format!("{{ {name} = {} }}", item.code())).and_then(|code| Node::parse(&code));
    let Some(object) = scalar.as_ref().or(item.argument_of("object")).filter(|node| matches!(node.kind, Kind::Object))
    else {
        return false;
    };
    let mut object = Literal::new(object, |part| part.code().into());
    if !file.kind.is_json {
        object.spread(file.indent_at(argument.name_start));
    }
    for field in &fields.added {
        let index = object.push(format!("{} = {}", field.name, field.kind));
        field.comments.iter().filter(|_| !file.kind.is_json).for_each(|comment| object.add_comment(index, comment));
    }
    edits.set(file, argument, &format!("list(object({}))", object.code()));
    true
}

/// Makes a plan fail if two entries of a variable have the same index.
pub fn require_unique(code: &PoolCode<'_>, holder: &Named, index: &str, edits: &mut Edits) {
    let Some((file, block)) = declaration(code, holder).filter(|(file, _)| !file.kind.is_json) else { return };
    let (_, name) = holder;
    let lines = format!(
        "\nvalidation {{\n  condition     = length(toset({name}[*].{index})) == length({name})\n  \
         error_message = \"Each entry needs an {index} that no other entry has.\"\n}}"
    );
    edits.add(file, file.add_lines(block, if block.arguments.is_empty() { lines.trim_start() } else { &lines }));
}
