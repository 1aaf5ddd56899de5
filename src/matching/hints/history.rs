//! Finds the objects that the old code speaks of. What the user says comes first.

use rustc_hash::FxHashSet;

use super::ResolvedHints;
use crate::matching::instances::Instances;
use crate::model::address::Address;
use crate::model::history::History;

impl ResolvedHints {
    /// Objects are found by their origins, so this holds in a second plan too.
    pub(super) fn add_history(&mut self, instances: &Instances<'_>, history: &History) {
        if history.is_empty() {
            return;
        }
        let (told, taken): (FxHashSet<_>, FxHashSet<_>) = self.pairs.iter().map(|own| (own.0, own.1)).unzip();
        let modules: FxHashSet<_> = self.modules.iter().flat_map(|(from, to)| [&**from, &**to]).collect();
        let is_remapped = |address: &Address| address.module_prefixes().any(|module| modules.contains(module));
        for (prior, object) in instances.priors.iter_enumerated() {
            let Some(fate) = history.get(&object.origin) else { continue };
            if told.contains(&prior) || self.removed.contains(&prior) || is_remapped(object.address()) {
                continue;
            }
            match &fate.to {
                Some(to) => {
                    let planned = instances.find_planned(to).filter(|own| !taken.contains(own) && !is_remapped(to));
                    self.from_old_code.extend(planned.map(|planned| (prior, planned, fate.item.clone())));
                }
                None => drop(self.removed.insert(prior)),
            }
        }
    }
}
