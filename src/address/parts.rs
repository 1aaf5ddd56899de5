//! The parts of an address, for users of the library.

use super::{Address, Key};

/// The key of a resource instance or a module instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InstanceKey<'a> {
    /// The index that `count` gives an instance.
    Index(u64),
    /// The key that `for_each` gives an instance, without quotes or escapes.
    Name(&'a str),
}

impl Address {
    /// The name and key of each module instance around it, outermost first.
    pub fn modules(&self) -> impl Iterator<Item = (&str, Option<InstanceKey<'_>>)> {
        self.module.iter().map(|call| (&*call.name, instance_key(&call.key)))
    }

    /// Whether this is the address of a data source. A report never names one.
    pub fn is_data(&self) -> bool {
        self.is_data
    }

    /// The resource's type: `aws_instance` in `aws_instance.web[0]`.
    pub fn resource_type(&self) -> &str {
        &self.type_name
    }

    /// The resource's name: `web` in `aws_instance.web[0]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The instance's key, or `None` if the resource has neither `count` nor `for_each`.
    pub fn key(&self) -> Option<InstanceKey<'_>> {
        instance_key(&self.key)
    }
}

fn instance_key(key: &Key) -> Option<InstanceKey<'_>> {
    match key {
        Key::None => None,
        Key::Index(index) => Some(InstanceKey::Index(*index)),
        Key::Name(name) => Some(InstanceKey::Name(name)),
    }
}
