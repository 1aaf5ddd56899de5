use proptest::prelude::*;

use super::*;
use crate::code::{File, FileKind, Module};

/// Each with the blocks to name.
const SAMPLES: [(&str, &str, &[&str]); 4] = [
    ("references.tf", include_str!("samples/references.tf"), &["a.web"]),
    ("switches.tf", include_str!("samples/switches.tf"), &["a.typed", "a.mixed", "module.nullable"]),
    ("collections.tf", include_str!("samples/collections.tf"), &["data.a.entry", "a.zone", "a.sorted", "a.joined"]),
    ("strings.tf.json", include_str!("samples/strings.tf.json"), &["a.web"]),
];

fn module(name: &str, code: &str) -> Option<Module> {
    Some(Module::new(vec![File::parse(name.into(), FileKind::of(name)?.1, code).ok()?], Vec::new()))
}

fn groups<'m>(module: &'m Module, names: &[&str], key: Option<&str>) -> Result<Vec<Group<'m>>, Refusal> {
    let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
    module.groups(
        "".as_ref(),
        &names,
        &names.iter().filter_map(|name| Some((name.clone(), key?.into()))).collect(),
        false,
    )
}

/// The items are strings, unless the code says otherwise.
fn converted(module: &Module, names: &[&str], key: Option<&str>) -> Result<String, Refusal> {
    let mut groups = groups(module, names, key)?;
    groups.iter_mut().enumerate().for_each(|(number, group)| group.number = number);
    let facts = groups.iter().map(|group| {
        let items = group.items_by_code().ok().flatten().or(Some(Items::Strings));
        (
            group,
            vec![Facts {
                keys: vec!["x".into(), "y".into()],
                is_on: vec![true; group.blocks.len()],
                items,
                ..Facts::default()
            }],
        )
    });
    Ok(rewrite(module, &facts.collect::<Vec<_>>(), &BTreeSet::new(), BTreeSet::new())?.into_values().collect())
}

fn new_code(code: &str, key: Option<&str>) -> Result<String, Refusal> {
    converted(&module("main.tf", code).unwrap(), &["a.b"], key)
}

fn snapshot(name: &str, text: &str) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
    insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(format!("convert-{}", name.split('.').next().unwrap()), text);
    });
}

#[test]
fn every_use_is_rewritten() {
    for (file, code, names) in SAMPLES {
        snapshot(file, &converted(&module(file, code).unwrap(), names, None).unwrap());
    }
}

#[test]
fn a_key_is_of_an_item_of_another_list_or_of_the_index() {
    let code = "resource \"a\" \"b\" {\n  count = length(var.rules)\n  all = [var.rules[count.index], count.index]\n}\noutput \"o\" {\n  value = [a.b[0].id, a.b[*].id]\n}\n";
    let keys = [
        "var.rules[count.index].id",
        r#""${var.rules[count.index].to}/${lookup(var.rules[count.index], "port")}""#,
        "element(var.names, count.index)",
        r#""${var.rules[count.index].to}-${count.index % 2}""#,
    ];
    snapshot("keys", &keys.map(|key| format!("# {key}\n{}", new_code(code, Some(key)).unwrap())).join("\n"));
}

#[test]
fn a_list_of_keys_that_may_be_null_is_not_read_for_a_count_of_zero() {
    let code = "variable \"names\" {\ndefault = null\n}\nresource \"a\" \"b\" {\ncount = var.size\n}\n";
    let new = new_code(code, Some("var.names[count.index]")).unwrap();
    assert!(new.contains("var.size > 0 ? ") && new.contains("slice(var.names, 0, var.size)"), "{new}");
}

fn counted_by(count: &str, value: &str) -> String {
    format!("resource \"a\" \"b\" {{\n  count = {count}\n  v = {value}\n}}\n")
}

#[test]
fn a_list_is_read_only_where_the_old_code_read_it() {
    let cases = [
        ("try(length(var.pool.names), 0)", "var.pool.names[count.index]", None),
        ("var.size", "var.pool.names[count.index]", Some("var.pool.names[count.index]")),
        ("var.size", "element(var.zones, count.index)", Some("element(var.zones, count.index)")),
        ("var.size", "try(var.disks[count.index].size, 1)", Some("var.disks[count.index].name")),
        ("max(1, length(var.names))", "1", Some("var.names[count.index]")),
    ];
    let new =
        cases.map(|(count, value, key)| format!("# {count}\n{}", new_code(&counted_by(count, value), key).unwrap()));
    snapshot("short-lists", &new.join("\n"));
}

#[test]
fn a_number_gets_the_key_that_the_code_suggests() {
    let either = "var.on ? length(var.a) : length(var.b)";
    for (count, value, key) in [
        (
            either,
            "var.on ? var.a[count.index] : var.b[count.index].name",
            "(var.on ? var.a[count.index] : var.b[count.index].name)",
        ),
        ("var.on ? length(var.a) : 3", "1", "(var.on ? var.a[count.index] : count.index)"),
        ("var.on ? 1 : length(var.a)", "element(var.a, count.index)", "var.a[count.index]"),
        ("3", "[var.zones[count.index], var.names[count.index]]", "var.names[count.index]"),
        ("3", "var.on ? var.names[count.index] : element(var.hostnames, count.index)", "count.index"),
        ("3", r#"{ disk = "disk-${count.index}", Name = "web-${count.index + 1}" }"#, r#""web-${count.index + 1}""#),
        ("3", r#""${var.stage}-web-${count.index}.${var.domain}""#, r#""web-${count.index}""#),
        ("3", r#"format("db%02d", count.index)"#, r#"format("db%02d", count.index)"#),
        ("3", r#"["${var.name}-${count.index}", "zone-${count.index % 2}", "10.0.0.${count.index}"]"#, "count.index"),
    ] {
        let module = module("main.tf", &counted_by(count, value)).unwrap();
        assert_eq!(groups(&module, &["a.b"], None).unwrap()[0].key_option.as_ref().unwrap().code(), key);
    }
    let refusal = new_code(&counted_by(either, "1"), Some("var.a[count.index]")).unwrap_err();
    assert!(refusal.wants_key && refusal.problem.contains("only one"), "{refusal}");
}

#[test]
fn a_key_that_the_code_can_do_without_is_not_chosen() {
    let typed = "variable \"l\" {\n  type = list(object({ name = string }))\n}\n";
    let untyped = "variable \"l\" {\n  default = [{ name = \"x\" }]\n}\n";
    for (variable, value, is_refused) in [
        ("", "var.l[count.index] != null ? var.l[count.index] : 1", true),
        (typed, "coalesce(var.l[count.index].name, 1)", true),
        (untyped, "try(var.l[count.index].name, 1)", true),
        (untyped, "lookup(var.l[count.index], \"name\", 1)", true),
        (typed, "lookup(var.l[count.index], \"name\", 1)", false),
        (untyped, "coalesce(var.l[count.index].size, 1)", false),
    ] {
        let code = variable.to_owned() + &counted_by("length(var.l)", value);
        let refusal = new_code(&code, None).err().filter(|refusal| refusal.problem.contains("would have no key"));
        assert_eq!(refusal.is_some(), is_refused, "{value}");
        assert!(new_code(&code, Some("var.l[count.index].name")).is_ok());
    }
}

#[test]
fn equal_numbers_are_in_step_only_by_a_reference() {
    let block = |name: &str, value: &str| format!("resource \"a\" \"{name}\" {{\n  count = 3\n  v = {value}\n}}\n");
    let module =
        module("main.tf", &[block("b", "1"), block("c", "a.b[count.index].id"), block("d", "1")].concat()).unwrap();
    let groups = groups(&module, &["a.b"], Some("var.names[count.index]")).unwrap();
    assert_eq!(groups[0].blocks.iter().map(|block| &block.name).collect::<Vec<_>>(), ["a.b", "a.c"]);
}

#[test]
fn an_iterator_is_not_named_after_a_label_that_is_no_name() {
    let code = "resource \"a\" \"b\" {\ncount = length(var.x)\ndynamic \"[*]\" {\niterator = each\n}\n}\n";
    assert!(new_code(code, None).unwrap().contains("iterator = item\n"));
}

#[test]
fn a_comment_within_an_interpolation_is_kept() {
    let native =
        "resource \"a\" \"b\" {\ncount = \"${/* 1 */ length(var.x)}\"\nv = \"#${var.x[/* 2 */ count.index]}\"\n}\n";
    let new = new_code(native, None).unwrap();
    assert!(
        new.ends_with("{\n/* 1 */\nfor_each = { for b in var.x : b => b }\n/* 2 */\nv = \"#${each.value}\"\n}\n"),
        "{new}"
    );
    let json = module("a.tf.json", r#"{"resource": {"a": {"b": {"count": "${length(/* 1 */var.x)}"}}}}"#).unwrap();
    assert!(converted(&json, &["a.b"], None).unwrap().contains(r#""${/* 1 */\n{ for b in var.x : b => b }}""#));
}

#[test]
fn what_cannot_be_rewritten_is_refused_with_its_line() {
    let listed = "count = length(var.names)";
    for (count, body, line, cause) in [
        ("count = var.on ? 1 : 0", "", 2, "one instance or none"),
        ("", "", 1, "has no count"),
        (listed, "provisioner \"p\" {\n when = destroy\n command = count.index\n}", 5, "destroy provisioner"),
        (
            listed,
            "connection {\n port = count.index\n}\nprovisioner \"p\" {\n when = destroy\n}",
            4,
            "destroy provisioner",
        ),
        (listed, "lifecycle {\n replace_triggered_by = [a.c[count.index]]\n}", 4, "keeps its count"),
        (listed, "}\nresource \"a\" \"c\" {\nlifecycle {\n replace_triggered_by = [a.b[0]]\n}", 6, "member leaves"),
        (listed, "v = [for each in var.other : var.names[count.index]]", 3, "hides `each`"),
    ] {
        let refusal = new_code(&format!("resource \"a\" \"b\" {{\n{count}\n{body}\n}}\n"), None).unwrap_err();
        assert!(refusal.problem.contains(cause), "{refusal}");
        assert_eq!(refusal.position.unwrap().line, line, "{cause}");
    }
}

/// Code that must stay as it is, though much of it looks like a use.
const UNTOUCHED: &[&str] = &[
    "# a.b[0], count.index ü\n",
    "/* a.b[*].id\n */\n",
    "\n",
    "\tv# =   \"a.b[0] $${count.index} \\u00fc é\" // x\n",
    "v#=<<-EOT\n\t\ta.b.0 %%{if}\n\t ${ var.x }\n\tEOT\n",
    "v# = [ for a in var.x:a.b ]\n",
    "v# = 1.50e3+a.bb[0]. id*-2\n",
];
/// Old and new.
const USES: &[(&str, &str)] = &[
    ("v#  =  [ /* é */ var.names[count.index] ,1 ] # c\n", "v#  =  [ /* é */ each.value ,1 ] # c\n"),
    ("v# = \"ü${~ element(var.names,count.index) ~}\\n\"\n", "v# = \"ü${~ each.value ~}\\n\"\n"),
    ("v# = <<-EOT\n\té ${1+2*count.index-3}\n\tEOT\n", "v# = <<-EOT\n\té ${1+2*count.index-3}\n\tEOT\n"),
    (
        "v# = <<-EOT\n\té ${1+2*count.index - 3}\n\tEOT\n",
        "v# = <<-EOT\n\té ${1+2*index(var.names, each.value) - 3}\n\tEOT\n",
    ),
    (
        "v# = f(\n a.b.*.id , # c\n)\n",
        "v# = f(\n [for name in var.names : a.b[name].id if contains(keys(a.b), tostring(name))] , # c\n)\n",
    ),
];

const TOKENS: &[&str] = &[
    "count.index",
    "a.web",
    "a.zone",
    "[*]",
    ".*",
    ".0",
    ". 1",
    "[0]",
    "[count.index]",
    ".id",
    "(",
    ")",
    "\"",
    "${",
    "}",
    "\n",
    "\r\n",
    " ",
    "é",
    "/* c */",
    "# c\n",
    " ? 1 : 0",
    "-",
    "!",
    ",",
    "...",
    "each",
    "length",
    " + 1",
    " * 2",
    "var.names",
    "local.many",
    "<<E\n${count.index}\nE\n",
];

// For a longer run, set PROPTEST_CASES.
proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn bytes_outside_the_edits_never_change(
        lines in prop::collection::vec(0..UNTOUCHED.len() + USES.len(), 0..12),
        line_end in prop::sample::select(&["\n", "\r\n"][..]),
        end in prop::sample::select(&["", "\n", " # no line end"][..]),
    ) {
        let all: Vec<_> = UNTOUCHED.iter().map(|line| (*line, *line)).chain(USES.iter().copied()).collect();
        let file = |repetition: &str, side: fn((&'static str, &'static str)) -> &'static str| {
            let body: String = lines.iter().enumerate().map(|(at, line)| side(all[*line]).replace("v#", &format!("v{at}"))).collect();
            format!("// é\nresource a \"b\"  {{\n\t{repetition} # c\n{body}}}{end}").replace('\n', line_end)
        };
        let new = new_code(&file("count=length( var.names )", |(old, _)| old), None).unwrap();
        prop_assert_eq!(new, file("for_each={ for name in var.names : name => name }", |(_, new)| new));
    }

    #[test]
    fn damaged_code_is_rewritten_whole_or_refused(
        sample in 0..SAMPLES.len(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), 0..4usize, prop::sample::select(TOKENS)), 1..4),
    ) {
        let (file, code, names) = SAMPLES[sample];
        let mut code = code.to_owned();
        for (at, removed, token) in damage {
            let start = code.floor_char_boundary(at.index(code.len()));
            code.replace_range(start..code.floor_char_boundary(start + removed / 2 * removed), token);
        }
        let Some(old) = module(file, &code) else { return Ok(()) };
        // Terraform takes no other labels.
        if old.blocks().flat_map(|(_, block)| &block.labels).any(|label| label.is_empty() || crate::code::leading_identifier(label) != label) {
            return Ok(());
        }
        old.survey();
        match converted(&old, names, None) {
            Err(refusal) => prop_assert!(!refusal.problem.contains("would not parse"), "{refusal}\n{code}"),
            Ok(rewritten) => {
                let new = module(file, &rewritten).unwrap();
                prop_assert!(new.counted().iter().all(|block| !names.contains(&&*block.name)), "{code}");
                let comments = |text: &str| text.matches("/* c */").count() + text.matches("# c\n").count();
                prop_assert!(comments(&rewritten) >= comments(&code), "{code}");
            }
        }
    }
}
