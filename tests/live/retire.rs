//! After `tfrekey retire`, the next plan destroys the member's objects and changes no other member.

#[path = "../../src/rewrite/pools/generated.rs"]
mod generated;

use generated::Generated;
use itertools::Itertools;
use serde_json::json;

use crate::converting::{NAMES, block, deployed};
use crate::project::Project;
use crate::retiring::{API, WEB, servers};
use crate::sandbox::STATE;

/// Retires the first member by its index, applies that, and retires the second by its key.
fn retire_two_members(program: &str, pool: &Generated) {
    let files: Vec<_> = pool.files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let project = deployed(program, &files);
    let module = if pool.folder.is_empty() { "" } else { "module.pool." };
    let objects = |key: String| Vec::from_iter(pool.blocks.iter().map(|block| format!("{module}{block}[{key}]")));
    let proxy = format!("{module}terraform_data.proxy");
    let ids = [0, 1].map(|index| project.ids(&objects(index.to_string())));

    project.retire(&[&objects("0".into())[0]]).exits(0).says(&format!("update {proxy}"));
    project.assert_destroys(&ids[0], &[&proxy]);
    project.apply();
    project.retire(&[&objects(json!(pool.keys[1]).to_string())[0]]).exits(0);
    project.assert_destroys(&ids[1], &[&proxy]);
}

/// The generated pools whose members have several objects.
fn pools() -> impl Iterator<Item = Generated> {
    (0..100).map(Generated::new).filter(|pool| pool.blocks.len() > 1)
}

#[test]
fn members_leave_one_by_one_wherever_the_list_is_set() {
    // The names of the files and the kind of the first block tell the five places apart.
    let place = |pool: &Generated| (pool.files.keys().join(" "), pool.files["main.tf"].starts_with("locals"));
    let pools: Vec<_> = pools().filter(|pool| !pool.has_result).unique_by(place).collect();
    assert_eq!(pools.len(), 5);
    pools.iter().for_each(|pool| retire_two_members("terraform", pool));
}

#[test]
fn members_leave_though_a_value_depends_on_the_size_of_the_pool() {
    retire_two_members("terraform", &pools().find(|pool| pool.has_result).unwrap());
}

#[test]
fn members_leave_with_opentofu() {
    retire_two_members("tofu", &pools().last().unwrap());
}

#[test]
fn a_dry_run_shows_the_diff_and_no_run_writes_the_state() {
    let project = deployed("terraform", &[("main.tf", &servers())]);
    let (before, ids) = (project.contents(), project.ids(&API));
    let dry_run = project.assert_keeps(&[API[0], "--dry-run"], 0, "Retiring api destroys its 2 objects");
    assert!(dry_run.stdout.lines().any(|line| line.starts_with('+') && line.contains("for_each")));

    assert_eq!(project.retire(&[API[0]]).exits(0).stdout, dry_run.stdout);
    let after = project.contents();
    assert_eq!(after.keys().collect_vec(), ["main.tf", "moved.tf", STATE]);
    assert_eq!(after[STATE], before[STATE]);
    project.assert_destroys(&ids, &[]);
}

#[test]
fn a_second_member_leaves_before_the_first_is_applied() {
    let project = deployed("terraform", &[("main.tf", &servers())]);
    project.assert_retires(&[WEB[0]], &WEB);
    project.assert_keeps(&[WEB[0]], 2, "has left the code already");
    // The index is the one in the state, although `api` now comes first in the list.
    project.assert_retires(&[API[1]], &[WEB, API].concat()).says("Retiring api destroys its 2 objects");
}

#[test]
fn keep_inputs_leaves_the_variable_and_its_file_alone() {
    let names = "names = [\"web\", \"api\", \"db\", \"mail\"]\n";
    let project = deployed("terraform", &[("main.tf", &servers()), ("terraform.tfvars", names)]);
    project.assert_retires(&[API[0], "--keep-inputs"], &API).says("retired_names");
    assert_eq!(project.read("terraform.tfvars"), names);
    assert!(project.read("main.tf").starts_with(NAMES));
}

#[test]
fn a_list_from_the_shell_s_environment_keeps_its_type() {
    let mut project = Project::new("terraform");
    project.sandbox.variables.push(("TF_VAR_names", r#"["mail", "shop", "wiki"]"#.into()));
    project.write("main.tf", servers());
    project.init();
    project.apply();
    project.assert_retires(&[WEB[0]], &WEB).says("Retiring mail").says("retired_names");
    assert!(project.read("main.tf").starts_with(NAMES));
}

#[test]
fn a_module_that_counts_the_ids_gains_a_variable_for_the_keys() {
    let call = "module \"balancer\" {\n  source     = \"./balancer\"\n  server_ids = terraform_data.server[*].id\n}\n";
    let module = "variable \"server_ids\" {\n  type = list(string)\n}\n".to_owned()
        + &block("target", "  count = length(var.server_ids)\n  triggers_replace = var.server_ids[count.index]");
    let project = deployed("terraform", &[("main.tf", &(servers() + call)), ("balancer/main.tf", &module)]);
    let target = "module.balancer.terraform_data.target";
    project.assert_retires(&[WEB[0]], &[WEB[0], WEB[1], &format!("{target}[0]")]);
    assert!(project.read("balancer/main.tf").contains("variable \"server_keys\""));

    project.apply();
    let api = ["terraform_data.server", "terraform_data.disk", target].map(|block| format!("{block}[\"api\"]"));
    project.assert_retires(&[&api[0]], &api.each_ref().map(String::as_str));
}

#[test]
fn a_secret_beside_the_list_is_not_in_the_diff() {
    let code = servers() + "variable \"pin\" {\n  sensitive = true\n}\nvariable \"admin_password\" {}\n";
    let values = "pin = \"hunter2\"\nnames = [\"web\", \"api\", \"db\"]\nadmin_password = \"hunter3\"\n";
    let project = deployed("terraform", &[("main.tf", &code), ("terraform.tfvars", values)]);
    let run = project.assert_retires(&[API[0]], &API).says("+++ terraform.tfvars");
    assert!(!run.transcript().contains("hunter"), "{}", run.transcript());
    assert_eq!(project.read("terraform.tfvars").matches("hunter").count(), 2);
}

#[test]
fn a_large_pool_gets_local_values_and_still_loses_members() {
    let names = format!("names = {}\n", json!(Vec::from_iter((0..102).map(|number| format!("host{number}x")))));
    let server = "  count = length(var.names)\n  input = { name = var.names[count.index], port = 8000 + count.index }";
    let code =
        NAMES.to_owned() + &block("server", server) + "output \"ids\" {\n  value = terraform_data.server[*].id\n}\n";
    let project = deployed("terraform", &[("main.tf", &code), ("terraform.tfvars", &names)]);
    let servers = ["terraform_data.server[1]", "terraform_data.server[50]"];
    project.assert_retires(&servers[..1], &servers[..1]);
    assert!(project.read("main.tf").contains("for_each = local.server_by_key\n"), "{}", project.read("main.tf"));
    project.assert_retires(&servers[1..], &servers);
}

#[test]
fn a_loop_that_numbers_the_members_keeps_each_one_s_number() {
    let outputs = r#"
locals {
  ranges = cidrsubnets("10.0.0.0/8", 8, 8, 8)
  names  = terraform_data.server[*].output
}
output "by_instance" { value = { for i, server in terraform_data.server : server.output => local.ranges[i] } }
output "by_local" { value = { for i, name in local.names : name => 8000 + i... } }
output "by_range" { value = [for i in range(length(terraform_data.server)) : "${local.names[i]} ${i}"] }
output "text" { value = "%{for i, name in local.names~} ${name}=${i},%{endfor~}" }
"#;
    let server = block("server", "  count = length(var.names)\n  input = var.names[count.index]");
    for flags in [&[][..], &["--keep-inputs"]] {
        let project = deployed("terraform", &[("main.tf", &format!("{NAMES}{server}{outputs}"))]);
        project.assert_retires(&[&[WEB[0]], flags].concat(), &WEB[..1]);
        let planned = project.plan()["output_changes"].take();
        assert_eq!(
            ["by_instance", "by_local", "by_range", "text"].map(|name| &planned[name]["after"]),
            [
                &json!({"api": "10.1.0.0/16", "db": "10.2.0.0/16"}),
                &json!({"api": [8001], "db": [8002]}),
                &json!(["api 1", "db 2"]),
                &json!("api=1,db=2,")
            ]
        );
    }
}

#[test]
fn a_list_that_is_zipped_with_the_instances_loses_the_member_s_item() {
    let zones = "locals { zones = split(\",\", \"east,west,north\") }\n";
    let output = "output \"zones\" { value = zipmap(terraform_data.server[*].output.name, local.zones) }\n";
    let project = deployed("terraform", &[("main.tf", &format!("{}{zones}{output}", servers()))]);
    project.assert_retires(&[API[0]], &API);
    assert_eq!(project.plan()["output_changes"]["zones"]["after"], json!({"web": "east", "db": "north"}));
}

#[test]
fn a_member_takes_its_share_of_a_block_that_has_several_instances_for_each() {
    for (count, server, [of_web, of_db]) in [
        ("length(var.names) * 2", "floor(count.index / 2)", [[0, 1], [4, 5]]),
        ("2 * length(terraform_data.server)", "count.index % length(var.names)", [[0, 3], [2, 5]]),
    ] {
        let port =
            block("port", &format!("  count = {count}\n  input = [terraform_data.server[{server}].id, count.index]"));
        let project = deployed("terraform", &[("main.tf", &(servers() + &port))]);
        let objects = |index: usize, ports: [usize; 2]| {
            let own = ["server", "disk"].map(|name| format!("terraform_data.{name}[{index}]"));
            [own, ports.map(|port| format!("terraform_data.port[{port}]"))].concat()
        };
        let (web, db) = (project.ids(&objects(0, of_web)), project.ids(&objects(2, of_db)));
        let run = project.retire(&[WEB[0]]).exits(0).says("Retiring web destroys its 4 objects");
        assert!(!run.stdout.contains("keep the member's item"), "{}", run.stdout);
        project.assert_destroys(&web, &[]);
        project.apply();
        project.retire(&["terraform_data.server[\"db\"]"]).exits(0);
        project.assert_destroys(&db, &[]);
    }
}
