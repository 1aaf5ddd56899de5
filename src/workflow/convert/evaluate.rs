//! Has Terraform say, in the old code, which key each index stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::pool::Pool;
use super::proof::refusal_if_plan_failed;
use super::real_run::BY_HAND;
use super::site::Site;
use super::users::ListUsers;
use super::{Located, applied, committed, owners, secret_keys};
use crate::code::outline::Block;
use crate::model::address::ModulePath;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::rewrite::convert::{Facts, Group, Orders, Refusal};
use crate::rewrite::for_copy::{LIFECYCLE_WORDS, revealing_ignored_changes};
use crate::rewrite::probe;
use crate::system::store::Store;
use crate::system::terraform::copy::PrivateCopy;

const ORDER_FILE: &str = "tfrekey_order.tf";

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
        site.add_probes(&copy, groups, ORDER_FILE, |number, group| {
            let order = Orders::of(group).probe().map(|probe| probe.code(order_probe(number)));
            let referrers = group.referrers_probe().map(|probe| probe.code(referrers_probe(number)));
            order.into_iter().chain(referrers).reduce(|first, second| first + &second)
        })?;
        let plan = copy.plan(&state.text, "Planning the old code").map_err(|error| match error.to_string() {
            text if text.contains(probe::FILE) || text.contains(ORDER_FILE) => refusal_if_plan_failed(
                error,
                "the keys cannot be evaluated",
                "Check that --key is an expression that the block could use. convert needs Terraform 1.4 or later, or OpenTofu.",
            ),
            _ => error.context("the old code does not plan, which needs an initialised directory and its variables after --"),
        })?;
        if plan.errored || plan.is_partial {
            bail!(Refusal::new(
                "the plan of the old code is incomplete",
                "A proof needs a whole plan. Take out any -target in TF_CLI_ARGS, and settle what prevent_destroy stops."
            ));
        }
        site.check_is_of_copy(&plan)?;
        applied::check_pending(site, &plan, &ListUsers::of(site, groups, &plan))?;
        let mut facts = BTreeMap::new();
        for (number, address, answer) in probe::results(&plan) {
            facts.insert(
                (address.module.clone(), number),
                groups[number].1.facts(number, address, answer, &plan.secrets)?,
            );
        }
        Ok(Self { plan: OldPlan { plan, state, store }, facts })
    }

    /// Refuses keys that are secret, or that would name another member's object.
    pub fn check_keys(&self, site: &Site, groups: &[Located<'_>]) -> Result<()> {
        let (plan, pools) = (&self.plan.plan, Pool::all(self, groups));
        let users = ListUsers::of(site, groups, plan);
        // Later refusals show keys, so this comes first.
        pools.iter().try_for_each(|pool| secret_keys::check_values(pool, plan, &users))?;
        let ignoring = users.blocks_that_ignore_changes();
        if !ignoring.is_empty() {
            let revealed = self.plan_without_ignore_changes(site, &ignoring)?;
            pools.iter().try_for_each(|pool| applied::check_ignored(site, pool, &revealed, &users))?;
        }
        let mut unconfirmed = Vec::new();
        for pool in pools.iter().filter(|pool| !pool.keys.is_empty()) {
            let is_confirmed = owners::check(pool, plan, &users)?;
            unconfirmed.extend((!is_confirmed).then_some(pool));
        }
        committed::check(site, self, groups, &unconfirmed)
    }

    fn plan_without_ignore_changes(&self, site: &Site, blocks: &BTreeSet<String>) -> Result<Plan> {
        let copy = site.copy(&BTreeMap::new())?;
        let is_wanted = |block: &Block| block.name().is_some_and(|name| blocks.contains(&name));
        copy.edit(LIFECYCLE_WORDS, |file| revealing_ignored_changes(file, is_wanted))?;
        let plan = copy.plan(&self.plan.state.text, "Planning without ignore_changes").map_err(|error| {
            let problem = "the old code does not plan without ignore_changes, which may hide that the list has changed";
            refusal_if_plan_failed(error, problem, BY_HAND)
        })?;
        site.check_is_of_copy(&plan)?;
        Ok(plan)
    }

    pub fn of_group(&self, number: usize) -> impl Iterator<Item = Facts> {
        self.facts.iter().filter(move |((_, group), _)| *group == number).map(|(_, facts)| facts.clone())
    }
}

impl Site {
    /// A private copy of the old code, with a probe for each group in the group's module.
    pub fn copy_with_probes(&self, groups: &[Located<'_>]) -> Result<PrivateCopy<'_>> {
        let copy = self.copy(&BTreeMap::new())?;
        self.add_key_probes(&copy, groups)?;
        Ok(copy)
    }

    pub fn add_key_probes(&self, copy: &PrivateCopy<'_>, groups: &[Located<'_>]) -> Result<()> {
        self.add_probes(copy, groups, probe::FILE, |number, group| Some(group.probe(number).code(number)))
    }

    /// Adds a file of this name to each module, with the code for each of the module's groups.
    fn add_probes(
        &self,
        copy: &PrivateCopy<'_>,
        groups: &[Located<'_>],
        file: &str,
        code: impl Fn(usize, &Group<'_>) -> Option<String>,
    ) -> Result<()> {
        let mut files = BTreeMap::<_, String>::new();
        for (number, (folder, group)) in groups.iter().enumerate() {
            let Some(code) = code(number, group) else { continue };
            for folder in self.modules_in(folder).filter_map(|module| copy.folder_of(module)).collect::<BTreeSet<_>>() {
                *files.entry(folder.join(file)).or_default() += &code;
            }
        }
        files.iter().try_for_each(|(path, text)| copy.add(path, text))
    }
}

/// Changes the groups so that their keys follow the order in which their blocks read the list. False if all do already.
pub fn follow_order_of_reading(
    groups: &mut BTreeMap<&PathBuf, Vec<Group<'_>>>,
    evaluations: &[Evaluation],
) -> Result<bool, Refusal> {
    let mut has_changed = false;
    for (number, group) in groups.values_mut().flatten().enumerate() {
        let mut orders = Orders::of(group);
        for evaluation in evaluations {
            for (_, address, answer) in probe::answers(&evaluation.plan.plan, &order_probe(number)) {
                let facts = evaluation.facts.get(&(address.module.clone(), number));
                facts.into_iter().for_each(|facts| orders.learn(answer, facts));
            }
        }
        let regrouping = orders.regrouping()?;
        has_changed |= !regrouping.is_empty();
        regrouping.apply_to(group);
    }
    Ok(has_changed)
}

/// The name of the probe that asks in which order a group reads its list.
fn order_probe(number: usize) -> String {
    format!("group_{number}_order")
}

/// The name of the probe that asks which instances of a group other blocks take.
pub fn referrers_probe(number: usize) -> String {
    format!("group_{number}_referrers")
}
