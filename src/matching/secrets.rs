//! Recognises a generated secret that gives way to a different one. Such an object is neither moved nor in doubt.

use super::{Instances, Meaning, PlannedId, PriorId, meaning};
use crate::base::text::Text;
use crate::model::value::Value;

/// Whether these are two generated secrets, such as passwords, in unrelated blocks, without a name and with different
/// settings. An RSA key in a block that goes and an ECDSA key in a new block are an example. No move could keep the old
/// one.
pub fn is_different_secret(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> bool {
    let (object, instance) = (&instances[prior], &instances[planned]);
    if !instances.old_block(prior).planned.is_empty() || object.address().name == instance.address().name {
        return false;
    }
    let is_changed_setting = |(name, after): &&(Text, Value)| {
        let is_setting = matches!(after, Value::Bool(_) | Value::Number(_))
            || (matches!(after, Value::Text(_)) && meaning(name) == Meaning::Setting);
        is_setting && object.value().get(name).is_some_and(|before| *before != Value::Null && before != after)
    };
    let generates_secret = || {
        let mut computed = instances.mask(planned).possible_references.iter().filter(|value| !value.is_argument);
        computed.any(|value| instances.plan.secrets.has_mark(&instance.address().type_name, value.path))
    };
    let is_name = |(name, value): &(Text, Value)| {
        meaning(name) == Meaning::Name && &**name != "id" && value.scalar().is_some() && !value.is_blank()
    };
    // Providers do not mark every token as sensitive, but a token of another length is surely another token.
    let mut changed_settings = instance.value().entries().iter().filter(is_changed_setting);
    changed_settings.any(|(name, _)| name.ends_with("length") || generates_secret())
        && !object.value().entries().iter().any(is_name)
}
