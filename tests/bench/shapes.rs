//! The eight shapes of large refactor. Every instance has about 20 attributes.

use serde_json::Value;

use crate::synthetic::{Instance, Refactor};

pub const SHAPES: [&str; 8] = ["flat", "composite", "changed", "chain", "modules", "shift", "identical", "unrelated"];

/// The refactor, and its true moves.
pub fn build(shape: &str, size: usize) -> (Refactor, Vec<(String, String)>) {
    let mut refactor = Refactor { filler: 18, ..Refactor::default() };
    let mut moves = Vec::new();
    let members = match shape {
        "chain" => size / 3,
        "modules" => size / 5,
        _ => size,
    };
    for index in 0..members {
        for (old, new) in member(shape, index, size) {
            moves.extend(
                new.iter()
                    .filter(|_| !matches!(shape, "identical" | "unrelated"))
                    .map(|new| (old.address(), new.address())),
            );
            refactor.add(old, new);
        }
    }
    (refactor, moves)
}

pub fn node(index: usize) -> String {
    format!("/Common/web-{}.example.com:8080", index * 7919 % 1_000_003)
}

/// The instances of one list member, each with what stands in its place afterwards.
fn member(shape: &str, index: usize, size: usize) -> Vec<(Instance, Option<Instance>)> {
    let key = node(index);
    let named = [("node", key.as_str())];
    let rekeyed = |name: &str, values: &[(&str, &str)]| {
        (Instance::new(name, index, values), Instance::new(name, key.as_str(), values))
    };
    let pairs = match shape {
        "flat" => vec![rekeyed("member", &named)],
        "composite" => {
            let (pool, port) = (format!("pool-{}", index / size.isqrt()), (8000 + index % size.isqrt()).to_string());
            let (old, new) = rekeyed("member", &[("pool", &pool), ("port", &port)]);
            vec![(old, Instance { key: format!("m{}", index * 7919 % 1_000_003).into(), ..new })]
        }
        "changed" => {
            let labelled =
                |instance, label: String| Instance { editable: Some([("label".into(), label)].into()), ..instance };
            let (old, new) = rekeyed("member", &named);
            vec![(labelled(old, format!("member {index}")), labelled(new, "pool member".into()))]
        }
        "chain" => ["address", "record"].into_iter().fold(vec![rekeyed("server", &named)], |mut layers, name| {
            let ((old, new), (old_target, new_target)) = (rekeyed(name, &[]), &layers[layers.len() - 1]);
            layers.push((old.referring_to(old_target), new.referring_to(new_target)));
            layers
        }),
        "modules" => (0..5)
            .map(|part| Instance::new(&format!("part{part}"), Value::Null, &[named[0], ("part", &part.to_string())]))
            .map(|part| (part.clone().in_module("site", index), part.in_module("site", key.as_str())))
            .collect(),
        "shift" => {
            return vec![(
                Instance::new("member", index, &named),
                index.checked_sub(1).map(|earlier| Instance::new("member", earlier, &named)),
            )];
        }
        "identical" => vec![rekeyed("member", &[])],
        "unrelated" => vec![(
            Instance::new("member", index, &named),
            Instance::new("member", node(size + index), &[("node", &node(size + index))]),
        )],
        _ => unreachable!("{shape} is no shape"),
    };
    pairs.into_iter().map(|(old, new)| (old, Some(new))).collect()
}
