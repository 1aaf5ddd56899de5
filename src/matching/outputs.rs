//! Reads what the outputs say about which object is whose. `labels.rs` explains labels.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::labels::{LabelFinder, digest_of};
use super::{Block, Instances, PlannedId, PriorId};
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::model::value::Value;

/// Compares each output's labels before and after the plan.
#[derive(Default)]
pub struct Outputs {
    /// The objects that change places with another in an output, each with that output's address.
    traded: FxHashMap<PriorId, String>,
    /// The objects that are alone under a label, before and after.
    confirmed: FxHashSet<PriorId>,
}

impl Outputs {
    /// Looks for the objects of these blocks.
    pub fn new<'a>(instances: &Instances<'a>, blocks: &[&Block<'a>]) -> Self {
        let (mut found, finder) = (Self::default(), LazyCell::new(|| LabelFinder::new(instances, blocks)));
        for (name, output) in instances.plan.outputs.iter().filter(|_| !blocks.is_empty()) {
            let [before, after] = [&output.before, &output.after].map(|value| finder.labels(value));
            let [in_before, in_after] = [&before, &after].map(|labels| labels.objects().collect::<FxHashSet<_>>());
            for (old, new) in before.iter().filter_map(|(label, old)| Some((old, after.object(label)?))) {
                // A label such as `primary` may simply name another object now. It is a trade only if one of the two
                // objects passes from one label to another.
                if old == new {
                    found.confirmed.insert(old);
                } else if in_after.contains(&old) || in_before.contains(&new) {
                    found.traded.extend([old, new].map(|object| (object, format!("output.{}", printable(name)))));
                }
            }
        }
        found
    }

    /// The output in which the object's value and another's change places.
    pub fn trade(&self, prior: PriorId) -> Option<String> {
        self.traded.get(&prior).cloned()
    }

    pub fn confirms(&self, prior: PriorId) -> bool {
        self.confirmed.contains(&prior)
    }
}

/// The names that the outputs in the state give to single objects, as `zipmap(var.names, aws_instance.web[*].id)` does.
pub struct OutputNames(FxHashMap<PriorId, Vec<OutputName>>);

pub struct OutputName {
    pub output: String,
    /// The words of the object's label.
    pub words: Vec<Text>,
    /// Where this name points after the plan: the instance whose occupant has the same label in the planned output.
    pub now_at: Option<PlannedId>,
    /// Whether the planned output has lost this name while it keeps others.
    pub is_dropped: bool,
}

impl OutputNames {
    pub fn new(instances: &Instances<'_>) -> Self {
        let blocks: Vec<_> =
            instances.blocks.iter().filter(|block| instances.is_changing(block) || instances.may_shift).collect();
        let finder = LazyCell::new(|| LabelFinder::new(instances, &blocks));
        let mut names = FxHashMap::<_, Vec<_>>::default();
        for (name, output) in &instances.plan.outputs {
            if !matches!(output.before, Value::Map(_) | Value::List(_)) {
                continue;
            }
            let [before, after] = [&output.before, &output.after].map(|value| finder.labels(value));
            let is_still_there = |key: &Text| output.after.get(key).is_some();
            let are_some_still_there = output.before.entries().iter().any(|(key, _)| is_still_there(key));
            finder.each_leaf(&output.before, &mut Vec::new(), &mut |words, leaf| {
                for prior in finder.owners(leaf) {
                    let label = (digest_of(words), instances[prior].block);
                    if !words.is_empty() && before.object(&label).is_some() {
                        names.entry(prior).or_default().push(OutputName {
                            output: name.clone(),
                            words: words.iter().map(|&word| word.clone()).collect(),
                            now_at: after.object(&label).and_then(|occupant| instances[occupant].planned_at),
                            is_dropped: are_some_still_there && !is_still_there(words[0]),
                        });
                    }
                }
            });
        }
        Self(names)
    }

    pub fn of(&self, prior: PriorId) -> &[OutputName] {
        self.0.get(&prior).map_or(&[], Vec::as_slice)
    }
}
