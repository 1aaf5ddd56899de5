//! Scripts, `moved` blocks and CI recipes, given to the programs that they are for.

use crate::project::Project;
use crate::sandbox::{Case, STATE, Sandbox, items, repository};
use crate::states::{bare_objects, objects};

const SHELLS: [(&str, &str, &str); 5] = [
    ("dash", "sh", "moves.sh"),
    ("bash", "sh", "moves.sh"),
    ("zsh", "sh", "moves.sh"),
    ("fish", "fish", "moves.fish"),
    ("pwsh", "powershell", "moves.ps1"),
];

fn run_script_in_every_shell(name: &str) {
    let case = Case::named(name);
    for (shell, dialect, file) in SHELLS {
        let project = Project::of(name, "terraform");
        project.on_files("plan", &["--format", "script", "--shell", dialect, "-o", file]).exits(0);
        let files = project.files();
        project.run(shell, &[file]).exits(0).says("old code would now recreate");
        let added: Vec<String> =
            project.files().into_iter().filter(|file| !files.contains(file) && !file.ends_with(".backup")).collect();
        let [_ignore, backup] = added.as_slice() else { panic!("{shell} left {added:?}") };
        assert_eq!(objects(&project.json(backup)), objects(&case.json(STATE)));
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&project.path(backup).metadata().unwrap()) & 0o077, 0);
        project.assert_moved_as(&case);

        let moved = project.read(STATE);
        project.run(shell, &[file]).exits(1).says("Nothing was changed");
        assert_eq!(project.read(STATE), moved);
    }
}

#[test]
fn scripts_move_hostile_keys() {
    run_script_in_every_shell("hostile-keys");
}

#[test]
fn scripts_make_a_shift() {
    run_script_in_every_shell("shift-middle-removed");
}

#[test]
fn scripts_make_a_cycle() {
    run_script_in_every_shell("reorder-swap-and-cycle");
}

#[test]
fn a_script_made_without_the_state_runs_once_too() {
    for (shell, dialect, file) in SHELLS {
        let project = Project::of("reorder-swap-and-cycle", "terraform");
        project
            .tfrekey(&["plan", "--plan", "plan.json", "--format", "script", "--shell", dialect, "-o", file])
            .exits(0);
        project.run(shell, &[file]).exits(0);
        project.run(shell, &[file]).exits(1).says("Nothing was changed");
        project.assert_moved_as(&Case::named("reorder-swap-and-cycle"));
    }
}

#[test]
fn a_script_stops_at_its_first_failure_and_its_way_back_works() {
    for (shell, dialect, file) in SHELLS {
        let project = Project::of("list-to-set", "terraform");
        let before = bare_objects(&project.json(STATE));
        let script = project.on_files("plan", &["--format", "script", "--shell", dialect]).stdout;
        project.write(file, script.replace("[1]'", "[99]'"));
        let run = project.run(shell, &[file]).exits(1).says("Step 2 ").says("To go on");
        assert_eq!(
            bare_objects(&project.json(STATE)).keys().filter(|address| !before.contains_key(address)).count(),
            1
        );
        let way_back = run.stderr.split("written the state since: ").nth(1).unwrap().trim();
        project.run(shell, &["-c", way_back]).exits(0);
        assert_eq!(bare_objects(&project.json(STATE)), before);
    }
}

#[test]
fn every_script_is_clean_under_shellcheck() {
    for case in Case::all().iter().filter(|case| case.name != "f5-refreshed-index-zero-lost-tf012") {
        let sandbox = Sandbox::of(&case.name);
        sandbox.on_files("plan", &["--format", "script", "--accept-doubt", "-o", "moves.sh"]).says("Wrote moves.sh");
        sandbox.run("shellcheck", &["moves.sh"]).exits(0);
    }
}

#[test]
fn terraform_accepts_the_blocks_and_fmt_leaves_them_alone() {
    for name in [
        "nested-modules",
        "module-count-to-for-each",
        "hostile-keys",
        "moved-block-renames-only",
        "partial-moved-blocks",
        "hand-numbered-folded",
    ] {
        let project = Project::of(name, "terraform");
        project.tfrekey(&["plan", "--format", "moved", "-o", "moved.tf"]).exits(0);
        project.terraform(&["fmt", "-check", "moved.tf"]);
        project.assert_moved_as(&Case::named(name));
    }
}

#[test]
fn after_pasting_the_guard_s_fix_only_the_real_destroys_remain() {
    let project = Project::of("pool-mixed-change", "terraform");
    let comment = project.tfrekey(&["guard", "plan.json", "--format", "markdown"]).exits(2).stdout;
    project.write("moved.tf", comment.split("```hcl\n").nth(1).unwrap().split("```").next().unwrap());
    project.plan();
    // The binary plan is converted on the way.
    let verdict = project.tfrekey(&["guard", "../tfplan", "--format", "json"]).exits(2).json();
    let findings: Vec<_> = items(&verdict["findings"])
        .map(|finding| (finding["kind"].as_str().unwrap(), finding["address"].as_str().unwrap().ends_with("[1]")))
        .collect();
    assert_eq!(findings, [("destroy", true); 4]);
}

#[test]
fn the_workflows_and_the_github_recipe_pass_actionlint() {
    let page = std::fs::read_to_string(repository().join("docs/ci.md")).unwrap();
    let recipe =
        page.split("## GitHub Actions").nth(1).unwrap().split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    // actionlint reads an action, and checks the inputs that it is given, only in the workflow's own repository.
    let action = format!("OWNER/tfrekey/.github/actions/guard@v{}", env!("CARGO_PKG_VERSION"));
    assert!(recipe.contains(&action));
    let sandbox = Sandbox::new();
    sandbox.run("git", &["init"]).exits(0);
    sandbox.copy(&repository().join(".github"), ".github");
    sandbox.write(".github/workflows/recipe.yml", recipe.replace(&action, "./.github/actions/guard"));
    sandbox.run("actionlint", &[]).exits(0);
}
