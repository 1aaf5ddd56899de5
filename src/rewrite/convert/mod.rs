//! Rewrites a module's code from `count` to `for_each`. It is a pure function of the code and of what a plan says
//! about the lists, and every expression keeps its value.

mod counts;
mod edits;
mod expressions;
mod facts;
mod group;
mod in_step;
mod key_option;
mod members;
mod names;
mod order;
mod other_inputs;
mod referrers;
mod survey;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeSet;
use std::fmt;

use indexmap::IndexMap;

use crate::code::Position;
use crate::model::address::{Address, Target};

pub use counts::Counted;
pub use edits::{NewText, Positional, rewrite};
pub use expressions::Dependence;
pub use facts::{Facts, Items};
pub use group::Group;
pub use order::Orders;
pub use referrers::Taken;
pub use survey::{InStep, Prospect, Verdict};

/// Why the code stays as it is. Unlike an error, it needs a person and not another try.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub position: Option<Position>,
    pub problem: String,
    pub advice: String,
}

/// What a conversion does to the addresses of one root module.
#[derive(Default)]
pub struct Moves {
    /// The new address of each instance. Those of a module call come before those within it, which have its new key.
    pub steps: IndexMap<Target, Target>,
    /// The converted blocks, without keys.
    pub blocks: BTreeSet<String>,
}

impl Refusal {
    pub fn new(problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { position: None, problem: problem.into(), advice: advice.into() }
    }

    pub fn at(position: Position, problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { position: Some(position), ..Self::new(problem, advice) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.position.iter().try_for_each(|position| write!(f, "{position}: "))?;
        write!(f, "{}\n{}", self.problem, self.advice)
    }
}

impl std::error::Error for Refusal {}

impl Moves {
    /// Where an instance is afterwards.
    pub fn carry(&self, address: &Address) -> Address {
        let follow = |address: Address, from: Target| {
            self.steps.get(&from).and_then(|to| from.carry(to, &address)).unwrap_or(address)
        };
        let in_new_module = (1..=address.module.len()).fold(address.clone(), |address, depth| {
            let call = Target::Module(address.module[..depth].into());
            follow(address, call)
        });
        follow(in_new_module.clone(), Target::Resource(in_new_module))
    }
}
