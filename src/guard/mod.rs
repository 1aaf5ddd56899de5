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

use crate::address::{Address, Target};
use crate::base::error::Result;
use crate::code::Position;
use crate::matching::{Matching, VerificationFacts};
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::Report;
use crate::report::consistency::{self, ReadAhead};
use crate::report::departure::Departure;
use crate::rewrite::blocks::blocks;
use allow::Policy;
use brief::Brief;

pub use kind::FindingKind;

#[derive(Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub plan: String,
    /// The object's address in the state. It is empty for a finding about the whole plan.
    pub address: String,
    pub allowed: bool,
    /// The reason that its allowance gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub message: String,
    pub fix: Vec<Fix>,
    #[serde(flatten)]
    pub position: Option<Position>,
    /// The object's address in the state, and then the one that the new code has for it. An allowance may name either.
    #[serde(skip)]
    pub subjects: Vec<Address>,
    #[serde(skip)]
    pub brief: Brief,
    #[serde(skip)]
    pub need: Need,
}

/// What the user has to do about a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    WholePlan,
    Move,
    /// A `moved` block has to be corrected. The finding's position is that of the block.
    OtherMovedBlock,
    /// The guard needs `--state` to know the object's exact address.
    State,
    StateRm,
    Hint,
    /// The object has to move to the state of the plan at this position.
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
    /// The state has to be changed. The text says why `moved` blocks cannot make the moves.
    Command(String),
}

/// All that the guard has to say about one plan.
pub struct Review {
    pub plan: String,
    pub findings: Vec<Finding>,
    pub remedy: Option<Remedy>,
    pub notes: Vec<String>,
    /// Whether the moves lead from keys back to indexes, which suggests that the plan was made from old code.
    pub may_be_stale: bool,
    /// A block whose indexes shift in this plan. A move repairs this shift, but only `for_each` prevents the next one.
    pub shifting: Option<Target>,
    /// The members whose deletion from a list is the cause of a rejected shift.
    pub departure: Option<Departure>,
    pub origin: Origin,
}

/// Where and how a plan was made, as far as that is known. The commands of a fix need it.
#[derive(Clone)]
pub struct Origin {
    /// The root module's directory, if the code is at hand.
    pub directory: Option<String>,
    /// The file that stands for the whole plan: one of the root module, or else the plan itself.
    pub file: String,
    /// The program that made the plan, as `--terraform` takes it. It is `None` for `terraform`.
    pub program: Option<String>,
    /// The settings file, if one was named.
    pub settings: Option<String>,
    /// The settings file that an allowance for this plan belongs in. It may not exist yet.
    pub allowances_file: String,
    /// Whether that file has `allow = [...]`, and not `[[allow]]` tables.
    pub has_allow_list: bool,
}

impl Origin {
    fn is_terragrunt(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.contains("terragrunt"))
    }
}

/// A plan to review.
pub struct Subject<'a> {
    pub name: &'a str,
    pub plan: &'a Plan,
    pub state: Option<&'a State>,
    pub origin: Origin,
}

pub fn review(subject: &Subject<'_>, hints: &Hints, policy: &Policy) -> Result<(Review, Report)> {
    let Subject { name, plan, state, .. } = *subject;
    let code = &plan.code;
    let matched = |hints: &Hints| {
        let mut matching = Matching::new(plan, state, hints, &VerificationFacts::default())?;
        guesses::withdraw(&mut matching);
        Result::Ok(matching)
    };
    let matching = matched(&Hints { only: Vec::new(), ..hints.clone() })?;
    if state.is_some() {
        consistency::check(&matching, state, &ReadAhead::default())?;
    }
    let report = Report::new(&matching, state)?;
    let mut findings = findings::find(subject, &matching, &report);
    if !hints.is_empty() {
        let plain = matched(&Hints::default())?;
        restore_hidden(&mut findings, findings::find(subject, &plain, &Report::new(&plain, state)?));
    }
    findings.sort_by(|a, b| (a.kind, a.subjects.first()).cmp(&(b.kind, b.subjects.first())));
    policy.apply(&mut findings);

    let is_avoidable = findings.iter().any(|finding| !finding.allowed && finding.kind.is_avoidable());
    let remedy = (is_avoidable && !report.moves.is_empty()).then(|| match blocks(&report, plan, code) {
        Ok(blocks) if !blocks.is_empty() => Remedy::Blocks(blocks.to_string()),
        Ok(_) => Remedy::Command("the code has them already, but this plan was made without them".into()),
        Err(refusal) => Remedy::Command(refusal.problem().to_owned()),
    });
    let has_shift = findings.iter().any(|finding| !finding.allowed && finding.kind == FindingKind::IndexShift);
    let may_retire = has_shift && !subject.origin.is_terragrunt() && !report.goes_back_to_indexes();
    let review = Review {
        plan: name.to_owned(),
        remedy,
        notes: [report.warnings.clone(), code.warnings.clone(), code.faults(plan, &report), notes(plan)].concat(),
        may_be_stale: is_avoidable && report.goes_back_to_indexes(),
        shifting: shifting_list(&findings),
        departure: may_retire.then(|| Departure::find(&report, plan)).flatten(),
        origin: subject.origin.clone(),
        findings,
    };
    Ok((review, report))
}

/// Puts back the findings that a hint has hidden. A hint may improve a fix. It must not make a change that a move would
/// prevent disappear, or turn it into a kind that is allowed.
fn restore_hidden(findings: &mut Vec<Finding>, mut unhinted: Vec<Finding>) {
    let avoidable: FxHashSet<&String> =
        findings.iter().filter(|finding| finding.kind.is_avoidable()).map(|finding| &finding.address).collect();
    unhinted.retain(|finding| finding.kind.is_avoidable() && !avoidable.contains(&finding.address));
    let hidden: FxHashSet<&String> = unhinted.iter().map(|finding| &finding.address).collect();
    findings.retain(|finding| !hidden.contains(&finding.address));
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
            Some(format!("{} is removed from the state, but is not destroyed", change.address))
        }
        Action::Delete if change.is_deposed => Some(format!("a deposed object of {} is cleaned up", change.address)),
        _ => None,
    };
    plan.changes.iter().filter_map(note).collect()
}

impl Review {
    pub fn rejected(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.allowed)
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
