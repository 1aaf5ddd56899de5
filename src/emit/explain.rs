//! Why one instance was paired, or was not.

use rustc_hash::FxHashMap;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use super::Page;
use super::shell::Shell;
use super::style::{BAD, DOUBT, FAINT, GOOD, HEADING, paint};
use crate::address::unknown;
use crate::address::{Address, Target};
use crate::error::Result;
use crate::matching::Matching;
use crate::matching::cast::{Cast, OldId, PlaceId};
use crate::report::{Confidence, Report, changes};
use crate::text::words::{counted, listed};
use crate::value::compare::fingerprint;
use crate::value::{Mask, Trail, Value};

const CANDIDATES: usize = 3;
const LONGEST_VALUE: usize = 160;

pub struct Explanation {
    pub text: String,
    pub is_in_doubt: bool,
}

/// `report` may know more than `matching`, if it was verified.
pub fn explain(matching: &Matching<'_>, report: &Report, address: &Address) -> Result<Explanation> {
    let cast = &matching.cast;
    let mut explainer = Explainer { cast, report, page: Page::default(), is_in_doubt: false };
    let (old, place) = (cast.find_old(address), cast.find_place(address));
    if let Some(old) = old {
        explainer.object(old);
    }
    // In a shift, one address is both an object that leaves and a place that another takes.
    if let Some(place) = place.filter(|&place| old.is_none_or(|old| explainer.destination(old) != Some(place))) {
        explainer.place(place);
    }
    if old.is_none() && place.is_none() {
        if !address.is_data && !cast.plan.changes.iter().any(|change| change.address == *address) {
            let known = cast.olds.iter().map(|old| &old.source).chain(cast.places.iter().map(|place| place.address()));
            return Err(unknown(&Target::Resource(address.clone()), true, "the plan has no instance", known));
        }
        explainer.page.line(format_args!(
            "{address} takes no part: data sources, and imported, forgotten and deposed objects, are never moved."
        ));
    }
    Ok(Explanation { is_in_doubt: explainer.is_in_doubt, text: explainer.page.finish() })
}

struct Explainer<'e> {
    cast: &'e Cast<'e>,
    report: &'e Report,
    page: Page,
    is_in_doubt: bool,
}

impl Explainer<'_> {
    fn destination(&self, old: OldId) -> Option<PlaceId> {
        let old = &self.cast.olds[old];
        match self.report.moves.iter().find(|found| found.from == old.source) {
            Some(found) => self.cast.find_place(&found.to),
            None => old.own_place.filter(|_| self.report.moves.iter().all(|found| found.to != *old.address())),
        }
    }

    fn object(&mut self, old: OldId) {
        let (cast, partner) = (self.cast, self.destination(old));
        let source = &cast.olds[old].source;
        self.page.line(paint(HEADING, format_args!("The object at {source}")));
        self.decision(
            |from, _| from == source,
            if partner.is_some() { "keeps its address" } else { "is destroyed: no new address fits it" },
        );
        let places = (0..cast.places.len()).filter(|&place| cast.places[place].address().type_name == source.type_name);
        self.candidates(places.map(|place| (old, place)), partner.map(|place| (old, place)), |(_, place)| {
            cast.places[place].address()
        });
    }

    fn place(&mut self, place: PlaceId) {
        let cast = self.cast;
        let address = cast.places[place].address();
        let arriving =
            self.report.moves.iter().find(|found| found.to == *address).and_then(|found| cast.find_old(&found.from));
        let partner =
            arriving.or_else(|| cast.places[place].occupant.filter(|&old| self.destination(old) == Some(place)));
        self.page.line(paint(HEADING, format_args!("The new address {address}")));
        self.decision(
            |_, to| to == address,
            if partner.is_some() { "keeps its object" } else { "is created: no old object fits it" },
        );
        let olds = (0..cast.olds.len()).filter(|&old| cast.olds[old].source.type_name == address.type_name);
        self.candidates(olds.map(|old| (old, place)), partner.map(|old| (old, place)), |(old, _)| {
            &cast.olds[old].source
        });
    }

    fn decision(&mut self, is_subject: impl Fn(&Address, &Address) -> bool, otherwise: &str) {
        let tie = self.report.ambiguous.iter().find(|tie| {
            tie.from.iter().any(|from| is_subject(from, from)) || tie.to.iter().any(|to| is_subject(to, to))
        });
        if let Some(found) = self.report.moves.iter().find(|found| is_subject(&found.from, &found.to)) {
            self.is_in_doubt |= found.confidence == Confidence::Likely;
            self.page.line(format_args!("  {} -> {}\n  {}: {}", found.from, found.to, found.confidence, found.because));
        } else if let Some(tie) = tie {
            self.is_in_doubt = true;
            self.page.line(format_args!(
                "  {}: nothing tells apart {}",
                paint(DOUBT, "ambiguous"),
                listed(&tie.from, 5)
            ));
            self.page.line(format_args!(
                "  Say which is which with: {}\n  ({})",
                Shell::Sh.command(&tie.hint.arguments),
                tie.hint.note
            ));
        } else {
            self.page.line(format_args!("  {otherwise}"));
        }
        for refusal in self.report.refusals.iter().filter(|refusal| is_subject(&refusal.from, &refusal.to)) {
            self.page.line(format_args!("  {refusal}"));
        }
        self.page.gap();
    }

    fn candidates<'a>(
        &mut self,
        all: impl Iterator<Item = (OldId, PlaceId)>,
        chosen: Option<(OldId, PlaceId)>,
        name: impl Fn((OldId, PlaceId)) -> &'a Address,
    ) {
        let cast = self.cast;
        let is_elsewhere = |(old, place): (OldId, PlaceId)| cast.olds[old].block != cast.places[place].block;
        let mut ranked: Vec<_> = all.map(|pair| (Some(pair) != chosen, changes(cast, pair.0, pair.1), pair)).collect();
        ranked.sort_by_key(|(is_rival, changes, pair)| (*is_rival, changes.len(), is_elsewhere(*pair)));
        let Some(&(_, _, nearest)) = ranked.first() else {
            return self.page.line("The other side has no instance of this type.\n");
        };
        self.page.line("Nearest candidates:");
        for (is_rival, changes, pair) in ranked.iter().take(CANDIDATES) {
            let likeness = match changes.len() {
                _ if !cast.are_compatible(pair.0, pair.1) => "another provider configuration".to_owned(),
                0 => "every known value agrees".to_owned(),
                count => format!("{}: {}", counted(count, "difference"), listed(changes, 4)),
            };
            self.page.line(format_args!(
                "  {}{}  {}",
                name(*pair),
                if *is_rival { "" } else { " (chosen)" },
                paint(FAINT, likeness)
            ));
        }
        self.page.gap();
        self.diff(nearest);
    }

    fn diff(&mut self, (old, place): (OldId, PlaceId)) {
        let cast = self.cast;
        let hidden = &cast.shape(place).hidden;
        let (before, after) =
            (self.lines(place, cast.olds[old].value(), hidden), self.lines(place, cast.places[place].value(), hidden));
        self.page.line(paint(BAD, format_args!("--- {}", cast.olds[old].source)));
        self.page.line(paint(GOOD, format_args!("+++ {}", cast.places[place].address())));
        for change in capture_diff_slices(Algorithm::Myers, &before, &after)
            .iter()
            .flat_map(|op| op.iter_changes(&before, &after))
        {
            let (line, _) = change.value();
            match change.tag() {
                ChangeTag::Equal => self.page.line(format_args!("  {line}")),
                ChangeTag::Delete => self.page.line(paint(BAD, format_args!("- {line}"))),
                ChangeTag::Insert => self.page.line(paint(GOOD, format_args!("+ {line}"))),
            }
        }
        let (secrets, owner) = (&cast.plan.secrets, cast.places[place].address());
        let mut old_values = FxHashMap::default();
        cast.olds[old].value().each_leaf(Mask::NONE, |trail, leaf| {
            old_values
                .entry(trail.path)
                .and_modify(|shown| *shown = None)
                .or_insert_with(|| Some(self.shown(place, trail, leaf)));
        });
        let mut unseen = Vec::new();
        cast.places[place].value().each_leaf(Mask::NONE, |trail, leaf| {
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
        self.page.gap();
    }

    fn shown(&self, place: PlaceId, trail: &Trail<'_, '_>, leaf: &Value) -> String {
        let secrets = &self.cast.plan.secrets;
        let shown = secrets
            .reveal(self.cast.places[place].address(), trail, leaf)
            .unwrap_or_else(|| secrets.placeholder().into());
        if shown.len() > LONGEST_VALUE {
            format!("{}...", &shown[..shown.floor_char_boundary(LONGEST_VALUE)])
        } else {
            shown
        }
    }

    /// One line for each leaf, with a digest so that two hidden values still differ.
    fn lines(&self, place: PlaceId, value: &Value, hidden: &Mask) -> Vec<(String, u64)> {
        let (secrets, owner) = (&self.cast.plan.secrets, self.cast.places[place].address());
        let mut lines = Vec::new();
        value.each_leaf(hidden, |trail, leaf| {
            lines.push((
                format!("{} = {}", secrets.name(owner, trail), self.shown(place, trail, leaf)),
                fingerprint(leaf, Mask::NONE),
            ));
        });
        lines.sort();
        lines
    }
}
