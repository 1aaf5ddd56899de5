//! The ways to make moves: a new state, `moved` blocks, or `state mv`.

pub mod blocks;
pub mod state;
pub mod state_mv;
