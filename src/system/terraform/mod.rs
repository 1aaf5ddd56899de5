//! Everything that runs Terraform, OpenTofu or Terragrunt.

pub mod copy;
pub mod environment;
pub mod options;
pub mod program;
mod record;
pub mod relay;
mod release;
pub mod scratch;
mod terragrunt;
pub mod workspace;
