//! Compares provider configurations. Two of them may stand for two regions or accounts, which hold different objects.

use crate::address::Address;
use crate::base::text::Text;
use crate::model::configuration::{Configuration, Resource, without_module};
use crate::model::plan::Plan;

#[derive(Clone, PartialEq, Eq)]
pub enum ProviderConfiguration {
    /// A `provider` block in the root module, with its alias if it has one.
    Root(Option<Text>),
    /// One instance of an OpenTofu provider with `for_each`. The plan does not say which one a new address uses.
    Instance { alias: Text, key: Text },
    /// The configuration is declared in a child module, is passed to one, or was not recorded.
    Unknown,
}

impl ProviderConfiguration {
    /// Reads a state's `provider["…/aws"].west`, or `provider.aws.west` as Terraform 0.12 writes it.
    pub fn of_state(provider: &str) -> Self {
        let alias = if let Some(rest) = provider.strip_prefix("provider[\"") {
            rest.split_once("\"].").map(|(_, alias)| alias)
        } else if let Some(rest) = provider.strip_prefix("provider.") {
            rest.split_once('.').map(|(_, alias)| alias)
        } else {
            return Self::Unknown;
        };
        match alias.and_then(|alias| alias.split_once('[')) {
            Some((alias, key)) => Self::Instance { alias: alias.into(), key: key.trim_matches(['"', ']']).into() },
            None => Self::Root(alias.map(Text::from)),
        }
    }

    /// Reads a block's `provider_config_key` in the plan, such as `aws.west`, or `network:aws` in a child module.
    pub fn of_code(configuration: &Configuration, resource: Option<&Resource>) -> Self {
        let key = resource.map_or("", |resource| &resource.provider_key);
        // A child module inherits the root's default configuration, unless the plan shows any other.
        let may_be_another = || {
            let is_declared_in_module = configuration.providers.get(key).is_some_and(|block| block.has_arguments);
            is_declared_in_module || configuration.has_provider_alias || configuration.has_several(without_module(key))
        };
        match key.contains(':') {
            false if !key.is_empty() => Self::Root(key.split_once('.').map(|(_, alias)| alias.into())),
            true if !may_be_another() => Self::Root(None),
            _ => Self::Unknown,
        }
    }

    /// The outer `None` means that the alias is unknown, and the inner one that there is no alias.
    fn alias(&self) -> Option<Option<&Text>> {
        match self {
            Self::Root(alias) => Some(alias.as_ref()),
            Self::Instance { alias, .. } => Some(Some(alias)),
            Self::Unknown => None,
        }
    }

    /// Whether both are known, and are not the same.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.alias().zip(other.alias()).is_some_and(|(left, right)| left != right)
    }
}

/// Whether a move is sure to keep the object's provider configuration. `recorded` is what the state has for `from`.
pub fn keeps_provider_configuration(plan: &Plan, recorded: Option<&str>, from: &Address, to: &Address) -> bool {
    let old = match recorded.map(ProviderConfiguration::of_state) {
        None | Some(ProviderConfiguration::Instance { .. }) => return false,
        Some(_) if from.block() == to.block() => return true,
        Some(old) => old,
    };
    let Some((before, after)) = plan.change_at(from).zip(plan.change_at(to)) else { return false };
    let is_same_alias = || {
        let new = ProviderConfiguration::of_code(&plan.configuration, plan.configuration.resource(to));
        old != ProviderConfiguration::Unknown && old == new
    };
    before.provider == after.provider && (!plan.configuration.has_several(after.provider_name()) || is_same_alias())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_alias_is_read() {
        let west = ProviderConfiguration::Root(Some("west".into()));
        assert!(ProviderConfiguration::of_state(r#"provider["example.com/x/aws"].west"#) == west);
        assert!(ProviderConfiguration::of_state("provider.aws.west") == west);
        assert!(ProviderConfiguration::of_state(r#"provider["example.com/x/aws"]"#).differs_from(&west));
        assert!(!ProviderConfiguration::of_state(r#"provider["example.com/x/aws"].west["eu"]"#).differs_from(&west));
        assert!(!ProviderConfiguration::of_state("module.m.provider.aws").differs_from(&west));
    }
}
