//! Merges a block of an override file into the block that it names.

use hcl_edit::structure::{Block, Body, Structure};

/// An argument replaces that of its name, and nested blocks replace all those of their type.
pub fn merge(base: &mut Body, over: &Body) {
    let is_replaced = |part: &Structure| name(part) != "lifecycle" && over.iter().any(|new| name(new) == name(part));
    *base = std::mem::take(base).into_iter().filter(|part| !is_replaced(part)).collect();
    for part in over {
        match part.as_block().filter(|block| block.has_ident("lifecycle")) {
            Some(lifecycle) => merge_lifecycle(base, lifecycle),
            None => base.push(part.clone()),
        }
    }
}

/// JSON does not tell an argument from a nested block, and a `dynamic` block is of the type that it makes.
fn name(part: &Structure) -> &str {
    match part {
        Structure::Attribute(attribute) => attribute.key.as_str(),
        Structure::Block(block) => match block.labels.first() {
            Some(label) if block.has_ident("dynamic") => label.as_str(),
            _ => block.ident.as_str(),
        },
    }
}

/// Argument by argument. Terraform takes no `replace_triggered_by` from an override, nor an empty `ignore_changes`, and
/// nothing undoes `ignore_changes = all`.
fn merge_lifecycle(base: &mut Body, over: &Block) {
    if !base.has_blocks("lifecycle") {
        base.push(Block::new(over.ident.clone()));
    }
    let Some(lifecycle) = base.get_blocks_mut("lifecycle").next() else { return };
    for new in over.body.attributes() {
        let is_dropped = match new.key.as_str() {
            "replace_triggered_by" => true,
            "ignore_changes" => {
                new.value.as_array().is_some_and(|names| names.is_empty())
                    || lifecycle.body.get_attribute("ignore_changes").is_some_and(|old| old.value.is_variable())
            }
            _ => false,
        };
        if !is_dropped {
            lifecycle.body.remove_attribute(&new.key);
            lifecycle.body.push(new.clone());
        }
    }
}
