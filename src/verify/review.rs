//! What a second plan says about one move.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::Matching;
use crate::matching::assignment::Basis;
use crate::matching::census::{is_name, key_spells, value_counts, value_digest};
use crate::matching::instances::{BlockId, PlannedId, PriorId};
use crate::read::change::Action;
use crate::report::{Confidence, Move, changes};
use crate::value::Mask;
use crate::value::compare::differing_paths;

pub enum Finding {
    /// The plan stopped short of it, or was targeted elsewhere.
    Unseen,
    /// It keeps the confidence that it has.
    Unchanged {
        remark: Option<String>,
        changes: Vec<String>,
    },
    Verified {
        changes: Vec<String>,
    },
    Doubted {
        doubt: String,
        changes: Vec<String>,
    },
    Refuted {
        cause: String,
        is_root_cause: bool,
    },
}

impl Finding {
    pub fn apply_to(self, found: &mut Move) {
        let evidence = found.grounds.evidence.take().unwrap_or_else(|| found.because.clone());
        match self {
            Self::Unseen | Self::Refuted { .. } => {}
            Self::Unchanged { remark, changes } => {
                found.because.extend(remark.map(|remark| format!("; {remark}")));
                found.changes = changes;
            }
            Self::Verified { changes } => {
                (found.confidence, found.because, found.changes) = (Confidence::Verified, evidence, changes)
            }
            Self::Doubted { doubt, changes } => {
                (found.confidence, found.because, found.changes) =
                    (Confidence::Likely, format!("{evidence}; {doubt}"), changes);
            }
        }
    }
}

/// `matching` is that of the second plan, in which each moved object is the occupant of its planned instance.
pub struct Reviewer<'r> {
    matching: &'r Matching<'r>,
    counts: FxHashMap<BlockId, FxHashMap<u64, usize>>,
}

/// How an update treats the values that tell the object from its neighbours.
#[derive(Default)]
struct Identity {
    /// One that the first plan could not show, and that turns out to be another.
    other_reference: Option<String>,
    other_name: Option<String>,
    /// One that stays is spelled by the key or the id, or is a reference that the first plan could not show.
    is_vouched_for: bool,
}

impl<'r> Reviewer<'r> {
    pub fn new(matching: &'r Matching<'r>) -> Self {
        Self { matching, counts: FxHashMap::default() }
    }

    pub fn review(&mut self, found: &Move) -> Finding {
        let instances = &self.matching.instances;
        let Some(planned) = instances.find_planned(&found.to) else { return Finding::Unseen };
        let (change, grounds) = (instances.planned[planned].change, &found.grounds);
        let Some(prior) = instances.planned[planned].occupant else {
            return Finding::Refuted {
                cause: "the provider does not find the object there".into(),
                is_root_cause: true,
            };
        };
        let changes = changes(instances, prior, planned);
        let unchanged =
            |remark: Option<&str>| Finding::Unchanged { remark: remark.map(str::to_owned), changes: changes.clone() };
        if change.action == Action::Replace {
            let cause = change.replacement_cause();
            let is_known = |attribute: &str| changes.iter().any(|name| name.split('.').next() == Some(attribute));
            return match found.confidence {
                _ if change.is_tainted => unchanged(Some("it is tainted, so it is still replaced")),
                Confidence::Told => unchanged(Some(&format!("it is still replaced: {cause}"))),
                _ => Finding::Refuted {
                    cause,
                    is_root_cause: change.forced_by.iter().any(|attribute| is_known(attribute)),
                },
            };
        }
        if found.confidence == Confidence::Told || grounds.may_be_edit {
            return unchanged(None);
        }
        let identity = if change.action == Action::Update {
            self.identity(prior, planned, &grounds.unknown)
        } else {
            Identity::default()
        };
        let was_likely = found.confidence == Confidence::Likely;
        let is_recognised =
            self.matching.pairs[prior].as_ref().is_some_and(|pair| pair.reason.basis != Basis::Occupancy);
        match (identity.other_reference, identity.other_name) {
            (Some(name), _) if was_likely && !grounds.is_by_own_values => {
                Finding::Refuted { cause: format!("{name} turns out to refer to another object"), is_root_cause: true }
            }
            (Some(name), _) | (_, Some(name)) if !identity.is_vouched_for && !grounds.is_tied => Finding::Doubted {
                doubt: format!("it is kept, but {name} changes, so it may be becoming another object"),
                changes,
            },
            _ if was_likely && !is_recognised => {
                Finding::Doubted { doubt: "it is kept, but so would its lookalikes be".into(), changes }
            }
            _ => Finding::Verified { changes },
        }
    }

    fn identity(&mut self, prior: PriorId, planned: PlannedId, once_unknown: &Mask) -> Identity {
        let instances = &self.matching.instances;
        let (before, new) = (instances.priors[prior].value(), &instances.planned[planned]);
        let counts = self
            .counts
            .entry(new.block)
            .or_insert_with(|| value_counts(instances, &instances.blocks[new.block].priors));
        let has_neighbours = instances.blocks[new.block].priors.len() > 1;
        let changed = differing_paths(before, new.value());
        let mut kept = FxHashSet::default();
        new.value().each_leaf(Mask::NONE, |trail, leaf| kept.extend([value_digest(trail.path, leaf)]));

        let mut identity = Identity::default();
        before.each_leaf(&instances.mask(planned).hidden, |trail, leaf| {
            let digest = value_digest(trail.path, leaf);
            let is_own = counts.get(&digest) == Some(&1);
            let name = || Some(instances.plan.secrets.name(new.address(), trail));
            if kept.contains(&digest) {
                let is_in_id = is_name(leaf) && before.has_in_id(leaf);
                let is_reference = has_neighbours && trail.is_under(once_unknown);
                identity.is_vouched_for |= is_own && (key_spells(new.address(), leaf) || is_in_id || is_reference);
            } else if trail.is_under(&changed) && is_name(leaf) {
                if trail.is_under(once_unknown) && is_own {
                    identity.other_reference = name();
                } else if is_own {
                    identity.other_name = name();
                }
            }
        });
        identity
    }
}
