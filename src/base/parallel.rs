//! Shares work between a few threads.
//!
//! A pool that steals work, such as rayon's, does not suit the matcher. It calls these functions while it fills a
//! `OnceLock`, and a waiting thread that took up a task which needs the same lock would never finish.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{LazyLock, Mutex};
use std::thread;

/// For fewer items than this, starting a thread costs more time than it saves.
const SHORTEST_SHARE: usize = 500;
const MAX_THREADS: usize = 4;

/// The number is kept, because asking the system for it reads several files.
static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS));

/// Runs both closures at once. If no thread can be started, `second` runs after `first`.
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    // A thread that fails to start drops its closure, so `second` is kept outside of it.
    let second = Mutex::new(Some(second));
    let run = || second.lock().ok().and_then(|mut second| second.take()).expect("it runs once")();
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, run);
        (first(), thread.map_or_else(|_| run(), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))))
    })
}

/// Runs `work` on consecutive parts of `items`, and returns the results in order.
pub fn in_parts<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    fn share<T: Sync, R: Send>(items: &[T], size: usize, work: &(impl Fn(&[T]) -> R + Sync)) -> Vec<R> {
        if items.len() <= size {
            return vec![work(items)];
        }
        let (first, rest) = join(|| work(&items[..size]), || share(&items[size..], size, work));
        std::iter::once(first).chain(rest).collect()
    }
    share(items, items.len().div_ceil(*THREADS).max(SHORTEST_SHARE), &work)
}

/// Does what `items.iter().map(each)` does, on several threads.
pub fn map<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> impl Iterator<Item = R> {
    in_parts(items, |part| part.iter().map(&each).collect::<Vec<_>>()).into_iter().flatten()
}
