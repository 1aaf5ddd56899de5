//! The findings that only show when several plans are compared.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::allow::Policy;
use super::brief::Brief;
use super::kept::{Keepers, ObjectDigests};
use super::{Finding, FindingKind, Need, Remedy, Review};
use crate::address::ModulePath;
use crate::base::error::Result;
use crate::base::text::escape::printable;
use crate::model::plan::Plan;
use crate::report::Report;
use crate::report::across::{RemainingChanges, possible_transfers};
use crate::rewrite::blocks::shared::{Needs, merged};
use crate::rewrite::blocks::{Blocks, blocks};

/// What has to be kept of a plan to compare it with the others.
pub struct Summary {
    remaining: RemainingChanges,
    objects: ObjectDigests,
    root: RootModule,
    policy: Policy,
}

struct RootModule {
    /// The first file of the root module, if the code is at hand.
    first_file: Option<String>,
    /// The names of its resources and module calls, sorted.
    names: Vec<String>,
    /// The `moved` blocks that would fix this plan.
    blocks: Blocks,
    needs: Needs,
}

impl Summary {
    pub fn new(plan: Plan, report: &Report, policy: Policy) -> Self {
        let first_file =
            plan.code.modules().find(|(call, _)| call.is_empty()).and_then(|(_, folder)| folder.files.first());
        let module = &plan.configuration.root;
        let resources = module.resources.keys().map(|(kind, name)| format!("{kind}.{name}"));
        let names = resources.chain(module.calls.keys().map(|name| name.to_string())).sorted().collect();
        let (blocks, needs) = (blocks(report, &plan, &plan.code).unwrap_or_default(), Needs::of(&plan, None, report));
        let root = RootModule { first_file: first_file.map(|file| file.name.clone()), names, blocks, needs };
        Self { objects: ObjectDigests::of(&plan), remaining: RemainingChanges::of(plan, None, report), root, policy }
    }
}

impl RootModule {
    /// Whether both plans may be made from the same files, so that a `moved` block for one applies to the other too.
    fn may_be(&self, other: &Self) -> bool {
        self.names == other.names
            && self.first_file.as_ref().zip(other.first_file.as_ref()).is_none_or(|(left, right)| left == right)
    }
}

/// Corrects each plan's review by what the other plans show.
pub fn compare(reviews: &mut [Review], summaries: Vec<Summary>) -> Result<()> {
    let (remaining, roots, policies, objects): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        summaries.into_iter().map(|plan| (plan.remaining, plan.root, plan.policy, plan.objects)).collect();
    let names: Vec<String> = reviews.iter().map(|review| printable(&review.plan).to_string()).collect();
    withdraw_wrong_blocks(reviews, &roots, &names);
    let (transfers, keepers) = (possible_transfers(remaining, |_, _| true)?, Keepers::new(&objects));
    for (source, review) in reviews.iter_mut().enumerate() {
        let kept_elsewhere = |finding: &Finding| {
            let may_share = |other_plan: usize, is_predictable: bool| {
                other_plan != source && !(is_predictable && roots[other_plan].names == roots[source].names)
            };
            let (other_plan, address) = keepers.of(&objects[source], finding.subjects.first()?, may_share)?;
            let reason = format!(
                "is the same real object as {address} in {}, so destroying it deletes that one too",
                names[other_plan]
            );
            Some((reason, "Take it out of this state with `state rm` instead", Need::StateRm))
        };
        let created_elsewhere = |finding: &Finding| {
            let from = finding.subjects.first().filter(|_| finding.kind == FindingKind::Destroy)?;
            let transfer = &transfers
                [transfers.binary_search_by(|transfer| (transfer.source, &transfer.from).cmp(&(source, from))).ok()?];
            let advice = "`tfrekey apply --across` moves it between the two states";
            Some((transfer.reason(&names[transfer.destination]), advice, Need::MoveAcross(transfer.destination)))
        };
        let mut avoidable = Vec::new();
        for finding in review.findings.iter_mut().filter(|finding| !finding.kind.is_avoidable()) {
            let Some((reason, advice, need)) = kept_elsewhere(finding).or_else(|| created_elsewhere(finding)) else {
                continue;
            };
            finding.message = format!("{reason}. {advice}");
            (finding.kind, finding.allowed, finding.reason) = (FindingKind::MissingMove, false, None);
            (finding.brief, finding.need) = (Brief::of_cause(reason), need);
            avoidable.push(finding);
        }
        policies[source].apply(avoidable);
        review.findings.sort_by_key(|finding| finding.kind);
    }
    Ok(())
}

/// Stops offering `moved` blocks that would be wrong for another plan of the same root module, which would obey them
/// too.
fn withdraw_wrong_blocks(reviews: &mut [Review], roots: &[RootModule], names: &[String]) {
    let fault = |at: usize, other_plan: usize| {
        let conflicts = merged([(&*names[at], &roots[at].blocks), (&*names[other_plan], &roots[other_plan].blocks)]).1;
        let faults = roots[other_plan].needs.faults(&roots[at].blocks, &[ModulePath::default()]);
        conflicts.into_iter().chain(faults.into_iter().map(|fault| format!("in {}, {fault}", names[other_plan]))).next()
    };
    // Hundreds of workspaces may need the very same blocks.
    let mut suited = FxHashSet::default();
    for (at, review) in
        reviews.iter_mut().enumerate().filter(|(_, review)| matches!(review.remedy, Some(Remedy::Blocks(_))))
    {
        let offer = (&roots[at].first_file, &roots[at].names, &roots[at].blocks);
        if suited.contains(&offer) {
            continue;
        }
        let mut others =
            (0..roots.len()).filter(|&other_plan| other_plan != at && roots[other_plan].may_be(&roots[at]));
        match others.find_map(|other_plan| fault(at, other_plan)) {
            Some(fault) => {
                review.remedy = Some(Remedy::Command(format!("they would be wrong for another plan: {fault}")))
            }
            None => drop(suited.insert(offer)),
        }
    }
}
