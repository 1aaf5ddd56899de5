//! Wraps prose to a terminal's width. An address or a command is never broken, so that it can be copied as one line.

use std::sync::LazyLock;

use regex::Regex;
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::style::CODE;

/// One word with the spaces after it. A space does not end a word inside code or quotes, or around `=` and `->`. Nor
/// does it before `::`, because a CI runner takes a line that begins with `::` as a command.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let code = format!("{}.*?{}", regex::escape(&CODE.to_string()), regex::escape(&format!("{CODE:#}")));
    Regex::new(&format!(r#"(?:{code}|\B"(?:[^"\\]|\\.)*"|`[^`]*`|\B'[^']*'\B| += +| +->| +::|[^ ])+ *"#))
        .expect("the pattern is valid")
});

/// When an indented line or a row with columns is wrapped, its later lines are indented further.
pub fn wrap(text: &str, width: usize) -> String {
    let wrap_line = |line: &str| {
        let content = line.trim_start_matches(' ');
        let indent = &line[..line.len() - content.len()];
        let hanging = format!("{indent}{}", if line.contains("  ") { "  " } else { "" });
        let options = Options::new(width)
            .initial_indent(indent)
            .subsequent_indent(&hanging)
            .word_separator(WordSeparator::Custom(words))
            .word_splitter(WordSplitter::NoHyphenation)
            .break_words(false);
        textwrap::fill(content, options)
    };
    text.split('\n').map(wrap_line).collect::<Vec<_>>().join("\n")
}

fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    Box::new(WORD.find_iter(line).map(|word| Word::from(word.as_str())))
}

#[cfg(test)]
mod tests {
    use super::super::style::{BAD, command_line, paint};
    use super::*;

    #[test]
    fn prose_breaks_at_spaces_only() {
        assert_eq!(wrap("it's a well-known list's end\n\nso\n", 12), "it's a\nwell-known\nlist's end\n\nso\n");
        assert_eq!(wrap("  one two three", 10), "  one two\n    three");
    }

    #[test]
    fn wide_characters_count_double_and_colours_not_at_all() {
        assert_eq!(wrap("日本語 ab cd", 9), "日本語 ab\ncd");
        let painted = format!("{} two", paint(BAD, "one"));
        assert_eq!(wrap(&painted, 7), painted);
    }

    #[test]
    fn addresses_values_and_commands_stay_whole() {
        let command = command_line("tfrekey apply -- -var-file=a").to_string();
        for whole in [
            r#"module.m["a b"].t.n["c \" d\\"],"#,
            r#"(name = "a b")"#,
            "`tfrekey plan`",
            "'a b'",
            "b ::error",
            command.trim_start(),
        ] {
            assert_eq!(wrap(&format!("the 5\" disk's {whole} goes"), 4), format!("the\n5\"\ndisk's\n{whole}\ngoes"));
        }
        assert_eq!(wrap(&command, 4), command);
    }
}
