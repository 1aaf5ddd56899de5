//! A set of moves, all made at once.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{Address, Key};
use crate::base::error::{Error, Result};

/// A one-to-one mapping of addresses, sorted by source, that keeps each object's type.
#[derive(Clone, Default)]
pub struct MoveSet(Vec<(Address, Address)>);

impl MoveSet {
    pub fn new(moves: impl IntoIterator<Item = (Address, Address)>) -> Result<Self> {
        let mut moves: Vec<_> = moves.into_iter().filter(|(from, to)| from != to).collect();
        moves.sort_unstable();
        let invalid = |problem| {
            Err(Error::new(
                problem,
                "Each object moves once, to an address of the same type that no other object takes.",
            ))
        };
        if let Some([(twice, _), _]) = moves.array_windows().find(|[a, b]| a.0 == b.0) {
            return invalid(format!("{twice} is moved twice"));
        }
        let mut taken = FxHashSet::default();
        for (from, to) in &moves {
            if from.type_name != to.type_name || from.is_data || to.is_data {
                return invalid(format!("{from} cannot become {to}"));
            }
            if !taken.insert(to) {
                return invalid(format!("two objects are moved to {to}"));
            }
        }
        Ok(Self(moves))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &(Address, Address)> + Clone {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn destination(&self, from: &Address) -> Option<&Address> {
        self.0.binary_search_by(|(source, _)| source.cmp(from)).ok().map(|at| &self.0[at].1)
    }

    /// Where the object at `address` is afterwards.
    pub fn after<'a>(&'a self, address: &'a Address) -> &'a Address {
        self.destination(address).unwrap_or(address)
    }

    pub fn reversed(&self) -> Self {
        let mut moves: Vec<_> = self.0.iter().map(|(from, to)| (to.clone(), from.clone())).collect();
        moves.sort_unstable();
        Self(moves)
    }

    /// The destinations where an object sits that does not move away.
    pub fn blocked(&self, is_occupied: impl Fn(&Address) -> bool) -> impl Iterator<Item = &Address> {
        self.0.iter().map(|(_, to)| to).filter(move |to| is_occupied(to) && self.destination(to).is_none())
    }
}

/// Hands out addresses that no object has and that the code does not declare.
///
/// They are higher indexes of the same resource, for three reasons. A destroy provisioner can still read `count.index`.
/// The objects that depend on the resource still name it. And Terraform only ever moves index 0 by itself.
pub struct SpareAddresses(FxHashMap<Address, u64>);

impl SpareAddresses {
    /// Starts after the highest index that each resource has among the `used` addresses.
    pub fn beyond<'a>(used: impl IntoIterator<Item = &'a Address>) -> Self {
        let mut highest = FxHashMap::<Address, u64>::default();
        for address in used {
            if let Key::Index(index) = address.key {
                highest.entry(address.resource()).and_modify(|known| *known = index.max(*known)).or_insert(index);
            }
        }
        Self(highest)
    }

    /// The next free index of this address's resource.
    pub fn beside(&mut self, address: &Address) -> Address {
        let highest = self.0.entry(address.resource()).or_default();
        *highest = highest.saturating_add(1);
        address.with_key(Key::Index(*highest))
    }
}
