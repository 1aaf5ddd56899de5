//! Blocks and their arguments. They look the same whether they were read from native syntax or from JSON.

use std::ops::Range;

use super::node::{Kind, Node};
use crate::address::{Address, Key, Segment, Target};

#[derive(Clone, Default)]
pub struct Block {
    /// The block's type, such as `resource` or `lifecycle`.
    pub kind: String,
    pub labels: Vec<String>,
    /// Where the block is in its file. In JSON, this is the object that holds its body.
    pub span: Range<usize>,
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Argument {
    pub name: String,
    /// Where the name begins in the file.
    pub name_start: usize,
    /// The value in native syntax. One from a JSON file has been translated, so its spans are not those of the file.
    pub value: Node,
    /// Where the value is in the file.
    pub span: Range<usize>,
    pub syntax: Syntax,
}

/// How a value is written in its file. In JSON, what a string means depends on the argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Native,
    /// Strings may interpolate, as in `"web-${count.index}"`.
    JsonTemplates,
    /// Strings hold bare expressions, as in `"depends_on": ["aws_vpc.main"]`.
    JsonExpressions,
    /// Strings are plain text, as in a variable's default.
    JsonLiterals,
}

impl Block {
    /// The name by which code refers to a resource, a data source or a module call, such as `module.web`.
    pub fn name(&self) -> Option<String> {
        match (self.kind.as_str(), self.labels.len()) {
            ("resource", 2) => Some(self.labels.join(".")),
            ("data", 2) | ("module", 1) => Some(format!("{}.{}", self.kind, self.labels.join("."))),
            _ => None,
        }
    }

    /// The address of one instance of a resource, a data source or a module call, in one instance of its module.
    pub fn address(&self, module: &[Segment], key: Key) -> Option<Target> {
        match (self.kind.as_str(), &self.labels[..]) {
            (kind @ ("resource" | "data"), [type_name, name]) => {
                let block = Address::of_block(module.into(), type_name.as_str().into(), name.as_str().into());
                Some(Target::Resource(Address { is_data: kind == "data", key, ..block }))
            }
            ("module", [name]) => Some(Target::Module(
                module.iter().cloned().chain([Segment { name: name.as_str().into(), key }]).collect(),
            )),
            _ => None,
        }
    }

    /// The attribute that a nested block sets. Both `rule { }` and `dynamic "rule" { }` set `rule`.
    pub fn attribute(&self) -> &str {
        self.labels.first().filter(|_| self.kind == "dynamic").unwrap_or(&self.kind)
    }

    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }

    /// The value of an argument.
    pub fn value(&self, name: &str) -> Option<&Node> {
        Some(&self.argument(name)?.value)
    }

    /// Whether the argument is set to the literal `true`.
    pub fn is_true(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| value.code() == "true")
    }

    /// The first nested block of this type.
    pub fn nested(&self, kind: &str) -> Option<&Self> {
        self.blocks.iter().find(|block| block.kind == kind)
    }

    /// The block itself, and the blocks in it at any depth.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.blocks.iter().flat_map(Self::all)).collect()
    }

    /// Where the value of a setting of its `lifecycle` block is in the file.
    pub fn lifecycle_setting(&self, name: &str) -> Option<Range<usize>> {
        self.nested("lifecycle")?.span_of(name)
    }

    /// Where an argument's value is in the file.
    pub fn span_of(&self, name: &str) -> Option<Range<usize>> {
        Some(self.argument(name)?.span.clone())
    }

    /// The destroy provisioners of a resource. If it has any, its `connection` block is evaluated then too.
    pub fn evaluated_at_destroy(&self) -> Vec<&Self> {
        let runs_at_destroy = |block: &&Self| {
            block.kind == "provisioner" && block.value("when").is_some_and(|when| when.code().contains("destroy"))
        };
        let provisioners: Vec<_> = self.blocks.iter().filter(runs_at_destroy).collect();
        let connection = self.nested("connection").filter(|_| !provisioners.is_empty());
        provisioners.into_iter().chain(connection).collect()
    }

    /// The value of its `count` or `for_each`, as it is written.
    pub fn count_or_for_each(&self) -> Option<&Node> {
        self.value("count").or_else(|| self.value("for_each"))
    }

    /// The value of each argument, also in nested blocks.
    pub fn values(&self) -> Vec<&Node> {
        let direct = self.arguments.iter().map(|argument| &argument.value);
        direct.chain(self.blocks.iter().flat_map(Self::values)).collect()
    }

    /// The expressions that set one attribute: an argument's value, or the values in nested and `dynamic` blocks.
    pub fn values_of(&self, name: &str) -> Vec<&Node> {
        let direct = self.arguments.iter().filter(|argument| argument.name == name).map(|argument| &argument.value);
        direct.chain(self.blocks.iter().filter(|block| block.attribute() == name).flat_map(Self::values)).collect()
    }

    /// Every expression in it, at any depth.
    pub fn nodes(&self) -> Vec<&Node> {
        self.values().into_iter().flat_map(Node::all).collect()
    }

    /// Merges in the block of an override file. What that sets replaces the arguments and nested blocks of the same
    /// name.
    pub(super) fn apply_override(&mut self, new: &Self) {
        let is_set = |name: &str| new.argument(name).is_some() || new.blocks.iter().any(|set| set.attribute() == name);
        self.arguments.retain(|argument| !is_set(&argument.name));
        self.blocks.retain(|block| block.kind == "lifecycle" || !is_set(block.attribute()));
        self.arguments.extend(new.arguments.iter().cloned());
        for block in &new.blocks {
            if block.kind != "lifecycle" {
                self.blocks.push(block.clone());
                continue;
            }
            if self.nested("lifecycle").is_none() {
                self.blocks.push(Self { kind: block.kind.clone(), ..Self::default() });
            }
            let lifecycle = self.blocks.iter_mut().find(|block| block.kind == "lifecycle");
            lifecycle.into_iter().for_each(|lifecycle| lifecycle.override_lifecycle(block));
        }
    }

    /// A `lifecycle` block is merged setting by setting. Terraform takes no `replace_triggered_by` from an override,
    /// nor an empty `ignore_changes`, and nothing undoes `ignore_changes = all`.
    fn override_lifecycle(&mut self, new: &Self) {
        for setting in &new.arguments {
            let ignores_all = self.value("ignore_changes").is_some_and(|old| matches!(old.kind, Kind::Name));
            let is_dropped = match setting.name.as_str() {
                "replace_triggered_by" => true,
                "ignore_changes" => ignores_all || setting.value.spelling() == "[]",
                _ => false,
            };
            if !is_dropped {
                self.arguments.retain(|old| old.name != setting.name);
                self.arguments.push(setting.clone());
            }
        }
    }
}
