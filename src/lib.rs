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

mod address;
mod cli;
mod code;
mod consistency;
mod emit;
mod error;
mod guard;
mod hints;
mod interrupt;
mod matching;
mod moves;
mod order;
mod parallel;
mod platform;
mod read;
mod rekey;
mod report;
mod sources;
mod splice;
mod store;
mod temp;
mod terraform;
mod text;
mod value;
mod verify;
mod workflow;

pub use address::Address;
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use error::Error;
pub use read::plan::Plan;
pub use read::state::State;
pub use report::{Ambiguity, Confidence, Move, Report};

/// Pairs the plan's old objects with its new addresses. Without a state, the plan's own prior state serves.
///
/// # Errors
/// If the plan was not made from `state`, or is so old that only a state can say where an object is.
pub fn find_moves(plan: &Plan, state: Option<&State>) -> Result<Report, Error> {
    report::find(plan, state, &hints::Hints::default()).map(|(_, report)| report)
}

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
