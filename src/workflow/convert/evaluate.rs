//! Has Terraform say, in the old code, which key each index stands for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::pool::Pool;
use super::proof::refusal_if_plan_failed;
use super::site::Site;
use super::users::ListUsers;
use super::{Located, applied, committed, ignored, owners, secret_keys};
use crate::model::address::ModulePath;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::rewrite::convert::{Facts, Group, Orders, Refusal};
use crate::rewrite::probe::{self, Probe};
use crate::system::store::Store;
use crate::system::terraform::sandbox::{Files, Sandbox};

pub struct OldPlan {
    pub plan: Plan,
    /// The state that it was made from, and where that is stored.
    pub state: State,
    pub store: Store,
}

pub struct Evaluation {
    pub plan: OldPlan,
    /// The facts about each group in each instance of its module, by that instance and the group's number.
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
        let sandbox = Sandbox::new(&site.workspace);
        let mut files = site.key_probes(&sandbox, groups);
        for (number, (folder, group)) in groups.iter().enumerate() {
            let probes =
                [(order_probe(number), Orders::of(group).probe()), (referrers_probe(number), group.referrers_probe())];
            for (name, probe) in probes.into_iter().filter_map(|(name, probe)| Some((name, probe?))) {
                files.extend(site.probe_files(&sandbox, folder, &name, &probe));
            }
        }
        let plan = site.plan(files, &state, "Planning the old code").map_err(|error| match error.to_string() {
            _ if error.is::<Refusal>() => error,
            text if text.contains(probe::PREFIX) => refusal_if_plan_failed(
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
        applied::check(site, &plan, &ListUsers::of(site, groups, &plan))?;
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
        ignored::check(site, &self.plan, &pools, &users)?;
        let mut unconfirmed = Vec::new();
        for pool in pools.iter().filter(|pool| !pool.keys.is_empty()) {
            let is_confirmed = owners::check(pool, plan, &users)?;
            unconfirmed.extend((!is_confirmed).then_some(pool));
        }
        committed::check(site, self, groups, &unconfirmed)
    }

    pub fn of_group(&self, number: usize) -> impl Iterator<Item = Facts> {
        self.facts.iter().filter(move |((_, group), _)| *group == number).map(|(_, facts)| facts.clone())
    }
}

impl Site {
    /// The files that add a probe for each group's keys. A probe is named by its group's number.
    pub fn key_probes(&self, sandbox: &Sandbox<'_>, groups: &[Located<'_>]) -> Files {
        let files = groups.iter().enumerate().flat_map(|(number, (folder, group))| {
            self.probe_files(sandbox, folder, &number.to_string(), &group.probe(number))
        });
        files.collect()
    }

    /// The files that add a probe to every module whose code is in `folder`.
    fn probe_files(&self, sandbox: &Sandbox<'_>, folder: &Path, name: &str, probe: &Probe) -> Files {
        self.modules_in(folder).filter_map(|module| sandbox.probe_file(module, name, probe)).collect()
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
