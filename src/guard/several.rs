//! What only several plans together can show.

use rustc_hash::FxHashSet;

use super::allow::Policy;
use super::brief::Brief;
use super::kept::{Keepers, Objects};
use super::{Finding, FindingKind, Need, Remedy, Review};
use crate::base::error::Result;
use crate::base::text::escape::printable;
use crate::model::address::ModulePath;
use crate::model::plan::Plan;
use crate::report::Report;
use crate::report::across::{RemainingChanges, possible_transfers};
use crate::rewrite::blocks::shared::{Needs, merged};
use crate::rewrite::blocks::{Blocks, blocks};

/// What has to be kept of a plan to compare it with the others.
pub struct Summary {
    remains: RemainingChanges,
    objects: Objects,
    code: Code,
    policy: Policy,
}

struct Code {
    /// The first file of the root module, if the code is at hand.
    root: Option<String>,
    /// The root module's blocks.
    names: Vec<String>,
    blocks: Blocks,
    needs: Needs,
}

impl Summary {
    pub fn new(plan: Plan, report: &Report, policy: Policy) -> Self {
        let root =
            plan.sources.modules().find(|(call, _)| call.is_empty()).and_then(|(_, folder)| folder.files.first());
        let module = &plan.configuration.root;
        let resources = module.resources.keys().map(|(kind, name)| format!("{}.{}", &**kind, &**name));
        let mut names: Vec<String> = resources.chain(module.calls.keys().map(|name| name.to_string())).collect();
        names.sort();
        let (blocks, needs) =
            (blocks(report, &plan, &plan.sources).unwrap_or_default(), Needs::of(&plan, None, report));
        let code = Code { root: root.map(|file| file.name.clone()), names, blocks, needs };
        Self { objects: Objects::of(&plan), remains: RemainingChanges::of(plan, None, report), code, policy }
    }
}

impl Code {
    /// Whether blocks that are added to one root module may be read for the other plan too.
    fn may_be(&self, other: &Self) -> bool {
        self.names == other.names && self.root.as_ref().zip(other.root.as_ref()).is_none_or(|(own, other)| own == other)
    }
}

pub fn compare(reviews: &mut [Review], summaries: Vec<Summary>) -> Result<()> {
    let (remains, code, policies, objects): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        summaries.into_iter().map(|plan| (plan.remains, plan.code, plan.policy, plan.objects)).collect();
    let names: Vec<String> = reviews.iter().map(|review| printable(&review.plan).to_string()).collect();
    withdraw_wrong_blocks(reviews, &code, &names);
    let (strays, keepers) = (possible_transfers(remains, |_, _| true)?, Keepers::new(&objects));
    for (source, review) in reviews.iter_mut().enumerate() {
        let kept_elsewhere = |finding: &Finding| {
            let may_share = |other: usize, is_predictable: bool| {
                other != source && !(is_predictable && code[other].names == code[source].names)
            };
            let (other, address) = keepers.of(&objects[source], finding.subjects.first()?, may_share)?;
            let reason = format!(
                "is the same real object as {address} in {}, so destroying it deletes that one too",
                names[other]
            );
            Some((reason, "Forget it instead, with `state rm`", Need::StateRm))
        };
        let created_elsewhere = |finding: &Finding| {
            let from = finding.subjects.first().filter(|_| finding.kind == FindingKind::Destroy)?;
            let stray =
                &strays[strays.binary_search_by(|stray| (stray.source, &stray.from).cmp(&(source, from))).ok()?];
            let advice = "`tfrekey apply --across` moves it between the two states";
            Some((stray.reason(&names[stray.destination]), advice, Need::MoveAcross(stray.destination)))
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

/// Blocks are code, so they must suit every plan of their root module.
fn withdraw_wrong_blocks(reviews: &mut [Review], code: &[Code], names: &[String]) {
    let fault = |at: usize, other: usize| {
        let conflicts = merged([(&*names[at], &code[at].blocks), (&*names[other], &code[other].blocks)]).1;
        let faults = code[other].needs.faults(&code[at].blocks, &[ModulePath::default()]);
        conflicts.into_iter().chain(faults.into_iter().map(|fault| format!("in {}, {fault}", names[other]))).next()
    };
    // Hundreds of workspaces may need the very same blocks.
    let mut suited = FxHashSet::default();
    for (at, review) in reviews.iter_mut().enumerate().filter(|(_, own)| matches!(own.remedy, Some(Remedy::Blocks(_))))
    {
        let own = (&code[at].root, &code[at].names, &code[at].blocks);
        if suited.contains(&own) {
            continue;
        }
        let mut others = (0..code.len()).filter(|&other| other != at && code[other].may_be(&code[at]));
        match others.find_map(|other| fault(at, other)) {
            Some(fault) => {
                review.remedy = Some(Remedy::Command(format!("they would be wrong for another plan: {fault}")))
            }
            None => drop(suited.insert(own)),
        }
    }
}
