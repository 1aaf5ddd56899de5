//! Secrets that must not leak, ways back that must work, and files that must do no harm.

use crate::backends::ENCRYPTION;
use crate::converting::{deployed, listed};
use crate::environments::{DIALECTS, pool, sh, way_back};
use crate::hcp::{BLOCKS, backend};
use crate::hcp_server::HcpServer;
use crate::project::{Project, only_destroys, pair};
use crate::sandbox::{Run, STATE, TFREKEY};
use crate::servers::StateServer;

const TOKEN: &str = "tk-$4f9a&1c77";

/// Applies the old code of the pair in each folder, and leaves the new code in its place.
fn refactor_pairs(project: &Project, program: &str, folders: &[&str]) {
    let [old, new] = pair("0");
    for folder in folders {
        project.write(&format!("{folder}/main.tf"), &old);
        sh(project, &format!("cd {folder}; {program} init; {program} apply -auto-approve")).exits(0);
        project.write(&format!("{folder}/main.tf"), &new);
    }
}

fn is_keyed(project: &Project, folder: &str) -> bool {
    project.terraform(&[&format!("-chdir={folder}"), "state", "list"]).stdout.contains("[\"a\"]")
}

fn write_script(project: &Project, (shell, file): (&str, &str), more: &[&str]) -> Run {
    project.tfrekey(&[&["plan", "--no-verify", "--format", "script", "--shell", shell, "-o", file], more].concat())
}

/// A wrapper that runs Terraform only if its first argument has the token, and otherwise repeats its arguments.
fn add_login(project: &Project) {
    let check = format!("case $1 in *'{TOKEN}') shift ;; *) echo \"no login for $*\" >&2; exit 1 ;; esac");
    project.write("login", format!("#!/bin/sh\n{check}\nexec terraform \"$@\"\n"));
    sh(project, "chmod +x login").exits(0);
}

#[test]
fn a_wrapper_s_token_is_never_printed_and_the_way_back_works() {
    let project = Project::new("terraform");
    add_login(&project);
    refactor_pairs(&project, "terraform", &["dev", "prod"]);
    let command = format!("./login --token={TOKEN}");
    for folders in [&["dev"][..], &["dev", "prod"]] {
        let run = |words: &[&str]| project.tfrekey(&[words, folders, &["--terraform", &command]].concat()).exits(0);
        let (planned, applied) = (run(&["plan", "--no-verify"]), run(&["apply", "--yes", "--no-verify"]));
        assert!(!(planned.transcript() + &applied.transcript()).contains("4f9a"));
        sh(&project, &way_back(&applied)).exits(1).says("Export TFREKEY_TERRAFORM");
        sh(&project, &format!("export TFREKEY_TERRAFORM='{command}'; {}", way_back(&applied))).exits(0);
        assert!(!is_keyed(&project, "dev") && !is_keyed(&project, "prod"));
    }
    let refused = project.tfrekey(&["plan", "dev", "--terraform", "./login -t tk-4f9a"]).exits(1).says("no login");
    assert!(!refused.transcript().contains("4f9a"));
}

#[test]
fn a_script_takes_its_secrets_from_variables() {
    let with_argument = format!("./login --token={TOKEN}");
    let with_variable = format!("env TOKEN={TOKEN} terraform");
    for dialect @ (shell, file) in DIALECTS {
        for (command, folders, variable) in [
            (&with_argument, &["."][..], ("TFREKEY_TERRAFORM", with_argument.as_str())),
            (&with_argument, &["dev", "prod"], ("TFREKEY_TERRAFORM", &with_argument)),
            (&with_variable, &["."], ("TOKEN", TOKEN)),
        ] {
            let mut project = Project::new("terraform");
            add_login(&project);
            refactor_pairs(&project, "terraform", folders);
            write_script(&project, dialect, &[folders, &["--terraform", command]].concat()).exits(0).says(variable.0);
            assert!(!project.read(file).contains("4f9a"));
            project.run(shell, &[file]).exits(1).says(variable.0);
            project.sandbox.variables.push((variable.0, variable.1.into()));
            project.run(shell, &[file]).exits(0);
            assert!(folders.iter().all(|folder| is_keyed(&project, folder)));
        }
    }
}

#[test]
fn no_backup_is_uploaded_with_the_code() {
    for (program, block, working_directory) in [("terraform", BLOCKS[0], ""), ("tofu", BLOCKS[1], "app")] {
        let project = Project::new(program);
        let server = HcpServer::start(&project);
        project.write("app/backend.tf", backend(block));
        refactor_pairs(&project, program, &["app"]);
        project.write(".terraformignore", "*.md\n");
        // As tfrekey 0.1 left it.
        project.write("app/.tfrekey/lineage/workspace-old/1.tfstate", "{\"lineage\": \"old\"}");
        sh(&project, "cd app; tfrekey apply --yes --no-verify; tfrekey undo --yes").exits(0);
        for dialect @ (shell, file) in DIALECTS {
            write_script(&project, dialect, &["app"]).exits(0);
            // The backup is saved before the first step, which is made to fail.
            project.write(file, project.read(file).replace("[0]'", "[9]'"));
            sh(&project, &format!("cd app; {shell} ../{file}")).exits(1).says("Step 1 ");
        }
        server.service().is_remote = true;
        server.service().working_directory = working_directory;
        project.terraform(&["-chdir=app", "plan"]);
        let uploaded = server.service().runs[0].folder.path().join(working_directory);
        assert!(uploaded.join("main.tf").exists());
        project.run("grep", &["-rs", "lineage", uploaded.join(".tfrekey").to_str().unwrap()]).exits(1);
        assert_eq!(project.files().iter().filter(|file| file.contains("before-script")).count(), DIALECTS.len());
    }
}

fn files_with(project: &Project, text: &str) -> Vec<String> {
    let has_text = |file: &String| project.path(file).is_file() && project.read(file).contains(text);
    project.files().into_iter().filter(has_text).collect()
}

#[test]
fn a_script_leaves_no_encrypted_state_in_clear() {
    for dialect @ (shell, file) in DIALECTS {
        for folders in [&["."][..], &["secret", "plain"]] {
            let project = Project::new("tofu");
            project.write(&format!("{}/encryption.tf", folders[0]), ENCRYPTION);
            refactor_pairs(&project, "tofu", folders);
            let state = project.terraform(&[&format!("-chdir={}", folders[0]), "state", "pull"]).json();
            write_script(&project, dialect, folders).exits(0).says("saves no backup");
            project.run(shell, &[file]).exits(0);
            project.run(shell, &[file]).exits(1).says("Nothing was changed");
            assert!(folders.iter().all(|folder| is_keyed(&project, folder)));
            let id = state["resources"][0]["instances"][0]["attributes"]["id"].as_str().unwrap();
            assert_eq!(files_with(&project, id), [""; 0]);
        }
    }
}

#[test]
fn an_object_leaves_an_encrypted_state_for_a_plain_one_only_if_that_is_accepted() {
    let project = Project::new("tofu");
    project.write("app/encryption.tf", ENCRYPTION);
    refactor_pairs(&project, "tofu", &["app"]);
    let state = project.terraform(&["-chdir=app", "state", "pull"]).json();
    let id = state["resources"][0]["instances"][0]["attributes"]["id"].as_str().unwrap();
    sh(&project, "mkdir pool; mv app/main.tf pool; tofu -chdir=pool init").exits(0);
    let apply = ["apply", "--yes", "--across", "app", "pool"];
    for encryption in [String::new(), ENCRYPTION.replace("state {", "plan {")] {
        project.write("pool/encryption.tf", encryption);
        project.tfrekey(&apply).exits(2).says("would be stored in clear");
        assert_eq!(files_with(&project, id), [""; 0]);
    }
    project.tfrekey(&[&apply[..], &["--accept-doubt"]].concat()).exits(0);
    assert!(is_keyed(&project, "pool"));
}

#[test]
fn the_way_back_covers_what_a_failed_run_did() {
    let (project, folders) = (Project::new("terraform"), ["before", "dev", "prod", "stage"]);
    refactor_pairs(&project, "terraform", &folders);
    let apply = |folders: &[&str]| project.tfrekey(&[&["apply", "--yes", "--no-verify"], folders].concat());
    let keyed = || folders.map(|folder| is_keyed(&project, folder));
    apply(&["before"]).exits(0);
    // No backup can be saved there.
    project.write("prod/.tfrekey", "");
    let failed = apply(&folders).exits(1);
    sh(&project, &way_back(&Run { stdout: failed.stderr.clone(), ..failed })).exits(0);
    assert_eq!(keyed(), [true, false, false, false]);

    apply(&folders).exits(1);
    sh(&project, "rm prod/.tfrekey").exits(0);
    sh(&project, &way_back(&apply(&folders).exits(0))).exits(0);
    assert_eq!(keyed(), [true, false, false, false]);
    assert!(!project.files().iter().any(|file| file.contains("unfinished")));
}

#[test]
fn the_way_back_covers_a_source_that_a_failed_transfer_had_finished() {
    let (project, [old, new]) = (Project::new("terraform"), pair("0"));
    for source in ["a", "b"] {
        let named = |code: &str| {
            code.replace("\"n\"", &format!("\"{source}\"")).replace(", 0]", &format!(", \"of {source}\"]"))
        };
        project.write(&format!("{source}/main.tf"), named(&old));
        sh(&project, &format!("cd {source}; terraform apply -auto-approve; echo 'locals {{}}' >main.tf")).exits(0);
        project.write(&format!("pool/{source}.tf"), named(&new));
    }
    // The new state of `b` cannot be written under its temporary name.
    sh(&project, "mkdir b/.terraform.tfstate.tfrekey-new").exits(0);
    let apply = ["apply", "--yes", "--across", "a", "b", "pool"];
    project.tfrekey(&apply).exits(1).says("Not done: b.");
    sh(&project, "rmdir b/.terraform.tfstate.tfrekey-new").exits(0);
    sh(&project, &way_back(&project.tfrekey(&apply).exits(0))).exits(0);
    let count = |folder| project.terraform(&[&format!("-chdir={folder}"), "state", "list"]).stdout.lines().count();
    assert_eq!(["a", "b", "pool"].map(count), [2, 2, 0]);
}

#[test]
fn a_script_s_way_back_works_under_terragrunt() {
    for dialect @ (shell, file) in DIALECTS {
        let (project, server) = (Project::new("terragrunt run --"), StateServer::start());
        project.write("it's/terragrunt.hcl", "");
        project.write("it's/backend.tf", server.backend());
        let [old, new] = pair("0");
        project.write("it's/main.tf", old);
        sh(&project, "cd it*; terragrunt run -- apply -auto-approve").exits(0);
        project.write("it's/main.tf", new);
        write_script(&project, dialect, &["it's"]).exits(0);
        project.write(file, project.read(file).replace("[1]'", "[9]'"));
        let failed = sh(&project, &format!("cd it*; {shell} ../{file}")).exits(1).says("Step 2 ");
        project.write("back.ps1", failed.stderr.split("written the state since: ").nth(1).unwrap());
        let has_key = || server.stored.lock().unwrap().state.replace(' ', "").contains("\"index_key\":\"a\"");
        assert!(has_key());
        sh(&project, &format!("cd it*; {shell} ../back.ps1")).exits(0);
        assert!(!has_key());
    }
}

#[test]
fn the_run_after_a_killed_conversion_says_so_and_goes_back() {
    let output = "output \"o\" {\n  value = module.m.o\n}\n";
    let files = [
        ("main.tf", format!("module \"m\" {{\n  source = \"./m\"\n}}\n{output}")),
        ("m/main.tf", listed()),
        ("m/outputs.tf", output.replace("module.m.o", "terraform_data.a[*].id")),
    ];
    let convert = ["convert", "module.m.terraform_data.a", "--yes"];
    for (fault, is_half_made, outcome) in [
        ("fsync:when=4", false, "before it had changed any file"),
        ("/^rename:when=2", true, "taken back"),
        ("/^rename:when=3", true, "taken back"),
    ] {
        let project = deployed("terraform", &files.each_ref().map(|(name, text)| (*name, text.as_str())));
        let injection = format!("inject={fault}:signal=KILL");
        let killed = project.run("strace", &[&["-o", "../trace", "-e", &injection, TFREKEY], &convert[..]].concat());
        assert_eq!(killed.code, None, "{fault}");
        if is_half_made {
            for command in [&["plan"][..], &["convert"], &[&convert[..], &["--dry-run"]].concat()] {
                project.tfrekey(command).exits(1).says("was cut short");
            }
            let code = project.read("m/main.tf");
            project.write("m/main.tf", code.clone() + "# edited\n");
            project.tfrekey(&convert).exits(1).says("m/main.tf has been edited since");
            project.write("m/main.tf", code);
        }
        project.tfrekey(&convert).exits(0).says(outcome);
        assert!(!project.files().iter().any(|file| file.contains("tfrekey")), "{:?}", project.files());
        project.assert_only_moves();
    }
}

#[test]
fn a_changed_output_is_named_beside_every_file() {
    let (project, [old, new]) = (Project::new("terraform"), pool());
    for folder in ["dev", "prod"] {
        let with_output =
            |code: &str| format!("{code}output \"ids\" {{ value = [for it in terraform_data.member : it.id] }}\n");
        project.write(&format!("{folder}/main.tf"), with_output(&old));
        sh(&project, &format!("cd {folder}; terraform apply -auto-approve")).exits(0);
        project.write(&format!("{folder}/main.tf"), with_output(&new));
    }
    for format in ["text", "markdown", "json", "script", "moved"] {
        for folders in [&["dev"][..], &["dev", "prod"]] {
            let run = project.tfrekey(&[&["plan", "--format", format, "-o", format], folders].concat()).exits(0);
            assert_eq!(run.stderr.matches("Outputs that still change:\n  ids\n").count(), folders.len(), "{format}");
        }
    }
}

#[test]
fn a_file_with_a_doubt_does_nothing_until_that_is_accepted() {
    let project = Project::new("terraform");
    refactor_pairs(&project, "terraform", &["dev", "prod"]);
    // Without a second plan, a move that changes a value is only likely.
    let code = pair("0")[1].replace("}\n", "  input = \"new\"\n}\n").replace(", 0]", ", 1]");
    ["dev/main.tf", "prod/main.tf"].iter().for_each(|file| project.write(file, &code));
    let state = || project.read(&format!("dev/{STATE}"));
    let before = state();
    for (folders, place) in [(&["dev"][..], "dev"), (&["dev", "prod"], ".")] {
        let plan = |more: &[&str]| project.tfrekey(&[&["plan", "--no-verify"], folders, more].concat());
        for (format, file) in [("moved", "dev/moved.tf"), ("script", "moves.sh")] {
            plan(&["--format", format, "-o", &file.replace("dev", "{directory}")]).exits(2).says("--accept-doubt");
            assert!(!project.path(file).exists());
        }
        project.write("dev/moved.tf", plan(&["--format", "moved"]).exits(2).says("terraform_data.n[0]").stdout);
        project.try_terraform(&["-chdir=dev", "plan"]).exits(1).says("doubt_not_accepted");
        sh(&project, "rm dev/moved.tf").exits(0);
        for (shell, file) in DIALECTS {
            let script = plan(&["--format", "script", "--shell", shell]).exits(2).says("# only likely").stdout;
            project.write(&format!("{place}/printed-{file}"), script);
            sh(&project, &format!("cd {place}; {shell} printed-{file}")).exits(1).says("--accept-doubt");
        }
        assert_eq!(state(), before);
    }
    write_script(&project, DIALECTS[0], &["dev", "prod", "--accept-doubt"]).exits(0);
    project.run("sh", &["moves.sh"]).exits(0);
    assert!(is_keyed(&project, "dev") && is_keyed(&project, "prod"));
}

#[test]
fn a_module_s_block_changes_the_type_while_its_call_gains_keys() {
    for (name, writes_blocks) in [("m", true), ("m", false), ("renamed", true), ("renamed", false)] {
        let call = |name: &str, rest: &str| format!("module \"{name}\" {{\nsource = \"./m\"\n{rest}\n}}\n");
        let member = |kind: &str, argument: &str| {
            format!("variable \"name\" {{}}\nresource \"{kind}\" \"x\" {{ {argument} = {{ name = var.name }} }}\n")
        };
        let old_call = call("m", "count = 2\nname = [\"b\", \"a\"][count.index]");
        let project =
            deployed("terraform", &[("main.tf", &old_call), ("m/main.tf", &member("null_resource", "triggers"))]);
        let block = "moved {\nfrom = null_resource.x\nto = terraform_data.x\n}\n";
        project.write("m/main.tf", member("terraform_data", "triggers_replace") + block);
        project.write("main.tf", call(name, "for_each = toset([\"a\", \"b\"])\nname = each.key"));
        project.init();
        if writes_blocks {
            project.tfrekey(&["plan", "--format", "moved", "-o", "moved.tf"]).exits(0).says("2 verified");
            assert!(!project.read("moved.tf").contains(".x"), "{}", project.read("moved.tf"));
        } else {
            project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified");
        }
        assert_eq!(project.counts(), only_destroys(0), "{name}");
    }
}
