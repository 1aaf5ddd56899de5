//! The functions and operators that the tracer evaluates: those that select from a collection or rearrange it.
//!
//! The result of any other function is taken to come from all of its arguments.

use super::traced::Traced;

const MAX_PRODUCT: usize = 1 << 20;

pub fn call(name: &str, arguments: &[Traced]) -> Traced {
    known(name, arguments).unwrap_or_else(|| match name {
        "try" | "coalesce" | "coalescelist" | "element" | "lookup" | "one" | "slice" => Traced::one_of(arguments),
        _ => Traced::made_from_all(arguments),
    })
}

fn known(name: &str, arguments: &[Traced]) -> Option<Traced> {
    let list = |items: Vec<Traced>| Traced::List(items.into());
    Some(match (name, arguments) {
        ("sensitive" | "nonsensitive" | "tomap", [only]) => only.clone(),
        ("tostring", [only]) => Traced::Text(only.text()?),
        ("tonumber", [only]) => Traced::Number(only.number()?),
        ("floor", [only]) => Traced::Number(only.number()?.floor()),
        ("length", [only @ (Traced::List(_) | Traced::Map(_))]) => Traced::Number(only.size() as f64),
        // `tolist()` of a list is not evaluated: that list may be a variable's set, which the plan does not sort.
        ("tolist" | "values", [only @ Traced::Map(_)]) => list(only.items()?),
        ("keys", [only]) => list(only.entries()?.into_iter().map(|(key, _)| key).collect()),
        ("toset", [only]) => {
            // Only a set of strings is evaluated, since numbers sort in another order than their texts.
            let entry = |item: Traced| if let Traced::Text(text) = &item { Some((text.clone(), item)) } else { None };
            Traced::map(only.items()?.into_iter().map(entry).collect::<Option<Vec<_>>>()?)
        }
        ("one", [Traced::List(items)]) if items.len() == 1 => items[0].clone(),
        ("element", [Traced::List(items), index]) => items.get(index.position()?.checked_rem(items.len())?)?.clone(),
        ("lookup", [Traced::Map(entries), key, ..]) => entries.get(&key.text()?)?.clone(),
        // A key that a map lacks gives an unknown value without a source. It may be an optional attribute with a
        // default, so `try()` may take either argument then.
        ("try", [first, ..]) if !first.is_unknown_without_source() => first.clone(),
        ("zipmap", [keys, values]) => {
            let keys: Vec<_> = keys.items()?.iter().map(Traced::text).collect::<Option<_>>()?;
            Traced::map(keys.into_iter().zip(values.items()?))
        }
        ("concat", lists) => list(lists.iter().map(Traced::items).collect::<Option<Vec<_>>>()?.concat()),
        ("flatten", [only]) => list(flatten(only)?),
        ("merge", maps) => {
            let entries = |map: &Traced| if let Traced::Map(entries) = map { Some(entries.clone()) } else { None };
            let maps = maps.iter().map(entries).collect::<Option<Vec<_>>>()?;
            Traced::map(maps.iter().flat_map(|entries| entries.iter().map(|(key, value)| (key.clone(), value.clone()))))
        }
        ("setproduct", [Traced::List(left), Traced::List(right)]) if left.len() * right.len() <= MAX_PRODUCT => {
            list(left.iter().flat_map(|a| right.iter().map(move |b| list(vec![a.clone(), b.clone()]))).collect())
        }
        _ => return None,
    })
}

/// `None` if an item may be a list itself.
fn flatten(value: &Traced) -> Option<Vec<Traced>> {
    match value {
        Traced::List(items) => Some(items.iter().map(flatten).collect::<Option<Vec<_>>>()?.concat()),
        Traced::From(_) | Traced::Lost => None,
        // A set is held as a map from each item to itself, and `flatten()` would take its items.
        Traced::Map(entries) if entries.iter().all(|(key, value)| value.text().as_ref() == Some(key)) => None,
        item => Some(vec![item.clone()]),
    }
}

pub fn operate(operator: &str, operands: &[Traced]) -> Traced {
    let known = match (operator, operands) {
        ("!", [Traced::Bool(flag)]) => Some(Traced::Bool(!flag)),
        ("&&", [Traced::Bool(left), Traced::Bool(right)]) => Some(Traced::Bool(*left && *right)),
        ("||", [Traced::Bool(left), Traced::Bool(right)]) => Some(Traced::Bool(*left || *right)),
        ("==" | "!=", [left, right]) => {
            are_equal(left, right).map(|are_equal| Traced::Bool(are_equal == (operator == "==")))
        }
        (_, [left, right]) => {
            left.number().zip(right.number()).and_then(|(left, right)| calculate(operator, left, right))
        }
        _ => None,
    };
    known.unwrap_or_else(|| Traced::made_from_all(operands))
}

fn are_equal(left: &Traced, right: &Traced) -> Option<bool> {
    match (left, right) {
        (Traced::Text(left), Traced::Text(right)) => Some(left == right),
        (Traced::Number(left), Traced::Number(right)) => Some(left == right),
        (Traced::Bool(left), Traced::Bool(right)) => Some(left == right),
        _ => None,
    }
}

fn calculate(operator: &str, left: f64, right: f64) -> Option<Traced> {
    Some(match operator {
        ">" => Traced::Bool(left > right),
        "<" => Traced::Bool(left < right),
        "+" => Traced::Number(left + right),
        "-" => Traced::Number(left - right),
        "*" => Traced::Number(left * right),
        "/" => Traced::Number(left / right),
        "%" => Traced::Number(left % right),
        _ => return None,
    })
}
