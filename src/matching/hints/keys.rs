//! Resolves `--keys`, which gives each index of an old list its key: `--keys aws_instance.web=ann,bob`.

use super::lists::Lists;
use super::{ResolvedHints, all_addresses, if_advice_is_shown};
use crate::address::{Key, Target, unknown};
use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::escape::quoted;
use crate::base::text::words::counted;
use crate::matching::Instances;
use crate::model::hints::{Hint, Keys, REMOVED_KEY};

impl ResolvedHints {
    /// If the resource or module was renamed, the hint may use either name. `lists.rs` finds the other side.
    pub(super) fn add_keys(
        &mut self,
        instances: &Instances<'_>,
        lists: &mut Lists<'_, '_>,
        hint: &Hint<Keys>,
    ) -> Result<()> {
        let Keys { target, keys } = &hint.value;
        if *target.key() != Key::None {
            return Err(Error::new(
                format!("{target} is one instance"),
                "Name the resource or module without its last key.",
            ));
        }
        let named = instances.priors_in(target).len() + instances.priors_in_plan(target).len();
        if named + instances.planned_in(target).len() == 0 {
            return Err(unknown(target, false, "the plan has no", if_advice_is_shown(hint, all_addresses(instances))));
        }
        // A stored hint never shifts a list that stays on `count`, because it would do so again in every later run.
        let new_indexes = if hint.is_stored { Default::default() } else { lists.new_indexes(target, keys) };
        let (paired, missing) = match target {
            Target::Resource(resource) => {
                let (priors, by_key) = (lists.prior_instances(resource), lists.new_instances(resource));
                let at = |key: &Text| instances.find_planned(&resource.with_key(Key::Index(*new_indexes.get(key)?)));
                let new = |key: &Text| at(key).or_else(|| by_key.get(key).copied());
                each_index(&priors, new, &hint.value, |prior, new| match new {
                    Some(planned) => self.pairs.push((prior, planned, "--keys")),
                    None => drop(self.removed.insert(prior)),
                })
            }
            Target::Module(call) => {
                let (priors, by_key) = (lists.prior_modules(call), lists.new_modules(call));
                let counted = lists.counted_modules(call);
                let new =
                    |key: &Text| new_indexes.get(key).and_then(|index| counted.get(index)).or(by_key.get(key)).copied();
                each_index(&priors, new, &hint.value, |prior, new| match new {
                    Some(new) => self.modules.push((prior.into(), new.into())),
                    None => self.removed.extend(instances.priors_in(&Target::Module(prior.into()))),
                })
            }
        }?;
        if paired > 0 {
            let note = |key: &Text| {
                format!(
                    "--keys: {target} has no new key {}, so that object is not moved. Write `{REMOVED_KEY}` if it has left",
                    quoted(key)
                )
            };
            self.warnings.extend(missing.iter().map(note));
            return Ok(());
        }
        Err(Error::new(
            format!("the new code has none of these keys for {target}"),
            "List the new keys in the order of the old list. On count, list its items, or their new indexes.",
        ))
    }
}

/// Calls `add` with each item of the old list and its new instance, or with `None` if the hint says that it was
/// removed. Returns how many were paired, and the keys that the new code lacks.
fn each_index<Old: Copy, New>(
    priors: &[(u64, Old)],
    find_new: impl Fn(&Text) -> Option<New>,
    Keys { target, keys }: &Keys,
    mut add: impl FnMut(Old, Option<New>),
) -> Result<(usize, Vec<Text>)> {
    let length = priors.iter().map(|(index, _)| index.saturating_add(1)).max().ok_or_else(|| {
        Error::new(
            format!("it is not clear which objects with an index {target} replaces"),
            "Name the old resource or module, or use --pair.",
        )
    })?;
    if (keys.len() as u64) < length {
        let problem =
            format!("{target} had {}, but {} given", counted(length as usize, "instance"), counted(keys.len(), "key"));
        return Err(Error::new(
            problem,
            format!("Give the whole old list in order, with `{REMOVED_KEY}` for a member that has left."),
        ));
    }
    let (mut paired, mut missing) = (0, Vec::new());
    for &(index, prior) in priors {
        let key = &keys[index as usize];
        let new = find_new(key);
        paired += usize::from(new.is_some());
        // A key that the new code lacks may be a typing error. So only `-` says that a member was removed.
        if new.is_some() || &**key == REMOVED_KEY { add(prior, new) } else { missing.push(key.clone()) }
    }
    Ok((paired, missing))
}
