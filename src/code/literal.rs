//! Edits the items of a list or an object that is written out. Each comment stays with its item.

use std::ops::Range;

use super::node::{Kind, Node, comments_in};

/// The text of a list or an object, cut into its items. Joined again, the pieces give the same text.
pub struct Literal {
    /// The opening bracket, and the rest of its line if no item is on it.
    opening: String,
    items: Vec<Item>,
    /// The lines below the last item, and the closing bracket.
    closing: String,
}

struct Item {
    /// The comment lines above it, and its indentation.
    before: String,
    /// In an object, this is the key and the value.
    code: String,
    /// Its comma. If it is the last item on its line, also the comment beside it and the line break.
    after: String,
}

impl Literal {
    /// `code_of` gives the code of each item, key and value.
    pub fn new<'n>(node: &'n Node, mut code_of: impl FnMut(&'n Node) -> String) -> Self {
        let (mut literal, mut done) =
            (Self { opening: String::new(), items: Vec::new(), closing: String::new() }, node.span.start);
        for parts in node.children.chunks(if matches!(node.kind, Kind::Object) { 2 } else { 1 }) {
            let span = parts[0].span.start..parts[parts.len() - 1].span.end;
            let before = literal.end_last_item(node.slice(done..span.start));
            let code = node.with(span.clone(), parts.iter(), &mut code_of);
            literal.items.push(Item { before, code, after: String::new() });
            done = span.end;
        }
        literal.closing = literal.end_last_item(node.slice(done..node.span.end));
        literal
    }

    /// Gives the last item its share of the text that follows it, and returns the rest.
    fn end_last_item(&mut self, gap: &str) -> String {
        let comments = comments_in(gap, 0..gap.len());
        let first = |wanted: &[char]| {
            let is_code = |at: &usize| !comments.iter().any(|comment: &Range<usize>| comment.contains(at));
            gap.match_indices(wanted).map(|(at, _)| at).find(is_code)
        };
        let (end, rest) = gap.split_at(first(&['\n']).or_else(|| first(&[',', '[', '{'])).map_or(0, |at| at + 1));
        *self.items.last_mut().map_or(&mut self.opening, |item| &mut item.after) += end;
        rest.into()
    }

    /// The comments above and beside one item.
    pub fn comments(&self, index: usize) -> Vec<String> {
        let Item { before, after, .. } = &self.items[index];
        [comments(before), comments(after)].concat().into_iter().map(Into::into).collect()
    }

    /// The comments that belong to no item.
    pub fn other_comments(&self) -> Vec<String> {
        [comments(&self.opening), comments(&self.closing)].concat().into_iter().map(Into::into).collect()
    }

    /// Gives each item a line. `indent` is that of the line on which the literal begins.
    pub fn spread(&mut self, indent: &str) {
        let mut has_ended_line = self.opening.ends_with('\n');
        if !has_ended_line && !self.items.is_empty() {
            self.opening += "\n";
        }
        let is_list = self.opening.starts_with('[');
        for item in &mut self.items {
            if !has_ended_line {
                item.before = format!("{indent}  {}", item.before.trim_start());
            }
            has_ended_line = item.after.ends_with('\n');
            if !is_list && item.after == "," {
                item.after.clear();
            } else if is_list && !has_comma(&item.after) {
                item.after.insert(0, ',');
            }
            if !has_ended_line {
                item.after += "\n";
            }
        }
        if !has_ended_line && !self.items.is_empty() {
            self.closing = format!("{indent}{}", self.closing.trim_start());
        }
    }

    /// Adds a comment to an item that has a line to itself. It goes beside the item if there is room, or else above.
    pub fn add_comment(&mut self, index: usize, comment: &str) {
        let item = &mut self.items[index];
        if comments(&item.after).is_empty() {
            item.after = format!("{} {comment}\n", item.after.trim_end());
        } else {
            let indent = item.before.rsplit('\n').next().unwrap_or_default().to_owned();
            item.before += &format!("{comment}\n{indent}");
        }
    }

    /// Adds an item at the end, in the layout of the others, and returns its index.
    pub fn push(&mut self, code: String) -> usize {
        let is_list = self.opening.starts_with('[');
        let (before, after) = match self.items.last_mut() {
            Some(last) if last.after.ends_with('\n') => {
                if is_list && !has_comma(&last.after) {
                    last.after.insert(0, ',');
                }
                let indent = last.before.rsplit('\n').next().unwrap_or_default().to_owned();
                (indent, if has_comma(&last.after) { ",\n" } else { "\n" })
            }
            Some(last) => {
                last.after = ",".into();
                (" ".into(), "")
            }
            None if self.opening.ends_with('\n') => ("  ".into(), if is_list { ",\n" } else { "\n" }),
            None if is_list => (String::new(), ""),
            None => (" ".into(), if self.closing.starts_with(' ') { "" } else { " " }),
        };
        self.items.push(Item { before, code, after: after.into() });
        self.items.len() - 1
    }

    /// Removes an item with the comment beside it.
    ///
    /// The comment above it may be the heading of several items, so it stays for the next one. It goes if
    /// `is_about_item` says so, if no item follows directly, or if every item has a comment above it.
    pub fn remove(&mut self, index: usize, is_about_item: impl Fn(&str) -> bool) {
        let are_all_commented = self.items.iter().all(|item| !comments(&item.before).is_empty());
        let removed = self.items.remove(index);
        let previous = index.checked_sub(1).map_or(&mut self.opening, |previous| &mut self.items[previous].after);
        match (previous.ends_with('\n'), removed.after.ends_with('\n')) {
            // The rest of the line now follows the previous item.
            (false, true) if index > 0 => *previous = removed.after,
            (false, false) if index > 0 && !has_comma(&removed.after) => previous.retain(|letter| letter != ','),
            (has_own_line, ends_line) => {
                let Some(next) = self.items.get_mut(index) else { return };
                let has_blank_line =
                    next.before.split_inclusive('\n').any(|line| line.trim().is_empty() && line.ends_with('\n'));
                if !ends_line || !has_own_line {
                    next.before = removed.before;
                } else if !is_about_item(&removed.before) && !are_all_commented && !has_blank_line {
                    next.before = format!("{}{}", removed.before, next.before.trim_start());
                }
            }
        }
    }

    pub fn code(&self) -> String {
        if self.items.is_empty() && self.other_comments().is_empty() {
            return format!("{}{}", self.opening.trim(), self.closing.trim());
        }
        let items = self.items.iter().flat_map(|item| [&*item.before, &item.code, &item.after]);
        [&*self.opening].into_iter().chain(items).chain([&*self.closing]).collect()
    }
}

fn comments(gap: &str) -> Vec<&str> {
    comments_in(gap, 0..gap.len()).into_iter().map(|comment| gap[comment].trim_end()).collect()
}

fn has_comma(gap: &str) -> bool {
    comments(gap).iter().fold(gap.to_owned(), |gap, comment| gap.replace(comment, "")).contains(',')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(code: &str, edit: impl Fn(&mut Literal)) -> String {
        let mut literal = Literal::new(&Node::parse(code).unwrap(), |item| item.code().into());
        edit(&mut literal);
        literal.code()
    }

    #[test]
    fn an_item_leaves_with_its_comments_and_no_others() {
        for (old, index, new) in [
            ("[a, b, c]", 0, "[b, c]"),
            ("[a, b, c]", 1, "[a, c]"),
            ("[a, b, c]", 2, "[a, b]"),
            ("[\n  a,\n]", 0, "[]"),
            ("{ a = 1, b = 2 }", 0, "{ b = 2 }"),
            ("[\n  a, b, # both\n  c,\n]", 1, "[\n  a, # both\n  c,\n]"),
            ("[\n  a, # one\n  b, # two\n]", 0, "[\n  b, # two\n]"),
            ("[\n  # Europe\n  a,\n  b,\n]", 0, "[\n  # Europe\n  b,\n]"),
            ("[\n  # about a\n  a,\n  b,\n]", 0, "[\n  b,\n]"),
            ("[\n  # one\n  a,\n  # two\n  b,\n]", 0, "[\n  # two\n  b,\n]"),
            ("[\n  # Europe\n  a,\n  # old\n  b,\n  c,\n]", 0, "[\n  # Europe\n  # old\n  b,\n  c,\n]"),
            ("{\n  a = 1\n  b = 2\n}", 1, "{\n  a = 1\n}"),
        ] {
            assert_eq!(edited(old, |literal| literal.remove(index, |comment| comment.contains("about"))), new);
        }
    }

    #[test]
    fn a_new_item_takes_the_layout_of_the_others() {
        for (old, new) in [
            ("[]", "[x]"),
            ("[a]", "[a, x]"),
            ("[\n  a # one\n]", "[\n  a, # one\n  x,\n]"),
            ("{ a = 1 }", "{ a = 1, x }"),
            ("{}", "{ x }"),
            ("{\n  a = 1\n}", "{\n  a = 1\n  x\n}"),
        ] {
            assert_eq!(edited(old, |literal| _ = literal.push("x".into())), new);
        }
    }

    #[test]
    fn spreading_keeps_the_lines_that_there_are() {
        assert_eq!(edited("[a, b]", |literal| literal.spread("  ")), "[\n    a,\n    b,\n  ]");
        assert_eq!(edited("[\n\ta, # one\n\n\tb\n]", |literal| literal.spread("")), "[\n\ta, # one\n\n\tb,\n]");
    }
}
