//! Reverses the last apply of several environments. All are checked before any is written.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use crate::base::error::{Error, ErrorKind};
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::system::interrupt;
use crate::workflow::Ui;
use crate::workflow::each::{in_each, named};
use crate::workflow::options::Options;
use crate::workflow::undo::Undo;

/// One environment's apply, by the serial that it began at.
pub type Apply<'o> = (&'o Options, u64);

/// With `serials`, those applies. Otherwise the last of each environment that has one. `describe` words each.
pub fn find<'o, T: Send>(
    all: &'o [Options],
    serials: &[(String, u64)],
    ui: &Arc<dyn Ui>,
    describe: impl Fn(&Undo) -> T + Sync,
) -> Result<Vec<(Apply<'o>, T)>> {
    let serial = |options: &Options| serials.iter().find(|(name, _)| name == options.name()).map(|(_, serial)| *serial);
    let wanted = super::named(all).filter(|(_, options)| serials.is_empty() || serial(options).is_some());
    let found = in_each(wanted, ui, |options, ui| match Undo::find(options, serial(options), ui) {
        Err(error) if serials.is_empty() && error.downcast_ref().map(Error::kind) == Some(ErrorKind::NothingToUndo) => {
            Ok(None)
        }
        found => Ok(found?.map(|undo| ((options, undo.began_at), describe(&undo)))),
    })?;
    ensure!(
        !serials.is_empty() || found.iter().any(Option::is_some),
        Error::new(
            "none of the environments has an apply to undo",
            "Undo needs the records that `tfrekey apply` leaves in .tfrekey/. For objects that moved between states, add --across."
        )
    );
    Ok(found.into_iter().flatten().collect())
}

/// Returns the warnings. An error says which environments are done.
pub fn write(applies: &[Apply<'_>], ui: &Arc<dyn Ui>) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (at, (options, serial)) in applies.iter().enumerate() {
        let write = || {
            interrupt::check()?;
            match Undo::find(options, Some(*serial), &named(options.name(), ui))? {
                Some(undo) if undo.reversal.moves.is_empty() => undo.mark_undone().map(|()| None),
                Some(undo) => undo.write().map(|written| written.warning),
                None => Ok(None),
            }
        };
        let written = write().with_context(|| format!("in {}", printable(options.name())));
        warnings.extend(written.map_err(|error| {
            let done = if at == 0 {
                "none".into()
            } else {
                listed(applies[..at].iter().map(|own| printable(own.0.name())), at)
            };
            let rest: Vec<_> = applies[at..]
                .iter()
                .map(|(options, serial)| format!("--serial {}={serial}", printable(options.name())))
                .collect();
            anyhow!(
                "{error:#}\n\nDone: {done}. To finish, fix the cause and run undo on the same environments, with {}.",
                rest.join(" ")
            )
        })?);
    }
    Ok(warnings)
}
