//! The questions about one topic.

use std::fmt;

use anyhow::Result;

use super::objects::Objects;
use super::{Answers, Topic};
use crate::base::page::Page;
use crate::base::text::words::counted;
use crate::matching::Suspicion;
use crate::model::address::{Address, Key, Target};
use crate::render::style::{DOUBT, FAINT, paint};
use crate::report::{Move, Report, Suspect};
use crate::workflow::Ui;

const LEFT: &str = "None: it has left, and is to be destroyed";
const SKIP: &str = "Skip";
const SKIP_ALL: &str = "Skip all of these";
/// More would scroll away before anyone read them.
const MOST_SHOWN: usize = 30;

/// The user wants no more questions, and no change.
#[derive(Debug)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cancelled")
    }
}

impl std::error::Error for Cancelled {}

pub struct Interview<'a> {
    pub ui: &'a dyn Ui,
    pub objects: &'a Objects<'a>,
    pub report: &'a Report,
    pub earlier: &'a Answers,
    pub answers: Answers,
}

impl Interview<'_> {
    pub fn ask(&mut self, topic: &Topic<'_>) -> Result<()> {
        match topic {
            Topic::Group(group) => {
                let (from, to): (Vec<_>, Vec<_>) = (group.from.iter().collect(), group.to.iter().collect());
                self.introduce(&format!("Nothing says {}.", group.question()), &from, &to);
                self.place_each(&from, |_| to.clone())
            }
            Topic::Doubt(doubt) => self.ask_of_doubt(doubt),
            Topic::Likely(moves) => self.ask_of_likely(moves),
        }
    }

    fn ask_of_doubt(&mut self, Suspect { address, reason, suspicion, .. }: &Suspect) -> Result<()> {
        let (heading, objects) = (format!("{address} {reason}."), self.objects);
        let candidates: Vec<_> = match suspicion {
            Suspicion::Successor { successor, can_move, .. } => can_move.then_some(successor).into_iter().collect(),
            Suspicion::AlikeList => return self.ask_who_left(&heading, address),
            Suspicion::Traded(_) => objects.declared().filter(|other| other.block() == address.block()).collect(),
            Suspicion::SameObject(_) => return Ok(()),
        };
        self.introduce(&heading, &[address], &candidates);
        self.place_each(&[address], |_| candidates.clone())
    }

    /// The members that remain keep their order, so it is enough to know which have left.
    fn ask_who_left(&mut self, heading: &str, last: &Address) -> Result<()> {
        let objects = self.objects;
        let list_at = |level: usize| {
            let is_member = |own: &&Address| {
                own.block() == last.block() && own.with_key_at(level, Key::None) == last.with_key_at(level, Key::None)
            };
            let places: Vec<_> = objects.declared().filter(is_member).collect();
            let is_list = last.keys().nth(level)?.index().is_some() && !places.is_empty();
            is_list.then(|| (level, objects.existing().filter(is_member).collect::<Vec<_>>(), places))
        };
        let Some((level, mut members, places)) = (0..=last.module.len()).rev().find_map(list_at) else { return Ok(()) };
        let member = |object: &Address| match object.module.get(..=level) {
            Some(path) => Target::Module(path.into()),
            None => Target::Resource(object.clone()),
        };
        self.introduce(heading, &members, &[]);
        let mut left = Vec::new();
        while members.len() > places.len() {
            let choices: Vec<_> = members.iter().map(|own| member(own).to_string()).chain([SKIP.into()]).collect();
            let which = if left.is_empty() { "Which one" } else { "Which other one" };
            let chosen = self.choose(&format!("{which} has left? The rest keep their order."), &choices)?;
            if chosen == members.len() {
                return Ok(());
            }
            left.push(members.remove(chosen));
        }
        left.into_iter().for_each(|object| self.answers.remove(member(object)));
        for (from, to) in members.into_iter().zip(places).filter(|(from, to)| from != to) {
            self.answers.pair(member(from), member(to));
        }
        Ok(())
    }

    fn ask_of_likely(&mut self, moves: &[&Move]) -> Result<()> {
        let from: Vec<_> = moves.iter().map(|found| &found.from).collect();
        let mut page = Page::default();
        let verb = if moves.len() == 1 { "is" } else { "are" };
        page.line(paint(DOUBT, format_args!("{} {verb} only likely.", counted(moves.len(), "move"))));
        for (found, known) in moves.iter().zip(self.objects.of_existing(&from)) {
            page.line(format_args!("  {} -> {}", found.from, found.to));
            page.line(format_args!("      {}", paint(FAINT, &found.because)));
            let news = known.iter().filter(|value| !found.because.contains(*value));
            news.for_each(|value| page.line(format_args!("      {}", paint(FAINT, value))));
        }
        self.ui.introduce(&page.finish());
        if moves.len() > 1 {
            match self.choose("Are they all right?", &["Yes", "Decide one by one", SKIP].map(String::from))? {
                0 => {
                    moves.iter().for_each(|found| self.pair(&found.from, &found.to));
                    return Ok(());
                }
                1 => {}
                _ => return Ok(()),
            }
        }
        let created = self.report.created.iter().filter(|address| address.block() == moves[0].to.block());
        let open: Vec<_> = moves.iter().map(|found| &found.to).chain(created).collect();
        self.place_each(&from, |at| {
            let likely = &moves[at].to;
            [likely].into_iter().chain(open.iter().copied().filter(|other| *other != likely)).collect()
        })
    }

    fn introduce(&self, heading: &str, from: &[&Address], to: &[&Address]) {
        let mut page = Page::default();
        page.line(paint(DOUBT, heading));
        let (old, new) = (self.objects.of_existing(from), self.objects.of_declared(to));
        for (side, addresses, values) in [("old", from, old), ("new", to, new)] {
            let rows: Vec<_> = addresses.iter().zip(values).collect();
            page.folded(&rows, MOST_SHOWN, "  ", |page, (address, values)| {
                page.line(format_args!("  {side}: {address}"));
                values.iter().for_each(|value| page.line(format_args!("         {}", paint(FAINT, value))));
            });
        }
        self.ui.introduce(&page.finish());
    }

    /// Asks where each object belongs. `candidates` takes its position in `objects`.
    fn place_each<'c>(&mut self, objects: &[&Address], candidates: impl Fn(usize) -> Vec<&'c Address>) -> Result<()> {
        let known = self.objects.of_existing(objects);
        for (at, object) in objects.iter().enumerate() {
            let mut free = candidates(at);
            free.retain(|address| !self.answers.takes(address) && !self.earlier.takes(address));
            let others = [LEFT, SKIP].into_iter().chain((at + 1 < objects.len()).then_some(SKIP_ALL));
            let choices: Vec<_> = free.iter().map(ToString::to_string).chain(others.map(String::from)).collect();
            let value = known[at].first().map(|value| format!(" ({value})")).unwrap_or_default();
            let chosen = self.choose(&format!("Where does {object}{value} belong?"), &choices)?;
            match chosen.checked_sub(free.len()) {
                None => self.pair(object, free[chosen]),
                Some(0) => self.answers.remove(Target::Resource((*object).clone())),
                Some(1) => {}
                Some(_) => break,
            }
        }
        Ok(())
    }

    fn pair(&mut self, from: &Address, to: &Address) {
        self.answers.pair(Target::Resource(from.clone()), Target::Resource(to.clone()));
    }

    fn choose(&self, question: &str, choices: &[String]) -> Result<usize> {
        Ok(self.ui.choose(question, choices)?.ok_or(Cancelled)?)
    }
}
