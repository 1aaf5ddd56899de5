//! Each key that `tfrekey convert` writes names its own object, and is no secret.

use crate::converting::{NAMES, block, deployed};
use crate::project::Project;

const REORDERED: &str = r#"-var=names=["db", "web", "api"]"#;

/// A block that counts `var.names`.
fn counting(name: &str, body: &str) -> String {
    block(name, &format!("  count = length(var.names)\n  {body}"))
}

/// Instances that nothing but their users tells apart.
const TOKENS: &str = "resource \"random_id\" \"token\" {\n  count       = length(var.names)\n  byte_length = 8\n}\n";

fn with_names(code: &[&str]) -> Project {
    deployed("terraform", &[("main.tf", &(NAMES.to_owned() + &code.concat()))])
}

impl Project {
    /// The keys that a block's indexes move to, in order.
    fn keys_of(&self, block: &str) -> Vec<String> {
        let start = format!("  to   = {block}[\"");
        let moved = self.read("moved.tf");
        moved.lines().filter_map(|line| Some(line.strip_prefix(&start)?.trim_end_matches("\"]").into())).collect()
    }
}

#[test]
fn the_keys_follow_the_order_in_which_the_block_reads_its_list() {
    let locals = "locals {\n  alias = var.names\n  sorted = sort(local.alias)\n  flipped = reverse(var.names)\n}\n";
    for (value, keys) in [
        ("sort(var.names)[count.index]", ["api", "db", "web"]),
        ("md5(local.sorted[count.index])", ["api", "db", "web"]),
        ("element(tolist(toset(var.names)), count.index)", ["api", "db", "web"]),
        ("local.flipped[count.index]", ["db", "api", "web"]),
        ("[local.alias[count.index], var.names[(count.index + 1) % length(var.names)]]", ["web", "api", "db"]),
    ] {
        let project = with_names(&[locals, TOKENS, &counting("a", &format!("input = {value}"))]);
        project.convert(&["random_id.token"]).exits(0);
        assert_eq!([project.keys_of("terraform_data.a"), project.keys_of("random_id.token")], [keys; 2], "{value}");
        project.assert_only_moves();
        project.try_terraform(&["plan", r#"-var=names=["web", "api", "db", "web"]"#]).exits(1);
    }
}

#[test]
fn a_sort_is_seen_though_the_list_is_in_order_today() {
    let code = NAMES.replace("\"web\", \"api\", \"db\"", "\"b\", \"c\"")
        + &counting("a", "input = sort(var.names)[count.index]");
    let project = deployed("terraform", &[("main.tf", &code)]);
    project.convert(&["terraform_data.a"]).exits(0);
    project.write("terraform.tfvars", r#"names = ["b", "c", "a"]"#);
    assert_eq!((&project.counts()["create"], &project.counts()["update"]), (&1.into(), &0.into()));
}

#[test]
fn an_order_that_gives_no_keys_is_refused() {
    let locals = "locals {\n  digests = [for name in sort(var.names) : md5(name)]\n}\n";
    for value in ["local.digests[count.index]", "md5(var.names[length(var.names) - 1 - count.index])"] {
        let project = with_names(&[locals, &counting("a", &format!("input = {value}"))]);
        project.assert_refuses(&["terraform_data.a"], "reads the list in another order");
    }
}

#[test]
fn a_block_that_reads_another_order_keeps_its_count() {
    let plain = counting("a", "input = var.names[count.index]");
    let project = with_names(&[&plain, &counting("b", "input = sort(var.names)[count.index]")]);
    project.assert_refuses(&["terraform_data.a", "terraform_data.b"], "one after the other");
    project.convert(&["terraform_data.a"]).exits(0).says("the keys do not fit them");
    assert!(project.keys_of("terraform_data.b").is_empty());
    project.assert_only_moves();

    let taking = counting("b", "input = [sort(var.names)[count.index], random_id.token[count.index].hex]");
    with_names(&[&plain, TOKENS, &taking])
        .assert_refuses(&["terraform_data.a"], "unclear whose each random_id.token is");
}

#[test]
fn a_map_that_is_read_by_number_needs_a_key() {
    let map = "variable \"hosts\" {\n  default = { 0 = \"kilo\", 1 = \"alfa\" }\n}\n";
    let project = with_names(&[map, &block("a", "  count = length(var.hosts)\n  input = var.hosts[count.index]")]);
    let key = "lookup(var.hosts, count.index)";
    project.assert_refuses(&["terraform_data.a"], key);
    project.convert(&["terraform_data.a", "--key", key]).exits(0);
    assert_eq!(project.keys_of("terraform_data.a"), ["kilo", "alfa"]);
}

#[test]
fn an_object_that_goes_by_another_key_is_refused() {
    let other = "variable \"other\" {\n  default = [\"api\", \"db\", \"web\"]\n}\n";
    let project = with_names(&[other, &counting("a", "input = upper(var.other[count.index])")]);
    project.assert_refuses(&["terraform_data.a"], r#"would get the key "web", but it belongs to "api""#);

    let output = "output \"o\" {\n  value = zipmap(var.other, random_id.token[*].hex)\n}\n";
    with_names(&[other, TOKENS, output]).assert_refuses(&["random_id.token"], "according to the output o");
    let user =
        block("user", "  for_each = toset(var.other)\n  input = random_id.token[index(var.other, each.key)].hex");
    with_names(&[other, TOKENS, &user]).assert_refuses(&["random_id.token"], "according to terraform_data.user");
}

#[test]
fn a_key_goes_only_to_the_blocks_that_it_fits() {
    let lists = "locals {\n  public = [\"p1\", \"p2\", \"p3\"]\n  private = [\"q1\", \"q2\", \"q3\"]\n}\n";
    let project = with_names(&[
        lists,
        TOKENS,
        &counting("public", "input = [local.public[count.index], random_id.token[count.index].hex]"),
        &counting("private", "input = local.private[count.index]"),
        &counting("route", "input = [terraform_data.public[count.index].id, terraform_data.private[count.index].id]"),
    ]);
    project.convert(&["terraform_data.public", "--key", "local.public[count.index]"]).exits(0);
    let blocks = ["terraform_data.public", "random_id.token", "terraform_data.route", "terraform_data.private"];
    assert_eq!(blocks.map(|block| project.keys_of(block).len()), [3, 3, 3, 0]);
    project.assert_only_moves();
}

#[test]
fn an_edited_list_is_refused_whoever_shows_it() {
    let by_name = "  for_each = toset(var.names)\n  input = random_id.token[index(var.names, each.key)].hex";
    let ignoring = "\n  lifecycle {\n    ignore_changes  = all\n    prevent_destroy = true\n  }";
    for (user, cause) in [
        (counting("a", "input = var.names[count.index]"), "already plans to change terraform_data.a[0]"),
        (block("a", by_name), "already plans to change terraform_data.a[\"api\"]"),
        (block("a", "  input = md5(join(\",\", var.names))"), "already plans to change terraform_data.a,"),
        (block("a", "  input = [var.names, timestamp()]"), "already plans to change terraform_data.a,"),
        ("output \"o\" {\n  value = zipmap(var.names, random_id.token[*].hex)\n}\n".into(), "output.o"),
        (counting("a", &format!("triggers_replace = md5(var.names[count.index]){ignoring}")), "ignore_changes hides"),
        (block("a", &format!("{by_name}{ignoring}")), "ignore_changes hides"),
    ] {
        with_names(&[TOKENS, &user]).assert_refuses(&["random_id.token", "--", REORDERED], cause);
    }
}

#[test]
fn ignore_changes_is_taken_out_inside_a_module_and_in_json() {
    let call =
        "module \"m\" {\n  source = \"./m\"\n  count  = length(var.names)\n  name   = var.names[count.index]\n}\n";
    let module = r#"{"variable": {"name": {}}, "resource": {"terraform_data": {"db":
        {"input": "${var.name}", "lifecycle": {"ignore_changes": ["input"]}}}}}"#;
    let project = deployed("terraform", &[("main.tf", &(NAMES.to_owned() + call)), ("m/main.tf.json", module)]);
    let newcomer = r#"-var=names=["new", "api", "db"]"#;
    project.assert_refuses(&["module.m", "--", newcomer], "input of module.m[0].terraform_data.db");
    project.convert(&["module.m"]).exits(0);
}

#[test]
fn a_change_that_says_nothing_about_the_list_is_no_obstacle() {
    let settings = "variable \"image\" { default = \"v1\" }\nvariable \"sizes\" {\n  type = list(number)\n  default = [1, 2, 3]\n}\n";
    let server = "input = var.names[count.index]\n  triggers_replace = [var.image, timestamp(), var.sizes[count.index]]\n  \
                  lifecycle { ignore_changes = [triggers_replace] }";
    let monitor = block("monitor", "  input = var.image\n  triggers_replace = terraform_data.a[*].id");
    let project = with_names(&[settings, &counting("a", server), &monitor]);
    project.write("new.tf", block("new", "  for_each = toset(var.names)"));
    let run = project.convert(&["terraform_data.a", "--", "-var=image=v2", "-var=sizes=[2, 1, 9]"]).exits(0);
    run.says("the changes that were already pending");
}

#[test]
fn no_secret_becomes_a_key() {
    let module = "variable \"tokens\" { sensitive = true }\nlocals { plain = nonsensitive(var.tokens) }\n".to_owned()
        + &block("a", "  count = length(local.plain)\n  input = local.plain[count.index]");
    let call = "module \"m\" {\n  source = \"./m\"\n  tokens = [\"hunter2\", \"hunter3\"]\n}\n";
    // Only the provider marks this argument.
    let marked = "variable \"pems\" { default = [\"hunter4\", \"hunter5\"] }\n\
                  resource \"local_sensitive_file\" \"b\" {\n  count = length(var.pems)\n  \
                  content = var.pems[count.index]\n  filename = \"out/${count.index}\"\n}\n";
    let project = deployed("terraform", &[("main.tf", &[call, marked].concat()), ("m/main.tf", &module)]);
    for (block, cause) in
        [("module.m.terraform_data.a", "nonsensitive()"), ("local_sensitive_file.b", "hides as sensitive")]
    {
        assert!(!project.assert_refuses(&[block], cause).transcript().contains("hunter"));
    }
}

#[test]
fn the_diff_shows_no_secret() {
    let secret = "variable \"pin\" {\n  sensitive = true\n  default   = \"hunter2\"\n}\n";
    let body = "input = var.names[count.index]\n  triggers_replace = [sensitive(\"hunter3\"), \"${var.names[count.index]}:${var.pin}\"]";
    let project = with_names(&[secret, &counting("a", body)]);
    project.terraform(&["apply", "-auto-approve", "-var=pin=another-pin"]);
    let run = project.convert(&["terraform_data.a", "--", "-var=pin=another-pin"]).exits(0).says("(sensitive)");
    assert!(!run.transcript().contains("hunter"), "{}", run.transcript());
    assert_eq!(project.keys_of("terraform_data.a"), ["web", "api", "db"]);
}

#[test]
fn a_hidden_value_of_another_member_is_refused() {
    let ignoring = "\n  lifecycle { ignore_changes = [triggers_replace] }";
    let addresses = "locals {\n  addresses = { web = \"10.0.0.1\", api = \"10.0.0.2\", db = \"10.0.0.3\" }\n}\n";
    for (hidden, applied, edited) in [
        ("\"prod-${var.names[count.index]}\"", r#"["db", "api-v2", "api"]"#, r#"["db", "api"]"#),
        ("lower(replace(var.names[count.index], \" \", \"-\"))", r#"["Acme Corp", "Init Tech"]"#, r#"["Init Tech"]"#),
        ("local.addresses[var.names[count.index]]", r#"["web", "api", "db"]"#, r#"["api", "db"]"#),
    ] {
        let body = format!("input = var.names[count.index]\n  triggers_replace = {hidden}{ignoring}");
        let code = NAMES.to_owned() + addresses + &counting("a", &body);
        let project = deployed("terraform", &[("main.tf", &code), ("terraform.tfvars", &format!("names = {applied}"))]);
        project.write("terraform.tfvars", format!("names = {edited}"));
        project.apply();
        project.assert_refuses(&["terraform_data.a"], "ignore_changes hides");
    }
}

#[test]
fn a_short_value_or_a_hash_says_whose_an_object_is() {
    let ports = "resource \"random_integer\" \"port\" {\n  count = length(var.names)\n  min = 20000\n  max = 60000\n}\n\
                 output \"o\" { value = zipmap([\"api\", \"db\", \"web\"], random_integer.port[*].result) }\n";
    with_names(&[ports]).assert_refuses(&["random_integer.port"], "according to the output o");
    for (list, status) in [("sort(var.names)", 2), ("var.names", 0)] {
        let user = format!(
            "  for_each = {{ for i, name in {list} : name => i }}\n  input = md5(random_id.token[each.value].hex)"
        );
        with_names(&[TOKENS, &block("user", &user)]).convert(&["random_id.token"]).exits(status);
    }
}

#[test]
fn an_optional_name_is_no_key() {
    let disks =
        "variable \"disks\" {\n  type = list(object({ name = optional(string) }))\n  default = [{ name = \"a\" }]\n}\n";
    let project =
        with_names(&[disks, &block("a", "  count = length(var.disks)\n  input = var.disks[count.index].name")]);
    project.assert_refuses(&["terraform_data.a"], "name is optional");
    project.convert(&["terraform_data.a", "--key", "var.disks[count.index].name"]).exits(0);
}

#[test]
fn fixed_keys_do_not_suit_a_workspace_that_may_read_them_in_another_order() {
    let zones = "variable \"offset\" { default = 0 }\nlocals { zones = [\"east\", \"west\"] }\n";
    let body = "  count = length(local.zones)\n  input = element(local.zones, count.index + var.offset)";
    let project = with_names(&[zones, &block("a", body)]);
    project.terraform(&["workspace", "new", "prod"]);
    project.apply();
    project.assert_refuses(&["terraform_data.a"], "default");
}

#[test]
fn code_that_lays_a_list_beside_the_instances_says_whose_they_are() {
    for pairing in [
        "zipmap(sort(var.names), random_id.token[*].hex)",
        "[for i, name in sort(var.names) : \"${name}:${md5(random_id.token[i].hex)}\"]",
    ] {
        let project = with_names(&[TOKENS, &format!("locals {{\n  unused = {pairing}\n}}\n")]);
        project.convert(&["random_id.token"]).exits(0);
        assert_eq!(project.keys_of("random_id.token"), ["api", "db", "web"]);
    }
    let logins =
        "locals {\n  by_login = zipmap(sort([for name in var.names : upper(name)]), random_id.token[*].hex)\n}\n";
    with_names(&[TOKENS, logins]).assert_refuses(&["random_id.token"], "another order");
}

#[test]
fn an_uncommitted_edit_that_no_value_shows_is_refused() {
    let project = with_names(&[TOKENS]);
    let commit = "git init -q; git add main.tf; git -c user.name=a -c user.email=a@example.com commit -qm list";
    project.run("sh", &["-c", commit]).exits(0);
    project.write("main.tf", project.read("main.tf").replace(r#""web", "api""#, r#""api", "web""#));
    project.assert_refuses(&["random_id.token"], "differs from the last commit");
    project.run("sh", &["-c", commit]).exits(0);
    project.write(".gitignore", "moved.tf\n");
    project.assert_refuses(&["random_id.token"], "git ignores moved.tf");
    project.write(".gitignore", "");
    project.convert(&["random_id.token"]).exits(0);
}

#[test]
fn a_credential_is_no_key_though_nothing_marks_it() {
    for value in ["{ password = var.names[count.index] }", "md5(sensitive(var.names[count.index]))"] {
        with_names(&[&counting("a", &format!("input = {value}"))])
            .assert_refuses(&["terraform_data.a"], "shown in addresses");
    }
}

#[test]
fn a_name_beside_a_secret_a_shared_word_and_a_timestamp_are_no_obstacle() {
    let passwords = "resource \"random_password\" \"p\" {\n  count = length(var.names)\n  length = 12\n  keepers = { tier = \"db\" }\n}\n";
    let file = "resource \"local_sensitive_file\" \"users\" {\n  filename = \".terraform/users\"\n  \
                content = join(\" \", formatlist(\"%s:%s\", var.names, random_password.p[*].result))\n}\n";
    let beside = counting("a", "input = [var.names[count.index], random_password.p[count.index].result]");
    let always = counting("a", "triggers_replace = { at = timestamp(), name = var.names[count.index] }");
    for user in ["", file, &beside, &always] {
        with_names(&[passwords, user]).convert(&["random_password.p"]).exits(0);
    }
}

#[test]
fn the_diff_hides_credentials_however_they_are_written() {
    let connection = "input = var.names[count.index]\n  connection {\n    host = var.names[count.index]\n    \
                      password = true ? \"hunter2\" : \"${var.names[count.index]}-hunter3\"\n    \
                      private_key = <<-EOT\n      hunter4\n    EOT\n  }";
    let run = with_names(&[&counting("a", connection)]).convert(&["terraform_data.a"]).exits(0).says("(sensitive)");
    assert!(!run.transcript().contains("hunter"), "{}", run.transcript());
}

#[test]
fn a_key_that_is_in_a_random_value_by_chance_names_nothing() {
    let code = "resource \"random_string\" \"s\" {\n  count = length(var.names)\n  length = 6\n}\n\
                output \"all\" { value = random_string.s[*].result }\n";
    let project = with_names(&[code]);
    project.terraform(&["state", "rm", "random_string.s[0]"]);
    project.terraform(&["import", "random_string.s[0]", "x!db$7"]);
    project.apply();
    project.convert(&["random_string.s"]).exits(0);
}

#[test]
fn a_suggested_key_works_when_it_is_pasted() {
    for (rules, keys) in [
        ("[{ port = 443, action = \"allow\" }, { port = 80, action = \"allow\" }]", ["443", "80"]),
        ("[{ port = 443, action = \"allow\" }, { port = 443, action = \"allow\" }]", ["0", "1"]),
    ] {
        let variable = format!(
            "variable \"rules\" {{\n  type = list(object({{ action = string, port = number }}))\n  default = {rules}\n}}\n"
        );
        let body =
            "  count = length(var.rules)\n  input = [var.rules[count.index].action, var.rules[count.index].port]";
        let project = deployed("terraform", &[("main.tf", &(variable + &block("a", body)))]);
        let refusal = project.assert_refuses(&["terraform_data.a"], "This key has been tried");
        let option = refusal.stderr.lines().find(|line| line.starts_with("  --key ")).unwrap();
        project.run("sh", &["-c", &format!("tfrekey convert terraform_data.a --yes {option}")]).exits(0);
        assert_eq!(project.keys_of("terraform_data.a"), keys);
        project.assert_only_moves();
    }
}
