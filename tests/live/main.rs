//! Tests with real Terraform, OpenTofu, Terragrunt and shells. `tests/live/run` installs those and runs these.

#[path = "../support/api.rs"]
mod api;
#[path = "../support/sandbox.rs"]
#[expect(dead_code, reason = "the other test binary uses the rest")]
mod sandbox;
#[path = "../support/states.rs"]
mod states;
#[path = "../support/terminal.rs"]
mod terminal;
#[path = "../support/worlds/mod.rs"]
#[expect(dead_code, reason = "the other test binary uses the rest")]
mod worlds;

mod across;
mod backends;
mod blocks;
mod code;
mod code_formats;
mod convert;
mod convert_all;
mod convert_environments;
mod convert_inputs;
mod convert_keys;
mod convert_modules;
mod convert_positions;
mod convert_real_run;
mod convert_remote;
mod convert_tests;
mod convert_units;
mod converting;
mod directory;
mod environments;
mod faults;
mod first_plan;
mod guard;
mod hcp;
mod hcp_server;
mod history;
mod identity;
mod manual;
mod pool;
mod project;
mod providers;
mod questions;
mod random_refactors;
mod recovery;
mod refresh;
mod released;
mod retire;
mod retire_environments;
mod retire_refusals;
mod retiring;
mod safety;
mod servers;
mod stops;
mod suggested;
mod terragrunt;
mod tidy;
mod toolchain;
