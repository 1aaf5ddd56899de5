//! Judges a plan: what it destroys or rewrites, and whether a move would prevent that.

pub mod allow;
pub mod brief;
mod findings;
mod guesses;
mod kept;
mod kind;
pub mod several;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::base::error::Result;
use crate::matching::{Matching, Trial};
use crate::model::address::{Address, Target};
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::Report;
use crate::report::consistency;
use crate::rewrite::blocks::blocks;
use allow::Policy;
use brief::Brief;

pub use kind::FindingKind;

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
    #[serde(skip)]
    pub brief: Brief,
    #[serde(skip)]
    pub need: Need,
}

/// What it takes to be rid of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    WholePlan,
    Move,
    /// The finding's position is that of the block.
    OtherMovedBlock,
    /// For the exact address.
    State,
    StateRm,
    Hint,
    /// To the state of the plan at this position.
    MoveAcross(usize),
    Allowance,
    HigherLimit {
        destroys: usize,
        most: usize,
    },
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
    pub may_be_stale: bool,
    /// A list that shifts. A fix mends one shift, and keys prevent the next.
    pub shifting: Option<Target>,
    pub origin: Origin,
}

/// Where and how a plan was made, as far as that is known. The commands of a fix need it.
#[derive(Clone)]
pub struct Origin {
    /// The root module's directory, if the code is at hand.
    pub directory: Option<String>,
    /// The file that stands for the whole plan: one of the root module, or else the plan itself.
    pub file: String,
    /// As `--terraform` takes it, unless it is `terraform`.
    pub program: Option<String>,
    /// The settings file, if one was named.
    pub settings: Option<String>,
    /// The settings file that an allowance for this plan belongs in. It may not exist yet.
    pub allowances_file: String,
    /// Whether that file has `allow = [...]`, and not `[[allow]]` tables.
    pub has_allow_list: bool,
}

pub struct Subject<'a> {
    pub name: &'a str,
    pub plan: &'a Plan,
    pub state: Option<&'a State>,
    pub origin: Origin,
}

pub fn review(subject: &Subject<'_>, hints: &Hints, policy: &Policy) -> Result<(Review, Report)> {
    let Subject { name, plan, state, .. } = *subject;
    let sources = &plan.sources;
    let matched = |hints: &Hints| {
        let mut matching = Matching::new(plan, state, hints, &Trial::default())?;
        guesses::withdraw(&mut matching);
        Result::Ok(matching)
    };
    let matching = matched(&Hints { only: Vec::new(), ..hints.clone() })?;
    if state.is_some() {
        consistency::check(&matching, state)?;
    }
    let report = Report::new(&matching, state)?;
    let mut findings = findings::find(subject, &matching, &report);
    if !hints.is_empty() {
        let plain = matched(&Hints::default())?;
        restore_hidden(&mut findings, findings::find(subject, &plain, &Report::new(&plain, state)?));
    }
    findings.sort_by(|a, b| (a.kind, a.subjects.first()).cmp(&(b.kind, b.subjects.first())));
    policy.apply(&mut findings);

    let is_avoidable = findings.iter().any(|found| !found.allowed && found.kind.is_avoidable());
    let remedy = (is_avoidable && !report.moves.is_empty()).then(|| match blocks(&report, plan, sources) {
        Ok(blocks) if !blocks.is_empty() => Remedy::Blocks(blocks.to_string()),
        Ok(_) => Remedy::Command("the moved blocks exist, but this plan was made without them".into()),
        Err(refusal) => Remedy::Command(refusal.problem().to_owned()),
    });
    let review = Review {
        plan: name.to_owned(),
        remedy,
        notes: [report.warnings.clone(), sources.warnings.clone(), sources.faults(plan, &report), notes(plan)].concat(),
        may_be_stale: is_avoidable && report.goes_back_to_indexes(),
        shifting: shifting_list(&findings),
        origin: subject.origin.clone(),
        findings,
    };
    Ok((review, report))
}

/// A hint may improve a fix, but must not turn an avoidable change into none, or into one that is allowed.
fn restore_hidden(findings: &mut Vec<Finding>, mut unhinted: Vec<Finding>) {
    let avoidable: FxHashSet<&String> =
        findings.iter().filter(|found| found.kind.is_avoidable()).map(|found| &found.address).collect();
    unhinted.retain(|found| found.kind.is_avoidable() && !avoidable.contains(&found.address));
    let hidden: FxHashSet<&String> = unhinted.iter().map(|found| &found.address).collect();
    findings.retain(|found| !hidden.contains(&found.address));
    findings.extend(unhinted);
}

fn shifting_list(findings: &[Finding]) -> Option<Target> {
    let shifted = findings.iter().filter(|finding| finding.kind == FindingKind::IndexShift);
    shifted.flat_map(|finding| &finding.fix).find_map(|Fix { from, to, .. }| {
        let level = from.keys().zip(to.keys()).position(|(old, new)| old != new && new.index().is_some())?;
        Some(to.list_at(level).block())
    })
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
        self.findings.iter().any(Finding::has_likely_fix)
    }
}

impl Finding {
    pub fn has_likely_fix(&self) -> bool {
        self.fix.iter().any(|fix| fix.confidence == Confidence::Likely)
    }
}

pub fn passes(reviews: &[Review]) -> bool {
    reviews.iter().all(|review| review.rejected().next().is_none())
}
