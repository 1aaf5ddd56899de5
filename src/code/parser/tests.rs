use proptest::prelude::*;

use crate::code::{File, FileKind, Kind, Node};

fn parse(text: &str) -> Result<File, String> {
    File::parse("main.tf".into(), FileKind::default(), text)
}

/// The expression with parentheses around each operation and conditional.
fn grouped(node: &Node) -> String {
    let code = node.with(node.span.clone(), node.parts(), grouped);
    if matches!(node.kind, Kind::Operation(_) | Kind::Conditional) { format!("({code})") } else { code }
}

#[test]
fn operators_group_as_in_terraform() {
    for (code, expected) in [
        ("a ? b : c ? d : e", "(a ? b : (c ? d : e))"),
        ("!var.x && b.c + d.e[0] * 2 >= -1", "((!var.x) && ((b.c + (d.e[0] * 2)) >= -1))"),
        ("a - b - c", "((a - b) - c)"),
        ("a-b -1", "(a-b -1)"),
        ("a || b && c == d", "(a || (b && (c == d)))"),
        ("-a.b % 2 != 0 ? 1e3 : 1.5E-2", "((((-a.b) % 2) != 0) ? 1e3 : 1.5E-2)"),
    ] {
        assert_eq!(grouped(&Node::parse(code).unwrap()), expected);
    }
}

/// A live test has Terraform confirm that this file is valid.
#[test]
fn unusual_code_is_read_with_every_reference() {
    let text = include_str!("unusual.tf");
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        let file = parse(&text).unwrap();
        for argument in file.blocks_of("locals").flat_map(|block| &block.arguments) {
            let references =
                argument.value.all().into_iter().filter(|node| node.leading_names().starts_with(&["var", "x"]));
            assert_eq!(references.count(), 1, "{}", argument.name);
        }
        assert_eq!(file.blocks[1].arguments.len(), 17);
    }
}

#[test]
fn a_string_has_the_value_that_terraform_gives_it() {
    let texts = |code: &str| Node::parse(code).unwrap().literal_texts();
    assert_eq!(texts(r#""a\"\\\u00e9 $${b} %%{c} $ 1% # d""#).unwrap(), ["a\"\\é ${b} %{c} $ 1% # d"]);
    assert_eq!(texts(r#""a ${~ b } c ${ d ~} e""#).unwrap(), ["a", " c ", "e"]);
    assert_eq!(texts("<<E\na\nE\n"), None);
}

#[test]
fn layout_and_comments_are_no_part_of_a_spelling() {
    let node = Node::parse("( f(a, /* 1 */ \"b # c\", # 2\n [d, // 3\n ],\n) )").unwrap();
    assert_eq!(node.spelling(), "f(a,\"b # c\",[d])");
    assert_eq!(node.comments(), ["/* 1 */", "# 2", "// 3"]);
}

#[test]
fn a_mistake_is_reported_at_its_line() {
    for (text, expected) in [
        ("a = 1\nb = \"x\n", "line 2: a string has no end"),
        ("a = <<E\nx\n", "line 2: a string has no end"),
        ("a {\n  b = [1\n}", "line 3: a closing bracket is missing"),
        ("a = 1 b = 2", "line 1: a line break is missing"),
        ("a = b ?\n c : d", "line 1: an expression is missing"),
        ("a = \"%{ if b }\"", "line 1: a directive has no end"),
        ("\n\nnot code at all", "line 3: `=` or `{` is missing"),
        ("a = 1\n/* open", "line 2: unexpected text"),
    ] {
        assert_eq!(parse(text).err().as_deref(), Some(expected), "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn any_text_is_read_or_rejected_without_a_panic(pieces in prop::collection::vec(prop::sample::select(&[
        "a", "é", " ", "\n", "1", ".", "...", "*", "[", "]", "(", ")", "{", "}", "\"", "\\", "${", "%{", "$", "~", "for ",
        " in ", "if ", "endif", ":", "=>", "=", ",", "?", "-", "<<E\n", "\nE\n", "#", "/*", "*/",
    ][..]), 0..12)) {
        if let Some(node) = Node::parse(&pieces.concat()) {
            prop_assert_eq!(node.with(node.span.clone(), node.parts(), |part| part.code().into()), node.code());
            prop_assert!(node.spelling().len() <= node.code().len() && node.comments().len() < node.code().len());
        }
    }
}
