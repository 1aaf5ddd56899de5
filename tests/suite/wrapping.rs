//! What a terminal of 80 columns is sent.

use crate::sandbox::{FILES, Sandbox};
use crate::terminal::Terminal;

fn shown(sandbox: &Sandbox, arguments: &[&str]) -> String {
    Terminal::start(sandbox, arguments).ends().stdout.replace("(the end)", "")
}

#[test]
fn a_terminal_gets_the_words_of_a_pipe_in_lines_that_fit() {
    let plan = [&["plan"], &FILES[..]].concat();
    let undo = ["undo", "--state", "terraform.tfstate"];
    for (case, arguments) in [
        ("key-only", &plan[..]),
        ("all-identical", &plan),
        ("all-identical", &["guard", "plan.json"]),
        ("no-op", &undo),
    ] {
        let sandbox = Sandbox::of(case);
        let (shown, piped) = (shown(&sandbox, arguments), sandbox.tfrekey(arguments));
        let piped = piped.stdout + &piped.stderr;
        assert!(shown.lines().count() > piped.lines().count(), "nothing is wrapped:\n{shown}");
        assert!(shown.split_whitespace().eq(piped.split_whitespace()), "{shown}");
        let is_command =
            |line: &&str| ["tfrekey ", "--allow "].iter().any(|start| line.trim_start().starts_with(start));
        assert!(shown.lines().filter(is_command).eq(piped.lines().filter(is_command)), "{shown}");
        let mut prose = shown.lines().filter(|line| !is_command(line) && line.trim_start().contains(' '));
        assert!(prose.all(|line| line.chars().count() <= 80), "{shown}");
    }
}

#[test]
fn examples_and_annotations_keep_their_lines() {
    let sandbox = Sandbox::of("list-to-set");
    assert!(shown(&sandbox, &["plan", "--help"]).contains("--state terraform.tfstate --format script -o moves.sh\n"));
    let github = ["guard", "--format", "github", "plan.json"];
    assert_eq!(shown(&sandbox, &github), sandbox.tfrekey(&github).stdout);
}
