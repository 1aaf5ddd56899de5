//! Where a member cannot leave alone, `tfrekey retire` says why and changes no file.

use crate::converting::{block, deployed};
use crate::retiring::{WEB, servers};

#[test]
fn a_block_that_is_dealt_over_the_members_is_named_as_the_cause() {
    let jobs = block("job", "  count = 5\n  input = element(terraform_data.server[*].id, count.index)");
    let project = deployed("terraform", &[("main.tf", &servers()), ("jobs.tf", &jobs)]);
    // The second job runs on `api` today, and would pass to `db`.
    let refusal = project.assert_keeps(&[WEB[0]], 2, "removing web would also change");
    refusal.says("update terraform_data.job[1] (jobs.tf:1): it belongs to \"api\"");
}

#[test]
fn prevent_destroy_is_named_with_its_file_and_line() {
    let body = "  count = length(var.names)\n  input = var.names[count.index]\n  \
                lifecycle {\n    prevent_destroy = true\n  }";
    let project = deployed("terraform", &[("main.tf", &servers()), ("volumes.tf", &block("volume", body))]);
    project.assert_keeps(&[WEB[0]], 2, "volumes.tf:5: prevent_destroy").says("terraform_data.volume[\"web\"]");

    project.write("volumes.tf", project.read("volumes.tf").replace("true", "false"));
    project.assert_retires(&[WEB[0]], &[WEB[0], WEB[1], "terraform_data.volume[0]"]);
}

#[test]
fn an_address_that_names_no_member_is_an_error() {
    let project = deployed("terraform", &[("main.tf", &(servers() + &block("single", "")))]);
    for (address, cause) in [
        ("terraform_data.server", "is a whole block"),
        ("terraform_data.single", "is no member of a pool"),
        ("terraform_data.sever[0]", "terraform_data.server"),
        ("terraform_data.server[3]", "the plan has no object at terraform_data.server[3]"),
        ("terraform_data.server[", "terraform_data.server["),
    ] {
        project.assert_keeps(&[address], 1, cause);
    }
    // One bad address stops the good one too.
    project.assert_keeps(&[WEB[0], "terraform_data.server[3]"], 1, "terraform_data.server[3]");
    project.assert_keeps(&[], 1, "ADDRESS");
}

#[test]
fn nothing_is_written_without_a_yes() {
    let project = deployed("terraform", &[("main.tf", &servers())]);
    let before = project.contents();
    project.tfrekey(&["retire", WEB[0]]).exits(2).says("Add --yes");
    assert_eq!(project.contents(), before);
}

#[test]
fn an_object_that_is_made_from_the_pool_s_size_is_not_replaced() {
    let next = block("next", "  triggers_replace = cidrsubnet(\"10.0.0.0/16\", 8, length(var.names))");
    let project = deployed("terraform", &[("main.tf", &(servers() + &next))]);
    project.assert_retires(&[WEB[0]], &WEB).says("retired_names");
}

#[test]
fn an_object_that_takes_a_member_by_its_index_keeps_that_member() {
    let primary = block("primary", "  triggers_replace = sha1(var.names[1])");
    let project = deployed("terraform", &[("main.tf", &(servers() + &primary))]);
    project.assert_retires(&[WEB[0]], &WEB);
}

#[test]
fn a_validation_that_forbids_a_smaller_pool_is_not_got_round() {
    let validation = "  validation {\n    condition     = length(var.names) % 2 == 1\n    \
                      error_message = \"A quorum needs an odd number.\"\n  }\n  type ";
    let project = deployed("terraform", &[("main.tf", &servers().replacen("  type ", validation, 1))]);
    project.assert_keeps(&[WEB[0]], 2, "A quorum needs an odd number.").says("does not allow");
}

#[test]
fn another_call_that_shares_the_default_keeps_its_members() {
    let calls = "module \"a\" {\n  source = \"./pool\"\n}\nmodule \"b\" {\n  source = \"./pool\"\n}\n";
    let project = deployed("terraform", &[("main.tf", calls), ("pool/main.tf", &servers())]);
    let objects = WEB.map(|object| format!("module.a.{object}"));
    project.assert_retires(&[&objects[0]], &[&objects[0], &objects[1]]);
}

#[test]
fn a_list_that_keeps_the_member_s_item_is_named() {
    let secrets = "variable \"secrets\" {\n  sensitive = true\n  default   = [\"one1\", \"two2\", \"three3\"]\n}\n";
    let code = servers().replace("port = 8000 + count.index", "secret = var.secrets[count.index]") + secrets;
    let project = deployed("terraform", &[("main.tf", &code)]);
    project.assert_retires(&[WEB[0]], &WEB).says("These keep the member's item").says("var.secrets");
}

#[test]
fn a_caller_that_pairs_the_members_by_position_is_named() {
    let pool = servers() + "output \"ids\" { value = terraform_data.server[*].id }\n";
    let call = "module \"pool\" { source = \"./pool\" }\n";
    let ports = "{ for i, id in module.pool.ids : id => 7000 + i }";
    for (user, cause) in [
        (format!("output \"ports\" {{ value = {ports} }}\n"), "output.ports: it would give"),
        (block("proxy", &format!("  input = {ports}")), "its input would give"),
    ] {
        let project = deployed("terraform", &[("main.tf", &format!("{call}{user}")), ("pool/main.tf", &pool)]);
        project.assert_keeps(&["module.pool.terraform_data.server[0]"], 2, cause);
    }
}
