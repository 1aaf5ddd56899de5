//! Does the same work in several environments, a few at a time.

use std::any::Any;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Result, anyhow};

use super::Ui;
use crate::base::text::escape::printable;
use crate::system::interrupt;
use crate::system::terraform::program::Progress;

/// A plan waits for its providers much of the time, but each one starts its own, which take memory.
const AT_ONCE: [usize; 2] = [2, 4];

/// `items.map(work)`, in order.
pub fn a_few_at_a_time<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let threads =
        thread::available_parallelism().map_or(1, NonZero::get).clamp(AT_ONCE[0], AT_ONCE[1]).min(items.len());
    let waiting = Mutex::new(items.into_iter().enumerate());
    let next = || waiting.lock().ok()?.next();
    let mut done: Vec<(usize, R)> = thread::scope(|scope| {
        let run = || std::iter::from_fn(next).map(|(at, item)| (at, work(item))).collect::<Vec<_>>();
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Runs `work` for each named item, to the last. The error has every failure, under its name.
pub fn in_each<T: Send, R: Send>(
    items: impl IntoIterator<Item = (String, T)>,
    ui: &Arc<dyn Ui>,
    work: impl Fn(T, &Arc<dyn Ui>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let results = a_few_at_a_time(items.into_iter().collect(), |(name, item)| {
        let result = interrupt::check().and_then(|()| work(item, &named(&name, ui)));
        result.map_err(|error| format!("in {}: {error:#}", printable(&name)))
    });
    interrupt::check()?;
    let failures: Vec<&str> = results.iter().filter_map(|result| Some(result.as_ref().err()?.as_str())).collect();
    if !failures.is_empty() {
        return Err(anyhow!("{}\n\nNothing was changed in any environment.", failures.join("\n\n")));
    }
    Ok(results.into_iter().flatten().collect())
}

/// The same user, who is told which environment each activity is in.
pub fn named(name: &str, ui: &Arc<dyn Ui>) -> Arc<dyn Ui> {
    if name == "." {
        return ui.clone();
    }
    Arc::new(Named { name: printable(name).to_string(), ui: ui.clone() })
}

struct Named {
    name: String,
    ui: Arc<dyn Ui>,
}

impl Progress for Named {
    fn begin(&self, activity: &str) -> Box<dyn Any> {
        self.ui.begin(&format!("[{}] {activity}", self.name))
    }
}

impl Ui for Named {
    fn confirm(&self, question: &str) -> Result<bool> {
        self.ui.confirm(question)
    }

    fn choose(&self, question: &str, choices: &[String]) -> Result<Option<usize>> {
        self.ui.choose(&format!("[{}] {question}", self.name), choices)
    }

    fn tell(&self, text: &str) {
        self.ui.tell(text);
    }
}
