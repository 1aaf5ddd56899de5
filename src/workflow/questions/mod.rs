//! Asks the user about what is in doubt. The answers become hints, and the first plan is matched again with them.

mod answers;
mod interview;
mod objects;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Ui;
use super::search::Search;
use crate::address::Address;
use crate::base::error::Error;
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::render::text::{by_resource, headline};
use crate::report::{self, Ambiguity, Move, Report, Suspect};
use interview::Interview;
use objects::Objects;

pub use answers::Answers;
pub use interview::Cancelled;

/// What one or more questions are about.
enum Topic<'r> {
    Group(&'r Ambiguity),
    Doubt(&'r Suspect),
    /// The likely moves of one block.
    Likely(Vec<&'r Move>),
}

/// Asks about what is in doubt, and replaces `report` by one that has the answers taken in and verified.
///
/// The error is [`Cancelled`] if the user cancels. `answers` has those that were given, however it ends.
pub fn settle(search: &mut Search, report: &mut Report, answers: &mut Answers, ui: &dyn Ui) -> Result<()> {
    let mut asked = FxHashSet::default();
    // The plan that verifies the answers may raise new doubts. No object is asked about twice, so the loop ends.
    while report.is_in_doubt() {
        let round = ask_round(search, report, &mut asked, answers, ui)?;
        if round.is_empty() {
            break;
        }
        search.hints = round.added_to(&search.hints);
        *report = search.run()?.1;
    }
    Ok(())
}

/// Asks all the open questions, and returns the answers. They are also added to `all`.
///
/// A plan takes long, so none is made until the round is over. Matching is quick, so it runs after each topic, and may
/// make later questions unnecessary.
fn ask_round(
    search: &Search,
    report: &Report,
    asked: &mut FxHashSet<Address>,
    all: &mut Answers,
    ui: &dyn Ui,
) -> Result<Answers> {
    let find = |hints: &Hints| report::find(&search.plan, search.state(), hints).map(|(_, found)| found);
    let objects = Objects::new(&search.plan, search.state());
    let (mut round, mut has_begun) = (Answers::default(), false);
    let before = outcomes(&find(&search.hints)?);
    let mut now = before.clone();
    for topic in topics(report) {
        // If an earlier answer has changed an object's outcome, the next plan may settle it. So it is not asked about
        // yet.
        let is_open = |object: &Address| !asked.contains(object) && now.get(object) == before.get(object);
        let Some(topic) = topic.narrowed(is_open) else { continue };
        if !std::mem::replace(&mut has_begun, true) {
            ui.introduce(&format!("{} Your answers can resolve the rest.", headline(report)));
        }
        let hints = round.added_to(&search.hints);
        let mut interview = Interview { ui, objects: &objects, report, earlier: all, answers: Answers::default() };
        let outcome = interview.ask(&topic);
        let given = interview.answers;
        asked.extend(topic.objects().into_iter().chain(given.objects()).cloned());
        if !given.is_empty() {
            match try_answers(given, &objects, |answers| find(&answers.added_to(&hints))) {
                Ok((given, found)) => {
                    now = outcomes(&found);
                    round.extend(&given);
                    all.extend(&given);
                }
                Err(error) => ui.introduce(&format!("These answers are not used: {}.", error.problem())),
            }
        }
        // What was answered before a cancellation is kept.
        outcome?;
    }
    Ok(round)
}

/// Returns the answers in their shortest form, which is one `--keys` where possible, and the report that they lead to.
fn try_answers(
    given: Answers,
    objects: &Objects<'_>,
    find: impl Fn(&Answers) -> Result<Report, Error>,
) -> Result<(Answers, Report), Error> {
    let found = find(&given)?;
    let as_keys = given.as_keys(&found, objects).and_then(|keys| {
        let with_keys = find(&keys).ok()?;
        given.hold_in(&with_keys).then_some((keys, with_keys))
    });
    Ok(as_keys.unwrap_or((given, found)))
}

/// For each object that moves or is in doubt: whether it is in doubt, and where it goes.
fn outcomes(report: &Report) -> FxHashMap<Address, (bool, Option<Address>)> {
    let moves = report.moves.iter().map(|found| (&found.from, found.confidence == Confidence::Likely, Some(&found.to)));
    let open =
        report.ambiguous.iter().flat_map(|group| &group.from).chain(report.doubts.iter().map(|doubt| &doubt.address));
    let all = moves.chain(open.map(|object| (object, true, None)));
    all.map(|(object, is_in_doubt, to)| (object.clone(), (is_in_doubt, to.cloned()))).collect()
}

/// The topics in the order of asking. Likely moves come last, because earlier answers may settle them. Among those,
/// the moves that depend on other moves come last.
fn topics(report: &Report) -> Vec<Topic<'_>> {
    let mut likely: Vec<Vec<&Move>> = by_resource(&report.moves).into_iter().map(|(_, moves)| moves).collect();
    likely.iter_mut().for_each(|moves| moves.retain(|found| found.confidence == Confidence::Likely));
    likely.sort_by_key(|moves| moves.iter().map(|found| found.grounds.rests_on.len()).max());
    let (groups, doubts) = (report.ambiguous.iter().map(Topic::Group), report.doubts.iter().map(Topic::Doubt));
    groups.chain(doubts).chain(likely.into_iter().map(Topic::Likely)).collect()
}

impl Topic<'_> {
    fn objects(&self) -> Vec<&Address> {
        match self {
            Self::Group(group) => group.from.iter().collect(),
            Self::Doubt(doubt) => vec![&doubt.address],
            Self::Likely(moves) => moves.iter().map(|found| &found.from).collect(),
        }
    }

    /// The part of the topic that is still open. It is `None` if nothing is left to ask, or if no hint would help.
    fn narrowed(mut self, is_open: impl Fn(&Address) -> bool) -> Option<Self> {
        match &mut self {
            Self::Doubt(doubt) if doubt.hint.is_none() => return None,
            Self::Likely(moves) => moves.retain(|found| is_open(&found.from)),
            _ => {}
        }
        let objects = self.objects();
        (!objects.is_empty() && objects.into_iter().all(is_open)).then_some(self)
    }
}
