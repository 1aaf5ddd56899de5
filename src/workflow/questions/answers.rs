//! What the user has said, as hints and as flags.

use std::collections::BTreeMap;

use super::objects::Objects;
use crate::address::{Address, Key, Target};
use crate::base::shell::{Shell, flag};
use crate::base::text::Text;
use crate::model::confidence::Confidence;
use crate::model::hints::{Hint, Hints, Keys, REMOVED_KEY};
use crate::report::Report;

#[derive(Default)]
pub struct Answers {
    /// The environment that they are about, in a run on several.
    pub label: Option<String>,
    keys: Vec<Keys>,
    pairs: Vec<(Target, Target)>,
    removed: Vec<Target>,
}

impl Answers {
    pub fn new(label: Option<String>) -> Self {
        Self { label, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.pairs.is_empty() && self.removed.is_empty()
    }

    /// The flags that say the same, each quoted for the shell.
    pub fn flags(&self) -> Vec<String> {
        let keys = self.keys.iter().map(|keys| flag("--keys", &keys.to_string()));
        let pairs = self.pairs.iter().map(|(from, to)| vec!["--pair".into(), from.to_string(), to.to_string()]);
        let removed = self.removed.iter().map(|target| flag("--removed", &target.to_string()));
        keys.chain(pairs).chain(removed).map(|words| Shell::default().command(words)).collect()
    }

    pub(super) fn pair(&mut self, from: Target, to: Target) {
        self.pairs.push((from, to));
    }

    pub(super) fn remove(&mut self, target: Target) {
        self.removed.push(target);
    }

    pub(super) fn extend(&mut self, more: &Self) {
        self.keys.extend_from_slice(&more.keys);
        self.pairs.extend_from_slice(&more.pairs);
        self.removed.extend_from_slice(&more.removed);
    }

    pub(super) fn added_to(&self, hints: &Hints) -> Hints {
        let mut hints = hints.clone();
        hints.keys.extend(Hint::typed(&self.keys));
        hints.pairs.extend(Hint::typed(&self.pairs));
        hints.removed.extend(Hint::typed(&self.removed));
        hints
    }

    /// The objects that a pair or a removal names.
    pub(super) fn objects(&self) -> impl Iterator<Item = &Address> {
        self.pairs.iter().map(|(from, _)| from).chain(&self.removed).filter_map(instance)
    }

    /// Whether an answer has given this address to an object.
    pub(super) fn takes(&self, address: &Address) -> bool {
        self.pairs.iter().any(|(_, to)| instance(to) == Some(address))
    }

    fn instance_pairs(&self) -> impl Iterator<Item = (&Address, &Address)> {
        self.pairs.iter().filter_map(|(from, to)| instance(from).zip(instance(to)))
    }

    /// One `--keys` that replaces all these answers. That works if, with the answers, the report `found` is sure about
    /// every index of the list.
    pub(super) fn as_keys(&self, found: &Report, objects: &Objects<'_>) -> Option<Self> {
        let (first, to) = self.instance_pairs().next()?;
        let is_converted = |(old, new): (&Key, &Key)| old.index().is_some() && new.name().is_some();
        let level = first.keys().zip(to.keys()).position(is_converted)?;
        let target = first.list_at(level);
        let index = |object: &Address| object.keys().nth(level)?.index().filter(|_| target.covers(object));
        let sure_moves = found.moves.iter().filter(|sure| sure.confidence != Confidence::Likely);
        let mut keys: BTreeMap<u64, Text> = sure_moves
            .filter_map(|sure| Some((index(&sure.from)?, sure.to.keys().nth(level)?.name()?.clone())))
            .collect();
        // In a list of module instances, one removed object does not show that its whole instance was removed.
        if let Target::Resource(_) = target {
            keys.extend(found.hinted_removals.iter().filter_map(|object| Some((index(object)?, REMOVED_KEY.into()))));
        }
        let last = objects.existing().filter_map(index).max()?;
        let keys = (0..=last).map(|index| keys.remove(&index)).collect::<Option<_>>()?;
        // The flag is printed for the user to type, so it must survive printing and parsing.
        let keys = Keys { target, keys }.to_string().parse().ok()?;
        Some(Self { keys: vec![keys], ..Self::default() })
    }

    /// Whether a report that was made with other hints has every move and removal of these answers.
    pub(super) fn hold_in(&self, report: &Report) -> bool {
        let sure = report.moves.iter().filter(|found| found.confidence != Confidence::Likely);
        let moves: BTreeMap<_, _> = sure.map(|found| (&found.from, &found.to)).collect();
        self.instance_pairs().all(|(from, to)| moves.get(from) == Some(&to))
            && self.removed.iter().all(|target| report.hinted_removals.iter().any(|object| target.covers(object)))
    }
}

fn instance(target: &Target) -> Option<&Address> {
    if let Target::Resource(address) = target { Some(address) } else { None }
}
