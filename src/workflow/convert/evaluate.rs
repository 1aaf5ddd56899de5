//! Has Terraform say, in the old code, which key each index stands for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::Located;
use super::proof::refusal_if_plan_failed;
use super::site::Site;
use crate::base::text::words::{contains_words, listed};
use crate::model::address::{Address, Key, ModulePath, Target};
use crate::model::change::Action;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Mask;
use crate::rewrite::convert::{Facts, Group, Refusal};
use crate::rewrite::probe;
use crate::system::store::Store;
use crate::system::terraform::copy::PrivateCopy;

pub struct OldPlan {
    pub plan: Plan,
    /// The state that it was made from, and where that is stored.
    pub state: State,
    pub store: Store,
}

pub struct Evaluation {
    pub plan: OldPlan,
    /// By module instance, outermost first, and the group's number.
    pub facts: BTreeMap<(ModulePath, usize), Facts>,
}

impl Evaluation {
    pub fn of(site: &Site, groups: &[Located<'_>]) -> Result<Self> {
        let Some((store, state)) = Store::of(&site.workspace)? else {
            bail!(Refusal::new(
                format!(
                    "workspace {} of {} has no state, so nothing can be proved",
                    site.workspace.name,
                    site.workspace.folder.display()
                ),
                "Select one that has been applied, with -C or --workspace. For a module, that is a directory that calls it."
            ));
        };
        let copy = site.copy_with_probes(groups)?;
        let plan = copy.plan(&state.text, "Planning the old code").map_err(|error| match error.to_string() {
            text if text.contains(probe::FILE) => refusal_if_plan_failed(
                error,
                "the keys cannot be evaluated",
                "Check that --key is an expression that the block could use. convert needs Terraform 1.4 or later, or OpenTofu.",
            ),
            _ => error.context("the old code does not plan, which needs an initialised directory and its variables after --"),
        })?;
        site.check_is_of_copy(&plan)?;
        check_clean(site, &plan, groups)?;
        let mut facts = BTreeMap::new();
        for (number, address, answer) in probe::results(&plan) {
            facts.insert(
                (address.module.clone(), number),
                groups[number].1.facts(number, address, answer, &plan.secrets)?,
            );
        }
        facts
            .iter()
            .try_for_each(|((module, number), facts)| check_not_shifted(&plan, module, groups[*number].1, facts))?;
        Ok(Self { plan: OldPlan { plan, state, store }, facts })
    }

    pub fn of_group(&self, number: usize) -> impl Iterator<Item = Facts> {
        self.facts.iter().filter(move |((_, own), _)| *own == number).map(|(_, facts)| facts.clone())
    }
}

impl Site {
    /// A private copy of the old code, with a probe for each group in the group's module.
    pub fn copy_with_probes(&self, groups: &[Located<'_>]) -> Result<PrivateCopy<'_>> {
        let copy = self.copy(&BTreeMap::new())?;
        let mut files = BTreeMap::<_, String>::new();
        for (number, (folder, group)) in groups.iter().enumerate() {
            for folder in self.modules_in(folder).filter_map(|module| copy.folder_of(module)).collect::<BTreeSet<_>>() {
                *files.entry(folder.join(probe::FILE)).or_default() += &group.probe(number).code(number);
            }
        }
        files.iter().try_for_each(|(path, text)| copy.add(path, text))?;
        Ok(copy)
    }
}

/// The keys describe the code. They fit the objects only if those are as the code says.
fn check_clean(site: &Site, plan: &Plan, groups: &[Located<'_>]) -> Result<(), Refusal> {
    if plan.errored || plan.is_partial {
        let advice =
            "A proof needs a whole plan. Take out any -target in TF_CLI_ARGS, and settle what prevent_destroy stops.";
        return Err(Refusal::new("the plan of the old code is incomplete", advice));
    }
    let pending: Vec<_> = plan
        .changes
        .iter()
        .filter(|change| change.action != Action::NoOp && !probe::is_probe(&change.address))
        .collect();
    for (folder, group) in groups {
        for (module, block) in
            site.modules_in(folder).flat_map(|module| group.blocks.iter().map(move |block| (module, block)))
        {
            let target: Option<Target> = super::survey::address(module, &block.name).parse().ok();
            let is_in_block =
                |address: &&Address| target.as_ref().is_some_and(|target| target.covers(&address.block()));
            let own: Vec<_> = pending.iter().map(|change| &change.address).filter(is_in_block).collect();
            if !own.is_empty() {
                return Err(Refusal::at(
                    block.position(),
                    format!(
                        "the old code already plans to change {}, so its list may not be the one that was applied",
                        listed(own, 3)
                    ),
                    "Apply that change or take it back, and give the same variables as to apply, after --. Convert first, and change the list afterwards.",
                ));
            }
        }
    }
    Ok(())
}

/// With `ignore_changes`, a list that was reordered plans clean. An object then has another index's key and not its own.
fn check_not_shifted(plan: &Plan, module: &ModulePath, group: &Group<'_>, facts: &Facts) -> Result<(), Refusal> {
    for block in group.blocks.iter().filter(|block| block.ignores_changes()) {
        let Ok(resource) = super::survey::address(module, &block.name).parse::<Address>() else { continue };
        for (index, own) in facts.keys.iter().enumerate() {
            let Some(change) = plan.change_at(&resource.with_key(Key::Index(index as u64))) else { continue };
            let mut values = Vec::new();
            change.before.each_leaf(Mask::NONE, |_, leaf| values.extend(leaf.scalar()));
            let holds = |key: &String| values.iter().any(|value| contains_words(value, key));
            // A small number is in most objects by chance.
            if !holds(own) && facts.keys.iter().any(|other| other.parse::<u8>().is_err() && holds(other)) {
                return Err(Refusal::at(
                    block.position(),
                    format!(
                        "{} holds the key of another index and not its own, which ignore_changes hides",
                        change.address
                    ),
                    "Put the list back into the order in which the objects were made, and convert again.",
                ));
            }
        }
    }
    Ok(())
}
