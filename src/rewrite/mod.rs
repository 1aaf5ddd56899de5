//! The ways to make moves: a new state, `moved` blocks, or `state mv`. Also the code that probes a configuration.

pub mod blocks;
pub mod convert;
mod names;
pub mod pools;
pub mod probe;
pub mod state;
pub mod state_mv;
