//! Everything that runs Terraform, OpenTofu or Terragrunt.

pub mod program;
pub mod scratch;
pub mod workspace;
