//! Everything that runs Terraform, OpenTofu or Terragrunt.

pub mod copy;
pub mod environment;
pub mod options;
pub mod program;
pub mod relay;
pub mod scratch;
mod terragrunt;
pub mod workspace;
