//! The manual's examples that need Terraform do what it shows.

use crate::project::{Project, only_destroys};
use crate::sandbox::repository;

/// Applies a folder of `tests/convert`, and runs the page's first `diff` block that begins with `$ tfrekey COMMAND`.
/// Each of the block's other lines must be printed, apart from `...`.
#[track_caller]
fn follow(page: &str, command: &str, folder: &str) -> Project {
    let project = Project::new("terraform");
    project.copy(&repository().join("tests/convert").join(folder), ".");
    project.init();
    project.apply();
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    let (_, block) = text.split_once(&format!("```diff\n$ tfrekey {command} ")).unwrap();
    let (arguments, shown) = block.split("```").next().unwrap().split_once('\n').unwrap();
    let run = project.run("sh", &["-c", &format!("tfrekey {command} {arguments} --yes")]).exits(0);
    for line in shown.lines().filter(|line| *line != "...") {
        assert!(run.stdout.lines().any(|printed| printed == line), "{page}: {line}\nis not in:\n{}", run.stdout);
    }
    project
}

#[test]
fn the_readme_s_one_command_leads_to_one_destroy() {
    assert_eq!(follow("README.md", "retire", "servers").counts(), only_destroys(1));
}

#[test]
fn the_walkthrough_ends_with_only_the_first_server_gone() {
    let project = follow("docs/walkthrough.md", "retire", "pool");
    assert_eq!(project.counts(), only_destroys(2));
    project.apply();
    assert_eq!(project.read("log"), "destroy /Common/web-3:8080\n");
}

#[test]
fn the_drop_test_of_the_page_on_converting_names_the_block_that_would_shift() {
    follow("docs/convert.md", "convert", "pool").assert_only_moves();
}
