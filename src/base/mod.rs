//! General tools: errors, text, shell quoting, splicing and threads. Nothing here knows about Terraform.

pub mod error;
pub mod page;
pub mod parallel;
pub mod shell;
pub mod splice;
pub mod text;
