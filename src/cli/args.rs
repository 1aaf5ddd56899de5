//! The command line. Help, the man page and completions all come from here.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};

use crate::guard::allow::Allowance;
use crate::model::address::pattern::Pattern;
use crate::model::address::{Address, Target};
use crate::model::hints::{Attributes, Keys};

const EXAMPLES: &str = "\
Examples:
  # Rewrite a block's count as for_each, and prove it
  tfrekey convert aws_instance.web
  # After an edit of your own, show the moves for this directory
  tfrekey plan
  # Verify them, ask, and make them
  tfrekey apply
  # Or write moved blocks
  tfrekey plan --format moved -o moved.tf
  # Fail CI on a destroy/recreate plan
  tfrekey guard plan.json

Exit status: 0 done, 2 a person is needed, 1 an error.";

const CONVERT_EXAMPLES: &str = "\
Examples:
  tfrekey convert
  tfrekey convert aws_instance.web module.pool.bigip_ltm_pool_attachment.this
  tfrekey convert aws_instance.worker --key 'var.names[count.index]'
  tfrekey convert module.tenant --all-workspaces -- '-var-file={workspace}.tfvars'";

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
    /// Rewrite count as for_each in the code, prove it, and add the moved blocks
    #[command(after_help = CONVERT_EXAMPLES)]
    Convert(ConvertArgs),
    /// Find the moves; changes nothing
    #[command(after_help = PLAN_EXAMPLES)]
    Plan(PlanArgs),
    /// Find the moves, verify them, ask, and make them in one state write
    #[command(after_help = APPLY_EXAMPLES)]
    Apply(ApplyArgs),
    /// Reverse the last apply
    #[command(after_help = "Examples:\n  tfrekey undo\n  tfrekey undo --state terraform.tfstate --yes")]
    Undo(UndoArgs),
    /// Say why an instance was paired, or was not
    #[command(
        after_help = "Examples:\n  tfrekey explain 'aws_instance.web[1]'\n  tfrekey explain 'aws_instance.web[\"blue\"]' --plan plan.json"
    )]
    Explain(ExplainArgs),
    /// Reject a plan that destroys or recreates, and print the fix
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
pub struct ConvertArgs {
    /// A resource, data source or module call; without one, list the counted blocks
    #[arg(value_name = "ADDRESS")]
    pub addresses: Vec<Target>,
    /// What names an instance, as an expression in the old block [default: the item, or its name]
    #[arg(long, value_name = "EXPR", requires = "addresses")]
    pub key: Option<String>,
    /// Add no moved blocks, and leave the moves to `tfrekey apply`
    #[arg(long, requires = "addresses")]
    pub no_moved: bool,
    /// Do not ask
    #[arg(short, long, visible_alias = "auto-approve")]
    pub yes: bool,
    /// Prove it and show the diff, and change nothing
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
    /// Take your word that no environment but the selected ones uses the code
    #[arg(long, help_heading = ENVIRONMENTS)]
    pub no_other_environments: bool,
    /// Read the environments from this file instead of .tfrekey.toml
    #[arg(long, value_name = "FILE", help_heading = ENVIRONMENTS)]
    pub config: Option<PathBuf>,
    /// -var and -var-file, for every plan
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
    /// Write to this file; moved blocks are added to it
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write a script or blocks in spite of doubts: with the likely moves, and without the ambiguous groups
    #[arg(long)]
    pub accept_doubt: bool,
    /// Do not fold long lists
    #[arg(long)]
    pub all: bool,
    /// Let objects move between the selected states
    #[arg(long, help_heading = ENVIRONMENTS)]
    pub across: bool,
    /// Take your word that no environment but the selected ones reads the file of moved blocks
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
    /// Do not ask
    #[arg(short, long, visible_alias = "auto-approve")]
    pub yes: bool,
    /// Show a diff of the state's addresses, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Make the moves of a saved JSON report instead of finding them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["matches", "ignore", "keys", "pair", "removed", "only"])]
    pub moves: Option<PathBuf>,
    /// Make likely moves too, and leave ambiguous groups alone
    #[arg(long)]
    pub accept_doubt: bool,
    /// Accept that an environment still destroys or replaces up to this many objects, and change nothing if more
    #[arg(long, value_name = "N", conflicts_with = "moves")]
    pub max_destroy: Option<usize>,
    /// How to change the state
    #[arg(long, value_enum, default_value_t)]
    pub via: Via,
    /// Do not fold long lists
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
    /// One write with every move
    #[default]
    Rewrite,
    /// One `terraform state mv` for each step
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
    /// Reverse the apply that began at this serial of the state, and no other; NAME says in which environment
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
    /// Do not ask
    #[arg(short, long, visible_alias = "auto-approve")]
    pub yes: bool,
    #[command(flatten)]
    pub select: SelectArgs,
    #[command(flatten)]
    pub terraform: TerraformArgs,
    /// -var and -var-file, where OpenTofu needs them to reach its state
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
    /// The state that the one plan was made from
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// Let these findings through; without a KIND, destroy and replace only
    #[arg(long, value_name = "[KIND:]PATTERN")]
    pub allow: Vec<Allowance>,
    /// Reject a plan with more real removals than this, even allowed ones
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
    /// Begins with PASS or FAIL
    #[default]
    Text,
    /// For programs
    Json,
    /// For a pull-request comment
    Markdown,
    /// Annotations, and the step summary
    Github,
    /// A test report
    Junit,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

/// Where the moves are looked for.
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
    /// In a directory, plan once and do not try the moves out
    #[arg(long, help_heading = "Input")]
    pub no_verify: bool,
    /// The git revision of the code that the state was made by [default: look for one]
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
    /// Pair on these attributes alone
    #[arg(long = "match", value_name = "[TYPE:]ATTR[,ATTR]", help_heading = HINTS)]
    pub matches: Vec<Attributes>,
    /// Leave this attribute out of the comparison
    #[arg(long, value_name = "[TYPE:]ATTR", help_heading = HINTS)]
    pub ignore: Vec<Attributes>,
    /// The old list in order: index 0 becomes the first key; - marks a member that left
    #[arg(long, value_name = "ADDRESS=KEY,KEY", help_heading = HINTS)]
    pub keys: Vec<Keys>,
    /// Make this one move
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], help_heading = HINTS)]
    pub pair: Vec<Target>,
    /// This instance, resource or module really leaves, whatever is created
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
