//! Resolves `--keys`, which gives each index of an old list its key: `--keys aws_instance.web=ann,bob`.

use super::lists::Lists;
use super::{ResolvedHints, all_addresses, names_to_suggest};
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
            return Err(unknown(target, false, "the plan has no", names_to_suggest(hint, all_addresses(instances))));
        }
        // A stored hint never shifts a list that stays on `count`, because it would do so again in every later run.
        let new_indexes = if hint.is_stored { Default::default() } else { lists.new_indexes(target, keys) };
        let missing_keys = match target {
            Target::Resource(resource) => {
                let (priors, by_key) = (lists.prior_instances(resource), lists.new_instances(resource));
                let by_index =
                    |key: &Text| instances.find_planned(&resource.with_key(Key::Index(*new_indexes.get(key)?)));
                let find_new = |key: &Text| by_index(key).or_else(|| by_key.get(key).copied());
                let list = KeyedList::new(&priors, find_new, &hint.value)?;
                self.pairs.extend(list.paired.into_iter().map(|(prior, planned)| (prior, planned, "--keys")));
                self.removed.extend(list.removed);
                list.missing_keys
            }
            Target::Module(call) => {
                let (priors, by_key) = (lists.prior_modules(call), lists.new_modules(call));
                let counted = lists.counted_modules(call);
                let by_index = |key: &Text| counted.get(new_indexes.get(key)?);
                let find_new = |key: &Text| by_index(key).or(by_key.get(key)).copied();
                let list = KeyedList::new(&priors, find_new, &hint.value)?;
                self.modules.extend(list.paired.into_iter().map(|(old, new)| (old.into(), new.into())));
                for module in list.removed {
                    self.removed.extend(instances.priors_in(&Target::Module(module.into())));
                }
                list.missing_keys
            }
        };
        self.warnings.extend(missing_keys.iter().map(|key| {
            let problem = format!("{target} has no new key {}, so that object is not moved", quoted(key));
            format!("--keys: {problem}. Write `{REMOVED_KEY}` if it has left")
        }));
        Ok(())
    }
}

/// What one `--keys` says about each object or module instance of an old list.
struct KeyedList<Old, New> {
    paired: Vec<(Old, New)>,
    /// These have `-` in place of a key.
    removed: Vec<Old>,
    /// The keys that the new code lacks. Such a key may be a typing error, so it does not count as removed.
    missing_keys: Vec<Text>,
}

impl<Old: Copy, New> KeyedList<Old, New> {
    /// Fails if the hint does not fit the list. None of the hint is used then, not even a `-`.
    fn new(priors: &[(u64, Old)], find_new: impl Fn(&Text) -> Option<New>, hint: &Keys) -> Result<Self> {
        let Keys { target, keys } = hint;
        let length = priors.iter().map(|(index, _)| index.saturating_add(1)).max().ok_or_else(|| {
            Error::new(
                format!("cannot find the old counted objects for {target}"),
                "Name the old resource or module, or use --pair.",
            )
        })?;
        if (keys.len() as u64) < length {
            let (had, given) = (counted(length as usize, "instance"), counted(keys.len(), "key"));
            return Err(Error::new(
                format!("{target} had {had}, but {given} given"),
                format!("Give the whole old list in order, with `{REMOVED_KEY}` for a member that has left."),
            ));
        }
        let mut list = Self { paired: Vec::new(), removed: Vec::new(), missing_keys: Vec::new() };
        for &(index, old) in priors {
            let key = &keys[index as usize];
            match find_new(key) {
                Some(new) => list.paired.push((old, new)),
                None if &**key == REMOVED_KEY => list.removed.push(old),
                None => list.missing_keys.push(key.clone()),
            }
        }
        if list.paired.is_empty() {
            return Err(Error::new(
                format!("the new code has none of these keys for {target}"),
                "List the new keys in the order of the old list. On count, list its items, or their new indexes.",
            ));
        }
        Ok(list)
    }
}
