//! A change from one address to another.

use serde::Serialize;

use super::{Address, Target};

/// One `terraform state mv`, or one `moved` block.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Step {
    pub from: Target,
    pub to: Target,
}

impl Step {
    pub fn of(from: &Address, to: &Address) -> Self {
        Self { from: Target::Resource(from.clone()), to: Target::Resource(to.clone()) }
    }
}
