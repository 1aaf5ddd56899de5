//! Provider configurations. Two of them may be two regions or accounts, which hold different objects.

use crate::base::text::Text;
use crate::model::address::Address;
use crate::model::configuration::{Configuration, Resource, without_module};
use crate::model::plan::Plan;

#[derive(Clone, PartialEq, Eq)]
pub enum ProviderConfiguration {
    /// A `provider` block in the root module; `None` is the one without an alias.
    Root(Option<Text>),
    /// One instance of an OpenTofu provider with `for_each`. The plan does not say which one a new address uses.
    Instance { alias: Text, key: Text },
    /// Declared in a module, passed to one, or not recorded.
    Unknown,
}

impl ProviderConfiguration {
    /// Reads `provider["…/aws"].west`, 0.12's `provider.aws.west`, or either after a module path.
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

    pub fn of_code(configuration: &Configuration, code: Option<&Resource>) -> Self {
        let key = code.map_or("", |code| &code.provider_key);
        let may_be_another = || {
            let has_own = configuration.providers.get(key).is_some_and(|block| block.has_arguments);
            has_own || configuration.has_provider_alias || configuration.has_several(without_module(key))
        };
        match key.contains(':') {
            false if !key.is_empty() => Self::Root(key.split_once('.').map(|(_, alias)| alias.into())),
            true if !may_be_another() => Self::Root(None),
            _ => Self::Unknown,
        }
    }

    fn alias(&self) -> Option<Option<&Text>> {
        match self {
            Self::Root(alias) => Some(alias.as_ref()),
            Self::Instance { alias, .. } => Some(Some(alias)),
            Self::Unknown => None,
        }
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.alias().zip(other.alias()).is_some_and(|(own, other)| own != other)
    }
}

/// Whether the provider configuration that is `recorded` for the object at `from` is sure to be that of `to`.
pub fn keeps_provider_configuration(plan: &Plan, recorded: Option<&str>, from: &Address, to: &Address) -> bool {
    let (old, code) = (recorded.map(ProviderConfiguration::of_state), plan.configuration.resource(to));
    let [prior, planned] = [from, to].map(|address| plan.change_at(address));
    match old {
        None | Some(ProviderConfiguration::Instance { .. }) => false,
        _ if from.block() == to.block() => true,
        Some(old) => prior.zip(planned).is_some_and(|(own, new)| {
            let is_same_alias = || {
                old != ProviderConfiguration::Unknown
                    && old == ProviderConfiguration::of_code(&plan.configuration, code)
            };
            own.provider == new.provider && (!plan.configuration.has_several(new.provider_name()) || is_same_alias())
        }),
    }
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
