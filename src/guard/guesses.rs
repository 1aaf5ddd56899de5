//! Keeps a guessed move out of the fix if it could give a removed object's secret to an unrelated new instance. People
//! paste a `moved` block without reading it, and the next plan is clean whether the block was right or not.

use rustc_hash::FxHashSet;

use crate::matching::{Candidates, Doubt, Instances, Matching, Pair};
use crate::model::value::Mask;

/// Turns each such move into an ambiguous group of one. The doubted moves of the same member go with it.
pub fn withdraw(matching: &mut Matching<'_>) {
    let guessed = matching.moves().filter(|pair| may_be_unrelated(&matching.instances, pair));
    let members: FxHashSet<_> = guessed.map(|pair| matching.members[pair.prior]).collect();
    let doubted = matching.moves().filter(|pair| !pair.doubts.is_empty());
    let withdrawn = doubted.filter(|pair| members.contains(&matching.members[pair.prior]));
    let withdrawn: Vec<_> = withdrawn.map(|pair| (pair.prior, pair.planned)).collect();
    for (prior, planned) in withdrawn {
        matching.pairs[prior] = None;
        matching.unpaired.ambiguous.push(Candidates { priors: vec![prior], planned: vec![planned] });
    }
}

fn may_be_unrelated(instances: &Instances<'_>, pair: &Pair) -> bool {
    let (old, new) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
    let has_secret = || {
        let mut found = false;
        old.value().each_leaf(Mask::NONE, |trail, _| {
            found |=
                trail.upwards().any(|(_, path)| instances.plan.secrets.has_mark(&old.address_in_state.type_name, path));
        });
        found
    };
    // A move from an index to a key of the same block is a conversion to `for_each`, so the instance is not unrelated.
    let is_renamed =
        || old.address_in_state.name != new.address().name || old.address_in_state.key_names().next().is_some();
    pair.doubts.iter().any(|doubt| match doubt {
        // Nothing identifies such an object, so it may be a token that the provider does not mark as sensitive.
        Doubt::MayBeRename => true,
        Doubt::OtherIdentity { .. } => has_secret(),
        Doubt::NoIdentity => is_renamed() && has_secret(),
        _ => false,
    })
}
