//! `tfrekey retire`

use anyhow::Result;

use super::args::RetireArgs;
use super::convert::move_objects;
use super::typed::Typed;
use super::{Exit, edit};
use crate::render::convert::retirement;
use crate::workflow::retire::{environment_named, prove};

pub fn run(args: &RetireArgs, typed: &Typed) -> Result<Exit> {
    let request = args.conversion.request(Vec::new(), &args.edit);
    edit::run(&args.edit, typed, |environments| {
        let losing = environment_named(environments, args.environment.as_deref())?;
        let (proved, summary) = prove(environments, losing, &args.addresses, &request)?;
        let next = match summary.moves > 0 && args.conversion.no_moved {
            true => move_objects(typed),
            false => "\nNothing has been destroyed yet. Next, commit and apply as usual.".into(),
        };
        Ok(edit::Proposal { proved, summary: retirement(&summary), next })
    })
}
