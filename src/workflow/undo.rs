//! Moves the objects of the last apply back, in each environment of a run. All are checked before any is written.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::Ui;
use super::each::{Stopped, in_each, labelled};
use super::options::Options;
use super::run::Run;
use crate::address::Address;
use crate::base::error::{Error, ErrorKind};
use crate::model::state::State;
use crate::rewrite::state::reverse::{Reversal, UndoRecord};
use crate::system::files::is_stdin;
use crate::system::store::{Backups, Operation, SavedApply, Store, Write};

/// One apply: its environment, and the serial that the state had before it.
pub type Apply<'r> = (&'r Options, u64);

/// One state, and the moves that reverse its last apply.
pub struct Undo<'r> {
    pub options: &'r Options,
    pub store: Store,
    pub reversal: Reversal,
    began_at: u64,
    state: State,
    backup: State,
    entry: SavedApply,
}

/// Finds the applies that `--serial` names, leaving out those that are undone already. If it names none, this finds the
/// last apply of each environment that has one.
pub fn find<'r>(run: &'r Run, named: &[Apply<'r>]) -> Result<Vec<Undo<'r>>> {
    let serial = |options: &Options| Some(named.iter().rfind(|(named, _)| named.name() == options.name())?.1);
    let wanted = run.environments.iter().filter(|options| named.is_empty() || serial(options).is_some());
    let may_have_none = named.is_empty() && run.has_several();
    let found = in_each(wanted.map(|options| (options.label(), options)), &run.ui, |options, ui| {
        match Undo::find(options, serial(options), ui) {
            Err(error) if may_have_none && error.downcast_ref().map(Error::kind) == Some(ErrorKind::NothingToUndo) => {
                Ok(None)
            }
            found => found,
        }
    })?;
    let found = found.into_iter().flatten().collect_vec();
    ensure!(
        !found.is_empty() || !may_have_none,
        Error::new(
            "none of the environments has an apply to undo",
            "Undo needs the records that `tfrekey apply` leaves in .tfrekey/. For objects that moved between states, add --across."
        )
    );
    Ok(found)
}

pub fn write(undos: &[Undo<'_>], ui: &Arc<dyn Ui>) -> Result<()> {
    let applies = undos.iter().map(|undo| (undo.options, undo.began_at)).collect_vec();
    in_turn(&applies, "", ui, |position, ui| undos[position].write(ui))
}

/// The last step of `undo --across`. One state may have two of these applies, so each is looked up when its turn comes.
pub fn find_and_write(applies: &[Apply<'_>], ui: &Arc<dyn Ui>) -> Result<()> {
    in_turn(applies, " Leave out --across: the objects are back in their states.", ui, |position, ui| {
        let (options, serial) = applies[position];
        Undo::find(options, Some(serial), ui)?.map_or(Ok(()), |undo| undo.write(ui))
    })
}

/// Calls `undo` with the position of each apply. With several environments, an error says how to finish the rest,
/// and ends with `note`.
fn in_turn(
    applies: &[Apply<'_>],
    note: &str,
    ui: &Arc<dyn Ui>,
    undo: impl Fn(usize, &Arc<dyn Ui>) -> Result<()>,
) -> Result<()> {
    for (position, (options, _)) in applies.iter().enumerate() {
        let Err(cause) = labelled(options.label(), ui, |ui| undo(position, ui)) else { continue };
        if !options.is_one_of_several {
            return Err(cause);
        }
        let (done, rest) = applies.split_at(position);
        let done = if done.is_empty() {
            "none".into()
        } else {
            done.iter().filter_map(|(options, _)| options.label()).join(", ")
        };
        let flags = rest
            .iter()
            .filter_map(|(options, serial)| Some(format!("--serial {}={serial}", options.label()?)))
            .join(" ");
        let outcome = format!(
            "Done: {done}. To finish, fix the cause and run undo on the same environments, with {flags}.{note}"
        );
        bail!(Stopped { causes: vec![cause], outcome });
    }
    Ok(())
}

impl<'r> Undo<'r> {
    /// With `began_at`, the last apply must have begun at that serial. The result is `None` if it is undone already.
    fn find(options: &'r Options, began_at: Option<u64>, ui: &Arc<dyn Ui>) -> Result<Option<Self>> {
        ensure!(
            !options.state_file().is_some_and(is_stdin),
            Error::new(
                "a state on standard input cannot be changed",
                "Give --state the file that `tfrekey apply` changed."
            )
        );
        let workspace = options.open_workspace(ui)?;
        let (store, state) = options.read_state(workspace.as_ref())?.ok_or_else(|| {
            Error::of_kind(ErrorKind::NothingToUndo, "there is no state here")
                .advise("Run undo where you ran `tfrekey apply`, in the same workspace.")
        })?;
        let mut backups = store.backups(&state);
        // If the command has `-chdir`, records from before the `.tfrekey/.terraform/` layout may lie in the folder
        // where it was started, and not in the one that it changes to.
        if let Some(workspace) = workspace.filter(|workspace| workspace.start != workspace.folder) {
            let file = workspace.start.join("terraform.tfstate");
            let at_start = Store::File(file.clone()).backups(&state);
            if !backups.exists() && !file.exists() && at_start.exists() {
                backups = at_start;
            }
        }
        if began_at.is_some_and(|serial| backups.is_undone(serial)) {
            return Ok(None);
        }
        let (entry, record) = last_apply(&backups, &store.name(), state.version.serial, began_at)?;
        let backup = store.read_backup(&entry, &record)?;
        let reversal = record.reverse(&backup, &state).with_context(|| store.name())?;
        Ok(Some(Self { options, store, reversal, began_at: record.state.serial, state, backup, entry }))
    }

    /// The objects that were destroyed since the apply, and those that were created. Undo cannot reverse that.
    pub fn gone_and_new(&self) -> [Vec<&Address>; 2] {
        self.reversal.gone_and_new(&self.backup, &self.state)
    }

    /// Moves the objects back, and marks the apply as undone, so that the next undo reaches the one before it.
    fn write(&self, ui: &Arc<dyn Ui>) -> Result<()> {
        if self.reversal.moves.is_empty() {
            return Ok(self.entry.mark_undone()?);
        }
        let write = Write {
            base: &self.state,
            operation: Operation::Undo,
            lock_timeout: self.options.lock_timeout.unwrap_or_default(),
            undo_advice: "You can run the same undo again. It only moves the objects that are not back yet.",
        };
        let written = self.store.write(&write, &self.reversal.text)?;
        written.warning.inspect(|warning| ui.warn(warning));
        // If this fails, the next undo finds the objects at their old addresses, and says so.
        let _ = self.entry.mark_undone();
        Ok(())
    }
}

fn last_apply(backups: &Backups, name: &str, serial: u64, began_at: Option<u64>) -> Result<(SavedApply, UndoRecord)> {
    ensure!(
        began_at.is_none_or(|began_at| began_at < serial),
        Error::new(
            format!("{name}: it has serial {serial}, so that apply has not taken effect"),
            "Nothing was changed. A write that was reported as failed can still reach the backend later."
        )
    );
    let (entry, record) = backups.last_before(serial)?.ok_or_else(|| {
        let error = Error::of_kind(ErrorKind::NothingToUndo, format_args!("{name}: there is no apply to undo"))
            .advise(format!("Undo needs the record that `tfrekey apply` leaves in {}.", backups.folder().display()));
        backups.other_folders().iter().fold(error, |error, folder| {
            error.advise(format!("If the files in {} belong to this state, move them there.", folder.display()))
        })
    })?;
    let last = record.state.serial;
    ensure!(
        began_at.is_none_or(|began_at| began_at == last),
        Error::new(
            format!("{name}: that is not the last apply, which began at serial {last}"),
            format!("Nothing was changed. Undo the last one first, with --serial {last}.")
        )
    );
    Ok((entry, record))
}
