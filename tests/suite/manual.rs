//! The manual and the built-in help say what the program does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::{Sandbox, repository};

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)))
}

/// Runs each `$` line of the `console` blocks in a copy of the repository's cases, and compares what it prints.
fn run_transcripts(page: &Path) -> usize {
    let sandbox = Sandbox::new();
    let case = "tests/cases/load-balancers/f5-pool-refactor-member-removed";
    for folder in [case, "tests/cases/core/all-identical", "tests/convert/pool"] {
        sandbox.copy(&repository().join(folder), folder);
    }
    let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
    let blocks = text.split("```console").skip(1).map(|block| block.split("```").next().unwrap());
    let (mut folder, mut count) = (".", 0);
    for (command, shown) in
        blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(|step| step.split_once('\n').unwrap_or((step, "")))
    {
        if let Some(new) = command.strip_prefix("cd ") {
            folder = new;
            continue;
        }
        let printed = sandbox.run("sh", &["-c", &format!("cd {folder} && {command} 2>&1")]).stdout;
        // A line of three dots stands for any lines.
        let pattern: Vec<String> = shown
            .trim()
            .lines()
            .map(|line| if line == "..." { "(?s:.*)".into() } else { regex::escape(line) + "\n" })
            .collect();
        assert!(
            regex::Regex::new(&format!("^{}$", pattern.concat())).unwrap().is_match(&printed),
            "{}: `{command}` prints:\n{printed}",
            page.display()
        );
        count += 1;
    }
    count
}

#[test]
fn the_commands_in_the_manual_print_what_it_shows() {
    let commands: usize = pages().map(|page| run_transcripts(&page)).sum();
    assert!(commands >= 10, "only {commands} commands were found");
}

#[test]
fn every_flag_is_in_the_reference_the_man_page_and_the_completions() {
    let sandbox = Sandbox::new();
    let reference = fs::read_to_string(repository().join("docs/reference.md")).unwrap();
    let (man, completions) = (
        sandbox.tfrekey(&["man"]).exits(0).stdout.replace("\\-", "-"),
        sandbox.tfrekey(&["completions", "bash"]).exits(0).stdout,
    );
    // Whole words, since `--allow` contains `--all`.
    let word = regex::Regex::new("--[a-z][a-z-]*").unwrap();
    let pages = [("reference", &reference), ("man page", &man), ("completions", &completions)]
        .map(|(page, text)| (page, word.find_iter(text).map(|found| found.as_str()).collect::<BTreeSet<_>>()));
    let option = regex::Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)").unwrap();
    for command in ["retire", "convert", "plan", "apply", "undo", "explain", "guard"] {
        let help = sandbox.tfrekey(&[command, "--help"]).exits(0).says("Examples:").stdout;

        let flags: Vec<&str> = option.captures_iter(&help).map(|found| found.get(1).unwrap().as_str()).collect();
        assert!(flags.len() > 3);
        for flag in flags {
            for (page, words) in &pages {
                assert!(words.contains(flag), "`{command} {flag}` is not in the {page}");
            }
        }
    }
}

#[test]
fn every_link_in_the_manual_leads_to_its_heading() {
    let link = regex::Regex::new(r"\]\(([^)#]*)#?([^)]*)\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages() {
        for (whole, [file, wanted]) in
            link.captures_iter(&fs::read_to_string(&page).unwrap()).map(|found| found.extract())
        {
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let has_heading = text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(target.exists() && (wanted.is_empty() || has_heading), "{}: {whole}", page.display());
        }
    }
}
