//! Takes the foreign objects out of a destination's report again, and notes in each source's report what becomes of
//! them.

use std::collections::BTreeSet;

use super::{origin, real_address, with_real_addresses};
use crate::address::Address;
use crate::base::error::Result;
use crate::matching::Suspicion;
use crate::model::order;
use crate::model::state::State;
use crate::report::{Move, Refutation, Report, Suggestion, Suspect};

/// What a destination's report said about foreign objects.
#[derive(Default)]
pub struct Claims {
    /// Their moves, each with the position of its source. `from` is the object's address in that source.
    pub moves: Vec<(usize, Move)>,
    /// The moves that a second plan dropped: the source's position, the object, its intended address, and the cause.
    pub refuted: Vec<(usize, Address, Address, String)>,
}

impl Report {
    /// Removes the foreign objects from this report, and returns what it said about them. `is_taken` says whether any
    /// destination has found an address for an object, which is then no longer in doubt here.
    pub(crate) fn take_claims(&mut self, state: &State, is_taken: impl Fn(&Address) -> bool) -> Result<Claims> {
        let mut claims = Claims::default();
        let is_foreign = |address: &Address| origin(address).is_some();
        for mut found in self.moves.extract_if(.., |found| is_foreign(&found.from)) {
            let Some((source, from)) = origin(&found.from) else { continue };
            (found.from, found.because) = (from, with_real_addresses(&found.because));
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
                *support = real_address(support);
            }
        }
        let destroyed = self.destroyed.extract_if(.., |address| is_foreign(address)).count();
        self.after.delete = self.after.delete.saturating_sub(destroyed);
        self.labels.retain(|address, _| !is_foreign(address));
        self.moves.iter_mut().for_each(|found| found.because = with_real_addresses(&found.because));
        self.warnings.iter_mut().for_each(|warning| *warning = with_real_addresses(warning));
        let correct_hint = |hint: &mut Suggestion| {
            hint.arguments.iter_mut().chain([&mut hint.note]).for_each(|text| *text = with_real_addresses(text));
        };
        self.ambiguous.retain_mut(|group| {
            group.from = group.from.iter().filter(|from| !is_taken(from)).map(real_address).collect();
            correct_hint(&mut group.hint);
            !group.from.is_empty()
        });
        self.doubts.retain(|doubt| !is_taken(&doubt.address));
        for doubt in &mut self.doubts {
            (doubt.address, doubt.reason) = (real_address(&doubt.address), with_real_addresses(&doubt.reason));
            doubt.hint.iter_mut().for_each(correct_hint);
        }
        self.steps = order::steps(
            &self.move_set()?,
            &state.objects.keys().filter(|address| !is_foreign(address)).collect::<Vec<_>>(),
        );
        Ok(claims)
    }

    /// Notes that these objects move to other states, so that they are no longer destroyed.
    pub(crate) fn spare(&mut self, leaving: &BTreeSet<&Address>) {
        let spared = self.destroyed.extract_if(.., |address| leaving.contains(address)).count();
        self.after.delete = self.after.delete.saturating_sub(spared);
        self.labels.retain(|address, _| !leaving.contains(address));
        self.transferred.extend(leaving.iter().map(|&address| address.clone()));
    }

    /// Notes that a destroyed object may belong at `successor` in another state. `needs_flag` says whether `--across`
    /// would move it there.
    pub(crate) fn doubt_removal(&mut self, address: &Address, successor: &Address, reason: String, needs_flag: bool) {
        let removed = vec!["--removed".to_owned(), address.to_string()];
        let (arguments, note) = match needs_flag {
            true => (
                vec!["--across".into()],
                "with both environments selected; if it is meant to be destroyed, say so with --removed",
            ),
            false => (removed, "only if it really is to be destroyed"),
        };
        self.doubts.push(Suspect {
            address: address.clone(),
            reason,
            hint: Some(Suggestion { arguments, note: note.into(), is_example: false }),
            suspicion: Suspicion::Successor {
                is_by_name: true,
                successor: successor.clone(),
                attribute: "values".into(),
                can_move: false,
            },
        });
    }
}
