//! What only the `.tf` files know: where each block is, and which `moved` blocks exist.

use std::fmt;

use hcl_edit::Span;
use hcl_edit::structure::{Block, Body};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{Address, Key, ModulePath, Step, Target};
use crate::order;
use crate::read::change::Action;
use crate::read::plan::Plan;
use crate::report::Report;
use crate::text::Text;
use crate::text::escape::printable;

/// The parser recurses, so files nested more deeply than any real one are not given to it.
const DEEPEST: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: String,
    pub line: usize,
}

pub struct MovedBlock {
    /// The module that holds the block, without keys. Its addresses are relative to that.
    pub module: ModulePath,
    pub step: order::Step,
    pub position: Position,
}

#[derive(Default)]
pub struct Code {
    pub moved: Vec<MovedBlock>,
    /// Whether OpenTofu is told to encrypt.
    pub has_encryption: bool,
    /// Resources and module calls, without keys.
    positions: FxHashMap<Target, Position>,
}

impl Code {
    /// Returns the file's module calls with their sources, or `None` if it is not HCL.
    pub fn add_file(&mut self, module: &ModulePath, file: &str, text: &str) -> Option<Vec<(ModulePath, String)>> {
        let body = hcl_edit::parser::parse_body(Some(text).filter(|text| nesting(text) <= DEEPEST)?).ok()?;
        let line_starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        let mut calls = Vec::new();
        for block in body.blocks() {
            let start = block.ident.span().or_else(|| block.span()).map_or(0, |span| span.start);
            let position = Position { file: file.to_owned(), line: line_starts.partition_point(|&at| at <= start) + 1 };
            let labels: Vec<Text> = block.labels.iter().map(|label| label.as_str().into()).collect();
            match (block.ident.as_str(), labels.as_slice()) {
                ("resource", [type_name, name]) => {
                    let block = Address::of_block(module.clone(), type_name.clone(), name.clone());
                    self.positions.insert(Target::Resource(block), position);
                }
                ("module", [name]) => {
                    let path: ModulePath =
                        module.iter().cloned().chain([Step { name: name.clone(), key: Key::None }]).collect();
                    self.positions.insert(Target::Module(path.clone()), position);
                    let source = block.body.get_attribute("source").and_then(|source| source.value.as_str());
                    calls.extend(source.map(|source| (path, source.to_owned())));
                }
                ("moved", []) => self.moved.extend(moved_step(block, text).map(|step| MovedBlock {
                    module: module.clone(),
                    step,
                    position,
                })),
                ("terraform", []) => self.has_encryption |= block.body.has_blocks("encryption"),
                _ => {}
            }
        }
        Some(calls)
    }

    /// Whether it declares every resource and module that the plan's root module has.
    pub fn is_source_of(&self, plan: &Plan) -> bool {
        let root = &plan.configuration.root;
        let resources = root
            .resources
            .keys()
            .cloned()
            .map(|(type_name, name)| Target::Resource(Address::of_block(ModulePath::default(), type_name, name)));
        let calls = root.calls.keys().map(|name| Target::Module([Step { name: name.clone(), key: Key::None }].into()));
        !self.positions.is_empty() && resources.chain(calls).all(|block| self.positions.contains_key(&block))
    }

    /// The instance's `resource` block, or else the innermost module call around it that is at hand.
    pub fn position(&self, address: &Address) -> Option<&Position> {
        let block = address.block();
        let calls = block.module_prefixes().rev().map(|path| Target::Module(path.into()));
        [Target::Resource(block.clone())].into_iter().chain(calls).find_map(|target| self.positions.get(&target))
    }

    /// The block that brought the object at `from` to where the plan has it.
    pub fn block_moving(&self, from: &Address) -> Option<&MovedBlock> {
        self.moved.iter().find(|block| block.covers(&block.step.from, from))
    }

    /// Names the `moved` blocks that are wrong, or do nothing while their target is created.
    pub fn faults(&self, plan: &Plan, report: &Report) -> Vec<String> {
        let mut faults = Vec::new();
        let mut named = FxHashSet::default();
        for found in &report.moves {
            let Some(sent) = found.redirected_to.as_ref().filter(|sent| !sent.keys().eq(found.from.keys())) else {
                continue;
            };
            if let Some(block) = self.block_moving(&found.from).filter(|block| named.insert(&block.position)) {
                faults.push(format!(
                    "{}: this moved block sends {} to {sent}, but it belongs at {}",
                    block.position, found.from, found.to
                ));
            }
        }
        let with_action =
            |action| plan.changes.iter().filter(move |change| change.action == action).map(|change| &change.address);
        let losing_types: FxHashSet<&Text> = with_action(Action::Delete).map(|address| &address.type_name).collect();
        let created: Vec<&Address> =
            with_action(Action::Create).filter(|address| losing_types.contains(&address.type_name)).collect();
        let sources: Vec<&Address> = plan.changes.iter().filter_map(|change| change.previous.as_ref()).collect();
        for block in self.moved.iter().filter(|_| !created.is_empty()) {
            if let Some(target) = created.iter().find(|address| block.covers(&block.step.to, address))
                && !sources.iter().any(|source| block.covers(&block.step.from, source))
            {
                let problem = format!(
                    "this moved block does nothing, as no object moves from {}, and {target} is created",
                    block.step.from
                );
                faults.push(format!("{}: {problem}", block.position));
            }
        }
        faults
    }
}

impl MovedBlock {
    fn covers(&self, end: &Target, address: &Address) -> bool {
        match Target::Resource(address.clone()).within(&self.module) {
            Some(Target::Resource(relative)) => end.covers(&relative),
            _ => false,
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.file), self.line)
    }
}

/// The addresses are read from the file's own bytes, since the parser does not print every escape back.
fn moved_step(block: &Block, text: &str) -> Option<order::Step> {
    let end = |body: &Body, name| text.get(body.get_attribute(name)?.value.span()?)?.parse().ok();
    Some(order::Step { from: end(&block.body, "from")?, to: end(&block.body, "to")? })
}

fn nesting(text: &str) -> usize {
    let step = |depth: &mut usize, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    };
    text.bytes().scan(0, step).max().unwrap_or(0)
}
