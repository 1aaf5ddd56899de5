//! What a block's values are called where they come from, for attributes such as `input` whose names say nothing.

use std::borrow::Cow;
use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::words::{Meaning, holds_settings, meaning};
use crate::base::text::Text;
use crate::matching::instances::{Block, Instances};
use crate::model::configuration::Argument;
use crate::model::reference::Reference;
use crate::model::value::{Mask, Path};

pub struct Called<'c, 'a> {
    instances: &'c Instances<'a>,
    /// For each value in the root module's variables: whether it stands only in fields that are called like a setting.
    is_setting: OnceCell<FxHashMap<&'a Text, bool>>,
}

impl<'c, 'a> Called<'c, 'a> {
    pub fn new(instances: &'c Instances<'a>) -> Self {
        Self { instances, is_setting: OnceCell::new() }
    }

    /// The `.tf` files say it best. Without them, the plan has the names in each expression, and the variables' values.
    pub fn in_block<'b>(&self, block: &'b Block<'a>) -> Cow<'b, FxHashMap<Path, Meaning>> {
        if block.written.is_read {
            return Cow::Borrowed(&block.written.called);
        }
        let arguments = block.code.into_iter().flat_map(|code| &code.arguments);
        Cow::Owned(arguments.filter_map(|argument| Some((argument.path, self.in_plan(block, argument)?))).collect())
    }

    fn in_plan(&self, block: &Block<'a>, argument: &Argument) -> Option<Meaning> {
        let is_setting = match argument.references.as_slice() {
            [] => false,
            [Reference::EachValue(Some(field))] => return Some(meaning(field)),
            [Reference::Variable(name)] if holds_settings(name) => true,
            _ => block.planned.iter().all(|&planned| {
                let value = self.instances.planned[planned].value().get(&argument.attribute);
                value.and_then(|value| self.variables().get(value.scalar()?)) == Some(&true)
            }),
        };
        is_setting.then_some(Meaning::Setting)
    }

    fn variables(&self) -> &FxHashMap<&'a Text, bool> {
        self.is_setting.get_or_init(|| {
            let mut is_setting = FxHashMap::default();
            for (variable, value) in &self.instances.plan.variables {
                value.each_leaf(Mask::NONE, |trail, leaf| {
                    let Some(text) = leaf.scalar() else { return };
                    let name = trail.upwards().next().map_or(&**variable, |(field, _)| &**field);
                    *is_setting.entry(text).or_insert(true) &= holds_settings(name);
                });
            }
            is_setting
        })
    }
}
