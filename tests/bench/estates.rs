//! The ways in which an input can be large, each with the commands that it may slow down.

use serde_json::Value;

use crate::shapes::node;
use crate::synthetic::{Instance, Refactor};

pub const PLAN: &str = "plan --format json";
const GUARD: &str = "guard plan.json";

/// Makes an input with the given number of objects.
pub type Build = fn(usize) -> Estate;

pub const ESTATES: [(&str, Build); 22] = [
    ("formats", formats),
    ("holders", holders),
    ("refers-to-list", |size| referrer(size, 1)),
    ("refers-to-blocks", |size| referrer(size, size)),
    ("refers-to-shift", referrer_to_shift),
    ("ambiguous-calls", ambiguous_calls),
    ("ambiguous-groups", ambiguous_groups),
    ("alike-calls", alike_calls),
    ("blocks", blocks),
    ("counted-blocks", counted_blocks),
    ("long-chain", long_chain),
    ("long-list", long_list),
    ("outputs", outputs),
    ("moved-blocks", moved_blocks),
    ("pair-hints", pair_hints),
    ("module-hints", module_hints),
    ("keys-hints", keys_hints),
    ("match-hints", match_hints),
    ("stale-hints", stale_hints),
    ("patterns", patterns),
    ("large-plans", large_plans),
    ("many-plans", many_plans),
];

pub struct Estate {
    pub refactor: Refactor,
    /// What lies beside the plan and the state, by name.
    pub files: Vec<(&'static str, String)>,
    /// `plan`, `explain` and `apply` are given the plan and the state.
    pub commands: Vec<String>,
    /// How many moves [`PLAN`] must find.
    pub moves: usize,
}

impl Estate {
    fn new(pairs: impl IntoIterator<Item = (Instance, Instance)>, moves: usize, commands: &[&str]) -> Self {
        let mut refactor = Refactor { filler: 2, ..Refactor::default() };
        pairs.into_iter().for_each(|(old, new)| refactor.add(old, Some(new)));
        Self { refactor, files: Vec::new(), commands: commands.iter().map(|&command| command.into()).collect(), moves }
    }

    fn with_code(mut self) -> Self {
        self.files.push(("main.tf", self.refactor.code()));
        self
    }

    /// Sets each of `names` to a list, with the items that `items` gives for each object and its new instance.
    fn with_settings<const N: usize>(
        mut self,
        names: [&str; N],
        items: impl Fn(&Instance, &Instance) -> Option<[String; N]>,
    ) -> Self {
        let pairs = self.refactor.old.iter().zip(&self.refactor.new);
        let rows: Vec<_> = pairs.filter_map(|(old, new)| items(old, new)).collect();
        let list = |(at, name): (usize, &str)| {
            format!("{name} = [\n{}]\n", rows.iter().map(|row| row[at].clone() + ",\n").collect::<String>())
        };
        self.files.push((".tfrekey.toml", names.into_iter().enumerate().map(list).collect()));
        self
    }
}

type Pair = (Instance, Instance);

/// An instance that goes from an index to a key, and that one attribute identifies.
fn named(block: &str, index: usize, name: &str) -> Pair {
    (Instance::new(block, index, &[("node", name)]), Instance::new(block, name, &[("node", name)]))
}

/// An instance that goes from an index to a key, and that nothing identifies.
fn nameless(block: &str, index: usize) -> Pair {
    (Instance::new(block, index, &[]), Instance::new(block, format!("key-{index}"), &[]))
}

fn list(size: usize) -> impl Iterator<Item = Pair> {
    (0..size).map(|index| named("member", index, &node(index)))
}

fn both((old, new): Pair, change: impl Fn(Instance) -> Instance) -> Pair {
    (change(old), change(new))
}

fn referring((old, new): Pair, target: &Pair) -> Pair {
    (old.referring_to(&target.0), new.referring_to(&target.1))
}

fn lone(block: &str) -> Pair {
    (Instance::new(block, Value::Null, &[("role", block)]), Instance::new(block, Value::Null, &[("role", block)]))
}

fn formats(size: usize) -> Estate {
    let mut estate = Estate::new(list(size), size, &["explain null_resource.member[1]", "apply --dry-run"]).with_code();
    let plan =
        ["text", "text --all", "script", "moved", "json", "markdown"].map(|name| format!("plan --format {name}"));
    let guard = ["text", "json", "markdown", "github", "junit", "sarif"].map(|name| format!("{GUARD} --format {name}"));
    let undo = "undo --yes --state terraform.tfstate";
    let saved = ["plan -o moves.json --format json", "apply --moves moves.json --yes --state terraform.tfstate"];
    let writes = ["apply --yes", undo].into_iter().chain(saved).chain([undo]).map(String::from);
    estate.commands.extend(plan.into_iter().chain(guard).chain(writes));
    estate
}

/// Single-instance blocks that all hold the id of one object, which moves.
fn holders(size: usize) -> Estate {
    let networks = [named("network", 0, "main"), named("network", 1, "spare")];
    let holders = (0..size).map(|number| referring(lone(&format!("holder{number}")), &networks[0]));
    Estate::new(networks.clone().into_iter().chain(holders), 2, &[PLAN, GUARD, "explain null_resource.network[0]"])
}

/// One object that holds the ids of all the others, which lie in this many blocks.
fn referrer(size: usize, blocks: usize) -> Estate {
    let members: Vec<_> =
        (0..size).map(|at| named(&format!("member{}", at % blocks), at / blocks, &node(at))).collect();
    let pool = members.iter().fold(lone("pool"), referring);
    Estate::new(members.into_iter().chain([pool]), size, &[PLAN, GUARD, "explain null_resource.pool"])
}

/// The same for a list that loses its first item and shifts in place, so that the plan knows each id, wrongly.
fn referrer_to_shift(size: usize) -> Estate {
    let member = |index: usize, item: usize| Instance {
        editable: Some([("node".into(), node(item))].into()),
        ..Instance::new("member", index, &[])
    };
    let members: Vec<_> = (0..size).map(|index| (member(index, index), member(index, index + 1))).collect();
    let pool = members.iter().fold(lone("pool"), referring);
    Estate::new(members.into_iter().chain([pool]), size - 1, &[PLAN, GUARD, "explain null_resource.pool"])
}

fn in_call(pair: Pair, number: usize) -> Pair {
    both(pair, |instance| instance.in_module(&format!("site{number}"), Value::Null))
}

fn ambiguous_calls(size: usize) -> Estate {
    Estate::new((0..size).map(|at| in_call(nameless("member", at % 2), at / 2)), 0, &[PLAN, "plan", GUARD])
}

/// One list whose members are alike in twos.
fn ambiguous_groups(size: usize) -> Estate {
    let member = |at| {
        both(nameless("member", at), |instance| Instance {
            forcing: [("node".into(), node(at / 2))].into(),
            ..instance
        })
    };
    Estate::new((0..size).map(member), 0, &[PLAN, "plan", GUARD])
}

/// Calls of one module, each with the same names in it, and with records that hold an id and a value that all share.
fn alike_calls(size: usize) -> Estate {
    let member = |at: usize| {
        let server = in_call(named("server", at % 2, ["first", "second"][at % 2]), at / 2);
        let (old, new) = in_call(nameless("record", at % 2), at / 2);
        let (mut old, new) = referring((old, Instance { key: server.1.key.clone(), ..new }), &server);
        old.forcing.insert("target_1".into(), server.0.forcing["node"].clone());
        let record = (old, new.referring_to(&server.1));
        [server, record]
    };
    Estate::new((0..size / 2).flat_map(member), size, &[PLAN, GUARD])
}

fn small_blocks(size: usize) -> impl Iterator<Item = Pair> {
    (0..size).map(|at| named(&format!("member{}", at / 2), at % 2, &node(at)))
}

fn blocks(size: usize) -> Estate {
    Estate::new(small_blocks(size), size, &[PLAN, "plan --format moved", GUARD]).with_code()
}

/// The code before the refactor.
fn counted_blocks(size: usize) -> Estate {
    Estate::new(small_blocks(size).map(|(old, _)| (old.clone(), old)), 0, &[PLAN, GUARD, "convert"]).with_code()
}

/// Each block is told apart only by the one before it, and their names are in no order.
fn long_chain(size: usize) -> Estate {
    let mut pairs = vec![named("first", 0, "key-0"), named("first", 1, "key-1")];
    for at in 2..size {
        pairs.push(referring(nameless(&format!("link{}", at / 2 * 7919 % 1_000_003), at % 2), &pairs[at - 2]));
    }
    Estate::new(pairs, size, &[PLAN, GUARD])
}

/// Two objects, each with a long list and a large map.
fn long_list(size: usize) -> Estate {
    let member = |index: usize| {
        both(nameless("member", index), |instance| {
            let items = (0..size).map(|at| node(index * size + at));
            let forcing = items.clone().map(|item| (item, "on".into())).collect();
            Instance { list: items.collect(), forcing, ..instance }
        })
    };
    Estate::new([member(0), member(1)], 2, &[PLAN, GUARD, "explain null_resource.member[0]"])
}

/// An output for each member, and one for all, of a list that loses its second half.
fn outputs(size: usize) -> Estate {
    let mut estate = Estate::new(
        (0..size).map(|index| nameless("member", index).0).map(|instance| (instance.clone(), instance)),
        0,
        &[PLAN, GUARD],
    );
    let refactor = &mut estate.refactor;
    refactor.new.truncate(size / 2);
    for (index, old) in refactor.old.iter().enumerate() {
        let entry = [node(index), old.address(), refactor.new.get(index).map(Instance::address).unwrap_or_default()];
        refactor.outputs.insert(format!("member{index}"), vec![entry.clone()]);
        refactor.outputs.entry("all".into()).or_default().push(entry);
    }
    estate
}

/// Half of the blocks exchange two objects, and the others name a source that is not there.
fn moved_blocks(size: usize) -> Estate {
    let moved = |(index, (old, new)): (usize, Pair)| {
        let from = if index < size / 2 { index ^ 1 } else { size + index };
        (old, Instance { previous: Some(format!("null_resource.member[{from}]")), ..new })
    };
    let mut estate = Estate::new(list(size).enumerate().map(moved), size, &[PLAN, GUARD]).with_code();
    estate.refactor.new[size / 2..].iter_mut().for_each(|new| new.previous = None);
    estate
}

fn pair_hint(from: &str, to: &str) -> String {
    format!("{{ from = '{from}', to = '{to}' }}")
}

/// Half of a list stays one, and half becomes a block for each member.
fn pair_hints(size: usize) -> Estate {
    let member = |at| {
        (
            nameless("member", at).0,
            if at % 2 == 0 { nameless("member", at).1 } else { nameless(&format!("single{at}"), 0).1 },
        )
    };
    let mut estate = Estate::new((0..size).map(member), size, &[PLAN, GUARD]);
    let removed: String = (0..size / 2).map(|at| format!(" --removed null_resource.member[{at}]")).collect();
    estate.commands.push(format!("plan --config empty.toml{removed}"));
    estate.files.push(("empty.toml", String::new()));
    estate.with_settings(["pair"], |old, new| Some([pair_hint(&old.address(), &new.address())]))
}

fn module_hints(size: usize) -> Estate {
    let member = |at: usize| {
        let (instance, call) = (Instance::new("part", Value::Null, &[]), format!("site{}", at / 2));
        (instance.clone().in_module(&call, at % 2), instance.in_module(&call, ["a", "b"][at % 2]))
    };
    Estate::new((0..size).map(member), size, &[PLAN]).with_settings(["pair", "keys"], |old, _| {
        let (call, index) = old.module.as_ref()?;
        let pair = pair_hint(&format!("module.{call}[0]"), &format!("module.{call}[\"a\"]"));
        (index == 0).then(|| [pair, format!("'module.{call}=a,b'")])
    })
}

fn keys_hints(size: usize) -> Estate {
    Estate::new((0..size).map(|at| nameless(&format!("member{}", at / 2), at % 2)), size, &[PLAN])
        .with_settings(["keys"], |old, _| (old.key == 0).then(|| [format!("'{}=key-1,key-0'", old.resource())]))
}

/// A type for each block, with its own `match` and `ignore`.
fn match_hints(size: usize) -> Estate {
    let typed =
        |pair| both(pair, |instance| Instance { type_name: Some(format!("kind_{}", instance.name)), ..instance });
    Estate::new(small_blocks(size).map(typed), size, &[PLAN]).with_settings(["match", "ignore"], |old, _| {
        (old.key == 0).then(|| ["node", "setting_00"].map(|name| format!("'kind_{}:triggers.{name}'", old.name)))
    })
}

/// Settings that have outlived their migration, and name nothing.
fn stale_hints(size: usize) -> Estate {
    Estate::new(small_blocks(size), size, &[PLAN]).with_settings(["pair", "keys", "only", "match"], |old, new| {
        let gone = format!("module.gone.{}", old.resource());
        (old.key == 0).then(|| {
            [
                pair_hint(&gone, &new.address()),
                format!("'{gone}=a,b'"),
                format!("'{gone}'"),
                format!("'{}:node'", old.name),
            ]
        })
    })
}

/// An `only` and an allowance for each object, half of them with a `*`.
fn patterns(size: usize) -> Estate {
    Estate::new(list(size), size, &[PLAN, GUARD]).with_settings(["only", "allow"], |old, _| {
        let pattern = if old.key.as_u64()? % 2 == 0 { old.address() } else { format!("*.member[{}]", old.key) };
        Some([format!("'{pattern}'"), format!("'missing-move:{pattern}'")])
    })
}

/// The guard on five plans, in each of which a tenth of the members are replaced by others.
fn large_plans(size: usize) -> Estate {
    let member = |(at, (old, new)): (usize, Pair)| {
        (old, if at % 10 == 0 { named("member", at, &node(size + at)).1 } else { new })
    };
    let mut estate = Estate::new(list(size / 5).enumerate().map(member), 0, &[]);
    estate.commands.push(format!("guard{}", " plan.json".repeat(5)));
    estate
}

/// The guard on a plan for every hundred objects, all of which move.
fn many_plans(size: usize) -> Estate {
    Estate::new(list(100), 0, &[&format!("guard{}", " plan.json".repeat(size / 100))])
}
