//! The commands, for several environments in one run.

pub mod apply;
pub mod plan;
pub mod undo;
