//! The moves that a conversion needs, and whether one set of `moved` blocks fits every environment of a directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Located;
use super::evaluate::Evaluation;
use super::site::Site;
use super::survey::address;
use crate::model::address::{Address, Key, Target};
use crate::rewrite::convert::{Moves, Refusal};

/// A move's `from` and `to`, and an environment that needs it.
type SiteMove<'a> = (&'a Site, (&'a Target, &'a Target));

pub fn of(site: &Site, evaluation: &Evaluation, groups: &[Located<'_>]) -> Moves {
    let mut moves = Moves::default();
    for (folder, group) in groups {
        let modules = site.modules_in(folder);
        moves.blocks.extend(modules.flat_map(|module| group.blocks.iter().map(|block| address(module, &block.name))));
    }
    for ((module, number), facts) in &evaluation.facts {
        let module = moves.carry(&Address::of_block(module.clone(), "".into(), "".into())).module;
        let blocks = groups[*number].1.blocks.iter().zip(&facts.is_on).filter(|(_, is_on)| **is_on);
        // A data source is read again at its new address.
        for (block, _) in blocks.filter(|(block, _)| !block.name.starts_with("data.")) {
            let at = |key: Key| format!("{}{key}", address(&module, &block.name)).parse::<Target>().ok();
            let keys = facts.keys.iter().enumerate();
            let step =
                |(index, key): (usize, &String)| at(Key::Index(index as u64)).zip(at(Key::Name(key.as_str().into())));
            moves.steps.extend(keys.filter_map(step));
        }
    }
    moves
}

/// By root folder, the moves that no environment there contradicts. With `must_agree`, that has to be all.
pub fn by_root(sites: &[Site], moves: &[Moves], must_agree: bool) -> Result<BTreeMap<PathBuf, Moves>, Refusal> {
    let mut roots = BTreeMap::<_, Moves>::new();
    for root in sites.iter().map(|site| &site.root) {
        if roots.contains_key(root) {
            continue;
        }
        let (mut shared, mut by_end, mut disputed) = (Moves::default(), BTreeMap::new(), BTreeSet::new());
        for (site, own) in sites.iter().zip(moves).filter(|(site, _)| site.root == *root) {
            shared.blocks.extend(own.blocks.iter().cloned());
            for step @ (from, to) in &own.steps {
                let is_new = !by_end.contains_key(from);
                for end in [from, to] {
                    let &mut (first, earlier) = by_end.entry(end).or_insert((site, step));
                    if earlier != step && must_agree {
                        return Err(disagreement([(first, earlier), (site, step)]));
                    }
                    disputed.extend([earlier, step].into_iter().filter(|_| earlier != step));
                }
                shared.steps.extend(is_new.then(|| (from.clone(), to.clone())));
            }
        }
        if must_agree {
            check_callers(root, &by_end, sites, moves)?;
        }
        shared.steps.retain(|from, to| !disputed.contains(&(from, &*to)));
        roots.insert(root.clone(), shared);
    }
    Ok(roots)
}

/// The blocks of a root module also apply wherever another root calls it. `by_end` has them by `from` and by `to`.
fn check_callers(
    root: &Path,
    by_end: &BTreeMap<&Target, SiteMove<'_>>,
    sites: &[Site],
    moves: &[Moves],
) -> Result<(), Refusal> {
    for (site, needed) in sites.iter().zip(moves) {
        for call in site.modules_in(root).filter(|call| !call.is_empty()) {
            let inside = needed.steps.iter().filter(|(from, _)| from.parent().len() >= call.len());
            for (from, to) in inside.filter_map(|(from, to)| from.within(call).zip(to.within(call))) {
                let mut known = [&from, &to].into_iter().filter_map(|end| by_end.get(end));
                if let Some(&other) = known.find(|(_, step)| *step != (&from, &to)) {
                    return Err(disagreement([other, (site, (&from, &to))]));
                }
            }
        }
    }
    Ok(())
}

fn disagreement(sides: [SiteMove<'_>; 2]) -> Refusal {
    let [first, second] =
        sides.map(|(site, (from, to))| format!("in {}, {from} is {to}", site.name.as_deref().unwrap_or_default()));
    Refusal::new(
        format!("one set of moved blocks cannot fit all the environments: {first}, but {second}"),
        "Add no blocks, and then let `tfrekey apply` make each environment's moves in its state:\n  tfrekey convert --no-moved",
    )
}
