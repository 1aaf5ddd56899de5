//! What the names in a configuration's `references` lists mean.

use crate::address::{Key, Segment, parse_segments};
use crate::base::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    /// A managed resource. `key` is set if the expression has a constant one, as in `a.b[0]`.
    Resource {
        type_name: Text,
        name: Text,
        key: Key,
    },
    Module {
        name: Text,
        key: Key,
        output: Option<Text>,
    },
    Variable(Text),
    /// `each.key` or `count.index`: the key of the instance that is being evaluated.
    EachKey,
    /// `each.value`, or one field of it.
    EachValue(Option<Text>),
    /// A local value or a data source. The plan does not say what lies behind it.
    Hidden(Text),
}

/// Parses one expression's list, in the order in which the names stand in the expression.
pub fn parse_references<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Reference> {
    let mut references = Vec::new();
    let mut previous = "";
    for name in names {
        // Terraform follows `a.b[0].id` with `a.b[0]` and `a.b`.
        let repeats = previous.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '[']));
        previous = name;
        if !repeats {
            references.extend(
                parse_segments(name).map_or(Some(Reference::Hidden(name.into())), |segments| classify(&segments)),
            );
        }
    }
    references
}

fn classify(segments: &[Segment]) -> Option<Reference> {
    let [first, second, rest @ ..] = segments else { return None };
    let field = rest.first().map(|segment| segment.name.clone());
    Some(match (&*first.name, &*second.name) {
        ("each", "key") | ("count", "index") => Reference::EachKey,
        ("each", _) => Reference::EachValue(field.or_else(|| second.key.name().cloned())),
        ("var", _) => Reference::Variable(second.name.clone()),
        ("module", _) => Reference::Module { name: second.name.clone(), key: second.key.clone(), output: field },
        ("local", name) => Reference::Hidden(format!("local.{name}").as_str().into()),
        (mode @ ("data" | "ephemeral"), type_name) => {
            Reference::Hidden(format!("{mode}.{type_name}.{}", field?).as_str().into())
        }
        ("path" | "terraform" | "tofu" | "self", _) => return None,
        _ => Reference::Resource { type_name: first.name.clone(), name: second.name.clone(), key: second.key.clone() },
    })
}
