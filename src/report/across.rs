//! Pairs what one state would destroy with what another would create. The destination's plan is matched as if it had
//! the other states' objects too, each state's in a module of its own that the code has dropped.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Move, Refutation, Report, Suggestion, Suspect};
use crate::base::error::Result;
use crate::base::text::words::listed;
use crate::matching::{Role, Suspicion, source};
use crate::model::address::{Address, Key, Segment};
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::order;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::compare::agrees;
use crate::model::value::secrets::Secrets;
use crate::model::value::{Mask, Value};

const MODULE: &str = "tfrekey_state_";

/// The module that stands for the state at this position.
pub fn module_of(state: usize) -> [Segment; 1] {
    [Segment { name: format!("{MODULE}{state}").as_str().into(), key: Key::None }]
}

/// The state that an object of another state comes from, and its address there.
pub fn origin(address: &Address) -> Option<(usize, Address)> {
    let state = address.module.first()?.name.strip_prefix(MODULE)?.parse().ok()?;
    Some((state, address.in_module(1, &[])))
}

fn plain(address: &Address) -> Address {
    origin(address).map_or_else(|| address.clone(), |(_, address)| address)
}

fn plain_text(text: &str) -> String {
    let start = format!("module.{MODULE}");
    let mut parts = text.split(&start);
    let first = parts.next().unwrap_or_default();
    parts.fold(first.to_owned(), |text, part| text + part.split_once('.').map_or("", |(_, rest)| rest))
}

/// What one state still destroys after its own moves, with no doubt about it.
#[derive(Default)]
pub struct Leavers {
    /// Deletions, by the addresses in the state.
    pub changes: Vec<Change>,
    /// The blocks among them that the code no longer has.
    dropped_blocks: FxHashSet<Address>,
    secrets: Secrets,
}

impl Leavers {
    pub fn of(plan: &Plan, state: Option<&State>, report: &Report) -> Self {
        let mut leavers = Self::default();
        let mut leaving: FxHashSet<&Address> = report.destroyed.iter().collect();
        let doubted =
            report.ambiguous.iter().flat_map(|group| &group.from).chain(report.doubts.iter().map(|own| &own.address));
        doubted.chain(&report.told_removed).for_each(|address| _ = leaving.remove(address));
        if leaving.is_empty() {
            return leavers;
        }
        for change in plan.changes.iter().filter(|change| change.action != Action::Create && !change.is_deposed) {
            let address = source(plan, state, change);
            if leaving.contains(&address) {
                leavers
                    .dropped_blocks
                    .extend(plan.configuration.resource(&change.address).is_none().then(|| address.block()));
                leavers.changes.push(change.deleted_at(address));
            }
        }
        leavers.secrets.absorb(&plan.secrets);
        leavers
    }

    pub fn has_left_the_code(&self, address: &Address) -> bool {
        self.dropped_blocks.contains(&address.block())
    }
}

impl Plan {
    /// Adds the objects that may be meant for the addresses that are still `created`, and returns their deletions.
    pub(crate) fn add_leavers<'l>(
        &mut self,
        created: &[Address],
        others: impl Iterator<Item = (usize, &'l Leavers)>,
    ) -> Vec<Change> {
        let types: FxHashSet<_> = created.iter().map(|address| &address.type_name).collect();
        let mut added = Vec::new();
        for (state, leavers) in others.filter(|(_, leavers)| !leavers.changes.is_empty()) {
            let module = module_of(state);
            let fitting = leavers.changes.iter().filter(|change| types.contains(&change.address.type_name));
            added.extend(
                fitting.map(|change| Change { address: change.address.in_module(0, &module), ..change.clone() }),
            );
            let are_marked = self.secrets.are_marked && leavers.secrets.are_marked;
            self.secrets.absorb(&leavers.secrets);
            self.secrets.are_marked = are_marked;
        }
        self.add_changes(added.iter().cloned());
        added
    }

    pub(crate) fn add_changes(&mut self, changes: impl Iterator<Item = Change>) {
        self.changes.extend(changes);
        Change::sort(&mut self.changes);
    }

    pub(crate) fn remove_leavers(&mut self) {
        self.changes.retain(|change| origin(&change.address).is_none());
    }
}

/// Where a block has gone from one configuration to another as it was, its addresses say who is who, as they do within
/// one state. Returns the pairs that this settles of what `found` leaves open.
pub fn kept_addresses(plan: &Plan, found: &Report, leavers: &[Leavers]) -> BTreeMap<Address, Address> {
    let is_listed = |address: &Address| address.keys().any(Key::is_position);
    let mut sizes = FxHashMap::<Address, usize>::default();
    plan.changes.iter().for_each(|change| *sizes.entry(change.address.block()).or_default() += 1);
    let has_shift = found.moves.iter().any(|own| is_listed(&own.from) && plain(&own.from) != own.to);
    let likely = found.moves.iter().filter(|own| own.confidence == Confidence::Likely && plain(&own.from) == own.to);
    let grouped = found.ambiguous.iter().flat_map(|group| {
        let open: FxHashSet<&Address> = group.to.iter().collect();
        group.from.iter().filter(move |from| open.contains(&plain(from)))
    });
    let is_kept = |from: &&Address| {
        let (Some((source, to)), Some(old)) = (origin(from), plan.change_at(from)) else { return false };
        let is_as_it_was = |new: &Change| new.action == Action::Create && agrees(&old.before, &new.after, Mask::NONE);
        leavers[source].has_left_the_code(&to)
            && plan.change_at(&to).is_some_and(is_as_it_was)
            && (0..leavers.len())
                .all(|other| other == source || plan.change_at(&to.in_module(0, &module_of(other))).is_none())
            && (!is_listed(&to) || (!has_shift && sizes.get(&from.block()) == sizes.get(&to.block())))
    };
    likely.map(|own| &own.from).chain(grouped).filter(is_kept).map(|from| (from.clone(), plain(from))).collect()
}

/// What has to be kept of one state's plan to compare it with those of others.
pub struct Remains {
    leavers: Leavers,
    /// With only what it still creates. `None` if that is nothing.
    plan: Option<Plan>,
}

/// An object that one state destroys, while another creates what may well be it.
pub struct Stray {
    pub source: usize,
    pub from: Address,
    pub destination: usize,
    pub to: Vec<Address>,
    /// The evidence, if it singles out one address.
    pub because: Option<String>,
}

impl Remains {
    pub fn of(mut plan: Plan, state: Option<&State>, report: &Report) -> Self {
        let leavers = Leavers::of(&plan, state, report);
        let created: FxHashSet<&Address> = report.created.iter().collect();
        plan.changes.retain(|change| !change.is_deposed && created.contains(&change.address));
        plan.changes.shrink_to_fit();
        for change in &mut plan.changes {
            (change.action, change.before, change.previous) = (Action::Create, Value::Null, None);
        }
        (plan.drifted, plan.outputs) = Default::default();
        Self { leavers, plan: Some(plan).filter(|plan| !plan.changes.is_empty()) }
    }
}

/// Environments remove and add members all the time, so it takes a name to link two, or a block that has changed sides.
pub fn strays(all: Vec<Remains>, may_move: impl Fn(usize, usize) -> bool) -> Result<Vec<Stray>> {
    let (leavers, plans): (Vec<_>, Vec<_>) = all.into_iter().map(|own| (own.leavers, own.plan)).unzip();
    let mut strays = Vec::new();
    for (destination, plan) in plans.into_iter().enumerate() {
        let Some(mut plan) = plan else { continue };
        let created: Vec<Address> = plan.changes.iter().map(|change| change.address.clone()).collect();
        let others =
            leavers.iter().enumerate().filter(|(source, _)| *source != destination && may_move(*source, destination));
        if plan.add_leavers(&created, others).is_empty() {
            continue;
        }
        // The addresses came from the state where that matters.
        plan.predates_moved = false;
        let (_, report) = super::find(&plan, None, &Hints::default())?;
        let paired = report.moves.iter().map(|found| {
            let is_named = found.confidence != Confidence::Likely || found.grounds.role >= Role::Name;
            (&found.from, vec![found.to.clone()], Some(plain_text(&found.because)), is_named)
        });
        let grouped = report.ambiguous.iter().flat_map(|group| {
            group.from.iter().map(|from| (from, group.to.iter().take(3).cloned().collect(), None, false))
        });
        let suspected = report.doubts.iter().filter_map(|doubt| match &doubt.suspicion {
            Suspicion::Successor { successor, .. } => Some((&doubt.address, vec![successor.clone()], None, false)),
            _ => None,
        });
        for (from, to, because, is_named) in paired.chain(grouped).chain(suspected) {
            let Some((source, from)) = origin(from) else { continue };
            if is_named || (leavers[source].has_left_the_code(&from) && to.iter().any(|to| to.name == from.name)) {
                strays.push(Stray { source, from, destination, to, because });
            }
        }
    }
    strays.sort_by(|a, b| (a.source, &a.from).cmp(&(b.source, &b.from)));
    strays.dedup_by(|a, b| (a.source, &a.from) == (b.source, &b.from));
    Ok(strays)
}

impl Stray {
    /// Reads on from the object's address.
    pub fn reason(&self, destination: &str) -> String {
        match &self.because {
            Some(because) => format!("is destroyed, and created again as {} in {destination} ({because})", self.to[0]),
            None => format!("is destroyed, but may be meant for {} in {destination}", listed(&self.to, 3)),
        }
    }
}

/// What a destination's report said of other states' objects.
#[derive(Default)]
pub struct Claims {
    /// With each one's source. `from` is its address there.
    pub moves: Vec<(usize, Move)>,
    /// The source, the object, the address that it seemed meant for, and why a second plan dropped that.
    pub refuted: Vec<(usize, Address, Address, String)>,
}

impl Report {
    /// Makes a report of a plan with other states' objects the destination's own, and returns what it said of those.
    /// `is_taken` is true of an object that another destination has a claim to.
    pub(crate) fn take_claims(&mut self, state: &State, is_taken: impl Fn(&Address) -> bool) -> Result<Claims> {
        let mut claims = Claims::default();
        let is_foreign = |address: &Address| origin(address).is_some();
        for mut found in self.moves.extract_if(.., |found| is_foreign(&found.from)) {
            let Some((source, from)) = origin(&found.from) else { continue };
            (found.from, found.because) = (from, plain_text(&found.because));
            claims.moves.push((source, found));
        }
        for refusal in &mut self.refusals {
            if let Some((source, from)) = origin(&refusal.from) {
                let is_open = matches!(refusal.cause, Refutation::NotFound | Refutation::TypeRejected);
                claims
                    .refuted
                    .extend(is_open.then(|| (source, from.clone(), refusal.to.clone(), refusal.cause.to_string())));
                refusal.from = from;
            }
            if let Refutation::RestsOn(support) = &mut refusal.cause {
                *support = plain(support);
            }
        }
        let destroyed = self.destroyed.extract_if(.., |address| is_foreign(address)).count();
        self.after.delete = self.after.delete.saturating_sub(destroyed);
        self.labels.retain(|address, _| !is_foreign(address));
        self.moves.iter_mut().for_each(|found| found.because = plain_text(&found.because));
        self.warnings.iter_mut().for_each(|warning| *warning = plain_text(warning));
        let plain_hint = |hint: &mut Suggestion| {
            hint.arguments.iter_mut().chain([&mut hint.note]).for_each(|text| *text = plain_text(text));
        };
        self.ambiguous.retain_mut(|group| {
            group.from = group.from.iter().filter(|from| !is_taken(from)).map(plain).collect();
            plain_hint(&mut group.hint);
            !group.from.is_empty()
        });
        self.doubts.retain(|doubt| !is_taken(&doubt.address));
        for doubt in &mut self.doubts {
            (doubt.address, doubt.reason) = (plain(&doubt.address), plain_text(&doubt.reason));
            doubt.hint.iter_mut().for_each(plain_hint);
        }
        self.steps =
            order::steps(&self.move_set()?, &state.objects.keys().filter(|own| !is_foreign(own)).collect::<Vec<_>>());
        Ok(claims)
    }

    /// These objects move to other states, so they are no longer destroyed.
    pub(crate) fn spare(&mut self, leaving: &BTreeSet<&Address>) {
        let spared = self.destroyed.extract_if(.., |address| leaving.contains(address)).count();
        self.after.delete = self.after.delete.saturating_sub(spared);
        self.labels.retain(|address, _| !leaving.contains(address));
        self.transferred.extend(leaving.iter().map(|&address| address.clone()));
    }

    /// `needs_flag` is whether `--across` would move it.
    pub(crate) fn doubt_leaver(&mut self, address: &Address, successor: &Address, reason: String, needs_flag: bool) {
        let removed = vec!["--removed".to_owned(), address.to_string()];
        let (arguments, note) = match needs_flag {
            true => {
                (vec!["--across".into()], "with both environments selected; if it really leaves, say so with --removed")
            }
            false => (removed, "only if it really is to be destroyed"),
        };
        self.doubts.push(Suspect {
            address: address.clone(),
            reason,
            hint: Some(Suggestion { arguments, note: note.into(), is_example: false }),
            suspicion: Suspicion::Successor {
                successor: successor.clone(),
                attribute: "values".into(),
                can_move: false,
            },
        });
    }
}
