//! Everything that runs Terraform, OpenTofu or Terragrunt.

pub mod backend;
pub mod environment;
mod hosted;
pub mod inputs;
pub mod options;
pub mod pasted;
mod planning;
pub mod program;
mod record;
pub mod relay;
mod release;
pub mod sandbox;
pub mod schemas;
pub mod secret_words;
mod siblings;
mod terragrunt;
pub mod unit;
pub mod workspace;
