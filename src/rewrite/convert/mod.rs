//! Rewrites a module's code from `count` to `for_each`. It is a pure function of the code and of what a plan says
//! about the lists, and every expression keeps its value.

mod conditions;
mod counts;
mod edits;
mod expressions;
mod facts;
mod group;
mod key_option;
mod members;
mod order;
mod other_inputs;
mod referrers;
mod same_count;
mod survey;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeSet;
use std::fmt;

use indexmap::IndexMap;

use crate::address::{Address, Target};
use crate::base::error::NextCommand;
use crate::code::{Position, Symbol};

pub use counts::Counted;
pub use edits::rewrite;
pub use facts::{Facts, Items};
pub use group::Group;
pub use key_option::BY_INDEX;
pub use order::Orders;
pub use referrers::Taken;
pub use survey::{Candidate, Companions, Convertibility, Shift};

/// Why the code stays as it is. Unlike an error, a refusal needs a person, and not another try.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub position: Option<Position>,
    /// The named block of the group that is refused, if the refusal is about one group.
    pub block: Option<String>,
    /// What is wrong. If there is a `block`, this goes on from its name, as in "has no count".
    pub problem: String,
    pub advice: String,
    /// The command that the advice leads to.
    pub command: Option<NextCommand>,
    /// Whether another `--key` may help.
    pub wants_key: bool,
}

/// What a conversion does to the addresses of one root module.
#[derive(Clone, Default)]
pub struct Moves {
    /// The new address of each instance. A module call's moves come before the moves inside it, which use its new key.
    pub steps: IndexMap<Target, Target>,
    /// The converted blocks.
    pub blocks: BTreeSet<Symbol>,
}

impl Refusal {
    pub fn new(problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            position: None,
            block: None,
            problem: problem.into(),
            advice: advice.into(),
            command: None,
            wants_key: false,
        }
    }

    pub fn suggest(self, command: NextCommand) -> Self {
        Self { command: Some(command), ..self }
    }

    /// The first line of the problem, as a clause about a block that has just been named.
    pub fn cause(&self) -> String {
        format!("{}{}", if self.block.is_some() { "it " } else { "" }, self.problem.lines().next().unwrap_or_default())
    }

    pub fn wanting_key(self) -> Self {
        Self { wants_key: true, ..self }
    }

    pub fn at(position: impl Into<Option<Position>>, problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { position: position.into(), ..Self::new(problem, advice) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.position.iter().try_for_each(|position| write!(f, "{position}: "))?;
        self.block.iter().try_for_each(|block| write!(f, "{block} "))?;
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
