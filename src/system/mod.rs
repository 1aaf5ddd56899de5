//! The outside world: files, signals, Terraform, and the states that it stores.

pub mod files;
pub mod interrupt;
pub mod platform;
pub mod sources;
pub mod store;
pub mod temp;
pub mod terraform;
