//! Puts off Ctrl-C while there is something to finish or to clean up. At other times it ends the process at once.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::flag;

use super::platform::STOP_SIGNALS;

struct Flags {
    is_idle: Arc<AtomicBool>,
    was_interrupted: Arc<AtomicBool>,
    holders: AtomicUsize,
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

/// While one exists, a signal only sets a flag, for [`check`] to turn into an error.
pub struct Deferral(());

impl Deferral {
    pub fn begin() -> Self {
        FLAGS.holders.fetch_add(1, SeqCst);
        FLAGS.is_idle.store(false, SeqCst);
        Self(())
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        FLAGS.is_idle.store(FLAGS.holders.fetch_sub(1, SeqCst) == 1, SeqCst);
    }
}

pub fn was_interrupted() -> bool {
    FLAGS.was_interrupted.load(SeqCst)
}

pub fn check() -> Result<()> {
    ensure!(!was_interrupted(), "interrupted");
    Ok(())
}
