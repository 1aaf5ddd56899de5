//! `apply` on a terminal, in a directory.

use crate::project::Project;
use crate::sandbox::items;
use crate::terminal::{Terminal, repeating_flags};

fn code(users: &str) -> String {
    let block = |name| {
        format!("resource \"random_password\" \"{name}\" {{\n  count = length(local.users)\n  length = 20\n}}\n")
    };
    format!("locals {{\n  users = {users}\n}}\n{}{}", block("login"), block("vault"))
}

fn passwords(project: &Project) -> Vec<String> {
    let state = project.pull();
    let instances = items(&state["resources"]).flat_map(|resource| items(&resource["instances"]));
    instances.map(|instance| instance["attributes"]["result"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn one_answer_says_which_member_has_left() {
    for left in [0, 2] {
        let project = Project::new("terraform");
        project.write("main.tf", code(r#"["a", "b", "c"]"#));
        project.init();
        project.apply();
        let mut before = passwords(&project);
        project.write("main.tf", code(r#"["x", "y"]"#));

        let mut terminal = Terminal::start(&project, &["apply"]);
        terminal.chooses("Which one has left?", left + 1);
        if left == 0 {
            terminal.shows("from a second plan").confirms("yes");
        }
        let run = terminal.ends().exits(0);
        assert!(repeating_flags(&run).ends_with(&["--removed".into(), format!("random_password.login[{left}]")]));
        assert!(!before.iter().any(|password| run.stdout.contains(password)));
        project.apply();
        before.remove(3 + left);
        before.remove(left);
        assert_eq!(passwords(&project), before);
    }
}
