//! What can be said of several environments without running Terraform.

use crate::sandbox::Sandbox;

#[test]
fn a_wrong_environment_in_the_settings_is_named() {
    for (settings, message) in [
        ("[[environment]]\nworkspace = 'a'", "it needs a `name`"),
        ("[[environment]]\nname = 'a'\nargument = []", "Did you mean arguments?"),
        ("[[environment]]\nname = 'a'\n[[environment]]\nname = 'a'", "two are named a"),
        ("[[environment]]\nname = 'a'\nenv = { TF_CLI_ARGS_state_push = '-force' }", "has -force"),
        ("[[environment]]\nname = 'prod'", "Did you mean prod?"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(".tfrekey.toml", settings);
        sandbox.tfrekey(&["plan", "--environment", "prd"]).exits(1).says(message);
    }
}

#[test]
fn files_cannot_be_combined_with_a_selection() {
    Sandbox::of("shift-middle-removed").on_files("plan", &["--all-workspaces"]).exits(1).says("no environments");
}
