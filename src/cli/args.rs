//! The command line. Help, the man page and completions all come from here.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum, ValueHint};

use crate::address::pattern::Pattern;
use crate::address::{Address, Target};
use crate::guard::allow::Allowance;
use crate::model::hints::{Attributes, Keys};

const EXAMPLES: &str = "\
Examples:
  # Take one member out of a pool, and change no other
  tfrekey retire 'aws_instance.web[1]'
  # Change a block from count to for_each, with its moved blocks
  tfrekey convert aws_instance.web
  # If you changed the code by hand, see which objects must move
  tfrekey plan
  # Move them in the state
  tfrekey apply
  # Or write moved blocks for them
  tfrekey plan --format moved -o moved.tf
  # In CI, fail a plan that would destroy or recreate objects
  tfrekey guard plan.json

Exit status: 0 if done, 2 if you need to check or decide something, 1 on an error.";

const CONVERT_EXAMPLES: &str = "\
Examples:
  tfrekey convert
  tfrekey convert --all
  tfrekey convert aws_instance.web module.pool.bigip_ltm_pool_attachment.this
  tfrekey convert aws_instance.worker --key 'var.names[count.index]'
  tfrekey convert module.tenant --all-workspaces -- '-var-file={workspace}.tfvars'";

const RETIRE_EXAMPLES: &str = "\
Examples:
  tfrekey retire 'aws_instance.web[1]'
  tfrekey retire 'aws_instance.web[\"bern\"]' 'aws_instance.web[\"oslo\"]' --dry-run
  tfrekey retire 'module.pool.aws_instance.web[0]' -C dev -C prod --in prod";

const PLAN_EXAMPLES: &str = "\
Examples:
  tfrekey plan
  tfrekey plan envs/prod -- -var-file=prod.tfvars
  tfrekey plan --format moved -o moved.tf
  tfrekey plan envs/dev envs/prod --format moved -o '{directory}/moved.tf'
  tfrekey plan --plan plan.json --state terraform.tfstate --format script -o moves.sh
  tfrekey plan --keys aws_instance.worker=red,green,blue";

const APPLY_EXAMPLES: &str = "\
Examples:
  tfrekey apply
  tfrekey apply --terraform tofu --yes -- -var-file=prod.tfvars
  tfrekey apply --all-workspaces --max-destroy 0 -- '-var-file={workspace}.tfvars'
  tfrekey apply --across app pool
  tfrekey apply --plan plan.json --state terraform.tfstate --dry-run
  tfrekey apply --moves moves.json --state terraform.tfstate";

const GUARD_EXAMPLES: &str = "\
Examples:
  tfrekey guard plan.json
  tfrekey guard --allow 'destroy:*' --max-destroy 3 envs/*/plan.json
  terraform show -json tfplan | tfrekey guard --format github -

Kinds: missing-move, index-shift, identity-swap, replace, destroy,
incomplete-plan.";

/// Change count to for_each in Terraform or OpenTofu without destroying anything
#[derive(Parser)]
#[command(name = "tfrekey", version, after_help = EXAMPLES, max_term_width = 110)]
#[allow(clippy::doc_markdown)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Take members of a pool out of the code, and prove that the next plan destroys them and changes no other
    #[command(after_help = RETIRE_EXAMPLES)]
    Retire(RetireArgs),
    /// Change count to for_each in the code, add moved blocks, and prove that no object changes
    #[command(after_help = CONVERT_EXAMPLES)]
    Convert(ConvertArgs),
    /// Remove the moved blocks that every environment has applied, and prove that no plan changes
    #[command(
        after_help = "Examples:\n  tfrekey tidy\n  tfrekey tidy --backups --all-workspaces -- '-var-file={workspace}.tfvars'"
    )]
    Tidy(TidyArgs),
    /// Show which objects must move to new addresses, without changing the state
    #[command(after_help = PLAN_EXAMPLES)]
    Plan(PlanArgs),
    /// Move the objects to their new addresses in the state, after asking
    #[command(after_help = APPLY_EXAMPLES)]
    Apply(ApplyArgs),
    /// Reverse the last `tfrekey apply`
    #[command(after_help = "Examples:\n  tfrekey undo\n  tfrekey undo --state terraform.tfstate --yes")]
    Undo(UndoArgs),
    /// Show why an object moves to an address, or why it does not
    #[command(
        after_help = "Examples:\n  tfrekey explain 'aws_instance.web[1]'\n  tfrekey explain 'aws_instance.web[\"blue\"]' --plan plan.json"
    )]
    Explain(ExplainArgs),
    /// Fail if a plan destroys or recreates objects, and print the fix
    #[command(after_help = GUARD_EXAMPLES)]
    Guard(GuardArgs),
    /// Print a completion script
    #[command(after_help = "Example:\n  tfrekey completions bash > ~/.local/share/bash-completion/completions/tfrekey")]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Print the man page
    #[command(after_help = "Example:\n  tfrekey man > ~/.local/share/man/man1/tfrekey.1")]
    Man,
    /// Run a program with the arguments that TFREKEY_TERRAFORM has for it
    #[command(hide = true)]
    WithArguments {
        /// The first word of TFREKEY_TERRAFORM
        program: String,
        /// Terraform's arguments
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("blocks").args(["addresses", "all"]))]
#[command(group = ArgGroup::new("how").args(["key", "keep_inputs", "no_moved"]).multiple(true).requires("blocks"))]
pub struct ConvertArgs {
    /// The resources, data sources or module calls to convert. Without any, list the blocks that have a count
    #[arg(value_name = "ADDRESS")]
    pub addresses: Vec<Target>,
    /// Convert every block that can be converted, and report the rest
    #[arg(long)]
    pub all: bool,
    /// How to print the list
    #[arg(long, value_enum, default_value_t, conflicts_with = "blocks")]
    pub format: ListFormat,
    /// List from the code alone, and exit with 2 if any block should be converted
    #[arg(long, conflicts_with = "blocks")]
    pub check: bool,
    #[command(flatten)]
    pub conversion: ConversionArgs,
    #[command(flatten)]
    pub edit: EditArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum ListFormat {
    /// A list for people
    #[default]
    Text,
    /// A list for programs
    Json,
}

#[derive(Args)]
pub struct RetireArgs {
    /// An instance of each member that is to leave
    #[arg(value_name = "ADDRESS", required = true)]
    pub addresses: Vec<Target>,
    /// The environment that loses the members, if several are selected
    #[arg(long = "in", value_name = "NAME", help_heading = ENVIRONMENTS)]
    pub environment: Option<String>,
    #[command(flatten)]
    pub conversion: ConversionArgs,
    #[command(flatten)]
    pub edit: EditArgs,
}

#[derive(Args)]
pub struct TidyArgs {
    /// Remove the backups in .tfrekey too. They hold whole states, and `tfrekey undo` needs them
    #[arg(long)]
    pub backups: bool,
    #[command(flatten)]
    pub edit: EditArgs,
}

/// How a block is converted.
#[derive(Args)]
pub struct ConversionArgs {
    /// Each instance's new key, written with count.index [default: the list's item, its name, or the name that the index makes]
    #[arg(long, value_name = "EXPR")]
    pub key: Option<String>,
    /// Change no variable's name or type, and edit no variable file or caller. Members then leave through a retired list
    #[arg(long)]
    pub keep_inputs: bool,
    /// Add no moved blocks. You then move the objects with `tfrekey apply`
    #[arg(long)]
    pub no_moved: bool,
}

/// What every command that edits the code takes.
#[derive(Args)]
pub struct EditArgs {
    /// Go ahead without asking
    #[arg(short, long, visible_alias = "auto-approve")]
    pub yes: bool,
    /// Prove the new code and show the diff, but change no file
    #[arg(long)]
    pub dry_run: bool,
    /// The program to run, such as tofu [default: terraform, else tofu]
    #[arg(long, value_name = "COMMAND", env = "TFREKEY_TERRAFORM", hide_env_values = true)]
    pub terraform: Option<String>,
    /// The configuration's directory; repeat it for several [default: .]
    #[arg(short = 'C', long = "directory", value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = ENVIRONMENTS)]
    pub directories: Vec<PathBuf>,
    #[command(flatten)]
    pub select: SelectArgs,
    /// Confirm that only the selected environments use this code, so that tfrekey does not look for others
    #[arg(long, help_heading = ENVIRONMENTS)]
    pub no_other_environments: bool,
    /// Read the environments from this file instead of .tfrekey.toml
    #[arg(long, value_name = "FILE", help_heading = ENVIRONMENTS)]
    pub config: Option<PathBuf>,
    /// The -var and -var-file options for every `terraform plan`
    #[arg(last = true, value_name = "PLAN_ARGS")]
    pub plan_arguments: Vec<String>,
}

#[derive(Args)]
pub struct PlanArgs {
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    pub format: PlanFormat,
    /// The shell that --format script is for
    #[arg(long, value_enum, default_value_t)]
    pub shell: ScriptShell,
    /// Write to this file. Moved blocks are added to what the file already has
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write a script or moved blocks even if something is in doubt. Likely moves are included, and ambiguous objects
    /// are left out
    #[arg(long)]
    pub accept_doubt: bool,
    /// Show long lists in full
    #[arg(long)]
    pub all: bool,
    /// Let objects move between the selected states
    #[arg(long, help_heading = ENVIRONMENTS)]
    pub across: bool,
    /// Confirm that only the selected environments read the moved blocks, so that tfrekey does not look for others
    #[arg(long, help_heading = ENVIRONMENTS)]
    pub no_other_environments: bool,
    #[command(flatten)]
    pub search: SearchArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum PlanFormat {
    /// A report for people
    #[default]
    Text,
    /// `terraform state mv` commands
    Script,
    /// `moved` blocks
    Moved,
    /// The report for programs, and for `apply --moves`
    Json,
    /// The report for a pull request
    Markdown,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum ScriptShell {
    /// dash, bash or zsh
    #[cfg_attr(not(windows), default)]
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    Fish,
    /// PowerShell 7.3 or later
    #[cfg_attr(windows, default)]
    #[value(alias = "pwsh")]
    Powershell,
}

#[derive(Args)]
pub struct ApplyArgs {
    /// Go ahead without asking
    #[arg(short, long, visible_alias = "auto-approve")]
    pub yes: bool,
    /// Show a diff of the state's addresses, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Make the moves in this file, which `tfrekey plan --format json` wrote, instead of finding them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["matches", "ignore", "keys", "pair", "removed", "only"])]
    pub moves: Option<PathBuf>,
    /// Go ahead even if something is in doubt. Likely moves are made, and ambiguous objects stay where they are
    #[arg(long)]
    pub accept_doubt: bool,
    /// Change nothing if an environment would still destroy or replace more than N objects. Up to N are accepted
    #[arg(long, value_name = "N", conflicts_with = "moves")]
    pub max_destroy: Option<usize>,
    /// How to change the state
    #[arg(long, value_enum, default_value_t)]
    pub via: Via,
    /// Show long lists in full
    #[arg(long)]
    pub all: bool,
    /// Let objects move between the selected states
    #[arg(long, help_heading = ENVIRONMENTS)]
    pub across: bool,
    #[command(flatten)]
    pub search: SearchArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Via {
    /// Make all the moves in one write
    #[default]
    Rewrite,
    /// Run `terraform state mv` for each move
    StateMv,
}

#[derive(Args)]
pub struct UndoArgs {
    /// Each configuration's directory [default: .]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with = "state")]
    pub dirs: Vec<PathBuf>,
    /// Work on this state file instead of the directory's backend
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// Reverse only the apply that began when the state had serial N. NAME is its environment
    #[arg(long, value_name = "[NAME=]N")]
    pub serial: Vec<String>,
    /// Read environments from this file instead of .tfrekey.toml
    #[arg(long, value_name = "FILE", conflicts_with = "state", help_heading = ENVIRONMENTS)]
    pub config: Option<PathBuf>,
    /// Bring back the objects that moved between the selected states
    #[arg(long, help_heading = ENVIRONMENTS)]
    pub across: bool,
    /// The same as -var-file after --
    #[arg(long, value_name = "FILE", conflicts_with = "state")]
    pub var_file: Vec<String>,
    /// Go ahead without asking
    #[arg(short, long, visible_alias = "auto-approve")]
    pub yes: bool,
    #[command(flatten)]
    pub select: SelectArgs,
    #[command(flatten)]
    pub terraform: TerraformArgs,
    /// The -var and -var-file options, if the backend or its encryption needs variables
    #[arg(last = true, value_name = "VAR_ARGS")]
    pub variables: Vec<String>,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// An old or a new instance address
    pub address: Address,
    #[command(flatten)]
    pub search: SearchArgs,
}

#[derive(Args)]
pub struct GuardArgs {
    /// The output of `terraform show -json PLANFILE`; - is standard input
    #[arg(required = true, value_name = "PLAN")]
    pub plans: Vec<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    pub format: GuardFormat,
    /// The state that the plan was made from. It works with one plan only
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// Allow findings at these addresses. Without a KIND, this allows destroy and replace only
    #[arg(long, value_name = "[KIND:]PATTERN")]
    pub allow: Vec<Allowance>,
    /// Fail a plan that has more than N destroy findings, even if they are allowed
    #[arg(long, value_name = "N")]
    pub max_destroy: Option<usize>,
    /// Read settings from this file instead of .tfrekey.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The program that turns a binary plan into JSON [default: terraform, else tofu]
    #[arg(long, value_name = "COMMAND", env = "TFREKEY_TERRAFORM", hide_env_values = true)]
    pub terraform: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum GuardFormat {
    /// A report for people, which begins with PASS or FAIL
    #[default]
    Text,
    /// A report for programs
    Json,
    /// A comment for a pull request
    Markdown,
    /// Annotations and a step summary for GitHub Actions
    Github,
    /// A JUnit test report
    Junit,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

/// The input that `plan`, `apply` and `explain` find the moves in.
#[derive(Args)]
pub struct SearchArgs {
    /// Each configuration's directory [default: .]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with_all = ["plan", "state"])]
    pub dirs: Vec<PathBuf>,
    #[command(flatten)]
    pub select: SelectArgs,
    /// Read this plan instead of running Terraform; - is standard input
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub plan: Option<PathBuf>,
    /// The state that the plan was made from
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub state: Option<PathBuf>,
    /// Do not verify the moves with a second plan
    #[arg(long, help_heading = "Input")]
    pub no_verify: bool,
    /// The git revision of the old code, which was last applied [default: look for one]
    #[arg(long, value_name = "REF", conflicts_with_all = ["plan", "state"], help_heading = "Input")]
    pub since: Option<String>,
    /// Do not look in git for the old code
    #[arg(long, conflicts_with = "since", help_heading = "Input")]
    pub no_history: bool,
    #[command(flatten)]
    pub terraform: TerraformArgs,
    #[command(flatten)]
    pub hints: HintArgs,
    /// Arguments for every `terraform plan`
    #[arg(last = true, value_name = "PLAN_ARGS", conflicts_with = "plan")]
    pub plan_arguments: Vec<String>,
}

/// Which environments a command is about, beside its directories.
#[derive(Args)]
pub struct SelectArgs {
    /// Work in this workspace instead of the selected one; repeat it for several
    #[arg(long = "workspace", value_name = "NAME", help_heading = ENVIRONMENTS)]
    pub workspaces: Vec<String>,
    /// Work in every workspace that has a state
    #[arg(long, conflicts_with = "workspaces", help_heading = ENVIRONMENTS)]
    pub all_workspaces: bool,
    /// Work in this environment of .tfrekey.toml instead of all; repeat it for several
    #[arg(long = "environment", value_name = "NAME", conflicts_with_all = ["workspaces", "all_workspaces"], help_heading = ENVIRONMENTS)]
    pub environments: Vec<String>,
}

#[derive(Args)]
pub struct TerraformArgs {
    /// The program to run, such as tofu or 'terragrunt run --' [default: terraform, else tofu]
    #[arg(long, value_name = "COMMAND", env = "TFREKEY_TERRAFORM", hide_env_values = true, help_heading = "Input")]
    pub terraform: Option<String>,
    /// How long to wait for the state's lock, such as 60s
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, help_heading = "Input")]
    pub lock_timeout: Option<Duration>,
}

#[derive(Args)]
pub struct HintArgs {
    /// Match objects by these attributes only
    #[arg(long = "match", value_name = "[TYPE:]ATTR[,ATTR]", help_heading = HINTS)]
    pub matches: Vec<Attributes>,
    /// Do not compare this attribute
    #[arg(long, value_name = "[TYPE:]ATTR", help_heading = HINTS)]
    pub ignore: Vec<Attributes>,
    /// The new keys in the order of the old list, so that index 0 gets the first. Write - for a removed item
    #[arg(long, value_name = "ADDRESS=KEY,KEY", help_heading = HINTS)]
    pub keys: Vec<Keys>,
    /// Move FROM to TO
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], help_heading = HINTS)]
    pub pair: Vec<Target>,
    /// Confirm that this instance, resource or module is to be destroyed, and not moved
    #[arg(long, value_name = "ADDRESS", help_heading = HINTS)]
    pub removed: Vec<Target>,
    /// Consider only these addresses; * stands for any text
    #[arg(long, value_name = "PATTERN", help_heading = HINTS)]
    pub only: Vec<Pattern>,
    /// Read settings from this file instead of .tfrekey.toml
    #[arg(long, value_name = "FILE", help_heading = HINTS)]
    pub config: Option<PathBuf>,
}

const ENVIRONMENTS: &str = "Environments";
const HINTS: &str = "Hints";
