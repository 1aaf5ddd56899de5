//! The commands that messages suggest.

use crate::sandbox::{Run, STATE, Sandbox};

fn typing(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run("sh", &["-c", line])
}

fn commands(run: &Run) -> Vec<String> {
    let lines = run.stdout.lines().chain(run.stderr.lines());
    lines
        .filter_map(|line| line.strip_prefix("  "))
        .filter(|line| line.contains("tfrekey "))
        .map(String::from)
        .collect()
}

#[test]
fn an_option_on_the_wrong_side_gets_the_command_to_type() {
    let sandbox = Sandbox::new();
    for (typed, right) in [
        ("plan -var-file=a.tfvars", "plan -- -var-file=a.tfvars"),
        ("plan --var-file a envs/x --all -- -refresh=false", "plan envs/x --all -- -var-file=a -refresh=false"),
        ("apply -target 'a.b[0]' -auto-approve", "apply --yes -- '-target=a.b[0]'"),
        ("apply -var db-key=hunter2 --pair a.b a.c", r#"apply --pair a.b a.c -- -var "db-key=${TF_VAR_db_key:?}""#),
        (
            "apply -- -var=key=hunter2 --yes --via state-mv",
            r#"apply --yes --via state-mv -- -var "key=${TF_VAR_key:?}""#,
        ),
        ("apply -backend-config=token=hunter2 -lock-timeout=5s", "apply --lock-timeout 5s"),
        ("plan -out=tfplan --terraform 'env KEY=hunter2 tofu'", "plan --terraform 'env tofu'"),
        ("-chdir='my env' plan", "plan 'my env'"),
        ("explain -chdir=x a.b -refresh=false", "explain a.b x -- -refresh=false"),
        ("convert -chdir=x a.b -var-file=f -target=a.b", "convert a.b -C x -- -var-file=f"),
        ("undo -var key=hunter2 --serial 3", r#"undo --serial 3 -- -var "key=${TF_VAR_key:?}""#),
        ("plan --plan plan.json -var key=hunter2", "plan --plan plan.json"),
        ("guard plan.json -var-file=f", "guard plan.json"),
    ] {
        let run = typing(&sandbox, &format!("tfrekey {typed}")).exits(1);
        assert_eq!(commands(&run), [format!("tfrekey {right}")], "{}", run.stderr);
        assert!(!run.stderr.contains("hunter2"), "{}", run.stderr);
    }
    assert!(sandbox.files().is_empty());
}

#[test]
fn each_next_command_runs_on_the_same_files() {
    for at in 0..3 {
        let sandbox = Sandbox::new();
        sandbox.copy(&Sandbox::of("list-to-set").path(""), "it's");
        let run =
            typing(&sandbox, &format!("tfrekey plan --all --plan it?s/plan.json --only=*.* --state it?s/{STATE}"));
        let command = &commands(&run)[at];
        assert!(command.contains("--only '*.*' --state") && !command.contains("--all"), "{command}");
        typing(&sandbox, &format!("{command}{}", if at == 0 { " --yes" } else { "" })).exits(0).says("4 certain");
    }
}

#[test]
fn an_error_s_commands_carry_the_input() {
    let sandbox = Sandbox::of("shift-in-place");
    let run = sandbox.on_files("plan", &["--format", "moved"]).exits(1);
    let [apply, script] = &commands(&run)[..] else { panic!("{}", run.stderr) };
    typing(&sandbox, script).says("terraform state mv");
    typing(&sandbox, &format!("{apply} --yes")).exits(0).says("Made ");
    sandbox
        .tfrekey(&["plan", "--plan", "plan.json", "--format", "moved"])
        .says("\n  tfrekey apply\n")
        .says("directory");
}

#[test]
fn doubt_is_accepted_by_the_command_that_apply_suggests() {
    let sandbox = Sandbox::of("key-only");
    std::fs::remove_file(sandbox.path("main.tf")).unwrap();
    let run = sandbox.on_files("apply", &["--yes"]).exits(2);
    typing(&sandbox, commands(&run).last().unwrap()).exits(0).says("Made ");
}

#[test]
fn a_pipe_is_not_offered_again() {
    let run = typing(&Sandbox::of("list-to-set"), "tfrekey plan --plan - <plan.json").exits(0).says("save the input");
    assert!(commands(&run).is_empty());
}
