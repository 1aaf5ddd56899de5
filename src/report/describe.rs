//! Puts evidence and doubts into words, and leaves out any value that may be secret. No other file words them.

use std::fmt;

use serde::{Serialize, Serializer};

use super::differences::with_differences;
use super::{Ambiguity, Grounds, Move, Refutation, Report};
use crate::address::{Address, Key};
use crate::base::text::escape::printable;
use crate::matching::{Doubt, Evidence, Instances, Pair, PlannedId, PriorId, Suspicion, confidence};
use crate::model::change::Change;
use crate::model::confidence::Confidence;
use crate::model::history::{Caveat, OldItem};
use crate::model::plan::Plan;
use crate::model::value::compare::each_difference;
use crate::model::value::{Mask, Path, Value};

/// For a longer value, only its attribute is named.
pub const LONGEST_SHOWN: usize = 120;

/// Turns a pair into the move that a report shows.
pub fn describe(instances: &Instances<'_>, pair: &Pair) -> Move {
    let prior = &instances[pair.prior];
    let mut found = Move {
        from: prior.address_in_state.clone(),
        to: instances[pair.planned].address().clone(),
        confidence: Confidence::Likely,
        because: String::new(),
        changes: changes(instances, pair.prior, pair.planned),
        redirected_to: prior.change.previous.as_ref().map(|_| prior.address().clone()),
        before_type_block: instances
            .plan
            .code
            .before_type_block(&prior.address_in_state, instances[pair.planned].address()),
        grounds: Grounds {
            evidence: evidence(instances, pair),
            role: pair.identity.role,
            is_hinted: pair.rests_on_hint,
            rests_on: pair.rests_on.iter().map(|&support| instances[support].real_address.clone()).collect(),
            doubts: pair.doubts.clone(),
        },
    };
    found.grade(false);
    found
}

impl Move {
    /// Whether a hint gave the move, so that a later plan may not change it. That holds even if names contradict the
    /// hint.
    pub(crate) fn is_fixed_by_hint(&self) -> bool {
        self.confidence == Confidence::Told || self.grounds.doubts.iter().any(Doubt::is_against_hint)
    }

    /// Sets the confidence and the reason from the grounds. `is_kept` is whether a second plan keeps the object.
    pub(crate) fn grade(&mut self, is_kept: bool) {
        let Grounds { evidence, is_hinted, doubts, .. } = &self.grounds;
        self.confidence = confidence(*is_hinted, doubts, is_kept);
        self.because = doubts.first().map_or_else(|| evidence.clone(), |doubt| format!("{evidence}; {doubt}"));
    }
}

impl Ambiguity {
    /// The rest of a sentence that begins with "nothing says".
    pub(crate) fn question(&self) -> &'static str {
        if self.from.len() + self.to.len() == 2 { "whether these are one object" } else { "which of these is which" }
    }
}

impl Report {
    /// Whether any object goes from a key to an index. People rarely mean that. It usually shows that the state has
    /// been converted, and the code that is checked out has not.
    pub(crate) fn goes_back_to_indexes(&self) -> bool {
        let moves = self.moves.iter().map(|found| (&found.from, &found.to));
        let groups = self.ambiguous.iter().filter_map(|group| group.from.first().zip(group.to.first()));
        let successors = self.doubts.iter().filter_map(|doubt| match &doubt.suspicion {
            Suspicion::Successor { successor, .. } => Some((&doubt.address, successor)),
            _ => None,
        });
        let count = |address: &Address, has: fn(&Key) -> bool| address.keys().filter(|key| has(key)).count();
        let (is_name, is_index) = (|key: &Key| key.name().is_some(), |key: &Key| key.index().is_some());
        moves
            .chain(groups)
            .chain(successors)
            .any(|(from, to)| count(from, is_name) > count(to, is_name) && count(from, is_index) < count(to, is_index))
    }
}

/// The reason for a pair: first the values that decided it, and then any other evidence.
fn evidence(instances: &Instances<'_>, pair: &Pair) -> String {
    let name = |prior: &PriorId| &instances[*prior].real_address;
    let remark = match &pair.evidence {
        Evidence::Hint(flag) => Some((*flag).to_owned()),
        Evidence::OldCode(item) => Some(format!("it was {item}")),
        Evidence::Values => pair.identity.deciding.is_empty().then(|| "the only one with these values".to_owned()),
        Evidence::Reference { attribute, neighbour, is_incoming: true } => {
            Some(format!("{} refers to it in {}", name(neighbour), printable(attribute)))
        }
        Evidence::Reference { attribute, neighbour, .. } => {
            Some(format!("{} refers to {}", printable(attribute), name(neighbour)))
        }
        Evidence::ModuleInstance => Some("moves with its module instance".into()),
        Evidence::InStep(leader) => Some(format!("has the same index as {}", name(leader))),
        Evidence::Output(output) => Some(format!("output {} has its value under this name", printable(output))),
        Evidence::KeyIsValue => Some("the new key contains it".into()),
        Evidence::OnlyCandidate => Some("the only candidate".into()),
        Evidence::Address => Some("it is at this address already".into()),
    };
    let are_values_relevant =
        pair.identity.role.tells_apart() || matches!(pair.evidence, Evidence::Values | Evidence::Hint("--match"));
    let is_paired_by_hand = matches!(pair.evidence, Evidence::Hint("--pair" | "--keys"));
    let owner = instances[pair.planned].address();
    let values = (are_values_relevant && !is_paired_by_hand)
        .then(|| values(instances, pair.prior, owner, &pair.identity.deciding));
    values.into_iter().filter(|values| !values.is_empty()).chain(remark).collect::<Vec<_>>().join("; ")
}

/// Writes `name = "web"` for each of these attributes. `owner` is the address that is printed beside them. A value
/// that its keys show anyway is no secret.
fn values(instances: &Instances<'_>, prior: PriorId, owner: &Address, paths: &[Path]) -> String {
    let (secrets, wanted) = (&instances.plan.secrets, paths.iter().copied().collect::<Mask>());
    let mut leaves = Vec::<(String, Option<String>)>::new();
    instances[prior].value().each_leaf(Mask::NONE, |trail, leaf: &Value| {
        if trail.is_under(&wanted) {
            let name = secrets.name(owner, trail);
            match leaves.iter_mut().find(|(known, _)| *known == name) {
                // The attribute is a list. Showing just one of its items would mislead, so we show none.
                Some((_, shown)) => *shown = Some(String::new()),
                None => leaves.push((name, secrets.reveal(owner, trail, leaf))),
            }
        }
    });
    let clause = |(name, shown): (String, Option<String>)| match shown {
        Some(value) if (1..=LONGEST_SHOWN).contains(&value.len()) => format!("{name} = {value}"),
        None if secrets.are_marked => format!("same {name} (sensitive)"),
        _ => format!("same {name}"),
    };
    leaves.into_iter().map(clause).collect::<Vec<_>>().join(", ")
}

/// Writes `name = "web"` for the attribute that a person would recognise the object by, unless it is secret.
pub fn label(instances: &Instances<'_>, prior: PriorId, path: Path) -> Option<String> {
    let (object, secrets, mut shown) = (&instances[prior], &instances.plan.secrets, None);
    object.value().each_leaf(Mask::NONE, |trail, leaf| {
        if trail.path == path && shown.is_none() {
            let value = secrets.reveal(object.address(), trail, leaf).filter(|value| value.len() <= LONGEST_SHOWN);
            shown = value.map(|value| format!("{} = {value}", secrets.name(object.address(), trail)));
        }
    });
    shown
}

/// The names of the attributes that will change after the move, including those that `--ignore` names.
pub fn changes(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> Vec<String> {
    let new = &instances[planned];
    // Another occupant's computed values say nothing about this object.
    let skipped =
        if new.keeps_occupant() && new.occupant != Some(prior) { instances.skipped(planned) } else { Mask::NONE };
    let mut names = Vec::new();
    let ignored = &instances.blocks[new.block].tf_code.ignored;
    each_difference(instances[prior].value(), new.value(), skipped, |trail| {
        names.extend((!trail.is_under(ignored)).then(|| instances.plan.secrets.name(new.address(), trail)))
    });
    names.dedup();
    names
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ValuesDiffer => f.write_str("other values differ"),
            Self::ListOrder => f.write_str("a list has the same items in another order"),
            Self::Unknown { attribute } => write!(f, "{} is unknown until a second plan", printable(attribute)),
            Self::OtherReference { attribute, is_incoming } => {
                let whose = if *is_incoming { "its referrer's " } else { "" };
                write!(f, "{whose}{} may now refer to another object", printable(attribute))
            }
            Self::NewReference { attribute, target } => {
                write!(f, "{} may now refer to the new {target}", printable(attribute))
            }
            Self::Provider => f.write_str("the plan does not show that both use the same provider configuration"),
            Self::OtherModuleInstance => {
                f.write_str("both module instances remain, so this may be a different object with the same values")
            }
            Self::Guess => {
                f.write_str("this is a guess, because the plan does not show which instance the new code means")
            }
            Self::RestsOn { address, is_moving: true } => write!(f, "this depends on the likely move of {address}"),
            Self::RestsOn { address, is_moving: false } => write!(f, "this holds only if {address} is not replaced"),
            Self::NoIdentity => {
                f.write_str("that may be only a setting or an index, which does not identify the object")
            }
            Self::MayBeRename => {
                f.write_str("nothing identifies the object, so this may be a new resource and not a rename")
            }
            Self::MayBeEdit => f.write_str("the values may also have been edited in place"),
            Self::InStep => f.write_str("the old code may have counted the two blocks over different lists"),
            Self::OtherIdentity { address, attribute } => {
                write!(f, "{attribute} changes in {address}, so this may be a different object")
            }
            Self::IgnoredIdentity { address, attribute } => {
                write!(f, "{attribute} differs in {address} under ignore_changes, so this may be a different object")
            }
            Self::SplitsMember(other) => write!(f, "{other} had the same key, but moves to a different one"),
            Self::Lookalikes => f.write_str("a second plan keeps it, but would keep any object with the same values"),
            Self::Traded(holder) => {
                write!(f, "in a second plan, {holder} gets the value of a different object")
            }
            Self::AgainstHint { object, attribute, instance } => {
                write!(f, "but {object} has the {attribute} of {instance}, so the hint may be wrong")
            }
            Self::OldCode(Caveat::OutsideGit(input)) => {
                write!(f, "{} comes from outside git, so the old order is only assumed", printable(input))
            }
            Self::OldCode(Caveat::OtherCommit(commit)) => {
                write!(f, "commit {} fits the state too and has another order; --since chooses one", &**commit)
            }
            Self::OtherItem(item) => write!(f, "but it was {item}, which the new code does not have at this address"),
            Self::DestroyProvisioner(reference) => write!(
                f,
                "but its destroy provisioner would get another {reference}. Keep that value in an argument, and \
                 read it through self"
            ),
            Self::Unsettled => f.write_str("verification stopped before the plans agreed on it"),
        }
    }
}

impl fmt::Display for OldItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.label.as_deref().filter(|label| label.len() <= LONGEST_SHOWN);
        match (&self.commit, label) {
            (None, _) => f.write_str("given this key by `tfrekey convert`"),
            (Some(commit), Some(label)) => write!(f, "item {label} in commit {}", &**commit),
            (Some(commit), None) => write!(f, "an item (not shown) in commit {}", &**commit),
        }
    }
}

/// Writes the rest of a sentence that begins with the object's address.
impl fmt::Display for Suspicion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Successor { successor, attribute, can_move, .. } => {
                write!(f, "is destroyed, while {successor} is created with the same {attribute}")?;
                f.write_str(if *can_move { "" } else { ", as another type or with another provider configuration" })
            }
            Self::SameObject(other) => {
                write!(f, "is the same real object as {other}, so destroying it deletes that one too")
            }
            Self::AlikeList => f.write_str(
                "is the last of a list whose instances are all alike, so any of them may be the one that was removed",
            ),
            Self::Traded(holder) => {
                write!(
                    f,
                    "keeps its index, but {holder} shows its value at a different one, so the list may have shifted"
                )
            }
        }
    }
}

impl Refutation {
    /// `change` is what the second plan does to the moved object.
    pub fn replaced(plan: &Plan, change: &Change) -> Self {
        Self::Replaced(with_differences(change.replacement_cause(), change, &plan.secrets))
    }

    pub fn contradicted(doubt: &Doubt, plan: &Plan, change: &Change) -> Self {
        Self::Contradicted(with_differences(doubt.to_string(), change, &plan.secrets))
    }
}

impl fmt::Display for Refutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replaced(cause) | Self::Contradicted(cause) => f.write_str(cause),
            Self::TypeRejected => f.write_str(
                "the provider cannot change this type. Use an import block for the new address, and a removed block \
                 with destroy = false for the old",
            ),
            Self::NotFound => f.write_str("the provider does not find the object there"),
            Self::RestsOn(support) => write!(f, "it depended on the dropped move of {support}"),
            Self::Overturned => f.write_str("a second plan shows a better pairing"),
        }
    }
}

impl Serialize for Refutation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
