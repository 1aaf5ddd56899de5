//! What `-o` must not write over.

use std::fs::hard_link;
use std::os::unix::fs::symlink;

use crate::sandbox::Sandbox;

const CONTENT: &str = "region = \"north\"\n";

#[test]
fn code_and_variables_are_spared_under_every_name() {
    let sandbox = Sandbox::of("list-to-set");
    let files =
        ["a.tf.json", "A.TFVARS", "terragrunt.hcl", "root.hcl", "s3.tfbackend", "far/b.auto.tfvars.json", "values"];
    files.iter().for_each(|file| sandbox.write(file, CONTENT));
    symlink("far/b.auto.tfvars.json", sandbox.path("near")).unwrap();
    symlink("near", sandbox.path("link")).unwrap();
    symlink("values", sandbox.path("linked.tfvars")).unwrap();
    hard_link(sandbox.path("root.hcl"), sandbox.path("twin")).unwrap();
    for file in files.iter().chain(&["link", "twin"]) {
        for format in ["json", "moved"] {
            let advice =
                if (*file, format) == ("a.tf.json", "moved") { "name a new file" } else { "Name another file" };
            sandbox.on_files("plan", &["--format", format, "-o", file]).exits(1).says(advice);
            assert_eq!(sandbox.read(file), CONTENT);
        }
    }
    symlink("new.tf", sandbox.path("dangling")).unwrap();
    sandbox.on_files("plan", &["-o", "dangling"]).exits(1).says("new.tf");
}

#[test]
fn this_run_s_variables_are_spared_whatever_their_name() {
    let sandbox = Sandbox::of("list-to-set");
    sandbox.write("prod.json", "{}");
    sandbox
        .tfrekey(&["plan", "-o", "prod.json", "--", "-var-file", "./prod.json"])
        .exits(1)
        .says("this run's variables");
}

#[test]
fn a_hard_link_elsewhere_keeps_its_content() {
    let sandbox = Sandbox::of("list-to-set");
    sandbox.write("far/prod.tfvars", CONTENT);
    hard_link(sandbox.path("far/prod.tfvars"), sandbox.path("report")).unwrap();
    sandbox.on_files("plan", &["--format", "json", "-o", "report"]).exits(0);
    assert_eq!(
        (sandbox.read("far/prod.tfvars"), &sandbox.json("report")["format_version"]),
        (CONTENT.into(), &1.into())
    );
}

#[test]
fn blocks_can_be_added_to_a_file_of_blocks_by_any_name() {
    let sandbox = Sandbox::of("list-to-set");
    for said in ["Wrote", "Nothing to add"] {
        sandbox.on_files("plan", &["--format", "moved", "-o", "moves.hcl"]).exits(0).says(said);
    }
}
