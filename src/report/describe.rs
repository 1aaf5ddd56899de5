//! Puts evidence and doubts into words, as far as their values may be shown. No other file words them.

use std::fmt;

use serde::{Serialize, Serializer};

use super::differences::with_differences;
use super::{Ambiguity, Grounds, Move, Refutation, Report};
use crate::base::text::escape::printable;
use crate::matching::{Doubt, Evidence, Instances, Pair, PlannedId, PriorId, Suspicion, confidence};
use crate::model::address::{Address, Key};
use crate::model::change::Change;
use crate::model::confidence::Confidence;
use crate::model::history::{Caveat, OldItem};
use crate::model::plan::Plan;
use crate::model::value::compare::each_difference;
use crate::model::value::{Mask, Path, Value};

/// Longer values are named, not shown.
pub const LONGEST_SHOWN: usize = 120;

pub fn describe(instances: &Instances<'_>, pair: &Pair) -> Move {
    let prior = &instances.priors[pair.prior];
    let mut found = Move {
        from: prior.source.clone(),
        to: instances.planned[pair.planned].address().clone(),
        confidence: Confidence::Likely,
        because: String::new(),
        changes: changes(instances, pair.prior, pair.planned),
        redirected_to: prior.change.previous.as_ref().map(|_| prior.address().clone()),
        before_type_block: instances
            .plan
            .sources
            .before_type_block(&prior.source, instances.planned[pair.planned].address()),
        grounds: Grounds {
            evidence: evidence(instances, pair),
            role: pair.identity.role,
            is_hinted: pair.is_hinted,
            rests_on: pair.rests_on.iter().map(|&other| instances.priors[other].origin.clone()).collect(),
            doubts: pair.doubts.clone(),
        },
    };
    found.grade(false);
    found
}

impl Move {
    /// Whether a later plan must leave it as it is. A hint stands even where names contradict it.
    pub(crate) fn is_fixed_by_hint(&self) -> bool {
        self.confidence == Confidence::Told || self.grounds.doubts.iter().any(Doubt::is_against_hint)
    }

    /// Sets the confidence and the reason from the grounds. `is_kept` is whether a second plan keeps the object.
    pub(crate) fn grade(&mut self, is_kept: bool) {
        let Grounds { evidence, is_hinted: is_told, doubts, .. } = &self.grounds;
        self.confidence = confidence(*is_told, doubts, is_kept);
        self.because = doubts.first().map_or_else(|| evidence.clone(), |doubt| format!("{evidence}; {doubt}"));
    }
}

impl Ambiguity {
    /// Reads on from "nothing says".
    pub(crate) fn question(&self) -> &'static str {
        if self.from.len() + self.to.len() == 2 { "whether these are one object" } else { "which of these is which" }
    }
}

impl Report {
    /// Whether objects go from keys to indexes. Few mean that, but it is what code from before a conversion plans.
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

/// The deciding values, then whatever they do not say by themselves.
fn evidence(instances: &Instances<'_>, pair: &Pair) -> String {
    let name = |prior: &PriorId| &instances.priors[*prior].origin;
    let remark = match &pair.evidence {
        Evidence::Hint(flag) => Some((*flag).to_owned()),
        Evidence::OldCode(item) => Some(format!("it was {item}")),
        Evidence::Values => pair.identity.deciding.is_empty().then(|| "the only one with these values".to_owned()),
        Evidence::Reference { attribute, other, is_backwards: true } => {
            Some(format!("{} refers to it in {}", name(other), printable(attribute)))
        }
        Evidence::Reference { attribute, other, .. } => {
            Some(format!("{} refers to {}", printable(attribute), name(other)))
        }
        Evidence::ModuleInstance => Some("moves with its module instance".into()),
        Evidence::InStep(other) => Some(format!("counted in step with {}", name(other))),
        Evidence::Output(output) => Some(format!("output {} has its value under this name", printable(output))),
        Evidence::Key => Some("the new key contains it".into()),
        Evidence::OnlyCandidate => Some("the only candidate".into()),
        Evidence::Address => Some("it is at this address already".into()),
    };
    let is_telling =
        pair.identity.role.tells_apart() || matches!(pair.evidence, Evidence::Values | Evidence::Hint("--match"));
    let is_overruled = matches!(pair.evidence, Evidence::Hint("--pair" | "--keys"));
    let owner = instances.planned[pair.planned].address();
    let values = (is_telling && !is_overruled).then(|| values(instances, pair.prior, owner, &pair.identity.deciding));
    values.into_iter().filter(|values| !values.is_empty()).chain(remark).collect::<Vec<_>>().join("; ")
}

/// `name = "web"` for each attribute. `owner` is the address whose keys are shown beside them.
fn values(instances: &Instances<'_>, prior: PriorId, owner: &Address, paths: &[Path]) -> String {
    let (secrets, wanted) = (&instances.plan.secrets, paths.iter().copied().collect::<Mask>());
    let mut leaves = Vec::<(String, Option<String>)>::new();
    instances.priors[prior].value().each_leaf(Mask::NONE, |trail, leaf: &Value| {
        if trail.is_under(&wanted) {
            let name = secrets.name(owner, trail);
            match leaves.iter_mut().find(|(known, _)| *known == name) {
                // One item of a list would mislead.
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

/// What a person would know an object's member by, if that may be shown.
pub fn label(instances: &Instances<'_>, prior: PriorId, path: Path) -> Option<String> {
    let (object, secrets, mut shown) = (&instances.priors[prior], &instances.plan.secrets, None);
    object.value().each_leaf(Mask::NONE, |trail, leaf| {
        if trail.path == path && shown.is_none() {
            let value = secrets.reveal(object.address(), trail, leaf).filter(|value| value.len() <= LONGEST_SHOWN);
            shown = value.map(|value| format!("{} = {value}", secrets.name(object.address(), trail)));
        }
    });
    shown
}

/// The attributes that differ, also those that a hint ignores.
pub fn changes(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> Vec<String> {
    let new = &instances.planned[planned];
    // Another occupant's computed values say nothing about this object.
    let skipped =
        if new.keeps_occupant() && new.occupant != Some(prior) { instances.skipped(planned) } else { Mask::NONE };
    let mut names = Vec::new();
    let ignored = &instances.blocks[new.block].written.ignored;
    each_difference(instances.priors[prior].value(), new.value(), skipped, |trail| {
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
            Self::OtherReference { attribute, is_backwards } => {
                let whose = if *is_backwards { "its referrer's " } else { "" };
                write!(f, "{whose}{} may now refer to another object", printable(attribute))
            }
            Self::NewReference { attribute, target } => {
                write!(f, "{} may now refer to the new {target}", printable(attribute))
            }
            Self::Provider => f.write_str("the plan does not show that both use the same provider configuration"),
            Self::Twin => f.write_str("both module instances remain, so this may be a twin"),
            Self::Guess => f.write_str("the plan does not show that the new code means this one"),
            Self::RestsOn { address, is_moving: true } => write!(f, "only if {address} moves as found"),
            Self::RestsOn { address, is_moving: false } => write!(f, "only if {address} is not replaced"),
            Self::NoIdentity => f.write_str("that is a setting or a position, and nothing names the object"),
            Self::MayBeRename => f.write_str("nothing names the object, so the block may be another one and no rename"),
            Self::MayBeEdit => f.write_str("the values may also have been edited in place"),
            Self::InStep => f.write_str("nothing shows that the old code counted both over one list"),
            Self::OtherIdentity { address, attribute } => {
                write!(f, "{attribute} changes in {address}, so this may be another member")
            }
            Self::IgnoredIdentity { address, attribute } => {
                write!(f, "{attribute} differs in {address} under ignore_changes, so this may be another member")
            }
            Self::SplitsMember(other) => write!(f, "{other}, which had the same key, goes to another"),
            Self::Lookalikes => f.write_str("a second plan keeps it, but would keep any object like it"),
            Self::Traded(holder) => {
                write!(f, "in a second plan, {holder} has another member's value in place of its own")
            }
            Self::AgainstHint { object, attribute, place } => {
                write!(f, "but {object} has the {attribute} of {place}, so the hint may be wrong")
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
                "but its destroy provisioner would get another {reference}. Keep that value in an argument, and read it \
                 through self"
            ),
            Self::Unsettled => f.write_str("the plans did not settle it"),
        }
    }
}

impl fmt::Display for OldItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.label.as_deref().filter(|label| label.len() <= LONGEST_SHOWN);
        match label {
            Some(label) => write!(f, "item {label} in commit {}", &*self.commit),
            None => write!(f, "an item (not shown) in commit {}", &*self.commit),
        }
    }
}

/// Reads on from the object's address.
impl fmt::Display for Suspicion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Successor { successor, attribute, can_move, .. } => {
                write!(f, "goes, while {successor} is created with its {attribute}")?;
                f.write_str(if *can_move { "" } else { ", as another type or with another provider configuration" })
            }
            Self::SameObject(other) => {
                write!(f, "is the same real object as {other}, so destroying it deletes that one too")
            }
            Self::AlikeList => {
                f.write_str("is the last of a list of alike instances, and any of them may be the one that left")
            }
            Self::Traded(holder) => {
                write!(f, "stays, but {holder} gives its value to another index, so the list may have shifted")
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
            Self::RestsOn(support) => write!(f, "it rested on the move of {support}"),
            Self::Overturned => f.write_str("a second plan shows a better pairing"),
        }
    }
}

impl Serialize for Refutation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
