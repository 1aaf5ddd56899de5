//! Shares work between a few threads.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{LazyLock, Mutex};
use std::thread;

/// Below this, a thread costs more than it saves.
const SHORTEST_SHARE: usize = 500;
const MOST_THREADS: usize = 4;

/// Asking the system reads several files.
static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS));

/// Runs both at once. Where no thread can be had, `second` runs after `first`.
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    // A thread that fails to start does not give its closure back.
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

/// `items.iter().map(each)`, in order.
pub fn map<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> impl Iterator<Item = R> {
    in_parts(items, |part| part.iter().map(&each).collect::<Vec<_>>()).into_iter().flatten()
}
