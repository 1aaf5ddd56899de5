//! A typed hint need not fit every environment, but it must fit one.

use std::sync::Mutex;

use anyhow::Result;

use crate::base::error::Error;
use crate::model::address::Target;
use crate::model::hints::{Hint, Hints};
use crate::report;
use crate::report::across::{module_of, origin};
use crate::workflow::options::Options;
use crate::workflow::search::Search;

pub struct Typed {
    /// One hint each. `--only` is not among them: where it matched nothing, everything would move.
    each: Vec<Hints>,
    /// Whether each has been used, or else the first refusal.
    fates: Mutex<Vec<Option<Result<(), Error>>>>,
}

impl Typed {
    pub fn new(all: &[Options]) -> Self {
        fn typed<T: Clone>(hints: &[Hint<T>]) -> impl Iterator<Item = Vec<Hint<T>>> {
            hints.iter().filter(|hint| !hint.is_stored).map(|hint| vec![hint.clone()])
        }
        let (hints, none) = (&all[0].hints, Hints::default);
        let mut each: Vec<Hints> = typed(&hints.matches).map(|matches| Hints { matches, ..none() }).collect();
        each.extend(typed(&hints.ignores).map(|ignores| Hints { ignores, ..none() }));
        each.extend(typed(&hints.keys).map(|keys| Hints { keys, ..none() }));
        each.extend(typed(&hints.pairs).map(|pairs| Hints { pairs, ..none() }));
        each.extend(typed(&hints.removed).map(|removed| Hints { removed, ..none() }));
        Self { fates: Mutex::new(vec![None; each.len()]), each }
    }

    /// Leaves the search only those that fit its plan, and returns the positions of the others.
    pub fn withhold(&self, search: &mut Search) -> Vec<usize> {
        let hints = &mut search.hints;
        hints.matches.retain(|hint| hint.is_stored);
        hints.ignores.retain(|hint| hint.is_stored);
        hints.keys.retain(|hint| hint.is_stored);
        hints.pairs.retain(|hint| hint.is_stored);
        hints.removed.retain(|hint| hint.is_stored);
        (0..self.each.len()).filter(|&at| !self.try_out(at, self.each[at].clone(), search)).collect()
    }

    /// Offers a destination the withheld ones again, now that its plan has other states' objects, which they may name.
    pub fn offer(&self, withheld: &[usize], search: &mut Search) {
        let mut sources: Vec<usize> =
            search.leavers.iter().flatten().filter_map(|own| Some(origin(&own.address)?.0)).collect();
        sources.dedup();
        for &at in withheld.iter().filter(|&&at| self.each[at].removed.is_empty()) {
            let in_sources = sources.iter().map(|&source| {
                let inside = |target: &mut Target| {
                    *target = match &*target {
                        Target::Module(path) => {
                            Target::Module(module_of(source).iter().chain(&**path).cloned().collect())
                        }
                        Target::Resource(address) => Target::Resource(address.in_module(0, &module_of(source))),
                    }
                };
                let mut hint = self.each[at].clone();
                hint.keys.iter_mut().for_each(|keys| inside(&mut keys.value.target));
                hint.pairs.iter_mut().for_each(|pair| inside(&mut pair.value.0));
                hint
            });
            in_sources.chain([self.each[at].clone()]).any(|hint| self.try_out(at, hint, search));
        }
    }

    fn try_out(&self, at: usize, hint: Hints, search: &mut Search) -> bool {
        let fate = report::find(&search.plan, search.state(), &hint).map(drop);
        let fits = fate.is_ok();
        if let Ok(mut fates) = self.fates.lock()
            && (fits || fates[at].is_none())
        {
            fates[at] = Some(fate);
        }
        search.hints.extend(if fits { hint } else { Hints::default() });
        fits
    }

    pub fn check_used(&self) -> Result<()> {
        let refusal = self.fates.lock().ok().and_then(|fates| fates.iter().find_map(|fate| fate.clone()?.err()));
        refusal.map_or(Ok(()), |error| {
            Err(anyhow::Error::new(error.advise("If its moves are made already, leave it out."))
                .context("a hint fits none of the environments"))
        })
    }
}
