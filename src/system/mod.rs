//! The outside world: files, signals, Terraform, and the states that it stores.

pub mod code;
pub mod code_changes;
pub mod files;
pub mod git;
pub mod interrupt;
mod links;
pub mod platform;
pub mod store;
pub mod temp;
pub mod terraform;
