//! Does the same work in each environment of a run, a few at a time.
//!
//! In a run on several environments, each has a *label*: its name, which marks its progress lines and its errors. A run
//! on one environment has no label.

use std::any::Any;
use std::fmt;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::Ui;
use crate::system::interrupt;
use crate::system::terraform::program::Progress;

/// A plan spends much of its time waiting for providers, so two at once pay off even on one core.
const FEWEST_AT_ONCE: usize = 2;
/// Each plan starts a separate set of providers, which take a lot of memory.
const MAX_AT_ONCE: usize = 4;

/// `items.map(work)` on a few threads. The results keep the order of the items.
pub fn a_few_at_a_time<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    if items.len() < 2 {
        return items.into_iter().map(work).collect();
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = cores.clamp(FEWEST_AT_ONCE, MAX_AT_ONCE).min(items.len());
    let waiting = Mutex::new(items.into_iter().enumerate());
    let next = || waiting.lock().ok()?.next();
    let mut done: Vec<(usize, R)> = thread::scope(|scope| {
        let run = || std::iter::from_fn(next).map(|(position, item)| (position, work(item))).collect::<Vec<_>>();
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    });
    done.sort_by_key(|(position, _)| *position);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Does two independent things at the same time, such as two plans.
pub fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (first.join().unwrap_or_else(|panic| resume_unwind(panic)), second)
    })
}

/// Runs `work`, which must not change anything, for each item and its label. A failure does not stop the other items,
/// so that the user sees every error at once.
pub fn in_each<T: Send, R: Send>(
    items: impl IntoIterator<Item = (Option<String>, T)>,
    ui: &Arc<dyn Ui>,
    work: impl Fn(T, &Arc<dyn Ui>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = Vec::from_iter(items);
    let has_labels = items.iter().any(|(label, _)| label.is_some());
    let results = a_few_at_a_time(items, |(label, item)| labelled(label, ui, |ui| work(item, ui)));
    if !has_labels {
        return results.into_iter().collect();
    }
    interrupt::check()?;
    let (results, causes): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
    if !causes.is_empty() {
        bail!(Stopped { causes, outcome: "Nothing was changed in any environment.".into() });
    }
    Ok(results)
}

/// Runs `work` for one environment. Its progress lines begin with `[prod]`, and its error with `in prod:`.
pub fn labelled<R>(label: Option<String>, ui: &Arc<dyn Ui>, work: impl FnOnce(&Arc<dyn Ui>) -> Result<R>) -> Result<R> {
    let Some(label) = label else { return work(ui) };
    let ui: Arc<dyn Ui> = Arc::new(LabelledUi { label: label.clone(), ui: ui.clone() });
    interrupt::check().and_then(|()| work(&ui)).map_err(|error| error.context(format!("in {label}")))
}

/// The error of a run on several environments.
#[derive(Debug)]
pub struct Stopped {
    pub causes: Vec<anyhow::Error>,
    /// What has been changed so far, and how to finish or to go back.
    pub outcome: String,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.causes.iter().try_for_each(|cause| write!(f, "{cause:#}\n\n"))?;
        f.write_str(&self.outcome)
    }
}

impl std::error::Error for Stopped {}

struct LabelledUi {
    label: String,
    ui: Arc<dyn Ui>,
}

impl Progress for LabelledUi {
    fn begin(&self, activity: &str) -> Box<dyn Any> {
        self.ui.begin(&format!("[{}] {activity}", self.label))
    }
}

impl Ui for LabelledUi {
    fn confirm(&self, question: &str) -> Result<bool> {
        self.ui.confirm(question)
    }

    fn choose(&self, question: &str, choices: &[String]) -> Result<Option<usize>> {
        self.ui.choose(&format!("[{}] {question}", self.label), choices)
    }

    fn introduce(&self, text: &str) {
        self.ui.introduce(&format!("[{}] {text}", self.label));
    }

    fn warn(&self, text: &str) {
        self.ui.warn(text);
    }
}
