//! General tools: errors, text, shell quoting, splicing and threads. Nothing here knows about Terraform.

pub mod error;
pub mod page;
pub mod parallel;
pub mod raw_json;
pub mod shell;
pub mod splice;
pub mod text;
