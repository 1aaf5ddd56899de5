//! How common each value is within a group, and so how much agreeing or differing in it means.

use rustc_hash::FxHashMap;

use super::assignment::Assignment;
use super::instances::{Instances, PriorId};
use super::references::Strength;
use super::scope::Group;
use crate::address::Address;
use crate::text::mix;
use crate::text::words::spells;
use crate::value::compare::{equal_paths, loose_digest};
use crate::value::{Mask, Path, Value};

/// One value of one attribute, or one tie to a paired neighbour.
#[derive(Clone, Copy)]
pub struct Feature<'a> {
    pub digest: u64,
    pub kind: Kind<'a>,
    /// Where it stands in its object, which breaks ties the same way for every instance.
    pub position: usize,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Leaf(Path, &'a Value),
    Tie(Strength),
}

impl<'a> Feature<'a> {
    pub fn leaf(&self) -> Option<(Path, &'a Value)> {
        if let Kind::Leaf(path, value) = self.kind { Some((path, value)) } else { None }
    }

    /// Names and addresses identify; numbers, switches and descriptions are traded and edited.
    pub fn weight(&self) -> f64 {
        match self.kind {
            Kind::Leaf(_, leaf) if is_name(leaf) => 4.0,
            Kind::Leaf(_, Value::Bool(_)) => 0.25,
            Kind::Leaf(..) => 1.0,
            Kind::Tie(Strength::Guess) => 2.0,
            Kind::Tie(_) => 4.0,
        }
    }
}

/// Text that is neither prose nor a quoted number.
pub fn is_name(leaf: &Value) -> bool {
    matches!(leaf, Value::Text(text) if !text.contains(' ') && (text.len() > 5 || text.parse::<f32>().is_err()))
}

/// Whether one of the address's keys is the value, is in it, or has it as a part.
pub fn key_spells(address: &Address, leaf: &Value) -> bool {
    let Some(text) = leaf.scalar() else { return false };
    let is_word = |part: &str| part.len() > 1 || !part.bytes().all(|b| b.is_ascii_digit());
    address.key_names().any(|key| (is_word(text) && spells(key, text)) || (is_word(key) && spells(text, key)))
}

/// One value in one attribute.
pub fn value_digest(path: Path, leaf: &Value) -> u64 {
    mix(path.0, loose_digest(leaf))
}

/// How often the objects have each value, by [`value_digest`].
pub fn value_counts(instances: &Instances<'_>, priors: &[PriorId]) -> FxHashMap<u64, usize> {
    let mut counts = FxHashMap::default();
    for &prior in priors {
        instances.priors[prior]
            .value()
            .each_leaf(Mask::NONE, |trail, leaf| *counts.entry(value_digest(trail.path, leaf)).or_default() += 1);
    }
    counts
}

/// Positions in the group's lists.
#[derive(Default)]
pub struct Holders {
    pub priors: Vec<u32>,
    pub planned: Vec<u32>,
}

impl Holders {
    pub fn count(&self) -> usize {
        self.priors.len().max(self.planned.len())
    }
}

#[derive(Default)]
struct Attribute {
    values: usize,
    /// How many of those values some object has.
    matched: usize,
    /// How many of them the planned instance's key spells.
    spelled: usize,
    varies: bool,
}

/// Members are numbered by their position in the group. Each one's features are sorted by digest.
pub struct Census<'a> {
    pub priors: Vec<Vec<Feature<'a>>>,
    pub planned: Vec<Vec<Feature<'a>>>,
    holders: FxHashMap<u64, Holders>,
    attributes: FxHashMap<Path, Attribute>,
}

impl<'a> Census<'a> {
    pub fn new(assignment: &Assignment<'a>, group: &Group<'_>) -> Self {
        let instances = assignment.instances;
        let common = common_paths(instances, group);
        let mut census = Self {
            priors: Vec::new(),
            planned: Vec::new(),
            holders: FxHashMap::default(),
            attributes: FxHashMap::default(),
        };
        for (position, &planned) in (0..).zip(&group.planned) {
            let ties =
                assignment.anchors_of_planned(planned).into_iter().map(|anchor| (anchor.digest, anchor.strength));
            let features =
                features(instances.planned[planned].value(), &common.with(instances.skipped(planned).paths()), ties);
            features
                .iter()
                .for_each(|feature| census.holders.entry(feature.digest).or_default().planned.push(position));
            census.planned.push(features);
        }
        for (position, &prior) in (0..).zip(&group.priors) {
            let ties = assignment.anchors_of_prior(prior).into_iter().map(|digest| (digest, Strength::Guess));
            let features = features(instances.priors[prior].value(), &common, ties);
            features.iter().for_each(|feature| census.holders.entry(feature.digest).or_default().priors.push(position));
            census.priors.push(features);
        }
        for (features, &planned) in census.planned.iter().zip(&group.planned) {
            for (feature, (path, leaf)) in features.iter().filter_map(|feature| Some((feature, feature.leaf()?))) {
                let (holders, attribute) =
                    (&census.holders[&feature.digest], census.attributes.entry(path).or_default());
                let varies = holders.planned.len() < group.planned.len()
                    || (1..group.priors.len()).contains(&holders.priors.len());
                attribute.values += 1;
                attribute.matched += usize::from(!holders.priors.is_empty());
                attribute.spelled += usize::from(varies && key_spells(instances.planned[planned].address(), leaf));
                attribute.varies |= varies;
            }
        }
        census
    }

    pub fn holders(&self, feature: &Feature<'_>) -> &Holders {
        &self.holders[&feature.digest]
    }

    /// Whether some member lacks it.
    pub fn is_telling(&self, feature: &Feature<'_>) -> bool {
        let holders = self.holders(feature);
        holders.priors.len() < self.priors.len() || holders.planned.len() < self.planned.len()
    }

    /// Whether the attribute tells instances apart, and the refactor leaves it alone for most of them.
    pub fn is_stable(&self, path: Path) -> bool {
        self.attributes
            .get(&path)
            .is_some_and(|attribute| attribute.varies && attribute.matched * 2 >= attribute.values)
    }

    /// Where the new keys spell a stable attribute, that attribute is the identity.
    pub fn is_identity(&self, path: Path) -> bool {
        self.is_stable(path) && self.is_spelled(path)
    }

    pub fn is_spelled(&self, path: Path) -> bool {
        self.attributes.get(&path).is_some_and(|attribute| attribute.spelled * 2 > attribute.values)
    }

    pub fn shared(&self, prior: usize, planned: usize) -> impl Iterator<Item = &Feature<'a>> + Clone {
        self.planned[planned].iter().filter(move |feature| has(&self.priors[prior], feature))
    }

    /// The object's values in attributes for which the planned instance has only other ones.
    pub fn contradicted(&self, prior: usize, planned: usize) -> Vec<(&Feature<'a>, Path, &'a Value)> {
        let paths = |shared: bool| -> Mask {
            let features = self.planned[planned].iter().filter(|feature| has(&self.priors[prior], feature) == shared);
            features.filter_map(|feature| Some(feature.leaf()?.0)).collect()
        };
        let (changed, kept) = (paths(false), paths(true));
        let leaves =
            self.priors[prior].iter().filter_map(|feature| feature.leaf().map(|(path, leaf)| (feature, path, leaf)));
        leaves.filter(|&(_, path, _)| changed.contains(path) && !kept.contains(path)).collect()
    }

    /// Whether the two are different objects: their identities differ, or a value that is part of the object's `id`.
    pub fn rules_out(&self, prior: usize, planned: usize, object: &Value) -> bool {
        let is_in_id =
            |leaf: &Value| is_name(leaf) && leaf.scalar().is_some_and(|text| text.len() > 2) && object.has_in_id(leaf);
        let is_new_in_id = |path| {
            self.planned[planned].iter().filter_map(Feature::leaf).any(|(own, leaf)| own == path && is_in_id(leaf))
        };
        let contradicted = self.contradicted(prior, planned);
        contradicted.iter().any(|&(_, path, leaf)| self.is_identity(path) || (is_in_id(leaf) && !is_new_in_id(path)))
    }

    /// Whether no other member, settled or not, has all of these features.
    pub fn singles_out<'f>(&self, features: impl Iterator<Item = &'f Feature<'f>> + Clone) -> bool {
        let is_alone = |members: &[Vec<Feature<'_>>], side: fn(&Holders) -> &Vec<u32>| {
            let rarest =
                features.clone().map(|feature| side(self.holders(feature))).min_by_key(|holders| holders.len());
            let has_all = |member: &&u32| features.clone().all(|feature| has(&members[**member as usize], feature));
            rarest.map_or(members.len() == 1, |rarest| rarest.iter().filter(has_all).nth(1).is_none())
        };
        is_alone(&self.priors, |holders| &holders.priors) && is_alone(&self.planned, |holders| &holders.planned)
    }
}

/// The attributes in which all members of a crowd agree. They say nothing, and are most of what a resource has.
fn common_paths(instances: &Instances<'_>, group: &Group<'_>) -> Mask {
    if group.priors.len() + group.planned.len() <= 2 {
        return Mask::default();
    }
    let priors = group.priors.iter().map(|&prior| instances.priors[prior].value());
    equal_paths(
        &priors.chain(group.planned.iter().map(|&planned| instances.planned[planned].value())).collect::<Vec<_>>(),
    )
}

fn has(features: &[Feature<'_>], feature: &Feature<'_>) -> bool {
    features.binary_search_by_key(&feature.digest, |own| own.digest).is_ok()
}

fn features<'a>(value: &'a Value, skipped: &Mask, ties: impl Iterator<Item = (u64, Strength)>) -> Vec<Feature<'a>> {
    let mut features: Vec<_> =
        ties.map(|(digest, strength)| Feature { digest, kind: Kind::Tie(strength), position: 0 }).collect();
    value.each_leaf(skipped, |trail, leaf| {
        if *leaf != Value::Unknown {
            let (digest, position) = (value_digest(trail.path, leaf), features.len());
            features.push(Feature { digest, kind: Kind::Leaf(trail.path, leaf), position });
        }
    });
    features.sort_unstable_by_key(|feature| feature.digest);
    features.dedup_by_key(|feature| feature.digest);
    features.shrink_to_fit();
    features
}
