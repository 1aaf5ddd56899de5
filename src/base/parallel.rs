//! Shares the work on a long list between a few threads.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread;

/// Below this, a thread costs more than it saves.
const SHORTEST_SHARE: usize = 500;
const MOST_THREADS: usize = 4;

/// Runs `work` on consecutive parts of `items`, and returns the results in order.
pub fn in_parts<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    if items.len() <= SHORTEST_SHARE {
        return vec![work(items)];
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let mut parts = items.chunks(items.len().div_ceil(threads).max(SHORTEST_SHARE));
    let (first, work) = (parts.next().unwrap_or_default(), &work);
    thread::scope(|scope| {
        let others: Vec<_> =
            parts.map(|part| (part, thread::Builder::new().spawn_scoped(scope, move || work(part)))).collect();
        let mut results = vec![work(first)];
        for (part, thread) in others {
            results.push(
                thread.map_or_else(|_| work(part), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))),
            );
        }
        results
    })
}

/// `items.iter().map(each)`, in order.
pub fn map<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> impl Iterator<Item = R> {
    in_parts(items, |part| part.iter().map(&each).collect::<Vec<_>>()).into_iter().flatten()
}
