//! What any program needs. Nothing here knows Terraform.

pub mod error;
pub mod page;
pub mod parallel;
pub mod shell;
pub mod splice;
pub mod text;
