//! The functions and operators that select and arrange. Any other only mixes its arguments.

use hcl_edit::expr::BinaryOperator;

use super::traced::Traced;

const MOST_PRODUCT: usize = 1 << 20;

pub fn call(name: &str, arguments: &[Traced]) -> Traced {
    known(name, arguments).unwrap_or_else(|| match name {
        "try" | "coalesce" | "coalescelist" | "element" | "lookup" | "one" | "slice" => Traced::choosing(arguments),
        _ => Traced::mixing(arguments),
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
        // A list of texts may be a variable's set, which the plan does not sort.
        ("tolist" | "values", [only @ Traced::Map(_)]) => list(only.items()?),
        ("keys", [only]) => list(only.entries()?.into_iter().map(|(key, _)| key).collect()),
        ("toset", [only]) => {
            // A set of numbers has another order than their texts.
            let entry = |item: Traced| if let Traced::Text(text) = &item { Some((text.clone(), item)) } else { None };
            Traced::map(only.items()?.into_iter().map(entry).collect::<Option<Vec<_>>>()?)
        }
        ("one", [Traced::List(items)]) if items.len() == 1 => items[0].clone(),
        ("element", [Traced::List(items), index]) => items.get(index.position()?.checked_rem(items.len())?)?.clone(),
        ("lookup", [Traced::Map(entries), key, ..]) => entries.get(&key.text()?)?.clone(),
        ("try", [first, ..]) if is_present(first) => first.clone(),
        ("zipmap", [keys, values]) => {
            let keys: Vec<_> = keys.items()?.iter().map(Traced::text).collect::<Option<_>>()?;
            Traced::map(keys.into_iter().zip(values.items()?))
        }
        ("concat", lists) => list(lists.iter().map(Traced::items).collect::<Option<Vec<_>>>()?.concat()),
        ("flatten", [only]) => list(flatten(only)?),
        ("merge", maps) => {
            let entries = |map: &Traced| if let Traced::Map(entries) = map { Some(entries.clone()) } else { None };
            let maps = maps.iter().map(entries).collect::<Option<Vec<_>>>()?;
            Traced::map(maps.iter().flat_map(|entries| entries.iter().map(|(key, own)| (key.clone(), own.clone()))))
        }
        ("setproduct", [Traced::List(left), Traced::List(right)]) if left.len() * right.len() <= MOST_PRODUCT => {
            list(left.iter().flat_map(|a| right.iter().map(move |b| list(vec![a.clone(), b.clone()]))).collect())
        }
        _ => return None,
    })
}

/// A key that a map lacks may be an optional attribute with a default, so it is unknown and no error.
fn is_present(value: &Traced) -> bool {
    !matches!(value, Traced::From(sources) if sources.is_empty())
}

/// `None` if an item may be a list itself.
fn flatten(value: &Traced) -> Option<Vec<Traced>> {
    match value {
        Traced::List(items) => Some(items.iter().map(flatten).collect::<Option<Vec<_>>>()?.concat()),
        Traced::From(_) | Traced::Lost => None,
        // It may be a set.
        Traced::Map(entries) if entries.iter().all(|(key, own)| own.text().as_ref() == Some(key)) => None,
        item => Some(vec![item.clone()]),
    }
}

pub fn operate(operator: BinaryOperator, left: &Traced, right: &Traced) -> Traced {
    let is_equal = || match (left, right) {
        (Traced::Text(a), Traced::Text(b)) => Some(a == b),
        (Traced::Number(a), Traced::Number(b)) => Some(a == b),
        (Traced::Bool(a), Traced::Bool(b)) => Some(a == b),
        _ => None,
    };
    let numbers = left.number().zip(right.number());
    let known = match (operator, left, right) {
        (BinaryOperator::And, Traced::Bool(a), Traced::Bool(b)) => Some(Traced::Bool(*a && *b)),
        (BinaryOperator::Or, Traced::Bool(a), Traced::Bool(b)) => Some(Traced::Bool(*a || *b)),
        (BinaryOperator::Eq, ..) => is_equal().map(Traced::Bool),
        (BinaryOperator::NotEq, ..) => is_equal().map(|is_equal| Traced::Bool(!is_equal)),
        (BinaryOperator::Greater, ..) => numbers.map(|(a, b)| Traced::Bool(a > b)),
        (BinaryOperator::Less, ..) => numbers.map(|(a, b)| Traced::Bool(a < b)),
        (BinaryOperator::Plus, ..) => numbers.map(|(a, b)| Traced::Number(a + b)),
        (BinaryOperator::Minus, ..) => numbers.map(|(a, b)| Traced::Number(a - b)),
        (BinaryOperator::Mul, ..) => numbers.map(|(a, b)| Traced::Number(a * b)),
        (BinaryOperator::Div, ..) => numbers.map(|(a, b)| Traced::Number(a / b)),
        (BinaryOperator::Mod, ..) => numbers.map(|(a, b)| Traced::Number(a % b)),
        _ => None,
    };
    known.unwrap_or_else(|| Traced::mixing([left, right]))
}
