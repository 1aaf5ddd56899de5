//! The moves that a conversion needs, and whether one set of `moved` blocks fits every environment that reads it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::evaluate::Evaluation;
use crate::address::{Address, Key, Target};
use crate::base::error::NextCommand;
use crate::code::Symbol;
use crate::rewrite::convert::{Moves, Refusal};
use crate::workflow::change_set::OpenEnvironment;

/// A move's `from` and `to`, and an environment that needs that move.
type NeededMove<'a> = (&'a OpenEnvironment, (&'a Target, &'a Target));

pub fn needed(evaluation: &Evaluation<'_>) -> Moves {
    let mut moves = Moves::default();
    for (module, group) in evaluation.modules() {
        moves.blocks.extend(group.blocks.iter().map(|block| Symbol::new(module, &block.name)));
    }
    for pool in evaluation.pools() {
        // A call around this module may be converted too. Then the moves inside it use its new key.
        let module = moves.carry(&Address::of_block(pool.module.clone(), "".into(), "".into())).module;
        let blocks = pool.group.blocks.iter().zip(&pool.facts.is_on);
        // A data source needs no move, since it is read again at its new address.
        for (block, _) in blocks.filter(|(block, is_on)| **is_on && block.block.kind != "data") {
            let step = |(index, key): (u64, &String)| {
                (block.address(&module, Key::Index(index)), block.address(&module, Key::Name(key.as_str().into())))
            };
            moves.steps.extend((0..).zip(pool.keys()).map(step));
        }
    }
    moves
}

/// The `moved` blocks for the file of each root. `moves` has those that each environment needs.
///
/// All the environments of a folder read its blocks, and so does any other root module that calls that folder. If two
/// of those need different moves from one address, or to one address, the conversion is refused.
pub fn by_root(environments: &[OpenEnvironment], moves: &[Moves]) -> Result<BTreeMap<PathBuf, Moves>, Refusal> {
    let roots: BTreeMap<_, _> = environments.iter().map(|open| (&open.root, &open.blocks_file)).collect();
    let applied = || environments.iter().zip(moves).filter(|(environment, _)| environment.is_applied());
    let mut files = BTreeMap::<PathBuf, Moves>::new();
    for (root, file) in roots {
        let shared = files.entry(file.clone()).or_default();
        let mut by_end = BTreeMap::new();
        for (environment, needed) in applied().filter(|(open, _)| open.root == *root) {
            for step @ (from, to) in &needed.steps {
                check_agrees(&by_end, (environment, step))?;
                by_end.extend([from, to].map(|end| (end, (environment, step))));
                shared.steps.insert(from.clone(), to.clone());
            }
        }
        for (caller, needed) in applied() {
            for call in caller.modules_in(root).filter(|call| !call.is_empty()) {
                let inside = needed.steps.iter().filter(|(from, _)| from.parent().len() >= call.len());
                let mut relative = inside.filter_map(|(from, to)| from.within(call).zip(to.within(call)));
                relative.try_for_each(|(from, to)| check_agrees(&by_end, (caller, (&from, &to))))?;
            }
        }
    }
    Ok(files)
}

/// `by_end` has each known move twice: under its `from`, and under its `to`.
fn check_agrees(by_end: &BTreeMap<&Target, NeededMove<'_>>, new: NeededMove<'_>) -> Result<(), Refusal> {
    let (_, step @ (from, to)) = new;
    let Some(&known) = [from, to].into_iter().filter_map(|end| by_end.get(end)).find(|(_, known)| *known != step)
    else {
        return Ok(());
    };
    let [first, second] = [known, new].map(|(environment, (from, to))| {
        format!("in {}, {from} is {to}", environment.name.as_deref().unwrap_or_default())
    });
    Err(Refusal::new(
        format!("one set of moved blocks cannot fit all the environments: {first}, but {second}"),
        "Add no blocks, and then let `tfrekey apply` make each environment's moves in its state:",
    )
    .suggest(NextCommand::ConvertWithoutBlocks)
    .wanting_key())
}
