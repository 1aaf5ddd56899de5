//! The questions about one topic.

use std::fmt;

use anyhow::Result;

use super::objects::Objects;
use super::{Answers, Topic};
use crate::address::{Address, Key, Target};
use crate::base::page::Page;
use crate::base::text::words::counted;
use crate::matching::Suspicion;
use crate::render::style::{DOUBT, FAINT, paint};
use crate::report::{Move, Report, Suspect};
use crate::workflow::Ui;

const REMOVED: &str = "Nowhere: it was removed from the code, so destroy it";
const SKIP: &str = "Skip";
const SKIP_ALL: &str = "Skip all of these";
/// A longer list would scroll away before anyone could read it.
const MAX_SHOWN: usize = 30;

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
                self.introduce(&format!("tfrekey cannot tell {}.", group.question()), &from, &to);
                self.place_each(&from, |_| to.clone())
            }
            Topic::Doubt(doubt) => self.ask_about_doubt(doubt),
            Topic::Likely(moves) => self.ask_about_likely_moves(moves),
        }
    }

    fn ask_about_doubt(&mut self, Suspect { address, reason, suspicion, .. }: &Suspect) -> Result<()> {
        let (heading, objects) = (format!("{address} {reason}."), self.objects);
        let candidates: Vec<_> = match suspicion {
            Suspicion::Successor { successor, can_move, .. } => can_move.then_some(successor).into_iter().collect(),
            Suspicion::AlikeList => return self.ask_which_were_removed(&heading, address),
            Suspicion::Traded(_) => objects.declared().filter(|declared| declared.block() == address.block()).collect(),
            Suspicion::SameObject(_) => return Ok(()),
        };
        self.introduce(&heading, &[address], &candidates);
        self.place_each(&[address], |_| candidates.clone())
    }

    /// For a `count` that has shrunk. The remaining members keep their order, so it is enough to know which were
    /// removed. `last` is the object that Terraform would destroy.
    fn ask_which_were_removed(&mut self, heading: &str, last: &Address) -> Result<()> {
        let objects = self.objects;
        let list_at = |level: usize| {
            let is_member = |address: &&Address| {
                address.block() == last.block()
                    && address.with_key_at(level, Key::None) == last.with_key_at(level, Key::None)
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
        let mut removed = Vec::new();
        while members.len() > places.len() {
            let choices: Vec<_> =
                members.iter().map(|object| member(object).to_string()).chain([SKIP.into()]).collect();
            let which = if removed.is_empty() { "Which one" } else { "Which other one" };
            let chosen = self.choose(&format!("{which} was removed? The rest keep their order."), &choices)?;
            if chosen == members.len() {
                return Ok(());
            }
            removed.push(members.remove(chosen));
        }
        removed.into_iter().for_each(|object| self.answers.remove(member(object)));
        for (from, to) in members.into_iter().zip(places).filter(|(from, to)| from != to) {
            self.answers.pair(member(from), member(to));
        }
        Ok(())
    }

    fn ask_about_likely_moves(&mut self, moves: &[&Move]) -> Result<()> {
        let from: Vec<_> = moves.iter().map(|found| &found.from).collect();
        let mut page = Page::default();
        let verb = if moves.len() == 1 { "is" } else { "are" };
        page.line(paint(DOUBT, format_args!("{} {verb} only likely.", counted(moves.len(), "move"))));
        for (found, known) in moves.iter().zip(self.objects.of_existing(&from)) {
            page.line(format_args!("  {} -> {}", found.from, found.to));
            page.line(format_args!("      {}", paint(FAINT, &found.because)));
            let unmentioned = known.iter().filter(|value| !found.because.contains(*value));
            unmentioned.for_each(|value| page.line(format_args!("      {}", paint(FAINT, value))));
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
        self.place_each(&from, |position| {
            let likely = &moves[position].to;
            [likely].into_iter().chain(open.iter().copied().filter(|address| *address != likely)).collect()
        })
    }

    fn introduce(&self, heading: &str, from: &[&Address], to: &[&Address]) {
        let mut page = Page::default();
        page.line(paint(DOUBT, heading));
        let (old, new) = (self.objects.of_existing(from), self.objects.of_declared(to));
        for (side, addresses, values) in [("old", from, old), ("new", to, new)] {
            let rows: Vec<_> = addresses.iter().zip(values).collect();
            page.folded(&rows, MAX_SHOWN, "  ", |page, (address, values)| {
                page.line(format_args!("  {side}: {address}"));
                values.iter().for_each(|value| page.line(format_args!("         {}", paint(FAINT, value))));
            });
        }
        self.ui.introduce(&page.finish());
    }

    /// Asks where each object belongs. `candidates` gives the addresses to offer, from the object's position in
    /// `objects`.
    fn place_each<'c>(&mut self, objects: &[&Address], candidates: impl Fn(usize) -> Vec<&'c Address>) -> Result<()> {
        let known = self.objects.of_existing(objects);
        for (position, object) in objects.iter().enumerate() {
            let mut free = candidates(position);
            free.retain(|address| !self.answers.takes(address) && !self.earlier.takes(address));
            let extra = [REMOVED, SKIP].into_iter().chain((position + 1 < objects.len()).then_some(SKIP_ALL));
            let choices: Vec<_> = free.iter().map(ToString::to_string).chain(extra.map(String::from)).collect();
            let value = known[position].first().map(|value| format!(" ({value})")).unwrap_or_default();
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
