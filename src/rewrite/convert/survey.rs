//! What converting each counted block would take and gain, as far as the code alone shows.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::counts::Counted;
use super::edits::try_out;
use super::expressions::Dependence;
use super::facts::{Facts, Items};
use super::{Refusal, in_step};
use crate::code::{Block, File, Module, Position, blocks_in_path};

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
        in_step: InStep,
        /// The block's own arguments that would still depend on the position.
        positional: Vec<String>,
    },
    /// With the cause.
    NeedsKey(String),
    Switch,
    Refused(String),
}

/// The blocks that are counted in step with one.
#[derive(Clone)]
pub struct InStep {
    names: Rc<[String]>,
    own: usize,
}

impl InStep {
    pub fn others(&self) -> impl Iterator<Item = &String> {
        self.names[..self.own].iter().chain(&self.names[self.own + 1..])
    }
}

/// For each name that a reference begins with, the blocks that have one, by their position in the module.
type Referrers<'m> = BTreeMap<String, BTreeMap<usize, (&'m File, &'m Block)>>;

impl Module {
    /// In the order of the files.
    pub fn survey(&self) -> Vec<Prospect> {
        let (all, mut referrers) = (self.counted(), Referrers::new());
        let order: Vec<String> = all.iter().map(|block| block.name.clone()).collect();
        for (at, (file, block)) in self.blocks().enumerate().filter(|_| !all.is_empty()) {
            for name in block.nodes().into_iter().flat_map(blocks_in_path).chain(block.name()) {
                referrers.entry(name).or_default().insert(at, (file, block));
            }
        }
        let mut prospects = BTreeMap::new();
        for blocks in in_step::sets(all) {
            let (names, positions): (Vec<_>, Vec<_>) =
                blocks.iter().map(|own| (own.name.clone(), own.position())).collect();
            let (names, mut outcome) = (Rc::<[String]>::from(names), self.try_out(blocks, &referrers));
            for (at, (name, position)) in names.iter().zip(positions).enumerate() {
                let verdict = match &mut outcome {
                    Ok((items, positional)) => {
                        let positional = positional.remove(name).unwrap_or_default();
                        Verdict::Converts {
                            items: *items,
                            in_step: InStep { names: names.clone(), own: at },
                            positional,
                        }
                    }
                    Err(verdict) => verdict.clone(),
                };
                prospects.insert(name.clone(), Prospect { name: name.clone(), position, verdict });
            }
        }
        order.iter().filter_map(|name| prospects.remove(name)).collect()
    }

    /// Blocks in step convert together, or else share a verdict.
    fn try_out<'m>(&'m self, blocks: Vec<Counted<'m>>, referrers: &Referrers<'m>) -> Result<Converted, Verdict> {
        if self.is_zero_or_one(blocks[0].repetition.amount) {
            return Err(Verdict::Switch);
        }
        if blocks[0].file.kind.is_downloaded {
            return Err(Verdict::Refused("it is in a downloaded module".into()));
        }
        let refused = |refusal: Refusal| Verdict::Refused(refusal.problem);
        let name = blocks[0].name.clone();
        let needs_key = |refusal: Refusal| Verdict::NeedsKey(refusal.problem.replacen(&name, "it", 1));
        let has_list = blocks[0].repetition.collection().is_some();
        let group = self.group(blocks, None).map_err(|own| if has_list { refused(own) } else { needs_key(own) })?;
        if group.list().and_then(|list| self.of_variable(list, "sensitive")).is_some_and(|flag| flag.code() == "true") {
            return Err(Verdict::Refused("it counts a sensitive list".into()));
        }
        let items = group.items_by_code().map_err(needs_key)?;
        group.check_key_is_required(items.unwrap_or(Items::Scalars)).map_err(needs_key)?;
        let affected: BTreeMap<_, _> =
            group.blocks.iter().filter_map(|own| referrers.get(&own.name)).flatten().collect();
        let mut positional = BTreeMap::<_, Vec<_>>::new();
        for value in
            try_out(&group, Facts::default(), &Vec::from_iter(affected.into_values().copied())).map_err(refused)?
        {
            if value.cause != Dependence::Member {
                positional.entry(value.block).or_default().push(value.argument);
            }
        }
        Ok((items, positional))
    }
}

/// What the items are, and by block, the arguments that would still depend on the position.
type Converted = (Option<Items>, BTreeMap<String, Vec<String>>);
