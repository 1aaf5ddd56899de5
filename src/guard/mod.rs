//! Judges a plan: what it destroys or rewrites, and whether a move would prevent that.

pub mod allow;
mod findings;
pub mod several;

use std::fmt;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::base::error::Result;
use crate::matching::{Matching, Trial};
use crate::model::address::Address;
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::plan::Plan;

use crate::model::state::State;
use crate::report::Report;
use crate::report::consistency;
use crate::rewrite::blocks::blocks;
use allow::Policy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    IncompletePlan,
    IdentitySwap,
    IndexShift,
    MissingMove,
    Replace,
    Destroy,
}

impl FindingKind {
    pub const ALL: [Self; 6] =
        [Self::IncompletePlan, Self::IdentitySwap, Self::IndexShift, Self::MissingMove, Self::Replace, Self::Destroy];

    pub fn name(self) -> &'static str {
        match self {
            Self::IncompletePlan => "incomplete-plan",
            Self::IdentitySwap => "identity-swap",
            Self::IndexShift => "index-shift",
            Self::MissingMove => "missing-move",
            Self::Replace => "replace",
            Self::Destroy => "destroy",
        }
    }

    /// Whether a move would prevent it.
    fn is_avoidable(self) -> bool {
        matches!(self, Self::IdentitySwap | Self::IndexShift | Self::MissingMove)
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub plan: String,
    /// The object's address in the state. Empty for a finding about the whole plan.
    pub address: String,
    pub allowed: bool,
    /// Why it is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub message: String,
    pub fix: Vec<Fix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The object, and the address that the new code has for it.
    #[serde(skip)]
    pub subjects: Vec<Address>,
}

#[derive(Serialize)]
pub struct Fix {
    pub from: Address,
    pub to: Address,
    #[serde(skip)]
    confidence: Confidence,
}

/// How to make all the moves of one plan.
pub enum Remedy {
    Blocks(String),
    /// With why blocks cannot do it.
    Command(String),
}

pub struct Review {
    pub plan: String,
    pub findings: Vec<Finding>,
    pub remedy: Option<Remedy>,
    pub notes: Vec<String>,
}

pub struct Subject<'a> {
    pub name: &'a str,
    pub plan: &'a Plan,
    pub state: Option<&'a State>,
}

pub fn review(subject: &Subject<'_>, hints: &Hints, policy: &Policy) -> Result<(Review, Report)> {
    let Subject { name, plan, state } = *subject;
    let sources = &plan.sources;
    let matching = Matching::new(plan, state, &Hints { only: Vec::new(), ..hints.clone() }, &Trial::default())?;
    if state.is_some() {
        consistency::check(&matching, state)?;
    }
    let report = Report::new(&matching, state)?;
    let mut findings = findings::find(subject, &matching, &report);
    if !hints.is_empty() {
        // A hint may improve a fix, but must not turn an avoidable change into none, or into one that is allowed.
        let plain = Matching::new(plan, state, &Hints::default(), &Trial::default())?;
        let unhinted = findings::find(subject, &plain, &Report::new(&plain, state)?);
        let avoidable: FxHashSet<String> =
            findings.iter().filter(|found| found.kind.is_avoidable()).map(|found| found.address.clone()).collect();
        let hidden: Vec<Finding> = unhinted
            .into_iter()
            .filter(|found| found.kind.is_avoidable() && !avoidable.contains(&found.address))
            .collect();
        let addresses: FxHashSet<&String> = hidden.iter().map(|found| &found.address).collect();
        findings.retain(|found| !addresses.contains(&found.address));
        findings.extend(hidden);
    }
    findings.sort_by(|a, b| (a.kind, a.subjects.first()).cmp(&(b.kind, b.subjects.first())));
    policy.apply(&mut findings);

    let is_needed =
        findings.iter().any(|found| !found.allowed && found.kind.is_avoidable()) && !report.moves.is_empty();
    let remedy = is_needed.then(|| match blocks(&report, plan, sources) {
        Ok(blocks) if !blocks.is_empty() => Remedy::Blocks(blocks.to_string()),
        Ok(_) => Remedy::Command("the moved blocks exist, but this plan was made without them".into()),
        Err(refusal) => Remedy::Command(refusal.problem().to_owned()),
    });
    let mut notes =
        [report.warnings.clone(), sources.warnings.clone(), sources.faults(plan, &report), notes(plan)].concat();
    notes.extend(way_to_keys(&findings));
    Ok((Review { plan: name.to_owned(), findings, remedy, notes }, report))
}

/// A fix mends one shift. Keys prevent the next.
fn way_to_keys(findings: &[Finding]) -> Option<String> {
    let shifted = findings.iter().filter(|finding| finding.kind == FindingKind::IndexShift);
    let list = shifted.flat_map(|finding| &finding.fix).find_map(|Fix { from, to, .. }| {
        let level = from.keys().zip(to.keys()).position(|(old, new)| old != new && new.index().is_some())?;
        Some(to.list_at(level).block())
    })?;
    Some(format!("`tfrekey convert {list}`, run before the list changes, gives it keys that cannot shift"))
}

fn notes(plan: &Plan) -> Vec<String> {
    let note = |change: &Change| match change.action {
        Action::Forget | Action::CreateAndForget => {
            Some(format!("{} leaves the state, but is not destroyed", change.address))
        }
        Action::Delete if change.is_deposed => Some(format!("a deposed object of {} is cleaned up", change.address)),
        _ => None,
    };
    plan.changes.iter().filter_map(note).collect()
}

impl Review {
    pub fn rejected(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|found| !found.allowed)
    }

    /// Whether any move in the fix is only likely.
    pub fn has_likely_fix(&self) -> bool {
        self.findings.iter().flat_map(|found| &found.fix).any(|fix| fix.confidence == Confidence::Likely)
    }
}

pub fn passes(reviews: &[Review]) -> bool {
    reviews.iter().all(|review| review.rejected().next().is_none())
}
