//! The hints of the command line, in a run on several environments.
//!
//! `--keys web=a,b` may fit dev and not prod, which has no `web`. So each hint is tried in each environment and used
//! where it fits. It is an error only if it fits nowhere.

use std::sync::Mutex;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::search::Search;
use crate::address::Target;
use crate::base::error::Error;
use crate::model::hints::{Hint, Hints};
use crate::report;
use crate::report::across::{module_of, origin};

pub struct TypedHints(Vec<TypedHint>);

struct TypedHint {
    /// This has exactly one hint in it.
    hint: Hints,
    /// `Ok` once the hint has fitted an environment. Until then, it is the first reason why it did not.
    outcome: Mutex<Option<Result<(), Error>>>,
}

impl TypedHints {
    /// In a run on one environment every hint has to fit, so there is nothing to try.
    ///
    /// `--only` always applies. If it were dropped where it matches nothing, everything would move there.
    pub fn new(hints: &Hints, has_several: bool) -> Self {
        fn singly<T: Clone>(hints: &[Hint<T>]) -> impl Iterator<Item = Vec<Hint<T>>> {
            hints.iter().map(|hint| vec![hint.clone()])
        }
        let none = Hints::default;
        let each = itertools::chain!(
            singly(&hints.matches).map(|matches| Hints { matches, ..none() }),
            singly(&hints.ignores).map(|ignores| Hints { ignores, ..none() }),
            singly(&hints.keys).map(|keys| Hints { keys, ..none() }),
            singly(&hints.pairs).map(|pairs| Hints { pairs, ..none() }),
            singly(&hints.removed).map(|removed| Hints { removed, ..none() }),
        );
        Self(each.filter(|_| has_several).map(|hint| TypedHint { hint, outcome: Mutex::default() }).collect())
    }

    /// Takes the hints that do not fit the search's plan out of it.
    pub fn keep_those_that_fit(&self, search: &mut Search) {
        if self.0.is_empty() {
            return;
        }
        let hints = &mut search.hints;
        hints.matches.retain(|hint| hint.is_stored);
        hints.ignores.retain(|hint| hint.is_stored);
        hints.keys.retain(|hint| hint.is_stored);
        hints.pairs.retain(|hint| hint.is_stored);
        hints.removed.retain(|hint| hint.is_stored);
        search.unused_hints =
            self.0.iter().positions(|typed| !typed.add_if_it_fits(typed.hint.clone(), search)).collect();
    }

    /// With `--across`, tries the unused hints again once the plan has the other states' objects, which they may name.
    pub fn try_again(&self, search: &mut Search) {
        let objects = search.from_other_states.iter().flatten();
        let sources: Vec<usize> = objects.filter_map(|change| Some(origin(&change.address)?.0)).dedup().collect();
        for position in std::mem::take(&mut search.unused_hints) {
            let typed = &self.0[position];
            if typed.hint.removed.is_empty() {
                let mut variants =
                    sources.iter().map(|&source| in_source(&typed.hint, source)).chain([typed.hint.clone()]);
                variants.any(|hint| typed.add_if_it_fits(hint, search));
            }
        }
    }

    pub fn check_used(&self) -> Result<()> {
        let mut outcomes = self.0.iter().filter_map(|typed| typed.outcome.lock().ok()?.clone());
        outcomes
            .try_for_each(|outcome| {
                outcome.map_err(|error| error.advise("If its moves are made already, leave it out."))
            })
            .context("a hint fits none of the environments")
    }
}

impl TypedHint {
    fn add_if_it_fits(&self, hint: Hints, search: &mut Search) -> bool {
        let result = report::find(&search.plan, search.state(), &hint).map(drop);
        let fits = result.is_ok();
        if let Ok(mut outcome) = self.outcome.lock()
            && (fits || outcome.is_none())
        {
            *outcome = Some(result);
        }
        if fits {
            search.hints.extend(hint);
        }
        fits
    }
}

/// The same hint, with its old address in the module that stands for the state at position `source`.
fn in_source(hint: &Hints, source: usize) -> Hints {
    let (mut hint, module) = (hint.clone(), module_of(source));
    let lists = hint.keys.iter_mut().map(|keys| &mut keys.value.target);
    for target in lists.chain(hint.pairs.iter_mut().map(|pair| &mut pair.value.0)) {
        *target = match &*target {
            Target::Module(path) => Target::Module(module.iter().chain(&**path).cloned().collect()),
            Target::Resource(address) => Target::Resource(address.in_module(0, &module)),
        };
    }
    hint
}
