//! Guesses what a value means from the name of the variable or field that supplies it. In `input = each.value.size`,
//! the name `input` says nothing, but the field shows that the value is a size.

use std::borrow::Cow;
use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::words::{Meaning, is_called_like_settings, meaning};
use crate::base::text::Text;
use crate::matching::{Block, Instances};
use crate::model::configuration::Argument;
use crate::model::reference::Reference;
use crate::model::value::{Mask, Path};

pub struct SourceMeanings<'a> {
    instances: &'a Instances<'a>,
    /// For each value in the root module's variables: whether all fields that have it are called like a setting.
    variable_values: OnceCell<FxHashMap<&'a Text, bool>>,
}

impl<'a> SourceMeanings<'a> {
    pub fn new(instances: &'a Instances<'a>) -> Self {
        Self { instances, variable_values: OnceCell::new() }
    }

    /// What each argument means, going by the variable or field that supplies it. `code/value_meanings.rs` has found
    /// that out if the `.tf` files are available. Otherwise the plan has to do.
    pub fn in_block<'b>(&self, block: &'b Block<'a>) -> Cow<'b, FxHashMap<Path, Meaning>> {
        if block.tf_code.is_available {
            return Cow::Borrowed(&block.tf_code.source_meanings);
        }
        let arguments = block.configuration.into_iter().flat_map(|resource| &resource.arguments);
        Cow::Owned(arguments.filter_map(|argument| Some((argument.path, self.in_plan(block, argument)?))).collect())
    }

    fn in_plan(&self, block: &Block<'a>, argument: &Argument) -> Option<Meaning> {
        let is_setting = match argument.references.as_slice() {
            [] => false,
            [Reference::EachValue(Some(field))] => return Some(meaning(field)),
            [Reference::Variable(name)] if is_called_like_settings(name) => true,
            // For `var.servers[count.index].size`, the plan does not list the field. But it has the variable's value,
            // so we can look up which fields have each planned value.
            _ => block.planned.iter().all(|&planned| {
                let value = self.instances[planned].value().get(&argument.attribute);
                value.and_then(|value| self.variable_values().get(value.scalar()?)) == Some(&true)
            }),
        };
        is_setting.then_some(Meaning::Setting)
    }

    fn variable_values(&self) -> &FxHashMap<&'a Text, bool> {
        self.variable_values.get_or_init(|| {
            let mut is_setting = FxHashMap::default();
            for (variable, value) in &self.instances.plan.variables {
                value.each_leaf(Mask::NONE, |trail, leaf| {
                    let Some(text) = leaf.scalar() else { return };
                    let name = trail.upwards().next().map_or(&**variable, |(field, _)| &**field);
                    *is_setting.entry(text).or_insert(true) &= is_called_like_settings(name);
                });
            }
            is_setting
        })
    }
}
