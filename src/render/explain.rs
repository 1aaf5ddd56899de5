//! `explain`: shows where one object goes or where one new address gets its object from, with the nearest candidates.

use itertools::{EitherOrBoth, Itertools};
use rustc_hash::FxHashMap;

use super::style::{BAD, DOUBT, FAINT, GOOD, HEADING, paint};
use super::text::{write_doubt, write_hint};
use crate::address::{Address, Target, unknown};
use crate::base::error::Result;
use crate::base::page::Page;
use crate::base::text::words::{counted, listed};
use crate::matching::{Instances, Matching, PlannedId, PriorId};
use crate::model::confidence::Confidence;
use crate::model::value::compare::fingerprint;
use crate::model::value::{Mask, Trail, Value};
use crate::report::{Report, changes};

const CANDIDATES: usize = 3;
/// Each comparison reads the explained instance again. So if it is more than this many times as large as its
/// candidates, it is compared with only some of them, to keep the time linear.
const MAX_TIMES_AS_LARGE: usize = 16;
const FEWEST_COMPARED: usize = 20;
const LONGEST_VALUE: usize = 160;

pub struct Explanation {
    pub text: String,
    pub is_in_doubt: bool,
}

/// The decisions come from `report`, because verification may have changed those of `matching`.
pub fn explain(matching: &Matching<'_>, report: &Report, address: &Address) -> Result<Explanation> {
    let instances = &matching.instances;
    let mut explainer = Explainer { instances, report, page: Page::default(), is_in_doubt: false };
    let (prior, planned) = (instances.find_prior(address), instances.find_planned(address));
    if let Some(prior) = prior {
        explainer.object(prior);
    }
    // In a shift, the object at `a[1]` moves away and another moves in. Then both are explained.
    if let Some(planned) =
        planned.filter(|&planned| prior.is_none_or(|prior| explainer.destination(prior) != Some(planned)))
    {
        explainer.planned(planned);
    }
    if prior.is_none() && planned.is_none() {
        if !address.is_data && !instances.plan.changes.iter().any(|change| change.address == *address) {
            let known = instances
                .priors
                .iter()
                .map(|prior| &prior.address_in_state)
                .chain(instances.planned.iter().map(|planned| planned.address()));
            return Err(unknown(&Target::Resource(address.clone()), true, "the plan has no instance", known));
        }
        explainer.page.line(format_args!(
            "{address} is not moved. tfrekey never moves a data source, or an object that is imported, forgotten or deposed."
        ));
    }
    Ok(Explanation { is_in_doubt: explainer.is_in_doubt, text: explainer.page.finish() })
}

/// One `name = value` line, with a digest of the value. The digest tells two secrets apart, though both are hidden.
type Line = (String, u64);

fn size(value: &Value) -> usize {
    let mut size = 1;
    value.each_leaf(Mask::NONE, |_, _| size += 1);
    size
}

struct Explainer<'e> {
    instances: &'e Instances<'e>,
    report: &'e Report,
    page: Page,
    is_in_doubt: bool,
}

impl Explainer<'_> {
    fn destination(&self, prior: PriorId) -> Option<PlannedId> {
        let prior = &self.instances.priors[prior];
        match self.report.moves.iter().find(|found| found.from == prior.address_in_state) {
            Some(found) => self.instances.find_planned(&found.to),
            None => prior.planned_at.filter(|_| self.report.moves.iter().all(|found| found.to != *prior.address())),
        }
    }

    fn object(&mut self, prior: PriorId) {
        let (instances, partner) = (self.instances, self.destination(prior));
        let source = &instances.priors[prior].address_in_state;
        self.page.line(paint(HEADING, format_args!("The object at {source}")));
        self.decision(
            |from, _| from == source,
            if partner.is_some() { "keeps its address" } else { "is destroyed: no new address fits it" },
        );
        let planned = instances
            .planned
            .indices()
            .filter(|&planned| instances.planned[planned].address().type_name == source.type_name);
        self.candidates(
            instances.priors[prior].value(),
            planned.map(|planned| (prior, planned)),
            partner.map(|planned| (prior, planned)),
            |(_, planned)| (instances.planned[planned].address(), instances.planned[planned].value()),
        );
    }

    fn planned(&mut self, planned: PlannedId) {
        let instances = self.instances;
        let address = instances.planned[planned].address();
        let arriving = self
            .report
            .moves
            .iter()
            .find(|found| found.to == *address)
            .and_then(|found| instances.find_prior(&found.from));
        let partner = arriving
            .or_else(|| instances.planned[planned].occupant.filter(|&prior| self.destination(prior) == Some(planned)));
        self.page.line(paint(HEADING, format_args!("The new address {address}")));
        self.decision(
            |_, to| to == address,
            if partner.is_some() { "keeps its object" } else { "is created: no old object fits it" },
        );
        let priors = instances
            .priors
            .indices()
            .filter(|&prior| instances.priors[prior].address_in_state.type_name == address.type_name);
        self.candidates(
            instances.planned[planned].value(),
            priors.map(|prior| (prior, planned)),
            partner.map(|prior| (prior, planned)),
            |(prior, _)| (&instances.priors[prior].address_in_state, instances.priors[prior].value()),
        );
    }

    /// Writes the move or the doubt that `is_subject` picks by its `from` and `to`, or `otherwise` if there is none.
    fn decision(&mut self, is_subject: impl Fn(&Address, &Address) -> bool, otherwise: &str) {
        let group = self.report.ambiguous.iter().find(|group| {
            group.from.iter().any(|from| is_subject(from, from)) || group.to.iter().any(|to| is_subject(to, to))
        });
        if let Some(found) = self.report.moves.iter().find(|found| is_subject(&found.from, &found.to)) {
            self.is_in_doubt |= found.confidence == Confidence::Likely;
            self.page.line(format_args!("  {} -> {}\n  {}: {}", found.from, found.to, found.confidence, found.because));
        } else if let Some(group) = group {
            self.is_in_doubt = true;
            self.page.line(format_args!(
                "  {}: tfrekey cannot tell these apart: {}",
                paint(DOUBT, "ambiguous"),
                listed(&group.from, 5)
            ));
            write_hint(&mut self.page, &group.hint);
        } else if let Some(doubt) = self.report.doubts.iter().find(|doubt| is_subject(&doubt.address, &doubt.address)) {
            self.is_in_doubt = true;
            write_doubt(&mut self.page, self.report, doubt);
        } else {
            self.page.line(format_args!("  {otherwise}"));
        }
        for refusal in self.report.refusals.iter().filter(|refusal| is_subject(&refusal.from, &refusal.to)) {
            self.page.line(format_args!("  {refusal}"));
        }
        self.page.gap();
    }

    /// Lists the pairs that differ least, with the `chosen` one first, and shows a diff of the first.
    fn candidates<'a>(
        &mut self,
        subject: &Value,
        all: impl Iterator<Item = (PriorId, PlannedId)>,
        chosen: Option<(PriorId, PlannedId)>,
        candidate: impl Fn((PriorId, PlannedId)) -> (&'a Address, &'a Value),
    ) {
        let instances = self.instances;
        let is_elsewhere =
            |(prior, planned): (PriorId, PlannedId)| instances.priors[prior].block != instances.planned[planned].block;
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|pair| (Some(*pair) != chosen, is_elsewhere(*pair)));
        let total: usize = all.iter().map(|&pair| size(candidate(pair).1)).sum();
        all.truncate((MAX_TIMES_AS_LARGE * total / size(subject)).max(FEWEST_COMPARED));
        let mut ranked: Vec<_> =
            all.into_iter().map(|pair| (Some(pair) != chosen, changes(instances, pair.0, pair.1), pair)).collect();
        ranked.sort_by_key(|(is_rival, changes, pair)| (*is_rival, changes.len(), is_elsewhere(*pair)));
        let Some(&(_, _, nearest)) = ranked.first() else {
            return self.page.line("There is no candidate of this type.\n");
        };
        self.page.line("Nearest candidates:");
        for (is_rival, changes, pair) in ranked.iter().take(CANDIDATES) {
            let likeness = match changes.len() {
                _ if !instances.are_compatible(pair.0, pair.1) => "another provider configuration".to_owned(),
                0 => "every known value agrees".to_owned(),
                count => format!("{}: {}", counted(count, "difference"), listed(changes, 4)),
            };
            self.page.line(format_args!(
                "  {}{}  {}",
                candidate(*pair).0,
                if *is_rival { "" } else { " (chosen)" },
                paint(FAINT, likeness)
            ));
        }
        self.page.gap();
        self.diff(nearest);
    }

    fn diff(&mut self, (prior, planned): (PriorId, PlannedId)) {
        let instances = self.instances;
        let hidden = &instances.mask(planned).skipped_or_unknown;
        let (before, after) = (
            self.lines(planned, instances.priors[prior].value(), hidden),
            self.lines(planned, instances.planned[planned].value(), hidden),
        );
        self.page.line(paint(BAD, format_args!("--- {}", instances.priors[prior].address_in_state)));
        self.page.line(paint(GOOD, format_args!("+++ {}", instances.planned[planned].address())));
        self.sorted_diff(&before, &after);
        self.hidden_values(prior, planned);
        self.page.gap();
    }

    /// Writes a diff of two sorted lists. Between two unchanged lines, the removed ones come before the added ones.
    fn sorted_diff(&mut self, before: &[Line], after: &[Line]) {
        let lines = before.iter().merge_join_by(after, Ord::cmp).collect_vec();
        for run in lines.chunk_by(|a, b| !a.is_both() && !b.is_both()) {
            for line in run.iter().sorted_by_key(|line| line.is_right()) {
                match line {
                    EitherOrBoth::Left((text, _)) => self.page.line(paint(BAD, format_args!("- {text}"))),
                    EitherOrBoth::Right((text, _)) => self.page.line(paint(GOOD, format_args!("+ {text}"))),
                    EitherOrBoth::Both((text, _), _) => self.page.line(format_args!("  {text}")),
                }
            }
        }
    }

    /// Lists the planned values that are not compared, because they are unknown or ignored.
    fn hidden_values(&mut self, prior: PriorId, planned: PlannedId) {
        let (instances, hidden) = (self.instances, &self.instances.mask(planned).skipped_or_unknown);
        let (secrets, owner) = (&instances.plan.secrets, instances.planned[planned].address());
        let mut old_values = FxHashMap::default();
        instances.priors[prior].value().each_leaf(Mask::NONE, |trail, leaf| {
            old_values
                .entry(trail.path)
                .and_modify(|shown| *shown = None)
                .or_insert_with(|| Some(self.shown(planned, trail, leaf)));
        });
        let mut unseen = Vec::new();
        instances.planned[planned].value().each_leaf(Mask::NONE, |trail, leaf| {
            if trail.is_under(hidden) {
                let was = old_values
                    .get(&trail.path)
                    .and_then(Option::as_ref)
                    .map(|shown| format!("{shown} -> "))
                    .unwrap_or_default();
                let status = if *leaf == Value::Unknown { "(known after apply)" } else { "(not compared)" };
                unseen.push(format!("? {} = {was}{status}", secrets.name(owner, trail)));
            }
        });
        unseen.dedup();
        unseen.iter().for_each(|line| self.page.line(paint(FAINT, line)));
    }

    fn shown(&self, planned: PlannedId, trail: &Trail<'_, '_>, leaf: &Value) -> String {
        let secrets = &self.instances.plan.secrets;
        let shown = secrets
            .reveal(self.instances.planned[planned].address(), trail, leaf)
            .unwrap_or_else(|| secrets.placeholder().into());
        if shown.len() > LONGEST_VALUE {
            format!("{}...", &shown[..shown.floor_char_boundary(LONGEST_VALUE)])
        } else {
            shown
        }
    }

    /// The lines of a value, sorted.
    fn lines(&self, planned: PlannedId, value: &Value, hidden: &Mask) -> Vec<Line> {
        let (secrets, owner) = (&self.instances.plan.secrets, self.instances.planned[planned].address());
        let mut lines = Vec::new();
        value.each_leaf(hidden, |trail, leaf| {
            lines.push((
                format!("{} = {}", secrets.name(owner, trail), self.shown(planned, trail, leaf)),
                fingerprint(leaf, Mask::NONE),
            ));
        });
        lines.sort();
        lines
    }
}
