//! Reads a part of a file as if it were a whole variable file or a file of a module, so that the same edits work on it.

use super::block::{Argument, Block, Syntax};
use super::file::File;
use super::node::{Kind, Node};
use crate::base::splice::Edit;

/// What is read of a file.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Part {
    #[default]
    Whole,
    /// The `inputs` of a Terragrunt unit. Only those that are written out become its arguments.
    Inputs,
    /// The `variables` block of a test file, or that of its run with this index.
    Variables(Option<usize>),
    /// The `assert` blocks of a test file, from every run that tests the same module as the run with this index.
    Assertions(usize),
}

impl File {
    /// Takes the part that its kind names out of the whole file.
    pub(super) fn narrowed(mut self) -> Self {
        match self.kind.part {
            Part::Whole => {}
            Part::Inputs => {
                self.inputs = inputs(&self.arguments);
                let entries = self.inputs.iter().flat_map(|inputs| &inputs.arguments);
                let is_written_out = |entry: &&Argument| entry.value.constant().is_some_and(|value| !value.is_null());
                self.arguments = entries.filter(is_written_out).cloned().collect();
            }
            Part::Variables(run) => {
                let blocks = run.and_then(|run| self.blocks_of("run").nth(run)).map_or(&self.blocks, |run| &run.blocks);
                let variables = blocks.iter().find(|block| block.kind == "variables");
                self.arguments = variables.map(|block| block.arguments.clone()).unwrap_or_default();
                self.blocks.clear();
            }
            Part::Assertions(run) => {
                let tested = self.blocks_of("run").nth(run).map(Block::tested_source);
                let runs = self.blocks_of("run").filter(|run| Some(run.tested_source()) == tested);
                self.blocks =
                    runs.flat_map(|run| &run.blocks).filter(|block| block.kind == "assert").cloned().collect();
            }
        }
        self
    }

    /// Adds a line such as `name = 1` to the `inputs`. Where those are computed, it is merged into them.
    pub(super) fn add_input(&self, line: &str) -> Vec<Edit> {
        match &self.inputs {
            Some(object) if object.kind == "inputs" => self.add_lines(object, line),
            Some(computed) => {
                vec![
                    self.insert(computed.span.start, "merge("),
                    self.insert(computed.span.end, &format!(", {{\n  {line}\n}})")),
                ]
            }
            None => vec![self.insert(self.text.len(), &format!("\ninputs = {{\n  {line}\n}}\n"))],
        }
    }
}

impl Block {
    /// The source of the module that a test's `run` block tests, without a closing `/`. By default it is `.`.
    pub fn tested_source(&self) -> String {
        let source = self.nested("module").and_then(|module| module.value("source")?.string());
        source.as_deref().unwrap_or(".").trim_end_matches('/').into()
    }
}

/// The object of `inputs = {...}`, or the last one of `inputs = merge(...)`, as a block of the type `inputs`. Any other
/// expression gives a block without a type.
fn inputs(arguments: &[Argument]) -> Option<Block> {
    let value = &arguments.iter().find(|argument| argument.name == "inputs")?.value;
    let object = value.call("merge").and_then(<[Node]>::last).unwrap_or(value);
    if !matches!(object.kind, Kind::Object) {
        return Some(Block { span: value.span.clone(), ..Block::default() });
    }
    let argument = |(key, value): (&Node, &Node)| {
        let (name_start, span) = (key.span.start, value.span.clone());
        Some(Argument { name: key.string()?, name_start, value: value.clone(), span, syntax: Syntax::Native })
    };
    let arguments = object.entries().filter_map(argument).collect();
    Some(Block { kind: "inputs".into(), span: object.span.clone(), arguments, ..Block::default() })
}
