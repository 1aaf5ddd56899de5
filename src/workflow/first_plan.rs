//! The plan of the stored state. It may fail because the moves are not made yet, as when a module has lost its provider
//! block.

use std::sync::Arc;

use anyhow::Result;

use crate::base::error::Error;
use crate::model::hints::Hints;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::rewrite::state::with_moves;
use crate::system::store::Store;
use crate::system::terraform::sandbox::{Changes, Sandbox};
use crate::system::terraform::workspace::Workspace;

/// Errors that objects at their old addresses can cause.
const CURED_BY_MOVES: [&str; 3] =
    ["Provider configuration not present", "Invalid for_each argument", "Invalid count argument"];

pub struct FirstPlan {
    pub plan: Plan,
    pub stored: Option<(Store, State)>,
    /// The state as the plan's refresh left it, where that can be had.
    pub refreshed: Option<State>,
}

/// If the plan fails, the user's `--pair` moves are made on a scratch state, and the plan of that state is used
/// instead.
pub fn plan_and_state(workspace: &Arc<Workspace>, hints: &Hints) -> Result<FirstPlan> {
    let failure = match workspace.plan() {
        Ok((Plan { failure: Some(failure), .. }, _)) if !hints.pairs.is_empty() => failure.into(),
        Ok((plan, refreshed)) => return Ok(FirstPlan { plan, stored: Store::of(workspace)?, refreshed }),
        Err(error) if hints.pairs.is_empty() => {
            return Err(error.downcast().map_or_else(|error| error, |failure| with_next_step(failure).into()));
        }
        Err(error) => error,
    };
    let Ok(Some((store, state))) = Store::of(workspace) else { return Err(failure) };
    let carried = |from: &_| hints.pairs.iter().find_map(|hint| hint.value.0.carry(&hint.value.1, from));
    let moves = MoveSet::new(
        state.objects.keys().filter(|address| !address.is_data).filter_map(|from| Some((from.clone(), carried(from)?))),
    )?;
    if moves.is_empty() {
        return Err(failure);
    }
    let moved = with_moves(&state, &moves)?.text;
    let changes = Changes { state: &moved, needs_refresh: true, ..Changes::default() };
    match Sandbox::new(workspace).plan(&changes, "Planning with the --pair moves made") {
        Ok(plan) => Ok(FirstPlan { plan: plan.without_moves(&moves), stored: Some((store, state)), refreshed: None }),
        Err(_) => Err(failure),
    }
}

/// Adds how to get past an error that moves may cure.
pub fn with_next_step(failure: Error) -> Error {
    if !CURED_BY_MOVES.iter().any(|sign| failure.problem().contains(sign)) {
        return failure;
    }
    failure.advise("Nothing was changed. If it fails only because objects have not moved yet, name them: --pair OLD NEW takes a module, a resource or an instance.")
}
