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
        terminal.chooses("Which one was removed?", left + 1);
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

#[test]
fn each_environment_gets_separate_questions_and_answers() {
    let project = Project::new("terraform");
    let in_folder =
        |folder: &str, arguments: &[&str]| project.terraform(&[&[&*format!("-chdir={folder}")], arguments].concat());
    let ids = |folder: &str| -> Vec<_> {
        let state = project.json(&format!("{folder}/terraform.tfstate"));
        items(&state["resources"][0]["instances"]).map(|instance| instance["attributes"]["id"].clone()).collect()
    };
    let tokens = |users: &str| format!("resource \"terraform_data\" \"token\" {{ count = length({users}) }}\n");
    for folder in ["dev", "prod"] {
        project.write(&format!("{folder}/main.tf"), tokens(r#"["a", "b", "c"]"#));
        in_folder(folder, &["apply", "-auto-approve"]);
        project.write(&format!("{folder}/main.tf"), tokens(r#"["x", "y"]"#));
    }
    let (mut dev, mut prod) = (ids("dev"), ids("prod"));

    let mut terminal = Terminal::start(&project, &["apply", "dev", "prod"]);
    terminal.chooses("[dev] Which one", 1).chooses("[prod] Which one", 2).confirms("yes");
    terminal.ends().exits(0).says("repeat your answers for prod");
    ["dev", "prod"].iter().for_each(|folder| drop(in_folder(folder, &["apply", "-auto-approve"])));
    dev.remove(0);
    prod.remove(1);
    assert_eq!([ids("dev"), ids("prod")], [dev, prod]);
}
