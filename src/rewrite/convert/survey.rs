//! What converting each counted block would take and gain, as far as the code alone shows.

use super::counts::{Counted, Module};
use super::expressions::Dependence;
use super::facts::Items;
use super::{Moves, Refusal, rewrite};
use crate::model::sources::Position;

/// The highest index that the survey expects the code to spell out.
const MOST_CONSTANT: usize = 256;

#[derive(Clone)]
pub struct Prospect {
    pub name: String,
    pub position: Position,
    pub verdict: Verdict,
}

#[derive(Clone)]
pub enum Verdict {
    Converts {
        /// `None` where only a plan can tell.
        items: Option<Items>,
        in_step: Vec<String>,
        /// The block's own arguments that would still depend on the position.
        positional: Vec<String>,
    },
    NeedsKey(Refusal),
    Switch,
    Refused(Refusal),
}

impl Module {
    pub fn survey(&self) -> Vec<Prospect> {
        let all = self.counted();
        all.iter()
            .map(|block| Prospect {
                name: block.name.clone(),
                position: block.position(),
                verdict: self.verdict(block, &all),
            })
            .collect()
    }

    fn verdict<'m>(&'m self, block: &Counted<'m>, all: &[Counted<'m>]) -> Verdict {
        if block.is_switch() {
            return Verdict::Switch;
        }
        if block.file.kind.is_downloaded {
            return Verdict::Refused(Refusal::new("it is in a downloaded module", ""));
        }
        let group = match self.group(block, all, None) {
            Ok(group) => group,
            Err(refusal) if block.collection().is_none() => return Verdict::NeedsKey(refusal),
            Err(refusal) => return Verdict::Refused(refusal),
        };
        if group.list().and_then(|list| self.of_variable(list, "sensitive")).is_some_and(|flag| flag.code() == "true") {
            return Verdict::Refused(Refusal::new("it counts a sensitive list", ""));
        }
        let items = match group.items_by_code() {
            Ok(items) => items,
            Err(refusal) => return Verdict::NeedsKey(refusal),
        };
        let in_step = group.blocks[1..].iter().map(|other| other.name.clone()).collect();
        // A constant key comes from a plan. Any will do here.
        let keys = (0..MOST_CONSTANT).map(|index| index.to_string()).collect();
        let facts = super::Facts { keys, is_on: vec![true; group.blocks.len()], ..Default::default() };
        match rewrite(self, &[group], &[vec![facts]], &Moves::default()) {
            Ok(rewritten) => {
                let own = rewritten
                    .positional
                    .into_iter()
                    .filter(|value| value.block == block.name && value.cause != Dependence::Member);
                Verdict::Converts { items, in_step, positional: own.map(|value| value.argument).collect() }
            }
            Err(refusal) => Verdict::Refused(refusal),
        }
    }
}
