//! Works out which old Terraform instance is which new one, so that a refactor destroys nothing.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let plan = tfrekey::Plan::from_json(
//!     r#"{"format_version": "1.2", "resource_changes": [
//!         {"mode": "managed", "type": "pool_member", "name": "web", "index": 0,
//!          "change": {"actions": ["delete"], "before": {"id": "7", "node": "a:80"}}},
//!         {"mode": "managed", "type": "pool_member", "name": "web", "index": "a:80",
//!          "change": {"actions": ["create"], "after": {"node": "a:80"}, "after_unknown": {"id": true}}}]}"#,
//! )?;
//! let report = tfrekey::find_moves(&plan, None)?;
//! assert_eq!(report.moves()[0].to.to_string(), r#"pool_member.web["a:80"]"#);
//! assert!(!report.is_in_doubt());
//! # Ok(()) }
//! ```
//!
//! The items here do no I/O. Hints, verification, locking and the guard are offered by the command line only.
//! `default-features = false` leaves that out, with its dependencies.

// The lower layers have parts that only the command line uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod address;
mod base;
#[cfg(feature = "cli")]
mod cli;
mod code;
#[cfg(feature = "cli")]
mod guard;
mod matching;
mod model;
mod read;
#[cfg(feature = "cli")]
mod render;
mod report;
#[cfg(feature = "cli")]
mod rewrite;
#[cfg(feature = "cli")]
mod system;
#[cfg(feature = "cli")]
mod workflow;

pub use address::{Address, InstanceKey};
pub use base::error::Error;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use model::confidence::Confidence;
pub use model::plan::Plan;
pub use model::state::State;
pub use report::{Ambiguity, Move, Report};

/// Pairs the plan's old objects with its new addresses. Without a state, the plan's own prior state serves.
///
/// # Errors
/// If the plan was not made from `state`, or is so old that only a state can say where an object is.
pub fn find_moves(plan: &Plan, state: Option<&State>) -> Result<Report, Error> {
    report::find(plan, state, &model::hints::Hints::default()).map(|(_, report)| report)
}

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
