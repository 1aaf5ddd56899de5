//! The code as a plan shows it: which arguments each block sets, and what they refer to.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::reference::Reference;
use super::value::{Path, Value};
use crate::address::{Address, Segment, Target};
use crate::base::text::Text;

#[derive(Default)]
pub struct Configuration {
    pub root: Module,
    /// The provider configurations, by the plan's `provider_config_key`.
    pub providers: BTreeMap<String, ProviderBlock>,
    /// Whether the root module has a `provider` block with an alias.
    pub has_provider_alias: bool,
    repeated_providers: FxHashSet<String>,
}

pub struct ProviderBlock {
    pub name: String,
    /// This is false for the entry of a module that only inherits its provider.
    pub has_arguments: bool,
    pub arguments: Vec<Argument>,
}

#[derive(Default)]
pub struct Module {
    /// Managed resources, by type and name.
    pub resources: FxHashMap<(Text, Text), Resource>,
    pub calls: BTreeMap<Text, Call>,
    pub outputs: BTreeMap<Text, Vec<Reference>>,
    pub sensitive_variables: BTreeSet<String>,
}

pub struct Resource {
    pub provider_key: String,
    /// What `count` or `for_each` refers to, if there is one.
    pub repetition: Option<Vec<Reference>>,
    /// Whether a provisioner may be a destroy provisioner that uses `count.index` or `each.key`. The plan does not say
    /// when a provisioner runs, but a destroy provisioner can refer to nothing else except `self`.
    pub may_use_key_at_destroy: bool,
    /// The arguments in `dynamic` blocks are missing, because the plan leaves them out.
    pub arguments: Vec<Argument>,
}

pub struct Call {
    /// Whether its source is anything but a local path.
    pub is_downloaded: bool,
    pub repetition: Option<Vec<Reference>>,
    /// The arguments are sorted by name.
    pub arguments: Vec<Argument>,
    pub module: Module,
}

impl Call {
    pub fn argument(&self, name: &Text) -> Option<&Argument> {
        let first = self.arguments.partition_point(|argument| argument.attribute < *name);
        self.arguments.get(first).filter(|argument| argument.attribute == *name)
    }
}

/// One expression in a block, or in a block that is nested in it.
pub struct Argument {
    /// The outermost name: `disk` for `disk { size = 1 }`.
    pub attribute: Text,
    pub path: Path,
    /// The paths of the nested blocks that it stands in, outermost first.
    pub within: Vec<Path>,
    pub references: Vec<Reference>,
    pub constant: Option<Value>,
}

/// Drops the module from a provider key: `module.m:aws.west` becomes `aws.west`.
pub fn without_module(key: &str) -> &str {
    key.rsplit(':').next().unwrap_or(key)
}

impl Configuration {
    pub fn new(root: Module, providers: BTreeMap<String, ProviderBlock>) -> Self {
        let (mut configured, mut repeated_providers) = (FxHashSet::default(), FxHashSet::default());
        for (key, block) in &providers {
            if without_module(key).contains('.') || (block.has_arguments && !configured.insert(&block.name)) {
                repeated_providers.insert(block.name.clone());
            }
        }
        let has_provider_alias = providers.keys().any(|key| !key.contains(':') && key.contains('.'));
        Self { root, providers, has_provider_alias, repeated_providers }
    }

    /// Whether the provider that `key` (`aws`, `aws.west`) names is configured more than once.
    pub fn has_several(&self, key: &str) -> bool {
        self.repeated_providers.contains(key.split('.').next().unwrap_or(key))
    }

    pub fn module(&self, path: &[Segment]) -> Option<&Module> {
        path.iter().try_fold(&self.root, |module, segment| Some(&module.calls.get(&segment.name)?.module))
    }

    /// What the `count` or `for_each` of a resource or module call refers to. If it only refers to another block, as in
    /// `length(a.b)`, this is what that block counts.
    pub fn counted(&self, list: &Target) -> Option<&[Reference]> {
        let module = self.module(list.parent())?;
        let of_resource = |type_name: &Text, name: &Text| {
            module.resources.get(&(type_name.clone(), name.clone()))?.repetition.as_deref()
        };
        let of_call = |name: &Text| module.calls.get(name)?.repetition.as_deref();
        let references = match list {
            Target::Resource(address) => of_resource(&address.type_name, &address.name)?,
            Target::Module(path) => of_call(&path.last()?.name)?,
        };
        match references {
            [Reference::Resource { type_name, name, .. }] => of_resource(type_name, name),
            [Reference::Module { name, output: None, .. }] => of_call(name),
            _ => Some(references),
        }
    }

    pub fn is_downloaded(&self, path: &[Segment]) -> bool {
        let call = path.split_last().and_then(|(last, parent)| self.module(parent)?.calls.get(&last.name));
        call.is_some_and(|call| call.is_downloaded)
    }

    pub fn resource(&self, address: &Address) -> Option<&Resource> {
        self.module(&address.module)?.resources.get(&(address.type_name.clone(), address.name.clone()))
    }
}
