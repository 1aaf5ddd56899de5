//! Defers Ctrl-C while there is something to finish or to clean up. At other times, Ctrl-C ends the process at once.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::{Result, ensure};
use signal_hook::flag;

use super::platform::STOP_SIGNALS;

struct Flags {
    is_idle: Arc<AtomicBool>,
    was_interrupted: Arc<AtomicBool>,
    holders: Mutex<isize>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags { is_idle: Arc::new(true.into()), was_interrupted: Arc::default(), holders: 0.into() };
    for &signal in STOP_SIGNALS {
        // Where a handler cannot be set, the signal ends the process as it would have anyway.
        let _ = flag::register_conditional_default(signal, flags.is_idle.clone());
        let _ = flag::register(signal, flags.was_interrupted.clone());
    }
    flags
});

/// While a value of this type exists, a signal only sets a flag, which [`check`] turns into an error.
pub struct Deferral(());

impl Deferral {
    pub fn begin() -> Self {
        add_holders(1);
        Self(())
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        add_holders(-1);
    }
}

/// The count and the flag change together, since environments are planned in several threads.
fn add_holders(change: isize) {
    let mut holders = FLAGS.holders.lock().unwrap_or_else(PoisonError::into_inner);
    *holders += change;
    FLAGS.is_idle.store(*holders == 0, SeqCst);
}

pub fn was_interrupted() -> bool {
    FLAGS.was_interrupted.load(SeqCst)
}

pub fn check() -> Result<()> {
    ensure!(!was_interrupted(), "interrupted");
    Ok(())
}
